#include "data/columns/declared.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "base/text/text.h"
#include "data/columns/column_json.h"
#include "data/values/typed_text.h"

static const char *const type_names[] = {"float",      "int64",      "string",
                                         "float_list", "int64_list", "string_list"};
enum { SCALAR_TYPES = 3 };

ls_status ls_check_declared(const ls_data_options *options, ls_error *err)
{
    json_t *inputs = options->inputs;
    for (void *each = json_object_iter(inputs); each; each = json_object_iter_next(inputs, each)) {
        const char *key = json_object_iter_key(each), *type = ls_json_text(inputs, key);
        if (ls_declared_for(options, key).type != LS_UNDECLARED) continue;
        ls_error_set(err, LS_INVALID_ARGUMENT, "--inputs gives '{column:%s}' the unknown type '%s'",
                     key, type ? type : "");
        ls_error_suggest(err, type, type_names, LS_COUNT(type_names));
        return LS_INVALID_ARGUMENT;
    }
    return LS_OK;
}

ls_declared ls_declared_for(const ls_data_options *options, const char *column)
{
    const json_t *inputs = options->inputs;
    for (size_t i = 0; i < LS_COUNT(type_names); i++)
        if (ls_json_text_is(inputs, column, type_names[i]))
            return (ls_declared){.type = (ls_value_type)(LS_FLOATS + i % SCALAR_TYPES),
                                 .is_list = i >= SCALAR_TYPES};
    return (ls_declared){.may_be_list = !inputs && options->list_separator};
}

static ls_status add_default(json_t *column, const char *key, const char *text, ls_error *err)
{
    if (json_object_get(column, key) || json_object_set_new(column, key, json_string(text)) == 0)
        return LS_OK;
    return ls_fail_memory(err);
}

static ls_status complete_leaf(const ls_data_options *options, json_t *column, ls_column_type type,
                               ls_error *err)
{
    const char *key = ls_json_text(column, "key");
    if (!key) return LS_OK;
    const ls_declared declared = ls_declared_for(options, key);
    const bool takes_numbers = type <= LS_BUCKETIZED_COLUMN, has_dtype = type > LS_IDENTITY_COLUMN;
    const char *dtype = declared.type == LS_INTEGERS ? "int64" : "string";
    if (declared.type == (has_dtype ? LS_FLOATS : LS_STRINGS) &&
        !json_object_get(column, "date_part"))
        return ls_refuse(err,
                         "--inputs says that '{column:%s}' holds %s, which a %s column cannot take",
                         key, has_dtype ? "floats" : "text", ls_column_type_name(type));
    if (has_dtype && declared.type != LS_UNDECLARED) {
        LS_TRY(add_default(column, "dtype", dtype, err));
        if (!ls_json_text_is(column, "dtype", dtype))
            return ls_refuse(err, "--inputs says that '{column:%s}' is %s, and 'dtype' differs",
                             key, dtype);
    }
    const bool splits = declared.is_list || (declared.may_be_list &&
                                             (!takes_numbers || json_object_get(column, "shape")));
    if (splits && !json_object_get(column, "split"))
        LS_TRY(add_default(column, "separator", ls_list_separator(options), err));
    return type == LS_VOCABULARY_COLUMN ? ls_inline_vocabulary(column, err) : LS_OK;
}

/* Completes the column itself, and adds those inside it to `waiting`. */
static ls_status complete_one(const ls_data_options *options, json_t *column, json_t *waiting,
                              ls_error *err)
{
    ls_column_type type = LS_RAW_COLUMN;
    LS_TRY(ls_column_type_of(column, &type, err));
    json_t *inner = json_object_get(column, type == LS_CROSSED_COLUMN ? "keys" : "of");
    for (size_t i = 0; type == LS_CROSSED_COLUMN && i < json_array_size(inner); i++) {
        json_t *key = json_array_get(inner, i);
        if (json_is_string(key) &&
            json_array_set_new(inner, i, json_pack("{ss sO}", "type", "raw", "key", key)) != 0)
            return ls_fail_memory(err);
    }
    if (inner &&
        (json_is_array(inner) ? json_array_extend : json_array_append)(waiting, inner) != 0)
        return ls_fail_memory(err);
    return complete_leaf(options, column, type, err);
}

ls_status ls_complete_columns(const ls_data_options *options, const char *name, json_t *columns,
                              ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < json_array_size(columns); i++) {
        json_t *waiting = json_pack("[O]", json_array_get(columns, i));
        if (!waiting) return ls_fail_memory(err);
        for (size_t next = 0; status == LS_OK && next < json_array_size(waiting); next++)
            status = complete_one(options, json_array_get(waiting, next), waiting, err);
        json_decref(waiting);
        if (status != LS_OK) ls_error_prefix(err, "--%s, column {item:%zu}", name, i + 1);
    }
    return status;
}

static ls_status add_line(const char *path, ls_text line, json_t *words, ls_error *err)
{
    const size_t number = json_array_size(words) + 1;
    if (number == 1) (void)ls_take_prefix(&line, "\ufeff");
    while (line.length > 0 &&
           (line.bytes[line.length - 1] == '\n' || line.bytes[line.length - 1] == '\r'))
        line.length--;
    line = ls_text_trim(line);
    if (line.length == 0)
        return ls_refuse(err, "{file:%s}, line {line:%zu} is blank; remove it", path, number);
    if (!ls_is_clean_text(line))
        return ls_refuse(err, "{file:%s}, line {line:%zu} is not UTF-8 text", path, number);
    if (json_array_append_new(words, json_stringn_nocheck(line.bytes, line.length)) == 0)
        return LS_OK;
    return ls_fail_memory(err);
}

static ls_status read_words(const char *path, size_t most, json_t *words, ls_error *err)
{
    LS_TRY(ls_require_local(path, err));
    FILE *file = fopen(path, "re");
    if (!file) return ls_system_error(err, "open", path);
    char *line = NULL;
    size_t room = 0;
    ls_status status = LS_OK;
    while (status == LS_OK && json_array_size(words) < most) {
        const ssize_t length = getline(&line, &room, file);
        if (length < 0) {
            if (!feof(file)) status = ls_system_error(err, "read", path);
            break;
        }
        status = add_line(path, (ls_text){line, (size_t)length}, words, err);
    }
    free(line);
    (void)fclose(file);
    return status;
}

ls_status ls_inline_vocabulary(json_t *column, ls_error *err)
{
    const char *path = ls_json_text(column, "vocabulary_file");
    const bool sized = json_object_get(column, "vocabulary_size") != NULL;
    if (!json_object_get(column, "vocabulary_file") && !sized) return LS_OK;
    if (!path) return ls_refuse(err, "'vocabulary_file' must be a path");
    if (json_object_get(column, "vocabulary"))
        return ls_refuse(err, "give 'vocabulary' or 'vocabulary_file', not both");
    size_t size = INT32_MAX;
    LS_TRY(ls_column_count(column, "vocabulary_size", 1, INT32_MAX, &size, err));
    json_t *words = json_array();
    if (json_object_set_new(column, "vocabulary", words) != 0) return ls_fail_memory(err);
    LS_TRY(read_words(path, size, words, err));
    if (json_array_size(words) < (sized ? size : 1))
        return ls_refuse(err, "{file:%s} has %zu lines, and the vocabulary needs %zu", path,
                         json_array_size(words), sized ? size : 1);
    (void)json_object_del(column, "vocabulary_file");
    (void)json_object_del(column, "vocabulary_size");
    return LS_OK;
}
