/* Predictions in memory. */
#include <stdlib.h>

#include "model/quantiles.h"
#include "score/result_table.h"

/* What the heads share. Strings live in the arena of the summary. */
typedef struct results {
    size_t rows, kept_count, head_count, output_count;
    size_t first_row; /* of the latest chunk */
    ls_buffer outputs[LS_MOST_OUTPUTS];
    size_t widths[LS_MOST_OUTPUTS];
    const char *names[LS_MOST_OUTPUTS];
    const char **kept_names;
    ls_buffer kept;                  /* of strings, row by row */
    const ls_explaining *explaining; /* while the rows come, or NULL */
    const char **input_names;
    size_t input_count, explanation_width;
    ls_buffer explanations; /* of doubles, row by row */
    ls_predictions *heads;
    ls_prediction_summary summary;
    json_t *unseen;
} results;

struct ls_predictions {
    results *all;
    const char *name;
    ls_range logits, values, explained;
    size_t class_count;
    bool numeric_label;
    const char **classes;
    const char **lists; /* by row, in a multilabel task */
    double *precise_values;
    size_t quantile_count;
    double *levels, *quantiles; /* the second by row */
};

static const char *copy_text(results *all, ls_text text)
{
    return ls_arena_text(&all->summary.arena, text.bytes, text.length);
}

static void describe_head(results *all, const ls_head *head, ls_predictions *view)
{
    *view = (ls_predictions){.all = all,
                             .name = head->name ? copy_text(all, ls_text_of(head->name)) : NULL,
                             .logits = head->logits,
                             .values = head->values,
                             .class_count = ls_dictionary_size(&head->classes),
                             .numeric_label = head->numeric_label};
    if (head->task == LS_CUSTOM) view->logits.count = view->values.count = all->widths[LS_LOGITS];
    view->quantile_count = head->quantiles.count;
    view->levels = LS_NEW(&all->summary.arena, double, view->quantile_count);
    for (size_t n = 0; view->levels && n < view->quantile_count; n++)
        view->levels[n] = ls_quantile_level(head, n);
    view->classes = LS_NEW(&all->summary.arena, const char *, view->class_count);
    for (size_t n = 0; view->classes && n < view->class_count; n++)
        view->classes[n] = copy_text(all, ls_dictionary_at(&head->classes, n));
}

static void describe_explanations(results *all, const ls_shapley *shapley)
{
    all->input_count = shapley->paths.column_count;
    all->explanation_width = ls_shapley_width(shapley);
    all->input_names = LS_NEW(&all->summary.arena, const char *, all->input_count);
    for (size_t i = 0; all->input_names && i < all->input_count; i++)
        all->input_names[i] = copy_text(all, ls_text_of(shapley->paths.names[i]));
    for (size_t i = 0; i < all->head_count; i++)
        all->heads[i].explained = shapley->heads[i];
}

static ls_status describe(results *all, const ls_predicted_chunk *chunk, ls_error *err)
{
    const ls_network *network = chunk->network;
    const ls_heads *heads = &network->spec->heads;
    ls_arena *arena = &all->summary.arena;
    all->output_count = network->output_count;
    for (size_t i = 0; i < all->output_count; i++) {
        all->widths[i] = network->outputs[i]->columns;
        if (i >= LS_FIRST_NAMED)
            all->names[i] = copy_text(all, ls_text_of(network->output_names[i]));
    }
    all->kept_count = chunk->kept_count;
    all->kept_names = LS_NEW(arena, const char *, all->kept_count);
    all->head_count = heads->count;
    all->heads = LS_NEW(arena, ls_predictions, heads->count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < all->kept_count; i++)
        all->kept_names[i] = copy_text(all, ls_text_of(chunk->kept[i]->name));
    for (size_t i = 0; i < heads->count; i++)
        describe_head(all, &heads->list[i], &all->heads[i]);
    if (chunk->explained) describe_explanations(all, &chunk->explained->shapley);
    return ls_arena_check(arena, err);
}

static void destroy(results *all)
{
    json_decref(all->unseen);
    for (size_t i = 0; i < all->output_count; i++)
        ls_buffer_release(&all->outputs[i]);
    ls_buffer_release(&all->kept);
    ls_buffer_release(&all->explanations);
    ls_arena_release(&all->summary.arena);
    free(all);
}

