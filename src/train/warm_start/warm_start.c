#include "train/warm_start/warm_start.h"

#include <regex.h>

#include "backend/param_store.h"
#include "canned/canned.h"
#include "job/resolve/resolve.h"
#include "model/label_means.h"
#include "train/warm_start/copy_matches.h"
#include "train/warm_start/id_flow.h"

typedef struct transfer {
    const ls_network *network;
    const ls_spec *spec;
    const ls_tensor_file *file;
    ls_weights *weights;
    ls_spec old; /* only its features and heads, if it has any */
    ls_id_flow ids;
    regex_t pattern;
    json_t *renames;
    double **owed; /* by variable: what is still to add to each value of a bias; or NULL */
    bool *loaded;  /* by variable */
    ls_arena arena;
} transfer;

/* Any moving average starts from the same values. */
static ls_status put_values(const ls_variable_block *block, ls_error *err)
{
    const size_t average = block->buffer->variable->serving_part;
    LS_TRY(ls_variable_block_put(block, err));
    return average == 0
               ? LS_OK
               : ls_variable_buffer_put(block->buffer, average, block->rows, block->values, err);
}

/* NULL if there is no such bias, or no memory. */
static double *debt_to(transfer *self, const char *bias)
{
    const ls_variable_buffer *buffer = bias ? ls_weights_find(self->weights, bias) : NULL;
    if (!buffer) return NULL;
    double **owed = &self->owed[buffer - self->weights->variables];
    if (!*owed) *owed = LS_NEW(&self->arena, double, buffer->variable->columns);
    return *owed;
}

/* Of two biases that add up to the logits, only one takes a label's shift. */
static bool takes_label_shift(const transfer *self, const char *name)
{
    const bool deep = self->spec->features.deep_count > 0 && self->old.features.deep_count > 0;
    name = ls_name_within_fold(name, NULL);
    return deep ? ls_is_in_dnn(name, "logits/bias") : strcmp(name, LS_LINEAR_BIAS) == 0;
}

/* Of a moving average and the value itself, it takes the one that the old model predicts with. */
static ls_status load_weights(transfer *self, ls_copy copy, size_t *count, ls_arena *arena,
                              ls_error *err)
{
    const char *average = ls_arena_format(arena, "%s/" LS_AVERAGE_PART, copy.name);
    if (!average) return ls_fail_memory(err);
    if (json_object_get(self->file->header, average)) copy.name = average;
    ls_copy counted = copy;
    counted.count = count;
    counted.owed = debt_to(self, copy.remap->bias);
    const ls_status status = ls_copy_matches(&counted, err);
    if (status == LS_CONFLICT)
        ls_error_append(err,
                        "; give it the old shape, or leave it out with --warm-start-variables");
    copy.part = copy.buffer->variable->serving_part;
    return status == LS_OK && copy.part > 0 ? ls_copy_matches(&copy, err) : status;
}

/* The gradients of another label would say nothing of the size of these. */
static bool keeps_state(const transfer *self)
{
    const ls_head *head = self->spec->heads.list, *old = self->old.heads.list;
    return self->spec->retraining && head->task == old->task && head->label &&
           ls_is_named(old->label, head->label);
}

/* Only if the old model has all of this optimizer's state. */
static ls_status load_state(const transfer *self, ls_copy copy, ls_arena *arena, ls_error *err)
{
    const ls_variable_spec *variable = copy.buffer->variable;
    const char *names[LS_MOST_PARTS] = {0};
    for (size_t part = 1; part < variable->part_count; part++) {
        if (part == variable->serving_part) continue;
        names[part] = ls_arena_format(arena, "%s%s", copy.name,
                                      variable->parts[part].name + strlen(variable->name));
        if (!names[part]) return ls_fail_memory(err);
        if (!json_object_get(self->file->header, names[part])) return LS_OK;
    }
    copy.is_state = true;
    for (copy.part = 1; copy.part < variable->part_count; copy.part++) {
        copy.name = names[copy.part];
        if (copy.name) LS_TRY(ls_copy_matches(&copy, err));
    }
    return LS_OK;
}

static ls_status load(transfer *self, const ls_variable_buffer *buffer, const char *old_name,
                      ls_arena *arena, size_t *count, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    ls_remap remap =
        ls_remap_for(self->spec, variable, &self->old,
                     json_object_get(self->file->description, "settings"), old_name, arena);
    LS_TRY(ls_arena_check(arena, err));
    if (strcmp(old_name, variable->name) == 0)
        ls_id_flow_apply(&self->ids, variable, self->file, &remap);
    const ls_copy copy = {.file = self->file,
                          .name = old_name,
                          .remap = &remap,
                          .buffer = buffer,
                          .starts_new_ids = self->spec->retraining != NULL};
    LS_TRY(load_weights(self, copy, count, arena, err));
    if (keeps_state(self)) LS_TRY(load_state(self, copy, arena, err));
    double *owed = takes_label_shift(self, variable->name) ? debt_to(self, variable->name) : NULL;
    for (size_t i = 0; owed && i < variable->columns; i++)
        owed[i] += (double)ls_axis_at(&remap.columns, i).shift;
    return ls_arena_check(&self->arena, err);
}

/* As in TensorFlow, the pattern must match at the start of the name. It chooses alike in every
 * fold. */
