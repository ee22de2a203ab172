#include "data/holdout/repeats.h"

#include <stdlib.h>

#include "base/text/unicode.h"
#include "data/load/sample.h"

/* Of a sample, so that a wide table is judged quickly. */
enum { MOST_COMPARED = 1 << 14 };

static int compare_hashes(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

ls_status ls_count_repeats(ls_table *table, const ls_column *column, ls_repeats *out, ls_error *err)
{
    uint64_t *hashes = malloc(table->rows * sizeof *hashes);
    const ls_status status =
        hashes ? ls_hash_cells(table, column, hashes, err) : ls_fail_memory(err);
    const size_t count = status == LS_OK ? ls_min(table->rows, MOST_COMPARED) : 0;
    for (size_t i = 0; i < count; i++)
        hashes[i] = hashes[ls_draw_evenly(table->rows, count, i)];
    if (count > 0) qsort(hashes, count, sizeof *hashes, compare_hashes);
    *out = (ls_repeats){0};
    for (size_t i = 0, earlier = 0; i < count; i++) {
        earlier = i > 0 && hashes[i] == hashes[i - 1] ? earlier + 1 : 0;
        out->distinct += earlier == 0;
        out->chance += 2 * (double)earlier / (double)ls_max(count * (count - 1), 1);
    }
    free(hashes);
    return status;
}

/* Whole numbers with room for one to each row. Fractions that never repeat are measurements. */
static bool may_number_rows(const ls_table *table, const ls_column *column)
{
    const ls_column *numbers = column->numbers ? column->numbers : column;
    double least = (double)INFINITY, greatest = -(double)INFINITY;
    if (numbers->type == LS_CELL_WORD || numbers->width > 1) return false;
    for (size_t row = 0; row < table->rows; row++) {
        const double value = ls_number_at(numbers, row);
        if (value != floor(value)) return false;
        least = fmin(least, value);
        greatest = fmax(greatest, value);
    }
    return greatest - least + 1 >= (double)table->rows;
}

/* A key, a serial number or the time of loading, in which even copies would differ. */
static ls_status is_row_id(const ls_holdout_view *view, const ls_field *field, ls_column *column,
                           bool *out, ls_error *err)
{
    static const double most_twins = 0.01; /* for each row, as random ids collide now and then */
    *out = false;
    if (field->list.separator ||
        (field->kind == LS_NUMERIC && !may_number_rows(view->sample, column)))
        return LS_OK;
    ls_repeats repeats;
    LS_TRY(ls_count_repeats(view->sample, column, &repeats, err));
    *out = repeats.chance * (double)view->chunks->rows < most_twins;
    return LS_OK;
}

static ls_status list_columns(const ls_holdout_view *view, const char **list, json_t *names,
                              ls_error *err)
{
    size_t count = 0;
    for (const ls_field *field = view->fields; field < view->fields + view->count; field++) {
        ls_column *column = ls_table_find(view->sample, field->name);
        if (!column || !ls_is_input(field)) continue;
        bool is_id = false;
        LS_TRY(is_row_id(view, field, column, &is_id, err));
        if (!is_id) list[count++] = field->name;
    }
    ls_sort_names(list, count);
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(names, json_string(list[i])) != 0) return ls_fail_memory(err);
    return LS_OK;
}

ls_status ls_list_telling_columns(const ls_holdout_view *view, json_t *names, ls_error *err)
{
    const char **list = calloc(view->count + 1, sizeof *list);
    const ls_status status = list ? list_columns(view, list, names, err) : ls_fail_memory(err);
    free((void *)list);
    return status;
}

static bool is_listed(const json_t *names, const char *name)
{
    for (size_t low = 0, high = json_array_size(names); low < high;) {
        const size_t middle = (low + high) / 2;
        const int order = ls_compare_names(name, json_string_value(json_array_get(names, middle)));
        if (order == 0) return true;
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return false;
}

typedef struct group_sums {
    double rows, common_rows;
    double twins;                 /* for each other row, the rows that equal it */
    double repeated, disagreeing; /* groups of several rows, and those with several labels */
} group_sums;

static group_sums sum_groups(const ls_row_groups *groups, size_t all_rows)
{
    group_sums sums = {0};
    const ls_row_group *list = groups->list.data;
    for (size_t i = 0; i < groups->list.size / sizeof *list; i++) {
        const double rows = list[i].rows;
        *(ls_is_common_row(&list[i], all_rows) ? &sums.common_rows : &sums.rows) += rows;
        if (ls_is_common_row(&list[i], all_rows)) continue;
        sums.twins += rows * (rows - 1);
        sums.repeated += rows > 1;
        sums.disagreeing += list[i].has_other_labels;
    }
    return sums;
}

ls_status ls_are_copies(const ls_holdout_view *view, const ls_row_groups *groups, bool *out,
                        ls_error *err)
{
    const group_sums sums = sum_groups(groups, view->chunks->rows);
    *out = false;
    if (sums.twins == 0 || sums.common_rows > sums.rows) return LS_OK;

    /* The twins that each row would have, if its columns were independent. */
    double by_chance = (double)view->chunks->rows;
    bool has_categories = false;
    for (const ls_field *field = view->fields; field < view->fields + view->count; field++) {
        if (!is_listed(groups->plan->equal, field->name)) continue;
        has_categories |= field->kind == LS_CATEGORICAL && !ls_is_free_text(field);
        ls_repeats repeats = {0};
        if (2 * by_chance * sums.rows >= sums.twins && !ls_is_free_text(field))
            LS_TRY(ls_count_repeats(view->sample, ls_table_find(view->sample, field->name),
                                    &repeats, err));
        by_chance *= repeats.chance;
    }
    if (2 * by_chance * sums.rows >= sums.twins) return LS_OK;

    /* A product and its attributes repeat together too, but each such row has a label of its own.
     */
    ls_repeats labels = {0};
    const ls_column *label = view->label ? ls_table_find(view->sample, view->label->name) : NULL;
    if (label && has_categories) LS_TRY(ls_count_repeats(view->sample, label, &labels, err));
    *out = !has_categories || 4 * sums.disagreeing <= sums.repeated * (1 - labels.chance);
    return LS_OK;
}