/* Hands them over, or else destroys them. */
static ls_status finish(results *all, ls_status status, ls_predictions **out)
{
    *out = status == LS_OK ? all->heads : NULL;
    if (status != LS_OK) destroy(all);
    return status;
}

ls_status ls_predictions_without_rows(const ls_predicted_chunk *chunk, ls_predictions **out,
                                      ls_error *err)
{
    results *all = calloc(1, sizeof *all);
    return all ? finish(all, describe(all, chunk, err), out) : ls_fail_memory(err);
}

static bool keep_column(results *all, const ls_predicted_chunk *chunk, size_t index)
{
    const ls_column *column = chunk->kept[index];
    const size_t word_count = ls_dictionary_size(&column->words);
    const char **words = calloc(word_count + 1, sizeof *words);
    if (!words) return false;
    words[0] = "";
    for (size_t i = 0; i < word_count; i++)
        words[i + 1] = copy_text(all, ls_dictionary_at(&column->words, i));
    const char **cell = (const char **)all->kept.data + all->first_row * all->kept_count + index;
    for (size_t row = 0; row < chunk->rows; row++, cell += all->kept_count) {
        ls_spelling room;
        *cell = column->type == LS_CELL_WORD ? words[ls_word_at(column, row) + 1]
                                             : copy_text(all, ls_kept_text(column, row, &room));
    }
    free((void *)words);
    return !all->summary.arena.failed;
}

/* For all the rows at once, if their count is known. */
static bool make_room(const results *all, const ls_predicted_chunk *chunk, ls_buffer *buffer,
                      size_t row_size)
{
    if (row_size == 0) return true;
    if (!ls_buffer_reserve(buffer, ls_max(all->rows, chunk->total) * row_size - buffer->size))
        return false;
    buffer->size = all->rows * row_size;
    return true;
}

