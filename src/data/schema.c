#include "data/schema.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/convert.h"
#include "data/features.h"
#include "data/formatted.h"
#include "data/header.h"

/* A column with more distinct numbers than this, in nine cells of ten, is numbers with a mistake in
 * them. Reading it as categories would quietly give a poor model. */
enum { MANY_NUMBERS = 20 };

/* Up to this many whole numbers are classes unless --task says otherwise, as in estimator/head.c.
 */
enum { FEW_CLASSES = 20 };

static bool keeps_text(const void *context, const char *column)
{
    const ls_settings *settings = context;
    const json_t *explicit_columns = ls_settings_value(settings, "dnn_columns");
    if (ls_settings_lists(settings, "categorical", column) ||
        ls_settings_lists(settings, "ignore", column))
        return true;
    return explicit_columns && !ls_settings_is(settings, "label", column) &&
           !ls_columns_read_number(explicit_columns, column);
}

typedef enum meaning { MISSING, NUMBER, FORMATTED, TEXT, MEANING_COUNT } meaning;

static meaning meaning_of(const ls_table *table, ls_text text)
{
    double value = 0;
    if (ls_cell_number(table, text, &value)) return isnan(value) ? MISSING : NUMBER;
    return ls_looks_like_number(text) ? FORMATTED : TEXT;
}

static ls_status refuse_formatted(const ls_table *table, const ls_field *field,
                                  const ls_column *column, size_t cell, ls_error *err)
{
    const ls_text text = ls_dictionary_at(&column->words, (size_t)ls_word_at(column, cell));
    ls_cell_error(table, column, cell, err,
                  "'%.*s' is a formatted number; write the column's numbers plainly, like -1200.5, "
                  "or name it in --categorical to read it as categories",
                  LS_QUOTED(text));
    if (!field->is_label) ls_error_append(err, ", or in --ignore to leave it out");
    return LS_BAD_DATA;
}

static ls_status guess_kind(const ls_table *table, ls_field *field, ls_column *column,
                            ls_error *err)
{
    field->kind = LS_NUMERIC;
    LS_TRY(ls_settle_column(table, column, err));
    if (column->type != LS_CELL_WORD) return LS_OK;
    const size_t word_count = ls_dictionary_size(&column->words);
    uint8_t *meanings = calloc(word_count + 1, 1);
    if (!meanings) return ls_fail_memory(err);
    size_t words[MEANING_COUNT] = {0}, cells[MEANING_COUNT] = {0}, first_formatted = 0;
    for (size_t i = 0; i < word_count; i++) {
        meanings[i] = (uint8_t)meaning_of(table, ls_dictionary_at(&column->words, i));
        words[meanings[i]]++;
    }
    for (size_t cell = 0; cell < table->rows * column->width; cell++) {
        if (cells[FORMATTED] == 0) first_formatted = cell;
        cells[meanings[ls_word_at(column, cell)]]++;
    }
    free(meanings);
    const bool few_words = cells[NUMBER] + cells[FORMATTED] >= 9 * cells[TEXT];
    if (cells[FORMATTED] > (few_words ? 0 : cells[TEXT]))
        return refuse_formatted(table, field, column, first_formatted, err);
    if (cells[TEXT] > 0 && !(few_words && words[NUMBER] > MANY_NUMBERS))
        field->kind = LS_CATEGORICAL;
    return LS_OK;
}

static const char *reason_to_ignore(const ls_settings *settings, const ls_field *field,
                                    const ls_column *column)
{
    const json_t *explicit_columns = ls_settings_value(settings, "dnn_columns");
    if (field->is_label || field->is_weight) return NULL;
    if (ls_settings_lists(settings, "ignore", column->name)) return "--ignore names it";
    if (explicit_columns)
        return ls_columns_use(explicit_columns, column->name) ? NULL : "no feature column uses it";
    return column->unnamed ? "it has no name" : NULL;
}

