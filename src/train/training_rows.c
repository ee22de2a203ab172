#include "train/training_rows.h"

#include <malloc.h>
#include <stdlib.h>

#include "data/encode/queries.h"
#include "data/fit/fit_label_means.h"
#include "data/fit/noise.h"
#include "data/holdout/holdout.h"
#include "data/load/cache.h"
#include "data/schema/date_guess.h"
#include "distribute/runtime/joint_reading.h"
#include "distribute/runtime/loop.h"
#include "model/towers.h"
#include "train/retraining.h"

/* What the scan leaves for the job and for the encoding. */
typedef struct scan {
    ls_schema schema; /* of a stored model, only the chunks */
    ls_split split;
    ls_folds folds;      /* in place of the split */
    ls_folds parts;      /* for label means without folds */
    ls_data_facts facts; /* it owns their JSON */
    ls_novelty novelty;  /* of the rows, to a model that the run starts from */
} scan;

static ls_run_rows run_rows_of(const ls_job *job, const scan *found)
{
    return (ls_run_rows){.chunks = &found->schema.chunks,
                         .budget = &job->data.budget,
                         .split = &found->split,
                         .folds = &found->folds};
}

static ls_holdout_options holdout_of(const ls_job *job, double share)
{
    return (ls_holdout_options){
        .data = &job->data, .share = share, .seed = job->run.seed, .plan = job->validation.holdout};
}

/* Folds are dealt by the plan that a hold-out of one fold's size would have. */
static double share_to_plan_for(const ls_job *job, double share)
{
    return ls_cross_validates(job) ? 1 / (double)job->validation.folds : share;
}

/* Label means by time go on by time, which takes a plan even if no rows are held out. */
static bool plans_only_for_means(const ls_rows_request *request, const ls_holdout_options *how)
{
    return how->share == 0 && !how->plan && ls_starts_from_means_by_time(request->inputs);
}

static ls_status plan_holdout(const ls_rows_request *request, const ls_holdout_view *view,
                              ls_holdout_options how, scan *found, ls_error *err)
{
    const bool only_plan = plans_only_for_means(request, &how);
    if (only_plan) how.share = 0.1;
    const ls_status status = ls_holdout_plan(view, &how, &found->split, &found->facts.holdout, err);
    if (!only_plan) return status;
    ls_split_release(&found->split);
    return status == LS_BAD_DATA ? LS_OK : status;
}

static json_t *plan_of(const ls_job *job, const scan *found)
{
    return found->facts.holdout ? found->facts.holdout : job->validation.holdout;
}

/* In place of the hold-out. Folds that nobody asked for give way to it if the rows are too few. */
static ls_status deal_folds(const ls_job *job, size_t count, scan *found, ls_error *err)
{
    if (count < 2) return LS_OK;
    ls_holdout_options how = holdout_of(job, 0);
    how.plan = plan_of(job, found);
    const ls_status status = ls_folds_deal(&found->schema.chunks, &how, count, &found->folds, err);
    if (status == LS_OK) {
        ls_split_release(&found->split);
        found->facts.folds = count;
    } else if (status == LS_BAD_DATA && !ls_cross_validates(job)) {
        ls_folds_release(&found->folds);
        return LS_OK;
    }
    return status;
}

/* Rows in the order of time keep their hold-out, as only the refit that follows it learns from the
 * latest. */
static ls_status choose_folds(const ls_rows_request *request, const ls_spec *spec, size_t columns,
                              bool has_arrays, scan *found, ls_error *err)
{
    const ls_job *job = spec->job;
    LS_TRY(ls_judge_novelty(request->inputs, run_rows_of(job, found), &found->novelty, err));
    if (job->validation.folds > 0) return deal_folds(job, job->validation.folds, found, err);
    if (spec->custom.build || has_arrays || ls_json_text(plan_of(job, found), "time")) return LS_OK;
    const ls_folded_table table = {.rows = found->schema.chunks.rows,
                                   .columns = columns,
                                   .comes_again = found->novelty == LS_COUNTED_ROWS};
    return deal_folds(job, ls_job_usual_folds(job, request->inputs, table), found, err);
}

