#include "backend/pjrt/runner.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/os/file.h"

typedef struct compiled {
    const ls_client *client;
    ls_digest text, options;
    PJRT_LoadedExecutable *code;
    size_t users;
    struct compiled *next;
} compiled;

enum { MOST_UNUSED = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static compiled *latest;

/* XLA applies it over its defaults and XLA_FLAGS, all of which a DebugOptions would replace. */
static void override_flag(ls_proto_writer *options, const char *name, const char *text)
{
    enum { OVERRIDES = 7, KEY = 1, VALUE = 2, STRING = 1 };
    ls_proto_writer entry = {0}, value = {0};
    ls_proto_put_bytes(&value, STRING, text, strlen(text));
    ls_proto_put_bytes(&entry, KEY, name, strlen(name));
    ls_proto_put_message(&entry, VALUE, &value);
    ls_proto_put_message(options, OVERRIDES, &entry);
}

ls_proto_writer ls_compile_options(ls_device_layout layout, const int *ids,
                                   const char *cuda_directory)
{
    enum { BUILD_OPTIONS = 3 };
    enum { ORDINAL = 1, REPLICAS = 4, PARTITIONS = 5, USE_SPMD = 6, ASSIGNMENT = 9 };
    enum { REPLICA_COUNT = 1, PARTITION_COUNT = 2, PARTITION = 3, DEVICE_ID = 1 };
    const size_t replicas = ls_xla_replicas(layout), partitions = ls_xla_partitions(layout);
    ls_proto_writer options = {0}, build = {0}, assignment = {0};
    ls_proto_put_varint(&assignment, REPLICA_COUNT, replicas);
    ls_proto_put_varint(&assignment, PARTITION_COUNT, partitions);
    for (size_t partition = 0; partition < partitions; partition++) {
        ls_proto_writer devices = {0};
        for (size_t replica = 0; replica < replicas; replica++)
            ls_proto_put_varint(&devices, DEVICE_ID,
                                (uint64_t)ids[replica * partitions + partition]);
        ls_proto_put_message(&assignment, PARTITION, &devices);
    }
    /* -1 compiles on the assigned device. Left out, it is GPU 0, which may be another task's. */
    ls_proto_put_varint(&build, ORDINAL, (uint64_t)-1);
    ls_proto_put_varint(&build, REPLICAS, replicas);
    ls_proto_put_varint(&build, PARTITIONS, partitions);
    ls_proto_put_varint(&build, USE_SPMD, layout.spmd);
    ls_proto_put_message(&build, ASSIGNMENT, &assignment);
    ls_proto_put_message(&options, BUILD_OPTIONS, &build);
    if (cuda_directory) override_flag(&options, "xla_gpu_cuda_data_dir", cuda_directory);
    return options;
}

static ls_proto_writer options_for(const ls_accelerator *accelerator)
{
    const char *cuda = accelerator->client->cuda_directory;
    if (accelerator->all_ids)
        return ls_compile_options(accelerator->layout, accelerator->all_ids, cuda);
    int *ids = calloc(ls_device_count(accelerator), sizeof *ids);
    if (!ids) return (ls_proto_writer){.failed = true};
    for (size_t i = 0; i < ls_device_count(accelerator); i++)
        ids[i] = accelerator->client->chips[accelerator->devices[i]].id;
    const ls_proto_writer options = ls_compile_options(accelerator->layout, ids, cuda);
    free(ids);
    return options;
}

static ls_status dump(const char *directory, const char *purpose, ls_digest digest,
                      const ls_buffer *text, ls_error *err)
{
    char path[PATH_MAX + 64];
    (void)snprintf(path, sizeof path, "%s/%s-%.8s.mlir", directory, purpose, digest.hex);
    LS_TRY(ls_make_directories(directory, err));
    /* Not an atomic file: tasks on one disk write the same bytes at once. */
    FILE *file = fopen(path, "we");
    if (!file) return ls_system_error(err, "write", path);
    const bool written = fwrite(text->data, 1, text->size, file) == text->size;
    return fclose(file) == 0 && written ? LS_OK : ls_system_error(err, "write", path);
}

static ls_status compile(const compiled *wanted, const ls_buffer *text, const ls_buffer *options,
                         ls_error *err)
{
    compiled *made = malloc(sizeof *made);
    if (!made) return ls_fail_memory(err);
    const PJRT_Api *api = wanted->client->api;
    LS_PJRT_STRUCT(Program, program, .code = text->data, .code_size = text->size, .format = "mlir",
                   .format_size = strlen("mlir"));
    LS_PJRT_STRUCT(Client_Compile_Args, args, .client = wanted->client->handle, .program = program,
                   .compile_options = options->data, .compile_options_size = options->size);
    const ls_status status =
        ls_plugin_check(api, api->PJRT_Client_Compile(args), "compile the model", err);
    if (status != LS_OK) {
        free(made);
        return status;
    }
    *made = *wanted;
    made->code = args->executable;
    made->next = latest;
    latest = made;
    return LS_OK;
}

/* Makes it the latest, if it is there. */
static bool recall(const compiled *wanted)
{
    for (compiled **at = &latest; *at; at = &(*at)->next) {
        compiled *each = *at;
        if (each->client != wanted->client || strcmp(each->text.hex, wanted->text.hex) != 0 ||
            strcmp(each->options.hex, wanted->options.hex) != 0)
            continue;
        *at = each->next;
        each->next = latest;
        latest = each;
        return true;
    }
    return false;
}

ls_status ls_compile(const ls_accelerator *accelerator, const char *purpose, const ls_buffer *text,
                     PJRT_LoadedExecutable **out, ls_error *err)
{
    *out = NULL;
    compiled wanted = {.client = accelerator->client, .text = ls_digest_of(text->data, text->size)};
    if (accelerator->dump) LS_TRY(dump(accelerator->dump, purpose, wanted.text, text, err));
    ls_proto_writer options = options_for(accelerator);
    wanted.options = ls_digest_of(options.bytes.data, options.bytes.size);
    (void)pthread_mutex_lock(&lock);
    const ls_status status = options.failed    ? ls_fail_memory(err)
                             : recall(&wanted) ? LS_OK
                                               : compile(&wanted, text, &options.bytes, err);
    if (status == LS_OK) {
        latest->users++;
        *out = latest->code;
    }
    (void)pthread_mutex_unlock(&lock);
    ls_buffer_release(&options.bytes);
    if (status == LS_UNSUPPORTED && !accelerator->dump)
        ls_error_append(err, "; --dump-hlo DIR writes the program");
    return status;
}

void ls_compiled_release(const PJRT_LoadedExecutable *code)
{
    size_t unused = 0;
    (void)pthread_mutex_lock(&lock);
    for (compiled **at = &latest; *at;) {
        compiled *each = *at;
        each->users -= each->code == code;
        if (each->users > 0 || ++unused <= MOST_UNUSED) {
            at = &each->next;
            continue;
        }
        *at = each->next;
        LS_PJRT_STRUCT(LoadedExecutable_Destroy_Args, args, .executable = each->code);
        ls_plugin_ignore(each->client->api, each->client->api->PJRT_LoadedExecutable_Destroy(args));
        free(each);
    }
    (void)pthread_mutex_unlock(&lock);
}
