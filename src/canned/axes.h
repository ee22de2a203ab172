/* What the rows and the columns of a DNN's variables stand for, so that a warm start can match
 * them. */
#ifndef LS_CANNED_AXES_H
#define LS_CANNED_AXES_H

#include "canned/canned.h"

typedef enum ls_axis_meaning {
    LS_OWN_AXIS,    /* each place is what it was */
    LS_ALL_INPUTS,  /* those of ls_network_features */
    LS_USER_INPUTS, /* those of ls_network_side_features */
    LS_ITEM_INPUTS,
    LS_BOTTOM_INPUTS,    /* those that are no embeddings, or all if that leaves none */
    LS_DLRM_INTERACTIONS /* the bottom's outputs; then the pairs among those and the embeddings */
} ls_axis_meaning;

typedef struct ls_axes {
    ls_axis_meaning rows, columns;
    bool is_linear; /* a kernel with a bias, which can make up for a change in an input's unit */
} ls_axes;

ls_axes ls_axes_of(const ls_canned_model *model, const ls_model_options *options, const char *name);

#endif
