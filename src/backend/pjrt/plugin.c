#include "backend/pjrt/plugin.h"

#include <dlfcn.h>

/* The first with every struct as we fill it. */
enum { OLDEST_MINOR_VERSION = 61 };

/* Keeps the first line, since the rest may be a whole program or a table of allocations. */
ls_status ls_plugin_check(const PJRT_Api *api, PJRT_Error *error, const char *action, ls_error *err)
{
    enum { LONGEST = 300 };
    if (!error) return LS_OK;
    LS_PJRT_STRUCT(Error_Message_Args, said, .error = error);
    LS_PJRT_STRUCT(Error_GetCode_Args, kind, .error = error);
    LS_PJRT_STRUCT(Error_Destroy_Args, gone, .error = api->PJRT_Error_GetCode(kind));
    if (gone->error) api->PJRT_Error_Destroy(gone);
    api->PJRT_Error_Message(said);
    int length = 0;
    while (length < LONGEST && (size_t)length < said->message_size && said->message[length] != '\n')
        length++;
    /* The CPU plugin reports a failed allocation as an internal error. */
    static const char exhausted[] = "Out of memory";
    const bool memory =
        kind->code == PJRT_Error_Code_RESOURCE_EXHAUSTED ||
        (length > 0 && memmem(said->message, (size_t)length, exhausted, sizeof exhausted - 1));
    const ls_status status = memory ? LS_OUT_OF_MEMORY : LS_UNSUPPORTED;
    ls_error_set(err, status, "the plugin could not %s: %.*s", action, length, said->message);
    if (memory)
        ls_error_append(err, "; the device's memory is full, so lower --batch-size or "
                             "--iterations-per-loop, or use more devices or a smaller model");
    gone->error = error;
    api->PJRT_Error_Destroy(gone);
    return status;
}

static ls_status check_version(const char *path, const PJRT_Api *api, ls_error *err)
{
    const PJRT_Api_Version *version = &api->pjrt_api_version;
    if (version->major_version == PJRT_API_MAJOR && version->minor_version >= OLDEST_MINOR_VERSION)
        return LS_OK;
    return ls_fail(
        err, LS_UNSUPPORTED,
        "{file:%s} has version %d.%d of PJRT, and lockstep needs %d.%d or a later %d.x; install "
        "another release of the plugin",
        path, version->major_version, version->minor_version, PJRT_API_MAJOR, OLDEST_MINOR_VERSION,
        PJRT_API_MAJOR);
}

ls_status ls_plugin_load(const char *path, const PJRT_Api **out, ls_error *err)
{
    *out = NULL;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) return ls_fail(err, LS_NOT_FOUND, "cannot load a PJRT plugin: %s", dlerror());
    const void *symbol = dlsym(library, "GetPjrtApi");
    const PJRT_Api *(*get)(void) = NULL;
    memcpy((void *)&get, (const void *)&symbol, sizeof get);
    const PJRT_Api *api = get ? get() : NULL;
    if (!api)
        return ls_refuse(err, "{file:%s} is a library, but no PJRT plugin: it has no GetPjrtApi",
                         path);
    LS_TRY(check_version(path, api, err));
    LS_PJRT_STRUCT(Plugin_Initialize_Args, args, .extension_start = NULL);
    LS_TRY(ls_plugin_check(api, api->PJRT_Plugin_Initialize(args), "initialise itself", err));
    *out = api;
    return LS_OK;
}
