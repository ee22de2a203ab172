/* The inside of the holders, and the requests on the line to each. The first failure is kept, and
 * makes the later calls do nothing. */
#ifndef LS_DISTRIBUTE_SHARDS_CHANNELS_H
#define LS_DISTRIBUTE_SHARDS_CHANNELS_H

#include "comm/connection/threads.h"
#include "distribute/shards/service.h"
#include "distribute/shards/shard_client.h"

typedef struct ls_line {
    ls_link *link; /* NULL for this worker's own slices */
    ls_writer request, reply;
    ls_reader reader; /* of the reply */
    size_t unanswered;
    uint64_t writes; /* in this step */
} ls_line;

struct ls_holders {
    ls_keeper keeper;
    const ls_placement *placement;
    const ls_member *members;
    ls_line *lines;
    size_t count;
    ls_error failure;
    pthread_mutex_t getting;
    size_t variable_count;

    /* With servers. */
    size_t next_holder;
    bool unpublished, counts_batches;
    uint64_t ticket, bytes_sent;
    const char *stopper;

    /* In a team. */
    ls_team *team;
    ls_service own;
    ls_attendants attendants;
    ls_buffer *outgoing, *incoming; /* by rank */
    ls_arena arena;
};

static inline ls_line *ls_line_for(const ls_holders *holders, const ls_stored *stored, size_t slice)
{
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): what is stored has a holder
    return &holders->lines[(stored->first_holder + slice) % holders->count];
}

static inline ls_status ls_holders_status(const ls_holders *holders, ls_error *err)
{
    return ls_error_pass(err, &holders->failure);
}

/* These start a request. */
ls_writer *ls_line_begin(ls_line *line, ls_request_kind kind);
ls_writer *ls_line_begin_write(const ls_holders *holders, ls_line *line, ls_request_kind kind);

static inline void ls_write_slice(ls_writer *request, const ls_stored *stored, size_t slice)
{
    ls_write_word(request, stored->number);
    ls_write_word(request, slice);
}

void ls_line_send(ls_holders *holders, ls_line *line);

/* Waits for the reply to the last request, checks any before it, and reads its outcome. */
ls_reader *ls_line_receive(ls_holders *holders, ls_line *line);

/* Reads the outcome of a reply that came by another way. */
void ls_line_accept(ls_holders *holders, ls_line *line);

/* Checks that the reply was read to its end. */
void ls_line_finish(ls_holders *holders, const ls_line *line);

/* Sends the first line's request on every line, and waits for their empty replies. */
ls_status ls_lines_tell_all(ls_holders *holders, ls_error *err);

/* The keeper's calls: variables.c */
ls_status ls_holders_add(ls_keeper *keeper, const ls_graph *graph, ls_stored *added, size_t count,
                         ls_error *err);
ls_status ls_holders_initialize(ls_keeper *keeper, uint64_t seed, ls_pool *pool, ls_error *err);
ls_status ls_holders_get(ls_keeper *keeper, const ls_stored *stored, size_t part, ls_range rows,
                         float *values, ls_error *err);
ls_status ls_holders_put(ls_keeper *keeper, const ls_stored *stored, size_t part, ls_range rows,
                         const float *values, bool adds, ls_error *err);

/* loans.c */
ls_status ls_holders_request(ls_keeper *keeper, const ls_loans *loans, ls_error *err);
ls_status ls_holders_receive(ls_keeper *keeper, const ls_loans *loans, ls_error *err);
ls_status ls_holders_push(ls_keeper *keeper, const ls_loans *loans, const ls_batch *batch,
                          ls_error *err);
ls_status ls_holders_settle(ls_keeper *keeper, ls_error *err);

#endif
