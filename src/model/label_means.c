#include "model/label_means.h"

#include <stdlib.h>

enum { MOST_CLASSES = 8 };

/* A mean is drawn towards that of all rows, as if this many rows of those were among its own. */
static const double prior_rows = 2;

size_t ls_label_mean_count(const ls_head *head)
{
    if (head->task == LS_MULTICLASS)
        return head->logits.count <= MOST_CLASSES ? head->logits.count : 0;
    return head->task != LS_CUSTOM && head->label_width == 1;
}

ls_status ls_check_label_means(const ls_spec *spec, bool has_folds, ls_error *err)
{
    const size_t count = ls_label_mean_count(spec->heads.list);
    for (size_t i = 0; i < spec->features.count; i++) {
        const ls_feature *feature = &spec->features.list[i];
        if (feature->type != LS_LABEL_MEANS_COLUMN) continue;
        if (!has_folds)
            return ls_refuse(err,
                             "the feature column '%s' is fitted within folds; give --folds 5, or "
                             "remove the columns of type label_means",
                             feature->name);
        if (feature->dimension != count + 1)
            return ls_refuse(err, "the feature column '%s' does not fit this label; remove it",
                             feature->name);
    }
    return LS_OK;
}

/* A sum has the weighted labels, and then the weights. Each is added in the order of the rows. */
typedef struct summing {
    const ls_head *head;
    const ls_examples *rows;
    const ls_folds *folds;
    size_t id_feed, label_feed, width, row;
    int32_t *places; /* by id, from 1, among those that occur */
    int32_t *of_row; /* likewise, or 0 */
    size_t place_count;
    ls_buffer sums;        /* by place, and then by part */
    double *all, *squares; /* by part, the same sums of every row, and of their squares */
    bool failed;
} summing;

static void add_row(summing *in, const char *record)
{
    const size_t *offsets = in->rows->offsets, parts = ls_part_count(in->folds);
    int32_t id = 0, slot = 0;
    float label = 1, weight = 1;
    memcpy(&id, record + offsets[in->id_feed], sizeof id);
    memcpy(in->head->task == LS_MULTICLASS ? (void *)&slot : &label,
           record + offsets[in->label_feed], sizeof label);
    if (ls_head_feeds_weights(in->head))
        memcpy(&weight, record + offsets[in->label_feed + 1], sizeof weight);
    const size_t at = in->folds->parts[in->row] * in->width, last = in->width - 1;
    const double term = (double)weight * (double)label;
    in->all[at + (size_t)slot] += term;
    in->squares[at + (size_t)slot] += term * (double)label;
    in->all[at + last] += (double)weight;
    if (id < 0) return;
    if (in->places[id] == 0) {
        in->places[id] = (int32_t)++in->place_count;
        in->failed |= !ls_buffer_fill(&in->sums, 0, parts * in->width * sizeof(double));
    }
    if (in->failed) return;
    in->of_row[in->row] = in->places[id];
    double *sums = (double *)in->sums.data + (size_t)(in->places[id] - 1) * parts * in->width + at;
    sums[slot] += term;
    sums[last] += (double)weight;
}

static void add_records(void *context, const char *records, size_t count)
{
    summing *in = context;
    for (size_t i = 0; i < count; i++, in->row++)
        add_row(in, records + i * in->rows->record_size);
}

/* The parts that some rows' inputs come from, and what their labels are like. */
typedef struct source {
    uint8_t parts[LS_MOST_PARTS_OF_FOLDS];
    size_t count;
    double means[MOST_CLASSES], deviations[MOST_CLASSES];
    double growth; /* of a count, were it of all the rows */
} source;

static double sum_over(const summing *in, const source *from, const double *sums, size_t slot)
{
    double sum = 0;
    for (size_t i = 0; i < from->count; i++)
        sum += sums[from->parts[i] * in->width + slot];
    return sum;
}

