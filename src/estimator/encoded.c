#include "estimator/encoded.h"

#include <stdatomic.h>

/* Labels and weights on their way into the examples. */
typedef struct labeller {
    const ls_spec *spec;
    bool needs_weights;

    ls_encoded *scored;  /* the rows whose truths are kept, or NULL */
    atomic_bool *weighs; /* by head, for the others and then for those: some row has a weight */
    ls_arena arena;
} labeller;

static ls_status make_truths(const labeller *in, const ls_truth *first, ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    ls_encoded *scored = in->scored;
    ls_arena *arena = &scored->examples.arena;
    const size_t rows = scored->examples.rows;
    scored->truths = LS_NEW(arena, ls_truth, heads->count);
    for (size_t i = 0; scored->truths && i < heads->count; i++)
        scored->truths[i] =
            (ls_truth){ls_arena_alloc(arena, rows, heads->list[i].label_width * sizeof(double)),
                       first[i].weights ? LS_NEW(arena, double, rows) : NULL};
    return ls_arena_check(arena, err);
}

/* Its notes are the part's truths, by head. */
static ls_status begin_part(void *context, ls_table *part, void **notes, ls_error *err)
{
    labeller *in = context;
    const ls_heads *heads = &in->spec->heads;
    if (!in->weighs) in->weighs = LS_NEW(&in->arena, atomic_bool, 2 * heads->count);
    ls_truth *truths = *notes = LS_NEW(&part->arena, ls_truth, heads->count);
    if (!in->weighs || !truths) return ls_fail_memory(err);
    for (size_t i = 0; i < heads->count; i++)
        LS_TRY(ls_truth_read(&heads->list[i], part, in->needs_weights, &truths[i], err));
    return in->scored && part->first_row == 0 ? make_truths(in, truths, err) : LS_OK;
}

static void write_label(const ls_head *head, const double *exact, void *feed)
{
    if (head->task == LS_MULTICLASS) *(int32_t *)feed = (int32_t)*exact;
    for (size_t i = 0; head->task != LS_MULTICLASS && i < head->label_width; i++)
        ((float *)feed)[i] =
            (float)(head->task == LS_REGRESSION ? (exact[i] - head->mean) / head->deviation
                                                : exact[i]);
}

static void write_row(void *context, const void *notes, size_t row, ls_record_place place)
{
    const labeller *in = context;
    const ls_truth *truths = notes;
    const ls_examples *examples = place.examples;
    const ls_heads *heads = &in->spec->heads;
    const bool scored = in->scored && examples == &in->scored->examples;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const size_t *offsets = &examples->offsets[in->spec->features.source_count + head->feed];
        const double *label = truths[i].labels + row * head->label_width,
                     *weights = truths[i].weights;
        if (head->label) write_label(head, label, place.record + offsets[0]);
        if (weights) *(float *)(void *)(place.record + offsets[1]) = (float)weights[row];
        atomic_bool *weighs = &in->weighs[scored * heads->count + i];
        if (!*weighs && (!weights || weights[row] > 0)) *weighs = true;
        if (!scored) continue;
        const ls_truth *kept = &in->scored->truths[i];

        memcpy(kept->labels + place.index * head->label_width, label,
               head->label_width * sizeof *label);
        if (weights) kept->weights[place.index] = weights[row];
    }
}

static ls_encoding encoding_for(labeller *in, const ls_parts *parts)
{
    ls_encoding how = ls_spec_encoding(in->spec, parts);
    how.recipe = ls_spec_recipe(in->spec);
    how.extras = (ls_extras){begin_part, write_row, in};
    return how;
}

static ls_status sum_up(const labeller *in, const ls_table *outline, ls_encoded *dataset,
                        ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    for (size_t i = 0; i < heads->count; i++) {
        if (in->weighs[heads->count + i]) continue;
        if (!in->weighs[i])
            return ls_fail(err, LS_BAD_DATA, "%s: the weight '%s' is 0 in every row",
                           ls_table_name(outline), heads->list[i].weight);
        if (in->scored) in->scored->weightless = &heads->list[i];
    }
    dataset->skipped_rows = outline->skipped_rows;
    if (outline->first_skipped)
        dataset->first_skipped =
            ls_arena_format(&dataset->examples.arena, "%s", outline->first_skipped);
    return ls_arena_check(&dataset->examples.arena, err);
}

ls_status ls_encoded_encode(const ls_spec *spec, const ls_parts *parts, ls_shuffle shuffle,
                            ls_encoded *dataset, ls_error *err)
{
    *dataset = (ls_encoded){0};
    labeller in = {spec, .scored = dataset};
    ls_encoding how = encoding_for(&in, parts);
    how.shuffle = shuffle;
    ls_status status = ls_encode(&how, &dataset->examples, NULL, err);
    if (status == LS_OK) status = sum_up(&in, ls_parts_outline(parts), dataset, err);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_split(const ls_spec *spec, const ls_parts *parts, ls_split split,
                           ls_encoded *training, ls_encoded *held, ls_error *err)
{
    *training = *held = (ls_encoded){0};
    labeller in = {spec, .scored = split.count > 0 ? held : NULL};
    ls_encoding how = encoding_for(&in, parts);
    how.split = split;
    ls_status status = ls_encode(&how, &training->examples, &held->examples, err);
    if (status == LS_OK) status = sum_up(&in, ls_parts_outline(parts), training, err);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err)
{
    ls_parts parts;
    labeller in = {spec, .needs_weights = true};
    ls_status status = ls_spec_load(spec, data, &parts, err);
    const ls_encoding how = encoding_for(&in, &parts);
    if (status == LS_OK) status = ls_encode_into(&how, examples, first_row, err);
    ls_parts_release(&parts);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_load(const ls_spec *spec, const ls_data *data, ls_encoded *dataset,
                          ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_parts parts;
    ls_status status = ls_spec_load(spec, data, &parts, err);
    if (status == LS_OK) status = ls_encoded_encode(spec, &parts, (ls_shuffle){0}, dataset, err);
    ls_parts_release(&parts);
    return status;
}
