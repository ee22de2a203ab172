#include "train/training_rows.h"

#include <malloc.h>

#include "data/fit/noise.h"
#include "data/holdout/holdout.h"
#include "data/load/cache.h"
#include "data/schema/date_guess.h"
#include "distribute/runtime/local_data.h"
#include "distribute/runtime/loop.h"
#include "train/fingerprint.h"
#include "train/init_source.h"

/* More would tell no more, and slow each epoch. */
enum { MOST_HELD_BY_DEFAULT = 200000 };

static void order_rows(ls_training_rows *rows, size_t count)
{
    const ls_settings *job = rows->spec->settings;
    rows->order = (ls_row_order){.rows = {.list = NULL, .count = count},
                                 .batch_size = (size_t)ls_settings_int(job, "batch_size"),
                                 .seed = (uint64_t)ls_settings_int(job, "seed"),
                                 .shuffled = ls_settings_flag(job, "shuffle")};
}

static ls_status encode(ls_training_rows *rows, const ls_chunks *chunks, ls_split split,
                        ls_error *err)
{
    order_rows(rows, chunks->rows - split.count);
    if (chunks->cache && !(rows->cache = ls_cache_describe(chunks))) return ls_fail_memory(err);
    return ls_encoded_split(rows->spec, chunks, split, &rows->training, &rows->held, err);
}

static ls_status fit_spec(ls_spec *spec, ls_schema *schema, ls_error *err)
{
    LS_TRY(ls_spec_fit(spec, schema, err));
    /* A later run that spells out what was inferred is the same job. */
    const ls_head *head = spec->heads.list;
    if (spec->heads.count > 1) return LS_OK;
    if (!ls_settings_given(spec->settings, "task"))
        ls_settings_set(spec->settings, "task", ls_task_names[head->task]);
    if (head->label) ls_settings_set(spec->settings, "label", head->label);
    return ls_settings_check(spec->settings, err);
}

/* Later files without a header are read by these, with or without their labels. */
static ls_status remember_names(ls_settings *settings, const ls_table *table, ls_error *err)
{
    if (!table->headerless) return LS_OK;
    json_t *names = json_array();
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        names = ls_json_push(names, json_string(ls_table_column_at(table, i)->name));
    if (!names) return ls_fail_memory(err);
    ls_settings_set_json(settings, "names", names);
    json_decref(names);
    return ls_settings_check(settings, err);
}

static ls_status limit_held_rows(const ls_rows_request *request, size_t rows, ls_settings *job,
                                 ls_error *err)
{
    const double enough = MOST_HELD_BY_DEFAULT / (double)rows;
    if (!ls_settings_given(request->given, "validation") &&
        ls_settings_float(job, "validation") > enough)
        ls_settings_set_float(job, "validation", enough);
    return ls_settings_check(job, err);
}

static ls_status fit(ls_spec *spec, const ls_rows_request *request, ls_schema *schema,
                     ls_split *split, ls_training_rows *rows, ls_error *err)
{
    ls_settings *job = spec->settings;
    const ls_chunks kept = *request->chunks;
    *request->chunks = (ls_chunks){0};
    LS_TRY(kept.rows > 0 ? ls_schema_take(kept, job, schema, err)
                         : ls_schema_read(request->data, job, schema, err));
    const ls_table *metadata = ls_chunks_metadata(&schema->chunks);
    LS_TRY(limit_held_rows(request, schema->chunks.rows, job, err));
    LS_TRY(remember_names(job, metadata, err));
    const char *label = ls_json_text(json_array_get(schema->targets, 0), "label");
    const ls_holdout_view view = {.chunks = &schema->chunks,
                                  .sample = &schema->table,
                                  .fields = schema->fields,
                                  .count = schema->count,
                                  .label = ls_schema_field(schema, label)};
    LS_TRY(ls_holdout_plan(&view, job, split, err));
    LS_TRY(ls_schema_infer(schema, split, err));
    LS_TRY(fit_spec(spec, schema, err));
    if (spec->heads.count == 1 && spec->heads.list->task == LS_REGRESSION)
        LS_TRY(ls_estimate_noise(schema, view.label, &rows->noise, err));
    rows->schema = ls_schema_describe(schema);
    if (schema->given.count == 0)
        rows->fingerprints = ls_json_put(rows->fingerprints, "names", ls_column_names(metadata));
    if (!rows->schema || !rows->fingerprints) return ls_fail_memory(err);
    ls_schema_release_fields(schema);
    return encode(rows, &schema->chunks, *split, err);
}

