/* Random layers over rows with a shape. */
#ifndef TESTS_SUPPORT_RANDOM_SHAPES_H
#define TESTS_SUPPORT_RANDOM_SHAPES_H

#include "support/rig.h"

/* Gives `x` with their result beside it. They may look up the table, unless it is NULL. */
ls_tensor *add_random_shapes(rig *on, ls_tensor *x, ls_tensor *table);

#endif
