#include "model/encoded.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "data/encode/queries.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "model/matches.h"

typedef struct labelling {
    const ls_head *head;
    ls_table *table;
    const ls_column *labels;
    ls_label_use use;
    ls_labels *result;
    int32_t *classes; /* by word, plus 2; 0 until it is looked up */
    ls_buffer room;
} labelling;

static ls_status find_labels(labelling *in, ls_error *err)
{
    const ls_head *head = in->head;
    ls_column *column = NULL;
    LS_TRY(ls_table_require(in->table, head->label, "the label", LS_BAD_DATA, &column, err));
    LS_TRY(ls_split_lists(in->table, &column, (ls_list_form){.separator = head->separator}, err));
    const bool marks =
        head->task == LS_MULTILABEL && column->width > 1 && column->type != LS_CELL_WORD;
    if (column->width != head->label_width && (head->task != LS_MULTILABEL || marks))
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}: column '{column:%s}' is the label, and must have %zu value%s a "
                       "row, not %zu",
                       ls_table_name(in->table), head->label, head->label_width,
                       head->label_width == 1 ? "" : "s", column->width);
    return (head->numeric_label || marks ? ls_as_numbers : ls_as_categories)(in->table, column,
                                                                             &in->labels, err);
}

static ls_status refuse_class(const labelling *in, size_t cell, const char *name, ls_error *err)
{
    const ls_dictionary *classes = &in->head->classes;
    ls_cell_error(in->table, in->labels, cell, err, "'%.60s' is not one of the model's classes",
                  name);
    const size_t count = ls_dictionary_size(classes);
    const char **names = calloc(count + 1, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ls_dictionary_at(classes, i).bytes;
    if (names) ls_error_suggest(err, name, names, count);
    free((void *)names);
    return LS_BAD_DATA;
}

static ls_status find_class(labelling *in, size_t cell, int32_t *out, ls_error *err)
{
    char spelled[LS_NUMBER_TEXT_SIZE];
    const bool numeric = in->labels->type != LS_CELL_WORD;
    if (numeric) ls_format_number(ls_number_at(in->labels, cell) + 0.0, spelled);
    const ls_text name = numeric ? ls_text_of(spelled) : ls_text_at(in->labels, cell);
    int32_t *known = numeric ? &(int32_t){0} : &in->classes[ls_word_at(in->labels, cell)];
    *out = *known - 2;
    if (*known == 0 &&
        !ls_spellings_find(&in->head->spellings, &in->head->classes, name, &in->room, out))
        return ls_fail_memory(err);
    *known = *out + 2;
    if (*out >= 0) return LS_OK;
    if (ls_spells_missing(name))
        return ls_fail_cell(
            in->table, in->labels, cell, err,
            "the label '%.60s' looks missing, and is not one of the model's classes; "
            "fill it in, or give --on-bad-row skip to leave such rows out",
            name.bytes);
    if (in->use != LS_TO_SCORE) return refuse_class(in, cell, name.bytes, err);
    if (in->result->unknown) return LS_OK;
    ls_error *first = LS_NEW(&in->table->arena, ls_error, 1);
    if (!first) return ls_fail_memory(err);
    (void)refuse_class(in, cell, name.bytes, first);
    in->result->unknown = first;
    return LS_OK;
}

static ls_status read_quantity(const labelling *in, size_t cell, double *out, ls_error *err)
{
    const ls_task_kind task = in->head->task;
    const double value = *out = ls_number_at(in->labels, cell);
    const char *wanted = task == LS_POISSON && value < 0                   ? "0 or more"
                         : task == LS_LOGISTIC && (value < 0 || value > 1) ? "from 0 to 1"
                         : task == LS_MULTILABEL && value != 0 && value != 1
                             ? "0 or 1 for each class"
                             : NULL;
    if (!wanted) return LS_OK;
    return ls_fail_cell(in->table, in->labels, cell, err,
                        "a label of the task %s must be %s, not %g", ls_task_names[task], wanted,
                        value);
}

static bool is_missing(const labelling *in, size_t cell)
{
    return in->labels->type == LS_CELL_WORD ? ls_word_at(in->labels, cell) < 0
                                            : isnan(ls_number_at(in->labels, cell));
}

static ls_status refuse_missing(const labelling *in, size_t cell, ls_error *err)
{
    if (!ls_table_has_files(in->table))
        return ls_fail_cell(in->table, in->labels, cell, err,
                            "the label is missing; fill it in, or remove the row");
    return ls_fail_cell(in->table, in->labels, cell, err,
                        "the label is missing; fill it in, or give --on-bad-row skip to leave such "
                        "rows out");
}

/* Fills `label_width` values, which start as zeros. */
static ls_status read_label(labelling *in, size_t row, double *out, ls_error *err)
{
    const ls_task_kind task = in->head->task;
    const bool listed = task == LS_MULTILABEL && in->labels->type == LS_CELL_WORD;
    bool unknown = false;
    for (size_t i = 0, cell = row * in->labels->width; i < in->labels->width; i++, cell++) {
        if (is_missing(in, cell) && listed) continue;
        if (is_missing(in, cell)) return refuse_missing(in, cell, err);
        if (task >= LS_MULTILABEL && !listed) {
            LS_TRY(read_quantity(in, cell, &out[i], err));
            continue;
        }
        int32_t found = 0;
        LS_TRY(find_class(in, cell, &found, err));
        unknown |= found == LS_UNKNOWN_CLASS;
        if (!listed) *out = found;
        if (listed && found >= 0) out[found] = 1;
    }
    in->result->unknown_rows += unknown;
    return LS_OK;
}

static ls_status read_weights(const labelling *in, double *exact, ls_error *err)
{
    ls_column *column = NULL;
    const ls_column *weights = NULL;
    LS_TRY(ls_table_require(in->table, in->head->weight, "the weight", LS_BAD_DATA, &column, err));
    if (column->width != 1)
        return ls_fail(err, LS_BAD_DATA,
                       "column '{column:%s}' is the weight, and must have one value a row",
                       column->name);
    LS_TRY(ls_as_numbers(in->table, column, &weights, err));
    for (size_t row = 0; row < in->table->rows; row++) {
        exact[row] = ls_number_at(weights, row);
        if (!(exact[row] >= 0))
            return ls_fail_cell(in->table, weights, row, err,
                                "a weight must be a number, 0 or more");
    }
    return LS_OK;
}

/* The row needs no label, but keeps any that it has, since a run's hash of its rows covers that. */
static ls_status read_weightless(labelling *in, size_t row, double *label, ls_error *err)
{
    const ls_label_use use = in->use;
    in->use = LS_TO_TRAIN;
    const ls_status status = read_label(in, row, label, NULL);
    in->use = use;
    if (status != LS_OK) memset(label, 0, in->head->label_width * sizeof *label);
    return status == LS_OUT_OF_MEMORY ? ls_fail_memory(err) : LS_OK;
}

/* `absences` counts, for each row, the heads so far that it has no label for. */
static ls_status read_rows(labelling *in, size_t *absences, size_t head_count, ls_error *err)
{
    const ls_head *head = in->head;
    double *weights = in->result->weights;
    LS_TRY(find_labels(in, err));
    in->classes = LS_NEW(&in->table->arena, int32_t, ls_dictionary_size(&in->labels->words));
    LS_TRY(ls_arena_check(&in->table->arena, err));
    for (size_t row = 0; row < in->table->rows; row++) {
        double *label = in->result->values + row * head->label_width;
        const size_t cell = row * in->labels->width;
        if (weights && weights[row] == 0) {
            LS_TRY(read_weightless(in, row, label, err));
        } else if (weights && head->optional && is_missing(in, cell)) {
            weights[row] = 0;
            if (++absences[row] == head_count) return refuse_missing(in, cell, err);
        } else {
            LS_TRY(read_label(in, row, label, err));
        }
    }
    return LS_OK;
}

static ls_status read_head_labels(labelling *in, size_t *absences, size_t head_count, ls_error *err)
{
    const ls_head *head = in->head;
    ls_table *table = in->table;
    ls_labels *result = in->result;
    *result = (ls_labels){
        .values = ls_arena_alloc(&table->arena, table->rows, head->label_width * sizeof(double)),
        .weighted = head->weight && (in->use == LS_TO_TRAIN || ls_table_find(table, head->weight))};
    if (result->weighted || head->optional)
        result->weights = LS_NEW(&table->arena, double, table->rows);
    LS_TRY(ls_arena_check(&table->arena, err));
    if (result->weighted) LS_TRY(read_weights(in, result->weights, err));
    for (size_t row = 0; result->weights && !result->weighted && row < table->rows; row++)
        result->weights[row] = head->weight_unit;
    return head->label ? read_rows(in, absences, head_count, err) : LS_OK;
}

ls_status ls_labels_read(const ls_heads *heads, ls_table *table, ls_label_use use,
                         ls_labels *head_labels, ls_error *err)
{
    size_t *absences = LS_NEW(&table->arena, size_t, table->rows);
    ls_status status = ls_arena_check(&table->arena, err);
    for (size_t i = 0; status == LS_OK && i < heads->count; i++) {
        labelling in = {
            .head = &heads->list[i], .table = table, .use = use, .result = &head_labels[i]};
        status = read_head_labels(&in, absences, heads->count, err);
        ls_buffer_release(&in.room);
    }
    return status;
}

/* Labels and weights on their way into the examples. */
typedef struct labeller {
    const ls_spec *spec;
    ls_label_use use;
    ls_item_counts items; /* of the rows that a retrieval trains on */

    ls_encoded *scored;  /* the rows whose labels are kept, or NULL */
    atomic_bool *weighs; /* by head, for the others and then for those: some row has a weight */
    ls_arena arena;

    pthread_mutex_t lock; /* for the unknown classes of the rows that are kept */
    size_t *unknown_from; /* by head: where the chunk of the first one starts */
} labeller;

ls_labels *ls_labels_like(const ls_heads *heads, const ls_labels *head_labels, size_t rows,
                          ls_arena *arena)
{
    ls_labels *list = LS_NEW(arena, ls_labels, heads->count);
    uint64_t *queries = head_labels->queries ? LS_NEW(arena, uint64_t, rows) : NULL;
    for (size_t i = 0; list && i < heads->count; i++)
        list[i] = (ls_labels){
            .values = ls_arena_alloc(arena, rows, heads->list[i].label_width * sizeof(double)),
            .weights = head_labels[i].weights ? LS_NEW(arena, double, rows) : NULL,
            .queries = queries,
            .weighted = head_labels[i].weighted};
    return arena->failed ? NULL : list;
}

static ls_status make_head_labels(const labeller *in, const ls_labels *first, ls_error *err)
{
    ls_examples *examples = &in->scored->examples;
    in->scored->head_labels =
        ls_labels_like(&in->spec->heads, first, examples->rows, &examples->arena);
    return ls_arena_check(&examples->arena, err);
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

/* Rows to score may lack the column that a model was trained with, unless it is named again. */
static ls_status read_queries(const labeller *in, ls_table *chunk, ls_labels *head_labels,
                              ls_error *err)
{
    const ls_job *job = in->spec->job;
    const ls_heads *heads = &in->spec->heads;
    if (!job->data.query || (!in->scored && heads->query_feed == 0)) return LS_OK;
    if (in->use == LS_TO_SCORE && !ls_job_stated(job, LS_SETTING(data.query)) &&
        !ls_table_find(chunk, job->data.query))
        return LS_OK;
    LS_TRY(ls_queries_read(chunk, job->data.query, &head_labels->queries, err));
    for (size_t i = 1; i < heads->count; i++)
        head_labels[i].queries = head_labels->queries;
    return LS_OK;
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
    LS_TRY(read_queries(in, chunk, head_labels, err));
    if (ls_retrieves(in->spec))
        LS_TRY(ls_read_item_keys(chunk, &in->spec->job->data, head_labels->values, err));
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

void ls_labels_write(const ls_heads *heads, const ls_labels *head_labels, size_t row,
                     const size_t *offsets, char *record)
{
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        char *feed = record + offsets[head->feed];
        const double *weights = head_labels[i].weights;
        /* Far from the mean, even a loss of weight 0 could overflow. */
        const bool idle =
            weights && weights[row] == 0 && (head->optional || head->relative_weights);
        if (idle) memset(feed, 0, head->label_width * sizeof(float));
        if (!idle && head->label)
            write_label(head, head_labels[i].values + row * head->label_width, feed);
        if (weights)
            *(float *)(void *)(record + offsets[head->feed + 1]) =
                (float)(weights[row] / head->weight_unit);
    }
    if (heads->query_feed > 0)
        ls_query_write(head_labels->queries ? head_labels->queries[row] : LS_NO_QUERY,
                       (float *)(void *)(record + offsets[heads->query_feed]));
}

static void write_row(void *context, const void *notes, size_t row, ls_record_place place)
{
    const labeller *in = context;
    const ls_labels *head_labels = notes;
    const ls_examples *examples = place.examples;
    const ls_heads *heads = &in->spec->heads;
    const bool scored = in->scored && examples == &in->scored->examples;
    const size_t *offsets = examples->offsets + in->spec->features.transform_count;
    ls_labels_write(heads, head_labels, row, offsets, place.record);
    if (ls_retrieves(in->spec))
        ls_write_match(&in->items, head_labels->values[row], (void *)(place.record + *offsets));
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const double *label = head_labels[i].values + row * head->label_width,
                     *weights = head_labels[i].weights;
        atomic_bool *weighs = &in->weighs[scored * heads->count + i];
        if (!*weighs && (!weights || weights[row] > 0)) *weighs = true;
        if (!scored) continue;
        const ls_labels *kept = &in->scored->head_labels[i];

        memcpy(kept->values + place.index * head->label_width, label,
               head->label_width * sizeof *label);
        if (weights) kept->weights[place.index] = weights[row];
        if (kept->queries) kept->queries[place.index] = head_labels[i].queries[row];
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
                           head->weight ? "zero" : "missing");
        if (in->scored) in->scored->weightless = &heads->list[i];
    }
    dataset->skipped_rows = metadata->skipped_rows;
    if (metadata->first_skipped)
        dataset->first_skipped =
            ls_arena_format(&dataset->examples.arena, "%s", metadata->first_skipped);
    return ls_arena_check(&dataset->examples.arena, err);
}

