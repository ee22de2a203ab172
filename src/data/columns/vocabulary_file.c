#include "data/columns/vocabulary_file.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/os/file.h"
#include "base/text/text.h"
#include "data/columns/column_json.h"

static ls_status add_line(const char *path, ls_text line, json_t *words, ls_error *err)
{
    const size_t number = json_array_size(words) + 1;
    if (number == 1 && strncmp(line.bytes, "\ufeff", 3) == 0)
        line = (ls_text){line.bytes + 3, line.length - 3};
    while (line.length > 0 &&
           (line.bytes[line.length - 1] == '\n' || line.bytes[line.length - 1] == '\r'))
        line.length--;
    line = ls_text_trim(line);
    if (line.length == 0)
        return ls_refuse_column(err, "{file:%s}, line {line:%zu} is blank; remove it", path,
                                number);
    if (ls_utf8_valid_length(line.bytes, line.length) < line.length ||
        memchr(line.bytes, 0, line.length))
        return ls_refuse_column(err, "{file:%s}, line {line:%zu} is not UTF-8 text", path, number);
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
    if (!path) return ls_refuse_column(err, "'vocabulary_file' must be a path");
    if (json_object_get(column, "vocabulary"))
        return ls_refuse_column(err, "give 'vocabulary' or 'vocabulary_file', not both");
    size_t size = INT32_MAX;
    LS_TRY(ls_column_count(column, "vocabulary_size", 1, INT32_MAX, &size, err));
    json_t *words = json_array();
    if (json_object_set_new(column, "vocabulary", words) != 0) return ls_fail_memory(err);
    LS_TRY(read_words(path, size, words, err));
    if (json_array_size(words) < (sized ? size : 1))
        return ls_refuse_column(err, "%s has %zu lines, and the vocabulary needs %zu", path,
                                json_array_size(words), sized ? size : 1);
    (void)json_object_del(column, "vocabulary_file");
    (void)json_object_del(column, "vocabulary_size");
    return LS_OK;
}
