#include "data/encode/drift.h"

#include "data/values/numeric_times.h"

/* Of a column's values, beyond the share that training's own rows would give. */
static const double large_share = 0.1;

ls_drift ls_drift_begin(const ls_features *features, ls_arena *arena)
{
    const size_t count = ls_dictionary_size(&features->keys);
    ls_column_drift *columns = LS_NEW(arena, ls_column_drift, count);
    for (size_t i = 0; columns && i < count; i++)
        columns[i] = (ls_column_drift){.name = ls_dictionary_at(&features->keys, i).bytes,
                                       .training = ls_use_at(features, i)->seen};
    return (ls_drift){columns, columns ? count : 0};
}

ls_drift ls_drift_copy(ls_drift drift, ls_arena *arena)
{
    ls_column_drift *columns = LS_NEW(arena, ls_column_drift, drift.count);
    for (size_t i = 0; columns && i < drift.count; i++) {
        columns[i] = drift.columns[i];
        columns[i].name = ls_arena_text(arena, columns[i].name, strlen(columns[i].name));
    }
    return (ls_drift){columns, columns ? drift.count : 0};
}

static void count_words(const ls_bound_transform *bound, ls_column_drift *found)
{
    const size_t width = bound->values->width;
    const int32_t *words = bound->values->cells.data;
    size_t values = 0, missing = 0;
    for (size_t row = 0; row < found->rows; row++) {
        const size_t before = values;
        for (size_t i = 0; i < width; i++, words++)
            values += *(*words < 0 ? &bound->blank : &bound->by_word[*words]) != bound->blank;
        missing += values == before;
    }
    found->values = values;
    found->missing = missing;
    found->unseen = bound->unknown_cells;
}

static void count_numbers(const ls_bound_transform *bound, ls_column_drift *found)
{
    const ls_column numbers = *bound->values;
    const double least = found->training.least, median = fabs(found->training.median);
    /* Later times are expected, but not times in another unit. */
    const double greatest = fmax(found->training.greatest,
                                 ls_latest_time(found->name, least, found->training.greatest));
    size_t values = 0, missing = 0, out_of_range = 0, small = 0;
    for (size_t row = 0, cell = 0; row < found->rows; row++) {
        const size_t before = values;
        for (size_t i = 0; i < numbers.width; i++) {
            const double value = ls_number_at(&numbers, cell++);
            values += isnan(value) == 0;
            out_of_range += (size_t)(value < least) | (size_t)(value > greatest);
            small += 4 * fabs(value) < median;
        }
        missing += values == before;
    }
    found->values = values;
    found->missing = missing;
    found->out_of_range = out_of_range;
    found->small = small;
}

static void count_column(ls_drift chunk, const ls_bound_transform *bound, pthread_mutex_t *lock)
{
    const ls_transform *transform = bound->transform;
    ls_column_drift *column = &chunk.columns[transform->key_number];
    const bool words = bound->values->type == LS_CELL_WORD;
    if (transform->date_part > LS_DATE_TIME || bound->values->type == LS_CELL_BYTE) return;
    ls_column_drift found = {
        .name = column->name, .training = column->training, .rows = bound->table->rows};
    (words ? count_words : count_numbers)(bound, &found);
    /* Several transforms may read the column, and each sees the same cells. */
    if (lock) (void)pthread_mutex_lock(lock);
    column->is_date |= transform->date_part != LS_NO_DATE;
    column->rows = found.rows;
    column->values = ls_max(column->values, found.values);
    column->unseen = ls_max(column->unseen, found.unseen);
    column->out_of_range = ls_max(column->out_of_range, found.out_of_range);
    column->small = ls_max(column->small, found.small);
    column->missing = ls_max(column->missing, found.missing);
    if (lock) (void)pthread_mutex_unlock(lock);
}

void ls_drift_count(ls_drift chunk, const ls_bound_transform *bound, pthread_mutex_t *lock)
{
    for (size_t i = 0; i < bound->transform->child_count; i++)
        count_column(chunk, &bound->children[i], lock);
    if (!bound->transform->children) count_column(chunk, bound, lock);
}