static ls_status choose_folds_for_schema(const ls_rows_request *request, const ls_spec *spec,
                                         scan *found, ls_error *err)
{
    const ls_schema *schema = &found->schema;
    size_t columns = 0;
    bool has_arrays = false;
    for (const ls_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        has_arrays |= ls_is_input(field) && field->kind == LS_NUMERIC && field->values->width > 1;
        columns += ls_is_input(field);
    }
    return choose_folds(request, spec, columns, has_arrays, found, err);
}

/* Rows that are validated by time have no folds, but can have label means. The network could not
 * learn to use those if the times were few, or if most rows had the same. */
static ls_status choose_means_by_time(const ls_rows_request *request, ls_spec *spec, scan *found,
                                      ls_error *err)
{
    const ls_job *job = spec->job;
    const ls_chunks *chunks = &found->schema.chunks;
    ls_holdout_options how = holdout_of(job, 0);
    how.plan = plan_of(job, found);
    if (!ls_json_text(how.plan, "time") || job->validation.folds > 0 || job->data.compat ||
        ls_has_sides(&job->data) ||
        (request->inputs->warm && !ls_starts_from_means_by_time(request->inputs)))
        return LS_OK;
    ls_folds parts;
    const ls_status status = ls_parts_deal(chunks, &how, &parts, err);
    spec->means_by_time = status == LS_OK;
    for (size_t part = 0; part < ls_part_count(&parts); part++)
        spec->means_by_time &= 2 * parts.part_rows[part] <= chunks->rows;
    ls_folds_release(&parts);
    return status == LS_BAD_DATA ? LS_OK : status;
}

static ls_status resolve(const ls_rows_request *request, ls_data_facts facts,
                         ls_training_rows *rows, ls_error *err)
{
    ls_spec *spec = rows->spec;
    if (!request->inputs->stored && spec->heads.count == 1) {
        facts.task = ls_task_names[spec->heads.list->task];
        facts.label = spec->heads.list->label;
    }
    ls_job_inputs inputs = *request->inputs;
    inputs.facts = &facts;
    rows->scan_job = spec->job;
    LS_TRY(ls_job_resolve(&inputs, &spec->job, err));
    rows->order = ls_job_row_order(spec->job, facts.training_rows);
    if (inputs.streamed && ls_retrieves(spec))
        return ls_refuse(err, "the task retrieval counts each item's rows in advance, so it takes "
                              "files or a frame, and no input_fn");
    return ls_check_towers(spec, err);
}

static json_t *list_names(const ls_table *table)
{
    json_t *names = json_array();
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        names = ls_json_push(names, json_string(ls_table_column_at(table, i)->name));
    return names;
}

static double categorical_share(const ls_schema *schema)
{
    size_t inputs = 0, categories = 0;
    for (const ls_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        inputs += ls_is_input(field);
        categories += ls_is_input(field) && field->kind == LS_CATEGORICAL;
    }
    return (double)categories / (double)ls_max(inputs, 1);
}

