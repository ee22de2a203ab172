/* What every file of the server uses: borrowed text, and the two ways to fail. */
#ifndef SERVE_BASE_COMMON_H
#define SERVE_BASE_COMMON_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "serve.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(place) __attribute__((format(printf, place, (place) + 1)))

/* Borrowed bytes, not terminated. */
typedef struct span {
    const char *bytes;
    size_t length;
} span;

static inline span span_of(const char *string)
{
    return (span){string, strlen(string)};
}

static inline bool span_equals(span a, span b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.bytes, b.bytes, a.length) == 0);
}

static inline bool span_is(span text, const char *word)
{
    return span_equals(text, span_of(word));
}

/* Takes the prefix off the text, if the text has it. */
bool span_take(span *text, const char *prefix);

/* Reads up to 18 decimal digits, and nothing else. */
bool span_to_count(span text, uint64_t *out);

/* The arguments of "%.*s" that quote a client's text in a message, cut short if it is long. */
#define QUOTED(text) (int)((text).length < 60 ? (text).length : 60), (text).bytes

typedef enum http_status {
    STATUS_OK = 200,
    STATUS_BAD_REQUEST = 400,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_WRONG_METHOD = 405,
    STATUS_TOO_SLOW = 408,
    STATUS_TOO_LARGE = 413,
    STATUS_WRONG_MEDIA = 415,
    STATUS_FAULT = 500,
    STATUS_UNAVAILABLE = 503
} http_status;

/* Why a request is refused. A function that takes one gives false once it has filled it. */
typedef struct refusal {
    http_status status;
    char message[sizeof(ls_error)];
} refusal;

void refusal_set(refusal *why, http_status status, const char *format, ...) PRINTF(3);
#define REFUSE_AS(why, status, ...) (refusal_set(why, status, __VA_ARGS__), false)
#define REFUSE(why, ...) REFUSE_AS(why, STATUS_BAD_REQUEST, __VA_ARGS__)
#define REFUSE_MEMORY(why) REFUSE_AS(why, STATUS_UNAVAILABLE, "the server is out of memory")

/* Why the server cannot start, or cannot load a model. */
void error_set(ls_error *err, ls_status status, const char *format, ...) PRINTF(3);
#define FAIL_AS(err, status, ...) (error_set(err, status, __VA_ARGS__), (ls_status)(status))
#define FAIL_MEMORY(err) FAIL_AS(err, LS_OUT_OF_MEMORY, "out of memory")

void tell(serve_listener listener, serve_news kind, const char *format, ...) PRINTF(3);

/* In seconds, on a clock that never goes back. */
double monotonic_time(void);

#endif
