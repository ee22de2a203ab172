/* The secret that a job's tasks share: LOCKSTEP_JOB_TOKEN, or else one that is made once in the
 * user's configuration directory. */
#ifndef LS_COMM_CONNECTION_TOKEN_H
#define LS_COMM_CONNECTION_TOKEN_H

#include "base/text/text.h"

typedef struct ls_token {
    ls_text text; /* in the environment, or in `stored` */
    char stored[1024];
} ls_token;

bool ls_token_is_given(void);

/* Wipe it after use, and after a failure too. */
ls_status ls_token_read(ls_token *token, ls_error *err);

#endif
