#include "data/load/streaming.h"

#include "data/load/loading.h"
#include "data/load/totals.h"

typedef struct streaming {
    ls_stream_request how;
    ls_chunk_consumer consumer;
    ls_totals_search totals;
    ls_chunks waiting;
    bool large, ended;
} streaming;

static ls_status keep_waiting(streaming *in, ls_table *chunk, ls_error *err)
{
    if (in->waiting.count == 0)
        in->waiting = (ls_chunks){.rows = chunk->first_row,
                                  .large = chunk->is_large,
                                  .spill = {.budget = &in->how.options->budget},
                                  .missing = chunk->missing};
    ls_writer room = {0};
    const ls_status status = ls_chunks_add(&in->waiting, chunk, &room, err);
    ls_buffer_release(&room.bytes);
    LS_TRY(status);
    return ls_tell_progress(in->how.data->progress, LS_STAGE_READING, in->waiting.rows,
                            ls_data_known_rows(in->how.data), err);
}

/* The latest chunk has every column so far. */
static ls_status end_waiting(streaming *in, const ls_table *latest, ls_error *err)
{
    const ls_status status = ls_table_borrow(latest, NULL, &in->waiting.metadata)
                                 ? ls_chunks_visit(&in->waiting, NULL, in->how.filter,
                                                   in->consumer.take, in->consumer.context, err)
                                 : ls_fail_memory(err);
    ls_chunks_release(&in->waiting);
    return status;
}

static ls_status offer(streaming *in, ls_table *chunk, bool is_last, ls_error *err)
{
    bool ready = false;
    LS_TRY(in->consumer.look(in->consumer.context, chunk, is_last, &ready, err));
    if (!ready && !is_last) return keep_waiting(in, chunk, err);
    if (in->waiting.count > 0) LS_TRY(end_waiting(in, chunk, err));
    return chunk->rows > 0 ? in->consumer.take(in->consumer.context, chunk, err) : LS_OK;
}

static ls_status offer_parsed(void *context, ls_table *parsed, ls_error *err)
{
    streaming *in = context;
    /* Any chunk but the last is full, so the first shows whether the data is large. */
    in->large |= ls_table_fills_chunk(parsed);
    if (in->large) LS_TRY(ls_shared_pool_start(in->how.threads, SIZE_MAX, err));
    ls_pool *pool = in->totals.pool = in->how.threads->pool;
    ls_table chunk;
    ls_status status = ls_chunk_view(parsed, in->how.filter, pool, &chunk, err);
    chunk.is_large = in->large;
    if (status == LS_OK) status = ls_check_totals(&in->totals, &chunk, in->ended, err);
    if (status == LS_OK) status = offer(in, &chunk, in->ended, err);
    ls_table_release(&chunk);
    return status;
}

static ls_status parse(streaming *in, ls_error *err)
{
    const ls_sink sink = {.take = offer_parsed, .context = in, .threads = in->how.threads};
    ls_table table = {.missing = in->how.options->missing, .sink = &sink};
    ls_status status = ls_data_read(in->how.data, in->how.options, in->how.filter, &table, err);
    in->ended = true;
    if (status == LS_OK) status = ls_table_pass_on(&table, err);
    ls_table_release(&table);
    return status;
}

static ls_status offer_stored(streaming *in, const ls_chunks *stored, ls_error *err)
{
    ls_status status =
        stored->count > 1 ? ls_shared_pool_start(in->how.threads, SIZE_MAX, err) : LS_OK;
    for (size_t i = 0; status == LS_OK && i < stored->count; i++) {
        ls_table chunk;
        status = ls_chunks_load(stored, i, NULL, in->how.filter, &chunk, err);
        if (status == LS_OK) status = offer(in, &chunk, i + 1 == stored->count, err);
        ls_table_release(&chunk);
    }
    return status;
}

ls_status ls_stream_chunks(ls_stream_request how, ls_chunk_consumer consumer, ls_error *err)
{
    streaming in = {.how = how, .consumer = consumer, .totals = {how.options}};
    ls_chunks stored;
    ls_status status = ls_load_stored_chunks(how.data, how.options, how.filter, &stored, err);
    if (status == LS_OK)
        status = stored.count > 0 ? offer_stored(&in, &stored, err) : parse(&in, err);
    ls_chunks_release(&stored);
    ls_chunks_release(&in.waiting);
    ls_totals_search_release(&in.totals);
    return status;
}
