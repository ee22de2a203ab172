#include "data/holdout/row_groups.h"

#include <stdlib.h>

#include "data/values/hash.h"

/* This decides the split of large data, so changing it changes the weights. */
enum { LEAST_KEPT = 1 << 18 };

typedef struct key_visit {
    ls_row_key_visitor *visit;
    void *context;
    size_t row;
} key_visit;

static void visit_records(void *context, const char *records, size_t count)
{
    key_visit *in = context;
    for (size_t i = 0; i < count; i++) {
        ls_row_key key;
        memcpy(&key, records + i * sizeof key, sizeof key);
        in->visit(in->context, &key, in->row++);
    }
}

ls_status ls_row_keys_visit(const ls_examples *keys, ls_row_key_visitor *visit, void *context,
                            ls_error *err)
{
    return ls_examples_visit(keys, visit_records, &(key_visit){.visit = visit, .context = context},
                             err);
}

static bool is_grouped(const ls_split_plan *plan)
{
    return plan->group || plan->equal;
}

uint64_t ls_row_group_id(const ls_row_groups *groups, const ls_row_key *key, size_t row)
{
    if (is_grouped(groups->plan)) return ls_hash_join(groups->order.round_keys[0], key->group);
    if (!groups->plan->time) return ls_permutation_at(&groups->order, row);
    if (isnan(key->time)) return UINT64_MAX;
    /* These bits fall as the time rises. */
    uint64_t bits = 0;
    memcpy(&bits, &key->time, sizeof bits);
    return ~(bits ^ (-(bits >> 63) | 1ULL << 63));
}

typedef struct collecting {
    ls_row_groups *groups;
    size_t most;
    uint64_t highest_id; /* that can still be among those kept */
    ls_dictionary labels;
    ls_buffer label_rows; /* of uint32_t, for each of those */
    bool failed;
} collecting;

static ls_text bytes_of(const uint64_t *hash)
{
    return (ls_text){(const char *)hash, sizeof *hash};
}

static void count_label(void *context, const ls_row_key *key, size_t row)
{
    (void)row;
    collecting *in = context;
    const int32_t label = ls_dictionary_add(&in->labels, bytes_of(&key->label));
    in->failed |=
        label < 0 || ((size_t)label * sizeof(uint32_t) == in->label_rows.size &&
                      !ls_buffer_append(&in->label_rows, &(uint32_t){0}, sizeof(uint32_t)));
    if (!in->failed) ((uint32_t *)in->label_rows.data)[label]++;
}

static int compare_groups(const void *first, const void *second)
{
    const ls_row_group *a = first, *b = second;
    if (a->id != b->id) return a->id < b->id ? -1 : 1;
    return (a->first_row > b->first_row) - (a->first_row < b->first_row);
}

static void absorb(ls_row_group *group, const ls_row_group *later)
{
    group->rows += later->rows;
    group->time = fmin(group->time, later->time);
    group->has_other_labels |= later->has_other_labels || later->label != group->label;
    if (later->label_rows >= group->label_rows) return;
    group->label = later->label;
    group->label_rows = later->label_rows;
}

static void compact(collecting *in)
{
    ls_row_group *list = in->groups->list.data;
    const size_t count = in->groups->list.size / sizeof *list;
    if (count > 0) qsort(list, count, sizeof *list, compare_groups);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && list[i].id == list[kept - 1].id)
            absorb(&list[kept - 1], &list[i]);
        else if (kept < in->most)
            list[kept++] = list[i];
    }
    in->groups->list.size = kept * sizeof *list;
    if (kept == in->most) in->highest_id = list[kept - 1].id;
}

static void collect(void *context, const ls_row_key *key, size_t row)
{
    collecting *in = context;
    const uint64_t id = ls_row_group_id(in->groups, key, row);
    if (in->failed || id > in->highest_id) return;
    const int32_t label = ls_dictionary_find(&in->labels, bytes_of(&key->label));
    const ls_row_group group = {.id = id,
                                .label = key->label,
                                .time = key->time,
                                .first_row = (uint32_t)row,
                                .rows = 1,
                                .label_rows =
                                    label < 0 ? 0 : ((const uint32_t *)in->label_rows.data)[label]};
    in->failed = !ls_buffer_append(&in->groups->list, &group, sizeof group);
    if (in->groups->list.size / sizeof group >= in->most + in->most / 2) compact(in);
}

