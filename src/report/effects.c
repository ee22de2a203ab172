/* The partial dependence of the predictions on each main column. Every row reads that column from
 * a row of one bin, just as importance has it read a shuffled one, so any feature column follows.
 */
#include "base/math/permutation.h"
#include "data/encode/bound_chunk.h"
#include "data/load/sample.h"
#include "report/findings.h"
#include "score/scoring.h"

enum { MOST_ROWS = 500, MOST_TRIED = 30 };

typedef struct probing {
    ls_findings *findings;
    ls_scoring scoring;
    size_t count;      /* of the rows that are scored */
    uint32_t *order;   /* by the sample's row: the one whose cell it reads */
    uint32_t *members; /* of a bin */
    ls_shuffle *shuffles;
    ls_bound_chunk bound;
    ls_examples layout;
    double *values; /* by row, head and series */
    ls_arena arena;
} probing;

static size_t sampled_row(const probing *in, size_t index)
{
    return ls_draw_evenly(in->findings->sample.table.rows, in->count, index);
}

static double *values_at(const probing *in, size_t row, size_t head)
{
    return in->values + (row * in->findings->head_count + head) * LS_MOST_SERIES;
}

static ls_status encode_rows(void *context, ls_range rows, char *records, ls_error *err)
{
    const probing *in = context;
    for (size_t i = 0; i < rows.count; i++)
        LS_TRY(ls_bound_chunk_encode(&in->bound, &in->layout,
                                     (ls_range){sampled_row(in, rows.first + i), 1},
                                     records + i * in->layout.record_size, err));
    return LS_OK;
}

static ls_status keep_values(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const probing *in = context;
    for (size_t number = 0; number < in->findings->head_count; number++) {
        const ls_head_findings *own = &in->findings->heads[number];
        const ls_head *head = own->head;
        for (size_t row = 0; row < block->rows.count; row++)
            for (size_t i = 0; i < own->series_count; i++) {
                const size_t logit = ls_min(own->series[i], head->logits.count - 1);
                values_at(in, block->rows.first + row, number)[i] = ls_head_precise_value(
                    head, ls_scored_at(block, LS_VALUES, row)[head->values.first + own->series[i]],
                    ls_scored_at(block, LS_LOGITS, row)[head->logits.first + logit]);
            }
    }
    return LS_OK;
}

static void take_means(const probing *in, size_t bin)
{
    for (size_t number = 0; number < in->findings->head_count; number++) {
        ls_head_findings *own = &in->findings->heads[number];
        double total = 0, sums[LS_MOST_SERIES] = {0};
        for (size_t row = 0; row < in->count; row++) {
            const double weight = own->outcomes[sampled_row(in, row)].weight;
            total += weight;
            for (size_t i = 0; i < own->series_count; i++)
                sums[i] += weight * values_at(in, row, number)[i];
        }
        for (size_t i = 0; i < own->series_count; i++)
            own->effects[in->findings->effect_count].means[i][bin] = sums[i] / total;
    }
}

/* The rows draw their cells from all over the bin, so that no odd value speaks for a range. */
static void read_from_bin(const probing *in, const ls_bins *bins, size_t bin)
{
    size_t count = 0;
    for (uint32_t row = 0; row < in->findings->sample.table.rows; row++)
        if (bins->of_row[row] == bin) in->members[count++] = row;
    const ls_permutation draw =
        ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 0), bin, in->count);
    for (size_t i = 0; i < in->count; i++)
        in->order[sampled_row(in, i)] =
            in->members[ls_permutation_at(&draw, i) * count / in->count];
}

