#include "base/proto/proto_writer.h"

#include "base/proto/protobuf.h"

static void add_varint(ls_proto_writer *writer, uint64_t value)
{
    uint8_t bytes[10];
    size_t count = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    ls_write_bytes(writer, bytes, count);
}

static void add_key(ls_proto_writer *writer, unsigned field, ls_proto_type type)
{
    add_varint(writer, (uint64_t)field << 3 | type);
}

void ls_proto_put_varint(ls_proto_writer *writer, unsigned field, uint64_t value)
{
    add_key(writer, field, LS_PROTO_VARINT);
    add_varint(writer, value);
}

void ls_proto_put_float(ls_proto_writer *writer, unsigned field, float value)
{
    add_key(writer, field, LS_PROTO_FIXED32);
    ls_write_bytes(writer, &value, sizeof value);
}

void ls_proto_put_double(ls_proto_writer *writer, unsigned field, double value)
{
    add_key(writer, field, LS_PROTO_FIXED64);
    ls_write_bytes(writer, &value, sizeof value);
}

void ls_proto_put_bytes(ls_proto_writer *writer, unsigned field, const void *bytes, size_t size)
{
    add_key(writer, field, LS_PROTO_BYTES);
    add_varint(writer, size);
    ls_write_bytes(writer, bytes, size);
}

void ls_proto_put_message(ls_proto_writer *writer, unsigned field, ls_proto_writer *inner)
{
    writer->failed |= inner->failed;
    ls_proto_put_bytes(writer, field, inner->bytes.data, inner->bytes.size);
    ls_buffer_release(&inner->bytes);
    inner->failed = false;
}
