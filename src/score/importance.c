#include "score/score.h"

#include <stdlib.h>

#include "base/math/permutation.h"
#include "data/load/sample.h"

/* A small table is shuffled several times, to steady its figures. */
enum { LEAST_ROWS = 200, ENOUGH_ROWS = 20000, MOST_ROUNDS = 10 };

typedef struct ranked_column {
    const char *name;
    double rise;
} ranked_column;

static ls_status measure(ls_scorer scorer, const ls_chunks *chunks, ls_shuffle shuffle,
                         json_t **out, ls_error *err)
{
    ls_encoded dataset;
    ls_status status = ls_encoded_encode(scorer.spec, chunks, shuffle, &dataset, err);
    if (status == LS_OK) status = ls_evaluate(scorer, &dataset, out, err);
    ls_examples_release(&dataset.examples);
    return status;
}

static int compare_rises(const void *first, const void *second)
{
    const ranked_column *a = first, *b = second;
    if (a->rise > b->rise || a->rise < b->rise) return a->rise < b->rise ? 1 : -1;
    return strcmp(a->name, b->name);
}

/* The weights of ids move with their ids, and so are no column of their own here. */
static bool is_shuffled(const ls_features *features, const char *key)
{
    for (const ls_transform *transform = features->transforms;
         transform < features->transforms + features->transform_count; transform++) {
        if (!transform->weighed && strcmp(transform->key, key) == 0) return true;
        for (size_t i = 0; i < transform->child_count; i++)
            if (strcmp(transform->children[i].key, key) == 0) return true;
    }
    return false;
}

static ls_status measure_loss(ls_scorer scorer, const ls_table *table, ls_shuffle shuffle,
                              double *loss, ls_error *err)
{
    const ls_chunks chunks = ls_chunks_of(table, table->missing);
    json_t *metrics = NULL;
    LS_TRY(measure(scorer, &chunks, shuffle, &metrics, err));
    *loss = ls_report_number(ls_report_view(metrics), "loss");
    json_decref(metrics);
    return LS_OK;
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
    const size_t rows = ls_max(budget / (ls_dictionary_size(&features->keys) + 1), LEAST_ROWS);
    if (rows < table->rows && !thin_out(table, rows)) return ls_fail_memory(err);
    double plain = 0;
    LS_TRY(measure_loss(scorer, table, (ls_shuffle){0}, &plain, err));
    ranked_column *columns =
        LS_NEW(&table->arena, ranked_column, ls_dictionary_size(&features->keys));
    uint32_t *order = LS_NEW(&table->arena, uint32_t, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    size_t count = 0;
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        const char *key = ls_dictionary_at(&features->keys, i).bytes;
        if (is_shuffled(features, key)) columns[count++].name = key;
    }
    const size_t rounds = ls_min(ls_ceil_div(ls_min(rows, ENOUGH_ROWS), table->rows), MOST_ROUNDS);
    for (size_t round = 0; round < rounds; round++) {
        const ls_permutation permutation =
            ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 0), round, table->rows);
        for (size_t row = 0; row < table->rows; row++)
            order[row] = (uint32_t)ls_permutation_at(&permutation, row);
        for (size_t i = 0; i < count; i++) {
            double shuffled = 0;
            LS_TRY(
                measure_loss(scorer, table, (ls_shuffle){columns[i].name, order}, &shuffled, err));
            LS_TRY(ls_tell_progress(scorer.progress, LS_STAGE_ANALYSING, 0, 0, err));
            columns[i].rise += (shuffled - plain) / (double)rounds;
        }
    }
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
    LS_TRY(measure(scorer, chunks, (ls_shuffle){0}, out, err));
    if (!ranks_columns) return LS_OK;
    ls_sample sample;
    ls_status status = ls_take_sample(chunks, &scorer.spec->job->data, ls_spec_filter(scorer.spec),
                                      NULL, &sample, err);
    if (status == LS_OK) status = ls_rank_columns(scorer, &sample.table, UINT64_MAX, *out, err);
    ls_table_release(&sample.table);
    if (status == LS_OK) return LS_OK;
    json_decref(*out);
    *out = NULL;
    return status;
}
