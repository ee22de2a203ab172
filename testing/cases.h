#ifndef LS_TESTING_CASES_H
#define LS_TESTING_CASES_H

#include "distribution.h"

typedef struct ls_test_parameter {
    const char *key, *text;
    const void *object;
    const ls_test_place *place; /* NULL unless the value is a distribution */
} ls_test_parameter;

typedef struct ls_test_entry {
    const ls_test_parameter *parameters;
    size_t count;
    const char *must_fail; /* the reason, or NULL */
} ls_test_entry;

struct ls_test_cases {
    ls_test_store store;
    ls_test_entry *entries;
    size_t count;
    const struct ls_test_definition *defined; /* newest first */
};

/* NULL if the entry lacks the key. */
const ls_test_parameter *ls_test_entry_find(const ls_test_entry *entry, const char *key);

#endif
