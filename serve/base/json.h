/* A request's JSON, as its values in the order of the text. A number keeps its digits, and may be
 * NaN or Infinity, as Python writes them and TensorFlow Serving takes them. */
#ifndef SERVE_BASE_JSON_H
#define SERVE_BASE_JSON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { JSON_MOST_DEPTH = 32, JSON_MOST_VALUES = 1 << 22 };

typedef enum token_kind {
    TOKEN_NULL,
    TOKEN_BOOLEAN,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_ARRAY, /* its items follow it */
    TOKEN_OBJECT /* likewise, each as a string for its key and then its value */
} token_kind;

typedef struct token {
    token_kind kind;
    uint32_t size; /* of its text, or the count of its items */
    union {
        const char *text; /* not terminated */
        size_t extent;    /* of an array or an object: the tokens inside it, at any depth */
    };
} token;

/* It keeps its memory from one text to the next, and serves one thread at a time. */
typedef struct json_reader json_reader;

/* NULL when out of memory. */
json_reader *json_reader_create(void);
void json_reader_destroy(json_reader *reader);

typedef enum json_outcome {
    JSON_READ,
    JSON_MALFORMED,
    JSON_TOO_LARGE,
    JSON_NO_MEMORY
} json_outcome;

/* The text must hold an object, which lasts until the next call. Otherwise the message says what
 * is wrong, and where. */
json_outcome json_read(json_reader *reader, const char *text, size_t length, const token **out,
                       char *message, size_t message_size);

#ifdef __cplusplus
}
#endif

#endif
