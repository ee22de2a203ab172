/* Reads the wire format of protocol buffers, and other formats made of its numbers. */
#ifndef LS_BASE_PROTO_PROTOBUF_H
#define LS_BASE_PROTO_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text/text.h"

/* Borrowed bytes. A read past their end fails it, and it then gives zeros, so that a whole message
 * needs one check. */
typedef struct ls_proto {
    const unsigned char *next;
    size_t left;
    bool failed;
} ls_proto;

typedef enum ls_proto_type {
    LS_PROTO_VARINT = 0,
    LS_PROTO_FIXED64 = 1,
    LS_PROTO_BYTES = 2,
    LS_PROTO_FIXED32 = 5
} ls_proto_type;

typedef struct ls_proto_field {
    uint64_t number;
    ls_proto_type type;
    uint64_t value; /* 0 for bytes */
    ls_proto bytes; /* failed for any other type */
} ls_proto_field;

uint64_t ls_proto_varint(ls_proto *in);
uint64_t ls_proto_fixed(ls_proto *in, size_t size);         /* little-endian, up to 8 bytes */
uint64_t ls_proto_number(ls_proto *in, ls_proto_type type); /* of any type but bytes */
ls_proto ls_proto_take(ls_proto *in, uint64_t size);

/* False at the end of the message, and if it fails. */
bool ls_proto_next(ls_proto *in, ls_proto_field *field);

/* Likewise, for the bytes of the next field of this number. */
bool ls_proto_next_of(ls_proto *in, uint64_t number, ls_proto *bytes);

/* The first field of this number, or {0}. */
ls_proto_field ls_proto_find(ls_proto message, uint64_t number);

static inline ls_text ls_proto_as_text(ls_proto bytes)
{
    return (ls_text){bytes.left > 0 ? (const char *)bytes.next : "", bytes.left};
}

static inline ls_text ls_proto_text(ls_proto message, uint64_t number)
{
    return ls_proto_as_text(ls_proto_find(message, number).bytes);
}

#endif
