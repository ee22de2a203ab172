/* Example {1 Features {1* entry {1 name, 2 Feature {1 bytes, 2 floats or 3 integers {1* value}}}}}
 *
 * As in any protocol buffer, unknown fields are skipped, numbers may be packed or not, and a
 * message that comes twice is the two joined. */
#include "data/formats/tf_example.h"

enum { BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };

/* Moves `inner` to the next message that is field `number` of `outer`. */
static bool enter(ls_proto *outer, uint64_t number, ls_proto *inner)
{
    ls_proto_field field;
    while (!inner->failed && ls_proto_next(outer, &field)) {
        if (field.number != number) continue;
        *inner = field.bytes;
        return true;
    }
    return false;
}

/* Moves to the feature's next list. It can be of one kind only. */
static bool enter_list(ls_tf_feature *own)
{
    do {
        ls_proto_field field;
        while (!own->list.failed && ls_proto_next(&own->feature, &field)) {
            if (field.number > INT64_LIST) continue;
            own->list = field.bytes;
            own->list.failed |= own->kind != 0 && own->kind != field.number;
            own->kind = field.number;
            return true;
        }
    } while (!own->list.failed && enter(&own->entry, 2, &own->feature));
    return false;
}

/* Gives the bits of a number, or bytes. False at the end, and at a fault. */
static bool next_field(ls_tf_feature *own, ls_proto_field *value)
{
    while (own->packed.left == 0 && !own->packed.failed) {
        if (!ls_proto_next(&own->list, value)) {
            if (!enter_list(own)) return false;
            continue;
        }
        if (value->number != 1) continue;
        const ls_proto_type single = own->kind == BYTES_LIST   ? LS_PROTO_BYTES
                                     : own->kind == FLOAT_LIST ? LS_PROTO_FIXED32
                                                               : LS_PROTO_VARINT;
        if (value->type == single) return true;
        own->packed = value->bytes;
    }
    value->value =
        own->kind == FLOAT_LIST ? ls_proto_fixed(&own->packed, 4) : ls_proto_varint(&own->packed);
    return !own->packed.failed;
}

static ls_text text_of(ls_proto bytes)
{
    return (ls_text){bytes.left > 0 ? (const char *)bytes.next : "", bytes.left};
}

ls_typed_value ls_tf_feature_next(ls_tf_feature *feature, ls_spelling *room)
{
    ls_proto_field value = {0};
    if (!next_field(feature, &value)) return ls_no_value();
    if (feature->kind == BYTES_LIST) return (ls_typed_value){text_of(value.bytes)};
    if (feature->kind == INT64_LIST) return ls_signed_value((int64_t)value.value, room);
    const uint32_t bits = (uint32_t)value.value;
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return (ls_typed_value){.number = ls_widen_float(number)};
}

static bool parse_entry(ls_proto entry, ls_tf_feature *out)
{
    *out = (ls_tf_feature){.entry = entry};
    ls_tf_feature trial = *out;
    for (ls_proto_field value; next_field(&trial, &value);)
        out->count++;
    ls_proto name = {0};
    while (enter(&entry, 1, &name))
        continue;
    out->name = text_of(name);
    return !(entry.failed || name.failed || trial.feature.failed || trial.list.failed ||
             trial.packed.failed);
}

ls_status ls_tf_example_parse(ls_text bytes, ls_buffer *features, ls_error *err)
{
    ls_proto example = {.next = (const unsigned char *)bytes.bytes, .left = bytes.length},
             map = {0}, entry = {0};
    features->size = 0;
    while (!entry.failed && enter(&example, 1, &map)) {
        while (enter(&map, 1, &entry)) {
            ls_tf_feature feature;
            entry.failed |= !parse_entry(entry, &feature);
            if (features->size == LS_MOST_COLUMNS * sizeof feature)
                return ls_fail(err, LS_BAD_DATA, "it has more than %d features", LS_MOST_COLUMNS);
            if (!ls_buffer_append(features, &feature, sizeof feature)) return ls_fail_memory(err);
        }
    }
    if (example.failed || map.failed || entry.failed)
        return ls_fail(err, LS_BAD_DATA, "it is not a tf.train.Example");
    /* Field 2 of a SequenceExample holds most of its data, which must not be passed over. */
    example = (ls_proto){.next = (const unsigned char *)bytes.bytes, .left = bytes.length};
    if (!enter(&example, 2, &map) || map.failed) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "it is a tf.train.SequenceExample, and only Example is read");
}
