#include "remote/fetch.h"

#include "base/numbers.h"
#include "remote/services/services.h"

typedef struct fetching {
    const char *url;
    ls_byte_range left;
    ls_object_sink sink;
    ls_object_facts *facts;
    uint64_t body_offset; /* where in the object the current reply starts */
    ls_error failure;     /* inside a transfer */
} fetching;

static uint64_t size_in(ls_text text)
{
    size_t size = 0;
    return ls_parse_count(text, INT64_MAX, &size) ? size : LS_UNKNOWN_SIZE;
}

static ls_status refuse_change(const fetching *own, ls_error *err)
{
    return ls_fail(err, LS_CONFLICT,
                   "{file:%s} changed while it was being read; run again once it is written",
                   ls_public_name_of(own->url).text);
}

static ls_status refuse_range(const fetching *own, ls_error *err)
{
    return ls_fail(err, LS_IO_ERROR,
                   "cannot read {file:%s}: the server sends other bytes than were asked for; "
                   "download it first",
                   ls_public_name_of(own->url).text);
}

static ls_status check_head(fetching *own, const ls_http_reply *reply, ls_error *err)
{
    ls_object_facts now = {.known = true,
                           .serves_ranges = reply->code == 206,
                           .size = size_in(ls_text_of(reply->content_length.text)),
                           .version = *reply->etag.text ? reply->etag : reply->last_modified};
    own->body_offset = 0;
    if (now.serves_ranges) { /* bytes FIRST-LAST/SIZE */
        ls_text range = ls_text_of(reply->content_range.text);
        const char *slash = strchr(range.bytes, '/');
        if (!slash || !ls_take_prefix(&range, "bytes ")) return refuse_range(own, err);
        own->body_offset = size_in(ls_take_digits(&range));
        now.size = size_in(ls_text_of(slash + 1));
        if (own->body_offset > own->left.next) return refuse_range(own, err);
    }
    if (!own->facts->known || own->left.next == 0) {
        *own->facts = now;
        return LS_OK;
    }
    if (strcmp(now.version.text, own->facts->version.text) != 0 || now.size != own->facts->size)
        return refuse_change(own, err);
    if (*now.version.text) return LS_OK;
    return ls_fail(err, LS_IO_ERROR,
                   "cannot read {file:%s}: the connection was cut, and the server gives no ETag or "
                   "date to resume by; run again, or download it first",
                   ls_public_name_of(own->url).text);
}

/* A server that ignores ranges sends bytes before and after those that are wanted. */
static bool take(void *context, const ls_http_reply *reply, ls_text bytes)
{
    fetching *own = context;
    if (reply->received == 0 && check_head(own, reply, &own->failure) != LS_OK) return false;
    const uint64_t offset = own->body_offset + reply->received, end = offset + bytes.length;
    if (end <= own->left.next) return true;
    const ls_text wanted = {bytes.bytes + (own->left.next - offset),
                            ls_min(end, own->left.end) - own->left.next};
    if (own->sink.take(own->sink.context, own->left.next, wanted, &own->failure) != LS_OK)
        return false;
    own->left.next += wanted.length;
    return end <= own->left.end;
}

static ls_status fetch_some(fetching *own, ls_haste haste, ls_http_reply *reply, ls_error *err)
{
    const uint64_t before = own->left.next;
    const ls_request request = {.url = own->url,
                                .action = "read",
                                .method = "GET",
                                .range = &own->left,
                                .sink = {take, own},
                                .haste = haste};
    const ls_status status = ls_service_send(request, reply, err);
    LS_TRY(ls_error_pass(err, &own->failure));
    ls_object_facts *facts = own->facts;
    if (status == LS_NOT_FOUND && facts->known) return refuse_change(own, err);
    LS_TRY(status);
    if (reply->code == 416) {
        if (facts->known && facts->size != LS_UNKNOWN_SIZE) return refuse_change(own, err);
        facts->size = facts->known ? own->left.next : 0;
        facts->known = true;
        return LS_OK;
    }
    if (reply->received == 0 && own->left.next == before) LS_TRY(check_head(own, reply, err));
    /* A range that stops short does not show where the object ends, but a whole reply does. */
    if (facts->size == LS_UNKNOWN_SIZE && reply->code != 206 && own->left.next < own->left.end)
        facts->size = own->left.next;
    return own->left.next > before || before == facts->size ? LS_OK : refuse_range(own, err);
}

ls_status ls_object_fetch(const char *url, ls_byte_range range, ls_object_sink sink, ls_haste haste,
                          ls_object_facts *facts, ls_error *err)
{
    fetching own = {.url = url, .left = range, .sink = sink, .facts = facts};
    ls_http_reply reply = {0};
    ls_status status = LS_OK;
    /* A server may send less than the whole range. */
    while (status == LS_OK && (!facts->known || own.left.next < ls_min(range.end, facts->size)))
        status = fetch_some(&own, haste, &reply, err);
    ls_buffer_release(&reply.body);
    return status;
}

static ls_status append(void *context, uint64_t offset, ls_text bytes, ls_error *err)
{
    (void)offset;
    return ls_buffer_append(context, bytes.bytes, bytes.length) ? LS_OK : ls_fail_memory(err);
}

ls_status ls_object_peek(const char *url, size_t most, ls_haste haste, ls_buffer *start,
                         ls_object_facts *facts, ls_error *err)
{
    *facts = (ls_object_facts){0};
    return ls_object_fetch(url, (ls_byte_range){0, most}, (ls_object_sink){append, start}, haste,
                           facts, err);
}

ls_status ls_object_look_up(const char *url, ls_object_facts *facts, ls_error *err)
{
    ls_buffer start = {0};
    const ls_status status = ls_object_peek(url, 1, (ls_haste){0}, &start, facts, err);
    ls_buffer_release(&start);
    return status;
}

ls_status ls_object_is_prefix(const char *url, bool *out, ls_error *err)
{
    *out = ls_is_in_bucket(url);
    if (!*out || !*ls_url_key(url) || ls_ends_with(url, "/")) return LS_OK;
    ls_object_facts facts;
    ls_error why = {0};
    if (ls_object_look_up(url, &facts, &why) == LS_NOT_FOUND) return LS_OK;
    *out = facts.size == 0;
    return ls_error_pass(err, &why);
}