static ls_status begin_chunk(void *context, const ls_predicted_chunk *chunk, ls_error *err)
{
    results *all = context;
    if (!all->heads) LS_TRY(describe(all, chunk, err));
    all->first_row = all->rows;
    all->rows += chunk->rows;
    all->explaining = chunk->explained;
    bool whole = make_room(all, chunk, &all->kept, all->kept_count * sizeof(char *)) &&
                 make_room(all, chunk, &all->explanations, all->explanation_width * sizeof(double));
    for (size_t i = 0; whole && i < all->output_count; i++)
        whole = make_room(all, chunk, &all->outputs[i], all->widths[i] * sizeof(float));
    for (size_t i = 0; whole && i < all->kept_count; i++)
        whole = keep_column(all, chunk, i);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status keep_block(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const results *all = context;
    for (size_t i = 0; i < all->output_count; i++)
        memcpy((float *)all->outputs[i].data +
                   (all->first_row + block->rows.first) * all->widths[i],
               block->outputs[i], block->rows.count * all->widths[i] * sizeof(float));
    if (all->explaining)
        memcpy((double *)all->explanations.data +
                   (all->first_row + block->rows.first) * all->explanation_width,
               ls_explanation_at(all->explaining, block->rows.first),
               block->rows.count * all->explanation_width * sizeof(double));
    return LS_OK;
}

static ls_status list_classes(ls_predictions *view, const ls_head *head, ls_error *err)
{
    results *all = view->all;
    view->lists = LS_NEW(&all->summary.arena, const char *, all->rows);
    ls_buffer text = {0};
    bool whole = view->lists != NULL;
    for (size_t row = 0; whole && row < all->rows; row++) {
        whole = ls_list_likely_classes(head, ls_predictions_logits(view, row), &text);
        view->lists[row] = copy_text(all, (ls_text){text.data, text.size});
    }
    ls_buffer_release(&text);
    return whole ? LS_OK : ls_fail_memory(err);
}

static void widen_values(ls_predictions *view, const ls_head *head)
{
    const size_t count = view->values.count;
    view->precise_values = LS_NEW(&view->all->summary.arena, double, view->all->rows *count);
    for (size_t row = 0; view->precise_values && row < view->all->rows; row++) {
        const float *values = ls_predictions_values(view, row),
                    *logits = ls_predictions_logits(view, row);
        for (size_t i = 0; i < count; i++)
            view->precise_values[row * count + i] =
                ls_head_precise_value(head, values[i], logits[i]);
    }
}

static void find_quantiles(ls_predictions *view, const ls_head *head)
{
    const size_t rows = view->all->rows, count = view->quantile_count;
    view->quantiles = ls_arena_alloc(&view->all->summary.arena, rows, count * sizeof(double));
    for (size_t row = 0; view->quantiles && row < rows; row++)
        ls_quantiles_of(head, ls_predictions_logits(view, row), view->quantiles + row * count);
}

static ls_status complete(results *all, const ls_heads *heads, ls_error *err)
{
    for (size_t i = 0; i < heads->count; i++) {
        if (all->heads[i].class_count == 0) widen_values(&all->heads[i], &heads->list[i]);
        if (all->heads[i].quantile_count > 0) find_quantiles(&all->heads[i], &heads->list[i]);
        if (heads->list[i].task == LS_MULTILABEL)
            LS_TRY(list_classes(&all->heads[i], &heads->list[i], err));
    }
    LS_TRY(ls_arena_check(&all->summary.arena, err));
    return ls_drift_unseen(all->summary.drift, &all->unseen) ? LS_OK : ls_fail_memory(err);
}

ls_status ls_predict(ls_scorer scorer, const ls_data *data, ls_predictions **out, ls_error *err)
{
    results *all = calloc(1, sizeof *all);
    if (!all) return ls_fail_memory(err);
    const ls_prediction_sink sink = {.begin = begin_chunk,
                                     .taker = {.take = keep_block, .context = all}};
    ls_status status = ls_predict_chunks(scorer, data, sink, &all->summary, err);
    if (status == LS_OK) status = complete(all, &scorer.spec->heads, err);
    return finish(all, status, out);
}

void ls_predictions_destroy(ls_predictions *predictions)
{
    if (predictions && predictions == predictions->all->heads) destroy(predictions->all);
}

size_t ls_predictions_rows(const ls_predictions *predictions)
{
    return predictions ? predictions->all->rows : 0;
}

size_t ls_predictions_head_count(const ls_predictions *predictions)
{
    return predictions ? predictions->all->head_count : 0;
}

const ls_predictions *ls_predictions_head(const ls_predictions *predictions, size_t index)
{
    return index < ls_predictions_head_count(predictions) ? &predictions->all->heads[index] : NULL;
}

const char *ls_predictions_head_name(const ls_predictions *predictions)
{
    return predictions ? predictions->name : NULL;
}

size_t ls_predictions_value_count(const ls_predictions *predictions)
{
    return predictions ? predictions->values.count : 0;
}

size_t ls_predictions_class_count(const ls_predictions *predictions)
{
    return predictions ? predictions->class_count : 0;
}

const char *ls_predictions_class_name(const ls_predictions *predictions, size_t index)
{
    return index < ls_predictions_class_count(predictions) ? predictions->classes[index] : NULL;
}

bool ls_predictions_have_lists(const ls_predictions *head)
{
    return head->lists != NULL;
}

bool ls_predictions_have_numeric_classes(const ls_predictions *head)
{
    return head->numeric_label && !head->lists;
}

const float *ls_predictions_output_row(const ls_predictions *predictions, size_t output, size_t row)
{
    if (row >= ls_predictions_rows(predictions)) return NULL;
    const results *all = predictions->all;
    const size_t first = output == LS_LOGITS   ? predictions->logits.first
                         : output == LS_VALUES ? predictions->values.first
                                               : 0;
    return (const float *)all->outputs[output].data + row * all->widths[output] + first;
}

const char *ls_predictions_class(const ls_predictions *predictions, size_t row)
{
    const float *logits = ls_predictions_output_row(predictions, LS_LOGITS, row);
    if (!logits) return NULL;
    if (predictions->lists) return predictions->lists[row];
    return ls_predictions_class_name(
        predictions, ls_most_likely_class(logits, ls_predictions_logit_count(predictions)));
}

const float *ls_predictions_values(const ls_predictions *predictions, size_t row)
{
    return ls_predictions_output_row(predictions, LS_VALUES, row);
}

const double *ls_predictions_quantities(const ls_predictions *predictions, size_t row)
{
    if (row >= ls_predictions_rows(predictions) || !predictions->precise_values) return NULL;
    return predictions->precise_values + row * predictions->values.count;
}

size_t ls_predictions_quantile_count(const ls_predictions *predictions)
{
    return predictions ? predictions->quantile_count : 0;
}

double ls_predictions_quantile_level(const ls_predictions *predictions, size_t index)
{
    return index < ls_predictions_quantile_count(predictions) ? predictions->levels[index]
                                                              : (double)NAN;
}

const double *ls_predictions_quantiles(const ls_predictions *predictions, size_t row)
{
    if (row >= ls_predictions_rows(predictions) || !predictions->quantiles) return NULL;
    return predictions->quantiles + row * predictions->quantile_count;
}

size_t ls_predictions_logit_count(const ls_predictions *predictions)
{
    return predictions ? predictions->logits.count : 0;
}

const float *ls_predictions_logits(const ls_predictions *predictions, size_t row)
{
    return ls_predictions_output_row(predictions, LS_LOGITS, row);
}

const float *ls_predictions_output(const ls_predictions *predictions, const char *name, size_t row,
                                   size_t *count)
{
    if (count) *count = 0;
    for (size_t i = LS_FIRST_NAMED;
         name && row < ls_predictions_rows(predictions) && i < predictions->all->output_count;
         i++) {
        if (strcmp(name, predictions->all->names[i]) != 0) continue;
        if (count) *count = predictions->all->widths[i];
        return ls_predictions_output_row(predictions, i, row);
    }
    return NULL;
}

const char *ls_predictions_output_at(const ls_predictions *predictions, size_t output,
                                     size_t *width)
{
    if (!predictions || output >= predictions->all->output_count) return NULL;
    *width = predictions->all->widths[output];
    return predictions->all->names[output];
}

size_t ls_predictions_explained_count(const ls_predictions *predictions)
{
    return predictions ? predictions->explained.count : 0;
}

size_t ls_predictions_input_count(const ls_predictions *predictions)
{
    return predictions ? predictions->all->input_count : 0;
}

const char *ls_predictions_input_name(const ls_predictions *predictions, size_t column)
{
    return column < ls_predictions_input_count(predictions) ? predictions->all->input_names[column]
                                                            : NULL;
}

size_t ls_predictions_baseline_place(const ls_predictions *head, size_t output)
{
    return (head->explained.first + output) * (1 + head->all->input_count);
}

const double *ls_predictions_explanation(const ls_predictions *head, size_t row)
{
    return (const double *)head->all->explanations.data + row * head->all->explanation_width;
}

const double *ls_predictions_contributions(const ls_predictions *predictions, size_t row,
                                           size_t output)
{
    if (row >= ls_predictions_rows(predictions) || output >= predictions->explained.count)
        return NULL;
    return ls_predictions_explanation(predictions, row) +
           ls_predictions_baseline_place(predictions, output) + 1;
}

double ls_predictions_baseline(const ls_predictions *predictions, size_t row, size_t output)
{
    const double *contributions = ls_predictions_contributions(predictions, row, output);
    return contributions ? contributions[-1] : (double)NAN;
}

size_t ls_predictions_kept_count(const ls_predictions *predictions)
{
    return predictions ? predictions->all->kept_count : 0;
}

const char *ls_predictions_kept_name(const ls_predictions *predictions, size_t column)
{
    return column < ls_predictions_kept_count(predictions) ? predictions->all->kept_names[column]
                                                           : NULL;
}

const char *ls_predictions_kept(const ls_predictions *predictions, size_t row, size_t column)
{
    if (column >= ls_predictions_kept_count(predictions) || row >= predictions->all->rows)
        return NULL;
    return (
        (const char **)predictions->all->kept.data)[row * predictions->all->kept_count + column];
}

const ls_report *ls_predictions_unseen(const ls_predictions *predictions)
{
    return predictions ? ls_report_view(predictions->all->unseen) : NULL;
}

ls_status ls_predictions_report(const ls_predictions *predictions, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!predictions) return ls_fail_null(err, "the predictions");
    return ls_report_give(ls_prediction_summary_report(&predictions->all->summary), out, err);
}

size_t ls_predictions_count_cells(const ls_predictions *predictions, size_t input,
                                  ls_cell_count kind)
{
    if (!predictions || input >= predictions->all->summary.drift.count) return 0;
    const ls_column_drift *column = &predictions->all->summary.drift.columns[input];
    switch (kind) {
    case LS_CELLS_PRESENT: return column->values;
    case LS_CELLS_MISSING: return column->missing;
    case LS_CELLS_UNSEEN: return column->unseen;
    case LS_CELLS_OUT_OF_RANGE: return column->out_of_range;
    }
    return 0;
}
