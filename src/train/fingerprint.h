/* Tells whether two runs have the same rows, by their content. */
#ifndef LS_TRAIN_FINGERPRINT_H
#define LS_TRAIN_FINGERPRINT_H

#include "model/encoded.h"

/* The row count and a hash of each column, as the model sees them, of the examples and then of any
 * `more`, which may be NULL. */
ls_status ls_fingerprint(const ls_spec *spec, const ls_examples *examples, const ls_examples *more,
                         json_t **out, ls_error *err);

/* Leaves the difference in `err`, as "its WHICH data had ...". Either may be NULL. */
bool ls_fingerprints_differ(const char *which, const json_t *before, const json_t *now,
                            ls_error *err);

/* Adds the fingerprint, which may be NULL, to facts for ls_comm_agree, in the manner of
 * ls_json_put. */
json_t *ls_fingerprint_facts(json_t *facts, const char *which, const json_t *fingerprint);

/* The table's column names, sorted, and the first that is not in such a list, or NULL. */
json_t *ls_column_names(const ls_table *table);
ls_status ls_find_new_column(const json_t *names, const ls_table *table, const char **out,
                             ls_error *err);

#endif
