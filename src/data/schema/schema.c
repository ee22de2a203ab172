#include "data/schema/schema.h"

#include "data/columns/declared.h"
#include "data/columns/targets.h"
#include "data/load/loading.h"
#include "data/load/row_weights.h"
#include "data/schema/classes.h"
#include "data/schema/date_guess.h"
#include "data/schema/list_guess.h"
#include "data/schema/profile.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/table/number_guess.h"

bool ls_is_id_name(const char *name)
{
    const size_t length = strlen(name);
    if (length < 2 || !ls_text_is_word(ls_text_of(name + length - 2), "id")) return false;
    if (length == 2) return true;
    const char before = name[length - 3];
    return strchr("_-. ", before) || (before >= 'a' && before <= 'z' && name[length - 2] == 'I');
}

static bool keeps_text(const void *context, const char *column)
{
    const ls_schema *schema = context;
    const ls_data_options *options = schema->options;
    const json_t *target = ls_target_with(schema->targets, "label", column);
    const ls_declared declared = ls_declared_for(options, column);
    if (ls_is_listed(options->categorical, column) || ls_is_listed(options->text, column) ||
        ls_is_named(options->group, column) || ls_is_listed(options->ignore, column) ||
        declared.type == LS_STRINGS || declared.is_list || ls_target_has_lists(target))
        return true;
    const ls_use *use = ls_features_use(&schema->given, column);
    if (target) return false;
    if (schema->given.count > 0) return !use || use->as_text;
    return ls_is_id_name(column) && declared.type != LS_FLOATS;
}

static const char *reason_to_ignore(const ls_schema *schema, const ls_field *field,
                                    const ls_column *column)
{
    if (field->target || field->is_weight) return NULL;
    if (ls_is_listed(schema->options->ignore, column->name)) return "--ignore names it";
    if (schema->given.count > 0)
        return ls_features_use(&schema->given, column->name) ? NULL : "no feature column uses it";
    if (field->is_group) return "--group names it";
    if (column->unnamed) return "it has no name";
    const bool wanted = ls_is_listed(schema->options->categorical, column->name) ||
                        ls_is_listed(schema->options->numeric, column->name) ||
                        ls_is_listed(schema->options->text, column->name) ||
                        ls_declared_for(schema->options, column->name).type != LS_UNDECLARED;
    return wanted ? NULL : column->unreadable;
}

static const char *separator_for(const ls_schema *schema, const ls_field *field,
                                 const ls_column *column)
{
    const char *separator = ls_list_separator(schema->options);
    const ls_use *use = ls_features_use(&schema->given, field->name);
    const ls_declared declared = ls_declared_for(schema->options, field->name);
    if (field->target) return ls_target_has_lists(field->target) ? separator : NULL;
    if (use) return use->list.separator;
    if (ls_is_listed(schema->options->text, field->name)) return LS_WORDS;
    if (column->joined_by) return separator;
    return declared.is_list || (declared.may_be_list && ls_holds_separator(column, separator))
               ? separator
               : NULL;
}

static bool is_numeric(const ls_schema *schema, const ls_field *field, const ls_column *column)
{
    const ls_use *use = ls_features_use(&schema->given, field->name);
    if (field->is_weight || ls_is_listed(schema->options->numeric, field->name)) return true;
    /* An array of numbers marks a row's classes by their places. */
    if (ls_json_text_is(field->target, "task", "multilabel"))
        return column->width > 1 && column->type != LS_CELL_WORD;
    if (field->target) return ls_target_is_quantity(field->target);
    if (use) return use->as_numbers;
    return ls_declared_for(schema->options, field->name).type == LS_FLOATS &&
           !ls_is_listed(schema->options->categorical, field->name);
}

static ls_status read_field(ls_table *table, const ls_field *field, ls_column *column,
                            const ls_column **out, ls_error *err)
{
    LS_TRY(ls_split_lists(table, &column, field->list, err));
    return (field->kind == LS_NUMERIC ? ls_as_numbers : ls_as_categories)(table, column, out, err);
}