/* With a fold past the last, it is of every part. */
static source source_for(const summing *in, size_t fold, size_t own)
{
    source from = {0};
    size_t rows = 0;
    for (size_t part = 0; part < ls_part_count(in->folds); part++) {
        if (fold < in->folds->count && !ls_fold_may_use(in->folds, fold, part, own)) continue;
        from.parts[from.count++] = (uint8_t)part;
        rows += in->folds->part_rows[part];
    }
    from.growth = (double)in->rows->rows / (double)ls_max(rows, 1);
    const double weight = sum_over(in, &from, in->all, in->width - 1);
    for (size_t i = 0; weight > 0 && i + 1 < in->width; i++) {
        const double mean = from.means[i] = sum_over(in, &from, in->all, i) / weight;
        from.deviations[i] =
            sqrt(fmax(sum_over(in, &from, in->squares, i) / weight - mean * mean, 0));
    }
    return from;
}

/* A category that has no rows gives zeros. Square roots round alike anywhere. */
static void write_inputs(const summing *in, const source *from, int32_t place, float *out)
{
    if (place == 0) return;
    const size_t last = in->width - 1;
    const double *sums =
        (const double *)in->sums.data + (size_t)(place - 1) * ls_part_count(in->folds) * in->width;
    const double weight = sum_over(in, from, sums, last);
    for (size_t i = 0; i < last; i++)
        if (from->deviations[i] > 1e-6)
            out[i] = (float)((sum_over(in, from, sums, i) - weight * from->means[i]) /
                             (weight + prior_rows) / from->deviations[i]);
    out[last] = (float)(sqrt(sqrt(sqrt(1 + weight * from->growth))) - 1);
}

static void write_all(const summing *in, source *sources, ls_label_means *means)
{
    const size_t folds = in->folds->count;
    for (size_t i = 0; i < ls_part_count(in->folds) * folds; i++)
        sources[i] = source_for(in, i % folds, i / folds);
    for (size_t i = 0; i < in->rows->rows * folds; i++)
        write_inputs(in, &sources[in->folds->parts[i / folds] * folds + i % folds],
                     in->of_row[i / folds], means->inputs + i * in->width);
    const source every_part = source_for(in, folds, 0),
                 last_fold = source_for(in, folds - 1, ls_part_count(in->folds) - 1);
    for (size_t id = 0; id < means->feature->transform->id_count; id++) {
        write_inputs(in, &every_part, in->places[id], means->table + id * in->width);
        write_inputs(in, &last_fold, in->places[id], means->held_table + id * in->width);
    }
}

ls_status ls_label_means_fit(const ls_spec *spec, const ls_examples *rows, const ls_folds *folds,
                             ls_arena *arena, ls_label_means *means, ls_error *err)
{
    const ls_feature *feature = means->feature;
    const size_t ids = feature->transform->id_count, width = feature->dimension,
                 parts = ls_part_count(folds);
    ls_arena scratch = {0};
    summing in = {.head = spec->heads.list,
                  .rows = rows,
                  .folds = folds,
                  .id_feed = ls_feed_of(&spec->features, feature->transform),
                  .label_feed = spec->features.transform_count,
                  .width = width,
                  .places = LS_NEW(&scratch, int32_t, ids),
                  .of_row = LS_NEW(&scratch, int32_t, rows->rows),
                  .all = ls_arena_alloc(&scratch, parts, width * sizeof(double)),
                  .squares = ls_arena_alloc(&scratch, parts, width * sizeof(double))};
    source *sources = ls_arena_alloc(&scratch, parts, folds->count * sizeof *sources);
    means->table = ls_arena_alloc(arena, ids, width * sizeof(float));
    means->held_table = ls_arena_alloc(arena, ids, width * sizeof(float));
    means->inputs = calloc(rows->rows * folds->count, width * sizeof(float));
    ls_status status = !scratch.failed && means->table && means->held_table && means->inputs
                           ? ls_examples_visit(rows, add_records, &in, err)
                           : ls_fail_memory(err);
    if (status == LS_OK && in.failed) status = ls_fail_memory(err);
    if (status == LS_OK) write_all(&in, sources, means);
    ls_buffer_release(&in.sums);
    ls_arena_release(&scratch);
    return status;
}
