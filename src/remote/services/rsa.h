/* Signs with a service account's key, through the libcrypto that it loads at run time. */
#ifndef LS_REMOTE_SERVICES_RSA_H
#define LS_REMOTE_SERVICES_RSA_H

#include "base/arena.h"
#include "base/text/text.h"

/* RS256, with a private key in PEM. The signature lies in the arena. */
ls_status ls_rsa_sign(const char *pem, ls_text message, ls_arena *arena, ls_text *out,
                      ls_error *err);

#endif
