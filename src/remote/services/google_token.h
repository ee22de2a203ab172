/* Finds an access token for Google's storage. A machine's metadata service is never asked. */
#ifndef LS_REMOTE_SERVICES_GOOGLE_TOKEN_H
#define LS_REMOTE_SERVICES_GOOGLE_TOKEN_H

#include "base/arena.h"

/* Gives a string that lasts as long as the arena, or NULL if there are no credentials. Without
 * `uses_login` it takes only those that a variable names, and not those that gcloud has stored. */
ls_status ls_google_token_find(bool uses_login, ls_arena *arena, const char **out, ls_error *err);

#endif
