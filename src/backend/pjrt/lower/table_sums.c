/* Sums a table's terms for each id. Every replica adds its own into slots that all agree on, and an
 * all-reduce follows, so their copies get the same bits even where a scatter has no fixed order. */
#include "backend/pjrt/lower/lowering.h"

static hlo_value add_up(hlo_value terms, hlo_value slots, size_t slot_count, hlo_groups replicas)
{
    const hlo_value zeros =
        ls_hlo_fill(terms.hlo, HLO_MATRIX(HLO_F32, slot_count, terms.type.dims[1]), 0);
    return ls_hlo_all_reduce(ls_hlo_scatter_add(zeros, slots, terms), replicas);
}

/* A slot for each row of the table. One more column counts the row's terms. */
static ls_table_sums sum_by_row(const ls_lowered *terms, size_t rows, hlo_groups replicas)
{
    const size_t columns = terms->whole.type.dims[1];
    const hlo_value counted[] = {
        terms->whole, ls_hlo_fill(terms->ids.hlo, hlo_with_kind(terms->ids.type, HLO_F32), 1)};
    const hlo_value sums = add_up(ls_hlo_concat(counted, 2, 1), terms->ids, rows, replicas);
    const hlo_value touched = hlo_is(ls_hlo_slice(sums, 1, columns, 1), "GT", 0);
    return (ls_table_sums){.sums = ls_hlo_slice(sums, 1, 0, columns), .touched = touched};
}

/* A slot for each distinct id, by its rank among them, so the cost is the batch's. */
static ls_table_sums sum_by_rank(ls_lowering *in, const ls_lowered *terms, hlo_groups replicas)
{
    hlo_value sorted = ls_hlo_all_gather(terms->ids, 0, replicas);
    const size_t own = terms->ids.type.dims[0], count = sorted.type.dims[0];
    hlo_value origins = ls_hlo_iota(in->hlo, sorted.type, 0);
    ls_hlo_sort(&sorted, &origins);

    /* Absent ids sort first, and equal the -1 before them all. So they get the rank -1. */
    const hlo_value shifted[] = {ls_hlo_fill(in->hlo, HLO_MATRIX(HLO_I32, 1, 1), -1), sorted};
    const hlo_value previous = ls_hlo_slice(ls_hlo_concat(shifted, 2, 0), 0, 0, count);
    const hlo_value is_first = ls_hlo_convert(ls_hlo_compare(sorted, "NE", previous), HLO_I32);
    const hlo_value ranks = hlo_plus(ls_hlo_running_sum(is_first), -1);

    const hlo_value none = ls_hlo_fill(in->hlo, sorted.type, -1);
    hlo_value slots = ls_hlo_scatter_set(none, origins, ranks);
    if (count > own)
        slots = ls_hlo_slice_at(
            slots, 0, hlo_times(ls_lower_word(in, LS_WORD_REPLICA, HLO_I32), (double)own), own);
    const hlo_value ids = ls_hlo_scatter_set(none, ranks, sorted);
    return (ls_table_sums){.sums = add_up(terms->whole, slots, count, replicas), .ids = ids};
}

static bool moves_idle_rows(const ls_tensor *table)
{
    const ls_tensor *write = ls_is_table(table) ? table->variable->writer : NULL;
    ls_update idle;
    return write && ls_update_for_idle_rows(write->optimizer, &(ls_update){0}, &idle);
}

ls_table_sums ls_lower_table_sums(ls_lowering *in, const ls_tensor *scatter)
{
    enum { ROWS_THAT_A_SORTED_TERM_COSTS = 4 };
    ls_table_sums *known = &in->tensors[scatter->number].summed;
    if (known->sums.hlo) return *known;
    const ls_lowered *terms = ls_lower_terms(in, scatter);
    const ls_tensor *table = ls_lowered_table_of(in->lowered, scatter);
    const bool summed = in->lowered->tensor_plans[scatter->number].exchanged;
    const hlo_groups replicas =
        summed ? (hlo_groups){.count = 1, .size = 1} : ls_across_replicas(in);
    const size_t rows = ls_lowered_table_rows(in->lowered, table);
    if (moves_idle_rows(table) ||
        rows <= ROWS_THAT_A_SORTED_TERM_COSTS * replicas.size * terms->ids.type.dims[0])
        return *known = sum_by_row(terms, rows, replicas);
    return *known = summed ? (ls_table_sums){.sums = terms->whole, .ids = terms->ids}
                           : sum_by_rank(in, terms, replicas);
}
