/* A finished ONNX graph, as a file and as a report. */
#include <onnx.pb-c.h>

#include "export/onnx/builder.h"
#include "lockstep/version.h"

/* Those of ONNX 1.12, which runtimes have read since 2022. */
enum { IR_VERSION = 8, OPSET = 17, ML_OPSET = 2 };

/* Protobuf hands over a field at a time, so small pieces are gathered. */
typedef struct sink {
    ProtobufCBuffer base;
    ls_atomic_file *atomic_file;
    uint64_t offset;
    ls_buffer waiting;
    ls_error failure;
} sink;

static void put(sink *to, const void *bytes, size_t size)
{
    if (to->failure.status == LS_OK)
        to->failure.status =
            ls_atomic_file_write_at(to->atomic_file, to->offset, bytes, size, &to->failure);
    to->offset += size;
}

static void flush(sink *to)
{
    put(to, to->waiting.data, to->waiting.size);
    to->waiting.size = 0;
}

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    sink *to = (sink *)buffer;
    if (to->waiting.size + size > to->waiting.capacity) flush(to);
    if (size > to->waiting.capacity)
        put(to, bytes, size);
    else
        (void)ls_buffer_append(&to->waiting, bytes, size);
}

ls_status ls_onnx_check_size(size_t bytes, ls_error *err)
{
    if (bytes <= INT32_MAX) return LS_OK;
    return ls_fail(
        err, LS_UNSUPPORTED,
        "the model takes %.2f GiB, and an ONNX file holds under 2; export it as safetensors",
        (double)bytes / (1 << 30));
}

static ls_status write_message(const Onnx__ModelProto *model, ls_atomic_file *atomic_file,
                               ls_error *err)
{
    LS_TRY(ls_onnx_check_size(onnx__model_proto__get_packed_size(model), err));
    sink to = {.base = {append}, .atomic_file = atomic_file};
    if (!ls_buffer_reserve(&to.waiting, 1 << 16)) return ls_fail_memory(err);
    (void)onnx__model_proto__pack_to_buffer(model, &to.base);
    flush(&to);
    if (to.failure.status == LS_OK)
        to.failure.status = ls_atomic_file_commit(to.atomic_file, &to.failure);
    ls_buffer_release(&to.waiting);
    return ls_error_pass(err, &to.failure);
}

static char *copy(ls_onnx *onnx, const char *text)
{
    return ls_arena_text(&onnx->arena, text, strlen(text));
}

static void add_metadata(ls_onnx *onnx, json_t *metadata, Onnx__ModelProto *model)
{
    const size_t count = json_object_size(metadata);
    Onnx__StringStringEntryProto *entry = LS_NEW(&onnx->arena, Onnx__StringStringEntryProto, count);
    model->metadata_props = LS_NEW(&onnx->arena, Onnx__StringStringEntryProto *, count);
    if (!entry || !model->metadata_props) return;
    for (void *each = json_object_iter(metadata); each;
         each = json_object_iter_next(metadata, each)) {
        onnx__string_string_entry_proto__init(entry);
        entry->key = copy(onnx, json_object_iter_key(each));
        entry->value = copy(onnx, json_string_value(json_object_iter_value(each)));
        model->metadata_props[model->n_metadata_props++] = entry++;
    }
}

static size_t count_of(const ls_buffer *messages)
{
    return messages->size / sizeof(void *);
}

ls_status ls_onnx_write(ls_onnx *onnx, const char *doc, json_t *metadata,
                        ls_atomic_file *atomic_file, ls_error *err)
{
    Onnx__GraphProto graph;
    onnx__graph_proto__init(&graph);
    graph.name = copy(onnx, "lockstep");
    graph.node = onnx->nodes.data;
    graph.n_node = count_of(&onnx->nodes);
    graph.initializer = onnx->constants.data;
    graph.n_initializer = count_of(&onnx->constants);
    graph.input = onnx->inputs.data;
    graph.n_input = count_of(&onnx->inputs);
    graph.output = onnx->outputs.data;
    graph.n_output = count_of(&onnx->outputs);

    Onnx__OperatorSetIdProto sets[2], *imports[] = {&sets[0], &sets[1]};
    for (size_t i = 0; i < LS_COUNT(sets); i++) {
        onnx__operator_set_id_proto__init(&sets[i]);
        sets[i].domain = copy(onnx, i == 0 ? "" : "ai.onnx.ml");
        sets[i].has_version = true;
        sets[i].version = i == 0 ? OPSET : ML_OPSET;
    }

    Onnx__ModelProto model;
    onnx__model_proto__init(&model);
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.opset_import = imports;
    model.n_opset_import = LS_COUNT(imports);
    model.producer_name = graph.name;
    model.producer_version = copy(onnx, ls_version());
    model.doc_string = copy(onnx, doc);
    model.graph = &graph;
    add_metadata(onnx, metadata, &model);
    LS_TRY(ls_onnx_check(onnx, err));
    return write_message(&model, atomic_file, err);
}

json_t *ls_onnx_describe_io(const ls_buffer *ios)
{
    static const char *const types[] = {[LS_ONNX_FLOAT] = "float",
                                        [LS_ONNX_INT64] = "int64",
                                        [LS_ONNX_STRING] = "string",
                                        [LS_ONNX_DOUBLE] = "double"};
    json_t *list = json_array();
    for (size_t i = 0; i < count_of(ios); i++) {
        const Onnx__ValueInfoProto *io = ((Onnx__ValueInfoProto **)ios->data)[i];
        const Onnx__TypeProto__Tensor *tensor = io->type->tensor_type;
        json_t *shape = json_array();
        for (size_t n = 0; n < tensor->shape->n_dim; n++) {
            const Onnx__TensorShapeProto__Dimension *axis = tensor->shape->dim[n];
            const bool fixed =
                axis->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            shape = ls_json_push(shape, fixed ? json_integer(axis->dim_value)
                                              : json_string(axis->dim_param));
        }
        list = ls_json_push(list, json_pack("{ss ss so ss}", "name", io->name, "type",
                                            types[tensor->elem_type], "shape", shape, "doc",
                                            io->doc_string));
    }
    return list;
}
