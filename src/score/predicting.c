#include "score/predicting.h"

#include "data/encode/bound_chunk.h"
#include "data/encode/lookahead.h"
#include "data/load/streaming.h"

typedef struct predicting {
    const ls_spec *spec;
    ls_scoring scoring;
    ls_prediction_sink sink;
    ls_prediction_summary *summary;
    ls_lookahead ahead;
    ls_examples examples; /* one chunk's layout, or else all the rows */
    ls_bound_chunk bound;
    bool explains;
    ls_explaining explaining;
    ls_progress_hook progress; /* while it explains, as the scoring would count rows too early */
} predicting;

static ls_status find_kept(const json_t *names, ls_table *chunk, ls_predicted_chunk *out,
                           ls_error *err)
{
    out->kept_count = json_array_size(names);
    out->kept = LS_NEW(&chunk->arena, const ls_column *, out->kept_count);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    for (size_t i = 0; i < out->kept_count; i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require_option(chunk, json_string_value(json_array_get(names, i)), "keep",
                                       LS_INVALID_ARGUMENT, &column, err));
        LS_TRY(ls_check_readable(chunk, column, err));
        if (column->width != 1)
            return ls_refuse(err, "--keep cannot copy '%s', which is an array", column->name);
        out->kept[i] = column;
    }
    return LS_OK;
}

static ls_status take_explained(void *context, const ls_scored *block, ls_error *err)
{
    const predicting *in = context;
    ls_scored in_chunk = *block;
    in_chunk.rows.first += in->explaining.stretch.first;
    return in->sink.taker.take(in->sink.taker.context, &in_chunk, err);
}

static ls_status emit_explained(void *context, const ls_buffer *text, ls_error *err)
{
    const ls_score_taker *taker = &((const predicting *)context)->sink.taker;
    return taker->emit(taker->context, text, err);
}

/* Among workers, each explains every row for itself, since their chunks may end anywhere. */
static ls_status explain_and_score(predicting *in, ls_row_source source, ls_range rows,
                                   ls_error *err)
{
    const ls_score_taker taker = {
        .take = take_explained, .emit = in->sink.taker.emit ? emit_explained : NULL, .context = in};
    const ls_range *stretch = &in->explaining.stretch;
    for (size_t done = 0; done < rows.count;) {
        LS_TRY(ls_explaining_advance(&in->explaining, err));
        LS_TRY(ls_scoring_run(&in->scoring, source, (ls_range){rows.first + done, stretch->count},
                              taker, err));
        done += stretch->count;
        LS_TRY(ls_tell_progress(in->progress, LS_STAGE_SCORING, in->summary->rows + done,
                                in->scoring.total, err));
    }
    return LS_OK;
}

/* The chunk's rows are those of the source from `first` on. */
static ls_status score_chunk(predicting *in, ls_table *chunk, ls_row_source source, size_t first,
                             ls_error *err)
{
    ls_predicted_chunk next = {.first_row = chunk->first_row,
                               .rows = chunk->rows,
                               .total = in->scoring.total,
                               .network = in->scoring.network,
                               .table = chunk,
                               .explained = in->explains ? &in->explaining : NULL};
    void *context = in->sink.taker.context;
    if (!in->sink.finds_kept) LS_TRY(find_kept(in->spec->job->data.keep, chunk, &next, err));
    if (in->explains)
        LS_TRY(ls_explaining_begin(&in->explaining, &in->scoring, chunk, &in->bound, err));
    LS_TRY(in->sink.begin(context, &next, err));
    const ls_range rows = {first, chunk->rows};
    LS_TRY(in->explains ? explain_and_score(in, source, rows, err)
                        : ls_scoring_run(&in->scoring, source, rows, in->sink.taker, err));
    in->summary->rows += chunk->rows;
    return in->sink.end ? in->sink.end(context, err) : LS_OK;
}

static ls_status add_drift(ls_prediction_summary *summary, ls_drift drift, ls_error *err)
{
    if (summary->drift.columns)
        ls_drift_add(summary->drift, drift);
    else
        summary->drift = ls_drift_copy(drift, &summary->arena);
    return ls_arena_check(&summary->arena, err);
}

static ls_status look_ahead(void *context, ls_table *chunk, bool is_last, bool *ready,
                            ls_error *err)
{
    return ls_lookahead_add(&((predicting *)context)->ahead, chunk, is_last, ready, err);
}

static ls_status encode_rows(void *context, ls_range rows, char *records, ls_error *err)
{
    const predicting *in = context;
    return ls_bound_chunk_encode(&in->bound, &in->examples, rows, records, err);
}