static ls_status fit(const ls_rows_request *request, scan *found, ls_training_rows *rows,
                     ls_error *err)
{
    ls_spec *spec = rows->spec;
    ls_schema *schema = &found->schema;
    ls_data_facts *facts = &found->facts;
    const ls_chunks kept = *request->chunks;
    *request->chunks = (ls_chunks){0};
    LS_TRY(kept.rows > 0 ? ls_schema_take(kept, &spec->job->data, schema, err)
                         : ls_schema_read(request->data, &spec->job->data, schema, err));
    const ls_table *metadata = ls_chunks_metadata(&schema->chunks);
    if (metadata->headerless && !(facts->names = list_names(metadata))) return ls_fail_memory(err);
    const char *label = ls_json_text(json_array_get(schema->targets, 0), "label");
    const ls_holdout_view view = {.chunks = &schema->chunks,
                                  .sample = &schema->table,
                                  .fields = schema->fields,
                                  .count = schema->count,
                                  .label = ls_schema_field(schema, label)};
    const ls_holdout_options how = holdout_of(
        spec->job, share_to_plan_for(spec->job, ls_job_held_share(spec->job, schema->chunks.rows)));
    LS_TRY(plan_holdout(request, &view, how, found, err));
    LS_TRY(choose_folds_for_schema(request, spec, found, err));
    if (!spec->custom.build && ls_may_add_label_means(schema)) {
        LS_TRY(choose_means_by_time(request, spec, found, err));
        schema->wants_label_means = facts->folds > 0 || spec->means_by_time;
    }
    LS_TRY(ls_schema_infer(schema, &found->split, err));
    LS_TRY(ls_spec_fit(spec, schema, facts->folds > 0 ? &found->folds : NULL, request->inputs->warm,
                       err));
    if (spec->heads.count == 1 && spec->heads.list->task == LS_REGRESSION)
        LS_TRY(ls_estimate_noise(schema, view.label, &facts->noise, err));
    facts->categorical_share = categorical_share(schema);
    facts->is_table = !spec->custom.build;
    for (size_t i = 0; i < spec->features.transform_count; i++)
        facts->is_table &= spec->features.transforms[i].width <= 1;
    rows->schema = ls_schema_describe(schema);
    if (schema->given.count == 0)
        rows->fingerprints = ls_json_put(rows->fingerprints, "names", ls_column_names(metadata));
    ls_schema_release_fields(schema);
    return rows->schema && rows->fingerprints ? LS_OK : ls_fail_memory(err);
}

static ls_status refuse_other_data(const ls_rows_request *request, ls_error *err)
{
    if (request->inputs->directory)
        ls_error_prefix(err, "{file:%s} holds a run on other data", request->inputs->directory);
    ls_error_append(err, "; to train on this data, give --overwrite, or use a new --model-dir, "
                         "with --continue-from to "
                         "keep what was learnt");
    if (err) err->status = LS_CONFLICT;
    return LS_CONFLICT;
}

/* The model's columns as a schema would have them, and then its first label. */
static ls_field *list_fields(const ls_spec *spec, ls_arena *arena)
{
    const ls_features *features = &spec->features;
    const size_t count = ls_dictionary_size(&features->keys);
    ls_field *fields = LS_NEW(arena, ls_field, count + 1);
    if (!fields) return NULL;
    for (size_t i = 0; i < count; i++)
        fields[i] =
            (ls_field){.name = ls_dictionary_at(&features->keys, i).bytes,
                       .kind = ls_use_at(features, i)->as_text ? LS_CATEGORICAL : LS_NUMERIC,
                       .list = ls_use_at(features, i)->list};
    for (size_t i = 0; i < features->transform_count; i++) {
        const ls_transform *transform = &features->transforms[i];
        const ls_date_order given = spec->job->data.date_order;
        if (transform->date_part == LS_NO_DATE) continue;
        fields[transform->key_number].kind = LS_DATETIME;
        fields[transform->key_number].date_order =
            given != LS_ORDER_UNKNOWN ? given : transform->date_style.order;
    }
    fields[count] =
        (ls_field){.name = spec->heads.list->label,
                   .kind = spec->heads.list->numeric_label ? LS_NUMERIC : LS_CATEGORICAL,
                   .target = json_array_get(spec->heads.description, 0)};
    return fields;
}

