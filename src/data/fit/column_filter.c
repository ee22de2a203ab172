#include "data/fit/column_filter.h"

static const char constant[] = "it is the same in every row";
static const char counter[] = "it counts the rows; name it in --numeric to use it";
static const char empty[] = "it is empty";
static const char only_constant[] =
    "it is the same in every row, and is used only because no other column can be";
static const char only_counter[] =
    "it counts the rows, and is used only because no other column can be";

static const char *judge_numbers(const ls_schema *schema, const ls_field *field)
{
    enum { LEAST_COUNTED = 50 };
    if (!field->all.varies) return field->all.has_values ? constant : empty;
    return field->all.counts_rows && schema->chunks.rows >= LEAST_COUNTED &&
                   !ls_is_listed(schema->options->numeric, field->name)
               ? counter
               : NULL;
}

static const char *judge_words(const ls_field *field)
{
    if (field->all.distinct == 0) return empty;
    if (field->all.distinct == 1 && field->all.missing == 0) return constant;
    if (field->all.common > 0) return NULL;
    return ls_is_id_name(field->name) ? "it looks like a row id"
                                      : "its values seldom or never repeat";
}

void ls_filter_columns(ls_schema *schema)
{
    ls_field *end = schema->fields + schema->count;
    bool any = false;
    for (ls_field *field = schema->fields; field < end; field++) {
        if (!ls_is_input(field)) continue;
        field->reason =
            field->kind == LS_CATEGORICAL ? judge_words(field) : judge_numbers(schema, field);
        any |= !field->reason;
    }
    for (ls_field *field = schema->fields; field < end; field++) {
        /* With nothing else, the user must mean these. */
        if (!any && field->kind == LS_NUMERIC &&
            (field->reason == counter || field->reason == constant)) {
            field->warning = field->reason == counter ? only_counter : only_constant;
            field->reason = NULL;
        }
        if (field->reason)
            *field = (ls_field){.name = field->name,
                                .kind = LS_IGNORED,
                                .reason = field->reason,
                                .all = field->all};
    }
}
