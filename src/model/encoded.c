#include "model/encoded.h"

#include <pthread.h>
#include <stdatomic.h>

/* Labels and weights on their way into the examples. */
typedef struct labeller {
    const ls_spec *spec;
    ls_label_use use;

    ls_encoded *scored;  /* the rows whose labels are kept, or NULL */
    atomic_bool *weighs; /* by head, for the others and then for those: some row has a weight */
    ls_arena arena;

    pthread_mutex_t lock; /* for the unknown classes of the rows that are kept */
    size_t *unknown_from; /* by head: where the chunk of the first one starts */
} labeller;

static ls_status make_head_labels(const labeller *in, const ls_labels *first, ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    ls_encoded *scored = in->scored;
    ls_arena *arena = &scored->examples.arena;
    const size_t rows = scored->examples.rows;
    scored->head_labels = LS_NEW(arena, ls_labels, heads->count);
    for (size_t i = 0; scored->head_labels && i < heads->count; i++)
        scored->head_labels[i] = (ls_labels){
            .values = ls_arena_alloc(arena, rows, heads->list[i].label_width * sizeof(double)),
            .weights = first[i].weights ? LS_NEW(arena, double, rows) : NULL,
            .weighted = first[i].weighted};
    return ls_arena_check(arena, err);
}

static ls_status note_unknown(labeller *in, const ls_table *chunk, size_t head,
                              const ls_labels *own, ls_error *err)
{
    ls_labels *all = &in->scored->head_labels[head];
    ls_arena *arena = &in->scored->examples.arena;
    (void)pthread_mutex_lock(&in->lock);
    all->unknown_rows += own->unknown_rows;
    const bool earliest = !all->unknown || chunk->first_row < in->unknown_from[head];
    ls_error *copy = earliest ? LS_NEW(arena, ls_error, 1) : NULL;
    if (copy) {
        *copy = *own->unknown;
        all->unknown = copy;
        in->unknown_from[head] = chunk->first_row;
    }
    (void)pthread_mutex_unlock(&in->lock);
    return earliest && !copy ? ls_fail_memory(err) : LS_OK;
}

/* Its notes are the chunk's labels, by head. */
static ls_status begin_chunk(void *context, ls_table *chunk, void **notes, ls_error *err)
{
    labeller *in = context;
    const ls_heads *heads = &in->spec->heads;
    if (!in->weighs) {
        in->weighs = LS_NEW(&in->arena, atomic_bool, 2 * heads->count);
        in->unknown_from = LS_NEW(&in->arena, size_t, heads->count);
    }
    ls_labels *head_labels = *notes = LS_NEW(&chunk->arena, ls_labels, heads->count);
    if (in->arena.failed || !head_labels) return ls_fail_memory(err);
    LS_TRY(ls_labels_read(heads, chunk, in->use, head_labels, err));
    if (in->scored && chunk->first_row == 0) LS_TRY(make_head_labels(in, head_labels, err));
    for (size_t i = 0; in->scored && i < heads->count; i++)
        if (head_labels[i].unknown) LS_TRY(note_unknown(in, chunk, i, &head_labels[i], err));
    return LS_OK;
}

static void write_label(const ls_head *head, const double *exact, void *feed)
{
    static const double any_class = 0;
    if (ls_task_has_classes(head->task) && *exact == LS_UNKNOWN_CLASS) exact = &any_class;
    if (head->task == LS_MULTICLASS) *(int32_t *)feed = (int32_t)*exact;
    for (size_t i = 0; head->task != LS_MULTICLASS && i < head->label_width; i++)
        ((float *)feed)[i] =
            (float)(head->task == LS_REGRESSION ? (exact[i] - head->mean) / head->deviation
                                                : exact[i]);
}

