#include "data/holdout/holdout.h"

#include <stdlib.h>

#include "base/text/unicode.h"
#include "data/columns/targets.h"
#include "data/holdout/row_groups.h"
#include "data/load/sample.h"
#include "data/schema/date_guess.h"
#include "data/table/convert.h"
#include "data/table/notation.h"
#include "data/values/numeric_times.h"

typedef struct value_repeats {
    size_t distinct;
    double chance; /* that two rows have the same value */
} value_repeats;

/* Of a sample, so that a wide table is judged quickly. */
enum { MOST_COMPARED = 1 << 14 };

static ls_status count_repeats(ls_table *table, const ls_column *column, value_repeats *out,
                               ls_error *err)
{
    uint64_t *hashes = malloc(table->rows * sizeof *hashes);
    const ls_status status =
        hashes ? ls_hash_cells(table, column, (ls_rows){.count = table->rows}, hashes, err)
               : ls_fail_memory(err);
    const size_t count = status == LS_OK ? ls_min(table->rows, MOST_COMPARED) : 0;
    for (size_t i = 0; i < count; i++)
        hashes[i] = hashes[ls_draw_evenly(table->rows, count, i)];
    if (count > 0) qsort(hashes, count, sizeof *hashes, ls_compare_uint64);
    *out = (value_repeats){0};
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
    value_repeats repeats;
    LS_TRY(count_repeats(view->sample, column, &repeats, err));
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

/* Adds to the list the inputs by which a model could tell rows apart, which a row's id is not. */
static ls_status list_distinguishing_columns(const ls_holdout_view *view, json_t *names,
                                             ls_error *err)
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

/* Tells copies of a row, as oversampling and joins make, from rows that are equal by chance, which
 * recur in new data too. The groups are of the rows that are equal in the listed columns. */
static ls_status are_copies(const ls_holdout_view *view, const ls_row_groups *groups, bool *out,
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
        value_repeats repeats = {0};
        if (2 * by_chance * sums.rows >= sums.twins && !ls_is_free_text(field))
            LS_TRY(count_repeats(view->sample, ls_table_find(view->sample, field->name), &repeats,
                                 err));
        by_chance *= repeats.chance;
    }
    if (2 * by_chance * sums.rows >= sums.twins) return LS_OK;

    /* A product and its attributes repeat together too, but each such row has a label of its own.
     */
    value_repeats labels = {0};
    const ls_column *label = view->label ? ls_table_find(view->sample, view->label->name) : NULL;
    if (label && has_categories) LS_TRY(count_repeats(view->sample, label, &labels, err));
    *out = !has_categories || 4 * sums.disagreeing <= sums.repeated * (1 - labels.chance);
    return LS_OK;
}

/* One attempt at a split. */
typedef struct splitting {
    const ls_chunks *chunks;
    const ls_holdout_options *how;
    ls_split_plan plan;
    size_t wanted;
    ls_examples keys;
    ls_row_groups groups;
} splitting;

static splitting begin(const ls_chunks *chunks, const ls_holdout_options *how)
{
    return (splitting){
        .chunks = chunks, .how = how, .wanted = ls_rows_to_hold(chunks->rows, how->share)};
}

static void release(splitting *in)
{
    ls_examples_release(&in->keys);
    ls_buffer_release(&in->groups.list);
}

static ls_status find_groups(splitting *in, ls_error *err)
{
    ls_buffer_release(&in->groups.list);
    return ls_row_groups_find(&in->keys, &in->plan, in->how->seed, in->wanted, &in->groups, err);
}

static ls_status read_rows(splitting *in, const char *label, ls_error *err)
{
    release(in);
    LS_TRY(ls_row_keys_make(in->chunks, &in->how->data->budget, &in->plan, label, &in->keys, err));
    return find_groups(in, err);
}

static ls_status draw(splitting *in, ls_split *split, ls_error *err)
{
    ls_split_release(split);
    LS_TRY(ls_split_draw(&in->keys, &in->groups, in->wanted, split, err));
    if (split->count > 0) return LS_OK;
    const char *column = in->plan.group ? in->plan.group : in->plan.time;
    const ls_table *table = ls_chunks_metadata(in->chunks);
    (void)(column ? ls_fail_table(table, err, LS_BAD_DATA, ": column '{column:%s}' has", column)
                  : ls_fail_table(table, err, LS_BAD_DATA, ": the rows have"));
    ls_error_append(
        err, " too few distinct values to hold any rows out; give --epochs, or --validation DATA");
    return LS_BAD_DATA;
}

ls_status ls_holdout_draw(const ls_chunks *chunks, const ls_holdout_options *how, ls_split *split,
                          ls_error *err)
{
    *split = (ls_split){0};
    splitting in = begin(chunks, how);
    LS_TRY(ls_split_plan_parse(how->plan, &in.plan, err));
    if (in.wanted == 0) return LS_OK;
    ls_status status = read_rows(&in, in.plan.stratify, err);
    if (status == LS_OK) status = draw(&in, split, err);
    release(&in);
    return status;
}

