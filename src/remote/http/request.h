/* A request that is tried until it succeeds, is refused, or has failed for too long. Its errors
 * quote nothing of a reply but its status and its code, since servers echo keys and signatures. */
#ifndef LS_REMOTE_HTTP_REQUEST_H
#define LS_REMOTE_HTTP_REQUEST_H

#include "base/text/url.h"
#include "remote/http/http.h"

typedef struct ls_request ls_request;

/* What differs among Amazon's storage, Google's and the web. */
typedef struct ls_service {
    /* Gives a try its address and credentials, as strings in the arena. */
    ls_status (*prepare)(const ls_request *request, ls_arena *arena, ls_http_request *http,
                         ls_error *err);
    /* Whether a refusal has taught it something, so that another try may do better. May be NULL. */
    bool (*learn)(const ls_request *request, const ls_http_reply *reply);
    const char *if_denied, *if_unreachable; /* advice */
} ls_service;

extern const ls_service ls_web_service;

/* The bytes that are still to come. A sink advances `next`, and a later try goes on from there. */
typedef struct ls_byte_range {
    uint64_t next, end; /* UINT64_MAX is the object's end */
} ls_byte_range;

struct ls_request {
    const ls_service *service;
    const char *url;    /* as the user gave it */
    const char *action; /* as in "cannot ACTION URL" */
    const char *method;
    bool of_bucket;    /* it goes to the URL's bucket, and not to its key */
    const char *query; /* sorted and encoded, since libcurl may sign it as it is; or NULL */
    ls_text body;
    const char *content_type; /* of a body */
    const ls_byte_range *range;
    ls_http_sink sink;
    ls_haste haste;
};

/* LS_NOT_FOUND is for a missing object, but not a missing bucket. A range that lies past the end is
 * no failure: the reply then has the status 416. Release its body after a failure too. */
ls_status ls_request_send(const ls_request *request, ls_http_reply *reply, ls_error *err);

/* Posts an encoded form, as in asking for a token. */
ls_status ls_request_post_form(const char *url, const char *form, ls_http_reply *reply,
                               ls_error *err);

/* The request's address below `root`, which is that of its bucket. */
const char *ls_request_address(const ls_request *request, const char *root, ls_arena *arena);

#endif
