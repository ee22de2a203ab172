/* Grows a trained model's vocabularies by the words of new rows.
 *
 * A word keeps its id. A new one takes that of an evicted word, or else the next. `runs_unseen`
 * has, for each word, the runs in a row that did not train on it; it is left out while all are 0.
 */
#ifndef LS_DATA_FIT_GROWTH_H
#define LS_DATA_FIT_GROWTH_H

#include "data/load/chunks.h"
#include "data/load/split.h"

typedef struct ls_growth {
    const ls_chunks *chunks;
    const ls_split *split;
    const ls_data_options *options;
    bool joins_accents; /* as in the model's transforms */
} ls_growth;

/* Takes a list of feature columns, and gives each vocabulary in it new lists of words and of
 * `runs_unseen`. Members of one column grow together. The report has each `column`, with how many
 * words were `kept`, `added`, `evicted`, and `left_out` for lack of room. */
ls_status ls_grow_vocabularies(const ls_growth *how, const json_t *columns, json_t **report,
                               ls_error *err);

#endif
