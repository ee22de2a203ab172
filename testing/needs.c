#include "needs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[LS_NEED_COUNT] = {"required_gpus", "required_tpu", "has_chief",
                                                 "num_workers", "num_ps"};

ls_test_need ls_test_need_named(const char *name)
{
    for (int need = 0; name && need < LS_NEED_COUNT; need++)
        if (strcmp(name, names[need]) == 0) return (ls_test_need)need;
    return LS_NEED_COUNT;
}

void ls_test_needs_set(ls_test_store *store, ls_test_needs *needs, const char *name, int64_t count)
{
    const ls_test_need need = ls_test_need_named(name);
    const int most = need == LS_NEED_TPU || need == LS_NEED_CHIEF ? 1 : 65536;
    if (need == LS_NEED_COUNT)
        ls_test_refuse_unknown(store, "need", name, names, LS_NEED_COUNT);
    else if (count < 0 || count > most)
        ls_test_refuse(store, "%s takes 0 to %d, not %" PRId64, name, most, count);
    else
        needs->of[need] = count;
}

bool ls_test_parse_int(const char *text, int64_t *out)
{
    *out = strcmp(text, "true") == 0;
    if (*out || strcmp(text, "false") == 0) return true;
    char *end = NULL;
    errno = 0;
    *out = strtoll(text, &end, 10);
    return end != text && *end == '\0' && errno == 0;
}
