#include "export/onnx/builder.h"

#include <onnx.pb-c.h>

static void *new_message(ls_onnx *onnx, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = ls_arena_alloc(&onnx->arena, 1, descriptor->sizeof_message);
    if (message) protobuf_c_message_init(descriptor, message);
    return message;
}

static void add_to(ls_onnx *onnx, ls_buffer *list, const void *message)
{
    onnx->failed |= !ls_buffer_append(list, &message, sizeof message);
}

static char *copy(ls_onnx *onnx, const char *text)
{
    onnx->failed |= !text;
    return text ? ls_arena_text(&onnx->arena, text, strlen(text)) : NULL;
}

static ProtobufCBinaryData *copy_texts(ls_onnx *onnx, const ls_text *texts, size_t count)
{
    ProtobufCBinaryData *copies = LS_NEW(&onnx->arena, ProtobufCBinaryData, count);
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = (ProtobufCBinaryData){
            texts[i].length,
            (uint8_t *)ls_arena_text(&onnx->arena, texts[i].bytes, texts[i].length)};
    return copies;
}

/* Columns are named by users, so any name may be taken. */
static char *claim(ls_onnx *onnx, const char *wanted)
{
    char *name = copy(onnx, wanted);
    for (size_t n = 2; name && ls_dictionary_find(&onnx->names, ls_text_of(name)) >= 0; n++)
        name = ls_arena_format(&onnx->arena, "%s_%zu", wanted, n);
    onnx->failed |= !name || ls_dictionary_add(&onnx->names, ls_text_of(name)) < 0;
    return name;
}

static char *invent_name(ls_onnx *onnx, const char *kind)
{
    const size_t number = ls_dictionary_size(&onnx->names);
    return claim(onnx, ls_arena_format(&onnx->arena, "%s_%zu", kind, number));
}

ls_status ls_onnx_check(const ls_onnx *onnx, ls_error *err)
{
    LS_TRY(ls_arena_check(&onnx->arena, err));
    return onnx->failed ? ls_fail_memory(err) : LS_OK;
}

void ls_onnx_release(ls_onnx *onnx)
{
    ls_buffer_release(&onnx->nodes);
    ls_buffer_release(&onnx->constants);
    ls_buffer_release(&onnx->inputs);
    ls_buffer_release(&onnx->outputs);
    ls_dictionary_release(&onnx->names);
    ls_arena_release(&onnx->arena);
}

static Onnx__TensorShapeProto__Dimension *new_axis(ls_onnx *onnx, size_t size, const char *name)
{
    Onnx__TensorShapeProto__Dimension *axis =
        new_message(onnx, &onnx__tensor_shape_proto__dimension__descriptor);
    if (axis && size > 0) {
        axis->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        axis->dim_value = (int64_t)size;
    } else if (axis) {
        axis->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        axis->dim_param = copy(onnx, name);
    }
    return axis;
}

static char *add_io(ls_onnx *onnx, ls_buffer *list, ls_onnx_io io)
{
    Onnx__ValueInfoProto *info = new_message(onnx, &onnx__value_info_proto__descriptor);
    Onnx__TypeProto *type = new_message(onnx, &onnx__type_proto__descriptor);
    Onnx__TypeProto__Tensor *tensor = new_message(onnx, &onnx__type_proto__tensor__descriptor);
    Onnx__TensorShapeProto *shape = new_message(onnx, &onnx__tensor_shape_proto__descriptor);
    Onnx__TensorShapeProto__Dimension **axes =
        LS_NEW(&onnx->arena, Onnx__TensorShapeProto__Dimension *, 2);
    char *name = claim(onnx, io.name);
    if (!info || !type || !tensor || !shape || !axes || !name) return NULL;
    axes[0] = new_axis(onnx, 0, "batch");
    axes[1] = new_axis(onnx, io.columns, ls_arena_format(&onnx->arena, "%s_length", name));
    shape->n_dim = 2;
    shape->dim = axes;
    tensor->has_elem_type = true;
    tensor->elem_type = io.type;
    tensor->shape = shape;
    type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type->tensor_type = tensor;
    info->name = name;
    info->type = type;
    info->doc_string = copy(onnx, io.doc);
    add_to(onnx, list, info);
    return name;
}

