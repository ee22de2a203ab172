#include "import/tensorflow/graph_def.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "import/tensorflow/graph_def_schema.h"

const ls_tf_node ls_tf_no_node = {.name = "", .op = ""};

static const off_t largest_file = INT32_MAX; /* as protocol buffers allow */

static ls_status read_file(const char *path, ls_buffer *content, ls_error *err)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return ls_system_error(err, "open", path);
    struct stat facts;
    ls_status status = LS_OK;
    if (fstat(file, &facts) != 0)
        status = ls_system_error(err, "read", path);
    else if (!S_ISREG(facts.st_mode) || facts.st_size > largest_file)
        status =
            ls_fail(err, LS_UNSUPPORTED, "{file:%s} is not a plain file of less than 2 GiB", path);
    else if (!ls_buffer_reserve(content, (size_t)facts.st_size + 1))
        status = ls_fail_memory(err);
    else
        status =
            ls_file_read(file, path, content->data, (size_t)facts.st_size, &content->size, err);
    (void)close(file);
    return status;
}

static ls_proto wire_of(const ls_graph_def *graph)
{
    return (ls_proto){.next = graph->wire.data, .left = graph->wire.size};
}

static ls_status read_wire(ls_graph_def *graph, const ls_proto_schema *schema, ls_error *err)
{
    if (!ls_ends_with(graph->path, ".pbtxt")) {
        LS_TRY(read_file(graph->path, &graph->wire, err));
        return ls_proto_check(wire_of(graph), schema, err);
    }
    ls_buffer text = {0};
    ls_status status = read_file(graph->path, &text, err);
    if (status == LS_OK)
        status = ls_proto_from_text((ls_text){text.data, text.size}, schema, &graph->wire, err);
    ls_buffer_release(&text);
    return status;
}

static const char *copy_text(ls_graph_def *graph, ls_text text)
{
    const char *copy = ls_arena_text(&graph->arena, text.bytes, text.length);
    return copy ? copy : "";
}

/* `function` is 0 for the graph itself. */
static const char *name_in(ls_graph_def *graph, size_t function, ls_text name)
{
    if (function == 0) return copy_text(graph, name);
    const char *whole =
        ls_arena_format(&graph->arena, "%zu@%.*s", function, (int)name.length, name.bytes);
    return whole ? whole : "";
}

/* A tensor is NODE or NODE:OUTPUT, and in a function NODE:ARGUMENT:OUTPUT. */
static ls_tf_node *node_of(ls_graph_def *graph, size_t function, ls_text tensor, size_t *output)
{
    const char *colon = memchr(tensor.bytes, ':', tensor.length);
    ls_text name = {tensor.bytes, colon ? (size_t)(colon - tensor.bytes) : tensor.length};
    if (colon && output)
        (void)ls_parse_count((ls_text){colon + 1, tensor.length - name.length - 1}, INT32_MAX,
                             output);
    if (function > 0) name = ls_text_of(name_in(graph, function, name));
    const int32_t number = ls_dictionary_find(&graph->names, name);
    return number < 0 ? NULL : &graph->nodes[number];
}

static ls_status count_node(ls_graph_def *graph, size_t function, ls_proto message, ls_error *err)
{
    const ls_text name = ls_text_of(name_in(graph, function, ls_proto_text(message, LS_NODE_NAME)));
    LS_TRY(ls_arena_check(&graph->arena, err));
    const int32_t number = ls_dictionary_add(&graph->names, name);
    if (number < 0) return ls_fail_memory(err);
    if (name.length == 0 || ls_utf8_valid_length(name.bytes, name.length) < name.length)
        return ls_fail(err, LS_DAMAGED, "node %zu has no proper name", graph->count + 1);
    if ((size_t)number == graph->count++) return LS_OK;
    return ls_fail(err, LS_DAMAGED, "two nodes are named '%.*s'", LS_QUOTED(name));
}

