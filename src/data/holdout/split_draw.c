#include "data/holdout/split_draw.h"

#include <stdlib.h>

/* With up to this many classes each gives a row, even if that is more than was asked. */
enum { FEW_STRATA = 20 };

size_t ls_rows_to_hold(size_t rows, double fraction)
{
    if (fraction == 0 || rows < 2) return 0;
    return ls_min(ls_max((size_t)(fraction * (double)rows + 0.5), 1), rows - 1);
}

/* A group, in the order in which it is offered. That order goes by where the rows are and not by
 * their hashes, so that it is the same for every spelling of them. */
typedef struct candidate {
    uint64_t id;
    double time;
    uint32_t stratum_rows, stratum; /* the rarest class comes first, and then the earliest */
    uint32_t turn, rows;
} candidate;

static int compare_candidates(const void *first, const void *second)
{
    const candidate *a = first, *b = second;
    if (a->stratum_rows != b->stratum_rows) return a->stratum_rows < b->stratum_rows ? -1 : 1;
    if (a->stratum != b->stratum) return a->stratum < b->stratum ? -1 : 1;
    if (a->time != b->time) return a->time > b->time ? -1 : 1;
    return (a->turn > b->turn) - (a->turn < b->turn);
}

static int compare_labels(const void *first, const void *second)
{
    const ls_row_group *a = first, *b = second;
    if (a->label != b->label) return a->label < b->label ? -1 : 1;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

typedef struct drawing {
    const ls_row_groups *groups;
    candidate *list;
    size_t count, rows, strata; /* of the candidates */
    uint64_t *chosen;
    size_t chosen_count, chosen_rows;
    ls_split *split;
} drawing;

static void list_candidates(drawing *in, size_t all_rows)
{
    const ls_split_plan *plan = in->groups->plan;
    ls_row_group *groups = in->groups->list.data;
    const size_t count = in->groups->list.size / sizeof *groups;
    const bool stratified = plan->stratify && !plan->time;
    if (stratified && count > 0) qsort(groups, count, sizeof *groups, compare_labels);
    uint32_t stratum = 0;
    for (size_t i = 0; i < count; i++) {
        const ls_row_group *group = &groups[i];
        if (i == 0 || (stratified && group->label != groups[i - 1].label)) {
            stratum = group->first_row;
            in->strata++;
        }
        if (plan->equal && ls_is_common_row(group, all_rows)) continue;
        in->rows += group->rows;
        in->list[in->count++] =
            (candidate){.id = group->id,
                        .time = plan->time && !isnan(group->time) ? group->time : -(double)INFINITY,
                        .stratum_rows = stratified ? group->label_rows : 0,
                        .stratum = stratum,
                        .turn = (uint32_t)ls_permutation_at(&in->groups->order, group->first_row),
                        .rows = group->rows};
    }
    if (in->count > 0) qsort(in->list, in->count, sizeof *in->list, compare_candidates);
}

static void choose(drawing *in, const candidate *group)
{
    in->chosen[in->chosen_count++] = group->id;
    in->chosen_rows += group->rows;
}

/* Takes each group that brings the count nearer to the share, but leaves one to train on. */
static void draw_stratum(drawing *in, ls_range stratum, size_t share, bool needs_one)
{
    const size_t first_chosen = in->chosen_count, first_rows = in->chosen_rows;
    for (size_t i = 0; i < stratum.count && in->chosen_count - first_chosen + 1 < stratum.count;
         i++) {
        const candidate *group = &in->list[stratum.first + i];
        const size_t held = in->chosen_rows - first_rows;
        if (2 * held + group->rows <= 2 * share || (held == 0 && needs_one))
            choose(in, group);
        else if (held >= share || in->groups->plan->time)
            break;
    }
}

static void draw_strata(drawing *in, size_t wanted)
{
    const bool each_gives_one = in->strata <= FEW_STRATA;
    for (size_t first = 0, end = 0, left = in->rows; first < in->count; first = end) {
        size_t rows = 0;
        for (; end < in->count && in->list[end].stratum == in->list[first].stratum; end++)
            rows += in->list[end].rows;
        const size_t lacking = wanted - ls_min(wanted, in->chosen_rows);
        const size_t share = (size_t)((double)lacking * (double)rows / (double)left + 0.5);
        draw_stratum(in, (ls_range){first, end - first}, share, each_gives_one);
        left -= rows;
    }
    if (in->chosen_count == 0 && in->count > 1) choose(in, &in->list[in->count - 1]);
}

static int compare_ids(const void *first, const void *second)
{
    const uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static void hold_if_chosen(void *context, const ls_row_key *key, size_t row)
{
    const drawing *in = context;
    const uint64_t id = ls_row_group_id(in->groups, key, row);
    if (id <= in->chosen[in->chosen_count - 1] && in->split->count < in->chosen_rows &&
        bsearch(&id, in->chosen, in->chosen_count, sizeof id, compare_ids))
        in->split->held[in->split->count++] = (uint32_t)row;
}

static ls_status draw(drawing *in, const ls_examples *keys, size_t wanted, ls_error *err)
{
    if (!in->list || !in->chosen) return ls_fail_memory(err);
    list_candidates(in, keys->rows);
    draw_strata(in, wanted);
    if (in->chosen_count == 0) return LS_OK;
    qsort(in->chosen, in->chosen_count, sizeof *in->chosen, compare_ids);
    in->split->held = malloc(in->chosen_rows * sizeof *in->split->held);
    if (!in->split->held) return ls_fail_memory(err);
    return ls_row_keys_visit(keys, hold_if_chosen, in, err);
}

ls_status ls_split_draw(const ls_examples *keys, ls_row_groups *groups, size_t wanted,
                        ls_split *split, ls_error *err)
{
    *split = (ls_split){0};
    const size_t count = groups->list.size / sizeof(ls_row_group) + 1;
    drawing in = {.groups = groups,
                  .list = calloc(count, sizeof *in.list),
                  .chosen = calloc(count, sizeof *in.chosen),
                  .split = split};
    const ls_status status = draw(&in, keys, wanted, err);
    free(in.list);
    free(in.chosen);
    return status;
}
