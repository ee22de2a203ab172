#include "data/holdout/folds.h"

#include <stdlib.h>

#include "data/holdout/row_groups.h"

/* Its id comes first, for the search. */
typedef struct dealt_group {
    uint64_t id;
    size_t part;
} dealt_group;

typedef struct dealing {
    ls_folds *folds;
    ls_split_plan plan;
    ls_examples keys;
    ls_row_groups groups;
    ls_candidates candidates;
    dealt_group *dealt;
    bool interleaves; /* the parts of each block of time */
} dealing;

/* Each group goes to the block with the fewest rows of its class, and then with the fewest of all.
 */
static void deal_evenly(dealing *in)
{
    size_t of_class[LS_MOST_FOLDS] = {0}, of_all[LS_MOST_FOLDS] = {0}, turns[LS_MOST_FOLDS] = {0};
    for (size_t i = 0; i < in->candidates.count; i++) {
        const ls_candidate *group = &in->candidates.list[i];
        if (i > 0 && group->stratum != group[-1].stratum) memset(of_class, 0, sizeof of_class);
        size_t best = 0;
        for (size_t block = 1; block < in->folds->count; block++)
            if (of_class[block] != of_class[best] ? of_class[block] < of_class[best]
                                                  : of_all[block] < of_all[best])
                best = block;
        of_class[best] += group->rows;
        of_all[best] += group->rows;
        in->dealt[i] = (dealt_group){group->id, best * LS_PARTS_OF_A_BLOCK +
                                                    turns[best]++ % LS_PARTS_OF_A_BLOCK};
    }
}

/* The parts are about equal, but however large some groups are, no block is left without one. */
static void deal_by_time(dealing *in)
{
    const size_t parts = ls_part_count(in->folds), blocks = parts / LS_PARTS_OF_A_BLOCK;
    for (size_t left = in->candidates.count, before = 0, part = 0; left > 0; left--) {
        const ls_candidate *group = &in->candidates.list[left - 1];
        const size_t least = (blocks - ls_min(left, blocks)) * LS_PARTS_OF_A_BLOCK,
                     most = (part / LS_PARTS_OF_A_BLOCK + 2) * LS_PARTS_OF_A_BLOCK - 1;
        part = ls_max(ls_min(before * parts / in->candidates.rows, most), ls_max(least, part));
        const size_t in_turn = part - part % LS_PARTS_OF_A_BLOCK + left % LS_PARTS_OF_A_BLOCK;
        in->dealt[left - 1] = (dealt_group){group->id, in->interleaves ? in_turn : part};
        before += group->rows;
    }
}

/* A row in no group is a common case, which is dealt alone, or has no time, and counts as early. */
static void place_row(void *context, const ls_row_key *key, size_t row)
{
    const dealing *in = context;
    ls_folds *folds = in->folds;
    const uint64_t id = ls_row_group_id(&in->groups, key, row);
    const dealt_group *group =
        bsearch(&id, in->dealt, in->candidates.count, sizeof *group, ls_compare_uint64);
    const size_t part = group ? group->part
                        : folds->by_time
                            ? 0
                            : ls_permutation_at(&in->groups.order, row) % ls_part_count(folds);
    folds->parts[row] = (uint8_t)part;
    folds->part_rows[part]++;
}

static bool has_empty_block(const ls_folds *folds)
{
    for (size_t first = 0; first < ls_part_count(folds); first += LS_PARTS_OF_A_BLOCK) {
        size_t rows = 0;
        for (size_t part = first; part < first + LS_PARTS_OF_A_BLOCK; part++)
            rows += folds->part_rows[part];
        if (rows == 0) return true;
    }
    return false;
}

static ls_status refuse_too_few(const dealing *in, const ls_chunks *chunks, ls_error *err)
{
    const char *column = in->plan.group ? in->plan.group : in->plan.time;
    const ls_table *table = ls_chunks_metadata(chunks);
    (void)(column ? ls_fail_table(table, err, LS_BAD_DATA,
                                  ": column '{column:%s}' has %zu distinct values", column,
                                  in->candidates.count)
                  : ls_fail_table(table, err, LS_BAD_DATA, " has too few distinct rows"));
    ls_error_append(err, ", and --folds %zu needs %zu; give fewer folds", in->folds->count,
                    in->folds->count + in->folds->by_time);
    return LS_BAD_DATA;
}

static ls_status deal(dealing *in, const ls_chunks *chunks, const ls_holdout_options *how,
                      ls_error *err)
{
    LS_TRY(ls_split_plan_parse(how->plan, &in->plan, err));
    LS_TRY(
        ls_row_keys_make(chunks, &how->data->budget, &in->plan, in->plan.stratify, &in->keys, err));
    LS_TRY(ls_row_groups_find(&in->keys, &in->plan, how->seed, chunks->rows, &in->groups, err));
    const size_t room = in->groups.list.size / sizeof(ls_row_group) + 1;
    ls_folds *folds = in->folds;
    folds->by_time = in->plan.time != NULL;
    folds->by_group = in->plan.group != NULL;
    folds->parts = malloc(chunks->rows);
    in->candidates.list = calloc(room, sizeof *in->candidates.list);
    in->dealt = calloc(room, sizeof *in->dealt);
    if (!folds->parts || !in->candidates.list || !in->dealt) return ls_fail_memory(err);
    ls_list_candidates(&in->groups, chunks->rows, &in->candidates);
    (folds->by_time ? deal_by_time : deal_evenly)(in);
    qsort(in->dealt, in->candidates.count, sizeof *in->dealt, ls_compare_uint64);
    LS_TRY(ls_row_keys_visit(&in->keys, place_row, in, err));
    return has_empty_block(folds) ? refuse_too_few(in, chunks, err) : LS_OK;
}

static ls_status deal_and_release(dealing in, const ls_chunks *chunks,
                                  const ls_holdout_options *how, ls_error *err)
{
    if (chunks->rows > LS_MOST_ROWS_IN_FOLDS)
        return ls_refuse(err, "--folds takes at most %d rows, and there are %zu; leave it out",
                         LS_MOST_ROWS_IN_FOLDS, chunks->rows);
    const ls_status status = deal(&in, chunks, how, err);
    ls_examples_release(&in.keys);
    ls_buffer_release(&in.groups.list);
    free(in.candidates.list);
    free(in.dealt);
    return status;
}

ls_status ls_folds_deal(const ls_chunks *chunks, const ls_holdout_options *how, size_t count,
                        ls_folds *folds, ls_error *err)
{
    *folds = (ls_folds){.count = count};
    return deal_and_release((dealing){.folds = folds}, chunks, how, err);
}

ls_status ls_parts_deal(const ls_chunks *chunks, const ls_holdout_options *how, ls_folds *parts,
                        ls_error *err)
{
    enum { BLOCKS = 5 }; /* and one more by time */
    *parts = (ls_folds){.count = BLOCKS};
    return deal_and_release((dealing){.folds = parts, .interleaves = true}, chunks, how, err);
}

void ls_folds_release(ls_folds *folds)
{
    free(folds->parts);
    *folds = (ls_folds){0};
}
