/* Stands for the rest of this directory, in a build without PJRT's header. */
#include "backend/pjrt/accelerator.h"

#ifndef LS_HAVE_PJRT

static ls_status refuse(ls_error *err)
{
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot use TPUs or GPUs, as it lacked PJRT's header; build it with "
                   "'make pjrt'");
}

ls_status ls_client_connect(const ls_client_request *request, const ls_client **out, ls_error *err)
{
    (void)request;
    *out = NULL;
    return refuse(err);
}

uint64_t ls_gpu_identity(const char *options, size_t index)
{
    (void)options;
    return index;
}

void ls_clients_use_keys(ls_keys *keys)
{
    (void)keys;
}

void ls_clients_take_keys_back(const ls_keys *keys)
{
    (void)keys;
}

ls_status ls_accelerator_plan(const ls_accelerator *accelerator, const ls_program *program,
                              ls_pool *pool, ls_executable **out, ls_error *err)
{
    (void)accelerator, (void)program, (void)pool;
    *out = NULL;
    return refuse(err);
}

#endif