static ls_status find_classes(const ls_holdout_view *view, const char **out, ls_error *err)
{
    const ls_field *label = view->label;
    const ls_column *column = label ? ls_table_find(view->sample, label->name) : NULL;
    if (!column || column->width > 1 || ls_target_has_lists(label->target) ||
        ls_target_is_quantity(label->target) || ls_json_text_is(label->target, "task", "custom"))
        return LS_OK;
    value_repeats repeats;
    LS_TRY(count_repeats(view->sample, column, &repeats, err));
    if (label->kind == LS_CATEGORICAL || repeats.distinct <= LS_FEW_CLASSES ||
        json_object_get(label->target, "task") || json_object_get(label->target, "n_classes"))
        *out = label->name;
    return LS_OK;
}

/* The column may be no input, so its kind is not known yet. */
static ls_status take_named_time(const ls_holdout_view *view, const ls_holdout_options *how,
                                 ls_split_plan *plan, ls_error *err)
{
    ls_column *column = NULL;
    plan->time = how->data->time;
    LS_TRY(ls_table_require_option(view->sample, plan->time, "time", LS_BAD_DATA, &column, err));
    ls_settle_column(column);
    if (column->type != LS_CELL_WORD || column->width > 1) return LS_OK;
    ls_field time = {.kind = LS_CATEGORICAL, .date_order = how->data->date_order};
    LS_TRY(ls_as_categories(view->sample, column, &time.values, err));
    LS_TRY(ls_guess_dates(view->sample, &time, err));
    plan->time_is_date = time.kind == LS_DATETIME;
    plan->date_order = time.date_order;
    for (size_t row = 0; !plan->time_is_date && row < view->sample->rows; row++)
        if (ls_is_no_number(view->sample, ls_text_at(column, row)))
            return ls_fail_cell(view->sample, column, row, err,
                                "'%.*s' is neither a date nor a number, as --time needs",
                                LS_QUOTED(ls_text_at(column, row)));
    return LS_OK;
}

/* Whether nearly every step of this many rows goes the same way, if it moves at all. Short series,
 * one after another, step back more often, so many steps between neighbours need only 3 in 4. */
static bool runs_one_way(const ls_column *times, size_t rows, size_t stride)
{
    enum { LEAST_MOVES = 4, MANY_MOVES = 60 };
    size_t up = 0, down = 0;
    for (size_t row = stride; row < rows; row++) {
        up += ls_number_at(times, row) > ls_number_at(times, row - stride);
        down += ls_number_at(times, row) < ls_number_at(times, row - stride);
    }
    const size_t moves = up + down, one_in = stride == 1 && moves >= MANY_MOVES ? 4 : 20;
    return moves >= LEAST_MOVES * stride && one_in * ls_min(up, down) <= moves;
}

/* Leaves `*out` as it is, unless the field is an input of dates, or of numbers that are times. */
static ls_status find_times(ls_table *sample, const ls_field *field, const ls_column **out,
                            ls_error *err)
{
    ls_column *column = ls_table_find(sample, field->name);
    const ls_column *values = NULL;
    if (column && field->kind == LS_DATETIME) {
        LS_TRY(ls_as_categories(sample, column, &values, err));
        return ls_date_numbers(sample, values, LS_DATE_TIME,
                               (ls_date_style){.order = field->date_order}, &sample->arena, out,
                               err);
    }
    if (!column || field->kind != LS_NUMERIC || !ls_is_input(field) || field->list.separator ||
        column->width > 1 || !ls_is_time_name(field->name))
        return LS_OK;
    LS_TRY(ls_as_numbers(sample, column, &values, err));
    double least = (double)NAN, greatest = (double)NAN;
    for (size_t row = 0; row < sample->rows; row++) {
        least = fmin(least, ls_number_at(values, row));
        greatest = fmax(greatest, ls_number_at(values, row));
    }
    if (ls_holds_times(field->name, least, greatest)) *out = values;
    return LS_OK;
}

/* Short steps find a series for each of many stores, and long ones a log that is only roughly in
 * order. Among several such columns, the first by name is taken. */
static ls_status notice_time(const ls_holdout_view *view, ls_split_plan *plan, ls_error *err)
{
    enum { LEAST_ROWS = 30 };
    ls_table *sample = view->sample;
    for (const ls_field *field = view->fields; field < view->fields + view->count; field++) {
        if (sample->rows < LEAST_ROWS ||
            (plan->time && ls_compare_names(plan->time, field->name) < 0))
            continue;
        const ls_column *times = NULL;
        LS_TRY(find_times(sample, field, &times, err));
        if (!times || (!runs_one_way(times, sample->rows, 1) &&
                       !runs_one_way(times, sample->rows, sample->rows / 20)))
            continue;
        plan->time = field->name;
        plan->time_is_date = field->kind == LS_DATETIME;
        plan->date_order = field->date_order;
    }
    return LS_OK;
}

