/* Keeps an old model's fitted encodings for a warm start. What lockstep chooses for a
 * table changes with its rows, and the old weights would then no longer fit or mean the same. */
#ifndef LS_MODEL_WARM_SHAPE_H
#define LS_MODEL_WARM_SHAPE_H

#include "model/spec.h"

/* Takes the old model's description, and changes fitted columns before they are parsed:
 * it keeps each number's curves, and each category's way in, with its new vocabulary. */
ls_status ls_keep_old_columns(const ls_data_options *options, const json_t *old, json_t *columns,
                              ls_error *err);

#endif
