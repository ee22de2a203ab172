#include "score/retrieval/tower_pass.h"

#include "base/hash_set.h"
#include "data/table/identities.h"
#include "model/towers.h"
#include "score/result_table.h"

enum { ROWS_PER_REPORT = 1024 };

typedef struct passing {
    ls_tower_pass how;
    const ls_data_options *options;
    size_t width;                   /* of a vector */
    json_t *shown, *distinguishing; /* lists of columns; NULL before the first chunk */
    ls_hash_set met;

    /* Of the chunk in hand, in its arena. */
    ls_predicted_chunk chunk;
    size_t next_row;
    const ls_column **columns;
    uint64_t *keys, *identities;
    ls_text *cells;
    ls_spelling *rooms;
} passing;

/* In the manner of ls_json_push, for the names that the list lacks. */
static json_t *join(json_t *list, const json_t *more)
{
    for (size_t i = 0; i < json_array_size(more); i++)
        if (!ls_is_listed(list, json_string_value(json_array_get(more, i))))
            list = ls_json_push(list, json_incref(json_array_get(more, i)));
    return list;
}

static json_t *own_columns(const ls_data_options *options, ls_side side)
{
    return join(join(json_array(), options->sides[side]), options->side_keys[side]);
}

static ls_status take_kept(const passing *in, const ls_table *table, json_t *taken, ls_error *err)
{
    json_t *left = in->how.kept;
    for (size_t i = 0; i < json_array_size(left);) {
        const char *name = json_string_value(json_array_get(left, i));
        if (in->how.side == LS_ITEM_SIDE && !ls_table_find_exact(table, name)) {
            i++;
            continue;
        }
        ls_column *column = NULL;
        LS_TRY(ls_table_require_option(table, name, "keep", LS_INVALID_ARGUMENT, &column, err));
        if (column->width != 1)
            return ls_refuse(err, "--keep cannot copy '%s', which is an array", name);
        if (json_array_append(taken, json_array_get(left, i)) != 0) return ls_fail_memory(err);
        (void)json_array_remove(left, i);
    }
    return LS_OK;
}

static json_t *name_in_output(const char *column, ls_side side)
{
    const bool is_taken = strcmp(column, "rank") == 0 || strcmp(column, "score") == 0;
    return is_taken ? json_sprintf("%s_%s", ls_side_names[side].word, column) : json_string(column);
}

/* Arrays have no text, and a column that the model has no use for may be absent. */
static ls_status choose_columns(passing *in, const ls_table *table, ls_error *err)
{
    const ls_side side = in->how.side;
    json_t *kept = json_array(), *names = json_array();
    const ls_status status = kept ? take_kept(in, table, kept, err) : ls_fail_memory(err);
    json_t *all = join(own_columns(in->options, side), kept);
    in->shown = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = json_string_value(json_array_get(all, i));
        const ls_column *column = ls_table_find(table, name);
        if (!column || column->width != 1) continue;
        in->shown = ls_json_push(in->shown, json_incref(json_array_get(all, i)));
        names = ls_json_push(names, name_in_output(name, side));
    }
    in->distinguishing = join(json_array(), in->options->side_keys[side]);
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = json_string_value(json_array_get(all, i));
        if ((side == LS_USER_SIDE || ls_is_listed(kept, name)) && ls_table_find(table, name) &&
            !ls_is_listed(in->distinguishing, name))
            in->distinguishing = ls_json_push(in->distinguishing, json_string(name));
    }
    in->how.entities->columns = names;
    const bool whole = all && names && in->shown && in->distinguishing;
    json_decref(all);
    json_decref(kept);
    return status == LS_OK && !whole ? ls_fail_memory(err) : status;
}

