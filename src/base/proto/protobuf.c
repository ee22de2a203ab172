#include "base/proto/protobuf.h"

static ls_proto fail(ls_proto *in)
{
    return *in = (ls_proto){.failed = true};
}

uint64_t ls_proto_varint(ls_proto *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && in->left > 0; shift += 7) {
        const unsigned char byte = *in->next++;
        in->left--;
        if (shift == 63 && byte > 1) break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    (void)fail(in);
    return 0;
}

ls_proto ls_proto_take(ls_proto *in, uint64_t size)
{
    if (in->failed || size > in->left) return fail(in);
    const ls_proto part = {.next = in->next, .left = size, .failed = false};
    if (size > 0)
        *in = (ls_proto){.next = in->next + size, .left = in->left - size, .failed = false};
    return part;
}

uint64_t ls_proto_fixed(ls_proto *in, size_t size)
{
    const ls_proto bytes = ls_proto_take(in, size);
    uint64_t value = 0;
    for (size_t i = bytes.left; i-- > 0;)
        value = value << 8 | bytes.next[i];
    return value;
}

uint64_t ls_proto_number(ls_proto *in, ls_proto_type type)
{
    if (type == LS_PROTO_VARINT) return ls_proto_varint(in);
    return ls_proto_fixed(in, type == LS_PROTO_FIXED64 ? 8 : 4);
}

bool ls_proto_next(ls_proto *in, ls_proto_field *field)
{
    if (in->left == 0) return false;
    const uint64_t tag = ls_proto_varint(in);
    *field = (ls_proto_field){.number = tag >> 3,
                              .type = (ls_proto_type)(tag & 7),
                              .value = 0,
                              .bytes = {.failed = true}};
    switch (field->type) {
    case LS_PROTO_VARINT: field->value = ls_proto_varint(in); break;
    case LS_PROTO_FIXED64: field->value = ls_proto_fixed(in, 8); break;
    case LS_PROTO_FIXED32: field->value = ls_proto_fixed(in, 4); break;
    case LS_PROTO_BYTES: field->bytes = ls_proto_take(in, ls_proto_varint(in)); break;
    default: (void)fail(in);
    }
    if (field->number == 0) (void)fail(in);
    return !in->failed;
}

bool ls_proto_next_of(ls_proto *in, uint64_t number, ls_proto *bytes)
{
    for (ls_proto_field field; ls_proto_next(in, &field);) {
        *bytes = field.bytes;
        if (field.number == number) return true;
    }
    return false;
}

ls_proto_field ls_proto_find(ls_proto message, uint64_t number)
{
    for (ls_proto_field field; ls_proto_next(&message, &field);)
        if (field.number == number) return field;
    return (ls_proto_field){0};
}