static Onnx__NodeProto *add_node(ls_onnx *onnx, const char *op, const char *const *inputs,
                                 size_t count, char *result)
{
    Onnx__NodeProto *node = new_message(onnx, &onnx__node_proto__descriptor);
    char **names = LS_NEW(&onnx->arena, char *, count + 1);
    if (!node || !names) return NULL;
    for (size_t i = 0; i < count; i++)
        names[i] = copy(onnx, inputs[i]);
    node->name = names[count] = result;
    node->op_type = copy(onnx, op);
    node->input = names;
    node->n_input = count;
    node->output = names + count;
    node->n_output = 1;
    add_to(onnx, &onnx->nodes, node);
    return node;
}

const char *ls_onnx_node(ls_onnx *onnx, const char *op, const char *const *inputs, size_t count)
{
    const Onnx__NodeProto *node = add_node(onnx, op, inputs, count, invent_name(onnx, op));
    return node ? node->name : NULL;
}

const char *ls_onnx_input(ls_onnx *onnx, ls_onnx_io io)
{
    return add_io(onnx, &onnx->inputs, io);
}

void ls_onnx_output(ls_onnx *onnx, ls_onnx_io io, const char *value)
{
    (void)add_node(onnx, "Identity", &value, 1, add_io(onnx, &onnx->outputs, io));
}

static Onnx__TensorProto *add_tensor(ls_onnx *onnx, ls_onnx_type type, const size_t *shape,
                                     size_t rank)
{
    Onnx__TensorProto *tensor = new_message(onnx, &onnx__tensor_proto__descriptor);
    int64_t *sizes = LS_NEW(&onnx->arena, int64_t, rank);
    if (!tensor || !sizes) return NULL;
    for (size_t i = 0; i < rank; i++)
        sizes[i] = (int64_t)shape[i];
    tensor->name = invent_name(onnx, "constant");
    tensor->has_data_type = true;
    tensor->data_type = type;
    tensor->dims = sizes;
    tensor->n_dims = rank;
    add_to(onnx, &onnx->constants, tensor);
    return tensor;
}

const char *ls_onnx_constant(ls_onnx *onnx, ls_onnx_type type, const size_t *shape, size_t rank,
                             void **values)
{
    size_t size = type == LS_ONNX_FLOAT ? 4 : 8;
    for (size_t i = 0; i < rank; i++)
        size *= shape[i];
    Onnx__TensorProto *tensor = add_tensor(onnx, type, shape, rank);
    *values = ls_arena_alloc(&onnx->arena, size, 1);
    if (!tensor) return NULL;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){size, *values};
    return tensor->name;
}

const char *ls_onnx_scalar(ls_onnx *onnx, ls_onnx_type type, double value)
{
    void *place = NULL;
    const char *name = ls_onnx_constant(onnx, type, NULL, 0, &place);
    if (place && type == LS_ONNX_FLOAT) *(float *)place = (float)value;
    if (place && type == LS_ONNX_DOUBLE) *(double *)place = value;
    if (place && type == LS_ONNX_INT64) *(int64_t *)place = (int64_t)value;
    return name;
}

const char *ls_onnx_vector(ls_onnx *onnx, ls_onnx_type type, const void *values, size_t count)
{
    void *place = NULL;
    const char *name = ls_onnx_constant(onnx, type, &count, 1, &place);
    if (place) memcpy(place, values, count * (type == LS_ONNX_FLOAT ? 4 : 8));
    return name;
}

