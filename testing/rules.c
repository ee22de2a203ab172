#include "rules.h"

#include <inttypes.h>

#include "cluster.h"

/* Returns the first distribution, or NULL. Only that one may span tasks, so the cluster is its. */
static const ls_test_place *add_distributions(ls_test_store *store, const ls_test_entry *entry,
                                              ls_test_needs *needs)
{
    const ls_test_place *first = NULL;
    for (size_t i = 0; i < entry->count; i++) {
        const ls_test_place *place = entry->parameters[i].place;
        if (!place) continue;
        if (!first) {
            first = place;
            *needs = place->needs;
        } else if (ls_test_task_count(&place->needs) > 1) {
            ls_test_refuse(store, "%s has several tasks, so it may not follow %s in one case",
                           place->name, first->name);
        }
        for (int need = 0; need < LS_NEED_CHIEF; need++)
            if (place->needs.of[need] > needs->of[need]) needs->of[need] = place->needs.of[need];
    }
    return first;
}

static void add_parameter(ls_test_store *store, const ls_test_parameter *parameter,
                          const ls_test_place *place, ls_test_needs *needs)
{
    const ls_test_need need = ls_test_need_named(parameter->key);
    if (need == LS_NEED_COUNT) return;
    /* A distribution always fixes the cluster, but a test may want accelerators of its own. */
    const bool fixed = place && (need >= LS_NEED_CHIEF || needs->of[need] > 0);
    int64_t count = 0;
    if (!ls_test_parse_int(parameter->text, &count))
        ls_test_refuse(store, "%s takes a whole number, not '%s'", parameter->key, parameter->text);
    else if (fixed && count != needs->of[need])
        ls_test_refuse(store, "%s=%s disagrees with the distribution, which has %" PRId64,
                       parameter->key, parameter->text, needs->of[need]);
    else
        ls_test_needs_set(store, needs, parameter->key, count);
}

ls_test_needs ls_test_resolve(ls_test_store *store, const ls_test_entry *entry)
{
    ls_test_needs needs = LS_TEST_DEFAULT_NEEDS;
    const ls_test_place *place = add_distributions(store, entry, &needs);
    for (size_t i = 0; i < entry->count; i++)
        add_parameter(store, &entry->parameters[i], place, &needs);
    if (needs.of[LS_NEED_CHIEF] + needs.of[LS_NEED_WORKERS] == 0)
        ls_test_refuse(store, "a case needs a chief or a worker");
    if (ls_test_task_count(&needs) > LS_TEST_MOST_TASKS)
        ls_test_refuse(store, "a case can have at most %d tasks", LS_TEST_MOST_TASKS);
    return needs;
}

const char *ls_test_reason_to_skip(ls_test_store *store, const ls_test_needs *needs,
                                   const ls_test_machine *machine)
{
    const int64_t gpus = needs->of[LS_NEED_GPUS], tpu = needs->of[LS_NEED_TPU];
    if (gpus > machine->gpus)
        return ls_test_format(store, "needs %" PRId64 " GPU%s, and the machine has %" PRId64, gpus,
                              gpus == 1 ? "" : "s", machine->gpus);
    if (tpu && !machine->tpu) return "needs a TPU, and the machine has none";
    if (machine->accelerators_only && !gpus && !tpu)
        return "needs no GPU or TPU, and this run is for cases that do";
    return NULL;
}
