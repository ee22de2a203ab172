/* The settings of `serve`, typed. The library's table of settings explains each. */
#ifndef SERVE_BASE_OPTIONS_H
#define SERVE_BASE_OPTIONS_H

#include "base/buffer.h"

typedef struct serve_options {
    const char *name, *host;
    const char *tls_cert, *tls_key, *request_log; /* each may be NULL */
    buffer token;                                 /* empty if none is needed */
    size_t port, threads, versions;
    size_t max_body, max_rows, max_connections, max_queue, max_buffered;
    double reload_seconds, request_timeout;
    ls_report *values; /* which the text is borrowed from */
} serve_options;

/* Release them after a failure too. */
ls_status serve_options_read(const ls_settings *settings, serve_options *out, ls_error *err);
void serve_options_release(serve_options *options);

/* Whether a model may have this name, which then needs no escapes in a URL or a metric. */
bool is_model_name(span name);

#define MODEL_NAME_RULE "up to 128 letters, digits, '.', '_' and '-'"

#endif