static bool is_list(const ls_field *field)
{
    return field->kind == LS_CATEGORICAL && (field->list.separator || field->values->width > 1);
}

/* Words that are not plain categories. */
static ls_status notice_structure(ls_schema *schema, ls_field *field, ls_column *column,
                                  ls_error *err)
{
    const ls_data_options *options = schema->options;
    if (field->list.separator || column->width > 1 ||
        ls_is_listed(options->categorical, field->name))
        return LS_OK;
    LS_TRY(read_field(&schema->table, field, column, &field->values, err));
    field->date_order = options->date_order;
    LS_TRY(ls_guess_dates(&schema->table, field, err));
    if (field->kind == LS_DATETIME) return LS_OK;
    field->date_order = LS_ORDER_UNKNOWN;
    if (keeps_text(schema, field->name)) return LS_OK;
    return ls_guess_separator(&schema->table, column, ls_list_separator(options),
                              &field->list.separator, err);
}

static ls_status choose_kind(ls_schema *schema, ls_field *field, ls_column *column, ls_error *err)
{
    field->reason = reason_to_ignore(schema, field, column);
    field->kind = LS_IGNORED;
    if (field->reason) return LS_OK;
    ls_settle_column(column);
    field->list.separator = separator_for(schema, field, column);
    bool numeric = is_numeric(schema, field, column);
    if (!numeric && !field->list.separator && !keeps_text(schema, column->name))
        LS_TRY(ls_guess_numeric(&schema->table, column, &numeric, err));
    field->kind = numeric ? LS_NUMERIC : LS_CATEGORICAL;
    if (numeric || field->target) return LS_OK;
    const ls_use *use = ls_features_use(&schema->given, field->name);
    if (use) field->list = use->list;
    if (use) return LS_OK;
    const char *separator = ls_list_separator(schema->options);
    if (!keeps_text(schema, field->name))
        LS_TRY(ls_guess_vectors(column, separator, &numeric, err));
    if (numeric) {
        field->kind = LS_NUMERIC;
        field->list = (ls_list_form){.separator = separator, .brackets = true};
        return LS_OK;
    }
    LS_TRY(notice_structure(schema, field, column, err));
    return field->list.separator ? ls_complete_list_form(column, &field->list, err) : LS_OK;
}

/* Among several heads, a row may count for others and not for this one. */
static const char *masking_weight(const ls_schema *schema, const ls_field *field)
{
    return json_array_size(schema->targets) > 1 ? ls_json_text(field->target, "weight") : NULL;
}

/* Makes the labels missing where their weight is 0. The table owns the copy. */
static ls_status mask_labels(ls_table *table, const double *weights, const ls_column **labels,
                             ls_error *err)
{
    if (!weights) return LS_OK;
    const bool words = (*labels)->type == LS_CELL_WORD;
    const size_t width = (*labels)->width, count = table->rows * width;
    const ls_cell_type type = words ? LS_CELL_WORD : LS_CELL_DOUBLE;
    ls_column *masked = LS_NEW(&table->arena, ls_column, 1);
    void *cells = ls_arena_alloc(&table->arena, count, ls_cell_size(type));
    LS_TRY(ls_arena_check(&table->arena, err));
    for (size_t cell = 0; cell < count; cell++) {
        const bool counts = weights[cell / width] != 0;
        if (words) ((int32_t *)cells)[cell] = counts ? ls_word_at(*labels, cell) : -1;
        if (!words) ((double *)cells)[cell] = counts ? ls_number_at(*labels, cell) : (double)NAN;
    }
    *masked = (ls_column){.name = (*labels)->name,
                          .type = type,
                          .width = width,
                          .cells = {.data = cells, .size = count * ls_cell_size(type)},
                          .words = (*labels)->words,
                          .borrowed = true};
    *labels = masked;
    return LS_OK;
}

