#include "score/score.h"

#include <stdlib.h>

#include "data/load/sample.h"
#include "score/shuffled_losses.h"

/* A small table is shuffled several times, to steady its figures. */
enum { LEAST_ROWS = 200, ENOUGH_ROWS = 20000, MOST_ROUNDS = 10 };

typedef struct ranked_column {
    const char *name;
    double rise;
} ranked_column;

static int compare_rises(const void *first, const void *second)
{
    const ranked_column *a = first, *b = second;
    if (a->rise > b->rise || a->rise < b->rise) return a->rise < b->rise ? 1 : -1;
    return strcmp(a->name, b->name);
}

static bool thin_out(ls_table *table, size_t rows)
{
    bool *dropped = LS_NEW(&table->arena, bool, table->rows);
    if (!dropped) return false;
    memset(dropped, true, table->rows);
    for (size_t i = 0; i < rows; i++)
        dropped[ls_draw_evenly(table->rows, rows, i)] = false;
    return ls_table_drop_rows(table, dropped);
}

ls_status ls_rank_columns(ls_scorer scorer, ls_table *table, uint64_t budget, json_t *report,
                          ls_error *err)
{
    const ls_features *features = &scorer.spec->features;
    const size_t keys = ls_dictionary_size(&features->keys);
    double cost = 1;
    if (budget < UINT64_MAX) LS_TRY(ls_cost_of_shuffles(scorer.spec, &cost, err));
    const size_t rows = ls_max((size_t)fmin((double)budget / cost, LS_MOST_ROWS), LEAST_ROWS);
    if (rows < table->rows && !thin_out(table, rows)) return ls_fail_memory(err);
    const size_t rounds =
        ls_min(ls_min(ls_ceil_div(ENOUGH_ROWS, table->rows), rows / table->rows), MOST_ROUNDS);
    ranked_column *columns = LS_NEW(&table->arena, ranked_column, keys);
    double *rises = LS_NEW(&table->arena, double, keys);
    bool *shuffled = LS_NEW(&table->arena, bool, keys);
    LS_TRY(ls_arena_check(&table->arena, err));
    LS_TRY(ls_measure_shuffles(scorer, table, rounds, rises, shuffled, err));
    size_t count = 0;
    for (size_t i = 0; i < keys; i++)
        if (shuffled[i])
            columns[count++] =
                (ranked_column){ls_dictionary_at(&features->keys, i).bytes, rises[i]};
    qsort(columns, count, sizeof *columns, compare_rises);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = ls_json_push(list, json_pack("{ss so}", "column", columns[i].name, "loss_increase",
                                            ls_json_number(columns[i].rise)));
    return json_object_set_new(report, "importance", list) == 0 ? LS_OK : ls_fail_memory(err);
}

ls_status ls_evaluate_chunks(ls_scorer scorer, const ls_chunks *chunks, bool ranks_columns,
                             json_t **out, ls_error *err)
{
    *out = NULL;
    ls_encoded dataset;
    ls_status status = ls_encoded_encode(scorer.spec, chunks, &dataset, err);
    if (status == LS_OK) status = ls_evaluate(scorer, &dataset, out, err);
    ls_examples_release(&dataset.examples);
    if (status != LS_OK || !ranks_columns) return status;
    ls_sample sample;
    status = ls_take_sample(chunks, &scorer.spec->job->data, ls_spec_filter(scorer.spec), NULL,
                            &sample, err);
    if (status == LS_OK) status = ls_rank_columns(scorer, &sample.table, UINT64_MAX, *out, err);
    ls_table_release(&sample.table);
    if (status == LS_OK) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return status;
}
