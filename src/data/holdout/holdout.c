#include "data/holdout/holdout.h"

#include "base/text/unicode.h"
#include "data/columns/targets.h"
#include "data/holdout/repeats.h"
#include "data/holdout/split_draw.h"
#include "data/schema/date_guess.h"
#include "data/table/convert.h"
#include "data/table/number_guess.h"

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
    return ls_fail(err, LS_BAD_DATA,
                   "%s: %s%s%s too few distinct values to hold any rows out; give --epochs, or "
                   "--validation DATA",
                   ls_table_name(ls_chunks_metadata(in->chunks)),
                   column ? "column '" : "the rows have", column ? column : "",
                   column ? "' has" : "");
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
    ls_repeats repeats;
    LS_TRY(ls_count_repeats(view->sample, column, &repeats, err));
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
    LS_TRY(ls_table_require(view->sample, plan->time, "--time", LS_BAD_DATA, &column, err));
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

/* Short steps find a series for each of many stores, and long ones a log that is only roughly in
 * order. Among several such columns, the first by name is taken. */
static ls_status notice_time(const ls_holdout_view *view, ls_split_plan *plan, ls_error *err)
{
    enum { LEAST_ROWS = 30 };
    ls_table *sample = view->sample;
    for (const ls_field *field = view->fields; field < view->fields + view->count; field++) {
        ls_column *column = ls_table_find(sample, field->name);
        if (field->kind != LS_DATETIME || !column || sample->rows < LEAST_ROWS ||
            (plan->time && ls_compare_names(plan->time, field->name) < 0))
            continue;
        const ls_column *times = NULL;
        LS_TRY(ls_as_categories(sample, column, &times, err));
        LS_TRY(ls_date_numbers(sample, times, LS_DATE_TIME,
                               (ls_date_style){.order = field->date_order}, &sample->arena, &times,
                               err));
        if (!runs_one_way(times, sample->rows, 1) &&
            !runs_one_way(times, sample->rows, sample->rows / 20))
            continue;
        plan->time = field->name;
        plan->time_is_date = true;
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
    LS_TRY(ls_list_telling_columns(view, columns, err));
    in->plan.equal = json_array_size(columns) > 0 ? columns : NULL;
    LS_TRY(read_rows(in, view->label ? view->label->name : NULL, err));
    bool copies = false;
    if (in->plan.equal) LS_TRY(ls_are_copies(view, &in->groups, &copies, err));
    if (copies || !in->plan.equal) return LS_OK;
    in->plan.equal = NULL;
    return find_groups(in, err);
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
            return ls_fail(err, LS_INVALID_ARGUMENT,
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
