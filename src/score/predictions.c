#include "score/score.h"

#include <stdlib.h>

#include "score/result_table.h"

/* What the heads share. Strings live in the arena of the scores. */
typedef struct results {
    size_t rows, kept_count, head_count;
    ls_scores scores;
    const char **kept_names, **kept;
    ls_predictions *heads;
    ls_drift drift;
    json_t *unseen;
} results;

struct ls_predictions {
    results *all;
    const char *name;
    ls_range logits, values;
    size_t class_count;
    bool numeric_label;
    const char **classes;
    const char **lists; /* by row, in a multilabel task */
    double *precise_values;
};

static const char *copy_text(results *all, ls_text text)
{
    return ls_arena_text(&all->scores.arena, text.bytes, text.length);
}

typedef struct keeping {
    results *all;
    size_t index;
} keeping;

static ls_status keep_chunk(void *context, ls_table *chunk, ls_error *err)
{
    const keeping *in = context;
    results *all = in->all;
    const ls_column *column = ls_table_column_at(chunk, 0);
    const size_t word_count = ls_dictionary_size(&column->words);
    const char **words = LS_NEW(&chunk->arena, const char *, word_count);
    if (!words) return ls_fail_memory(err);
    for (size_t i = 0; i < word_count; i++)
        words[i] = copy_text(all, ls_dictionary_at(&column->words, i));
    for (size_t row = 0; row < chunk->rows; row++) {
        const char **cell = &all->kept[(chunk->first_row + row) * all->kept_count + in->index];
        if (column->type == LS_CELL_WORD) {
            *cell = ls_word_at(column, row) < 0 ? "" : words[ls_word_at(column, row)];
            continue;
        }
        char text[LS_NUMBER_TEXT_SIZE] = "";
        if (!isnan(ls_number_at(column, row))) ls_format_number(ls_number_at(column, row), text);
        *cell = copy_text(all, ls_text_of(text));
    }
    return LS_OK;
}

static ls_status keep_columns(results *all, const ls_spec *spec, const ls_chunks *chunks,
                              ls_error *err)
{
    const json_t *keep = spec->job->data.keep;
    const ls_table *metadata = ls_chunks_metadata(chunks);
    ls_arena *arena = &all->scores.arena;
    all->kept_count = json_array_size(keep);
    all->kept_names = LS_NEW(arena, const char *, all->kept_count);
    all->kept = LS_NEW(arena, const char *, all->kept_count * chunks->rows);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < all->kept_count; i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require_option(metadata, json_string_value(json_array_get(keep, i)), "keep",
                                       LS_INVALID_ARGUMENT, &column, err));
        LS_TRY(ls_check_readable(metadata, column, err));
        if (column->width != 1)
            return ls_refuse(err, "--keep cannot copy '%s', which is an array", column->name);
        all->kept_names[i] = copy_text(all, ls_text_of(column->name));
        LS_TRY(ls_chunks_visit(chunks, column, ls_spec_filter(spec), keep_chunk, &(keeping){all, i},
                               err));
    }
    return ls_arena_check(arena, err);
}

static ls_status list_classes(ls_predictions *view, const ls_head *head, ls_error *err)
{
    results *all = view->all;
    view->lists = LS_NEW(&all->scores.arena, const char *, all->rows);
    const char *separator = head->separator ? head->separator : "|";
    ls_buffer text = {0};
    bool whole = view->lists && ls_buffer_reserve(&text, 1);
    for (size_t row = 0; whole && row < all->rows; row++) {
        const float *logits = ls_predictions_logits(view, row);
        text.size = 0;
        for (size_t i = 0; i < view->class_count; i++) {
            const ls_text name = ls_dictionary_at(&head->classes, i);
            if (logits[i] > 0)
                whole &=
                    ls_buffer_append(&text, separator, text.size > 0 ? strlen(separator) : 0) &&
                    ls_buffer_append(&text, name.bytes, name.length);
        }
        view->lists[row] = copy_text(all, (ls_text){text.data, text.size});
    }
    ls_buffer_release(&text);
    return whole ? LS_OK : ls_fail_memory(err);
}

static void widen_values(ls_predictions *view, const ls_head *head)
{
    const size_t count = view->values.count;
    view->precise_values = LS_NEW(&view->all->scores.arena, double, view->all->rows *count);
    for (size_t row = 0; view->precise_values && row < view->all->rows; row++) {
        const float *values = ls_predictions_values(view, row),
                    *logits = ls_predictions_logits(view, row);
        for (size_t i = 0; i < count; i++)
            view->precise_values[row * count + i] =
                ls_head_precise_value(head, values[i], logits[i]);
    }
}

