/* Gives a new model an old one's weights, and nothing else of it. */
#ifndef LS_TRAIN_WARM_START_WARM_START_H
#define LS_TRAIN_WARM_START_WARM_START_H

#include "backend/weights.h"
#include "model/spec.h"
#include "store/safetensors.h"

/* The weights must hold their initial values. It is collective if the file is shared. The report
 * lists each trained variable's `name`, its count of `values`, and how many were `loaded`; with the
 * old name as `from`, or else the `reason` that it was passed over. */
ls_status ls_warm_start(const ls_spec *spec, const ls_tensor_file *file, ls_weights *weights,
                        json_t **report, ls_error *err);

/* How the rows and columns of a new model's variable correspond to an old model's: by word, by
 * class and by feature name, and across a change in the scale of a number. */

enum { LS_NO_MATCH = -1 };

/* A new place takes the old one's weight times `scale`. For a row, that weight times `shift` is
 * then owed to the layer's bias. For a column, `shift` itself is. */
typedef struct ls_match {
    int32_t from;
    float scale, shift;
} ls_match;

typedef struct ls_axis_map {
    ls_match *matches; /* by new place; NULL if each keeps its own */
    size_t old_count;  /* the places that the old variable must have */
} ls_axis_map;

typedef struct ls_remap {
    ls_axis_map rows, columns;
    const char *bias; /* the variable that the rows' shifts are owed to, or NULL */
} ls_remap;

static inline ls_match ls_axis_at(const ls_axis_map *axis, size_t place)
{
    return axis->matches ? axis->matches[place]
                         : (ls_match){.from = (int32_t)place, .scale = 1, .shift = 0};
}

/* `old` may be empty, if its file describes no columns. Check the arena afterwards. */
ls_remap ls_remap_for(const ls_spec *now, const ls_variable_spec *variable, const ls_spec *old,
                      const char *old_name, ls_arena *arena);

#endif
