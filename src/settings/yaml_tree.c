#include "settings/yaml_tree.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <yaml.h>

#include "base/buffer.h"
#include "base/json.h"
#include "base/numbers.h"
#include "base/os/file.h"

/* What aliases repeat is counted in bytes of text, and NODE_COST for each node. */
enum { MOST_BYTES = 256 << 20, MOST_REPEATED = 16 << 20, NODE_COST = 16, READ_SIZE = 1 << 16 };

/* A node with its size and height, were every alias in it written out. */
typedef struct measured {
    ls_yaml node;
    size_t size, height;
} measured;

/* A list or a map whose end has not come. */
typedef struct open_node {
    measured whole;
    const char *anchor;
    ls_buffer children, merged; /* of ls_yaml */
    json_t *lines;              /* of a map's keys */
    ls_yaml key;                /* its text is NULL unless a value is due */
} open_node;

typedef struct builder {
    const char *path;
    ls_arena *arena;
    ls_yaml *root;
    open_node open[LS_YAML_MOST_DEPTH];
    size_t depth, documents, repeated;
    json_t *anchor_numbers;
    ls_buffer anchors; /* of measured */
    ls_error *err;
} builder;

LS_PRINTF(3, 4)
static ls_status refuse(const builder *in, size_t line, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    ls_error_vset(in->err, LS_INVALID_ARGUMENT, format, values);
    va_end(values);
    ls_error_prefix(in->err, "{file:%s}, line {line:%zu}", in->path, line);
    return LS_INVALID_ARGUMENT;
}

static ls_status add_child(const builder *in, open_node *parent, ls_yaml child)
{
    if (child.key) {
        const json_int_t first = json_integer_value(json_object_get(parent->lines, child.key));
        if (first != 0)
            return refuse(in, child.line, "the key '%.60s' is on line %lld too", child.key, first);
        if (json_object_set_new(parent->lines, child.key, ls_json_count(child.line)) != 0)
            return ls_fail_memory(in->err);
    }
    return ls_buffer_append(&parent->children, &child, sizeof child) ? LS_OK
                                                                     : ls_fail_memory(in->err);
}

static ls_status note_merge(const builder *in, open_node *parent, const ls_yaml *value)
{
    const bool several = value->kind == LS_YAML_LIST;
    for (size_t i = 0; i < (several ? value->count : 1); i++) {
        const ls_yaml *map = several ? &value->children[i] : value;
        if (map->kind != LS_YAML_MAP)
            return refuse(in, value->line, "'<<' takes keys with values, or a list of such");
        if (!ls_buffer_append(&parent->merged, map->children, map->count * sizeof *map))
            return ls_fail_memory(in->err);
    }
    return LS_OK;
}

/* Gives a finished node to the one that holds it. */
static ls_status place(builder *in, measured done, const char *anchor)
{
    if (anchor && (json_object_set_new(in->anchor_numbers, anchor,
                                       ls_json_count(in->anchors.size / sizeof done)) != 0 ||
                   !ls_buffer_append(&in->anchors, &done, sizeof done)))
        return ls_fail_memory(in->err);
    if (in->depth == 0) {
        *in->root = done.node;
        return LS_OK;
    }
    open_node *parent = &in->open[in->depth - 1];
    parent->whole.size += done.size;
    parent->whole.height = ls_max(parent->whole.height, done.height + 1);
    if (parent->whole.node.kind == LS_YAML_LIST) return add_child(in, parent, done.node);
    const ls_yaml key = parent->key;
    if (!key.text) {
        parent->key = done.node;
        return done.node.text ? LS_OK : refuse(in, done.node.line, "a key must be text");
    }
    parent->key.text = NULL;
    done.node.key = key.text;
    done.node.line = key.line;
    if (key.plain && strcmp(key.text, "<<") == 0) return note_merge(in, parent, &done.node);
    return add_child(in, parent, done.node);
}

static ls_status check_tag(const builder *in, size_t line, const yaml_char_t *tag,
                           const char *allowed)
{
    if (!tag || strcmp((const char *)tag, allowed) == 0) return LS_OK;
    return refuse(in, line, "the tag '%.60s' means nothing here", (const char *)tag);
}

static ls_status check_depth(const builder *in, size_t line, size_t height)
{
    if (in->depth + height <= LS_YAML_MOST_DEPTH) return LS_OK;
    return refuse(in, line, "values are nested more than %d deep", LS_YAML_MOST_DEPTH);
}

