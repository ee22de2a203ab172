#include "data/schema/schema.h"

#include "data/load/loading.h"
#include "data/load/row_weights.h"
#include "data/schema/classes.h"
#include "data/schema/kinds.h"
#include "data/schema/roles.h"
#include "data/table/convert.h"
#include "data/table/lists.h"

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
    ls_column *masked =
        ls_column_like(*labels, words ? LS_CELL_WORD : LS_CELL_DOUBLE, table->rows, &table->arena);
    LS_TRY(ls_arena_check(&table->arena, err));
    void *cells = masked->cells.data;
    for (size_t cell = 0; cell < count; cell++) {
        const bool counts = weights[cell / width] != 0;
        if (words) ((int32_t *)cells)[cell] = counts ? ls_word_at(*labels, cell) : -1;
        if (!words) ((double *)cells)[cell] = counts ? ls_number_at(*labels, cell) : (double)NAN;
    }
    *labels = masked;
    return LS_OK;
}

static ls_status read_values(const ls_schema *schema, ls_table *table, const ls_field *field,
                             const ls_column **out, ls_error *err)
{
    const double *weights = NULL;
    LS_TRY(ls_peek_weights(table, masking_weight(schema, field), &weights, err));
    ls_column *column = ls_table_find_exact(table, field->name);
    LS_TRY(ls_split_lists(table, &column, field->list, err));
    LS_TRY((field->kind == LS_NUMERIC ? ls_as_numbers : ls_as_categories)(table, column, out, err));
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

static ls_status visit_values(const field_visit *in, const ls_table *chunk, const ls_column *values,
                              ls_error *err)
{
    ls_arena arena = {0};
    ls_status status = LS_OK;
    if (in->field->kind == LS_DATETIME)
        status =
            ls_date_numbers(chunk, values, LS_DATE_TIME,
                            (ls_date_style){.order = in->field->date_order}, &arena, &values, err);
    if (status == LS_OK) status = in->visit(in->context, chunk, values, err);
    ls_arena_release(&arena);
    return status;
}

static ls_status visit_chunk(void *context, ls_table *chunk, ls_error *err)
{
    const field_visit *in = context;
    const ls_column *values = NULL;
    LS_TRY(read_values(in->schema, chunk, in->field, &values, err));
    return visit_values(in, chunk, values, err);
}

ls_status ls_visit_field(const ls_schema *schema, const ls_field *field, ls_field_visitor *visit,
                         void *context, ls_error *err)
{
    field_visit in = {.schema = schema, .field = field, .visit = visit, .context = context};
    if (schema->table.rows == schema->chunks.rows)
        return visit_values(&in, &schema->table, field->values, err);
    const ls_column *column =
        ls_json_text(field->target, "weight")
            ? NULL
            : ls_table_find_exact(ls_chunks_metadata(&schema->chunks), field->name);
    return ls_chunks_visit(&schema->chunks, column, (ls_text_filter){is_text, field}, visit_chunk,
                           &in, err);
}

static ls_status infer_field(ls_schema *schema, ls_field *field, ls_column *column, ls_error *err)
{
    *field =
        (ls_field){.name = column->name,
                   .target = ls_target_with(schema->targets, "label", column->name),
                   .is_weight = ls_target_with(schema->targets, "weight", column->name) != NULL,
                   .is_group = ls_is_named(schema->options->group, column->name)};
    LS_TRY(ls_check_roles(schema, field, err));
    LS_TRY(ls_choose_kind(schema, field, column, err));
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
    const ls_status status = ls_take_sample(&schema->chunks, schema->options,
                                            (ls_text_filter){ls_schema_keeps_text, schema},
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
    LS_TRY(ls_check_named_columns(schema, err));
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
                               .filter = {ls_schema_keeps_text, schema},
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

void ls_schema_release_fields(ls_schema *schema)
{
    for (size_t i = 0; i < schema->count; i++) {
        json_decref(schema->fields[i].all.vocabulary);
        json_decref(schema->fields[i].all.every_word);
    }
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
    const char *type = kinds[field->kind];
    if (field->kind == LS_CATEGORICAL && (field->list.separator || field->values->width > 1))
        type = ls_is_free_text(field) ? "text" : "list";
    json_t *entry = json_pack("{ss ss sI ss* ss*}", "name", field->name, "type", type, "missing",
                              (json_int_t)field->all.missing, "role",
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
