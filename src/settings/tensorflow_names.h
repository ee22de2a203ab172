/* TensorFlow's names for what we call something else. docs/migration.md has them all. */
#ifndef LS_SETTINGS_TENSORFLOW_NAMES_H
#define LS_SETTINGS_TENSORFLOW_NAMES_H

#include <stddef.h>

/* The candidate that is our name for `name`, or NULL. Dashes count as underscores. */
const char *ls_our_name_for(const char *name, const char *const *candidates, size_t count);

#endif
