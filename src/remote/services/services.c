#include "remote/services/services.h"

static bool is_bucket_name(ls_text name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789.-_", ls_ascii_lower(name.bytes[i])))
            return false;
    return name.length > 0;
}

static ls_status find_service(const char *url, const ls_service **out, ls_error *err)
{
    const ls_scheme scheme = ls_scheme_of(url);
    *out = scheme == LS_S3   ? &ls_aws_service
           : scheme == LS_GS ? &ls_google_service
                             : &ls_web_service;
    if (scheme == LS_WEB) return LS_OK;
    if (!ls_is_in_bucket(url))
        return ls_refuse(err,
                         "cannot use {file:%s}; give a path, or an s3://, gs:// or https:// URL",
                         ls_public_name_of(url).text);
    if (is_bucket_name(ls_url_bucket(url))) return LS_OK;
    /* It is not quoted, as some tools take a secret in that place. */
    return ls_refuse(
        err, "%.5s must be followed by a bucket's name; use only letters, digits and . - _", url);
}

ls_status ls_service_send(ls_request request, ls_http_reply *reply, ls_error *err)
{
    LS_TRY(find_service(request.url, &request.service, err));
    return ls_request_send(&request, reply, err);
}

const char *ls_bucket_at(const char *endpoint, const char *usual_scheme, ls_text bucket,
                         ls_arena *arena)
{
    ls_text base = ls_text_of(endpoint);
    (void)ls_take_suffix(&base, "/");
    return ls_arena_format(arena, "%s%.*s/%.*s", ls_is_url(endpoint) ? "" : usual_scheme,
                           (int)base.length, base.bytes, (int)bucket.length, bucket.bytes);
}
