/* Compiles programs from --dump-hlo for hardware that is not here.
 * usage: compile_for PLUGIN TOPOLOGY [KEY=VALUE]... -- FILE... */
#include <stdio.h>
#include <stdlib.h>

#include "backend/pjrt/installation.h"
#include "backend/pjrt/runner.h"
#include "base/os/file.h"

enum { MOST_OPTIONS = 8, MOST_DEVICES = 64, LONGEST_TEXT = 1 << 24 };

static size_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoul(at + strlen(label), NULL, 10) : 0;
}

static ls_status compile(const PJRT_Api *api, const PJRT_TopologyDescription *topology,
                         const char *cuda, const char *path, ls_error *err)
{
    static char text[LONGEST_TEXT];
    FILE *file = fopen(path, "re");
    if (!file) return ls_system_error(err, "read", path);
    const size_t size = fread(text, 1, sizeof text - 1, file);
    (void)fclose(file);
    text[size] = '\0';
    const size_t replicas = number_after(text, "num_replicas = "),
                 cores = number_after(text, "num_partitions = ");
    if (replicas * cores == 0 || replicas * cores > MOST_DEVICES)
        return ls_fail(err, LS_BAD_DATA, "%s is no dump", path);
    int ids[MOST_DEVICES];
    for (int i = 0; i < MOST_DEVICES; i++)
        ids[i] = i;
    ls_proto_writer options =
        ls_compile_options((ls_device_layout){replicas, replicas, cores, cores > 1}, ids, cuda);
    LS_PJRT_STRUCT(Program, program, .code = text, .code_size = size, .format = "mlir",
                   .format_size = 4);
    LS_PJRT_STRUCT(Compile_Args, args, .topology = topology, .program = program,
                   .compile_options = options.bytes.data,
                   .compile_options_size = options.bytes.size);
    const ls_status status = ls_plugin_check(api, api->PJRT_Compile(args), path, err);
    ls_buffer_release(&options.bytes);
    if (status == LS_OK) (void)printf("compiled %s\n", path);
    return status;
}

static ls_status run(char **words, ls_arena *arena, ls_error *err)
{
    const PJRT_Api *api = NULL;
    PJRT_NamedValue options[MOST_OPTIONS];
    const char *cuda = ls_prepare_cuda(words[0], arena);
    LS_TRY(ls_plugin_load(words[0], &api, err));
    LS_PJRT_STRUCT(TopologyDescription_Create_Args, args, .topology_name = words[1],
                   .topology_name_size = strlen(words[1]), .create_options = options);
    for (words += 2; *words && strcmp(*words, "--") != 0 && args->num_options < MOST_OPTIONS;
         words++)
        LS_TRY(ls_plugin_option(*words, arena, &options[args->num_options++], err));
    LS_TRY(ls_plugin_check(api, api->PJRT_TopologyDescription_Create(args),
                           "describe that hardware", err));
    while (*words && *++words)
        LS_TRY(compile(api, args->topology, cuda, *words, err));
    return LS_OK;
}

int main(int argc, char **argv)
{
    ls_arena arena = {0};
    ls_error err = {0};
    const bool done = argc > 4 && run(argv + 1, &arena, &err) == LS_OK;
    if (!done)
        (void)fprintf(stderr, "compile_for: %s\n", argc > 4 ? err.message : "too few arguments");
    ls_arena_release(&arena);
    return !done;
}