void ls_drift_add(ls_drift all, ls_drift chunk)
{
    for (size_t i = 0; i < chunk.count; i++) {
        ls_column_drift *to = &all.columns[i];
        const ls_column_drift *from = &chunk.columns[i];
        to->is_date |= from->is_date;
        to->rows += from->rows;
        to->values += from->values;
        to->unseen += from->unseen;
        to->out_of_range += from->out_of_range;
        to->small += from->small;
        to->missing += from->missing;
    }
}

/* How far the count exceeds training's share of the whole, or 0 if chance explains that. */
static size_t excess(size_t count, size_t whole, double share)
{
    const double expected = share * (double)whole, beyond = (double)count - expected;
    return beyond > 4 * sqrt(expected * (1 - share)) + 1e-6 ? (size_t)(beyond + 0.5) : 0;
}

static size_t newly_missing(const ls_column_drift *column)
{
    return excess(column->missing, column->rows, column->training.missing_share);
}

static json_t *add_warning(json_t *report, const ls_column_drift *column, size_t count,
                           size_t whole, const char *what)
{
    ls_error text;
    ls_error_set(&text, LS_OK, "column '{column:%s}': %zu of %zu %s", column->name, count, whole,
                 what);
    return ls_json_add_warning(report, text.message);
}

static bool is_large(size_t count, size_t whole)
{
    return (double)count > large_share * (double)whole;
}

/* In a larger unit, numbers shrink towards 0, and may well stay within the range. At most half of
 * training's own were small. */
static json_t *warn_if_shrunk(json_t *report, const ls_column_drift *column)
{
    enum { LEAST_VALUES = 20 };
    if (column->values < LEAST_VALUES || is_large(column->values - column->small, column->values))
        return report;
    char median[LS_NUMBER_TEXT_SIZE];
    ls_format_number(column->training.median, median);
    ls_error what;
    ls_error_set(&what, LS_OK,
                 "values are far smaller than training's median of %s; check their unit", median);
    return add_warning(report, column, column->small, column->values, what.message);
}

static json_t *add_warnings(json_t *report, const ls_column_drift *column)
{
    const ls_column_summary *training = &column->training;
    if (is_large(newly_missing(column), column->rows))
        report = add_warning(report, column, column->missing, column->rows,
                             "cells are missing, far more than in training");
    const double rare = isnan(training->rare_share) ? 0 : training->rare_share;
    if (is_large(excess(column->unseen, column->values, rare), column->values))
        report = add_warning(report, column, column->unseen, column->values,
                             "values are new to the model, or were rare in training");
    /* Later dates are what a model is for. */
    if (column->is_date) return report;
    if (!is_large(excess(column->out_of_range, column->values, rare), column->values))
        return warn_if_shrunk(report, column);
    char least[LS_NUMBER_TEXT_SIZE], greatest[LS_NUMBER_TEXT_SIZE];
    ls_format_number(training->least, least);
    ls_format_number(training->greatest, greatest);
    ls_error what;
    ls_error_set(&what, LS_OK, "values are outside training's range of %s to %s; check their unit",
                 least, greatest);
    return add_warning(report, column, column->out_of_range, column->values, what.message);
}

json_t *ls_drift_report(ls_drift drift, json_t *report)
{
    if (drift.count == 0) return report;
    json_t *columns = json_object();
    for (const ls_column_drift *each = drift.columns; each < drift.columns + drift.count; each++) {
        columns = ls_json_put(columns, each->name,
                              json_pack("{sI sI sI}", "unseen", (json_int_t)each->unseen,
                                        "out_of_range", (json_int_t)each->out_of_range,
                                        "newly_missing", (json_int_t)newly_missing(each)));
        report = add_warnings(report, each);
    }
    return ls_json_put(report, "drift", columns);
}

bool ls_drift_unseen(ls_drift drift, json_t **out)
{
    *out = NULL;
    for (const ls_column_drift *each = drift.columns; each < drift.columns + drift.count; each++) {
        if (each->unseen == 0) continue;
        *out = ls_json_put(*out ? *out : json_object(), each->name, ls_json_count(each->unseen));
        if (!*out) return false;
    }
    return true;
}
