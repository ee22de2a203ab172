/* Hands the data's chunks over as they are read, and keeps none that it need not. */
#ifndef LS_DATA_LOAD_STREAMING_H
#define LS_DATA_LOAD_STREAMING_H

#include "data/load/chunks.h"
#include "data/load/data.h"

/* Both hear of each chunk once, in order, on the caller's thread. */
typedef struct ls_chunk_consumer {
    /* Sees a chunk first, and says whether the rows so far can be taken without knowing later ones.
     * If not, they wait within the budget. The last chunk may be empty, and ends all waiting. */
    ls_status (*look)(void *context, ls_table *chunk, bool is_last, bool *ready, ls_error *err);
    ls_chunk_visitor *take;
    void *context;
} ls_chunk_consumer;

typedef struct ls_stream_request {
    const ls_data *data;
    const ls_data_options *options; /* which may not skip bad rows */
    ls_text_filter filter;
    ls_shared_pool *threads; /* all are started, if there is more than one chunk */
} ls_stream_request;

/* Gives at least one row. */
ls_status ls_stream_chunks(ls_stream_request how, ls_chunk_consumer consumer, ls_error *err);

#endif
