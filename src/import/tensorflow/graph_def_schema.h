/* The fields that we read of TensorFlow's messages, with the numbers of its .proto files. */
#ifndef LS_IMPORT_TENSORFLOW_GRAPH_DEF_SCHEMA_H
#define LS_IMPORT_TENSORFLOW_GRAPH_DEF_SCHEMA_H

#include "base/proto/proto_schema.h"

enum { LS_MAP_KEY = 1, LS_MAP_VALUE };
enum { LS_ANY_VALUE = 2 };

enum { LS_SHAPE_AXIS = 2, LS_SHAPE_UNKNOWN };
enum { LS_AXIS_SIZE = 1 };
enum {
    LS_TENSOR_TYPE = 1,
    LS_TENSOR_SHAPE,
    LS_TENSOR_CONTENT = 4,
    LS_TENSOR_FLOATS,
    LS_TENSOR_DOUBLES,
    LS_TENSOR_INT32S,
    LS_TENSOR_STRINGS,
    LS_TENSOR_INT64S = 10
};
enum { LS_NODE_NAME = 1, LS_NODE_OP, LS_NODE_INPUT, LS_NODE_ATTRIBUTE = 5 };
enum { LS_FUNCTION_NODE = 3 };
enum { LS_LIBRARY_FUNCTION = 1 };
enum { LS_GRAPH_NODE = 1, LS_GRAPH_LIBRARY, LS_GRAPH_VERSIONS = 4 };

enum { LS_TENSOR_INFO_NAME = 1 };
enum { LS_VARIABLE_DEF_NAME = 1 };
enum { LS_ASSET_TENSOR = 1, LS_ASSET_FILE };
enum { LS_SIGNATURE_INPUT = 1 };
enum { LS_COLLECTION_BYTES = 2, LS_COLLECTION_ANY = 5 };
enum { LS_COLLECTION_ITEM = 1 };
enum { LS_INFO_TAG = 4 };
enum { LS_META_INFO = 1, LS_META_GRAPH, LS_META_COLLECTION = 4, LS_META_SIGNATURE, LS_META_ASSET };
enum { LS_SAVED_META_GRAPH = 2 };

extern const ls_proto_schema ls_graph_def_schema[], ls_meta_graph_schema[], ls_saved_model_schema[];

#endif
