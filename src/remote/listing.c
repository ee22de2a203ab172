#include "remote/listing.h"

#include "remote/http/xml_texts.h"
#include "remote/services/services.h"

typedef struct listing {
    const char *prefix;
    ls_haste haste;
    ls_arena *arena;
    ls_buffer *urls, *etags; /* the second may be NULL */
    json_t *tokens;          /* those that were given so far */
    const char *token;       /* of the next page; NULL at the first, and after the last */
} listing;

static ls_status add_keys(const listing *own, const json_t *page, ls_error *err)
{
    const json_t *keys = json_object_get(page, "Key"), *etags = json_object_get(page, "ETag");
    if (json_array_size(etags) != json_array_size(keys)) etags = NULL;
    const ls_text bucket = ls_url_bucket(own->prefix);
    const int root_length = (int)(bucket.bytes + bucket.length - own->prefix);
    const char *start = ls_url_key(own->prefix);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *key = json_string_value(json_array_get(keys, i));
        if (ls_ends_with(key, "/") || strncmp(key, start, strlen(start)) != 0) continue;
        const char *url = ls_arena_format(own->arena, "%.*s/%s", root_length, own->prefix, key);
        if (!url || !ls_buffer_append(own->urls, &url, sizeof url)) return ls_fail_memory(err);
        if (!own->etags) continue;
        const char *etag = ls_arena_format(
            own->arena, "%s", etags ? json_string_value(json_array_get(etags, i)) : "");
        if (!etag || !ls_buffer_append(own->etags, &etag, sizeof etag)) return ls_fail_memory(err);
    }
    return LS_OK;
}

/* A listing that silently stopped short would train on part of the data. */
static ls_status read_page(listing *own, const json_t *page, ls_error *err)
{
    const char *truncated = ls_xml_first(page, "IsTruncated"),
               *token = ls_xml_first(page, "NextContinuationToken");
    const bool goes_on = truncated && strcmp(truncated, "true") == 0;
    if (!ls_xml_first(page, "ListBucketResult") ||
        (goes_on && (!token || json_object_get(own->tokens, token))))
        return ls_fail(err, LS_IO_ERROR,
                       "cannot list {file:%s}: the server's answer is not a listing that can be "
                       "followed to its end; check the endpoint",
                       own->prefix);
    own->token = goes_on ? ls_url_escape(own->arena, token, "") : NULL;
    if (goes_on && json_object_set_new(own->tokens, token, json_true()) != 0)
        return ls_fail_memory(err);
    return add_keys(own, page, err);
}

static ls_status list_page(listing *own, ls_error *err)
{
    const char *query = ls_arena_format(own->arena, "%s%s%slist-type=2&prefix=%s",
                                        own->token ? "continuation-token=" : "",
                                        own->token ? own->token : "", own->token ? "&" : "",
                                        ls_url_escape(own->arena, ls_url_key(own->prefix), ""));
    LS_TRY(ls_arena_check(own->arena, err));
    const ls_request request = {.url = own->prefix,
                                .action = "list",
                                .method = "GET",
                                .of_bucket = true,
                                .query = query,
                                .haste = own->haste};
    ls_http_reply reply = {0};
    ls_status status = ls_service_send(request, &reply, err);
    json_t *page = status == LS_OK ? ls_xml_texts(ls_http_body(&reply)) : NULL;
    if (status == LS_OK) status = read_page(own, page, err);
    json_decref(page);
    ls_buffer_release(&reply.body);
    return status;
}

static ls_status list(listing own, bool one_will_do, ls_error *err)
{
    own.tokens = json_object();
    ls_status status = list_page(&own, err);
    while (status == LS_OK && own.token && !(one_will_do && own.urls->size > 0))
        status = list_page(&own, err);
    json_decref(own.tokens);
    return status;
}

ls_status ls_list_objects(const char *prefix, ls_haste haste, ls_arena *arena, ls_buffer *urls,
                          ls_error *err)
{
    return list((listing){.prefix = prefix, .haste = haste, .arena = arena, .urls = urls}, false,
                err);
}

ls_status ls_list_versions(const char *prefix, ls_arena *arena, ls_buffer *urls, ls_buffer *etags,
                           ls_error *err)
{
    return list((listing){.prefix = prefix, .arena = arena, .urls = urls, .etags = etags}, false,
                err);
}

ls_status ls_has_objects_below(const char *url, bool *out, ls_error *err)
{
    ls_arena arena = {0};
    ls_buffer urls = {0};
    const char *prefix = ls_arena_format(&arena, "%s%s", url, ls_ends_with(url, "/") ? "" : "/");
    const ls_status status =
        prefix ? list((listing){.prefix = prefix, .arena = &arena, .urls = &urls}, true, err)
               : ls_fail_memory(err);
    *out = urls.size > 0;
    ls_buffer_release(&urls);
    ls_arena_release(&arena);
    return status;
}