static ls_status encode_with_labels(const ls_spec *spec, const ls_chunks *chunks, ls_recipe recipe,
                                    ls_label_use use, ls_encoded *dataset, ls_error *err)
{
    *dataset = (ls_encoded){.weightless_rows = chunks->weightless_rows};
    labeller in = {.spec = spec, .use = use, .scored = dataset, .lock = PTHREAD_MUTEX_INITIALIZER};
    ls_encode_request how = encoding_for(&in, chunks);
    how.recipe = recipe;
    ls_status status = ls_encode(&how, &dataset->examples, NULL, err);
    if (status == LS_OK) status = sum_up(&in, ls_chunks_metadata(chunks), dataset, err);
    ls_arena_release(&in.arena);
    return status;
}

ls_status ls_encoded_encode(const ls_spec *spec, const ls_chunks *chunks, ls_encoded *dataset,
                            ls_error *err)
{
    return encode_with_labels(spec, chunks, ls_spec_recipe(spec), LS_TO_SCORE, dataset, err);
}

ls_status ls_encoded_for_folds(const ls_spec *spec, const ls_chunks *chunks, ls_recipe recipe,
                               ls_encoded *dataset, ls_error *err)
{
    return encode_with_labels(spec, chunks, recipe, LS_TO_TRAIN, dataset, err);
}

ls_status ls_encoded_split(const ls_spec *spec, const ls_chunks *chunks, ls_recipe recipe,
                           ls_split split, ls_encoded *training, ls_encoded *held, ls_error *err)
{
    *training = *held = (ls_encoded){0};
    labeller in = {.spec = spec, .use = LS_TO_TRAIN, .scored = split.count > 0 ? held : NULL};
    ls_encode_request how = encoding_for(&in, chunks);
    how.recipe = recipe;
    how.split = split;
    ls_status status = ls_retrieves(spec)
                           ? ls_count_items(chunks, how.filter, how.options, split, &in.items, err)
                           : LS_OK;
    if (status == LS_OK) status = ls_encode(&how, &training->examples, &held->examples, err);
    if (status == LS_OK) status = sum_up(&in, ls_chunks_metadata(chunks), training, err);
    ls_item_counts_release(&in.items);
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
