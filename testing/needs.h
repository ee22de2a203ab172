/* What a distribution or a case needs of the machine and the cluster. */
#ifndef LS_TESTING_NEEDS_H
#define LS_TESTING_NEEDS_H

#include "store.h"

/* Those from LS_NEED_CHIEF on are the cluster parameters. */
typedef enum ls_test_need {
    LS_NEED_GPUS,
    LS_NEED_TPU,
    LS_NEED_CHIEF,
    LS_NEED_WORKERS,
    LS_NEED_SERVERS,
    LS_NEED_COUNT
} ls_test_need;

typedef struct ls_test_needs {
    int64_t of[LS_NEED_COUNT];
} ls_test_needs;

#define LS_TEST_DEFAULT_NEEDS ((ls_test_needs){{[LS_NEED_WORKERS] = 1}})

/* LS_NEED_COUNT if no need has this name. */
ls_test_need ls_test_need_named(const char *name);

/* An unknown name or a count out of range is a mistake. */
void ls_test_needs_set(ls_test_store *store, ls_test_needs *needs, const char *name, int64_t count);

static inline int64_t ls_test_task_count(const ls_test_needs *needs)
{
    return needs->of[LS_NEED_CHIEF] + needs->of[LS_NEED_WORKERS] + needs->of[LS_NEED_SERVERS];
}

/* Reads a whole number, true or false. */
bool ls_test_parse_int(const char *text, int64_t *out);

#endif
