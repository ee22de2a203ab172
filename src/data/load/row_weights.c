#include "data/load/row_weights.h"

#include "base/math/exact_sum.h"
#include "data/table/notation.h"

ls_status ls_peek_weights(ls_table *table, const char *column, const double **out, ls_error *err)
{
    *out = NULL;
    const ls_column *cells = column ? ls_table_find(table, column) : NULL;
    if (!cells || cells->width > 1 || cells->unreadable) return LS_OK;
    double *weights = LS_NEW(&table->arena, double, table->rows);
    bool *bad = LS_NEW(&table->arena, bool, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    *out = weights;
    if (cells->type != LS_CELL_WORD) {
        for (size_t row = 0; row < table->rows; row++)
            weights[row] = ls_number_at(cells, row);
        return LS_OK;
    }
    ls_error why = {0};
    ls_column numbers = {.type = LS_CELL_DOUBLE, .width = 1, .cells = {.data = weights}};
    return ls_read_words(table, cells, &numbers, bad, &why) == LS_OK ? LS_OK
                                                                     : ls_error_pass(err, &why);
}

typedef struct summing {
    const char *column;
    size_t zeros, others;
    ls_exact_sum sum;
} summing;

static ls_status add_chunk(void *context, ls_table *chunk, ls_error *err)
{
    summing *in = context;
    const double *weights = NULL;
    LS_TRY(ls_peek_weights(chunk, in->column, &weights, err));
    for (size_t row = 0; weights && row < chunk->rows; row++) {
        in->zeros += weights[row] == 0;
        if (!(weights[row] > 0) || isinf(weights[row])) continue;
        in->others++;
        ls_exact_sum_add(&in->sum, weights[row]);
    }
    return LS_OK;
}

ls_status ls_summarize_weights(const ls_chunks *chunks, const char *column, ls_weight_summary *out,
                               ls_error *err)
{
    summing in = {.column = column};
    const ls_column *known = column ? ls_table_find(ls_chunks_metadata(chunks), column) : NULL;
    if (known) LS_TRY(ls_chunks_visit(chunks, known, (ls_text_filter){0}, add_chunk, &in, err));
    *out = (ls_weight_summary){
        .zeros = in.zeros,
        .mean = in.others > 0 ? ls_exact_sum_value(&in.sum) / (double)in.others : 1};
    return LS_OK;
}

ls_status ls_drop_weightless_rows(ls_table *table, const json_t *heads, ls_error *err)
{
    bool *weightless = LS_NEW(&table->arena, bool, table->rows);
    if (!weightless) return ls_fail_memory(err);
    for (size_t i = 0; i < json_array_size(heads); i++) {
        const double *weights = NULL;
        LS_TRY(ls_peek_weights(table, ls_json_text(json_array_get(heads, i), "weight"), &weights,
                               err));
        if (!weights) return LS_OK;
        for (size_t row = 0; row < table->rows; row++)
            weightless[row] = (i == 0 || weightless[row]) && weights[row] == 0;
    }
    if (!memchr(weightless, true, table->rows)) return LS_OK;
    return ls_table_drop_rows(table, weightless) ? LS_OK : ls_fail_memory(err);
}
