#include "backend/pjrt/installation.h"

#include <dlfcn.h>
#include <limits.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "cluster/resolvers.h"

/* Paths under site-packages. Each library comes after those that it needs. */
typedef struct cuda_release {
    const char *plugin, *compiler;
    const char *libraries[7];
} cuda_release;

static const cuda_release releases[] = {
    {"jax_plugins/xla_cuda13/" LS_CUDA_PLUGIN,
     "nvidia/cu13",
     {"nvidia/cu13/lib/libcudart.so.13", "nvidia/cu13/lib/libnvJitLink.so.13",
      "nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cu13/lib/libcublasLt.so.13",
      "nvidia/cu13/lib/libcublas.so.13", "nvidia/nccl/lib/libnccl.so.2",
      "nvidia/cudnn/lib/libcudnn.so.9"}},
    {"jax_plugins/xla_cuda12/" LS_CUDA_PLUGIN,
     "nvidia/cuda_nvcc",
     {"nvidia/cuda_runtime/lib/libcudart.so.12", "nvidia/nvjitlink/lib/libnvJitLink.so.12",
      "nvidia/cuda_nvrtc/lib/libnvrtc.so.12", "nvidia/cublas/lib/libcublasLt.so.12",
      "nvidia/cublas/lib/libcublas.so.12", "nvidia/nccl/lib/libnccl.so.2",
      "nvidia/cudnn/lib/libcudnn.so.9"}}};

static const char *site_packages(void)
{
    const char *list = ls_environment("LOCKSTEP_SITE_PACKAGES");
    return list ? list : "";
}

/* Takes the first directory off the list, or gives false. Empty entries are passed over. */
static bool take_directory(const char **list, ls_text *out)
{
    *list += strspn(*list, ":");
    *out = (ls_text){*list, strcspn(*list, ":")};
    *list += out->length;
    return out->length > 0;
}

static char *file_in(ls_text directory, const char *file, ls_arena *arena)
{
    char *path = ls_arena_format(arena, "%.*s/%s", (int)directory.length, directory.bytes, file);
    return path && ls_is_plain_file(path) ? path : NULL;
}

const char *ls_usual_plugin(ls_device_type type, ls_arena *arena)
{
    const bool gpu = type == LS_DEVICE_GPU;
    const char *found = gpu ? NULL : ls_environment("TPU_LIBRARY_PATH");
    ls_text directory;
    for (const char *list = site_packages(); !found && take_directory(&list, &directory);) {
        if (!gpu) found = file_in(directory, "libtpu/libtpu.so", arena);
        for (size_t i = 0; gpu && !found && i < LS_COUNT(releases); i++)
            found = file_in(directory, releases[i].plugin, arena);
    }
    return found ? found : gpu ? LS_CUDA_PLUGIN : "libtpu.so";
}

/* The plugin's own directory comes first. A venv may have NVIDIA's packages from another. */
static char *find_beside(ls_text own, const char *file, ls_arena *arena)
{
    char *found = file_in(own, file, arena);
    ls_text directory;
    for (const char *list = site_packages(); !found && take_directory(&list, &directory);)
        found = file_in(directory, file, arena);
    return found;
}

/* The plugin and cuDNN ask for libraries by name, and then get these. One that the process already
 * has, perhaps from PyTorch, stays the only copy. The plugin itself reports one that it lacks. */
static void load_libraries(const cuda_release *release, ls_text own, ls_arena *arena)
{
    for (size_t i = 0; i < LS_COUNT(release->libraries); i++) {
        const char *path = find_beside(own, release->libraries[i], arena);
        if (path && !dlopen(strrchr(path, '/') + 1, RTLD_LAZY | RTLD_NOLOAD))
            (void)dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
}

static const char *find_compiler(const cuda_release *release, ls_text own, ls_arena *arena)
{
    const char *flags = ls_environment("XLA_FLAGS");
    if (flags && strstr(flags, "--xla_gpu_cuda_data_dir")) return NULL;
    const char *assembler = ls_arena_format(arena, "%s/bin/ptxas", release->compiler);
    char *path = assembler ? find_beside(own, assembler, arena) : NULL, real[PATH_MAX];
    if (!path) return NULL;
    path[strlen(path) - strlen("/bin/ptxas")] = '\0';
    /* Absolute, as the process may change its directory before it compiles. */
    return realpath(path, real) ? ls_arena_format(arena, "%s", real) : NULL;
}

/* Gives its site-packages too. */
static const cuda_release *release_of(const char *plugin, ls_text *directory)
{
    for (size_t i = 0; i < LS_COUNT(releases); i++) {
        *directory = ls_text_of(plugin);
        if (ls_take_suffix(directory, releases[i].plugin) && ls_take_suffix(directory, "/"))
            return &releases[i];
    }
    return NULL;
}

const char *ls_prepare_cuda(const char *plugin, ls_arena *arena)
{
    /* An installer may link each file to its cache, and a user may link to the installed file. */
    char real[PATH_MAX];
    ls_text own;
    const cuda_release *release = release_of(plugin, &own);
    if (!release && realpath(plugin, real)) release = release_of(real, &own);
    if (!release) return NULL;
    load_libraries(release, own, arena);
    return find_compiler(release, own, arena);
}
