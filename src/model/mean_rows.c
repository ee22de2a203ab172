#include "model/mean_rows.h"

static ls_status list_means(const ls_spec *spec, ls_mean_rows *out, ls_error *err)
{
    const ls_features *features = &spec->features;
    out->list = LS_NEW(&out->arena, ls_label_means, features->count);
    LS_TRY(ls_arena_check(&out->arena, err));
    for (const ls_feature *each = features->list; each < features->list + features->count; each++) {
        if (each->type != LS_LABEL_MEANS_COLUMN) continue;
        if (each->dimension != ls_label_mean_count(spec->heads.list) + 1)
            return ls_refuse(err, "the feature column '%s' does not fit this label; remove it",
                             each->name);
        const size_t ids = each->transform->id_count, size = each->dimension * sizeof(float);
        out->list[out->count++] =
            (ls_label_means){.feature = each,
                             .table = ls_arena_alloc(&out->arena, ids, size),
                             .held_table = ls_arena_alloc(&out->arena, ids, size)};
    }
    return ls_arena_check(&out->arena, err);
}

static ls_status write_recipe(const ls_spec *spec, ls_mean_rows *out, ls_error *err)
{
    const ls_heads *heads = &spec->heads;
    const size_t sets = out->in_folds ? out->parts.count : 1;
    size_t *widths = LS_NEW(&out->arena, size_t, heads->feed_count + sets * (1 + out->count)),
           count = heads->feed_count;
    LS_TRY(ls_arena_check(&out->arena, err));
    memcpy(widths, heads->feed_widths, count * sizeof *widths);
    for (size_t set = 0; set < sets; set++) {
        if (out->in_folds) widths[count++] = 1;
        for (size_t i = 0; i < out->count; i++)
            widths[count++] = out->list[i].feature->dimension;
    }
    out->recipe = (ls_recipe){&spec->features, widths, count};
    return LS_OK;
}

ls_status ls_mean_rows_open(const ls_spec *spec, const ls_folds *parts, size_t rows,
                            const ls_split *split, ls_mean_rows *out, ls_error *err)
{
    *out = (ls_mean_rows){.parts = {.count = parts->count, .by_time = parts->by_time},
                          .in_folds = ls_cross_validates(spec->job)};
    uint8_t *next = out->parts.parts = LS_NEW(&out->arena, uint8_t, rows);
    LS_TRY(ls_arena_check(&out->arena, err));
    ls_split_walk walk = {split};
    for (size_t row = 0; row < rows; row++) {
        if (ls_is_held_out(&walk, row)) continue;
        *next++ = parts->parts[row];
        out->parts.part_rows[parts->parts[row]]++;
    }
    LS_TRY(list_means(spec, out, err));
    return write_recipe(spec, out, err);
}

enum { EVERY_ROW = LS_MOST_FOLDS };

/* One feature's inputs, on their way into the records. */
typedef struct feeding {
    ls_parted_rows rows;
    const float *inputs;
    size_t width, offsets[LS_MOST_FOLDS]; /* by set */
    size_t fold;                          /* whose validation rows the records are, or EVERY_ROW */
    size_t row;
} feeding;

static void feed_records(void *context, char *records, size_t count)
{
    feeding *in = context;
    const ls_folds *parts = in->rows.parts;
    const size_t sets = ls_input_sets(in->rows);
    for (size_t i = 0; i < count; i++, in->row++, records += in->rows.examples->record_size) {
        while (in->fold != EVERY_ROW && !ls_fold_validates(parts, in->fold, parts->parts[in->row]))
            in->row++;
        for (size_t set = 0; set < sets; set++)
            memcpy(records + in->offsets[set], in->inputs + (in->row * sets + set) * in->width,
                   in->width * sizeof(float));
    }
}

static ls_status feed(feeding in, const ls_encoded *by_fold, ls_error *err)
{
    LS_TRY(ls_examples_edit(in.rows.examples, feed_records, &in, err));
    for (in.fold = 0; in.rows.in_folds && in.fold < in.rows.parts->count; in.fold++) {
        in.row = 0;
        LS_TRY(ls_examples_edit(&by_fold[in.fold].examples, feed_records, &in, err));
    }
    return LS_OK;
}

ls_status ls_mean_rows_feed(const ls_spec *spec, const ls_mean_rows *means, bool counted,
                            const ls_examples *training, const ls_encoded *by_fold, ls_error *err)
{
    const ls_parted_rows rows = {training, &means->parts, means->in_folds};
    const size_t sets = ls_input_sets(rows), weights = means->in_folds,
                 first = spec->features.transform_count + spec->heads.feed_count + weights;
    for (size_t i = 0; i < means->count; i++) {
        feeding in = {.rows = rows, .width = means->list[i].feature->dimension, .fold = EVERY_ROW};
        for (size_t set = 0; set < sets; set++)
            in.offsets[set] = training->offsets[first + set * (weights + means->count) + i];
        ls_arena scratch = {0};
        float *inputs = ls_arena_alloc(&scratch, training->rows * sets, in.width * sizeof(float));
        in.inputs = inputs;
        ls_status status =
            inputs ? ls_label_means_fit(spec, rows, counted, &means->list[i], inputs, err)
                   : ls_fail_memory(err);
        if (status == LS_OK) status = feed(in, by_fold, err);
        ls_arena_release(&scratch);
        LS_TRY(status);
    }
    return LS_OK;
}
