#include "remote/upload.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "base/os/parallel.h"
#include "remote/http/xml_texts.h"
#include "remote/services/services.h"

/* A cut connection costs one part. Both services take 10,000 at most. */
enum { SMALLEST_PART = 8 << 20, MOST_PARTS = 10000, CONNECTIONS = 4 };

typedef struct upload {
    const char *url;
    int descriptor;
    ls_haste haste;
    size_t size, part_size, part_count;
    ls_arena arena;
    const char *id_query;
    ls_http_header *etags; /* of the parts */
} upload;

ls_status ls_require_bucket(const char *url, ls_error *err)
{
    if (ls_is_in_bucket(url)) return LS_OK;
    return ls_refuse(err, "cannot write to {file:%s}; give a path, or an s3:// or gs:// URL",
                     ls_public_name_of(url).text);
}

static ls_request writing(const char *url, const char *method, const char *query, ls_text body,
                          ls_haste haste)
{
    return (ls_request){.url = url,
                        .action = "write",
                        .method = method,
                        .query = query,
                        .body = body,
                        .content_type = "application/octet-stream",
                        .haste = haste};
}

/* `etag` may be NULL. */
static ls_status send_request(ls_request request, ls_http_header *etag, ls_error *err)
{
    ls_http_reply reply = {0};
    const ls_status status = ls_service_send(request, &reply, err);
    if (etag) *etag = reply.etag;
    ls_buffer_release(&reply.body);
    return status;
}

ls_status ls_object_put(const char *url, ls_text bytes, ls_haste haste, ls_error *err)
{
    return send_request(writing(url, "PUT", NULL, bytes, haste), NULL, err);
}

/* Without an id, the one part is the object. */
static ls_status send_part(void *context, size_t part, ls_error *err)
{
    const upload *own = context;
    const size_t offset = part * own->part_size, size = ls_min(own->part_size, own->size - offset);
    ls_arena arena = {0};
    char *bytes = LS_NEW(&arena, char, size + 1);
    const char *query = own->id_query
                            ? ls_arena_format(&arena, "partNumber=%zu&%s", part + 1, own->id_query)
                            : NULL;
    ls_status status = ls_arena_check(&arena, err);
    if (status == LS_OK)
        status = ls_file_read_at(own->descriptor, own->url, offset, bytes, size, err);
    if (status == LS_OK)
        status = send_request(writing(own->url, "PUT", query, (ls_text){bytes, size}, own->haste),
                              query ? &own->etags[part] : NULL, err);
    ls_arena_release(&arena);
    return status;
}

static ls_status begin(upload *own, ls_error *err)
{
    ls_http_reply reply = {0};
    const ls_status status = ls_service_send(
        writing(own->url, "POST", "uploads=", ls_text_of(""), own->haste), &reply, err);
    json_t *texts = ls_xml_texts(ls_http_body(&reply));
    const char *id = ls_xml_first(texts, "UploadId");
    own->id_query =
        id ? ls_arena_format(&own->arena, "uploadId=%s", ls_url_escape(&own->arena, id, "")) : NULL;
    json_decref(texts);
    ls_buffer_release(&reply.body);
    LS_TRY(status);
    own->etags = LS_NEW(&own->arena, ls_http_header, own->part_count);
    LS_TRY(ls_arena_check(&own->arena, err));
    if (own->id_query) return LS_OK;
    return ls_fail(
        err, LS_IO_ERROR,
        "cannot write {file:%s}: the server takes no upload in parts; check the endpoint",
        own->url);
}

static bool add_text(ls_buffer *text, const char *more)
{
    return more && ls_buffer_append(text, more, strlen(more));
}

static ls_status complete(upload *own, ls_error *err)
{
    ls_buffer list = {0};
    bool whole = add_text(&list, "<CompleteMultipartUpload>");
    for (size_t i = 0; whole && i < own->part_count; i++)
        whole = add_text(&list, ls_arena_format(&own->arena,
                                                "<Part><PartNumber>%zu</PartNumber>"
                                                "<ETag>%s</ETag></Part>",
                                                i + 1, own->etags[i].text));
    whole = whole && add_text(&list, "</CompleteMultipartUpload>");
    ls_request request =
        writing(own->url, "POST", own->id_query, (ls_text){list.data, list.size}, own->haste);
    request.content_type = "application/xml";
    const ls_status status = whole ? send_request(request, NULL, err) : ls_fail_memory(err);
    ls_buffer_release(&list);
    return status;
}

/* Parts that are left behind cost money, but a store that has just failed is not waited for. */
static void abandon(const upload *own)
{
    static const atomic_bool always = true;
    const ls_haste brief = {.asked = &always, .seconds = 2};
    (void)send_request(writing(own->url, "DELETE", own->id_query, (ls_text){0}, brief), NULL, NULL);
}

static ls_status send_in_parts(upload *own, ls_error *err)
{
    LS_TRY(begin(own, err));
    ls_status status = ls_parallel_for(ls_min(CONNECTIONS, own->part_count),
                                       (ls_range){0, own->part_count}, send_part, own, err);
    if (status == LS_OK) status = complete(own, err);
    if (status != LS_OK) abandon(own);
    return status;
}

ls_status ls_object_upload(const char *url, int descriptor, ls_haste haste, ls_error *err)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return ls_system_error(err, "write", url);
    upload own = {
        .url = url, .descriptor = descriptor, .haste = haste, .size = (size_t)facts.st_size};
    own.part_size = ls_max(SMALLEST_PART, own.size / MOST_PARTS + 1);
    if (own.size <= own.part_size) return send_part(&own, 0, err);
    own.part_count = (own.size - 1) / own.part_size + 1;
    ls_error why = {0};
    why.status = send_in_parts(&own, &why);
    /* If the answer to its completion was lost, the next try finds that the upload has gone. */
    if (why.status == LS_NOT_FOUND) why.status = send_in_parts(&own, &why);
    ls_arena_release(&own.arena);
    return ls_error_pass(err, &why);
}

ls_status ls_object_remove(const char *url, ls_haste haste, ls_error *err)
{
    const ls_request request = {.url = url, .action = "remove", .method = "DELETE", .haste = haste};
    ls_error why = {0};
    return send_request(request, NULL, &why) == LS_NOT_FOUND ? LS_OK : ls_error_pass(err, &why);
}