static ls_status read_values(const ls_schema *schema, ls_table *table, const ls_field *field,
                             const ls_column **out, ls_error *err)
{
    const double *weights = NULL;
    LS_TRY(ls_peek_weights(table, masking_weight(schema, field), &weights, err));
    LS_TRY(read_field(table, field, ls_table_find_exact(table, field->name), out, err));
    return mask_labels(table, weights, out, err);
}

typedef struct field_visit {
    const ls_schema *schema;
    const ls_field *field;
    ls_field_visitor *visit;
    void *context;
} field_visit;

static bool is_text(const void *field, const char *column)
{
    const ls_field *own = field;
    return own->kind != LS_NUMERIC && strcmp(column, own->name) == 0;
}

static ls_status visit_chunk(void *context, ls_table *chunk, ls_error *err)
{
    const field_visit *in = context;
    const ls_column *values = NULL;
    LS_TRY(read_values(in->schema, chunk, in->field, &values, err));
    return in->visit(in->context, chunk, values, err);
}

ls_status ls_visit_field(const ls_schema *schema, const ls_field *field, ls_field_visitor *visit,
                         void *context, ls_error *err)
{
    if (schema->table.rows == schema->chunks.rows)
        return visit(context, &schema->table, field->values, err);
    const ls_column *column =
        ls_json_text(field->target, "weight")
            ? NULL
            : ls_table_find_exact(ls_chunks_metadata(&schema->chunks), field->name);
    return ls_chunks_visit(
        &schema->chunks, column, (ls_text_filter){is_text, field}, visit_chunk,
        &(field_visit){.schema = schema, .field = field, .visit = visit, .context = context}, err);
}

static ls_status check_roles(const ls_schema *schema, const ls_field *field, ls_error *err)
{
    const char *name = field->name;
    const bool used = ls_features_use(&schema->given, name) != NULL;
    const bool categorical = ls_is_listed(schema->options->categorical, name);
    const char *const roles[] = {used ? "a feature column" : NULL, field->target ? "--label" : NULL,
                                 field->is_weight ? "--weight" : NULL};
    for (size_t i = 0; i < LS_COUNT(roles); i++)
        if (roles[i] && ls_is_listed(schema->options->ignore, name))
            return ls_fail(
                err, LS_INVALID_ARGUMENT,
                "column '{column:%s}' is given to both %s and --ignore; take it out of one", name,
                roles[i]);
    const char *taken = field->target ? "label" : field->is_weight ? "weight" : NULL;
    const char *other = field->is_group                             ? "group"
                        : ls_is_named(schema->options->time, name)  ? "time"
                        : ls_is_listed(schema->options->text, name) ? "text"
                                                                    : NULL;
    if (taken && other)
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "column '{column:%s}' is given to both --%s and --%s", name, taken, other);
    if (field->is_weight && (field->target || categorical))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "column '{column:%s}' is given to both --weight and --%s", name,
                       field->target ? "label" : "categorical");
    if (categorical && ls_target_is_quantity(field->target))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--categorical names the label '%s', and --task %s needs numbers; leave one "
                       "of them out",
                       name,
                       json_object_get(field->target, "task") ? ls_json_text(field->target, "task")
                                                              : "regression");
    return LS_OK;
}

static ls_status require(const ls_table *table, const char *name, const char *option, ls_error *err)
{
    ls_column *column = NULL;
    if (!name) return LS_OK;
    return ls_table_require(table, name, option, LS_INVALID_ARGUMENT, &column, err);
}