/* Each chunk has the layout of its own longest lists, as padding changes no bit. */
static ls_status bind_and_score(predicting *in, ls_table *chunk, ls_error *err)
{
    const ls_features *features = &in->spec->features;
    LS_TRY(ls_scoring_start_threads(&in->scoring, chunk->rows, err));
    const ls_bind_request how = {.features = features,
                                 .date_orders = in->ahead.date_orders,
                                 .counts_drift = true,
                                 .pool = in->scoring.shared->pool};
    LS_TRY(ls_chunk_bind(chunk, how, &in->bound, err));
    LS_TRY(add_drift(in->summary, in->bound.drift, err));
    ls_extent *extents = LS_NEW(&chunk->arena, ls_extent, features->transform_count);
    LS_TRY(ls_arena_check(&chunk->arena, err));
    ls_bound_chunk_measure(&in->bound, extents);
    LS_TRY(ls_examples_lay_out((ls_recipe){features}, extents, &in->examples, err));
    in->examples.rows = chunk->rows;
    LS_TRY(ls_scoring_prepare(&in->scoring, &in->examples, err));
    const ls_row_source source = {.examples = &in->examples,
                                  .fill = encode_rows,
                                  .context = in,
                                  .first_row = chunk->first_row};
    return score_chunk(in, chunk, source, 0, err);
}

static ls_status take_streamed(void *context, ls_table *chunk, ls_error *err)
{
    predicting *in = context;
    const ls_status status = bind_and_score(in, chunk, err);
    ls_bound_chunk_release(&in->bound);
    ls_examples_release(&in->examples);
    return status;
}

static ls_status stream(predicting *in, const ls_data *data, ls_error *err)
{
    const ls_stream_request how = {.data = data,
                                   .options = &in->spec->job->data,
                                   .filter = ls_spec_filter(in->spec),
                                   .threads = in->scoring.shared};
    return ls_stream_chunks(
        how, (ls_chunk_consumer){.look = look_ahead, .take = take_streamed, .context = in}, err);
}

static ls_status take_stored(void *context, ls_table *chunk, ls_error *err)
{
    predicting *in = context;
    const ls_bind_request how = {.features = &in->spec->features,
                                 .date_orders = in->ahead.date_orders};
    ls_status status = in->explains ? ls_chunk_bind(chunk, how, &in->bound, err) : LS_OK;
    if (status == LS_OK)
        status = score_chunk(in, chunk, (ls_row_source){&in->examples}, chunk->first_row, err);
    ls_bound_chunk_release(&in->bound);
    return status;
}

/* Workers must know that they have the same rows, and their chunks may end anywhere. So each stores
 * them all first, within the budget. */
static ls_status score_together(predicting *in, const ls_data *data, ls_chunks *chunks,
                                ls_error *err)
{
    LS_TRY(ls_spec_load(in->spec, data, LS_EVERY_ROW, chunks, err));
    const ls_encode_request how = ls_spec_encoding(in->spec, chunks);
    LS_TRY(ls_encode(&how, &in->examples, NULL, err));
    LS_TRY(add_drift(in->summary, in->examples.drift, err));
    in->scoring.total = chunks->rows;
    LS_TRY(ls_scoring_agree(&in->scoring, &in->examples, err));
    LS_TRY(ls_scoring_prepare(&in->scoring, &in->examples, err));
    chunks->progress = (ls_progress_hook){0}; /* the stage is now that of scoring */
    if (in->explains) LS_TRY(ls_lookahead_add_all(&in->ahead, chunks, err));
    return ls_chunks_visit(chunks, NULL, how.filter, take_stored, in, err);
}

ls_status ls_predict_chunks(ls_scorer scorer, const ls_data *data, ls_prediction_sink sink,
                            ls_prediction_summary *summary, ls_error *err)
{
    const size_t rows = ls_data_known_rows(data);
    ls_scoring_threads threads;
    ls_status status = ls_scoring_threads_open(scorer, rows, &threads, err);
    predicting in = {.spec = scorer.spec,
                     .scoring = ls_scoring_of(&threads, LS_PREDICT, NULL, rows),
                     .sink = sink,
                     .summary = summary,
                     .ahead = {&scorer.spec->features, &scorer.spec->job->data},
                     .explains = scorer.spec->job->run.explain,
                     .progress = scorer.progress};
    if (in.explains) in.scoring.request.scorer.progress = (ls_progress_hook){0};
    if (status == LS_OK && in.explains)
        status = ls_explaining_start_threads(&threads.shared, rows, err);
    if (status == LS_OK && scorer.exec->comm) {
        ls_chunks chunks;
        status = score_together(&in, data, &chunks, err);
        ls_examples_release(&in.examples);
        ls_chunks_release(&chunks);
    } else if (status == LS_OK) {
        status = stream(&in, data, err);
    }
    ls_lookahead_release(&in.ahead);
    ls_explaining_release(&in.explaining);
    ls_scoring_release(&in.scoring);
    ls_scoring_threads_release(&threads);
    return status;
}

json_t *ls_prediction_summary_report(const ls_prediction_summary *summary)
{
    json_t *unseen = NULL;
    if (!ls_drift_unseen(summary->drift, &unseen)) return NULL;
    return ls_drift_report(summary->drift, json_pack("{sI so*}", "examples",
                                                     (json_int_t)summary->rows, "unseen", unseen));
}
