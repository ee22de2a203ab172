/* A value that the user may leave out. */
#ifndef LS_BASE_OPTIONAL_H
#define LS_BASE_OPTIONAL_H

#include <stdbool.h>
#include <stdint.h>

/* A number or a flag for which 0 does not mean that it was left out. */
typedef struct ls_optional {
    bool given;
    int64_t value; /* or else its default */
} ls_optional;

#endif
