#include "remote/http/http.h"

#ifdef LS_HAVE_CURL

#include <stdio.h>

#include "base/os/clock.h"
#include "base/os/environment.h"
#include "remote/http/curl_library.h"
#include "remote/http/metadata_address.h"

/* A page of a listing has about 1 MiB at most. */
enum { LONGEST_KEPT_BODY = 16 << 20, RECEIVE_BUFFER = 256 << 10, MOST_REDIRECTS = 10 };

typedef struct transfer {
    const ls_libcurl *api;
    CURL *handle;
    const ls_http_request *request;
    ls_http_reply *reply;
    curl_off_t moved;
    bool had_enough, met_metadata_address;
} transfer;

static ls_http_header header_of(const transfer *own, const char *name)
{
    ls_http_header value = {""};
    struct curl_header *found = NULL;
    if (own->api->curl_easy_header(own->handle, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK)
        (void)snprintf(value.text, sizeof value.text, "%s", found->value);
    return value;
}

static void read_head(const transfer *own)
{
    ls_http_reply *reply = own->reply;
    (void)own->api->curl_easy_getinfo(own->handle, CURLINFO_RESPONSE_CODE, &reply->code);
    reply->etag = header_of(own, "ETag");
    reply->last_modified = header_of(own, "Last-Modified");
    reply->content_range = header_of(own, "Content-Range");
    reply->content_length = header_of(own, "Content-Length");
    reply->retry_after = header_of(own, "Retry-After");
    reply->bucket_region = header_of(own, "x-amz-bucket-region");
}

static size_t receive(const char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    transfer *own = context;
    ls_http_reply *reply = own->reply;
    const ls_http_sink *sink = &own->request->sink;
    if (reply->received == 0) read_head(own);
    if (sink->take && ls_http_succeeded(reply)) {
        own->had_enough = !sink->take(sink->context, reply, (ls_text){bytes, size});
        if (own->had_enough) return CURL_WRITEFUNC_ERROR;
    } else if (reply->received > LONGEST_KEPT_BODY ||
               !ls_buffer_append(&reply->body, bytes, size)) {
        return CURL_WRITEFUNC_ERROR;
    }
    reply->received += size;
    return size;
}

/* libcurl calls it at least once a second. */
static int watch(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                 curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    transfer *own = context;
    if (received + sent != own->moved) own->reply->last_heard = ls_now();
    own->moved = received + sent;
    const double silence = ls_now() - own->reply->last_heard;
    return silence > own->request->longest_silence ||
           ls_haste_ends_wait(own->request->haste, silence);
}

static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)purpose;
    transfer *own = context;
    if (!ls_is_metadata_address(&to->addr))
        return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    own->met_metadata_address = true;
    return CURL_SOCKET_BAD;
}

#define SET(option, value) \
    (void)(refused += own->api->curl_easy_setopt(own->handle, CURLOPT_##option, value) != CURLE_OK)

static bool set_options(transfer *own, const struct curl_slist *headers)
{
    const ls_http_request *request = own->request;
    const char *certificates = request->certificates
                                   ? request->certificates
                                   : ls_environment_either("CURL_CA_BUNDLE", "SSL_CERT_FILE");
    int refused = 0;
    SET(URL, request->url);
    SET(CUSTOMREQUEST, request->method);
    SET(HTTPHEADER, headers);
    SET(USERAGENT, "lockstep/" LS_VERSION_STRING);
    /* Dots in a key are part of its name. */
    SET(PATH_AS_IS, (long)!request->follows_redirects);
    SET(FOLLOWLOCATION, (long)request->follows_redirects);
    SET(MAXREDIRS, (long)MOST_REDIRECTS);
    SET(PROTOCOLS_STR, strncmp(request->url, "http:", 5) == 0 ? "http,https" : "https");
    SET(NOSIGNAL, 1L);
    SET(BUFFERSIZE, (long)RECEIVE_BUFFER);
    SET(WRITEFUNCTION, receive);
    SET(WRITEDATA, own);
    SET(NOPROGRESS, 0L);
    SET(XFERINFOFUNCTION, watch);
    SET(XFERINFODATA, own);
    SET(OPENSOCKETFUNCTION, open_socket);
    SET(OPENSOCKETDATA, own);
    if (certificates) SET(CAINFO, certificates);
    if (request->body.bytes) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        SET(POSTFIELDS, request->body.bytes);
    }
    if (request->signature.scope) {
        SET(AWS_SIGV4, request->signature.scope);
        SET(USERNAME, request->signature.key_id);
        SET(PASSWORD, request->signature.secret);
    }
    return refused == 0;
}

static ls_http_fault fault_of(CURLcode code)
{
    switch (code) {
    case CURLE_OK: return LS_HTTP_ANSWERED;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR: return LS_HTTP_UNREACHABLE;
    case CURLE_ABORTED_BY_CALLBACK:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return LS_HTTP_CUT;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return LS_HTTP_UNTRUSTED;
    default: return LS_HTTP_HOPELESS;
    }
}

static const char *reason_of(const transfer *own, CURLcode code)
{
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK: return "the server has gone silent";
    case CURLE_WRITE_ERROR: return "the reply is too long";
    case CURLE_UNSUPPORTED_PROTOCOL:
        return "it redirects to a protocol that is less safe, or does not speak HTTP";
    default: return own->api->curl_easy_strerror(code);
    }
}

/* Whether the transfer ran to its end. */
static bool perform(transfer *own)
{
    ls_http_reply *reply = own->reply;
    reply->last_heard = ls_now();
    const CURLcode code = own->api->curl_easy_perform(own->handle);
    read_head(own);
    reply->fault = own->had_enough ? LS_HTTP_ANSWERED : fault_of(code);
    reply->reason = reason_of(own, code);
    if (reply->fault == LS_HTTP_UNREACHABLE && own->met_metadata_address) {
        reply->fault = LS_HTTP_HOPELESS;
        reply->reason =
            "it leads to a link-local or metadata address, which lockstep never contacts";
    }
    return code == CURLE_OK;
}

ls_status ls_http_send(const ls_http_request *request, ls_http_reply *reply, ls_error *err)
{
    *reply = (ls_http_reply){.body = {.data = reply->body.data, .capacity = reply->body.capacity}};
    transfer own = {.request = request, .reply = reply};
    LS_TRY(ls_libcurl_load(&own.api, err));
    own.handle = ls_libcurl_borrow();
    if (!own.handle) return ls_fail_memory(err);
    struct curl_slist *headers = NULL;
    bool ready = true;
    for (size_t i = 0; ready && i < request->header_count; i++) {
        struct curl_slist *longer = own.api->curl_slist_append(headers, request->headers[i]);
        ready = longer != NULL;
        if (ready) headers = longer;
    }
    ready = ready && set_options(&own, headers);
    ls_libcurl_give_back(own.handle, ready && perform(&own));
    own.api->curl_slist_free_all(headers);
    if (ready) return LS_OK;
    return ls_fail(
        err, LS_UNSUPPORTED,
        "libcurl refuses the request's options; install one with TLS and AWS signatures");
}

#else

ls_status ls_http_send(const ls_http_request *request, ls_http_reply *reply, ls_error *err)
{
    (void)request, (void)reply;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this lockstep was built without object storage; install libcurl4-openssl-dev "
                   "and libssl-dev, and build again");
}

#endif
