#include "import/tensorflow/graph_def_schema.h"

#include "import/tensorflow/graph_def.h"

#define FIELD(text, at, ...)                        \
    {                                               \
        .name = (text), .number = (at), __VA_ARGS__ \
    }
#define MESSAGE(text, at, inner) FIELD(text, at, .kind = LS_PROTO_MESSAGE, .fields = (inner))
#define SCALAR(text, at, type) FIELD(text, at, .kind = LS_PROTO_##type)
#define ENUM(text, at, names) FIELD(text, at, .kind = LS_PROTO_INTEGER, .words = (names))
#define MAP_OF(value)                                                             \
    {                                                                             \
        SCALAR("key", LS_MAP_KEY, STRING), MESSAGE("value", LS_MAP_VALUE, value), \
        {                                                                         \
            0                                                                     \
        }                                                                         \
    }

static const char *const flags[] = {"false", "true", NULL};
static const char *const types[] = {"DT_INVALID",   "DT_FLOAT", "DT_DOUBLE", "DT_INT32",
                                    "DT_UINT8",     "DT_INT16", "DT_INT8",   "DT_STRING",
                                    "DT_COMPLEX64", "DT_INT64", NULL};

static const ls_proto_schema nothing[] = {{0}};
static const ls_proto_schema axis[] = {SCALAR("size", LS_AXIS_SIZE, INTEGER), {0}};
static const ls_proto_schema shape[] = {
    MESSAGE("dim", LS_SHAPE_AXIS, axis), ENUM("unknown_rank", LS_SHAPE_UNKNOWN, flags), {0}};
static const ls_proto_schema tensor[] = {ENUM("dtype", LS_TENSOR_TYPE, types),
                                         MESSAGE("tensor_shape", LS_TENSOR_SHAPE, shape),
                                         SCALAR("tensor_content", LS_TENSOR_CONTENT, STRING),
                                         SCALAR("float_val", LS_TENSOR_FLOATS, FLOAT),
                                         SCALAR("double_val", LS_TENSOR_DOUBLES, DOUBLE),
                                         SCALAR("int_val", LS_TENSOR_INT32S, INTEGER),
                                         SCALAR("string_val", LS_TENSOR_STRINGS, STRING),
                                         SCALAR("int64_val", LS_TENSOR_INT64S, INTEGER),
                                         {0}};

#define VALUES                                                                           \
    SCALAR("s", LS_TF_ATTR_TEXT, STRING), SCALAR("i", LS_TF_ATTR_INTEGER, INTEGER),      \
        SCALAR("f", LS_TF_ATTR_FLOAT, FLOAT), ENUM("b", LS_TF_ATTR_FLAG, flags),         \
        ENUM("type", LS_TF_ATTR_TYPE, types), MESSAGE("shape", LS_TF_ATTR_SHAPE, shape), \
        MESSAGE("tensor", LS_TF_ATTR_TENSOR, tensor)
static const ls_proto_schema list[] = {VALUES, {0}};
static const ls_proto_schema value[] = {MESSAGE("list", LS_TF_ATTR_LIST, list), VALUES, {0}};
static const ls_proto_schema attribute[] = MAP_OF(value);
static const ls_proto_schema node[] = {SCALAR("name", LS_NODE_NAME, STRING),
                                       SCALAR("op", LS_NODE_OP, STRING),
                                       SCALAR("input", LS_NODE_INPUT, STRING),
                                       MESSAGE("attr", LS_NODE_ATTRIBUTE, attribute),
                                       {0}};
static const ls_proto_schema function[] = {MESSAGE("node_def", LS_FUNCTION_NODE, node), {0}};
static const ls_proto_schema library[] = {MESSAGE("function", LS_LIBRARY_FUNCTION, function), {0}};
const ls_proto_schema ls_graph_def_schema[] = {MESSAGE("node", LS_GRAPH_NODE, node),
                                               MESSAGE("library", LS_GRAPH_LIBRARY, library),
                                               MESSAGE("versions", LS_GRAPH_VERSIONS, nothing),
                                               {0}};

static const ls_proto_schema tensor_info[] = {SCALAR("name", LS_TENSOR_INFO_NAME, STRING), {0}};
static const ls_proto_schema asset[] = {MESSAGE("tensor_info", LS_ASSET_TENSOR, tensor_info),
                                        SCALAR("filename", LS_ASSET_FILE, STRING),
                                        {0}};
/* As text, an Any is spelled out if its writer knew the type. */
static const ls_proto_schema any[] = {
    SCALAR("value", LS_ANY_VALUE, STRING),
    MESSAGE("[type.googleapis.com/tensorflow.AssetFileDef]", LS_ANY_VALUE, asset),
    {0}};
static const ls_proto_schema any_list[] = {MESSAGE("value", LS_COLLECTION_ITEM, any), {0}};
static const ls_proto_schema bytes_list[] = {SCALAR("value", LS_COLLECTION_ITEM, STRING), {0}};
static const ls_proto_schema lists[] = {MESSAGE("bytes_list", LS_COLLECTION_BYTES, bytes_list),
                                        MESSAGE("any_list", LS_COLLECTION_ANY, any_list),
                                        {0}};
static const ls_proto_schema collection[] = MAP_OF(lists);
static const ls_proto_schema input[] = MAP_OF(tensor_info);
static const ls_proto_schema inputs[] = {MESSAGE("inputs", LS_SIGNATURE_INPUT, input), {0}};
static const ls_proto_schema signature[] = MAP_OF(inputs);
static const ls_proto_schema info[] = {SCALAR("tags", LS_INFO_TAG, STRING), {0}};
const ls_proto_schema ls_meta_graph_schema[] = {
    MESSAGE("meta_info_def", LS_META_INFO, info),
    MESSAGE("graph_def", LS_META_GRAPH, ls_graph_def_schema),
    MESSAGE("collection_def", LS_META_COLLECTION, collection),
    MESSAGE("signature_def", LS_META_SIGNATURE, signature),
    MESSAGE("asset_file_def", LS_META_ASSET, asset),
    {0}};
const ls_proto_schema ls_saved_model_schema[] = {
    MESSAGE("meta_graphs", LS_SAVED_META_GRAPH, ls_meta_graph_schema), {0}};
