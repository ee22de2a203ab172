#include "report/findings.h"

#include "data/load/sample.h"

enum { LEAST_ROWS = 2000, MOST_ROWS = 50000, MOST_CELLS = 2 << 20, MOST_SHUFFLED_ROWS = 20000 };

/* Importance may cost as much as scoring so many rows. */
enum { IMPORTANCE_BUDGET = 400000 };

const ls_report *ls_finding(const ls_findings *findings, const ls_head *head, const char *key)
{
    const ls_report *metrics = ls_report_view(findings->metrics);
    if (!head->name) return ls_report_get(metrics, key);
    const size_t length = strlen(key);
    for (void *each = json_object_iter(findings->metrics); each;
         each = json_object_iter_next(findings->metrics, each)) {
        const char *full = json_object_iter_key(each);
        if (strncmp(full, key, length) == 0 && full[length] == '/' &&
            strcmp(full + length + 1, head->name) == 0)
            return ls_report_view(json_object_iter_value(each));
    }
    return NULL;
}

size_t ls_rank_by(const ls_report *list, const char *key, size_t *places, size_t most)
{
    for (size_t i = 0; i < ls_report_count(list); i++) {
        const double value = ls_report_number(ls_report_at(list, i), key);
        size_t place = ls_min(i, most);
        for (; place > 0 && ls_report_number(ls_report_at(list, places[place - 1]), key) < value;
             place--)
            if (place < most) places[place] = places[place - 1];
        if (place < most) places[place] = i;
    }
    return ls_min(ls_report_count(list), most);
}

/* It counts the model's inputs alone, as a caller may or may not pass the other columns. */
static size_t sample_size(const ls_spec *spec, const ls_chunks *chunks)
{
    const ls_dictionary *keys = &spec->features.keys;
    size_t cells = 1;
    for (size_t i = 0; i < ls_dictionary_size(keys); i++) {
        const ls_column *column =
            ls_table_like(ls_chunks_metadata(chunks), ls_dictionary_at(keys, i));
        cells += column ? column->width : 0;
    }
    return ls_min(ls_max(MOST_CELLS / cells, LEAST_ROWS), MOST_ROWS);
}

static ls_status copy_rows(const ls_spec *spec, const ls_chunks *chunks, size_t most,
                           ls_table *table, ls_error *err)
{
    return ls_copy_some_rows(chunks, &spec->job->data, ls_spec_filter(spec),
                             (ls_rows){.count = chunks->rows}, most, table, err);
}

static ls_status take_sample(const ls_spec *spec, const ls_chunks *chunks, ls_findings *findings,
                             ls_error *err)
{
    ls_sampled_rows *sample = &findings->sample;
    sample->ahead = (ls_lookahead){&spec->features, &spec->job->data};
    LS_TRY(ls_lookahead_add_all(&sample->ahead, chunks, err));
    LS_TRY(copy_rows(spec, chunks, sample_size(spec, chunks), &sample->table, err));
    const size_t rows = sample->table.rows;
    sample->numbers = LS_NEW(&findings->arena, uint32_t, rows);
    findings->heads = LS_NEW(&findings->arena, ls_head_findings, spec->heads.count);
    LS_TRY(ls_arena_check(&findings->arena, err));
    for (size_t i = 0; i < rows; i++)
        sample->numbers[i] = (uint32_t)ls_draw_evenly(chunks->rows, rows, i);
    findings->head_count = spec->heads.count;
    for (size_t i = 0; i < findings->head_count; i++) {
        findings->heads[i].head = &spec->heads.list[i];
        findings->heads[i].outcomes = LS_NEW(&findings->arena, ls_outcome, rows);
    }
    return ls_arena_check(&findings->arena, err);
}

/* It has rows of its own, which it may thin out. They may happen to have no known label, and the
 * page then goes without. */
static ls_status rank_columns(ls_scorer scorer, const ls_chunks *chunks, ls_findings *findings,
                              ls_error *err)
{
    ls_table table;
    ls_error why = {0};
    const size_t rows = ls_min(findings->sample.table.rows, MOST_SHUFFLED_ROWS);
    why.status = copy_rows(scorer.spec, chunks, rows, &table, &why);
    if (why.status == LS_OK)
        why.status = ls_rank_columns(scorer, &table, IMPORTANCE_BUDGET, findings->metrics, &why);
    ls_table_release(&table);
    return why.status == LS_BAD_DATA ? LS_OK : ls_error_pass(err, &why);
}

ls_status ls_findings_gather(ls_scorer scorer, const ls_chunks *chunks, ls_findings *findings,
                             ls_error *err)
{
    findings->rows = chunks->rows;
    ls_encoded dataset;
    ls_status status = ls_encoded_encode(scorer.spec, chunks, &dataset, err);
    if (status == LS_OK) status = ls_evaluate(scorer, &dataset, &findings->metrics, err);
    if (status == LS_OK) status = take_sample(scorer.spec, chunks, findings, err);
    if (status == LS_OK) status = ls_find_outcomes(scorer, &dataset, findings, err);
    ls_examples_release(&dataset.examples);
    LS_TRY(status);
    LS_TRY(rank_columns(scorer, chunks, findings, err));
    LS_TRY(ls_find_slices(findings, err));
    return ls_find_effects(scorer, findings, err);
}

void ls_findings_release(ls_findings *findings)
{
    json_decref(findings->metrics);
    ls_lookahead_release(&findings->sample.ahead);
    ls_table_release(&findings->sample.table);
    ls_arena_release(&findings->arena);
}
