/* The devices that a task's programs run on, behind one table of calls. The drivers for CPUs and
 * for PJRT plugins are here, and that for other tasks' devices is in distribute/remote. */
#ifndef LS_DISTRIBUTE_PLACEMENT_DEVICE_SET_H
#define LS_DISTRIBUTE_PLACEMENT_DEVICE_SET_H

#include "backend/cpu/plan.h"
#include "backend/pjrt/accelerator.h"
#include "distribute/placement/placement.h"

typedef struct ls_device_driver {
    /* The kernels and the pool are the host's. */
    ls_status (*compile)(void *state, const ls_program *program, const ls_kernels *kernels,
                         ls_pool *pool, ls_executable **out, ls_error *err);

    /* Brings a variable up to date in this process. Threads may call it at once. */
    ls_status (*fetch)(void *state, const ls_variable_buffer *buffer, ls_error *err);

    /* How many parts of a batch run side by side, where the host has so many threads. */
    size_t (*parallelism)(const void *state, size_t threads);

    /* Either may be NULL. The first gives a report's `accelerator`, or NULL. The second ends any
     * connections, after a failure to open too; `why`, unless NULL, is for the other tasks. */
    json_t *(*describe)(const void *state);
    void (*close)(void *state, const ls_error *why);

    bool has_own_threads; /* which need this host's cores, so ours should not spin */
} ls_device_driver;

/* The state lies in the arena with which the set was opened. A plugin's starts with its
 * ls_accelerator. */
typedef struct ls_device_set {
    const ls_device_driver *driver;
    void *state;
} ls_device_set;

extern const ls_device_driver ls_cpu_driver;

/* All is borrowed. */
typedef struct ls_device_opening {
    const ls_device_request *request;
    const ls_plugin_choice *plugin;
    ls_arena *arena;
    bool copies_weights; /* they are trained on other devices */

    /* Only for a worker's main devices, which may span the workers, and complete the placement. */
    ls_placement *placement;
    ls_endpoint *endpoint;
    ls_comm *comm;
} ls_device_opening;

ls_status ls_device_set_open(const ls_device_opening *how, ls_device_set *out, ls_error *err);

/* Whether the workers' plugins find each other through the chief's key store. */
static inline bool ls_devices_share_keys(const ls_placement *placement)
{
    return placement->worker_count > 1 && ls_requests_accelerator(&placement->device_request);
}

#endif
