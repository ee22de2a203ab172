#include "estimator/predictions.h"

#include <stdlib.h>

/* Strings live in the arena of the scores. */
struct ls_predictions {
    size_t rows, class_count, kept_count;
    ls_scores scores;
    const char **classes, **kept_names, **kept;
};

static const char *copy_text(ls_predictions *predictions, ls_text text)
{
    return ls_arena_text(&predictions->scores.arena, text.bytes, text.length);
}

static void keep_column(ls_predictions *predictions, size_t index, const ls_column *column)
{
    const size_t word_count = ls_dictionary_size(&column->words);
    const char **words = LS_NEW(&predictions->scores.arena, const char *, word_count);
    for (size_t i = 0; words && i < word_count; i++)
        words[i] = copy_text(predictions, ls_dictionary_at(&column->words, i));
    predictions->kept_names[index] = copy_text(predictions, ls_text_of(column->name));
    for (size_t row = 0; words && row < predictions->rows; row++) {
        const char **cell = &predictions->kept[row * predictions->kept_count + index];
        if (column->type == LS_CELL_WORD) {
            *cell = words[ls_word_at(column, row)];
            continue;
        }
        char text[LS_NUMBER_TEXT_SIZE] = "";
        if (!isnan(ls_number_at(column, row))) ls_format_number(ls_number_at(column, row), text);
        *cell = copy_text(predictions, ls_text_of(text));
    }
}

static ls_status add_text(ls_predictions *predictions, const ls_spec *spec, const ls_table *table,
                          ls_error *err)
{
    const json_t *keep = ls_settings_value(spec->settings, "keep");
    ls_arena *arena = &predictions->scores.arena;
    predictions->class_count = ls_dictionary_size(&spec->head.classes);
    predictions->kept_count = json_array_size(keep);
    predictions->classes = LS_NEW(arena, const char *, predictions->class_count);
    predictions->kept_names = LS_NEW(arena, const char *, predictions->kept_count);
    predictions->kept = LS_NEW(arena, const char *, predictions->kept_count * table->rows);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < predictions->class_count; i++)
        predictions->classes[i] = copy_text(predictions, ls_dictionary_at(&spec->head.classes, i));
    for (size_t i = 0; i < predictions->kept_count; i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require(table, json_string_value(json_array_get(keep, i)), "--keep",
                                LS_INVALID_ARGUMENT, &column, err));
        if (column->width != 1)
            return ls_fail(err, LS_INVALID_ARGUMENT, "--keep cannot copy '%s', which is an array",
                           column->name);
        keep_column(predictions, i, column);
    }
    return ls_arena_check(arena, err);
}

ls_status ls_predict(ls_scorer scorer, ls_table *table, ls_predictions **out, ls_error *err)
{
    ls_predictions *predictions = calloc(1, sizeof *predictions);
    if (!predictions) return ls_fail_memory(err);
    predictions->rows = table->rows;
    ls_examples examples;
    ls_status status = ls_examples_encode(table, &scorer.spec->features, 0, &examples, err);
    if (status == LS_OK)
        status = ls_score(scorer, LS_PREDICT, &examples, (ls_rows){NULL, table->rows},
                          &predictions->scores, err);
    ls_examples_release(&examples);
    if (status == LS_OK) status = add_text(predictions, scorer.spec, table, err);
    if (status == LS_OK)
        *out = predictions;
    else
        ls_predictions_destroy(predictions);
    return status;
}

void ls_predictions_destroy(ls_predictions *predictions)
{
    if (!predictions) return;
    ls_arena_release(&predictions->scores.arena);
    free(predictions);
}

size_t ls_predictions_rows(const ls_predictions *predictions)
{
    return predictions ? predictions->rows : 0;
}

size_t ls_predictions_class_count(const ls_predictions *predictions)
{
    return predictions ? predictions->class_count : 0;
}

const char *ls_predictions_class_name(const ls_predictions *predictions, size_t index)
{
    return index < ls_predictions_class_count(predictions) ? predictions->classes[index] : NULL;
}

static const float *output_row(const ls_predictions *predictions, size_t output, size_t row)
{
    if (row >= ls_predictions_rows(predictions)) return NULL;
    return predictions->scores.outputs[output] + row * predictions->scores.widths[output];
}

const char *ls_predictions_class(const ls_predictions *predictions, size_t row)
{
    const float *logits = output_row(predictions, LS_LOGITS, row);
    if (!logits) return NULL;
    return ls_predictions_class_name(
        predictions, ls_most_likely_class(logits, ls_predictions_logit_count(predictions)));
}

const float *ls_predictions_values(const ls_predictions *predictions, size_t row)
{
    return output_row(predictions, LS_VALUES, row);
}

size_t ls_predictions_logit_count(const ls_predictions *predictions)
{
    return predictions ? predictions->scores.widths[LS_LOGITS] : 0;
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
         name && row < ls_predictions_rows(predictions) && i < predictions->scores.count; i++) {
        if (strcmp(name, predictions->scores.names[i]) != 0) continue;
        if (count) *count = predictions->scores.widths[i];
        return output_row(predictions, i, row);
    }
    return NULL;
}

size_t ls_predictions_kept_count(const ls_predictions *predictions)
{
    return predictions ? predictions->kept_count : 0;
}

const char *ls_predictions_kept_name(const ls_predictions *predictions, size_t column)
{
    return column < ls_predictions_kept_count(predictions) ? predictions->kept_names[column] : NULL;
}

const char *ls_predictions_kept(const ls_predictions *predictions, size_t row, size_t column)
{
    if (column >= ls_predictions_kept_count(predictions) || row >= predictions->rows) return NULL;
    return predictions->kept[row * predictions->kept_count + column];
}