const char *ls_onnx_strings(ls_onnx *onnx, const ls_text *texts, size_t count)
{
    Onnx__TensorProto *tensor = add_tensor(onnx, LS_ONNX_STRING, &count, count > 0);
    if (!tensor) return NULL;
    tensor->n_string_data = ls_max(count, 1);
    tensor->string_data = copy_texts(onnx, texts, tensor->n_string_data);
    return tensor->name;
}

/* NULL once anything has failed, as the newest node may then be another. */
static Onnx__AttributeProto *add_attribute(ls_onnx *onnx, const char *name,
                                           Onnx__AttributeProto__AttributeType type)
{
    if (ls_onnx_check(onnx, NULL) != LS_OK) return NULL;
    Onnx__NodeProto *node =
        ((Onnx__NodeProto **)onnx->nodes.data)[onnx->nodes.size / sizeof(void *) - 1];
    Onnx__AttributeProto *attribute = new_message(onnx, &onnx__attribute_proto__descriptor);
    Onnx__AttributeProto **all =
        LS_NEW(&onnx->arena, Onnx__AttributeProto *, node->n_attribute + 1);
    if (!attribute || !all) return NULL;
    for (size_t i = 0; i < node->n_attribute; i++)
        all[i] = node->attribute[i];
    all[node->n_attribute++] = attribute;
    node->attribute = all;
    attribute->name = copy(onnx, name);
    attribute->has_type = true;
    attribute->type = type;
    return attribute;
}

void ls_onnx_set_int(ls_onnx *onnx, const char *name, int64_t value)
{
    Onnx__AttributeProto *attribute =
        add_attribute(onnx, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
    if (!attribute) return;
    attribute->has_i = true;
    attribute->i = value;
}

void ls_onnx_set_text(ls_onnx *onnx, const char *name, const char *value)
{
    Onnx__AttributeProto *attribute =
        add_attribute(onnx, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING);
    if (!attribute) return;
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)copy(onnx, value)};
}

static void set_integers(ls_onnx *onnx, const char *name, int64_t *values, size_t count)
{
    Onnx__AttributeProto *attribute =
        add_attribute(onnx, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
    if (!attribute) return;
    attribute->n_ints = count;
    attribute->ints = values;
}

void ls_onnx_set_ints(ls_onnx *onnx, const char *name, const int64_t *values, size_t count)
{
    int64_t *kept = LS_NEW(&onnx->arena, int64_t, count);
    if (kept) set_integers(onnx, name, memcpy(kept, values, count * sizeof *kept), count);
}

const char *ls_onnx_encode(ls_onnx *onnx, const char *x, const ls_onnx_map *map)
{
    Onnx__NodeProto *node = add_node(onnx, "LabelEncoder", &x, 1, invent_name(onnx, "ids"));
    if (!node) return NULL;
    node->domain = copy(onnx, "ai.onnx.ml");
    set_integers(onnx, "values_int64s", map->ids, map->count);
    ls_onnx_set_int(onnx, "default_int64", map->other);
    if (map->integers) {
        set_integers(onnx, "keys_int64s", map->integers, map->count);
        return node->name;
    }
    Onnx__AttributeProto *keys =
        add_attribute(onnx, "keys_strings", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS);
    if (!keys) return NULL;
    keys->n_strings = map->count;
    keys->strings = copy_texts(onnx, map->texts, map->count);
    return node->name;
}

const char *ls_onnx_concat(ls_onnx *onnx, const char *const *parts, size_t count, int64_t axis)
{
    const char *whole = ls_onnx_node(onnx, "Concat", parts, count);
    ls_onnx_set_int(onnx, "axis", axis);
    return whole;
}

const char *ls_onnx_shape_like(ls_onnx *onnx, const char *like, size_t columns)
{
    const char *rows = LS_ONNX(onnx, "Shape", like);
    ls_onnx_set_int(onnx, "end", 1);
    const char *sizes[] = {rows, LS_ONNX_INTEGERS(onnx, (int64_t)columns)};
    return ls_onnx_concat(onnx, sizes, 2, 0);
}
