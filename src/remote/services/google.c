/* Google Cloud Storage, through its XML API. */
#include "base/os/environment.h"
#include "remote/services/google_token.h"
#include "remote/services/services.h"

static ls_status prepare(const ls_request *request, ls_arena *arena, ls_http_request *http,
                         ls_error *err)
{
    const char *emulator = ls_environment("STORAGE_EMULATOR_HOST"), *token = NULL;
    const char *root = ls_bucket_at(emulator ? emulator : "https://storage.googleapis.com",
                                    "http://", ls_url_bucket(request->url), arena);
    LS_TRY(ls_arena_check(arena, err));
    http->url = ls_request_address(request, root, arena);
    /* Otherwise it unpacks an object that is stored as gzip, and ignores the range. */
    if (request->range) ls_http_add_header(http, "Accept-Encoding: gzip");
    LS_TRY(ls_google_token_find(!emulator, arena, &token, err));
    if (token) ls_http_add_header(http, ls_arena_format(arena, "Authorization: Bearer %s", token));
    return LS_OK;
}

const ls_service ls_google_service = {
    .prepare = prepare,
    .if_denied = "give credentials that may do this, with GOOGLE_APPLICATION_CREDENTIALS, "
                 "LOCKSTEP_GOOGLE_TOKEN_COMMAND or gcloud auth application-default login",
    .if_unreachable = "check the network and any STORAGE_EMULATOR_HOST"};
