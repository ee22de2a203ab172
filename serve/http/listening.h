/* The socket that clients connect to. */
#ifndef SERVE_HTTP_LISTENING_H
#define SERVE_HTTP_LISTENING_H

#include <event2/listener.h>

#include "base/options.h"

typedef struct listening {
    struct evconnlistener *socket;
    char url[128];
    bool is_loopback;
} listening;

/* Also raises the process's limit on open files, as far as `descriptors`. */
ls_status listening_open(struct event_base *base, const serve_options *options, size_t descriptors,
                         listening *out, ls_error *err);

#endif