static ls_status begin_chunk(void *context, const ls_predicted_chunk *chunk, ls_error *err)
{
    passing *in = context;
    ls_table *table = chunk->table;
    const char *role = in->how.side == LS_USER_SIDE ? "the user's key" : "the item's key";
    if (!in->shown) LS_TRY(choose_columns(in, table, err));
    in->chunk = *chunk;
    in->next_row = 0;
    in->width = chunk->network->outputs[LS_LOGITS]->columns;
    const json_t *key = in->options->side_keys[in->how.side];
    LS_TRY(ls_identify_rows(table, key, role, &in->keys, err));
    in->identities = in->keys;
    if (!json_equal(key, in->distinguishing))
        LS_TRY(ls_identify_rows(table, in->distinguishing, role, &in->identities, err));
    const size_t count = json_array_size(in->shown);
    in->columns = LS_NEW(&table->arena, const ls_column *, count);
    in->cells = LS_NEW(&table->arena, ls_text, count);
    in->rooms = LS_NEW(&table->arena, ls_spelling, count);
    LS_TRY(ls_arena_check(&table->arena, err));
    for (size_t i = 0; i < count; i++) {
        ls_column *column = NULL;
        LS_TRY(ls_table_require(table, json_string_value(json_array_get(in->shown, i)),
                                "a column of the output", LS_BAD_DATA, &column, err));
        LS_TRY(ls_check_readable(table, column, err));
        if (column->width != 1)
            return ls_fail_table(table, err, LS_BAD_DATA,
                                 ": column '{column:%s}' has arrays only in later rows",
                                 column->name);
        in->columns[i] = column;
    }
    return LS_OK;
}

/* The vectors travel as the block's text, which comes back in order. */
static ls_status keep_vectors(void *context, const ls_scored *block, ls_error *err)
{
    const size_t size = block->rows.count * ((const passing *)context)->width * sizeof(float);
    return ls_buffer_append(block->text, block->outputs[LS_LOGITS], size) ? LS_OK
                                                                          : ls_fail_memory(err);
}

static ls_status take_row(passing *in, size_t row, const float *vector, ls_error *err)
{
    if (ls_hash_set_has(&in->met, in->identities[row])) return LS_OK;
    for (size_t i = 0; i < json_array_size(in->shown); i++)
        in->cells[i] = ls_kept_text(in->columns[i], row, &in->rooms[i]);
    const ls_entity entity = {in->chunk.first_row + row, in->keys[row], in->cells};
    if (!ls_hash_set_add(&in->met, in->identities[row]) ||
        !ls_entities_add(in->how.entities, entity))
        return ls_fail_memory(err);
    return in->how.hear(in->how.context, vector, err);
}

/* Hearing of a row may take far longer than its vector did, so the progress is told here. */
static ls_status take_vectors(void *context, const ls_buffer *vectors, ls_error *err)
{
    passing *in = context;
    for (size_t at = 0; at < vectors->size / sizeof(float); at += in->width) {
        LS_TRY(take_row(in, in->next_row++, (const float *)vectors->data + at, err));
        const size_t done = in->chunk.first_row + in->next_row;
        if (done % ROWS_PER_REPORT == 0)
            LS_TRY(ls_tell_progress(in->how.data->progress, LS_STAGE_SCORING, done, in->chunk.total,
                                    err));
    }
    return LS_OK;
}

static ls_status run(passing *in, ls_spec *tower, ls_prediction_summary *summary, ls_error *err)
{
    json_t *description = NULL;
    LS_TRY(ls_describe_tower(tower->job, in->how.description, in->how.side, &description, err));
    ls_status status = ls_spec_parse(tower, description, err);
    json_decref(description);
    LS_TRY(status);
    ls_scorer scorer = in->how.scorer;
    scorer.spec = tower;
    scorer.progress = (ls_progress_hook){0};
    if (scorer.cache && !(scorer.cache = ls_plan_cache_create())) return ls_fail_memory(err);
    const ls_prediction_sink sink = {
        .begin = begin_chunk,
        .taker = {.take = keep_vectors, .emit = take_vectors, .context = in},
        .finds_kept = true};
    status = ls_predict_chunks(scorer, in->how.data, sink, summary, err);
    ls_plan_cache_destroy(scorer.cache);
    return status;
}

ls_status ls_run_tower(ls_tower_pass pass, ls_prediction_summary *summary, ls_error *err)
{
    /* The reader keeps the spelling of the columns that the job keeps. */
    ls_job job = *pass.scorer.spec->job;
    job.data.keep = join(own_columns(&job.data, pass.side), pass.kept);
    job.run.explain = false;
    ls_spec tower = {.job = &job};
    passing in = {.how = pass, .options = &job.data};
    const ls_status status = job.data.keep ? run(&in, &tower, summary, err) : ls_fail_memory(err);
    tower.job = NULL;
    ls_spec_release(&tower);
    ls_hash_set_release(&in.met);
    json_decref(in.shown);
    json_decref(in.distinguishing);
    json_decref(job.data.keep);
    return status;
}
