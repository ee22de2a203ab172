#include "distribute/runtime/joint_reading.h"

/* Far more than the cells of any share. */
static const size_t longest_message = (size_t)1 << 32;

static ls_status all_gather(void *comm, ls_buffer *messages, ls_error *err)
{
    return ls_comm_all_gather(comm, longest_message, messages, err);
}

static const char *name_of(const void *comm, size_t rank)
{
    return ls_comm_name(comm, rank);
}

static bool hear_progress(void *context, ls_stage stage, uint64_t rows, uint64_t total)
{
    ls_joint_reading *reading = context;
    if (pthread_equal(pthread_self(), reading->thread) &&
        ls_comm_check(reading->comm, &reading->failure) != LS_OK)
        return false;
    const ls_progress_hook callers = reading->progress;
    return !callers.hear || callers.hear(callers.context, stage, rows, total);
}

ls_status ls_joint_reading_begin(ls_comm *comm, const ls_data *data, ls_joint_reading *reading,
                                 ls_error *err)
{
    *reading = (ls_joint_reading){.data = data,
                                  .comm = comm,
                                  .thread = pthread_self(),
                                  .group = {.ended = !comm},
                                  .progress = data->progress};
    if (!comm) return LS_OK;
    reading->group.peers = (ls_read_peers){.rank = ls_comm_rank(comm),
                                           .count = ls_comm_size(comm),
                                           .all_gather = all_gather,
                                           .name = name_of,
                                           .context = comm};
    if (data->paths.size == 0) return ls_read_group_leave(&reading->group, err);
    reading->files = *data;
    reading->files.group = &reading->group;
    reading->files.progress = (ls_progress_hook){hear_progress, reading};
    reading->data = &reading->files;
    return LS_OK;
}

ls_status ls_joint_reading_end(ls_joint_reading *reading, ls_status outcome, ls_chunks *chunks,
                               ls_error *err)
{
    if (chunks->progress.hear == hear_progress) chunks->progress = reading->progress;
    if (outcome == LS_OK) return ls_read_group_leave(&reading->group, err);
    ls_read_group_release(&reading->group);
    if (outcome == LS_INTERRUPTED) LS_TRY(ls_error_pass(err, &reading->failure));
    return outcome;
}
