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