/* By whether a row is held out: the first label, and whether there are others. */
typedef struct sides {
    ls_split_walk walk;
    uint64_t first[2];
    bool seen[2], varied[2];
} sides;

static void note_side(void *context, const ls_row_key *key, size_t row)
{
    sides *in = context;
    const bool held = ls_is_held_out(&in->walk, row);
    if (!in->seen[held]) in->first[held] = key->label;
    in->seen[held] = true;
    in->varied[held] |= key->label != in->first[held];
}

/* An order that nobody asked for is given up if the latest rows cannot judge a model. */
static ls_status try_time(splitting *in, const char *label, ls_split *split, bool *usable,
                          ls_error *err)
{
    LS_TRY(read_rows(in, label, err));
    LS_TRY(ls_split_draw(&in->keys, &in->groups, in->wanted, split, err));
    sides both = {.walk = {split}};
    LS_TRY(ls_row_keys_visit(&in->keys, note_side, &both, err));
    *usable = split->count > 0 && split->count <= 4 * in->wanted &&
              (!label || (both.varied[0] && both.varied[1]));
    return LS_OK;
}

static ls_status keep_copies_together(splitting *in, const ls_holdout_view *view, json_t *columns,
                                      ls_error *err)
{
    LS_TRY(list_distinguishing_columns(view, columns, err));
    in->plan.equal = json_array_size(columns) > 0 ? columns : NULL;
    LS_TRY(read_rows(in, view->label ? view->label->name : NULL, err));
    bool copies = false;
    if (in->plan.equal) LS_TRY(are_copies(view, &in->groups, &copies, err));
    if (copies || !in->plan.equal) return LS_OK;
    in->plan.equal = NULL;
    return find_groups(in, err);
}

/* A query that the model takes as a category is a user or a shop, which new rows will have again.
 */
static bool queries_return(const ls_holdout_view *view, const char *query)
{
    for (const ls_field *field = view->fields; field < view->fields + view->count; field++)
        if (ls_text_alike(ls_text_of(query), ls_text_of(field->name)))
            return ls_is_input(field) && field->kind == LS_CATEGORICAL && !ls_is_free_text(field);
    return false;
}

static ls_status plan_and_draw(splitting *in, const ls_holdout_view *view, json_t *columns,
                               ls_split *split, ls_error *err)
{
    ls_split_plan *plan = &in->plan;
    plan->group = in->how->data->group;
    LS_TRY(find_classes(view, &plan->stratify, err));
    if (in->how->data->time) {
        LS_TRY(take_named_time(view, in->how, plan, err));
    } else {
        bool usable = false;
        LS_TRY(notice_time(view, plan, err));
        if (plan->time)
            LS_TRY(try_time(in, view->label ? view->label->name : NULL, split, &usable, err));
        if (usable) return LS_OK;
        plan->time = NULL;
        const char *query = in->how->data->query;
        if (query && !plan->group && !queries_return(view, query)) plan->group = query;
    }
    LS_TRY(plan->group || plan->time ? read_rows(in, plan->stratify, err)
                                     : keep_copies_together(in, view, columns, err));
    return draw(in, split, err);
}

/* The `holdout` of an earlier run's job file must not silence a new --group or --time. */
static ls_status check_given_plan(const ls_holdout_options *how, ls_error *err)
{
    static const char *const names[] = {"group", "time"};
    const char *const columns[] = {how->data->group, how->data->time};
    for (size_t i = 0; i < LS_COUNT(names); i++) {
        const char *asked = columns[i], *used = ls_json_text(how->plan, names[i]);
        if (asked && !(used && ls_text_alike(ls_text_of(asked), ls_text_of(used))))
            return ls_refuse(err,
                             "--%s is '%s', but --holdout does not split by it; leave one of them "
                             "out, or remove 'holdout' from the job file",
                             names[i], asked);
    }
    return LS_OK;
}

ls_status ls_holdout_plan(const ls_holdout_view *view, const ls_holdout_options *how,
                          ls_split *split, json_t **plan, ls_error *err)
{
    *split = (ls_split){0};
    splitting in = begin(view->chunks, how);
    if (how->plan && in.wanted > 0) LS_TRY(check_given_plan(how, err));
    if (how->plan || in.wanted == 0) return ls_holdout_draw(view->chunks, how, split, err);
    json_t *columns = json_array();
    const ls_status status =
        columns ? plan_and_draw(&in, view, columns, split, err) : ls_fail_memory(err);
    if (in.plan.time) in.plan.stratify = NULL;
    if (status == LS_OK) *plan = ls_split_plan_describe(&in.plan);
    release(&in);
    json_decref(columns);
    return status == LS_OK && !*plan ? ls_fail_memory(err) : status;
}
