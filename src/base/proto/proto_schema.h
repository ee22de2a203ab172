/* Whole messages of protocol buffers, by a table of the fields that their reader wants. */
#ifndef LS_BASE_PROTO_PROTO_SCHEMA_H
#define LS_BASE_PROTO_PROTO_SCHEMA_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/proto/protobuf.h"
#include "base/text/text.h"

enum { LS_PROTO_DEEPEST = 100 }; /* as in Google's own parsers */

typedef enum ls_proto_kind {
    LS_PROTO_MESSAGE,
    LS_PROTO_STRING,
    LS_PROTO_INTEGER,
    LS_PROTO_FLOAT,
    LS_PROTO_DOUBLE
} ls_proto_kind;

/* A message is a list of these, which ends with {0}. No message may contain itself. */
typedef struct ls_proto_schema {
    const char *name;
    unsigned number;
    ls_proto_kind kind;
    const struct ls_proto_schema *fields; /* of a message */
    const char *const *words;             /* of an enum or a bool, from 0 and then NULL */
} ls_proto_schema;

static inline ls_proto_type ls_proto_type_of(ls_proto_kind kind)
{
    if (kind == LS_PROTO_FLOAT) return LS_PROTO_FIXED32;
    if (kind == LS_PROTO_DOUBLE) return LS_PROTO_FIXED64;
    return kind == LS_PROTO_INTEGER ? LS_PROTO_VARINT : LS_PROTO_BYTES;
}

/* Checks every field of the schema, so that later reads need no checks. LS_DAMAGED names a byte. */
ls_status ls_proto_check(ls_proto message, const ls_proto_schema *schema, ls_error *err);

/* Turns the text format, as Google's libraries print it, into the wire format. Fields that the
 * schema lacks are left out, and an enum's unknown word is 0. LS_DAMAGED names a line. */
ls_status ls_proto_from_text(ls_text text, const ls_proto_schema *schema, ls_buffer *wire,
                             ls_error *err);

#endif
