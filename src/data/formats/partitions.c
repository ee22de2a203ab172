#include "data/formats/partitions.h"

#include <limits.h>

#include "data/values/typed_text.h"

typedef struct directory {
    ls_text key, value; /* still escaped */
} directory;

/* Moves `*path` past its next KEY=VALUE directory. */
static bool next_directory(const char **path, directory *out)
{
    for (const char *slash = NULL; (slash = strchr(*path, '/'));) {
        const char *name = *path, *equals = memchr(name, '=', (size_t)(slash - name));
        *path = slash + 1;
        if (!equals || equals == name || slash - name > NAME_MAX) continue;
        *out = (directory){.key = {name, (size_t)(equals - name)},
                           .value = {equals + 1, (size_t)(slash - equals - 1)}};
        return true;
    }
    return false;
}

static ls_text decode_percents(ls_text text, char room[NAME_MAX])
{
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        const char *at = text.bytes + i;
        const int32_t byte =
            *at == '%' && i + 2 < text.length ? ls_parse_hex((ls_text){at + 1, 2}) : -1;
        room[length++] = (char)(byte < 0 ? *at : byte);
        i += byte < 0 ? 0 : 2;
    }
    return (ls_text){room, length};
}

/* The deepest directory counts. */
static bool find_value(const char *path, ls_text key, ls_text *value)
{
    bool found = false;
    char room[NAME_MAX];
    for (directory each; next_directory(&path, &each);) {
        if (!ls_text_equal(decode_percents(each.key, room), key)) continue;
        *value = each.value;
        found = true;
    }
    return found;
}

bool ls_path_has_partition(const char *path, const char *key)
{
    ls_text value;
    return find_value(path, ls_text_of(key), &value);
}

/* Gives -1 for a missing value. */
static bool add_value(ls_partitions *partitions, const char *path, ls_column *column, int32_t *word)
{
    ls_text value = {0};
    *word = -1;
    if (!find_value(path, ls_text_of(column->name), &value) || value.length == 0 ||
        ls_text_equal(value, ls_text_of("__HIVE_DEFAULT_PARTITION__")))
        return true;
    char room[NAME_MAX];
    ls_buffer *text = &partitions->decoded;
    text->size = 0;
    if (!ls_append_escaped(text, decode_percents(value, room))) return false;
    *word = ls_dictionary_add(&column->words, (ls_text){text->data, text->size});
    return *word >= 0;
}

static bool add_column(ls_partitions *partitions, ls_text key, ls_table *table)
{
    ls_column *column = ls_table_add_column(table, key, LS_CELL_WORD, 1);
    if (!column || !ls_buffer_reserve(&column->cells, table->rows * sizeof(int32_t))) return false;
    for (size_t row = 0; row < table->rows;) {
        int32_t word = -1;
        if (!add_value(partitions, ls_table_origin(table, row).file, column, &word)) return false;
        for (const size_t end = ls_table_file_end(table, row); row < end; row++)
            (void)ls_buffer_append(&column->cells, &word, sizeof word);
    }
    return true;
}

ls_status ls_partitions_add(ls_partitions *partitions, ls_table *table, ls_error *err)
{
    for (size_t i = 0; i < ls_dictionary_size(&partitions->keys); i++) {
        const ls_text key = ls_dictionary_at(&partitions->keys, i);
        if (!ls_table_find_exact(table, key.bytes) && !add_column(partitions, key, table))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

/* The sink may leave out a row of totals, and the reader's table must count that. */
static ls_status pass_with_partitions(void *context, ls_table *chunk, ls_error *err)
{
    ls_partitions *partitions = context;
    ls_table whole = {.missing = chunk->missing, .first_row = chunk->first_row};
    ls_status status = ls_table_borrow(chunk, NULL, &whole)
                           ? ls_partitions_add(partitions, &whole, err)
                           : ls_fail_memory(err);
    if (status == LS_OK) status = partitions->next->take(partitions->next->context, &whole, err);
    if (status == LS_OK)
        status = ls_table_count_skipped(chunk, whole.skipped_rows - chunk->skipped_rows,
                                        whole.first_skipped, err);
    chunk->rows = whole.rows;
    ls_table_release(&whole);
    return status;
}

ls_status ls_partitions_note(ls_partitions *partitions, const char *path, ls_table *table,
                             ls_error *err)
{
    char room[NAME_MAX];
    for (directory each; next_directory(&path, &each);) {
        const ls_text key = decode_percents(each.key, room);
        if (ls_is_clean_text(key) && ls_dictionary_add(&partitions->keys, key) < 0)
            return ls_fail_memory(err);
    }
    if (ls_dictionary_size(&partitions->keys) == 0 || !table->sink || partitions->next)
        return LS_OK;
    partitions->next = table->sink;
    partitions->adder = *table->sink;
    partitions->adder.take = pass_with_partitions;
    partitions->adder.context = partitions;
    table->sink = &partitions->adder;
    return LS_OK;
}

void ls_partitions_release(ls_partitions *partitions, ls_table *table)
{
    if (partitions->next) table->sink = partitions->next;
    ls_dictionary_release(&partitions->keys);
    ls_buffer_release(&partitions->decoded);
}
