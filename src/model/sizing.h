/* The defaults that follow from the size of a table, and from its noise. docs/reference/training.md
 * gives them. */
#ifndef LS_MODEL_SIZING_H
#define LS_MODEL_SIZING_H

#include "model/spec.h"

/* Writes them into the spec's settings, except where the user has `given` their own. It leaves
 * alone any model but a canned one on a table whose encoding lockstep chose. */
ls_status ls_size_job(const ls_settings *given, ls_spec *spec, size_t training_rows, double noise,
                      ls_error *err);

#endif
