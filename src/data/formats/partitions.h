/* Hive partitions: each directory named KEY=VALUE in a file's path gives its rows a column. Readers
 * know nothing of these. They are added to the rows afterwards, by the files that those came from.
 */
#ifndef LS_DATA_FORMATS_PARTITIONS_H
#define LS_DATA_FORMATS_PARTITIONS_H

#include "data/table/table.h"

/* Starts as {0}. */
typedef struct ls_partitions {
    ls_dictionary keys; /* in the order in which they were met */
    ls_buffer decoded;
    ls_sink adder;
    const ls_sink *next; /* the table's own, if `adder` stands in for it */
} ls_partitions;

/* Call it before a file is read. From then on, the chunks that the table passes on have its keys.
 */
ls_status ls_partitions_note(ls_partitions *partitions, const char *path, ls_table *table,
                             ls_error *err);

/* Adds the columns to a table that takes no more rows. One that it has already stays as it is. */
ls_status ls_partitions_add(ls_partitions *partitions, ls_table *table, ls_error *err);

/* Gives the table its own sink again. */
void ls_partitions_release(ls_partitions *partitions, ls_table *table);

bool ls_path_has_partition(const char *path, const char *key);

#endif
