#ifndef LS_TESTING_DISTRIBUTION_H
#define LS_TESTING_DISTRIBUTION_H

#include "needs.h"

typedef struct ls_test_setting {
    const char *name, *text;
} ls_test_setting;

/* A distribution's content, which is static or lies in some handle's store. */
typedef struct ls_test_place {
    const char *name;
    const ls_test_setting *settings; /* in the order given, up to one with no name */
    ls_test_needs needs;
} ls_test_place;

struct ls_test_distribution {
    ls_test_store store;
    ls_test_place place;
};

/* NULL is copied as NULL. */
const ls_test_place *ls_test_place_copy(ls_test_store *store, const ls_test_place *place);

/* An unknown name gives NULL, and is a mistake. */
const ls_test_place *ls_test_builtin(ls_test_store *store, const char *name);

#endif
