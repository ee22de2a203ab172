/* Writes a protocol buffer, field by field. */
#ifndef LS_BASE_PROTO_PROTO_WRITER_H
#define LS_BASE_PROTO_PROTO_WRITER_H

#include "base/wire.h"

typedef ls_writer ls_proto_writer;

void ls_proto_put_varint(ls_proto_writer *writer, unsigned field, uint64_t value);
void ls_proto_put_float(ls_proto_writer *writer, unsigned field, float value);
void ls_proto_put_double(ls_proto_writer *writer, unsigned field, double value);

/* Text, or packed numbers. */
void ls_proto_put_bytes(ls_proto_writer *writer, unsigned field, const void *bytes, size_t size);

/* Releases the inner message. */
void ls_proto_put_message(ls_proto_writer *writer, unsigned field, ls_proto_writer *inner);

#endif