static ls_status choose_kind(const ls_table *table, const ls_settings *settings, ls_field *field,
                             ls_column *column, ls_error *err)
{
    field->reason = reason_to_ignore(settings, field, column);
    if (field->reason)
        field->kind = LS_IGNORED;
    else if (field->is_weight || ls_settings_lists(settings, "numeric", column->name) ||
             (!field->is_label &&
              ls_columns_read_number(ls_settings_value(settings, "dnn_columns"), column->name)) ||
             (field->is_label && ls_settings_is(settings, "task", "regression")))
        field->kind = LS_NUMERIC;
    else if (keeps_text(settings, column->name))
        field->kind = LS_CATEGORICAL;
    else
        return guess_kind(table, field, column, err);
    return LS_OK;
}

static ls_status read_field(ls_table *table, ls_field *field, ls_column *column, ls_error *err)
{
    if (field->kind == LS_IGNORED) return LS_OK;
    LS_TRY((field->kind == LS_NUMERIC ? ls_as_numbers : ls_as_categories)(table, column,
                                                                          &field->values, err));
    const size_t cells = table->rows * column->width;
    for (size_t cell = 0; field->values->type != LS_CELL_BYTE && cell < cells; cell++)
        field->missing += field->kind == LS_NUMERIC ? isnan(ls_number_at(field->values, cell)) != 0
                                                    : ls_word_at(field->values, cell) < 0;
    return LS_OK;
}

/* Among many classes, such as countries, NA is more likely to be one of them. */
static ls_status check_text_classes(const ls_table *table, const ls_column *labels, ls_error *err)
{
    size_t classes = 0;
    for (size_t i = 0; i < ls_dictionary_size(&labels->words); i++)
        classes += !ls_spells_missing(ls_dictionary_at(&labels->words, i));
    if (classes > FEW_CLASSES || classes == ls_dictionary_size(&labels->words)) return LS_OK;
    for (size_t cell = 0; cell < table->rows * labels->width; cell++) {
        if (ls_word_at(labels, cell) < 0) continue;
        const ls_text text = ls_dictionary_at(&labels->words, (size_t)ls_word_at(labels, cell));
        if (ls_spells_missing(text))
            return ls_fail_cell(table, labels, cell, err,
                                "the label '%.*s' looks missing; fill it in or remove the row, or "
                                "name the column in --categorical if this is a class",
                                LS_QUOTED(text));
    }
    return LS_OK;
}

static bool has_few_values(const ls_column *numbers, size_t cells)
{
    double seen[FEW_CLASSES];
    size_t count = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        const double value = ls_number_at(numbers, cell);
        bool known = isnan(value);
        for (size_t i = 0; i < count; i++)
            known |= seen[i] == value;
        if (known) continue;
        if (count == FEW_CLASSES) return false;
        seen[count++] = value;
    }
    return true;
}

/* From 2^53 on, neighbouring whole numbers are one double, and would be one class. */
static ls_status check_numeric_classes(const ls_table *table, const ls_settings *settings,
                                       const ls_column *labels, ls_error *err)
{
    const size_t cells = table->rows * labels->width;
    const bool told = ls_settings_given(settings, "task");
    if (told ? ls_settings_is(settings, "task", "regression") : !has_few_values(labels, cells))
        return LS_OK;
    for (size_t cell = 0; cell < cells; cell++)
        if (fabs(ls_number_at(labels, cell)) >= 0x1p53)
            return ls_fail_cell(table, labels, cell, err,
                                "the label is 2^53 or more in size, where numbers cannot be told "
                                "from their neighbours; name the column in --categorical to read "
                                "its classes as text, or train with --task regression");
    return LS_OK;
}

static ls_status check_label(const ls_schema *schema, const ls_settings *settings, ls_error *err)
{
    const ls_field *label = schema->label;
    if (!label || ls_settings_lists(settings, "categorical", label->name)) return LS_OK;
    if (label->kind == LS_CATEGORICAL)
        return check_text_classes(&schema->table, label->values, err);
    return check_numeric_classes(&schema->table, settings, label->values, err);
}

static ls_status check_field(const ls_settings *settings, const ls_field *field, ls_error *err)
{
    if (ls_settings_lists(settings, "ignore", field->name) &&
        ls_columns_use(ls_settings_value(settings, "dnn_columns"), field->name))
        return ls_fail(
            err, LS_INVALID_ARGUMENT,
            "column '%s' is given to both --ignore and --dnn-columns; take it out of one",
            field->name);
    if (field->is_label && ls_settings_lists(settings, "categorical", field->name) &&
        ls_settings_is(settings, "task", "regression"))
        return ls_fail(err, LS_INVALID_ARGUMENT,
                       "--categorical names the label '%s', and --task regression needs numbers; "
                       "leave one of them out",
                       field->name);
    return LS_OK;
}

