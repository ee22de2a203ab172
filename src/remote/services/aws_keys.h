/* Finds the keys that sign requests to S3. A machine's metadata service is never asked. */
#ifndef LS_REMOTE_SERVICES_AWS_KEYS_H
#define LS_REMOTE_SERVICES_AWS_KEYS_H

#include "base/arena.h"
#include "base/json.h"

/* All are NULL if there are no credentials. Only temporary keys have a token. */
typedef struct ls_aws_keys {
    const char *id, *secret, *token;
} ls_aws_keys;

/* The strings lie in the arena. `region` is where to ask for a role's keys. */
ls_status ls_aws_keys_find(const json_t *profile, const char *region, ls_arena *arena,
                           ls_aws_keys *out, ls_error *err);

#endif
