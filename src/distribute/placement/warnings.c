/* What the user should know about a placement. */
#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "distribute/placement/placement.h"

static bool is_unauthenticated(const ls_placement *placement)
{
    const ls_cluster *cluster = &placement->cluster;
    const char *token = getenv("LOCKSTEP_JOB_TOKEN");
    if (!cluster->source || (token && *token)) return false;
    const char *host = cluster->self->host ? cluster->self->host : cluster->trainers[0].host;
    return host && !ls_is_loopback(host);
}

json_t *ls_placement_warnings(const ls_placement *placement)
{
    json_t *list = json_array();
    if (is_unauthenticated(placement))
        list = ls_json_push(
            list, json_string("LOCKSTEP_JOB_TOKEN is not set, so anyone who can reach this task "
                              "can join its job; set the same secret on every task"));
    if (placement->device_request.spmd && placement->cores_per_replica == 1)
        list = ls_json_push(
            list,
            json_string("--spmd has no effect with one core a replica; add --cores-per-replica"));
    if (placement->tpu.warning) list = ls_json_push(list, json_string(placement->tpu.warning));
    return list;
}

static bool imitates_bf16(const ls_placement *placement)
{
    const ls_kernels *kernels = NULL;
    return placement->remote_count == 0 && !ls_is_server(placement) &&
           !ls_is_evaluator(placement) &&
           (!ls_requests_accelerator(&placement->device_request) ||
            placement->device_request.with_cpu) &&
           ls_kernels_choose(&kernels, NULL) == LS_OK && ls_products_of(kernels, true).imitated;
}

const char *ls_precision_warning(const ls_placement *placement, bool bf16)
{
    if (!bf16 || !imitates_bf16(placement)) return NULL;
    return "--precision bf16 needs AVX-512 BF16; here it is imitated, so it is slower than f32, "
           "and the weights may differ from those of a CPU that has it";
}

json_t *ls_placement_training_warnings(const ls_placement *placement, bool bf16)
{
    json_t *list = json_array();
    const char *precision = ls_precision_warning(placement, bf16);
    if (precision) list = ls_json_push(list, json_string(precision));
    if (placement->uses_servers && placement->staleness > 0 && ls_is_chief(placement))
        list = ls_json_push(list,
                            json_string("with parameter servers, training is asynchronous, so the "
                                        "weights differ from run to run; --max-staleness 0, or "
                                        "--shard-tables without servers, keeps the same bits"));
    if (ls_placement_is_accelerated(placement) && ls_is_chief(placement))
        list = ls_json_push(
            list, json_string("an accelerator rounds in its own order, so the weights differ "
                              "from the CPU's, and depend on the count of devices"));
    if (!placement->fixed_order && placement->worker == 0 &&
        (placement->worker_count > 1 || placement->remote_count > 1))
        list = ls_json_push(list, json_sprintf("with --all-reduce %s, the weights depend on the "
                                               "count of workers; only tree keeps the same bits",
                                               placement->reduce.algorithms));
    return list;
}