/* A continued model keeps its columns, but the hold-out and the weights' unit go with the rows. */
static ls_status plan_for_new_rows(const ls_rows_request *request, ls_spec *spec,
                                   const ls_holdout_options *how, scan *found, ls_error *err)
{
    const ls_chunks *chunks = &found->schema.chunks;
    json_t *heads = json_incref(spec->heads.description);
    ls_status status = ls_heads_fit_weights(chunks, how->data, heads, err);
    ls_heads_release(&spec->heads);
    if (status == LS_OK) status = ls_heads_parse(heads, &spec->heads, err);
    json_decref(heads);
    if (status != LS_OK || (how->share == 0 && !plans_only_for_means(request, how))) return status;

    ls_sample sample;
    status = ls_take_sample(chunks, how->data, ls_spec_filter(spec), NULL, &sample, err);
    ls_field *fields = status == LS_OK ? list_fields(spec, &sample.table.arena) : NULL;
    const size_t count = ls_dictionary_size(&spec->features.keys);
    if (status == LS_OK && !fields) status = ls_fail_memory(err);
    for (size_t i = 0; status == LS_OK && i < count; i++)
        if (fields[i].kind == LS_DATETIME && fields[i].date_order == LS_ORDER_UNKNOWN)
            status = ls_find_date_order(chunks, fields[i].name, &fields[i].date_order, err);
    if (status == LS_OK)
        status =
            plan_holdout(request,
                         &(ls_holdout_view){.chunks = chunks,
                                            .sample = &sample.table,
                                            .fields = fields,
                                            .count = count,
                                            .label = fields[count].name ? &fields[count] : NULL},
                         *how, found, err);
    ls_table_release(&sample.table);
    return status;
}

static ls_status reload(const ls_rows_request *request, scan *found, ls_training_rows *rows,
                        ls_error *err)
{
    ls_spec *spec = rows->spec;
    ls_chunks *chunks = &found->schema.chunks;
    const json_t *before = json_object_get(request->inputs->stored, "data");
    *chunks = *request->chunks;
    *request->chunks = (ls_chunks){0};
    if (chunks->rows == 0)
        LS_TRY(ls_spec_load(spec, request->data, LS_ROWS_WITH_WEIGHT, chunks, err));
    const ls_job *job = spec->job;
    const size_t folds = job->validation.folds;
    if (ls_cross_validates(job) && folds != spec->features.fold_count)
        return ls_refuse(
            err, "the model has %zu fold%s, so it cannot go on with --folds %zu; leave that out",
            spec->features.fold_count, spec->features.fold_count == 1 ? "" : "s", folds);
    const ls_holdout_options how = holdout_of(job, share_to_plan_for(job, job->validation.share));
    if (!before) {
        LS_TRY(plan_for_new_rows(request, spec, &how, found, err));
        LS_TRY(choose_folds(request, spec, ls_dictionary_size(&spec->features.keys), false, found,
                            err));
        if (!ls_job_grows_vocabularies(job)) return LS_OK;
        return ls_grow_continued(spec, chunks, &found->split, &rows->earlier, err);
    }
    spec->retraining = json_incref(json_object_get(before, "retraining"));
    spec->means_by_time = json_is_true(json_object_get(before, "means_by_time"));
    const ls_status drawn = ls_cross_validates(job)
                                ? deal_folds(job, folds, found, err)
                                : ls_holdout_draw(chunks, &how, &found->split, err);
    if (drawn != LS_OK) return drawn == LS_BAD_DATA ? refuse_other_data(request, err) : drawn;
    json_t *names = json_object_get(before, "names");
    if (!names) return LS_OK;
    const char *added = NULL;
    LS_TRY(ls_find_new_column(names, ls_chunks_metadata(chunks), &added, err));
    if (added) {
        ls_error_set(err, LS_CONFLICT, "its data had no column '{column:%s}'", added);
        return refuse_other_data(request, err);
    }
    rows->fingerprints = ls_json_put(rows->fingerprints, "names", json_incref(names));
    return rows->fingerprints ? LS_OK : ls_fail_memory(err);
}

