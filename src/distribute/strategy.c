#include "distribute/strategy.h"

#include "backend/cpu/isa.h"
#include "base/cores.h"

ls_status ls_strategy_start(const ls_settings *settings, size_t most_threads, ls_strategy *strategy,
                            ls_error *err)
{
    *strategy = (ls_strategy){0};
    size_t threads = ls_min((size_t)ls_settings_int(settings, "threads"), most_threads);
    if (threads == 0) threads = most_threads == 1 ? 1 : ls_min(ls_usable_cores(), most_threads);
    LS_TRY(ls_kernels_choose(&strategy->kernels, err));
    return ls_pool_create(threads, &strategy->pool, err);
}

void ls_strategy_release(ls_strategy *strategy)
{
    ls_pool_destroy(strategy->pool);
    *strategy = (ls_strategy){0};
}
