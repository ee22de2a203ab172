/* Gives each history the table of the item that it holds ids of. */
#ifndef LS_DATA_FIT_HISTORIES_H
#define LS_DATA_FIT_HISTORIES_H

#include "data/schema/schema.h"

/* Refuses a --history whose columns are not inputs of categories. */
ls_status ls_check_histories(const ls_schema *schema, ls_error *err);

/* Changes a description of inferred columns, each of which has its own embedding or indicator. An
 * item and its histories get one shared embedding, over the item's words, and a history alone gets
 * an embedding. A linear tower loses the histories, as it has no use for their order. */
ls_status ls_share_history_tables(const ls_data_options *options, json_t *description,
                                  ls_error *err);

/* A history takes its item's words, so this sets its `rare_share` by those, and warns if they are
 * not its own. `kept_ids` is that of ls_fit_options. */
ls_status ls_profile_histories(ls_schema *schema, const json_t *kept_ids, ls_error *err);

/* A new list of a tower's columns, with an embedding for each member of a shared one. NULL when out
 * of memory. */
json_t *ls_unshared_columns(const json_t *columns);

#endif
