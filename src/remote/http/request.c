#include "remote/http/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "remote/http/xml_texts.h"

enum { LONGEST_PAUSE = 8, TRIES_AT_FIRST_CONTACT = 3 };

/* Until some server has answered, one that cannot be reached is more likely a typing mistake than
 * an outage, and is not waited for. */
static atomic_bool ever_answered;

static ls_status prepare_web(const ls_request *request, ls_arena *arena, ls_http_request *http,
                             ls_error *err)
{
    (void)arena, (void)err;
    http->url = request->url;
    http->follows_redirects = !request->body.bytes; /* a body may hold a secret */
    return LS_OK;
}

const ls_service ls_web_service = {
    .prepare = prepare_web,
    .if_denied = "check that it is public, or that its signature has not expired",
    .if_unreachable = "check the address and the network"};

const char *ls_request_address(const ls_request *request, const char *root, ls_arena *arena)
{
    const char *key = request->of_bucket ? "" : ls_url_escape(arena, ls_url_key(request->url), "/");
    return ls_arena_format(arena, "%s/%s%s%s", root, key, request->query ? "?" : "",
                           request->query ? request->query : "");
}

static const char *range_header(ls_byte_range range, ls_arena *arena)
{
    if (range.end == UINT64_MAX)
        return ls_arena_format(arena, "Range: bytes=%" PRIu64 "-", range.next);
    return ls_arena_format(arena, "Range: bytes=%" PRIu64 "-%" PRIu64, range.next, range.end - 1);
}

static ls_status check_headers(const ls_http_request *http, ls_error *err)
{
    for (size_t i = 0; i < http->header_count; i++)
        if (strpbrk(http->headers[i], "\r\n"))
            return ls_refuse(err, "a credential has a line break in it; give just the token");
    return LS_OK;
}

static ls_status try_once(const ls_request *request, double patience, ls_http_reply *reply,
                          ls_error *err)
{
    ls_arena arena = {0};
    ls_http_request http = {.method = request->method,
                            .body = request->body,
                            .longest_silence = patience / 3,
                            .haste = request->haste,
                            .sink = request->sink};
    if (request->range) ls_http_add_header(&http, range_header(*request->range, &arena));
    if (request->body.bytes)
        ls_http_add_header(&http,
                           ls_arena_format(&arena, "Content-Type: %s", request->content_type));
    ls_status status = request->service->prepare(request, &arena, &http, err);
    if (status == LS_OK) status = ls_arena_check(&arena, err);
    if (status == LS_OK) status = check_headers(&http, err);
    if (status == LS_OK) status = ls_http_send(&http, reply, err);
    ls_arena_release(&arena);
    if (reply->code > 0) atomic_store(&ever_answered, true);
    return status;
}

/* A word such as AccessDenied, or nothing. */
typedef struct error_code {
    char text[48];
} error_code;

static error_code code_of(const ls_http_reply *reply)
{
    error_code code = {""};
    json_t *texts = reply->body.size > 0 ? ls_xml_texts(ls_http_body(reply)) : NULL;
    const char *given = ls_xml_first(texts, "Error") ? ls_xml_first(texts, "Code") : NULL;
    for (size_t i = 0; given && i + 1 < sizeof code.text && isalpha((unsigned char)given[i]); i++)
        code.text[i] = given[i];
    json_decref(texts);
    return code;
}

static bool is_done(const ls_request *request, const ls_http_reply *reply)
{
    if (reply->fault != LS_HTTP_ANSWERED) return false;
    if (reply->code == 416) return request->range != NULL;
    /* S3 starts its answer to the last POST of an upload before it knows the outcome. */
    return ls_http_succeeded(reply) &&
           (strcmp(request->method, "POST") != 0 || !*code_of(reply).text);
}

static bool may_pass(const ls_http_reply *reply, unsigned failures)
{
    if (reply->fault == LS_HTTP_UNREACHABLE)
        return failures < TRIES_AT_FIRST_CONTACT || atomic_load(&ever_answered);
    if (reply->fault != LS_HTTP_ANSWERED) return reply->fault == LS_HTTP_CUT;
    return reply->code == 408 || reply->code == 429 || (reply->code >= 500 && reply->code != 501) ||
           ls_http_succeeded(reply) || strcmp(code_of(reply).text, "RequestTimeout") == 0;
}

