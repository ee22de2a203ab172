#include "data/fit/column_checks.h"

#include "data/values/numeric_times.h"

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

void ls_filter_columns(ls_schema *schema, const json_t *kept)
{
    ls_field *end = schema->fields + schema->count;
    bool any = false;
    for (ls_field *field = schema->fields; field < end; field++) {
        if (!ls_is_input(field)) continue;
        if (!json_object_get(kept, field->name))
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

/* Years and running days rise with the rows, as a leaked quantity has no reason to. */
static bool follows_rows(const ls_label_stats *stats)
{
    size_t rises = 0, falls = 0;
    for (size_t i = 1; i < stats->count; i++)
        if (stats->points[i].x != stats->points[i - 1].x)
            *(stats->points[i].row > stats->points[i - 1].row ? &rises : &falls) += 1;
    return ls_min(rises, falls) == 0;
}

/* Whether the column is a count of evenly spaced steps, such as days or years. */
static bool counts_steps(const ls_label_stats *stats)
{
    size_t steps = 0, unit_steps = 0;
    for (size_t i = 1; i < stats->count; i++) {
        const double step = stats->points[i].x - stats->points[i - 1].x;
        steps += step != 0;
        unit_steps += step == 1;
    }
    return 4 * unit_steps >= 3 * steps && follows_rows(stats);
}

static bool tells_time(const ls_field *field, const ls_label_stats *stats)
{
    return field->kind == LS_NUMERIC && stats->count > 0 &&
           (counts_steps(stats) ||
            ls_holds_times(field->name, stats->points[0].x, stats->points[stats->count - 1].x));
}

void ls_warn_of_leak(ls_field *field, const ls_label_stats *stats, bool is_time)
{
    /* A quantity that follows the time has a trend, and the time is known in advance. */
    const bool has_trend = stats->slot_count == 1 && stats->count == stats->row_count &&
                           (is_time || tells_time(field, stats));
    if (!has_trend && ls_label_stats_is_decisive(stats, field->kind != LS_CATEGORICAL))
        field->warning = "it alone gives the label away; if it is not known before the label, "
                         "leave it out with --ignore";
}

static void warn_of_collisions(ls_schema *schema, const json_t *column)
{
    for (int depth = 0; depth < 2 && json_is_object(json_object_get(column, "of")); depth++)
        column = json_object_get(column, "of");
    const ls_field *found = ls_schema_field(schema, ls_json_text(column, "key"));
    if (!ls_json_text_is(column, "type", "hash") || !found || found->kind != LS_CATEGORICAL) return;
    /* Most words of a text are rare, and lose little by sharing a bucket. */
    if (ls_is_free_text(found) && schema->given.count == 0 && schema->options->hash_buckets == 0)
        return;
    /* From here on, well over half of the values share a bucket. */
    const size_t values = found->all.distinct;
    const json_int_t buckets = json_integer_value(json_object_get(column, "num_buckets"));
    if (values > (size_t)buckets)
        schema->fields[found - schema->fields].warning = ls_arena_format(
            &schema->table.arena,
            "its %zu%s values are hashed into %lld buckets, so most collide; give it "
            "more buckets than values",
            values, found->all.has_more ? " or more" : "", buckets);
}

ls_status ls_warn_of_hash_sizes(ls_schema *schema, const json_t *description, ls_error *err)
{
    for (ls_field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (field->list.most_items > 0 && !field->list.keeps_last &&
            field->all.width == field->list.most_items)
            field->warning = ls_arena_format(
                &schema->table.arena,
                "a few rows are far longer than the rest, and keep their first %zu distinct %s",
                field->all.width, ls_is_free_text(field) ? "words" : "items");
    for (size_t tower = 0; tower < LS_TOWER_COUNT; tower++) {
        const json_t *columns = json_object_get(description, ls_tower_settings[tower]);
        for (size_t i = 0; i < json_array_size(columns); i++) {
            const json_t *column = json_array_get(columns, i),
                         *shared = json_object_get(column, "of");
            warn_of_collisions(schema, column);
            for (size_t n = 0; n < json_array_size(shared); n++)
                warn_of_collisions(schema, json_array_get(shared, n));
        }
    }
    return ls_arena_check(&schema->table.arena, err);
}
