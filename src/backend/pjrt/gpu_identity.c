/* Tells whether two tasks name one GPU. Its number does not: CUDA counts from 0 the GPUs that a
 * task can open, and Slurm's device cgroups give each task others. */
#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/plugin.h"
#include "base/checksum.h"
#include "cluster/resolvers.h"

static int64_t least_above(const PJRT_NamedValue *list, int64_t bound)
{
    int64_t least = INT_MAX;
    for (size_t i = 0; i < list->value_size; i++)
        if (list->int64_array_value[i] > bound && list->int64_array_value[i] < least)
            least = list->int64_array_value[i];
    return least;
}

/* CUDA's number for one of the plugin's devices. Connecting reports a mistake in the options. */
static int ordinal_of(const char *options, size_t index)
{
    ls_arena arena = {0};
    PJRT_NamedValue *list = NULL;
    size_t count = 0;
    int64_t ordinal = (int64_t)index;
    (void)ls_plugin_option_list(options, &arena, &list, &count, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!ls_text_is_word(ls_option_name(&list[i]), "visible_devices")) continue;
        ordinal = -1;
        for (size_t passed = 0; passed <= index && ordinal < INT_MAX; passed++)
            ordinal = least_above(&list[i], ordinal);
    }
    ls_arena_release(&arena);
    return (int)ordinal;
}

static bool find_function(void *library, const char *name, void *function)
{
    const void *symbol = library ? dlsym(library, name) : NULL;
    memcpy(function, (const void *)&symbol, sizeof symbol);
    return symbol != NULL;
}

/* The driver stays loaded, as the plugin is about to use it. */
static bool ask_for_bus_id(int ordinal, char *text, int size)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    int (*init)(unsigned) = NULL;
    int (*get_device)(int *, int) = NULL;
    int (*get_bus_id)(char *, int, int) = NULL;
    int device = 0;
    return find_function(driver, "cuInit", (void *)&init) &&
           find_function(driver, "cuDeviceGet", (void *)&get_device) &&
           find_function(driver, "cuDeviceGetPCIBusId", (void *)&get_bus_id) && init(0) == 0 &&
           get_device(&device, ordinal) == 0 && get_bus_id(text, size, device) == 0;
}

/* The host and the PCI address, which NCCL also compares. */
uint64_t ls_gpu_identity(const char *options, size_t index)
{
    char host[256] = "", bus_id[32] = "";
    (void)gethostname(host, sizeof host - 1);
    const uint64_t place = ls_hash(ls_text_of(host));
    const int ordinal = ordinal_of(options, index);
    if (ask_for_bus_id(ordinal, bus_id, sizeof bus_id - 1))
        return place + 3 * ls_hash(ls_text_of(bus_id));
    /* The plugin is not NVIDIA's, so its numbers are all that there is to go by. */
    const char *visible = ls_environment("CUDA_VISIBLE_DEVICES");
    return place + 3 * ls_hash(ls_text_of(visible ? visible : "")) + (uint64_t)ordinal;
}