/* Every column that a setting names must exist, and be given one type. */
static ls_status check_names(const ls_schema *schema, ls_error *err)
{
    const ls_data_options *options = schema->options;
    const struct {
        const char *option;
        const json_t *names;
    } lists[] = {{"--text", options->text},
                 {"--numeric", options->numeric},
                 {"--categorical", options->categorical},
                 {"--ignore", options->ignore}};
    const ls_table *table = ls_chunks_metadata(&schema->chunks);
    for (size_t i = 0; i < json_array_size(schema->targets); i++) {
        const json_t *target = json_array_get(schema->targets, i);
        LS_TRY(require(table, ls_json_text(target, "label"), "--label", err));
        LS_TRY(require(table, ls_json_text(target, "weight"), "--weight", err));
    }
    LS_TRY(require(table, schema->options->group, "--group", err));
    LS_TRY(require(table, schema->options->time, "--time", err));
    json_t *inputs = schema->options->inputs;
    for (void *each = json_object_iter(inputs); each; each = json_object_iter_next(inputs, each))
        LS_TRY(require(table, json_object_iter_key(each), "--inputs", err));
    for (size_t i = 0; i < LS_COUNT(lists); i++) {
        for (size_t n = 0; n < json_array_size(lists[i].names); n++) {
            const char *name = json_string_value(json_array_get(lists[i].names, n));
            LS_TRY(require(table, name, lists[i].option, err));
            for (size_t other = i + 1; other < LS_COUNT(lists); other++)
                if (ls_is_listed(lists[other].names, name))
                    return ls_fail(err, LS_INVALID_ARGUMENT,
                                   "column '{column:%s}' is given to both --%s and --%s", name,
                                   lists[i].option + 2, lists[other].option + 2);
        }
    }
    return LS_OK;
}

static ls_status infer_field(ls_schema *schema, ls_field *field, ls_column *column, ls_error *err)
{
    *field =
        (ls_field){.name = column->name,
                   .target = ls_target_with(schema->targets, "label", column->name),
                   .is_weight = ls_target_with(schema->targets, "weight", column->name) != NULL,
                   .is_group = ls_is_named(schema->options->group, column->name)};
    LS_TRY(check_roles(schema, field, err));
    LS_TRY(choose_kind(schema, field, column, err));
    if (field->kind != LS_IGNORED)
        LS_TRY(read_values(schema, &schema->table, field, &field->values, err));
    if (!field->target || ls_is_listed(schema->options->categorical, field->name) ||
        json_object_get(field->target, "label_vocabulary"))
        return LS_OK;
    if (field->kind == LS_CATEGORICAL)
        LS_TRY(ls_merge_classes(&schema->table, &field->values, err));
    return ls_check_label(&schema->table, field, err);
}

static ls_status infer_fields(ls_schema *schema, ls_error *err)
{
    ls_sample sample;
    const ls_status status =
        ls_take_sample(&schema->chunks, schema->options, (ls_text_filter){keeps_text, schema},
                       schema->targets, &sample, err);
    ls_table *table = &schema->table;
    *table = sample.table;
    schema->sample_rows = sample.rows;
    LS_TRY(status);
    schema->fields = LS_NEW(&table->arena, ls_field, ls_table_column_count(table));
    if (!schema->fields) return ls_fail_memory(err);
    schema->count = ls_table_column_count(table);
    for (size_t i = 0; i < schema->count; i++)
        LS_TRY(infer_field(schema, &schema->fields[i], ls_table_column_at(table, i), err));
    return LS_OK;
}

static ls_status begin(const ls_data_options *options, ls_schema *schema, ls_error *err)
{
    if (!(schema->targets = json_deep_copy(options->targets))) return ls_fail_memory(err);
    return ls_features_given(options, &schema->given, err);
}

static ls_status finish(ls_schema *schema, ls_error *err)
{
    LS_TRY(check_names(schema, err));
    const ls_table *metadata = ls_chunks_metadata(&schema->chunks);
    json_t *first = json_array_get(schema->targets, 0);
    if (metadata->from_idx && ls_table_find(metadata, "label") &&
        !json_object_get(first, "label") &&
        json_object_set_new(first, "label", json_string("label")) != 0)
        return ls_fail_memory(err);
    return infer_fields(schema, err);
}

