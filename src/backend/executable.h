/* A program that a back end has made ready to run. */
#ifndef LS_BACKEND_EXECUTABLE_H
#define LS_BACKEND_EXECUTABLE_H

#include "backend/program.h"

/* A program with deferred writes can stop before them, and make them in a later call. */
typedef enum ls_step_mode { LS_WHOLE_STEP, LS_BEFORE_WRITES, LS_WRITES } ls_step_mode;

typedef struct ls_executable ls_executable;

/* Each back end's executables start with a pointer to its table. */
struct ls_executable {
    const struct ls_backend *backend;
};

typedef struct ls_backend {
    /* Takes a step for each batch in turn, and counts those that it finished. A peer, a
     * parameter store or a plugin can make it fail. The weights are then those after the last of
     * them, unless a device has lost them. */
    ls_status (*run)(ls_executable *self, ls_step_mode mode, const ls_batch *batches, size_t count,
                     size_t *done, ls_error *err);

    /* Copy the row-major values of a tensor that is marked as stored. */
    ls_status (*read_stored)(ls_executable *self, const ls_tensor *tensor, float *values,
                             ls_error *err);
    ls_status (*write_stored)(ls_executable *self, const ls_tensor *tensor, const float *values,
                              ls_error *err);

    void (*destroy)(ls_executable *self);

    /* NULL, or names the batches that will probably follow those of the next run, so that it can
     * get them ready meanwhile. They must last until that run ends. */
    void (*expect)(ls_executable *self, const ls_batch *batches, size_t count);
} ls_backend;

static inline void ls_executable_destroy(ls_executable *executable)
{
    if (executable) executable->backend->destroy(executable);
}

/* Ends a constructor: hands it over if it was built, and otherwise destroys it. */
static inline ls_status ls_executable_finish(ls_executable *executable, ls_status built,
                                             ls_executable **out)
{
    if (built != LS_OK) ls_executable_destroy(executable);
    *out = built == LS_OK ? executable : NULL;
    return built;
}

#endif