static ls_status keep_rows_to_rank(const ls_spec *spec, const scan *found, ls_table *out,
                                   ls_error *err)
{
    enum { MOST_ROWS = 4096 };
    const ls_chunks *chunks = &found->schema.chunks;
    const ls_folds *folds = &found->folds;
    ls_rows held = {.list = found->split.held, .count = found->split.count};
    ls_arena arena = {0};
    uint32_t *list = folds->count > 0 ? LS_NEW(&arena, uint32_t, chunks->rows) : NULL;
    if (list) held = (ls_rows){.list = list};
    for (size_t row = 0; list && row < chunks->rows; row++)
        if (ls_fold_validates(folds, folds->count - 1, folds->parts[row]))
            list[held.count++] = (uint32_t)row;
    ls_status status = ls_arena_check(&arena, err);
    if (status == LS_OK)
        status = ls_copy_some_rows(chunks, &spec->job->data, ls_spec_filter(spec),
                                   held.count > 0 ? held : (ls_rows){.count = chunks->rows},
                                   MOST_ROWS, out, err);
    ls_arena_release(&arena);
    return status;
}

static ls_status encode(scan *found, ls_training_rows *rows, ls_error *err)
{
    const ls_spec *spec = rows->spec;
    const ls_chunks *chunks = &found->schema.chunks;
    if (found->folds.count > 0) {
        LS_TRY(
            ls_mean_rows_open(spec, &found->folds, chunks->rows, &found->split, &rows->means, err));
        return ls_fold_rows_encode(spec, chunks, &rows->means, &rows->training, &rows->held,
                                   &rows->folds, err);
    }
    ls_recipe recipe = ls_spec_recipe(spec);
    if (ls_feeds_label_means(spec)) {
        LS_TRY(ls_deal_for_label_means(spec, chunks, &found->parts, err));
        LS_TRY(
            ls_mean_rows_open(spec, &found->parts, chunks->rows, &found->split, &rows->means, err));
        recipe = rows->means.recipe;
    }
    return ls_encoded_split(spec, chunks, recipe, found->split, &rows->training, &rows->held, err);
}

/* A run that resumes cannot work these out again, as the old model may have gone. */
static ls_status note_retraining(const ls_rows_request *request, const scan *found,
                                 ls_training_rows *rows, ls_error *err)
{
    static const char learnt_key[] = "holds_out_learnt_rows";
    ls_spec *spec = rows->spec;
    const json_t *before = json_object_get(request->inputs->stored, "data");
    rows->holds_out_learnt_rows = json_is_true(json_object_get(before, learnt_key));
    if (!before)
        LS_TRY(ls_plan_retraining(spec, request->inputs, run_rows_of(spec->job, found),
                                  found->novelty, &rows->holds_out_learnt_rows, err));
    if (spec->retraining)
        rows->fingerprints =
            ls_json_put(rows->fingerprints, "retraining", json_incref(spec->retraining));
    if (spec->means_by_time)
        rows->fingerprints = ls_json_put(rows->fingerprints, "means_by_time", json_true());
    if (rows->holds_out_learnt_rows)
        rows->fingerprints = ls_json_put(rows->fingerprints, learnt_key, json_true());
    return rows->fingerprints ? LS_OK : ls_fail_memory(err);
}

static ls_status scan_and_encode(const ls_rows_request *request, scan *found,
                                 ls_training_rows *rows, ls_error *err)
{
    const json_t *stored = request->inputs->stored;
    const ls_chunks *chunks = &found->schema.chunks;
    LS_TRY((stored ? reload : fit)(request, found, rows, err));
    found->facts.rows = chunks->rows;
    found->facts.training_rows = chunks->rows - found->split.count;
    LS_TRY(resolve(request, found->facts, rows, err));
    if (chunks->cache && !(rows->cache = ls_cache_describe(chunks))) return ls_fail_memory(err);
    LS_TRY(note_retraining(request, found, rows, err));
    const ls_status status = encode(found, rows, err);
    if (status == LS_OK && rows->spec->job->run.importance)
        return keep_rows_to_rank(rows->spec, found, &rows->ranked, err);
    return status == LS_BAD_DATA && json_object_get(stored, "data")
               ? refuse_other_data(request, err)
               : status;
}