static void write_row(void *context, const void *notes, size_t row, ls_record_place place)
{
    const labeller *in = context;
    const ls_labels *head_labels = notes;
    const ls_examples *examples = place.examples;
    const ls_heads *heads = &in->spec->heads;
    const bool scored = in->scored && examples == &in->scored->examples;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const size_t *offsets = &examples->offsets[in->spec->features.transform_count + head->feed];
        const double *label = head_labels[i].values + row * head->label_width,
                     *weights = head_labels[i].weights;
        /* Far from the mean, even a loss of weight 0 could overflow. */
        const bool idle =
            weights && weights[row] == 0 && (head->optional || head->relative_weights);
        if (idle) memset(place.record + offsets[0], 0, head->label_width * sizeof(float));
        if (!idle && head->label) write_label(head, label, place.record + offsets[0]);
        if (weights)
            *(float *)(void *)(place.record + offsets[1]) =
                (float)(weights[row] / head->weight_unit);
        atomic_bool *weighs = &in->weighs[scored * heads->count + i];
        if (!*weighs && (!weights || weights[row] > 0)) *weighs = true;
        if (!scored) continue;
        const ls_labels *kept = &in->scored->head_labels[i];

        memcpy(kept->values + place.index * head->label_width, label,
               head->label_width * sizeof *label);
        if (weights) kept->weights[place.index] = weights[row];
    }
}

static ls_encode_request encoding_for(labeller *in, const ls_chunks *chunks)
{
    ls_encode_request how = ls_spec_encoding(in->spec, chunks);
    how.recipe = ls_spec_recipe(in->spec);
    how.trains = in->use != LS_TO_SCORE;
    how.extras = (ls_extras){.begin = begin_chunk, .write = write_row, .context = in};
    return how;
}

static ls_status sum_up(const labeller *in, const ls_table *metadata, ls_encoded *dataset,
                        ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const ls_labels *labels = in->scored ? &in->scored->head_labels[i] : NULL;
        /* Then the labels are other ones altogether, and no score would mean anything. */
        if (labels && labels->unknown_rows == in->scored->examples.rows)
            return ls_error_pass(err, labels->unknown);
        if (in->weighs[heads->count + i]) continue;
        if (!in->weighs[i] && (head->weight || in->use != LS_TO_SCORE))
            return ls_fail(err, LS_BAD_DATA, "{file:%s}: the %s '{column:%s}' is %s in every row",
                           ls_table_name(metadata), head->weight ? "weight" : "label",
                           head->weight ? head->weight : head->label,
                           head->weight ? "0" : "missing");
        if (in->scored) in->scored->weightless = &heads->list[i];
    }
    dataset->skipped_rows = metadata->skipped_rows;
    if (metadata->first_skipped)
        dataset->first_skipped =
            ls_arena_format(&dataset->examples.arena, "%s", metadata->first_skipped);
    return ls_arena_check(&dataset->examples.arena, err);
}

ls_status ls_encoded_encode(const ls_spec *spec, const ls_chunks *chunks, ls_shuffle shuffle,
                            ls_encoded *dataset, ls_error *err)
{
    *dataset = (ls_encoded){.weightless_rows = chunks->weightless_rows};
    labeller in = {
        .spec = spec, .use = LS_TO_SCORE, .scored = dataset, .lock = PTHREAD_MUTEX_INITIALIZER};
    ls_encode_request how = encoding_for(&in, chunks);
    how.shuffle = shuffle;
    ls_status status = ls_encode(&how, &dataset->examples, NULL, err);
    if (status == LS_OK) status = sum_up(&in, ls_chunks_metadata(chunks), dataset, err);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_split(const ls_spec *spec, const ls_chunks *chunks, ls_split split,
                           ls_encoded *training, ls_encoded *held, ls_error *err)
{
    *training = *held = (ls_encoded){0};
    labeller in = {.spec = spec, .use = LS_TO_TRAIN, .scored = split.count > 0 ? held : NULL};
    ls_encode_request how = encoding_for(&in, chunks);
    how.split = split;
    ls_status status = ls_encode(&how, &training->examples, &held->examples, err);
    if (status == LS_OK) status = sum_up(&in, ls_chunks_metadata(chunks), training, err);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_fill(const ls_spec *spec, const ls_data *data, const ls_examples *examples,
                          size_t first_row, ls_error *err)
{
    ls_chunks chunks;
    labeller in = {.spec = spec, .use = LS_TO_TRAIN};
    ls_status status = ls_spec_load(spec, data, LS_EVERY_ROW, &chunks, err);
    const ls_encode_request how = encoding_for(&in, &chunks);
    if (status == LS_OK) status = ls_encode_into(&how, examples, first_row, err);
    ls_chunks_release(&chunks);
    ls_arena_release(&in.arena);
    return status;
}
