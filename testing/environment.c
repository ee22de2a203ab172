#include "environment.h"

#include <stdlib.h>

/* A launcher's other variables mean nothing without these. */
static const char *const names[LS_TEST_HIDDEN_COUNT] = {
    "TF_CONFIG", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "RANK", "WORLD_SIZE"};

void ls_test_hide_cluster(ls_test_store *store, ls_test_environment *saved)
{
    for (size_t i = 0; i < LS_TEST_HIDDEN_COUNT; i++) {
        const char *value = ls_test_copy(store, getenv(names[i]));
        if (!value) continue;
        if (!saved->hidden[i]) saved->hidden[i] = value;
        (void)unsetenv(names[i]);
    }
}

void ls_test_restore_cluster(ls_test_environment *saved)
{
    for (size_t i = 0; i < LS_TEST_HIDDEN_COUNT; i++)
        if (saved->hidden[i]) (void)setenv(names[i], saved->hidden[i], 1);
    *saved = (ls_test_environment){0};
}
