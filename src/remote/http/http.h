/* One HTTP request and its reply, tried once. Threads may send together. */
#ifndef LS_REMOTE_HTTP_HTTP_H
#define LS_REMOTE_HTTP_HTTP_H

#include "base/buffer.h"
#include "base/text/text.h"
#include "remote/http/patience.h"

typedef enum ls_http_fault {
    LS_HTTP_ANSWERED, /* whatever the status, and even if the sink had enough */
    LS_HTTP_UNREACHABLE,
    LS_HTTP_CUT, /* or silent for too long */
    LS_HTTP_UNTRUSTED,
    LS_HTTP_HOPELESS
} ls_http_fault;

/* A header's value, which is empty if there was none. */
typedef struct ls_http_header {
    char text[256];
} ls_http_header;

/* Starts as {0}. Its owner releases the body. */
typedef struct ls_http_reply {
    ls_http_fault fault;
    const char *reason; /* for a fault; static, so it quotes nothing of the request */
    double last_heard;  /* when bytes last moved, or else when it was sent */
    long code;
    ls_http_header etag, last_modified, content_range, content_length, retry_after, bucket_region;
    uint64_t received; /* of the body, before the bytes that a sink is being given */
    ls_buffer body;    /* unless a sink took it */
} ls_http_reply;

static inline bool ls_http_succeeded(const ls_http_reply *reply)
{
    return reply->code / 100 == 2;
}

static inline ls_text ls_http_body(const ls_http_reply *reply)
{
    return (ls_text){reply->body.data ? reply->body.data : "", reply->body.size};
}

/* Takes the body of a success as it arrives. False says that it has had enough. */
typedef struct ls_http_sink {
    bool (*take)(void *context, const ls_http_reply *reply, ls_text bytes);
    void *context;
} ls_http_sink;

typedef struct ls_http_request {
    const char *method, *url;
    const char *headers[8];
    size_t header_count;
    ls_text body; /* its bytes are NULL if there is none */
    struct {
        const char *scope, *key_id, *secret; /* as aws:amz:REGION:s3 */
    } signature;
    const char *certificates; /* a file, in place of the system's */
    bool follows_redirects;
    double longest_silence;
    ls_haste haste;
    ls_http_sink sink;
} ls_http_request;

/* NULL, from an arena that is out of memory, adds nothing. */
static inline void ls_http_add_header(ls_http_request *request, const char *line)
{
    if (line) request->headers[request->header_count++] = line;
}

/* Fails only if it cannot try. What went wrong on the way is in the reply. */
ls_status ls_http_send(const ls_http_request *request, ls_http_reply *reply, ls_error *err);

#endif
