#include "estimator/training_rows.h"

#include <stdlib.h>

#include "distribute/local_data.h"
#include "distribute/loop.h"
#include "estimator/fingerprint.h"
#include "estimator/origin.h"

static ls_status split(ls_training_rows *rows, size_t count, ls_error *err)
{
    const ls_settings *job = rows->spec->settings;
    const double fraction = ls_settings_float(job, "validation");
    rows->order = (ls_row_order){{NULL, count},
                                 (size_t)ls_settings_int(job, "batch_size"),
                                 (uint64_t)ls_settings_int(job, "seed"),
                                 ls_settings_flag(job, "shuffle")};
    if (fraction == 0 || count < 2) return LS_OK;
    const size_t held_out = ls_min(ls_max((size_t)(fraction * (double)count + 0.5), 1), count - 1);
    rows->split = malloc(count * sizeof *rows->split);
    if (!rows->split) return ls_fail_memory(err);
    ls_split_rows(count, held_out, rows->order.seed, rows->split);
    rows->order.rows = (ls_rows){rows->split, count - held_out};
    rows->validation = &rows->training;
    rows->validation_rows = (ls_rows){rows->split + (count - held_out), held_out};
    return LS_OK;
}

static ls_status fit_spec(ls_spec *spec, ls_schema *schema, ls_rows rows, ls_error *err)
{
    LS_TRY(ls_spec_fit(spec, schema, rows, err));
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

static ls_status fit(ls_spec *spec, ls_training_rows *rows, ls_schema *schema, const ls_data *data,
                     ls_error *err)
{
    LS_TRY(ls_schema_infer(data, spec->settings, schema, err));
    LS_TRY(remember_names(spec->settings, &schema->table, err));
    LS_TRY(split(rows, schema->table.rows, err));
    LS_TRY(fit_spec(spec, schema, rows->order.rows, err));
    rows->schema = ls_schema_describe(schema);
    if (schema->given.count == 0)
        rows->fingerprints =
            ls_json_put(rows->fingerprints, "names", ls_column_names(&schema->table));
    if (!rows->schema || !rows->fingerprints) return ls_fail_memory(err);
    return ls_encoded_encode(spec, &schema->table, (ls_shuffle){0}, &rows->training, err);
}

static ls_status refuse_other_data(const ls_training_rows *rows, ls_error *err)
{
    ls_error_prefix(err, "%s holds a run on other data",
                    ls_settings_text(rows->spec->settings, "model_dir"));
    ls_error_append(err, "; to train on this data, use a new --model-dir, with --continue-from to "
                         "keep what was learnt");
    if (err) err->status = LS_CONFLICT;
    return LS_CONFLICT;
}

static ls_status reload(ls_training_rows *rows, ls_table *table, const ls_data *data,
                        const json_t *before, ls_error *err)
{
    LS_TRY(ls_spec_load(rows->spec, data, table, err));
    json_t *names = json_object_get(before, "names");
    const char *added = names ? ls_new_column(names, table) : NULL;
    if (added) ls_error_set(err, LS_CONFLICT, "its data had no column '%s'", added);
    const ls_status status =
        added ? LS_BAD_DATA
              : ls_encoded_encode(rows->spec, table, (ls_shuffle){0}, &rows->training, err);
    if (status != LS_OK)
        return status == LS_BAD_DATA && before ? refuse_other_data(rows, err) : status;
    if (names) rows->fingerprints = ls_json_put(rows->fingerprints, "names", json_incref(names));
    return rows->fingerprints ? split(rows, table->rows, err) : ls_fail_memory(err);
}

static ls_status load(ls_spec *spec, ls_training_rows *rows, const ls_data *data,
                      const json_t *stored, ls_error *err)
{
    ls_schema schema = {0};
    const ls_status status =
        stored ? reload(rows, &schema.table, data, json_object_get(stored, "data"), err)
               : fit(spec, rows, &schema, data, err);
    ls_schema_release(&schema);
    return status;
}

ls_status ls_load_scored_rows(const ls_spec *spec, const ls_presence *presence, const ls_data *data,
                              ls_encoded *dataset, ls_error *err)
{
    ls_local_data local;
    ls_status status = ls_local_data_for_scoring(presence, spec->settings, data, &local, err);
    if (status == LS_OK) status = ls_encoded_load(spec, local.data, dataset, err);
    ls_local_data_release(&local);
    return status;
}

static ls_status load_validation(ls_training_rows *rows, const ls_presence *presence,
                                 const ls_data *data, ls_error *err)
{
    const ls_status status =
        ls_load_scored_rows(rows->spec, presence, data, &rows->separate_validation, err);
    rows->validation = &rows->separate_validation;
    rows->validation_rows = (ls_rows){NULL, rows->validation->examples.rows};
    return status;
}

static ls_status check_validation_weight(const ls_training_rows *rows, ls_error *err)
{
    if (!rows->validation ||
        !ls_weightless_head(rows->spec, rows->validation, rows->validation_rows))
        return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "every validation row has weight 0; raise --validation, or give --epochs");
}

