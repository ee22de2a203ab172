#ifndef SERVE_HTTP_TLS_H
#define SERVE_HTTP_TLS_H

#include <openssl/ssl.h>

#include "base/options.h"

/* Reads the certificates and the key, if the options name any, in place of those in `*context`. A
 * failure leaves that as it was. Connections that are open keep theirs. */
ls_status tls_load(const serve_options *options, SSL_CTX **context, ls_error *err);

#endif
