/* How the rows and columns of a new model's variable correspond to an old model's: by word, by
 * class and by feature name, and across a change in the scale of a number. */
#ifndef LS_TRAIN_WARM_START_REMAP_H
#define LS_TRAIN_WARM_START_REMAP_H

#include "model/spec.h"

enum { LS_NO_MATCH = -1 };

/* A new place takes the old one's weight times `scale`. For a row, that weight times `shift` is
 * then owed to the layer's bias. For a column, `shift` itself is. */
typedef struct ls_match {
    int32_t from;
    float scale, shift;
    bool is_new; /* it is an id that the old model took for unknown, and matches what that gave */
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

/* Whether every id means the same in both. */
bool ls_ids_agree(const ls_transform *now, const ls_transform *old);

/* For each of a transform's ids. Check the arena afterwards. */
ls_axis_map ls_match_ids(const ls_transform *now, const ls_transform *old, ls_arena *arena);

/* `old` may be empty, if its file describes no columns. Check the arena afterwards. */
ls_remap ls_remap_for(const ls_spec *now, const ls_variable_spec *variable, const ls_spec *old,
                      const json_t *old_settings, const char *old_name, ls_arena *arena);

#endif