static ls_status take_fingerprints(ls_training_rows *rows, const json_t *stored, ls_error *err)
{
    static const char *const sets[] = {"training", "validation"};
    json_t **now = &rows->fingerprints;
    *now = ls_json_put(*now, sets[0], ls_fingerprint(rows->spec, &rows->training));
    if (rows->validation == &rows->separate_validation)
        *now = ls_json_put(*now, sets[1], ls_fingerprint(rows->spec, rows->validation));
    if (!*now) return ls_fail_memory(err);
    const json_t *before = json_object_get(stored, "data");
    for (size_t i = 0; before && i < LS_COUNT(sets); i++)
        if (ls_fingerprints_differ(sets[i], json_object_get(before, sets[i]),
                                   json_object_get(*now, sets[i]), err))
            return refuse_other_data(rows, err);
    return LS_OK;
}

static ls_status encode_batch(void *context, const ls_data *batch, size_t first, ls_error *err)
{
    const ls_training_rows *rows = context;
    return ls_encoded_fill(rows->spec, batch, &rows->training.examples, first, err);
}

static ls_status open_infeed(ls_training_rows *rows, const ls_presence *presence,
                             const ls_data *data, ls_error *err)
{
    const ls_spec *spec = rows->spec;
    ls_examples *examples = &rows->training.examples;
    LS_TRY(split(rows, 0, err));
    LS_TRY(ls_examples_lay_out(ls_spec_recipe(spec), examples, err));
    const size_t batch_size = rows->order.batch_size,
                 slots = ls_queue_slots(batch_size * examples->record_size);
    ls_supply *supplies = LS_NEW(&examples->arena, ls_supply, slots);
    LS_TRY(ls_examples_allocate(examples, slots * batch_size, err));
    const ls_input_source source = {data, presence->placement, presence->placement->training_input,
                                    batch_size, presence->team};
    rows->infeed = (ls_infeed){
        source, encode_batch, rows, slots, supplies, examples->records, examples->record_size};
    return LS_OK;
}

ls_status ls_training_rows_open(ls_spec *spec, const ls_presence *presence, const ls_data *data,
                                const ls_data *validation, const json_t *stored,
                                ls_training_rows *rows, ls_error *err)
{
    *rows = (ls_training_rows){.spec = spec, .fingerprints = json_object()};
    if (!rows->fingerprints) return ls_fail_memory(err);
    const bool was_streamed = !json_object_get(json_object_get(stored, "data"), "training");
    if (stored && !ls_takes_new_rows(stored) && was_streamed != (data->input_fn != NULL)) {
        ls_error_set(err, LS_CONFLICT, "its rows %s from an input_fn",
                     was_streamed ? "came" : "did not come");
        return refuse_other_data(rows, err);
    }
    if (stored) LS_TRY(ls_spec_parse(spec, stored, err));
    if (data->input_fn) {
        if (!stored) LS_TRY(fit_spec(spec, NULL, (ls_rows){0}, err));
        return open_infeed(rows, presence, data, err);
    }
    LS_TRY(load(spec, rows, data, stored, err));
    if (validation) LS_TRY(load_validation(rows, presence, validation, err));
    LS_TRY(check_validation_weight(rows, err));
    LS_TRY(take_fingerprints(rows, stored, err));
    if (!presence->team) return LS_OK;
    json_t *facts = ls_fingerprint_facts(json_object(), "training",
                                         json_object_get(rows->fingerprints, "training"));
    facts = ls_fingerprint_facts(facts, "validation",
                                 json_object_get(rows->fingerprints, "validation"));
    facts =
        ls_json_put(facts, "the description of the label", json_incref(spec->heads.description));
    return ls_team_agree(presence->team, facts, err);
}

void ls_training_rows_release(ls_training_rows *rows)
{
    free(rows->split);
    json_decref(rows->fingerprints);
    ls_examples_release(&rows->separate_validation.examples);
    ls_examples_release(&rows->training.examples);
    json_decref(rows->schema);
    *rows = (ls_training_rows){0};
}