static bool is_chosen(const transfer *self, const char *name)
{
    regmatch_t where;
    return regexec(&self->pattern, ls_name_within_fold(name, NULL), 1, &where, 0) == 0 &&
           where.rm_so == 0;
}

/* Every fold starts from the one network of a model without folds. */
static const char *old_name_of(const transfer *self, const char *name)
{
    if (self->old.features.fold_count < self->spec->features.fold_count)
        name = ls_name_within_fold(name, NULL);
    const char *renamed = ls_json_text(self->renames, name);
    return renamed ? renamed : name;
}

static ls_status start_variable(transfer *self, size_t index, json_t **report, ls_error *err)
{
    const ls_variable_buffer *buffer = &self->weights->variables[index];
    const char *name = buffer->variable->name, *old_name = old_name_of(self, name), *reason = NULL;
    size_t count = 0;
    if (!is_chosen(self, name)) {
        reason = "not chosen";
    } else if (!ls_keeps_label_means(self->spec) &&
               strncmp(name, LS_LABEL_MEANS_SCOPE, strlen(LS_LABEL_MEANS_SCOPE)) == 0) {
        reason = "worked out from the new rows";
    } else if (!json_object_get(self->file->header, old_name)) {
        reason = "not in the old model";
    } else {
        ls_arena scratch = {0};
        const ls_status status = load(self, buffer, old_name, &scratch, &count, err);
        ls_arena_release(&scratch);
        if (status != LS_OK) return status;
        if (count == 0) reason = "its ids or inputs mean something else now";
    }
    self->loaded[index] = count > 0;
    *report = ls_json_push(
        *report,
        json_pack("{ss sI sI ss* ss*}", "name", name, "values",
                  (json_int_t)buffer->variable->rows * (json_int_t)buffer->variable->columns,
                  "loaded", (json_int_t)count, "from", reason ? NULL : old_name, "reason", reason));
    return *report ? LS_OK : ls_fail_memory(err);
}

static ls_status check_renames(const transfer *self, ls_error *err)
{
    for (void *each = json_object_iter(self->renames); each;
         each = json_object_iter_next(self->renames, each)) {
        const char *name = json_object_iter_key(each),
                   *old_name = ls_json_text(self->renames, name);
        const ls_variable_buffer *buffer = ls_weights_find(self->weights, name);
        if (!buffer || buffer->variable->kind == LS_VARIABLE_STATISTIC || !is_chosen(self, name))
            return ls_refuse(
                err,
                "--warm-start-renames names '%s', which is not a variable to load in the new model",
                name);
        if (!json_object_get(self->file->header, old_name))
            return ls_refuse(err, "--warm-start-renames names '%s', which is not in {file:%s}",
                             old_name, self->file->path);
    }
    return LS_OK;
}

static ls_status pay_biases(transfer *self, ls_error *err)
{
    for (size_t i = 0; i < self->weights->count; i++) {
        const ls_variable_buffer *bias = &self->weights->variables[i];
        if (!self->owed[i] || !self->loaded[i]) continue;
        float *row = LS_NEW(&self->arena, float, bias->variable->columns);
        if (!row) return ls_fail_memory(err);
        const ls_variable_block whole = {.buffer = bias, .part = 0, .rows = {0, 1}, .values = row};
        LS_TRY(ls_variable_block_get(&whole, err));
        for (size_t j = 0; j < bias->variable->columns; j++)
            row[j] = (float)((double)row[j] + self->owed[i][j]);
        LS_TRY(put_values(&whole, err));
    }
    return LS_OK;
}

static ls_status start_all(transfer *self, json_t **report, ls_error *err)
{
    if (json_object_get(self->file->description, "columns"))
        LS_TRY(ls_spec_parse(&self->old, self->file->description, err));
    LS_TRY(check_renames(self, err));
    LS_TRY(ls_id_flow_trace(self->network, &self->old.features, &self->arena, &self->ids, err));
    self->owed = LS_NEW(&self->arena, double *, self->weights->count);
    self->loaded = LS_NEW(&self->arena, bool, self->weights->count);
    LS_TRY(ls_arena_check(&self->arena, err));
    bool any = false;
    for (size_t i = 0; i < self->weights->count; i++) {
        if (self->weights->variables[i].variable->kind != LS_VARIABLE_STATISTIC)
            LS_TRY(start_variable(self, i, report, err));
        any |= self->loaded[i];
    }
    if (any) return pay_biases(self, err);
    return ls_fail(
        err, LS_CONFLICT,
        "{file:%s} has none of the chosen variables; 'lockstep inspect' lists a model's names",
        self->file->path);
}

ls_status ls_warm_start(const ls_network *network, const ls_tensor_file *file, ls_weights *weights,
                        json_t **report, ls_error *err)
{
    const ls_spec *spec = network->spec;
    transfer self = {.network = network,
                     .spec = spec,
                     .file = file,
                     .weights = weights,
                     .renames = spec->job->start.warm_start_renames};
    LS_TRY(ls_warm_start_pattern(spec->job, &self.pattern, err));
    *report = json_array();
    const ls_status status = start_all(&self, report, err);
    if (status != LS_OK) ls_error_prefix(err, "--warm-start");
    regfree(&self.pattern);
    ls_spec_release(&self.old);
    ls_arena_release(&self.arena);
    return status;
}