static ls_status refuse_other_data(const ls_training_rows *rows, ls_error *err)
{
    ls_error_prefix(err, "%s holds a run on other data",
                    ls_settings_text(rows->spec->settings, "model_dir"));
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
        const ls_date_order given = ls_given_date_order(spec->settings);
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
static ls_status plan_for_new_rows(ls_spec *spec, const ls_chunks *chunks, ls_split *split,
                                   ls_error *err)
{
    json_t *heads = json_incref(spec->heads.description);
    ls_status status = ls_heads_fit_weights(chunks, spec->settings, heads, err);
    ls_heads_release(&spec->heads);
    if (status == LS_OK) status = ls_heads_parse(heads, &spec->heads, err);
    json_decref(heads);
    if (status != LS_OK || ls_settings_float(spec->settings, "validation") == 0) return status;

    ls_sample sample;
    status = ls_take_sample(chunks, spec->settings, ls_spec_filter(spec), NULL, &sample, err);
    ls_field *fields = status == LS_OK ? list_fields(spec, &sample.table.arena) : NULL;
    const size_t count = ls_dictionary_size(&spec->features.keys);
    if (status == LS_OK && !fields) status = ls_fail_memory(err);
    for (size_t i = 0; status == LS_OK && i < count; i++)
        if (fields[i].kind == LS_DATETIME && fields[i].date_order == LS_ORDER_UNKNOWN)
            status = ls_find_date_order(chunks, fields[i].name, &fields[i].date_order, err);
    if (status == LS_OK)
        status =
            ls_holdout_plan(&(ls_holdout_view){.chunks = chunks,
                                               .sample = &sample.table,
                                               .fields = fields,
                                               .count = count,
                                               .label = fields[count].name ? &fields[count] : NULL},
                            spec->settings, split, err);
    ls_table_release(&sample.table);
    return status;
}

static ls_status reload(const ls_rows_request *request, ls_chunks *chunks, ls_split *split,
                        ls_training_rows *rows, ls_error *err)
{
    ls_spec *spec = rows->spec;
    const json_t *before = json_object_get(request->stored, "data");
    *chunks = *request->chunks;
    *request->chunks = (ls_chunks){0};
    if (chunks->rows == 0)
        LS_TRY(ls_spec_load(spec, request->data, LS_ROWS_WITH_WEIGHT, chunks, err));
    const ls_status drawn = before ? ls_holdout_draw(chunks, spec->settings, split, err)
                                   : plan_for_new_rows(spec, chunks, split, err);
    if (drawn != LS_OK)
        return drawn == LS_BAD_DATA && before ? refuse_other_data(rows, err) : drawn;
    json_t *names = json_object_get(before, "names");
    const char *added = NULL;
    if (names) LS_TRY(ls_find_new_column(names, ls_chunks_metadata(chunks), &added, err));
    if (added) ls_error_set(err, LS_CONFLICT, "its data had no column '{column:%s}'", added);
    const ls_status status = added ? LS_BAD_DATA : encode(rows, chunks, *split, err);
    if (status != LS_OK)
        return status == LS_BAD_DATA && before ? refuse_other_data(rows, err) : status;
    if (names) rows->fingerprints = ls_json_put(rows->fingerprints, "names", json_incref(names));
    return rows->fingerprints ? LS_OK : ls_fail_memory(err);
}

static ls_status load(ls_spec *spec, const ls_rows_request *request, ls_training_rows *rows,
                      ls_error *err)
{
    ls_schema schema = {0};
    ls_split split = {0};
    const ls_status status = request->stored ? reload(request, &schema.chunks, &split, rows, err)
                                             : fit(spec, request, &schema, &split, rows, err);
    const bool large = schema.chunks.count > 1;
    if (status == LS_OK && ls_will_refit(spec->settings)) {
        *request->chunks = schema.chunks;
        schema.chunks = (ls_chunks){0};
    }
    ls_schema_release(&schema);
    ls_split_release(&split);
#ifdef __GLIBC__
    /* The heap would keep what the reading threads freed, and the weights would come on top. */
    if (large) (void)malloc_trim(0);
#endif

    return status;
}

bool ls_will_refit(const ls_settings *job)
{
    return ls_holdout_time(job) != NULL;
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
    LS_TRY(ls_local_data_for_scoring(cluster_ctx, spec->settings, data, &kept->data, err));
    return ls_spec_load(spec, kept->data.data, LS_ROWS_WITH_WEIGHT, &kept->chunks, err);
}

ls_status ls_load_scored_rows(const ls_spec *spec, const ls_cluster_context *cluster_ctx,
                              const ls_data *data, ls_kept_rows *kept, ls_encoded *dataset,
                              ls_error *err)
{
    *dataset = (ls_encoded){0};
    ls_status status = read_scored_rows(spec, cluster_ctx, data, kept, err);
    if (status == LS_OK)
        status = ls_encoded_encode(spec, &kept->chunks, (ls_shuffle){0}, dataset, err);
    if (status != LS_OK || !ls_will_refit(spec->settings)) ls_kept_rows_release(kept);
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
                           request->validation ? NULL : rows->validation, err));
    if (request->validation) LS_TRY(add_fingerprint(rows, sets[1], &rows->held, NULL, err));
    const json_t *before = json_object_get(request->stored, "data");
    for (size_t i = 0; before && i < LS_COUNT(sets); i++)
        if (ls_fingerprints_differ(sets[i], json_object_get(before, sets[i]),
                                   json_object_get(rows->fingerprints, sets[i]), err))
            return refuse_other_data(rows, err);
    return LS_OK;
}

