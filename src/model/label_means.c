#include "model/label_means.h"

enum { MOST_CLASSES = 8 };

/* A mean is drawn towards that of all rows, as if this many rows of those were among its own. */
static const double prior_rows = 2;

size_t ls_label_mean_count(const ls_head *head)
{
    if (head->task == LS_MULTICLASS)
        return head->logits.count <= MOST_CLASSES ? head->logits.count : 0;
    return head->task != LS_CUSTOM && head->label_width == 1;
}

ls_status ls_refuse_label_means(const ls_features *features, ls_error *err)
{
    for (const ls_feature *each = features->list; each < features->list + features->count; each++)
        if (each->type == LS_LABEL_MEANS_COLUMN)
            return ls_refuse(err,
                             "the feature column '%s' is fitted within folds; give --folds 5, or "
                             "remove the columns of type label_means",
                             each->name);
    return LS_OK;
}

/* A sum has the weighted labels, and then the weights. Each is added in the order of the rows. */
typedef struct summing {
    const ls_head *head;
    const ls_examples *rows;
    const ls_folds *folds;
    bool in_folds;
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

enum { EVERY_PART = LS_MOST_PARTS_OF_FOLDS };

static bool may_use(const summing *in, size_t set, size_t part, size_t own)
{
    if (own == EVERY_PART) return true;
    if (in->in_folds) return ls_fold_may_use(in->folds, set, part, own);
    return in->folds->by_time ? part < own : part != own;
}

static source source_for(const summing *in, size_t set, size_t own)
{
    source from = {0};
    size_t rows = 0;
    for (size_t part = 0; part < ls_part_count(in->folds); part++) {
        if (!may_use(in, set, part, own)) continue;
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

/* What some rows of one id come to. */
typedef struct tally {
    double weight;
    double scores[MOST_CLASSES]; /* the weighted sums of their labels' standard scores */
} tally;

/* Below this, the labels count as all the same. */
static const double least_deviation = 1e-6;

static const double *sums_at(const summing *in, int32_t place)
{
    return (const double *)in->sums.data +
           (size_t)(place - 1) * ls_part_count(in->folds) * in->width;
}

/* Square roots round alike anywhere. */
static void write_inputs(const summing *in, const source *from, int32_t place, const tally *earlier,
                         float *out)
{
    const size_t last = in->width - 1;
    const double *sums = sums_at(in, place), weight = sum_over(in, from, sums, last),
                 divisor = earlier->weight + weight + prior_rows;
    for (size_t i = 0; i < last; i++) {
        const double deviation = from->deviations[i],
                     excess = sum_over(in, from, sums, i) - weight * from->means[i];
        out[i] = (float)(deviation > least_deviation
                             ? (excess + earlier->scores[i] * deviation) / divisor / deviation
                             : earlier->scores[i] / divisor);
    }
    out[last] = (float)(sqrt(sqrt(sqrt(1 + earlier->weight + weight * from->growth))) - 1);
}

/* The inverse of that, for a row of the table. */
static tally read_tally(const float *stored, size_t width)
{
    double power = 1 + (double)stored[width - 1];
    for (int i = 0; i < 3; i++)
        power *= power;
    tally found = {.weight = power - 1};
    for (size_t i = 0; i + 1 < width; i++)
        found.scores[i] = (double)stored[i] * (found.weight + prior_rows);
    return found;
}

/* What a row of the table has from earlier runs. A run that resumes has only the table with its own
 * rows in it, so every run works this out from that. */
static tally earlier_tally(const summing *in, const source *all, int32_t place, const float *stored)
{
    const double *sums = sums_at(in, place), weight = sum_over(in, all, sums, in->width - 1);
    tally left = read_tally(stored, in->width);
    left.weight -= weight;
    const double rounding = 1e-5 * (1 + weight);
    if (!(left.weight > rounding)) return (tally){0};
    for (size_t i = 0; i + 1 < in->width; i++)
        if (all->deviations[i] > least_deviation)
            left.scores[i] -=
                (sum_over(in, all, sums, i) - weight * all->means[i]) / all->deviations[i];
    return left;
}

/* Leaves the earlier tallies, by place. */
static void write_tables(const summing *in, bool counted, const ls_label_means *means,
                         tally *earlier)
{
    const source all = source_for(in, 0, EVERY_PART),
                 last_fold = source_for(in, in->folds->count - 1, ls_part_count(in->folds) - 1);
    for (size_t id = 0; id < means->feature->transform->id_count; id++) {
        float *stored = means->table + id * in->width, *held = means->held_table + id * in->width;
        const int32_t place = in->places[id];
        if (place > 0 && !counted) {
            const tally before = read_tally(stored, in->width);
            write_inputs(in, &all, place, &before, stored);
        }
        memcpy(held, stored, in->width * sizeof *held);
        if (place == 0) continue;
        earlier[place] = earlier_tally(in, &all, place, stored);
        if (in->in_folds) write_inputs(in, &last_fold, place, &earlier[place], held);
    }
}

static ls_status fit(summing *in, size_t sets, bool counted, const ls_label_means *means,
                     float *inputs, ls_arena *scratch, ls_error *err)
{
    LS_TRY(ls_arena_check(scratch, err));
    LS_TRY(ls_examples_visit(in->rows, add_records, in, err));
    const size_t parts = ls_part_count(in->folds);
    source *sources = LS_NEW(scratch, source, parts * sets);
    tally *earlier = LS_NEW(scratch, tally, in->place_count + 1);
    if (in->failed || !sources || !earlier) return ls_fail_memory(err);
    write_tables(in, counted, means, earlier);
    for (size_t i = 0; i < parts * sets; i++)
        sources[i] = source_for(in, i % sets, i / sets);
    for (size_t i = 0; i < in->rows->rows * sets; i++) {
        const int32_t place = in->of_row[i / sets];
        if (place > 0)
            write_inputs(in, &sources[in->folds->parts[i / sets] * sets + i % sets], place,
                         &earlier[place], inputs + i * in->width);
    }
    return LS_OK;
}

ls_status ls_label_means_fit(const ls_spec *spec, ls_parted_rows rows, bool counted,
                             const ls_label_means *means, float *inputs, ls_error *err)
{
    const ls_feature *feature = means->feature;
    const size_t width = feature->dimension, parts = ls_part_count(rows.parts);
    ls_arena scratch = {0};
    summing in = {.head = spec->heads.list,
                  .rows = rows.examples,
                  .folds = rows.parts,
                  .in_folds = rows.in_folds,
                  .id_feed = ls_feed_of(&spec->features, feature->transform),
                  .label_feed = spec->features.transform_count,
                  .width = width,
                  .places = LS_NEW(&scratch, int32_t, feature->transform->id_count),
                  .of_row = LS_NEW(&scratch, int32_t, rows.examples->rows),
                  .all = ls_arena_alloc(&scratch, parts, width * sizeof(double)),
                  .squares = ls_arena_alloc(&scratch, parts, width * sizeof(double))};
    const ls_status status = fit(&in, ls_input_sets(rows), counted, means, inputs, &scratch, err);
    ls_buffer_release(&in.sums);
    ls_arena_release(&scratch);
    return status;
}

typedef struct forgetting {
    const ls_label_means *means;
    size_t offset, record_size;
} forgetting;

static void forget_records(void *context, const char *records, size_t count)
{
    const forgetting *in = context;
    const size_t width = in->means->feature->dimension;
    for (size_t i = 0; i < count; i++) {
        int32_t id = 0;
        memcpy(&id, records + i * in->record_size + in->offset, sizeof id);
        if (id >= 0) memset(in->means->table + (size_t)id * width, 0, width * sizeof(float));
    }
}

ls_status ls_label_means_forget(const ls_spec *spec, const ls_examples *rows,
                                const ls_label_means *means, ls_error *err)
{
    forgetting in = {.means = means,
                     .offset =
                         rows->offsets[ls_feed_of(&spec->features, means->feature->transform)],
                     .record_size = rows->record_size};
    return ls_examples_visit(rows, forget_records, &in, err);
}
