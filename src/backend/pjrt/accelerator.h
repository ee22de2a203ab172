/* The back end that runs programs on a PJRT plugin's devices. */
#ifndef LS_BACKEND_PJRT_ACCELERATOR_H
#define LS_BACKEND_PJRT_ACCELERATOR_H

#include "backend/program.h"
#include "cluster/device.h"
#include "comm/connection/key_store.h"

/* This process's connection to a PJRT plugin. A TPU allows only one, and a plugin cannot be
 * unloaded, so it is made once and lasts as long as the process. */

typedef struct ls_client {
    const char *path; /* of the plugin */
    const char *platform, *device_kind;
    int major_version, minor_version;
    const char *cuda_directory; /* where XLA is to find the CUDA compiler, or NULL */

    /* This process's devices. If the plugin spans hosts, it knows of more. */
    size_t count, count_on_all_hosts;
    const ls_chip *chips;

    const struct PJRT_Api *api;
    struct PJRT_Client *handle;
    struct PJRT_Device *const *devices;
} ls_client;

typedef struct ls_client_request {
    ls_device_type type;
    const char *path;    /* NULL for the type's usual plugin */
    const char *options; /* KEY=VALUE, with commas between; perhaps empty */
    size_t rank, host_count;
} ls_client_request;

/* Threads may call it. It fails if the plugin was started with other options. */
ls_status ls_client_connect(const ls_client_request *request, const ls_client **out, ls_error *err);

/* A word for the GPU that will have this index on connecting with these options. It is the same
 * for every task that has that GPU, under whichever index. */
uint64_t ls_gpu_identity(const char *options, size_t index);

/* Gives the plugins a store through which their hosts meet, until it is taken back. They may use it
 * at any time, even long after connecting. */
void ls_clients_use_keys(ls_keys *keys);
void ls_clients_take_keys_back(const ls_keys *keys);

typedef struct ls_device_layout {
    size_t replicas;     /* of this process */
    size_t all_replicas; /* more, if the plugin itself sums with the other hosts */
    size_t cores;        /* of a replica */
    bool spmd;           /* XLA divides the work among several cores, led by annotations */
} ls_device_layout;

static inline size_t ls_xla_partitions(ls_device_layout layout)
{
    return layout.spmd ? layout.cores : 1;
}

static inline size_t ls_xla_replicas(ls_device_layout layout)
{
    return layout.all_replicas * layout.cores / ls_xla_partitions(layout);
}

static inline bool ls_splits_columns(ls_device_layout layout, size_t columns)
{
    return layout.cores > 1 && columns % layout.cores == 0;
}

/* Each of a replica's cores then holds a run of its columns, and their optimizer state. */
static inline bool ls_splits_variable(ls_device_layout layout, const ls_variable_spec *variable)
{
    return variable->kind == LS_VARIABLE_MATRIX && ls_splits_columns(layout, variable->columns);
}

/* All is borrowed. Lists of devices have each replica's cores together. */
typedef struct ls_accelerator {
    const ls_client *client;
    ls_device_layout layout;
    const size_t *devices; /* among the client's */
    const int *all_ids;    /* the plugin's ids for those of every host, if it spans them; or NULL */
    size_t first_replica;  /* this process's, among those */
    ls_keys *keys;         /* which then also tell whether the other hosts live */
    const char *dump;      /* a directory for the programs' text, or NULL */

    bool copies_weights; /* each program takes its own copy of the weights, and writes none */
    bool follows_host;   /* the CPU makes the same writes, and its values are the ones that count */
} ls_accelerator;

static inline size_t ls_device_count(const ls_accelerator *accelerator)
{
    return accelerator->layout.replicas * accelerator->layout.cores;
}

/* Variables go to the devices when they are first used or are newer here, and come back through
 * ls_variable_buffer_fetch. Running no batches only sends them. An output without a place is
 * dropped. The pool stacks a loop's batches, and is left alone by a run of one. */
ls_status ls_accelerator_plan(const ls_accelerator *accelerator, const ls_program *program,
                              ls_pool *pool, ls_executable **out, ls_error *err);

#endif
