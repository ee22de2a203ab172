#ifndef LS_TESTING_CASE_H
#define LS_TESTING_CASE_H

#include "cases.h"

struct ls_test_case {
    const char *name;
    const ls_test_entry *entry;
    ls_test_needs needs;
    size_t task, restarts; /* these, and the channel to the runner, only in a task's process */
    int channel;
    ls_error misuse; /* a fault in the test itself, which no expected failure excuses */
    bool skipped;
    char why_skipped[sizeof((ls_error){0}.message)];
};

#endif
