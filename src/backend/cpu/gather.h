/* The ops that read a batch's feeds: inputs, and everything that takes ids. */
#ifndef LS_BACKEND_CPU_GATHER_H
#define LS_BACKEND_CPU_GATHER_H

#include "backend/cpu/planner.h"

/* The task's rows of a feed, as pointers in its workspace. */
const void *const *ls_feed_rows(const ls_task *task, const ls_tensor *input);

/* Writes a tensor for which ls_is_gathered holds into `out`, from `column` on. */
void ls_gather(const ls_task *task, const ls_tensor *tensor, ls_view out, size_t column);

/* LS_OP_LOOKUP of lists, LS_OP_LIST_SIZE and LS_OP_INDICATOR. */
void ls_reduce_lists(const ls_task *task, const ls_tensor *tensor, ls_view out);

#endif