ls_status ls_row_groups_find(const ls_examples *keys, const ls_split_plan *plan, uint64_t seed,
                             size_t wanted, ls_row_groups *groups, ls_error *err)
{
    *groups =
        (ls_row_groups){.plan = plan,
                        .order = ls_permutation_draw(
                            ls_random_key_for(seed, LS_FOR_VALIDATION_SPLIT, 0), 0, keys->rows)};
    collecting in = {
        .groups = groups, .most = ls_max(2 * wanted, LEAST_KEPT), .highest_id = UINT64_MAX - 1};
    /* A sample would miss the latest groups. */
    if (plan->time && is_grouped(plan)) in.most = ls_max(in.most, keys->rows);
    if (!plan->time && !is_grouped(plan)) in.highest_id = in.most - 1;
    ls_status status = plan->stratify ? ls_row_keys_visit(keys, count_label, &in, err) : LS_OK;
    if (status == LS_OK) status = ls_row_keys_visit(keys, collect, &in, err);
    compact(&in);
    ls_dictionary_release(&in.labels);
    ls_buffer_release(&in.label_rows);
    return status == LS_OK && in.failed ? ls_fail_memory(err) : status;
}

/* With up to this many classes each gives a row, even if that is more than was asked. */
enum { FEW_STRATA = 20 };

size_t ls_rows_to_hold(size_t rows, double fraction)
{
    if (fraction == 0 || rows < 2) return 0;
    return ls_min(ls_max((size_t)(fraction * (double)rows + 0.5), 1), rows - 1);
}

static int compare_candidates(const void *first, const void *second)
{
    const ls_candidate *a = first, *b = second;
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

void ls_list_candidates(const ls_row_groups *found, size_t all_rows, ls_candidates *in)
{
    const ls_split_plan *plan = found->plan;
    ls_row_group *groups = found->list.data;
    const size_t count = found->list.size / sizeof *groups;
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
        in->list[in->count++] = (ls_candidate){
            .id = group->id,
            .time = plan->time && !isnan(group->time) ? group->time : -(double)INFINITY,
            .stratum_rows = stratified ? group->label_rows : 0,
            .stratum = stratum,
            .turn = (uint32_t)ls_permutation_at(&found->order, group->first_row),
            .rows = group->rows};
    }
    if (in->count > 0) qsort(in->list, in->count, sizeof *in->list, compare_candidates);
}

typedef struct drawing {
    const ls_row_groups *groups;
    ls_candidates all;
    uint64_t *chosen;
    size_t chosen_count, chosen_rows;
    ls_split *split;
} drawing;

static void choose(drawing *in, const ls_candidate *group)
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
        const ls_candidate *group = &in->all.list[stratum.first + i];
        const size_t held = in->chosen_rows - first_rows;
        if (2 * held + group->rows <= 2 * share || (held == 0 && needs_one))
            choose(in, group);
        else if (held >= share || in->groups->plan->time)
            break;
    }
}

static void draw_strata(drawing *in, size_t wanted)
{
    const bool each_gives_one = in->all.strata <= FEW_STRATA;
    for (size_t first = 0, end = 0, left = in->all.rows; first < in->all.count; first = end) {
        size_t rows = 0;
        for (; end < in->all.count && in->all.list[end].stratum == in->all.list[first].stratum;
             end++)
            rows += in->all.list[end].rows;
        const size_t lacking = wanted - ls_min(wanted, in->chosen_rows);
        const size_t share = (size_t)((double)lacking * (double)rows / (double)left + 0.5);
        draw_stratum(in, (ls_range){first, end - first}, share, each_gives_one);
        left -= rows;
    }
    if (in->chosen_count == 0 && in->all.count > 1) choose(in, &in->all.list[in->all.count - 1]);
}

static void hold_if_chosen(void *context, const ls_row_key *key, size_t row)
{
    const drawing *in = context;
    const uint64_t id = ls_row_group_id(in->groups, key, row);
    if (id <= in->chosen[in->chosen_count - 1] && in->split->count < in->chosen_rows &&
        bsearch(&id, in->chosen, in->chosen_count, sizeof id, ls_compare_uint64))
        in->split->held[in->split->count++] = (uint32_t)row;
}

static ls_status draw(drawing *in, const ls_examples *keys, size_t wanted, ls_error *err)
{
    if (!in->all.list || !in->chosen) return ls_fail_memory(err);
    ls_list_candidates(in->groups, keys->rows, &in->all);
    draw_strata(in, wanted);
    if (in->chosen_count == 0) return LS_OK;
    qsort(in->chosen, in->chosen_count, sizeof *in->chosen, ls_compare_uint64);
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
                  .all.list = calloc(count, sizeof *in.all.list),
                  .chosen = calloc(count, sizeof *in.chosen),
                  .split = split};
    const ls_status status = draw(&in, keys, wanted, err);
    free(in.all.list);
    free(in.chosen);
    return status;
}
