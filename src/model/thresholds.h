/* Thresholds shape only metrics, so a trained model may be given others. */
#ifndef LS_MODEL_THRESHOLDS_H
#define LS_MODEL_THRESHOLDS_H

#include "model/spec.h"

/* Gives the list to each binary or multilabel head, of which there must be one. NULL changes
 * nothing. */
ls_status ls_replace_thresholds(ls_spec *spec, json_t *thresholds, ls_error *err);

/* Makes the metrics those of the class that this text names. NULL changes nothing. */
ls_status ls_choose_positive_class(ls_spec *spec, const json_t *name, ls_error *err);

#endif
