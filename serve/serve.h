/* The server of `lockstep serve`. It uses the library's public headers and nothing else of it. */
#ifndef SERVE_SERVE_H
#define SERVE_SERVE_H

#include <lockstep/lockstep.h>

typedef enum serve_news {
    SERVE_LISTENING, /* the text is its URL */
    SERVE_NOTE,
    SERVE_WARNING
} serve_news;

/* It is called from any of the server's threads. The text may quote file names as they are. */
typedef struct serve_listener {
    void (*hear)(const void *context, serve_news kind, const char *text);
    const void *context;
} serve_listener;

/* Serves what is at `path` until SIGTERM or SIGINT, and then finishes the requests that it has. */
ls_status serve(const char *path, const ls_settings *settings, serve_listener listener,
                ls_error *err);

#endif
