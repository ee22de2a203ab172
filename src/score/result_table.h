/* Predictions as the columns of a table, for each form in which they are written. */
#ifndef LS_SCORE_RESULT_TABLE_H
#define LS_SCORE_RESULT_TABLE_H

#include "data/values/typed_text.h"
#include "score/predicting.h"

typedef enum ls_result_kind {
    LS_RESULT_KEPT,
    LS_RESULT_CLASS,
    LS_RESULT_QUANTITY,
    LS_RESULT_QUANTILE,
    LS_RESULT_PROBABILITY,
    LS_RESULT_LOGIT,
    LS_RESULT_NAMED,
    LS_RESULT_EXPLANATION
} ls_result_kind;

typedef struct ls_result_column {
    const char *name;
    ls_result_kind kind;
    const ls_predictions *head;
    size_t head_number;
    size_t output; /* of a named one, its place among the network's */
    size_t index;  /* among the head's columns of its kind, or in a row's whole explanation */
} ls_result_column;

typedef struct ls_result_table {
    ls_result_column *columns;
    size_t count;
    ls_arena arena;
} ls_result_table;

/* Refuses a kept or named column that has the name of another. Release the arena after a failure
 * too. */
ls_status ls_result_table_open(const ls_predictions *predictions, unsigned options,
                               ls_result_table *table, ls_error *err);

/* Predictions that have the columns of this chunk's. */
ls_status ls_predictions_without_rows(const ls_predicted_chunk *chunk, ls_predictions **out,
                                      ls_error *err);

/* A kept cell, as the data has it. */
static inline ls_text ls_kept_text(const ls_column *column, size_t row, ls_spelling *room)
{
    return column->type == LS_CELL_WORD ? ls_text_at(column, row)
                                        : ls_spell_number(ls_number_at(column, row), room);
}

/* Replaces the text with a multilabel head's prediction. False when out of memory. */
bool ls_list_likely_classes(const ls_head *head, const float *logits, ls_buffer *text);

/* A cell of the first two kinds, one of the three that are floats, and one of the others. */
const char *ls_result_text(const ls_result_column *column, size_t row);
float ls_result_float(const ls_result_column *column, size_t row);
double ls_result_double(const ls_result_column *column, size_t row);

/* A row's values for all the heads, and the place among them of one output's baseline, which its
 * contributions follow. */
const double *ls_predictions_explanation(const ls_predictions *head, size_t row);
size_t ls_predictions_baseline_place(const ls_predictions *head, size_t output);

/* The name and the width of the network's output at this place, or NULL if there is none. */
const char *ls_predictions_output_at(const ls_predictions *predictions, size_t output,
                                     size_t *width);
const float *ls_predictions_output_row(const ls_predictions *predictions, size_t output,
                                       size_t row);

/* Whether a row's class is one number, as the label's were. */
bool ls_predictions_have_numeric_classes(const ls_predictions *head);

/* Whether a row's class is a list of them. */
bool ls_predictions_have_lists(const ls_predictions *head);

#endif