/* It doubles, with a random share so that the tasks of a job do not all come back at once. */
static double pause_after(const ls_http_reply *reply, unsigned failures)
{
    if (reply->fault == LS_HTTP_CUT && failures == 1) return 0; /* a new connection may do */
    uint8_t chance = 0;
    if (getentropy(&chance, sizeof chance) != 0) chance = 0;
    size_t asked = 0;
    if (!ls_parse_count(ls_text_of(reply->retry_after.text), UINT32_MAX, &asked)) asked = 0;
    const double longest = fmin(ldexp(0.05, (int)failures), LONGEST_PAUSE);
    return fmax((double)asked, longest * (0.5 + chance / 510.0));
}

/* False if there is no time left for another try. */
static bool wait_to_retry(double pause, double failing_since, double patience, ls_haste haste)
{
    const double last_try = failing_since + patience, until = fmin(ls_now() + pause, last_try);
    if (ls_now() >= last_try) return false;
    while (!ls_haste_ends_wait(haste, ls_now() - failing_since)) {
        if (ls_now() >= until) return true;
        ls_nap();
    }
    return false;
}

static ls_status describe_fault(const ls_service *service, const ls_http_reply *reply,
                                unsigned failures, ls_error *err)
{
    ls_error_set(err, LS_IO_ERROR, "%s", reply->reason);
    if (failures > 1) ls_error_append(err, ", after %u tries", failures);
    ls_error_append(err, "; %s",
                    reply->fault == LS_HTTP_UNTRUSTED
                        ? "install ca-certificates, or name the server's authority in SSL_CERT_FILE"
                        : service->if_unreachable);
    return LS_IO_ERROR;
}

static ls_status describe_refusal(const ls_service *service, const ls_http_reply *reply,
                                  unsigned failures, ls_error *err)
{
    const error_code code = code_of(reply);
    if (strcmp(code.text, "NoSuchBucket") == 0)
        return ls_fail(err, LS_IO_ERROR, "there is no such bucket; check its name, or make it");
    if (reply->code == 404) return ls_fail(err, LS_NOT_FOUND, "there is no such object");
    ls_error_set(err, LS_IO_ERROR, "the server answers %ld%s%s", reply->code, *code.text ? " " : "",
                 code.text);
    if (may_pass(reply, failures))
        ls_error_append(err, ", after %u tries; try later, or raise LOCKSTEP_STORAGE_TIMEOUT",
                        failures);
    else
        ls_error_append(err, "; %s",
                        reply->code >= 400 ? service->if_denied : service->if_unreachable);
    return LS_IO_ERROR;
}

static ls_status keep_trying(const ls_request *request, ls_http_reply *reply, ls_error *err)
{
    const ls_service *service = request->service;
    const ls_byte_range *range = request->range;
    double patience = 0, failing_since = 0;
    LS_TRY(ls_read_patience(&patience, err));
    unsigned failures = 0;
    for (bool learned = false;;) {
        const uint64_t before = range ? range->next : 0;
        LS_TRY(try_once(request, patience, reply, err));
        if (is_done(request, reply) || (range && range->next == range->end)) return LS_OK;
        /* A connection that brought something before it was cut is no sign of a server's distress.
         */
        if (range && range->next > before && reply->fault == LS_HTTP_CUT) {
            failures = 0;
        } else if (!learned && service->learn && service->learn(request, reply)) {
            learned = true;
        } else {
            if (failures++ == 0) failing_since = reply->last_heard;
            if (!may_pass(reply, failures) ||
                !wait_to_retry(pause_after(reply, failures), failing_since, patience,
                               request->haste))
                break;
        }
    }
    return reply->fault == LS_HTTP_ANSWERED ? describe_refusal(service, reply, failures, err)
                                            : describe_fault(service, reply, failures, err);
}

ls_status ls_request_send(const ls_request *request, ls_http_reply *reply, ls_error *err)
{
    const ls_status status = keep_trying(request, reply, err);
    if (status != LS_OK)
        ls_error_prefix(err, "cannot %s {file:%s}", request->action,
                        ls_public_name_of(request->url).text);
    return status;
}

ls_status ls_request_post_form(const char *url, const char *form, ls_http_reply *reply,
                               ls_error *err)
{
    ls_service issuer = ls_web_service;
    issuer.if_denied = "renew the credentials";
    const ls_request request = {.service = &issuer,
                                .url = url,
                                .action = "get a token from",
                                .method = "POST",
                                .body = ls_text_of(form),
                                .content_type = "application/x-www-form-urlencoded"};
    const ls_status status = ls_request_send(&request, reply, err);
    /* Or the object itself would seem to be missing. */
    if (status != LS_NOT_FOUND) return status;
    return ls_fail(err, LS_IO_ERROR, "{file:%s} gives out no tokens; check that address",
                   ls_public_name_of(url).text);
}
