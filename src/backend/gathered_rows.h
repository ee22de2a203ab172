/* The distinct rows that one batch uses, of a table in a parameter store. Each distinct id has a
 * place, and the places of a slice are together. */
#ifndef LS_BACKEND_GATHERED_ROWS_H
#define LS_BACKEND_GATHERED_ROWS_H

#include "backend/id_set.h"
#include "backend/program.h"

typedef struct ls_gathered_rows {
    const ls_variable_buffer *table;
    const ls_tensor **lists; /* the ids that it is looked up by */
    size_t list_count;
    int32_t **places; /* by list: its ids as places, by the batch's row; -1 for an absent one */

    size_t most, count;
    size_t *starts; /* by slice: its first place; and then the count */
    int32_t *rows;  /* by place: the row within its slice */
    float *values;  /* by place */
    float *sums;    /* by place, if the parameter store applies the gradient; or NULL */
    bool *summed;   /* by place: a combiner may leave an id out, for its weight */
} ls_gathered_rows;

/* The most distinct ids that so many rows can look the table up by. */
size_t ls_gathered_rows_capacity(const ls_tensor *table, const ls_tensor *const *inputs,
                                 size_t rows);

/* For the table's lookups among a program's needed `inputs`, in no more than these rows of a batch.
 * NULL when out of memory. */
ls_gathered_rows *ls_gathered_rows_create(const ls_variable_buffer *table, const ls_tensor *tensor,
                                          const ls_tensor *const *inputs, ls_range rows, bool sums,
                                          ls_arena *arena);

/* Gives places to the ids in these rows of the batch. One that is out of range is absent. `scratch`
 * has room for `gathered->most` ids. */
void ls_gathered_rows_collect(ls_gathered_rows *gathered, const ls_batch *batch, ls_range rows,
                              ls_id_set scratch);

/* A list's ids, as they were fed or as places. */
typedef struct ls_id_rows {
    ls_feed feed;
    const uint32_t *order; /* NULL if they are in the batch's */
} ls_id_rows;

/* As places, unless `gathered` is NULL. */
ls_id_rows ls_gathered_rows_ids(const ls_gathered_rows *gathered, const ls_batch *batch,
                                const ls_tensor *list);

static inline const int32_t *ls_ids_at(const ls_id_rows *ids, size_t row)
{
    return ls_feed_row(&ids->feed, ids->order ? ids->order[row] : (uint32_t)row);
}

#endif
