/* Tells URLs from paths, and takes them apart. */
#ifndef LS_BASE_TEXT_URL_H
#define LS_BASE_TEXT_URL_H

#include <limits.h>

#include "base/arena.h"
#include "base/text/text.h"

typedef enum ls_scheme { LS_NO_SCHEME, LS_S3, LS_GS, LS_WEB, LS_OTHER_SCHEME } ls_scheme;

ls_scheme ls_scheme_of(const char *path);

static inline bool ls_is_url(const char *path)
{
    return ls_scheme_of(path) != LS_NO_SCHEME;
}

static inline bool ls_is_in_bucket(const char *path)
{
    return ls_scheme_of(path) == LS_S3 || ls_scheme_of(path) == LS_GS;
}

typedef struct ls_public_name {
    char text[PATH_MAX];
} ls_public_name;

/* What may be shown or stored: a URL without its password or its query, which may be a signature.
 * A path stays as it is. */
ls_public_name ls_public_name_of(const char *path);

/* The two parts of s3://BUCKET/KEY. The key may be empty. */
ls_text ls_url_bucket(const char *url);
const char *ls_url_key(const char *url);

/* Percent-encodes all but letters, digits, "-._~" and the characters of `kept`. */
const char *ls_url_escape(ls_arena *arena, const char *text, const char *kept);

#endif