static ls_status encode_batch(void *context, const ls_data *batch, size_t first, ls_error *err)
{
    const ls_training_rows *rows = context;
    return ls_encoded_fill(rows->spec, batch, &rows->training.examples, first, err);
}

static ls_status open_infeed(ls_training_rows *rows, const ls_cluster_context *cluster_ctx,
                             const ls_data *data, ls_error *err)
{
    const ls_spec *spec = rows->spec;
    ls_examples *examples = &rows->training.examples;
    order_rows(rows, 0);
    LS_TRY(ls_examples_lay_out(ls_spec_recipe(spec), NULL, examples, err));
    const size_t batch_size = rows->order.batch_size,
                 slots = ls_queue_slots(batch_size * examples->record_size);
    ls_supply *supplies = LS_NEW(&examples->arena, ls_supply, slots);
    LS_TRY(ls_examples_allocate(examples, slots * batch_size, err));
    const ls_input_source source = {.data = data,
                                    .placement = cluster_ctx->placement,
                                    .mode = cluster_ctx->placement->training_input,
                                    .batch_size = batch_size,
                                    .comm = cluster_ctx->comm};
    rows->infeed = (ls_infeed){.source = source,
                               .encode = encode_batch,
                               .context = rows,
                               .slots = slots,
                               .supplies = supplies,
                               .records = examples->records,
                               .record_size = examples->record_size};
    return LS_OK;
}

ls_status ls_training_rows_open(ls_spec *spec, const ls_rows_request *request,
                                ls_training_rows *rows, ls_error *err)
{
    const ls_cluster_context *cluster_ctx = request->cluster_ctx;
    const ls_data *data = request->data;
    const json_t *stored = request->stored;
    *rows = (ls_training_rows){.spec = spec, .noise = 1, .fingerprints = json_object()};
    if (!rows->fingerprints) return ls_fail_memory(err);
    const bool was_streamed = !json_object_get(json_object_get(stored, "data"), "training");
    if (stored && !ls_takes_new_rows(stored) && was_streamed != (data->input_fn != NULL)) {
        ls_error_set(err, LS_CONFLICT, "its rows %s from an input_fn",
                     was_streamed ? "came" : "did not come");
        return refuse_other_data(rows, err);
    }
    if (stored && ls_takes_new_rows(stored))
        LS_TRY(ls_heads_fit_weights(NULL, spec->settings, json_object_get(stored, "heads"), err));
    if (stored) LS_TRY(ls_spec_parse(spec, stored, err));
    if (data->input_fn) {
        if (!stored) LS_TRY(fit_spec(spec, NULL, err));
        return open_infeed(rows, cluster_ctx, data, err);
    }
    LS_TRY(load(spec, request, rows, err));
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
    json_decref(rows->cache);
    json_decref(rows->fingerprints);
    ls_examples_release(&rows->held.examples);
    ls_examples_release(&rows->training.examples);
    json_decref(rows->schema);
    *rows = (ls_training_rows){0};
}
