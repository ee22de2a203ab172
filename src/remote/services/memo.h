/* What the process remembers between requests: tokens, which are slow to get, and buckets' regions.
 * Threads may use it together. */
#ifndef LS_REMOTE_SERVICES_MEMO_H
#define LS_REMOTE_SERVICES_MEMO_H

#include "base/json.h"

/* A copy for the caller, or NULL if nothing is kept or it has expired. */
json_t *ls_memo_recall(const char *key);

/* Keeps a copy for so many seconds, if memory allows. */
void ls_memo_keep(const char *key, const json_t *value, double seconds);

/* How long to keep a token that has so many seconds to live. No request should start with one that
 * is about to expire. */
static inline double ls_token_lifetime(double seconds)
{
    return fmax(seconds - 300, seconds / 2);
}

#endif
