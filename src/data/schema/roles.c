#include "data/schema/roles.h"

#include "data/columns/sides.h"

static ls_status refuse_both(const char *column, const char *option, const char *other,
                             ls_error *err)
{
    return ls_refuse(err, "column '{column:%s}' is given to both --%s and --%s", column, option,
                     other);
}

/* A role that neither a label nor a weight can have, or NULL. */
static const char *other_role(const ls_data_options *options, const ls_field *field)
{
    if (field->is_group) return "group";
    if (ls_is_named(options->time, field->name)) return "time";
    if (ls_is_named(options->query, field->name)) return "query";
    return ls_is_listed(options->text, field->name) ? "text" : NULL;
}

ls_status ls_check_roles(const ls_schema *schema, const ls_field *field, ls_error *err)
{
    const char *name = field->name;
    const bool used = ls_features_use(&schema->given, name) != NULL;
    const bool categorical = ls_is_listed(schema->options->categorical, name);
    const char *taken = field->target ? "label" : field->is_weight ? "weight" : NULL;
    const char *other = other_role(schema->options, field);
    const bool ignored = ls_is_listed(schema->options->ignore, name);
    if (used && ignored)
        return ls_refuse(
            err,
            "column '{column:%s}' is given to both a feature column and --ignore; take "
            "it out of one",
            name);
    if (taken && ignored) {
        (void)refuse_both(name, taken, "ignore", err);
        ls_error_append(err, "; take it out of one");
        return LS_INVALID_ARGUMENT;
    }
    if (taken && other) return refuse_both(name, taken, other, err);
    if (field->is_weight && (field->target || categorical))
        return refuse_both(name, "weight", field->target ? "label" : "categorical", err);
    if (categorical && ls_target_is_quantity(field->target))
        return ls_refuse(
            err,
            "--categorical names the label '{column:%s}', and --task %s needs numbers; "
            "leave one of them out",
            name,
            json_object_get(field->target, "task") ? ls_json_text(field->target, "task")
                                                   : "regression");
    return LS_OK;
}

static ls_status require(const ls_table *table, const char *name, const char *option, ls_error *err)
{
    ls_column *column = NULL;
    if (!name) return LS_OK;
    return ls_table_require_option(table, name, option, LS_INVALID_ARGUMENT, &column, err);
}

/* A key need not be an input, so only --ignore and --group may name it. */
static ls_status check_side(const ls_schema *schema, const json_t *names, const char *option,
                            bool are_inputs, ls_error *err)
{
    const ls_data_options *options = schema->options;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        LS_TRY(require(ls_chunks_metadata(&schema->chunks), name, option, err));
        const char *other = ls_target_with(schema->targets, "label", name)    ? "label"
                            : ls_target_with(schema->targets, "weight", name) ? "weight"
                            : !are_inputs                                     ? NULL
                            : ls_is_listed(options->ignore, name)             ? "ignore"
                            : ls_is_named(options->group, name)               ? "group"
                                                                              : NULL;
        if (other) return refuse_both(name, option, other, err);
    }
    return LS_OK;
}

ls_status ls_check_named_columns(const ls_schema *schema, ls_error *err)
{
    const ls_data_options *options = schema->options;
    const struct {
        const char *option;
        const json_t *names;
    } lists[] = {{"text", options->text},
                 {"numeric", options->numeric},
                 {"categorical", options->categorical},
                 {"ignore", options->ignore}};
    const ls_table *table = ls_chunks_metadata(&schema->chunks);
    for (size_t i = 0; i < json_array_size(schema->targets); i++) {
        const json_t *target = json_array_get(schema->targets, i);
        LS_TRY(require(table, ls_json_text(target, "label"), "label", err));
        LS_TRY(require(table, ls_json_text(target, "weight"), "weight", err));
    }
    LS_TRY(require(table, schema->options->group, "group", err));
    LS_TRY(require(table, schema->options->time, "time", err));
    LS_TRY(require(table, schema->options->query, "query", err));
    for (size_t side = 0; side < LS_SIDE_COUNT; side++) {
        LS_TRY(check_side(schema, options->sides[side], ls_side_names[side].columns, true, err));
        LS_TRY(check_side(schema, options->side_keys[side], ls_side_names[side].key, false, err));
    }
    json_t *inputs = schema->options->inputs;
    for (void *each = json_object_iter(inputs); each; each = json_object_iter_next(inputs, each))
        LS_TRY(require(table, json_object_iter_key(each), "inputs", err));
    for (size_t i = 0; i < LS_COUNT(lists); i++) {
        for (size_t n = 0; n < json_array_size(lists[i].names); n++) {
            const char *name = json_string_value(json_array_get(lists[i].names, n));
            LS_TRY(require(table, name, lists[i].option, err));
            for (size_t other = i + 1; other < LS_COUNT(lists); other++)
                if (ls_is_listed(lists[other].names, name))
                    return refuse_both(name, lists[i].option, lists[other].option, err);
        }
    }
    return LS_OK;
}
