/* The service behind each kind of URL. Google's storage speaks S3's XML too, so the two differ only
 * in where a request goes and in how it proves who sent it. */
#ifndef LS_REMOTE_SERVICES_SERVICES_H
#define LS_REMOTE_SERVICES_SERVICES_H

#include "remote/http/request.h"

extern const ls_service ls_aws_service, ls_google_service;

/* As ls_request_send, to the service of the request's URL. */
ls_status ls_service_send(ls_request request, ls_http_reply *reply, ls_error *err);

/* The address of a bucket at an endpoint that the user gave, in the arena. */
const char *ls_bucket_at(const char *endpoint, const char *usual_scheme, ls_text bucket,
                         ls_arena *arena);

#endif