static ls_status add_heads(results *all, const ls_heads *heads, ls_error *err)
{
    ls_arena *arena = &all->scores.arena;
    all->head_count = heads->count;
    all->heads = LS_NEW(arena, ls_predictions, heads->count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        ls_predictions *view = &all->heads[i];
        *view = (ls_predictions){.all = all,
                                 .name = head->name ? copy_text(all, ls_text_of(head->name)) : NULL,
                                 .logits = head->logits,
                                 .values = head->values,
                                 .class_count = ls_dictionary_size(&head->classes),
                                 .numeric_label = head->numeric_label};
        if (head->task == LS_CUSTOM)
            view->logits.count = view->values.count = all->scores.widths[LS_LOGITS];
        view->classes = LS_NEW(arena, const char *, view->class_count);
        for (size_t n = 0; view->classes && n < view->class_count; n++)
            view->classes[n] = copy_text(all, ls_dictionary_at(&head->classes, n));
        if (view->class_count == 0) widen_values(view, head);
        if (head->task == LS_MULTILABEL) LS_TRY(list_classes(view, head, err));
    }
    return ls_arena_check(arena, err);
}

static void destroy(results *all)
{
    json_decref(all->unseen);
    ls_arena_release(&all->scores.arena);
    free(all);
}

ls_status ls_predict(ls_scorer scorer, const ls_chunks *chunks, ls_predictions **out, ls_error *err)
{
    const ls_spec *spec = scorer.spec;
    results *all = calloc(1, sizeof *all);
    if (!all) return ls_fail_memory(err);
    all->rows = chunks->rows;
    const ls_encode_request how = ls_spec_encoding(spec, chunks);
    ls_examples examples;
    ls_status status = ls_encode(&how, &examples, NULL, err);
    if (status == LS_OK) status = ls_score(scorer, LS_PREDICT, &examples, &all->scores, err);
    all->drift = ls_drift_copy(examples.drift, &all->scores.arena);
    if (status == LS_OK && !ls_drift_unseen(examples.drift, &all->unseen))
        status = ls_fail_memory(err);
    ls_examples_release(&examples);
    if (status == LS_OK) status = keep_columns(all, spec, chunks, err);
    if (status == LS_OK) status = add_heads(all, &spec->heads, err);
    if (status == LS_OK)
        *out = all->heads;
    else
        destroy(all);
    return status;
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

static const float *output_row(const ls_predictions *predictions, size_t output, size_t row)
{
    if (row >= ls_predictions_rows(predictions)) return NULL;
    const ls_scores *scores = &predictions->all->scores;
    const size_t first = output == LS_LOGITS   ? predictions->logits.first
                         : output == LS_VALUES ? predictions->values.first
                                               : 0;
    return scores->outputs[output] + row * scores->widths[output] + first;
}

const char *ls_predictions_class(const ls_predictions *predictions, size_t row)
{
    const float *logits = output_row(predictions, LS_LOGITS, row);
    if (!logits) return NULL;
    if (predictions->lists) return predictions->lists[row];
    return ls_predictions_class_name(
        predictions, ls_most_likely_class(logits, ls_predictions_logit_count(predictions)));
}

const float *ls_predictions_values(const ls_predictions *predictions, size_t row)
{
    return output_row(predictions, LS_VALUES, row);
}

const double *ls_predictions_quantities(const ls_predictions *predictions, size_t row)
{
    if (row >= ls_predictions_rows(predictions) || !predictions->precise_values) return NULL;
    return predictions->precise_values + row * predictions->values.count;
}

size_t ls_predictions_logit_count(const ls_predictions *predictions)
{
    return predictions ? predictions->logits.count : 0;
}

const float *ls_predictions_logits(const ls_predictions *predictions, size_t row)
{
    return output_row(predictions, LS_LOGITS, row);
}

const float *ls_predictions_output(const ls_predictions *predictions, const char *name, size_t row,
                                   size_t *count)
{
    if (count) *count = 0;
    for (size_t i = LS_FIRST_NAMED;
         name && row < ls_predictions_rows(predictions) && i < predictions->all->scores.count;
         i++) {
        if (strcmp(name, predictions->all->scores.names[i]) != 0) continue;
        if (count) *count = predictions->all->scores.widths[i];
        return output_row(predictions, i, row);
    }
    return NULL;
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
    return predictions->all->kept[row * predictions->all->kept_count + column];
}

const ls_report *ls_predictions_unseen(const ls_predictions *predictions)
{
    return predictions ? ls_report_view(predictions->all->unseen) : NULL;
}

ls_status ls_predictions_report(const ls_predictions *predictions, ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!predictions) return ls_fail_null(err, "the predictions");
    const results *all = predictions->all;
    json_t *report =
        json_pack("{sI sO*}", "examples", (json_int_t)all->rows, "unseen", all->unseen);
    return ls_report_give(ls_drift_report(all->drift, report), out, err);
}
