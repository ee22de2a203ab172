/* Makes the CPU plugin, which must lie beside this one, look like a machine with one GPU: it has
 * one device, and cannot be asked for more. */
#include <dlfcn.h>
#include <pjrt_c_api.h>
#include <stdlib.h>
#include <string.h>

static PJRT_Client_Create *create_on_cpu;

static PJRT_Error *create(PJRT_Client_Create_Args *args)
{
    static const char name[] = "cpu_device_count";
    static const PJRT_NamedValue one = {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                        .name = name,
                                        .name_size = sizeof name - 1,
                                        .type = PJRT_NamedValue_kInt64,
                                        .int64_value = 1,
                                        .value_size = 1};
    for (size_t i = 0; i < args->num_options; i++)
        if (strncmp(args->create_options[i].name, name, one.name_size) == 0) abort();
    args->create_options = &one;
    args->num_options = 1;
    return create_on_cpu(args);
}

// NOLINTNEXTLINE(readability-identifier-naming)
__attribute__((visibility("default"))) const PJRT_Api *GetPjrtApi(void);

const PJRT_Api *GetPjrtApi(void) // NOLINT(readability-identifier-naming)
{
    static PJRT_Api api;
    void *cpu = dlopen("$ORIGIN/xla_cpu_pjrt.so", RTLD_NOW);
    if (!cpu) return NULL;
    const PJRT_Api *(*get)(void) = NULL;
    *(void **)&get = dlsym(cpu, "GetPjrtApi");
    api = *get();
    create_on_cpu = api.PJRT_Client_Create;
    api.PJRT_Client_Create = create;
    return &api;
}