static ls_status add_scalar(builder *in, size_t line, const yaml_event_t *event)
{
    const size_t length = event->data.scalar.length;
    LS_TRY(check_tag(in, line, event->data.scalar.tag, YAML_STR_TAG));
    const char *text = ls_arena_text(in->arena, (const char *)event->data.scalar.value, length);
    if (!text) return ls_fail_memory(in->err);
    if (strlen(text) < length) return refuse(in, line, "text cannot hold a zero byte");
    const ls_yaml node = {.kind = LS_YAML_SCALAR,
                          .plain = event->data.scalar.plain_implicit,
                          .line = line,
                          .text = text};
    return place(in, (measured){.node = node, .size = NODE_COST + length},
                 (const char *)event->data.scalar.anchor);
}

static ls_status add_alias(builder *in, size_t line, const char *name)
{
    const json_t *number = json_object_get(in->anchor_numbers, name);
    if (!number || !in->anchors.data)
        return refuse(in, line, "no value above has the anchor &%.60s", name);
    measured copy = ((const measured *)in->anchors.data)[json_integer_value(number)];
    copy.node.line = line;
    in->repeated += copy.size;
    if (in->repeated > MOST_REPEATED)
        return refuse(in, line, "aliases repeat more than %d MiB", MOST_REPEATED >> 20);
    LS_TRY(check_depth(in, line, copy.height));
    return place(in, copy, NULL);
}

static ls_status begin(builder *in, size_t line, ls_yaml_kind kind, const yaml_char_t *anchor,
                       const yaml_char_t *tag)
{
    LS_TRY(check_tag(in, line, tag, kind == LS_YAML_MAP ? YAML_MAP_TAG : YAML_SEQ_TAG));
    LS_TRY(check_depth(in, line, 1));
    open_node *node = &in->open[in->depth++];
    *node =
        (open_node){.whole = {.node = {.kind = kind, .line = line}, .size = NODE_COST, .height = 1},
                    .lines = json_object()};
    if (anchor) node->anchor = ls_arena_format(in->arena, "%s", (const char *)anchor);
    return node->lines ? ls_arena_check(in->arena, in->err) : ls_fail_memory(in->err);
}

static void drop_innermost(builder *in)
{
    open_node *node = &in->open[--in->depth];
    ls_buffer_release(&node->children);
    ls_buffer_release(&node->merged);
    json_decref(node->lines);
}

static ls_status end(builder *in)
{
    open_node *node = &in->open[in->depth - 1];
    const ls_yaml *merged = node->merged.data;
    for (size_t i = 0; i < node->merged.size / sizeof *merged; i++)
        if (!json_object_get(node->lines, merged[i].key)) LS_TRY(add_child(in, node, merged[i]));
    measured done = node->whole;
    const char *anchor = node->anchor;
    done.node.count = node->children.size / sizeof(ls_yaml);
    ls_yaml *children = LS_NEW(in->arena, ls_yaml, done.node.count);
    LS_TRY(ls_arena_check(in->arena, in->err));
    if (done.node.count > 0) memcpy(children, node->children.data, node->children.size);
    done.node.children = children;
    drop_innermost(in);
    return place(in, done, anchor);
}

static ls_status take(builder *in, const yaml_event_t *event)
{
    const size_t line = event->start_mark.line + 1;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        return in->documents++ == 0 ? LS_OK : refuse(in, line, "a second document starts here");
    case YAML_SCALAR_EVENT: return add_scalar(in, line, event);
    case YAML_ALIAS_EVENT: return add_alias(in, line, (const char *)event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT:
        return begin(in, line, LS_YAML_LIST, event->data.sequence_start.anchor,
                     event->data.sequence_start.tag);
    case YAML_MAPPING_START_EVENT:
        return begin(in, line, LS_YAML_MAP, event->data.mapping_start.anchor,
                     event->data.mapping_start.tag);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT: return end(in);
    default: return LS_OK;
    }
}

static ls_status refuse_syntax(const builder *in, const yaml_parser_t *parser,
                               const ls_buffer *text)
{
    if (!parser->problem) return ls_fail_memory(in->err);
    size_t line = parser->problem_mark.line + 1;
    /* Bytes that are not text have only an offset. */
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
        line += i < text->size && ((const char *)text->data)[i] == '\n';
    const ls_status status = refuse(in, line, "this is not YAML: %s", parser->problem);
    if (parser->context)
        ls_error_append(in->err, " %s that starts on line %zu", parser->context,
                        parser->context_mark.line + 1);
    return status;
}

