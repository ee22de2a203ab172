/* What a case needs, and whether the machine can give it. */
#ifndef LS_TESTING_RULES_H
#define LS_TESTING_RULES_H

#include "cases.h"

typedef struct ls_test_machine {
    int64_t gpus, tpu, accelerators_only;
} ls_test_machine;

/* Takes the needs from the distributions, else the parameters, else the defaults. A conflict or a
 * disagreement is a mistake. */
ls_test_needs ls_test_resolve(ls_test_store *store, const ls_test_entry *entry);

/* NULL if the case can run. */
const char *ls_test_reason_to_skip(ls_test_store *store, const ls_test_needs *needs,
                                   const ls_test_machine *machine);

#endif
