#include "remote/services/memo.h"

#include <pthread.h>
#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *entries; /* each is [expiry, value] */

/* Tokens expire by the calendar, even while the machine sleeps. */
static double now(void)
{
    return (double)time(NULL);
}

json_t *ls_memo_recall(const char *key)
{
    (void)pthread_mutex_lock(&lock);
    const json_t *entry = json_object_get(entries, key);
    const bool fresh = now() < json_real_value(json_array_get(entry, 0));
    json_t *value = fresh ? json_deep_copy(json_array_get(entry, 1)) : NULL;
    (void)pthread_mutex_unlock(&lock);
    return value;
}

void ls_memo_keep(const char *key, const json_t *value, double seconds)
{
    json_t *entry = json_pack("[fo]", now() + seconds, json_deep_copy(value));
    (void)pthread_mutex_lock(&lock);
    if (!entries) entries = json_object();
    (void)json_object_set_new_nocheck(entries, key, entry);
    (void)pthread_mutex_unlock(&lock);
}
