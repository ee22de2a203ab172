/* The state of a shard client, and the requests on its channel to each task that owns slices. The
 * first failure is kept, and makes the later calls do nothing. */
#ifndef LS_DISTRIBUTE_SHARDS_CHANNELS_H
#define LS_DISTRIBUTE_SHARDS_CHANNELS_H

#include "comm/connection/threads.h"
#include "distribute/shards/service.h"
#include "distribute/shards/shard_client.h"

typedef struct ls_channel {
    ls_connection *conn; /* NULL for this worker's own slices */
    ls_writer request, reply;
    ls_reader reader; /* of the reply */
    size_t unanswered;
    uint64_t writes; /* in this step */
} ls_channel;

struct ls_shard_client {
    ls_param_store store;
    const ls_placement *placement;
    const ls_member *members;
    ls_channel *channels;
    size_t count;
    ls_error failure;
    pthread_mutex_t getting;
    size_t variable_count;

    /* With servers. */
    size_t next_owner;
    bool unpublished, counts_batches;
    uint64_t idempotency_key, bytes_sent;
    const char *stopper;

    /* Among synchronous workers. */
    ls_comm *comm;
    ls_shard_service own;
    ls_conn_threads conn_threads;
    ls_buffer *outgoing, *incoming; /* by rank */
    ls_arena arena;
};

static inline ls_channel *ls_channel_for(const ls_shard_client *client,
                                         const ls_variable_buffer *buffer, size_t slice)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): what is stored has an owner
    return &client->channels[(buffer->first_owner + slice) % client->count];
}

static inline ls_status ls_shard_client_status(const ls_shard_client *client, ls_error *err)
{
    return ls_error_pass(err, &client->failure);
}

/* These start a request. */
ls_writer *ls_channel_begin(ls_channel *channel, ls_request_kind kind);
ls_writer *ls_channel_begin_write(const ls_shard_client *client, ls_channel *channel,
                                  ls_request_kind kind);

static inline void ls_write_slice(ls_writer *request, const ls_variable_buffer *buffer,
                                  size_t slice)
{
    ls_write_word(request, buffer->number);
    ls_write_word(request, slice);
}

void ls_channel_send(ls_shard_client *client, ls_channel *channel);

/* Waits for the reply to the last request, checks any before it, and reads its outcome. */
ls_reader *ls_channel_receive(ls_shard_client *client, ls_channel *channel);

/* Reads the outcome of a reply that came by another way. */
void ls_channel_accept(ls_shard_client *client, ls_channel *channel);

/* Checks that the reply was read to its end. */
void ls_channel_finish(ls_shard_client *client, const ls_channel *channel);

/* Sends the first channel's request on every channel, and waits for their empty replies. */
ls_status ls_channels_send_all(ls_shard_client *client, ls_error *err);

/* The parameter store's calls: variables.c */
ls_status ls_shard_client_add(ls_param_store *store, const ls_graph *graph,
                              ls_variable_buffer *added, size_t count, ls_error *err);
ls_status ls_shard_client_initialize(ls_param_store *store, uint64_t seed, ls_pool *pool,
                                     ls_error *err);
ls_status ls_shard_client_get(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                              ls_range rows, float *values, ls_error *err);
ls_status ls_shard_client_put(ls_param_store *store, const ls_variable_buffer *buffer, size_t part,
                              ls_range rows, const float *values, bool adds, ls_error *err);

/* pull_push.c */
ls_status ls_shard_client_request(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                                  ls_error *err);
ls_status ls_shard_client_receive(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                                  ls_error *err);
ls_status ls_shard_client_push(ls_param_store *store, const ls_pulled_vars *pulled_vars,
                               const ls_batch *batch, ls_error *err);
ls_status ls_shard_client_settle(ls_param_store *store, ls_error *err);

#endif