static bool writes_first_input(const char *op)
{
    static const char *const marks[] = {"Apply", "Scatter", "AssignSub", "InitializeTable",
                                        "LookupTableImport"};
    for (size_t i = 0; i < LS_COUNT(marks); i++)
        if (strstr(op, marks[i])) return true;
    return false;
}

static ls_status link_node(ls_graph_def *graph, size_t function, ls_proto message, ls_error *err)
{
    ls_tf_node *node = &graph->nodes[graph->count];
    node->name = ls_dictionary_at(&graph->names, graph->count++).bytes;
    node->op = copy_text(graph, ls_proto_text(message, LS_NODE_OP));
    node->message = message;
    size_t most = 0;
    ls_proto input;
    for (ls_proto rest = message; ls_proto_next_of(&rest, LS_NODE_INPUT, &input);)
        most++;
    node->inputs = LS_NEW(&graph->arena, ls_tf_tensor, most);
    LS_TRY(ls_arena_check(&graph->arena, err));
    while (ls_proto_next_of(&message, LS_NODE_INPUT, &input)) {
        const ls_text name = ls_proto_as_text(input);
        if (name.length > 0 && *name.bytes == '^') continue;
        ls_tf_tensor *tensor = &node->inputs[node->input_count++];
        ls_tf_node *from = node_of(graph, function, name, &tensor->output);
        tensor->node = from ? from : &ls_tf_no_node;
        if (from && node->input_count == 1 && writes_first_input(node->op)) from->writer = node;
        if (!from && function == 0)
            return ls_fail(err, LS_DAMAGED, "node '%s' takes '%.*s', which is not in the graph",
                           node->name, LS_QUOTED(name));
    }
    return LS_OK;
}

typedef ls_status node_visitor(ls_graph_def *graph, size_t function, ls_proto node, ls_error *err);

static ls_status visit_nodes(ls_graph_def *graph, ls_proto message, node_visitor *visit,
                             ls_error *err)
{
    ls_proto library = ls_proto_find(message, LS_GRAPH_LIBRARY).bytes, function, node;
    graph->count = 0;
    while (ls_proto_next_of(&message, LS_GRAPH_NODE, &node))
        LS_TRY(visit(graph, 0, node, err));
    for (size_t number = 1; ls_proto_next_of(&library, LS_LIBRARY_FUNCTION, &function); number++)
        while (ls_proto_next_of(&function, LS_FUNCTION_NODE, &node))
            LS_TRY(visit(graph, number, node, err));
    return ls_arena_check(&graph->arena, err);
}

static ls_status read_nodes(ls_graph_def *graph, ls_proto message, ls_error *err)
{
    /* TensorFlow writes this field last, and a graph cut between two nodes is well formed. */
    if (ls_proto_find(message, LS_GRAPH_VERSIONS).number == 0)
        return ls_fail(err, LS_DAMAGED, "it ends before the graph's 'versions'");
    LS_TRY(visit_nodes(graph, message, count_node, err));
    graph->nodes = LS_NEW(&graph->arena, ls_tf_node, graph->count);
    LS_TRY(ls_arena_check(&graph->arena, err));
    return visit_nodes(graph, message, link_node, err);
}

static void mark_asset(ls_graph_def *graph, ls_proto asset)
{
    const ls_proto tensor = ls_proto_find(asset, LS_ASSET_TENSOR).bytes;
    ls_tf_node *node = node_of(graph, 0, ls_proto_text(tensor, LS_TENSOR_INFO_NAME), NULL);
    if (node) node->asset = copy_text(graph, ls_proto_text(asset, LS_ASSET_FILE));
}

