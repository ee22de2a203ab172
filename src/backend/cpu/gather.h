/* The ops that read a batch's feeds: inputs, and everything that takes ids. */
#ifndef LS_BACKEND_CPU_GATHER_H
#define LS_BACKEND_CPU_GATHER_H

#include "backend/cpu/planner.h"

/* The copy and the part of a table that a task reads. */
typedef struct ls_readable {
    const ls_stored *stored;
    size_t part;
    const ls_window *window; /* has the rows in its place, unless NULL */
} ls_readable;

static inline ls_readable ls_table_of(const ls_task *task, const ls_tensor *lookup)
{
    const ls_place *place = &task->plan->places[lookup->operands[0]->number];
    const ls_loan *loan = ls_loan_of(task, lookup->operands[0]);
    return (ls_readable){ls_stored_copy(place->stored, task->replica), place->part,
                         loan ? loan->window : NULL};
}

/* NULL for an absent id. */
static inline const float *ls_table_row(ls_readable table, int32_t id)
{
    if ((size_t)id >= table.stored->variable->rows) return NULL;
    if (table.window)
        return table.window->values +
               ls_window_place(table.window, id) * table.stored->variable->columns;
    return ls_stored_row(table.stored, table.part, (size_t)id);
}

/* The task's rows of a feed, as pointers in its workspace. */
const void *const *ls_feed_rows(const ls_task *task, const ls_tensor *input);

/* Writes a tensor for which ls_is_gathered holds into `out`, from `column` on. */
void ls_gather(const ls_task *task, const ls_tensor *tensor, ls_view out, size_t column);

/* LS_OP_LOOKUP of lists, LS_OP_LIST_SIZE and LS_OP_INDICATOR. `weights` has no data if there are
 * none. */
void ls_reduce_lists(const ls_task *task, const ls_tensor *tensor, ls_view weights, ls_view out);

#endif
