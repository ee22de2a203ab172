/* One version of a model, ready to score. Each request holds a reference, so that it finishes on
 * the version that it began with, whatever has been loaded since. */
#ifndef SERVE_MODELS_SERVABLE_H
#define SERVE_MODELS_SERVABLE_H

#include <stdatomic.h>

#include "models/sources.h"
#include "rows/batch.h"

enum { CELL_COUNT_KINDS = LS_CELLS_OUT_OF_RANGE + 1 };

/* Only the counts change once it is loaded. */
typedef struct servable {
    char *name, *digest;
    uint64_t version, stamp, step;
    ls_model *model;
    signature takes;

    _Atomic uint64_t rows;
    _Atomic uint64_t (*cells)[CELL_COUNT_KINDS]; /* by input */
    atomic_size_t references;
} servable;

/* Checks the whole file, and scores some rows, which also makes the plans that requests will use.
 */
ls_status servable_load(const source *from, servable **out, ls_error *err);

servable *servable_retain(servable *self);
void servable_release(servable *self);

/* On the caller's thread alone. It counts the rows and their drift. NULL after a refusal. */
ls_predictions *servable_score(servable *self, batch *rows);

#endif
