/* A handle's memory, freed all at once, and its first mistake. */
#ifndef LS_TESTING_STORE_H
#define LS_TESTING_STORE_H

#include <stdbool.h>

#include "lockstep/testing.h"

#define LS_TEST_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct ls_test_store {
    union ls_test_block *blocks;
    ls_error mistake;
} ls_test_store;

static inline bool ls_test_sound(const ls_test_store *store)
{
    return store->mistake.status == LS_OK;
}

/* Zeroed memory, or NULL and a mistake. */
void *ls_test_allocate(ls_test_store *store, size_t count, size_t size);
const char *ls_test_format(ls_test_store *store, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* NULL is copied as NULL. */
const char *ls_test_copy(ls_test_store *store, const char *text);

/* Leaves the store as new. */
void ls_test_store_release(ls_test_store *store);

/* Records a failure unless `first` already holds one. */
void ls_test_fail(ls_error *first, ls_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
#define ls_test_refuse(store, ...) ls_test_fail(&(store)->mistake, LS_INVALID_ARGUMENT, __VA_ARGS__)

/* Takes on the mistake of another handle's store, which is NULL if that handle was. Returns whether
 * `store` is still sound. */
bool ls_test_inherit(ls_test_store *store, const ls_test_store *other, const char *what);

void ls_test_refuse_unknown(ls_test_store *store, const char *what, const char *name,
                            const char *const *known, size_t count);

/* Copies `error` to `err`, which may be NULL, if it is a failure. Returns its status. */
ls_status ls_test_report(const ls_error *error, ls_error *err);

#endif
