#include "train/warm_start/warm_start.h"

#include <regex.h>

#include "backend/param_store.h"
#include "canned/canned.h"
#include "job/resolve/resolve.h"
#include "model/label_means.h"

enum { BYTES_AT_A_TIME = 64 << 20 };

typedef struct transfer {
    const ls_spec *spec;
    const ls_tensor_file *file;
    ls_weights *weights;
    ls_spec old; /* only its features and heads, if it has any */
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

/* Some rows of an old tensor, which may be too large to hold whole. */
typedef struct old_rows {
    const ls_remap *remap;
    ls_range rows;
    float *values;
} old_rows;

/* NULL unless these hold the new row's match. */
static const float *match_of(const old_rows *old, size_t row)
{
    const ls_match down = ls_axis_at(&old->remap->rows, row);
    const size_t place = (size_t)down.from - old->rows.first;
    return down.from != LS_NO_MATCH && place < old->rows.count
               ? old->values + place * old->remap->columns.old_count
               : NULL;
}

static ls_status copy_matches(void *context, const ls_variable_block *block, ls_error *err)
{
    const old_rows *old = context;
    const size_t columns = block->buffer->variable->columns;
    bool any = false;
    for (size_t i = 0; i < block->rows.count; i++) {
        const float *from = match_of(old, block->rows.first + i);
        if (!from) continue;
        if (!any) LS_TRY(ls_variable_block_get(block, err));
        any = true;
        const float scale = ls_axis_at(&old->remap->rows, block->rows.first + i).scale;
        for (size_t j = 0; j < columns; j++) {
            const ls_match across = ls_axis_at(&old->remap->columns, j);
            if (across.from != LS_NO_MATCH)
                block->values[i * columns + j] = from[across.from] * across.scale * scale;
        }
    }
    return any ? put_values(block, err) : LS_OK;
}

/* Counts the values that have a match, and adds what their shifts owe to a bias. */
static size_t tally_matches(const old_rows *old, const ls_variable_spec *variable, double *owed)
{
    size_t count = 0;
    for (size_t i = 0; i < variable->rows; i++) {
        const float *from = match_of(old, i);
        for (size_t j = 0; from && j < variable->columns; j++) {
            const ls_match across = ls_axis_at(&old->remap->columns, j);
            if (across.from == LS_NO_MATCH) continue;
            if (owed)
                owed[j] += (double)(from[across.from] * across.scale) *
                           (double)ls_axis_at(&old->remap->rows, i).shift;
            count++;
        }
    }
    return count;
}

static void explain_shapes(const transfer *self, const ls_variable_spec *variable,
                           const json_t *shape, ls_error *err)
{
    char old[80];
    (void)ls_report_json(ls_report_view(shape), old, sizeof old);
    if (variable->kind == LS_VARIABLE_VECTOR)
        ls_error_set(err, LS_CONFLICT, "'%s' is [%zu]", variable->name, variable->columns);
    else
        ls_error_set(err, LS_CONFLICT, "'%s' is [%zu, %zu]", variable->name, variable->rows,
                     variable->columns);
    ls_error_append(err,
                    " here, and %s in {file:%s}; give it the old shape, or leave it out with "
                    "--warm-start-variables",
                    old, self->file->path);
}

/* Of a moving average and the value itself, the one that the old model predicts with. */
static ls_status find_old(const transfer *self, const ls_variable_spec *variable, const char *name,
                          const ls_remap *remap, ls_arena *arena, uint64_t *offset, ls_error *err)
{
    const char *average = ls_arena_format(arena, "%s/" LS_AVERAGE_PART, name);
    if (!average) return ls_fail_memory(err);
    if (json_object_get(self->file->header, average)) name = average;
    const json_t *shape = json_object_get(json_object_get(self->file->header, name), "shape");
    const size_t rank = json_array_size(shape), rows = remap->rows.old_count,
                 columns = remap->columns.old_count;
    if (rank < 1 || rank > 2 || rows > INT32_MAX || columns > INT32_MAX ||
        (rank == 1 ? 1 : (size_t)json_integer_value(json_array_get(shape, 0))) != rows ||
        (size_t)json_integer_value(json_array_get(shape, rank - 1)) != columns) {
        explain_shapes(self, variable, shape, err);
        return LS_CONFLICT;
    }
    return ls_tensor_file_find(self->file, name, shape, offset, err);
}

/* Of two biases that add up to the logits, only one takes a label's shift. */
static bool takes_label_shift(const transfer *self, const char *name)
{
    const bool deep = self->spec->features.deep_count > 0 && self->old.features.deep_count > 0;
    name = ls_name_within_fold(name, NULL);
    return deep ? ls_is_in_dnn(name, "logits/bias") : strcmp(name, LS_LINEAR_BIAS) == 0;
}

static ls_status load(transfer *self, const ls_variable_buffer *buffer, const char *old_name,
                      ls_arena *arena, size_t *count, ls_error *err)
{
    const ls_variable_spec *variable = buffer->variable;
    const ls_remap remap = ls_remap_for(self->spec, variable, &self->old, old_name, arena);
    uint64_t offset = 0;
    LS_TRY(ls_arena_check(arena, err));
    LS_TRY(find_old(self, variable, old_name, &remap, arena, &offset, err));
    const size_t rows = remap.rows.old_count, size = remap.columns.old_count * sizeof(float),
                 most = ls_min(ls_ceil_div(BYTES_AT_A_TIME, ls_max(size, 1)), rows);
    old_rows old = {.remap = &remap, .values = ls_arena_alloc(arena, most, size)};
    if (!old.values) return ls_fail_memory(err);
    for (; old.rows.first < rows; old.rows.first += most) {
        old.rows.count = ls_min(most, rows - old.rows.first);
        LS_TRY(ls_tensor_file_read(self->file, offset + old.rows.first * size, old.values,
                                   old.rows.count * size, err));
        LS_TRY(ls_visit_blocks(buffer, 0, ls_variable_buffer_owned_rows(buffer), copy_matches, &old,
                               err));
        *count += tally_matches(&old, variable, debt_to(self, remap.bias));
    }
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
    } else if (strncmp(name, LS_LABEL_MEANS_SCOPE, strlen(LS_LABEL_MEANS_SCOPE)) == 0) {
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

ls_status ls_warm_start(const ls_spec *spec, const ls_tensor_file *file, ls_weights *weights,
                        json_t **report, ls_error *err)
{
    transfer self = {.spec = spec,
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