static ls_status probe_column(probing *in, const ls_bins *bins, ls_error *err)
{
    ls_sampled_rows *sample = &in->findings->sample;
    const ls_features *features = sample->ahead.features;
    for (size_t i = 0; i < features->transform_count; i++)
        in->shuffles[i] = (ls_shuffle){bins->column, in->order};
    const ls_bind_request how = {
        .features = features, .date_orders = sample->ahead.date_orders, .shuffles = in->shuffles};
    LS_TRY(ls_chunk_bind(&sample->table, how, &in->bound, err));
    ls_extent *extents = LS_NEW(&in->arena, ls_extent, features->transform_count);
    LS_TRY(ls_arena_check(&in->arena, err));
    ls_bound_chunk_measure(&in->bound, extents);
    LS_TRY(ls_examples_lay_out((ls_recipe){features}, extents, &in->layout, err));
    in->layout.rows = in->count;
    for (size_t bin = 0; bin < bins->count; bin++) {
        read_from_bin(in, bins, bin);
        LS_TRY(ls_scoring_prepare(&in->scoring, &in->layout, err));
        LS_TRY(ls_scoring_run(&in->scoring, (ls_row_source){&in->layout, encode_rows, in},
                              (ls_range){0, in->count},
                              (ls_score_taker){.take = keep_values, .context = in}, err));
        take_means(in, bin);
    }
    for (size_t i = 0; i < in->findings->head_count; i++)
        in->findings->heads[i].effects[in->findings->effect_count].bins = bins;
    in->findings->effect_count++;
    return LS_OK;
}

static ls_status probe_columns(probing *in, ls_error *err)
{
    ls_findings *findings = in->findings;
    const ls_bin_limits most = {.ranges = 10, .words = 9};
    const ls_report *columns = ls_found_importance(findings);
    in->order = LS_NEW(&in->arena, uint32_t, findings->sample.table.rows);
    in->members = LS_NEW(&in->arena, uint32_t, findings->sample.table.rows);
    in->shuffles = LS_NEW(&in->arena, ls_shuffle, findings->sample.ahead.features->transform_count);
    in->values = LS_NEW(&in->arena, double, (in->count * findings->head_count * LS_MOST_SERIES));
    LS_TRY(ls_arena_check(&in->arena, err));
    const size_t count = ls_min(ls_report_count(columns), MOST_TRIED);
    for (size_t i = 0; i < count && findings->effect_count < LS_MOST_EFFECTS; i++) {
        ls_bins *bins = LS_NEW(&findings->arena, ls_bins, 1);
        if (!bins) return ls_fail_memory(err);
        LS_TRY(ls_bin_rows(&findings->sample, ls_report_text(ls_report_at(columns, i), "column"),
                           most, bins, err));
        /* An axis of numbers has no place for the missing ones. */
        bins->count -=
            bins->count > 0 && bins->kind != LS_WORD_BINS && !bins->list[bins->count - 1].name;
        if (bins->count < 2) continue;
        const ls_status status = probe_column(in, bins, err);
        ls_bound_chunk_release(&in->bound);
        ls_examples_release(&in->layout);
        LS_TRY(status);
    }
    return LS_OK;
}

/* The positive class, the commonest of several, or the first quantities. */
static void choose_series(const ls_findings *findings, ls_head_findings *own)
{
    const ls_head *head = own->head;
    if (head->task == LS_BINARY) own->series[own->series_count++] = !head->swapped;
    if (head->task == LS_BINARY || head->task == LS_CUSTOM) return;
    if (!ls_task_has_classes(head->task)) {
        for (; own->series_count < ls_min(head->label_width, LS_MOST_SERIES); own->series_count++)
            own->series[own->series_count] = own->series_count;
        return;
    }
    size_t places[LS_MOST_SERIES];
    const ls_report *classes = ls_finding(findings, head, "per_class");
    own->series_count = ls_rank_by(classes, "support", places, LS_MOST_SERIES);
    for (size_t i = 0; i < own->series_count; i++)
        own->series[i] = (size_t)ls_dictionary_find(
            &head->classes, ls_text_of(ls_report_text(ls_report_at(classes, places[i]), "class")));
}

ls_status ls_find_effects(ls_scorer scorer, ls_findings *findings, ls_error *err)
{
    if (findings->heads->head->task == LS_CUSTOM) return LS_OK;
    for (size_t i = 0; i < findings->head_count; i++)
        choose_series(findings, &findings->heads[i]);
    ls_scoring_threads threads;
    ls_status status = ls_scoring_threads_open(scorer, 0, &threads, err);
    probing in = {.findings = findings,
                  .scoring = ls_scoring_of(&threads, LS_PREDICT, NULL, 0),
                  .count = ls_min(findings->sample.table.rows, MOST_ROWS)};
    if (status == LS_OK) status = probe_columns(&in, err);
    ls_scoring_release(&in.scoring);
    ls_scoring_threads_release(&threads);
    ls_arena_release(&in.arena);
    return status;
}