static ls_status parse(builder *in, const ls_buffer *text)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return ls_fail_memory(in->err);
    yaml_parser_set_input_string(&parser, text->data, text->size);
    ls_status status = LS_OK;
    for (bool ended = false; status == LS_OK && !ended;) {
        yaml_event_t event;
        status = yaml_parser_parse(&parser, &event) ? take(in, &event)
                                                    : refuse_syntax(in, &parser, text);
        ended = event.type == YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return status;
}

static ls_status read_text(const char *path, ls_buffer *text, ls_error *err)
{
    LS_TRY(ls_require_local(path, err));
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return ls_system_error(err, "open", path);
    ls_status status = LS_OK;
    for (size_t got = READ_SIZE; status == LS_OK && got == READ_SIZE; text->size += got) {
        got = 0;
        if (text->size >= MOST_BYTES)
            status = ls_refuse(err, "{file:%s} is larger than %d MiB", path, MOST_BYTES >> 20);
        else if (!ls_buffer_reserve(text, READ_SIZE))
            status = ls_fail_memory(err);
        else
            status =
                ls_file_read(file, path, (char *)text->data + text->size, READ_SIZE, &got, err);
    }
    (void)close(file);
    return status;
}

static unsigned escaped_unit(const unsigned char *at)
{
    const char digits[] = {(char)at[2], (char)at[3], (char)at[4], (char)at[5], 0};
    return (unsigned)strtoul(digits, NULL, 16);
}

/* The length of the character or escape at `at`, in valid JSON. Gives its code if libyaml would
 * refuse it or take it for a line break, and otherwise 0. */
static size_t next_character(const unsigned char *at, unsigned *code)
{
    *code = 0;
    if (at[0] == '\\') {
        if (at[1] != 'u' || escaped_unit(at) >> 10 != 0xd800 >> 10) return 2;
        *code = 0x10000 + ((escaped_unit(at) & 0x3ff) << 10 | (escaped_unit(at + 6) & 0x3ff));
        return 12;
    }
    const size_t length = 1U + (at[0] >= 0xc0) + (at[0] >= 0xe0) + (at[0] >= 0xf0);
    if (at[0] < 0x7f) return 1;
    *code = length == 1 ? at[0] : at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        *code = *code << 6 | (at[i] & 0x3fU);
    return length;
}

/* libyaml reads YAML 1.1, which lacks a few things of JSON: pairs of surrogates, some bare
 * characters, and tabs anywhere. This spells them otherwise, on the same lines. */
static ls_status respell_json(ls_buffer *text, ls_error *err)
{
    json_t *tree = json_loadb(text->data, text->size, JSON_DECODE_INT_AS_REAL, NULL);
    if (!tree) return LS_OK;
    json_decref(tree);
    ls_buffer out = {0};
    bool whole = true;
    for (size_t at = 0, length = 0; whole && at < text->size; at += length) {
        const unsigned char *next = (const unsigned char *)text->data + at;
        unsigned code = 0;
        char escape[16];
        length = next_character(next, &code);
        if (code == 0) {
            whole = ls_buffer_append(&out, *next == '\t' ? (const void *)" " : next, length);
        } else {
            (void)snprintf(escape, sizeof escape, "\\U%08x", code);
            whole = ls_buffer_append(&out, escape, strlen(escape));
        }
    }
    ls_buffer_release(text);
    *text = out;
    return whole ? LS_OK : ls_fail_memory(err);
}

ls_status ls_yaml_read(const char *path, ls_arena *arena, ls_yaml *root, ls_error *err)
{
    *root = (ls_yaml){.kind = LS_YAML_MAP, .line = 1};
    ls_buffer text = {0};
    builder in = {
        .path = path, .arena = arena, .root = root, .anchor_numbers = json_object(), .err = err};
    ls_status status = in.anchor_numbers ? read_text(path, &text, err) : ls_fail_memory(err);
    if (status == LS_OK) status = respell_json(&text, err);
    if (status == LS_OK) status = parse(&in, &text);
    while (in.depth > 0)
        drop_innermost(&in);
    json_decref(in.anchor_numbers);
    ls_buffer_release(&in.anchors);
    ls_buffer_release(&text);
    return status;
}