static void read_collection(ls_graph_def *graph, ls_proto entry)
{
    const ls_text name = ls_proto_text(entry, LS_MAP_KEY);
    const ls_proto lists = ls_proto_find(entry, LS_MAP_VALUE).bytes;
    ls_proto variables = ls_proto_find(lists, LS_COLLECTION_BYTES).bytes,
             assets = ls_proto_find(lists, LS_COLLECTION_ANY).bytes, item;
    while (ls_text_is_word(name, "saved_model_assets") &&
           ls_proto_next_of(&assets, LS_COLLECTION_ITEM, &item))
        mark_asset(graph, ls_proto_find(item, LS_ANY_VALUE).bytes);
    while (ls_text_is_word(name, "trainable_variables") &&
           ls_proto_next_of(&variables, LS_COLLECTION_ITEM, &item)) {
        ls_tf_node *node = node_of(graph, 0, ls_proto_text(item, LS_VARIABLE_DEF_NAME), NULL);
        if (node) graph->lists_trainable = node->trainable = true;
    }
}

static void read_signature(ls_graph_def *graph, ls_proto signature)
{
    for (ls_proto input; ls_proto_next_of(&signature, LS_SIGNATURE_INPUT, &input);) {
        const ls_proto tensor = ls_proto_find(input, LS_MAP_VALUE).bytes;
        ls_tf_node *node = node_of(graph, 0, ls_proto_text(tensor, LS_TENSOR_INFO_NAME), NULL);
        if (node) node->feature = copy_text(graph, ls_proto_text(input, LS_MAP_KEY));
    }
}

static ls_status read_meta_graph(ls_graph_def *graph, ls_proto message, ls_error *err)
{
    LS_TRY(read_nodes(graph, ls_proto_find(message, LS_META_GRAPH).bytes, err));
    for (ls_proto_field field; ls_proto_next(&message, &field);) {
        if (field.number == LS_META_COLLECTION) read_collection(graph, field.bytes);
        if (field.number == LS_META_ASSET) mark_asset(graph, field.bytes);
        if (field.number == LS_META_SIGNATURE)
            read_signature(graph, ls_proto_find(field.bytes, LS_MAP_VALUE).bytes);
    }
    return ls_arena_check(&graph->arena, err);
}

static ls_proto serving_graph(ls_proto saved_model)
{
    ls_proto chosen = {0}, each, tag;
    while (ls_proto_next_of(&saved_model, LS_SAVED_META_GRAPH, &each)) {
        chosen = each;
        ls_proto facts = ls_proto_find(each, LS_META_INFO).bytes;
        while (ls_proto_next_of(&facts, LS_INFO_TAG, &tag))
            if (ls_text_is_word(ls_proto_as_text(tag), "serve")) return each;
    }
    return chosen;
}

static ls_status read_graph(ls_graph_def *graph, ls_error *err)
{
    if (ls_ends_with(graph->path, ".meta")) {
        LS_TRY(read_wire(graph, ls_meta_graph_schema, err));
        return read_meta_graph(graph, wire_of(graph), err);
    }
    if (ls_ends_with(graph->path, ".pb") || ls_ends_with(graph->path, "saved_model.pbtxt")) {
        LS_TRY(read_wire(graph, ls_saved_model_schema, err));
        return read_meta_graph(graph, serving_graph(wire_of(graph)), err);
    }
    LS_TRY(read_wire(graph, ls_graph_def_schema, err));
    return read_nodes(graph, wire_of(graph), err);
}

ls_status ls_graph_def_read(const char *path, ls_graph_def *graph, ls_error *err)
{
    *graph = (ls_graph_def){0};
    graph->path = ls_arena_format(&graph->arena, "%s", path);
    if (!graph->path) return ls_fail_memory(err);
    const ls_status status = read_graph(graph, err);
    if (status == LS_DAMAGED) ls_error_prefix(err, "{file:%s} is damaged", path);
    return status;
}

void ls_graph_def_release(ls_graph_def *graph)
{
    ls_dictionary_release(&graph->names);
    ls_buffer_release(&graph->wire);
    ls_arena_release(&graph->arena);
    *graph = (ls_graph_def){0};
}
