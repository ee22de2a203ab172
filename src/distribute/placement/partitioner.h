/* Into how many slices a variable is cut, by TensorFlow's three rules. */
#ifndef LS_DISTRIBUTE_PLACEMENT_PARTITIONER_H
#define LS_DISTRIBUTE_PLACEMENT_PARTITIONER_H

#include "base/partition.h"
#include "graph/graph.h"

typedef enum ls_partitioner_kind { LS_FIXED_SHARDS, LS_MIN_SIZE, LS_MAX_SIZE } ls_partitioner_kind;

typedef struct ls_partitioner {
    ls_partitioner_kind kind;
    size_t bytes, most; /* `most` is the count for LS_FIXED_SHARDS */
} ls_partitioner;

size_t ls_partitioner_count(ls_partitioner partitioner, size_t rows, size_t row_bytes);

typedef struct ls_partition_options {
    const char *all, *input_layer; /* either may be NULL */
    bool by_mod;
} ls_partition_options;

/* A job's choices. */
typedef struct ls_partitioning {
    ls_partitioner input_layer, others;
    bool by_mod;
} ls_partitioning;

/* Without `by_default`, it cuts only what the options say. */
ls_status ls_partitioning_read(const ls_partition_options *options, size_t servers, bool by_default,
                               ls_partitioning *out, ls_error *err);

enum { LS_MOST_SLICES = 4096 };

ls_status ls_partition_variable(const ls_partitioning *rules, const ls_variable_spec *variable,
                                ls_partition *out, ls_error *err);

#endif
