/* The state of a shard client, which has a channel to each task that owns slices. */
#ifndef LS_DISTRIBUTE_SHARDS_CLIENT_STATE_H
#define LS_DISTRIBUTE_SHARDS_CLIENT_STATE_H

#include "distribute/shards/service.h"
#include "distribute/shards/shard_client.h"

struct ls_shard_client {
    ls_param_store store;
    const ls_placement *placement;
    const ls_member *members;
    ls_rpc_client rpc;
    pthread_mutex_t getting;
    size_t variable_count;

    /* With servers. */
    size_t next_owner;
    bool unpublished, counts_batches;
    uint64_t idempotency_key, *writes; /* in this step, by server */
    const char *stopper;

    /* Among synchronous workers. */
    ls_comm *comm;
    ls_shard_service own;
    ls_conn_threads conn_threads;
    ls_buffer *outgoing, *incoming; /* by rank */
    ls_arena arena;
};

extern const ls_param_store_calls ls_shard_store_calls;

#endif
