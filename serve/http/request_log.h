/* A line of JSON for each request. It holds no body, header or query, and so no row and no token.
 */
#ifndef SERVE_HTTP_REQUEST_LOG_H
#define SERVE_HTTP_REQUEST_LOG_H

#include "api/exchange.h"

/* {0} logs nothing. */
typedef struct request_log {
    const char *path;
    FILE *file;
    buffer line;
    serve_listener listener;
    bool has_failed;
} request_log;

/* Opens `path`, if there is one, in place of any file that is open. A failure leaves that open. */
ls_status request_log_open(request_log *self, ls_error *err);
void request_log_close(request_log *self);

void request_log_add(request_log *self, const exchange *done, const char *client, double seconds);

#endif