ls_status ls_schema_read(const ls_data *data, const ls_data_options *options, ls_schema *schema,
                         ls_error *err)
{
    *schema = (ls_schema){.options = options};
    LS_TRY(begin(options, schema, err));
    const ls_row_filter how = {.options = options,
                               .filter = {keeps_text, schema},
                               .others = LS_OTHERS_MAY_BE_NUMBERS,
                               .features = &schema->given,
                               .weighed =
                                   ls_weights_are_relative(options) ? schema->targets : NULL};
    LS_TRY(ls_load_chunks(data, how, &schema->chunks, err));
    return finish(schema, err);
}

ls_status ls_schema_take(ls_chunks chunks, const ls_data_options *options, ls_schema *schema,
                         ls_error *err)
{
    *schema = (ls_schema){.chunks = chunks, .options = options};
    LS_TRY(begin(options, schema, err));
    return finish(schema, err);
}

ls_status ls_schema_infer(ls_schema *schema, const ls_split *split, ls_error *err)
{
    schema->split = split;
    uint32_t *list = LS_NEW(&schema->table.arena, uint32_t, schema->table.rows);
    if (!list) return ls_fail_memory(err);
    schema->training = (ls_rows){.list = list};
    ls_split_walk walk = {split};
    for (uint32_t i = 0; i < schema->table.rows; i++) {
        const ls_sample_row each =
            schema->sample_rows ? schema->sample_rows[i] : (ls_sample_row){i, true};
        if (each.drawn && !ls_is_held_out(&walk, each.row)) list[schema->training.count++] = i;
    }
    if (schema->training.count == 0)
        return ls_fail(err, LS_INVALID_ARGUMENT, "--validation leaves too few rows to train on");
    return ls_profile_fields(schema, err);
}

void ls_schema_release_fields(ls_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++)
        json_decref(schema->fields[i].all.vocabulary);
    schema->count = 0;
    ls_table_release(&schema->table);
}

void ls_schema_release(ls_schema *schema)
{
    ls_schema_release_fields(schema);
    ls_chunks_release(&schema->chunks);
    ls_features_release(&schema->given);
    json_decref(schema->targets);
    *schema = (ls_schema){0};
}

const ls_field *ls_schema_field(const ls_schema *schema, const char *name)
{
    const int32_t index = name ? ls_dictionary_find(&schema->table.names, ls_text_of(name)) : -1;
    return index < 0 ? NULL : &schema->fields[index];
}

static json_t *describe_field(const ls_field *field)
{
    static const char *const kinds[] = {"numeric", "categorical", "datetime", "ignored"};
    json_t *entry = json_pack("{ss ss sI ss* ss*}", "name", field->name, "type",
                              field->kind == LS_CATEGORICAL && ls_is_free_text(field) ? "text"
                              : is_list(field)                                        ? "list"
                                               : kinds[field->kind],
                              "missing", (json_int_t)field->all.missing, "role",
                              field->target      ? "label"
                              : field->is_weight ? "weight"
                              : field->is_group  ? "group"
                                                 : NULL,
                              "reason", field->reason);
    if (field->warning) entry = ls_json_put(entry, "warning", json_string(field->warning));
    if (field->kind == LS_IGNORED) return entry;
    if (field->all.width > 1) entry = ls_json_put(entry, "width", ls_json_count(field->all.width));
    if (field->kind == LS_CATEGORICAL)
        entry = ls_json_put(entry, "distinct", ls_json_count(field->all.distinct));
    if (field->kind == LS_CATEGORICAL && field->all.has_more)
        entry = ls_json_put(entry, "more_distinct", json_true());
    return entry;
}

json_t *ls_schema_describe(const ls_schema *schema)
{
    json_t *list = json_array();
    for (size_t i = 0; i < schema->count; i++)
        list = ls_json_push(list, describe_field(&schema->fields[i]));
    return list;
}