/* Every column that a setting names must exist, and get one role. */
static ls_status check_names(const ls_table *table, const ls_settings *settings, ls_error *err)
{
    static const char *const clashes[][2] = {{"label", "ignore"},        {"weight", "ignore"},
                                             {"weight", "label"},        {"weight", "categorical"},
                                             {"numeric", "categorical"}, {"categorical", "ignore"},
                                             {"ignore", "numeric"}};
    for (size_t i = 0; i < LS_COUNT(clashes); i++) {
        const json_t *value = ls_settings_value(settings, clashes[i][0]);
        const ls_option_name option = ls_option_for(clashes[i][0]);
        for (size_t n = 0; n < (json_is_string(value) ? 1 : json_array_size(value)); n++) {
            const char *name =
                json_string_value(json_is_string(value) ? value : json_array_get(value, n));
            ls_column *column = NULL;
            LS_TRY(ls_table_require(table, name, option.text, LS_INVALID_ARGUMENT, &column, err));
            if (ls_settings_is(settings, clashes[i][1], name) ||
                ls_settings_lists(settings, clashes[i][1], name))
                return ls_fail(err, LS_INVALID_ARGUMENT, "column '%s' is given to both %s and --%s",
                               name, option.text, clashes[i][1]);
        }
    }
    return LS_OK;
}

ls_status ls_schema_infer(const ls_data *data, const ls_settings *settings, ls_schema *schema,
                          ls_error *err)
{
    *schema = (ls_schema){0};
    ls_table *table = &schema->table;
    LS_TRY(ls_data_load(data, ls_settings_text(settings, "missing"),
                        (ls_text_filter){keeps_text, settings}, table, err));
    LS_TRY(ls_check_header(table, err));
    LS_TRY(check_names(table, settings, err));
    schema->count = ls_table_column_count(table);
    schema->fields = LS_NEW(&table->arena, ls_field, schema->count);
    if (!schema->fields) return ls_fail_memory(err);

    const char *label = ls_settings_text(settings, "label");
    if (!label) label = table->from_idx ? "label" : "";
    for (size_t i = 0; i < schema->count; i++) {
        ls_column *column = ls_table_column_at(table, i);
        ls_field *field = &schema->fields[i];
        *field = (ls_field){.name = column->name,
                            .is_label = strcmp(column->name, label) == 0,
                            .is_weight = ls_settings_is(settings, "weight", column->name)};
        if (field->is_label) schema->label = field;
        if (field->is_weight) schema->weight = field;
        LS_TRY(check_field(settings, field, err));
        LS_TRY(choose_kind(table, settings, field, column, err));
        LS_TRY(read_field(table, field, column, err));
    }
    return check_label(schema, settings, err);
}

void ls_schema_release(ls_schema *schema)
{
    ls_table_release(&schema->table);
    *schema = (ls_schema){0};
}

static json_t *describe_field(const ls_field *field)
{
    static const char *const kinds[] = {"numeric", "categorical", "ignored"};
    json_t *entry = json_pack("{ss ss sI ss* ss*}", "name", field->name, "type", kinds[field->kind],
                              "missing", (json_int_t)field->missing, "role",
                              field->is_label    ? "label"
                              : field->is_weight ? "weight"
                                                 : NULL,
                              "reason", field->reason);
    const ls_column *values = field->values;
    if (values && values->width > 1)
        entry = ls_json_put(entry, "width", ls_json_count(values->width));
    if (values && field->kind == LS_CATEGORICAL)
        entry = ls_json_put(entry, "distinct", ls_json_count(ls_dictionary_size(&values->words)));
    return entry;
}

json_t *ls_schema_describe(const ls_schema *schema)
{
    json_t *list = json_array();
    for (size_t i = 0; i < schema->count; i++)
        list = ls_json_push(list, describe_field(&schema->fields[i]));
    return list;
}
