/* A node's op, attributes and constant values. */
#include <float.h>

#include "base/numbers.h"
#include "base/text/digits.h"
#include "import/tensorflow/graph_def.h"
#include "import/tensorflow/graph_def_schema.h"
#include "job/table.h"

bool ls_tf_is(ls_tf_tensor tensor, const char *ops)
{
    return ls_place_of_word(ops, tensor.node->op) >= 0;
}

ls_tf_tensor ls_tf_before(ls_tf_tensor tensor, const char *ops)
{
    for (size_t step = 0; step < LS_TF_LONGEST_WALK && ls_tf_is(tensor, ops); step++)
        tensor = ls_tf_input(tensor, 0);
    return tensor;
}

/* The one field of its AttrValue. */
static ls_proto_field attribute(const ls_tf_node *node, const char *name)
{
    ls_proto rest = node->message, entry;
    ls_proto_field field = {0};
    while (ls_proto_next_of(&rest, LS_NODE_ATTRIBUTE, &entry)) {
        if (!ls_text_equal(ls_proto_text(entry, LS_MAP_KEY), ls_text_of(name))) continue;
        ls_proto value = ls_proto_find(entry, LS_MAP_VALUE).bytes;
        return ls_proto_next(&value, &field) ? field : (ls_proto_field){0};
    }
    return field;
}

int64_t ls_tf_attribute(const ls_tf_node *node, const char *name)
{
    return (int64_t)attribute(node, name).value;
}

static json_t *number_from(uint64_t bits, uint64_t type)
{
    if (type == LS_TF_INT64) return json_integer((int64_t)bits);
    if (type == LS_TF_INT32) return json_integer((int32_t)bits);
    const union {
        uint64_t bits;
        double real;
    } wide = {.bits = bits};
    const union {
        uint32_t bits;
        float real;
    } narrow = {.bits = (uint32_t)bits};
    const double value = type == LS_TF_DOUBLE ? wide.real : ls_float_as_typed(narrow.real);
    return json_real(fabs(value) > (double)FLT_MAX ? copysign((double)FLT_MAX, value) : value);
}

/* All values of one field, packed or not. */
static json_t *values_of(ls_proto message, uint64_t number, uint64_t type)
{
    const ls_proto_type packed = type == LS_TF_FLOAT    ? LS_PROTO_FIXED32
                                 : type == LS_TF_DOUBLE ? LS_PROTO_FIXED64
                                                        : LS_PROTO_VARINT;
    json_t *values = json_array();
    for (ls_proto_field field; values && ls_proto_next(&message, &field);) {
        if (field.number != number) continue;
        const ls_text text = ls_proto_as_text(field.bytes);
        if (type == LS_TF_STRING)
            values = ls_json_push(values, memchr(text.bytes, 0, text.length)
                                              ? NULL
                                              : json_stringn(text.bytes, text.length));
        else if (field.type != LS_PROTO_BYTES)
            values = ls_json_push(values, number_from(field.value, type));
        while (type != LS_TF_STRING && values && field.bytes.left > 0)
            values = ls_json_push(values, number_from(ls_proto_number(&field.bytes, packed), type));
    }
    return values;
}

json_t *ls_tf_attribute_list(const ls_tf_node *node, const char *name)
{
    const ls_proto list = attribute(node, name).bytes;
    ls_proto rest = list;
    ls_proto_field first = {0};
    (void)ls_proto_next(&rest, &first);
    return values_of(list, first.number,
                     first.number == LS_TF_ATTR_TEXT    ? LS_TF_STRING
                     : first.number == LS_TF_ATTR_FLOAT ? LS_TF_FLOAT
                                                        : LS_TF_INT64);
}

/* Of the axes from `first` on. SIZE_MAX if one is unknown. */
static size_t element_count(ls_proto shape, size_t first)
{
    size_t count = 1, index = 0;
    if (ls_proto_find(shape, LS_SHAPE_UNKNOWN).value) return SIZE_MAX;
    for (ls_proto axis; ls_proto_next_of(&shape, LS_SHAPE_AXIS, &axis);) {
        const uint64_t size = ls_proto_find(axis, LS_AXIS_SIZE).value;
        if (index++ >= first && (size > INT64_MAX || __builtin_mul_overflow(count, size, &count)))
            return SIZE_MAX;
    }
    return count;
}

static json_t *tensor_values(ls_proto tensor)
{
    static const uint64_t fields[] = {[LS_TF_FLOAT] = LS_TENSOR_FLOATS,
                                      [LS_TF_DOUBLE] = LS_TENSOR_DOUBLES,
                                      [LS_TF_INT32] = LS_TENSOR_INT32S,
                                      [LS_TF_STRING] = LS_TENSOR_STRINGS,
                                      [LS_TF_INT64] = LS_TENSOR_INT64S};
    const uint64_t type = ls_proto_find(tensor, LS_TENSOR_TYPE).value;
    if (type >= LS_COUNT(fields) || fields[type] == 0) return NULL;
    json_t *values = values_of(tensor, fields[type], type);
    ls_proto content = ls_proto_find(tensor, LS_TENSOR_CONTENT).bytes;
    const size_t size = type == LS_TF_FLOAT || type == LS_TF_INT32 ? 4 : 8;
    while (values && type != LS_TF_STRING && content.left >= size)
        values = ls_json_push(values, number_from(ls_proto_fixed(&content, size), type));
    const size_t count = element_count(ls_proto_find(tensor, LS_TENSOR_SHAPE).bytes, 0);
    if (json_array_size(values) == count || json_array_size(values) == 1) return values;
    if (json_array_size(values) == 0 && type != LS_TF_STRING)
        return ls_json_push(values, number_from(0, type));
    json_decref(values);
    return NULL;
}

json_t *ls_tf_constant(ls_tf_tensor tensor)
{
    tensor = ls_tf_before(tensor, "Cast Identity Reshape");
    return ls_tf_is(tensor, "Const") ? tensor_values(attribute(tensor.node, "value").bytes) : NULL;
}

double ls_tf_number(ls_tf_tensor tensor)
{
    json_t *values = ls_tf_constant(tensor);
    const json_t *first = json_array_get(values, 0);
    const double number = json_array_size(values) == 1 && json_is_number(first)
                              ? json_number_value(first)
                              : (double)NAN;
    json_decref(values);
    return number;
}

size_t ls_tf_row_width(ls_tf_tensor tensor)
{
    ls_proto shapes = attribute(tensor.node, "_output_shapes").bytes, shape;
    for (size_t output = 0; ls_proto_next_of(&shapes, LS_TF_ATTR_SHAPE, &shape); output++) {
        if (output < tensor.output) continue;
        const size_t width = element_count(shape, 1);
        return width > INT32_MAX ? 0 : width;
    }
    return 0;
}