/* The one place that decides with whom a worker reads. */
static ls_status begin_reading(const ls_cluster_context *cluster_ctx, const ls_data *data,
                               ls_joint_reading *reading, ls_error *err)
{
    return ls_joint_reading_begin(cluster_ctx->comm, data, reading, err);
}

static ls_status load(const ls_rows_request *request, ls_training_rows *rows, ls_error *err)
{
    scan found = {.facts.noise = 1};
    ls_joint_reading reading;
    ls_status status = begin_reading(request->cluster_ctx, request->data, &reading, err);
    ls_rows_request joint = *request;
    joint.data = reading.data;
    if (status == LS_OK) status = scan_and_encode(&joint, &found, rows, err);
    status = ls_joint_reading_end(&reading, status, &found.schema.chunks, err);
    const bool large = found.schema.chunks.count > 1;
    if (status == LS_OK && ls_will_refit(rows->spec->job)) {
        *request->chunks = found.schema.chunks;
        found.schema.chunks = (ls_chunks){0};
    }
    ls_schema_release(&found.schema);
    ls_split_release(&found.split);
    ls_folds_release(&found.folds);
    ls_folds_release(&found.parts);
    json_decref(found.facts.names);
    json_decref(found.facts.holdout);
#ifdef __GLIBC__
    /* The heap would keep what the reading threads freed, and the weights would come on top. */
    if (large) (void)malloc_trim(0);
#endif

    return status;
}

static ls_status order_by_query(ls_training_rows *rows, ls_error *err)
{
    const ls_spec *spec = rows->spec;
    if (spec->heads.query_feed == 0) return LS_OK;
    LS_TRY(ls_sort_by_query(&rows->training.examples,
                            spec->features.transform_count + spec->heads.query_feed,
                            &spec->job->data.budget, &rows->by_query, err));
    rows->order.by_query = rows->by_query;
    return LS_OK;
}

void ls_kept_rows_release(ls_kept_rows *rows)
{
    ls_chunks_release(&rows->chunks);
    ls_local_data_release(&rows->data);
    *rows = (ls_kept_rows){0};
}

static ls_status read_scored_rows(const ls_spec *spec, const ls_cluster_context *cluster_ctx,
                                  const ls_data *data, ls_kept_rows *kept, ls_error *err)
{
    if (kept->chunks.rows > 0) return LS_OK;
    LS_TRY(ls_local_data_for_scoring(cluster_ctx, &spec->job->data, data, &kept->data, err));
    ls_joint_reading reading;
    ls_status status = begin_reading(cluster_ctx, kept->data.data, &reading, err);
    if (status == LS_OK)
        status = ls_spec_load(spec, reading.data, LS_ROWS_WITH_WEIGHT, &kept->chunks, err);
    return ls_joint_reading_end(&reading, status, &kept->chunks, err);
}

ls_status ls_load_scored_rows(const ls_spec *spec, const ls_cluster_context *cluster_ctx,
                              const ls_data *data, ls_kept_rows *kept, ls_encoded *dataset,
                              ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_status status = read_scored_rows(spec, cluster_ctx, data, kept, err);
    if (status == LS_OK) status = ls_encoded_encode(spec, &kept->chunks, dataset, err);
    if (status != LS_OK || !ls_will_refit(spec->job)) ls_kept_rows_release(kept);
    return status;
}

static ls_status add_fingerprint(ls_training_rows *rows, const char *name, const ls_encoded *first,
                                 const ls_encoded *second, ls_error *err)
{
    json_t *fingerprint = NULL;
    LS_TRY(ls_fingerprint(rows->spec, &first->examples, second ? &second->examples : NULL,
                          &fingerprint, err));
    rows->fingerprints = ls_json_put(rows->fingerprints, name, fingerprint);
    return rows->fingerprints ? LS_OK : ls_fail_memory(err);
}

