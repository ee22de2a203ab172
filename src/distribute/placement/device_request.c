#include "distribute/placement/device_request.h"
#include "cluster/resolvers.h"

static const char *copy_of(const char *text, ls_arena *arena)
{
    return text ? ls_arena_format(arena, "%s", text) : NULL;
}

const char *ls_plugin_path(const ls_plugin_options *given)
{
    return given->path ? given->path : ls_environment("LOCKSTEP_PJRT_PLUGIN");
}

ls_plugin_choice ls_plugin_choice_read(const ls_plugin_options *given, ls_arena *arena)
{
    const json_t *list = given->options;
    const char *options = "";
    for (size_t i = 0; options && i < json_array_size(list); i++)
        options = ls_arena_format(arena, "%s%s%s", options, i > 0 ? "," : "",
                                  json_string_value(json_array_get(list, i)));
    const char *path = copy_of(ls_plugin_path(given), arena);
    return (ls_plugin_choice){
        .path = path, .dump = copy_of(given->dump, arena), .options = options};
}

ls_status ls_request_devices(const ls_device *devices, size_t count, ls_arena *arena,
                             ls_device_request *request, ls_error *err)
{
    size_t *indices = LS_NEW(arena, size_t, count), found = 0;
    if (!indices) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (devices[i].type != devices[i - i % request->cores].type)
            return ls_fail(err, LS_INVALID_ARGUMENT,
                           "--device: a replica's cores must be of one kind");
        if (devices[i].type == LS_DEVICE_CPU) continue;
        if (found > 0 && devices[i].type != request->type)
            return ls_fail(err, LS_INVALID_ARGUMENT, "--device cannot have both GPUs and TPUs");
        request->type = devices[i].type;
        indices[found++] = devices[i].index;
    }
    request->indices = indices;
    request->replicas = found / request->cores;
    request->with_cpu = found > 0 && found < count;
    return LS_OK;
}
