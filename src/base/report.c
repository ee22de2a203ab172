#include "base/json.h"
#include "base/numbers.h"

/* Jansson's readers are not all marked const. */
static json_t *tree_of(const ls_report *report)
{
    union {
        const ls_report *report;
        json_t *tree;
    } same = {report};
    return same.tree;
}

ls_status ls_report_give(json_t *tree, ls_report **out, ls_error *err)
{
    if (!tree) return ls_fail_memory(err);
    if (out)
        *out = (ls_report *)tree;
    else
        json_decref(tree);
    return LS_OK;
}

const ls_report *ls_report_get(const ls_report *report, const char *key)
{
    return ls_report_view(json_object_get(tree_of(report), key));
}

size_t ls_report_count(const ls_report *report)
{
    return json_array_size(tree_of(report)) + json_object_size(tree_of(report));
}

const char *ls_report_key_at(const ls_report *report, size_t index)
{
    void *member = json_object_iter(tree_of(report));
    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(tree_of(report), member);
    return json_object_iter_key(member);
}

const ls_report *ls_report_at(const ls_report *report, size_t index)
{
    const json_t *tree = tree_of(report);
    if (json_is_array(tree)) return ls_report_view(json_array_get(tree, index));
    return ls_report_get(report, ls_report_key_at(report, index));
}

double ls_report_number(const ls_report *report, const char *key)
{
    const json_t *value = tree_of(key ? ls_report_get(report, key) : report);
    if (json_is_boolean(value)) return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : (double)NAN;
}

const char *ls_report_text(const ls_report *report, const char *key)
{
    return json_string_value(tree_of(key ? ls_report_get(report, key) : report));
}

typedef struct sink {
    char *buffer;
    size_t room, length;
} sink;

static int write_to_sink(const char *bytes, size_t size, void *context)
{
    sink *to = context;
    if (to->length < to->room)
        memcpy(to->buffer + to->length, bytes, ls_min(size, to->room - to->length));
    to->length += size;
    return 0;
}

size_t ls_report_json(const ls_report *report, char *buffer, size_t size)
{
    sink to = {.buffer = buffer, .room = buffer && size > 0 ? size - 1 : 0, .length = 0};
    if (json_dump_callback(tree_of(report), write_to_sink, &to, JSON_ENCODE_ANY) != 0)
        to.length = 0;
    if (buffer && size > 0) buffer[ls_min(to.length, to.room)] = '\0';
    return to.length;
}

void ls_report_destroy(ls_report *report)
{
    json_decref(tree_of(report));
}
