#include "model/fold_rows.h"

typedef struct dealing {
    const ls_spec *spec;
    const ls_folds *folds;
    size_t fold_feeds; /* that each fold has */
    ls_fold_rows *out;
    ls_encoded all; /* its feeds for the folds are still zeros */
    ls_record_writer training, held[LS_MOST_FOLDS];
    float weights[LS_MOST_FOLDS]; /* which make each fold's loss a mean over its own rows */
    size_t row;
    ls_error failure;
} dealing;

/* A view of the pool's labels, from its row `first` on. */
static ls_labels *labels_within(const ls_heads *heads, const ls_labels *pool, size_t first,
                                ls_arena *arena)
{
    ls_labels *list = LS_NEW(arena, ls_labels, heads->count);
    for (size_t i = 0; list && i < heads->count; i++)
        list[i] = (ls_labels){.values = pool[i].values + first * heads->list[i].label_width,
                              .weights = pool[i].weights ? pool[i].weights + first : NULL,
                              .queries = pool[i].queries ? pool[i].queries + first : NULL,
                              .weighted = pool[i].weighted};
    return list;
}

static ls_status make_room(dealing *in, ls_encoded *training, ls_encoded *pooled, ls_error *err)
{
    const ls_folds *folds = in->folds;
    const ls_heads *heads = &in->spec->heads;
    const ls_examples *all = &in->all.examples;
    const ls_budget *budget = &in->spec->job->data.budget;
    ls_fold_rows *out = in->out;
    in->training.examples = &training->examples;
    LS_TRY(ls_examples_reserve_like(all, all->rows, budget, &training->examples, err));
    training->skipped_rows = in->all.skipped_rows;
    if (in->all.first_skipped)
        training->first_skipped = ls_arena_format(&out->arena, "%s", in->all.first_skipped);
    pooled->head_labels = ls_labels_like(heads, in->all.head_labels, all->rows, &out->arena);
    out->held = LS_NEW(&out->arena, ls_encoded, folds->count);
    LS_TRY(ls_arena_check(&out->arena, err));
    for (size_t fold = 0; fold < folds->count; fold++) {
        size_t trained = 0, held = 0;
        for (size_t part = 0; part < ls_part_count(folds); part++) {
            trained += ls_fold_trains(folds, fold, part) ? folds->part_rows[part] : 0;
            held += ls_fold_validates(folds, fold, part) ? folds->part_rows[part] : 0;
        }
        in->weights[fold] = (float)((double)all->rows / (double)trained);
        ls_encoded *own = &out->held[out->count++];
        in->held[fold].examples = &own->examples;
        LS_TRY(ls_examples_reserve_like(all, held, budget, &own->examples, err));
        own->head_labels =
            labels_within(heads, pooled->head_labels, pooled->examples.rows, &out->arena);
        pooled->examples.rows += held;
    }
    return ls_arena_check(&out->arena, err);
}

static void fill_weights(const dealing *in, size_t part, char *record)
{
    const size_t *offset =
        in->all.examples.offsets + in->spec->features.transform_count + in->spec->heads.feed_count;
    for (size_t fold = 0; fold < in->folds->count; fold++) {
        const float weight = ls_fold_trains(in->folds, fold, part) ? in->weights[fold] : 0;
        memcpy(record + offset[fold * in->fold_feeds], &weight, sizeof weight);
    }
}

static ls_status hold_out(dealing *in, size_t fold, const char *record, ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    const size_t place = in->held[fold].next;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_labels *from = &in->all.head_labels[i], *to = &in->out->held[fold].head_labels[i];
        const size_t width = heads->list[i].label_width;
        memcpy(to->values + place * width, from->values + in->row * width, width * sizeof(double));
        if (to->weights) to->weights[place] = from->weights[in->row];
        if (to->queries) to->queries[place] = from->queries[in->row];
    }
    char *copy = NULL;
    LS_TRY(ls_records_add(&in->held[fold], &copy, err));
    memcpy(copy, record, in->all.examples.record_size);
    return LS_OK;
}

static ls_status deal_row(dealing *in, const char *from, ls_error *err)
{
    const size_t part = in->folds->parts[in->row];
    char *record = NULL;
    LS_TRY(ls_records_add(&in->training, &record, err));
    memcpy(record, from, in->all.examples.record_size);
    fill_weights(in, part, record);
    for (size_t fold = 0; fold < in->folds->count; fold++)
        if (ls_fold_validates(in->folds, fold, part)) return hold_out(in, fold, record, err);
    return LS_OK;
}

static void deal_records(void *context, const char *records, size_t count)
{
    dealing *in = context;
    for (size_t i = 0; i < count && in->failure.status == LS_OK; i++, in->row++)
        (void)deal_row(in, records + i * in->all.examples.record_size, &in->failure);
}

static ls_status deal(dealing *in, ls_error *err)
{
    LS_TRY(ls_examples_visit(&in->all.examples, deal_records, in, err));
    LS_TRY(ls_error_pass(err, &in->failure));
    for (size_t fold = 0; fold < in->folds->count; fold++)
        LS_TRY(ls_records_flush(&in->held[fold], err));
    return ls_records_flush(&in->training, err);
}

ls_status ls_fold_rows_encode(const ls_spec *spec, const ls_chunks *chunks,
                              const ls_mean_rows *means, ls_encoded *training, ls_encoded *pooled,
                              ls_fold_rows *out, ls_error *err)
{
    *training = *pooled = (ls_encoded){0};
    *out = (ls_fold_rows){0};
    const ls_folds *folds = &means->parts;
    dealing in = {.spec = spec, .folds = folds, .fold_feeds = 1 + means->count, .out = out};
    ls_status status = ls_encoded_for_folds(spec, chunks, means->recipe, &in.all, err);
    if (status == LS_OK) status = make_room(&in, training, pooled, err);
    if (status == LS_OK) status = deal(&in, err);
    for (size_t fold = 0; fold < folds->count; fold++)
        ls_buffer_release(&in.held[fold].unwritten);
    ls_buffer_release(&in.training.unwritten);
    ls_examples_release(&in.all.examples);
    return status;
}

void ls_fold_rows_release(ls_fold_rows *rows)
{
    for (size_t fold = 0; fold < rows->count; fold++)
        ls_examples_release(&rows->held[fold].examples);
    ls_arena_release(&rows->arena);
    *rows = (ls_fold_rows){0};
}
