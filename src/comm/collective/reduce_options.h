/* The list that --all-reduce gives. */
#ifndef LS_COMM_COLLECTIVE_REDUCE_OPTIONS_H
#define LS_COMM_COLLECTIVE_REDUCE_OPTIONS_H

#include "comm/collective/all_reduce.h"

enum { LS_MOST_REDUCE_ENTRIES = 16 };

typedef enum ls_algorithm {
    LS_REDUCE_TREE,
    LS_REDUCE_RING,
    LS_REDUCE_HALVING,
    LS_REDUCE_ON_ONE,
    LS_REDUCE_TWO_LEVEL
} ls_algorithm;

/* A tensor takes the first entry whose limit, in elements, it is within. The last has SIZE_MAX. */
typedef struct ls_reduce_entry {
    ls_algorithm algorithm;
    size_t shards, limit;
} ls_reduce_entry;

typedef struct ls_reduce_list {
    ls_reduce_entry entries[LS_MOST_REDUCE_ENTRIES];
    size_t count;
} ls_reduce_list;

/* NULL means the tree. */
ls_status ls_reduce_list_parse(const char *text, ls_reduce_list *list, ls_error *err);

#endif
