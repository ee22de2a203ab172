/* The part of libcurl that we use. It brings some thirty libraries with it, which would slow the
 * start of every run, so it is loaded at its first use. */
#ifndef LS_REMOTE_HTTP_CURL_LIBRARY_H
#define LS_REMOTE_HTTP_CURL_LIBRARY_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "lockstep/status.h"

// clang-format off
#define LS_LIBCURL_FUNCTIONS(each) \
    each(curl_global_init) each(curl_version_info) each(curl_slist_append) \
    each(curl_slist_free_all) each(curl_easy_init) each(curl_easy_reset) each(curl_easy_cleanup) \
    each(curl_easy_setopt) each(curl_easy_perform) each(curl_easy_getinfo) \
    each(curl_easy_header) each(curl_easy_strerror)
// clang-format on

typedef struct ls_libcurl {
#define MEMBER(name) __typeof__(name) *(name);
    LS_LIBCURL_FUNCTIONS(MEMBER)
#undef MEMBER
} ls_libcurl;

ls_status ls_libcurl_load(const ls_libcurl **out, ls_error *err);

/* A handle keeps its connections open, so handles are lent out and come back. NULL when out of
 * memory. */
CURL *ls_libcurl_borrow(void);

/* After a transfer that failed it is not kept, as 7.88 may then refuse options to the next. */
void ls_libcurl_give_back(CURL *handle, bool sound);

#endif