static ls_status take_fingerprints(const ls_rows_request *request, ls_training_rows *rows,
                                   ls_error *err)
{
    static const char *const sets[] = {"training", "validation"};
    LS_TRY(add_fingerprint(rows, sets[0], &rows->training,
                           request->validation || rows->folds.count > 0 ? NULL : rows->validation,
                           err));
    if (request->validation) LS_TRY(add_fingerprint(rows, sets[1], &rows->held, NULL, err));
    const json_t *before = json_object_get(request->inputs->stored, "data");
    for (size_t i = 0; before && i < LS_COUNT(sets); i++)
        if (ls_fingerprints_differ(sets[i], json_object_get(before, sets[i]),
                                   json_object_get(rows->fingerprints, sets[i]), err))
            return refuse_other_data(request, err);
    return LS_OK;
}

static ls_status make_slots(ls_training_rows *rows, ls_error *err)
{
    ls_examples *examples = &rows->training.examples;
    LS_TRY(ls_examples_lay_out(ls_spec_recipe(rows->spec), NULL, examples, err));
    rows->slots = ls_queue_slots(rows->order.batch_size * examples->record_size);
    return ls_examples_allocate(examples, rows->slots * rows->order.batch_size, err);
}

ls_status ls_training_rows_open(ls_spec *spec, const ls_rows_request *request,
                                ls_training_rows *rows, ls_error *err)
{
    const ls_cluster_context *cluster_ctx = request->cluster_ctx;
    const ls_data *data = request->data;
    const json_t *stored = request->inputs->stored;
    *rows = (ls_training_rows){.spec = spec, .fingerprints = json_object()};
    if (!rows->fingerprints) return ls_fail_memory(err);
    const bool was_streamed = !json_object_get(json_object_get(stored, "data"), "training");
    if (stored && !ls_takes_new_rows(stored) && was_streamed != (data->input_fn != NULL)) {
        ls_error_set(err, LS_CONFLICT, "its rows %s from an input_fn",
                     was_streamed ? "came" : "did not come");
        return refuse_other_data(request, err);
    }
    if (stored && ls_takes_new_rows(stored))
        LS_TRY(ls_heads_fit_weights(NULL, &spec->job->data, json_object_get(stored, "heads"), err));
    if (stored) LS_TRY(ls_spec_parse(spec, stored, err));
    if (data->input_fn) {
        if (!stored) LS_TRY(ls_spec_fit(spec, NULL, NULL, NULL, err));
        LS_TRY(resolve(request, (ls_data_facts){0}, rows, err));
        return make_slots(rows, err);
    }
    LS_TRY(load(request, rows, err));
    LS_TRY(order_by_query(rows, err));
    if (request->validation)
        LS_TRY(ls_load_scored_rows(spec, cluster_ctx, request->validation, &(ls_kept_rows){0},
                                   &rows->held, err));
    if (rows->held.examples.rows > 0) rows->validation = &rows->held;
    if (rows->held.weightless && spec->heads.count == 1)
        return ls_fail(err, LS_BAD_DATA,
                       "every validation row has weight 0; raise --validation, or give --epochs");
    LS_TRY(take_fingerprints(request, rows, err));
    if (!cluster_ctx->comm) return LS_OK;
    json_t *facts = ls_fingerprint_facts(json_object(), "training",
                                         json_object_get(rows->fingerprints, "training"));
    facts = ls_fingerprint_facts(facts, "validation",
                                 json_object_get(rows->fingerprints, "validation"));
    facts =
        ls_json_put(facts, "the description of the label", json_incref(spec->heads.description));
    return ls_comm_agree(cluster_ctx->comm, facts, err);
}

void ls_training_rows_release(ls_training_rows *rows)
{
    ls_table_release(&rows->ranked);
    free(rows->by_query);
    json_decref(rows->cache);
    json_decref(rows->fingerprints);
    ls_fold_rows_release(&rows->folds);
    ls_arena_release(&rows->means.arena);
    ls_features_release(&rows->earlier);
    ls_examples_release(&rows->held.examples);
    ls_examples_release(&rows->training.examples);
    json_decref(rows->schema);
    ls_job_destroy(rows->scan_job);
    *rows = (ls_training_rows){0};
}
