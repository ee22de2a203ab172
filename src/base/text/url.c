#include "base/text/url.h"

#include <stdio.h>

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static ls_scheme scheme_named(ls_text name)
{
    if (ls_text_is_word(name, "s3")) return LS_S3;
    if (ls_text_is_word(name, "gs")) return LS_GS;
    const bool web = ls_text_is_word(name, "https") || ls_text_is_word(name, "http");
    return web ? LS_WEB : LS_OTHER_SCHEME;
}

ls_scheme ls_scheme_of(const char *path)
{
    const ls_text scheme = {path, strspn(path, LOWER_CASE_AND_DIGITS CAPITALS)};
    if (scheme.length == 0 || strncmp(path + scheme.length, ":/", 2) != 0) return LS_NO_SCHEME;
    const ls_scheme found = scheme_named(scheme);
    const bool has_capitals = strcspn(path, CAPITALS) < scheme.length;
    if (path[scheme.length + 2] == '/') return has_capitals ? LS_OTHER_SCHEME : found;
    /* Python's pathlib makes s3:/bucket of a URL, which must not become a local directory. */
    return found == LS_OTHER_SCHEME ? LS_NO_SCHEME : LS_OTHER_SCHEME;
}

/* Past any user and password. A password that was not escaped may hold one of "/?#", and then shows
 * as a port that is no number. */
static const char *host_in(const char *authority)
{
    size_t length = strcspn(authority, "/?#");
    const char *colon = memchr(authority, ':', length);
    if (colon && *authority != '[' && !memchr(authority, '@', length) &&
        colon + 1 + strspn(colon + 1, "0123456789") < authority + length)
        length = strlen(authority);
    const char *at = memrchr(authority, '@', length);
    return at ? at + 1 : authority;
}

ls_public_name ls_public_name_of(const char *path)
{
    ls_public_name name;
    const char *authority = path, *host = path;
    size_t length = strlen(path);
    if (ls_is_url(path)) {
        const char *slashes = strchr(path, '/');
        authority = slashes + strspn(slashes, "/");
        host = host_in(authority);
        /* In a key, these are ordinary characters or a glob's. */
        length = strcspn(host, ls_is_in_bucket(path) ? "" : "?#");
    }
    (void)snprintf(name.text, sizeof name.text, "%.*s%.*s", (int)(authority - path), path,
                   (int)length, host);
    return name;
}

ls_text ls_url_bucket(const char *url)
{
    const char *bucket = strstr(url, "://") + 3;
    return (ls_text){bucket, strcspn(bucket, "/")};
}

const char *ls_url_key(const char *url)
{
    const ls_text bucket = ls_url_bucket(url);
    return bucket.bytes + bucket.length + (bucket.bytes[bucket.length] == '/');
}

const char *ls_url_escape(ls_arena *arena, const char *text, const char *kept)
{
    char *escaped = LS_NEW(arena, char, 3 * strlen(text) + 1);
    for (char *to = escaped; to && *text; text++)
        if (strchr(LOWER_CASE_AND_DIGITS "-._~", ls_ascii_lower(*text)) || strchr(kept, *text))
            *to++ = *text;
        else
            to += snprintf(to, 4, "%%%02X", (unsigned char)*text);
    return escaped ? escaped : ""; /* the arena keeps the failure */
}
