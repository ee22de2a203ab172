/* Reduces each row to what a split needs: hashes of its group and label, and its time. The keys
 * spill to disk if they must. */
#ifndef LS_DATA_HOLDOUT_ROW_KEYS_H
#define LS_DATA_HOLDOUT_ROW_KEYS_H

#include "data/encode/examples.h"
#include "data/load/chunks.h"
#include "data/table/dates.h"

/* The setting `holdout`, which the strings are borrowed from. With {0}, rows are drawn at random.
 */
typedef struct ls_split_plan {
    const char *stratify; /* the label, if each class is to give its share */
    const char *group;    /* rows with one value here stay together, */
    const json_t *equal;  /* or else those that agree in all of these columns */
    const char *time;     /* the rows that are latest in this are held out */
    bool time_is_date;
    ls_date_order date_order;
} ls_split_plan;

ls_status ls_split_plan_parse(json_t *setting, ls_split_plan *plan, ls_error *err);

/* NULL when out of memory. */
json_t *ls_split_plan_describe(const ls_split_plan *plan);

/* Hashes are only compared, so no result depends on how a value is spelled. */
typedef struct ls_row_key {
    uint64_t group, label;
    double time; /* NaN if it is missing */
} ls_row_key;

/* Gives a record of ls_row_key for each row. `label` may be NULL. Release the keys after a failure
 * too. */
ls_status ls_row_keys_make(const ls_chunks *chunks, const ls_budget *budget,
                           const ls_split_plan *plan, const char *label, ls_examples *keys,
                           ls_error *err);

/* Fills a hash for each of these rows' value in the column, which is 0 where it is missing. */
ls_status ls_hash_cells(ls_table *table, const ls_column *column, ls_rows rows, uint64_t *hashes,
                        ls_error *err);

#endif
