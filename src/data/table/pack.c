#include "data/table/pack.h"
#include "data/values/typed_text.h"

enum { UNNAMED = 1, NOMINAL = 2 };

void ls_frame_pack(const ls_table *table, ls_writer *writer)
{
    ls_write_word(writer, table->rows);
    ls_write_word(writer, table->from_idx);
    const ls_row_origin *origins = table->origins.data;
    const size_t count = table->origins.size / sizeof *origins;
    ls_write_word(writer, count);
    for (size_t i = 0; i < count; i++) {
        const bool new_file = origins[i].file && (i == 0 || origins[i].file != origins[i - 1].file);
        ls_write_text(writer, ls_text_of(new_file ? origins[i].file : ""));
        ls_write_word(writer, origins[i].row);
        ls_write_word(writer, origins[i].line);
        ls_write_word(writer, origins[i].decimal);
        ls_write_word(writer, origins[i].rows_before);
    }
    ls_write_word(writer, table->headerless);
    ls_write_word(writer, table->skipped_rows);
    ls_write_text(writer, ls_text_of(table->first_skipped ? table->first_skipped : ""));
}

bool ls_frame_unpack(ls_reader *reader, ls_table *table)
{
    table->rows = ls_read_word(reader, LS_MOST_ROWS);
    table->from_idx = ls_read_word(reader, 1);
    ls_row_origin origin = {0};
    for (size_t left = ls_read_word(reader, SIZE_MAX); left > 0 && !reader->failed; left--) {
        const ls_text file = ls_read_text(reader);
        const size_t row = ls_read_word(reader, table->rows);
        reader->failed |= row < origin.row;
        if (file.length > 0) origin.file = ls_arena_text(&table->arena, file.bytes, file.length);
        origin.row = row;
        origin.line = ls_read_word(reader, SIZE_MAX);
        origin.decimal = (ls_decimal)ls_read_word(reader, LS_DECIMAL_UNKNOWN);
        origin.rows_before = ls_read_word(reader, SIZE_MAX);
        if (!ls_buffer_append(&table->origins, &origin, sizeof origin)) return false;
    }
    table->headerless = ls_read_word(reader, 1);
    table->skipped_rows = ls_read_word(reader, SIZE_MAX);
    const ls_text reason = ls_read_text(reader);
    if (table->skipped_rows > 0)
        table->first_skipped = ls_arena_text(&table->arena, reason.bytes, reason.length);
    return !table->arena.failed;
}

static void pack_words(const ls_dictionary *words, ls_writer *writer)
{
    ls_write_word(writer, ls_dictionary_size(words));
    ls_write_word(writer, words->text_size);
    char *to = ls_write_space(writer, words->text_size);
    for (size_t i = 0; to && i < ls_dictionary_size(words); i++) {
        const ls_text word = ls_dictionary_at(words, i);
        to = mempcpy(to, word.bytes, word.length + 1);
    }
}

void ls_column_pack(const ls_column *column, ls_writer *writer)
{
    ls_write_text(writer, ls_text_of(column->name));
    ls_write_word(writer, column->type);
    ls_write_word(writer, column->width);
    ls_write_word(writer, (column->unnamed ? UNNAMED : 0U) | (column->nominal ? NOMINAL : 0U));
    ls_write_text(writer, ls_text_of(column->joined_by ? column->joined_by : ""));
    ls_write_text(writer, ls_text_of(column->unreadable ? column->unreadable : ""));
    ls_write_bytes(writer, column->cells.data, column->cells.size);
    ls_write_word(writer, column->spellings.size);
    ls_write_bytes(writer, column->spellings.data, column->spellings.size);
    pack_words(&column->words, writer);
}

void ls_table_pack(const ls_table *table, ls_writer *writer)
{
    ls_frame_pack(table, writer);
    ls_write_word(writer, ls_table_column_count(table));
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        ls_column_pack(ls_table_column_at(table, i), writer);
}

static ls_text read_name(ls_reader *reader)
{
    const ls_text text = ls_read_text(reader);
    reader->failed |= !ls_is_clean_text(text);
    return text;
}

static const char *read_note(ls_reader *reader, ls_arena *arena)
{
    const ls_text text = read_name(reader);
    return text.length > 0 ? ls_arena_text(arena, text.bytes, text.length) : NULL;
}

static bool unpack_words(ls_reader *reader, ls_column *column)
{
    const size_t count = ls_read_word(reader, INT32_MAX), size = ls_read_word(reader, SIZE_MAX);
    const ls_text text = {ls_read_bytes(reader, size, 1), size};
    reader->failed =
        reader->failed || count > size || ls_utf8_valid_length(text.bytes, size) < size;
    if (reader->failed) return true;
    if (!ls_dictionary_list(&column->words, text, count)) return false;
    uint32_t last = 0; /* counting from -1 */
    const uint32_t *cells = column->cells.data;
    for (size_t i = 0; column->type == LS_CELL_WORD && i < column->cells.size / sizeof *cells; i++)
        last = cells[i] + 1 > last ? cells[i] + 1 : last;
    reader->failed = last > ls_dictionary_size(&column->words) || column->words.text_size != size;
    return true;
}

bool ls_column_unpack(ls_reader *reader, ls_table *table)
{
    const ls_text name = read_name(reader);
    const ls_cell_type type = (ls_cell_type)ls_read_word(reader, LS_CELL_TEXT);
    const size_t width = ls_read_word(reader, 1 << 24), cell_count = table->rows * width;
    const uint64_t flags = ls_read_word(reader, UNNAMED | NOMINAL);
    const char *joined_by = read_note(reader, &table->arena);
    const char *unreadable = read_note(reader, &table->arena);
    const void *cells = ls_read_bytes(reader, cell_count, ls_cell_size(type));
    const size_t spelt = ls_read_word(reader, SIZE_MAX);
    const void *spellings = ls_read_bytes(reader, spelt, 1);
    reader->failed |= width == 0 || ls_dictionary_find(&table->names, name) >= 0;
    if (reader->failed) return true;

    ls_column *column = ls_table_add_column(table, name, type, width);
    if (!column) return false;
    column->unnamed = flags & UNNAMED;
    column->nominal = flags & NOMINAL;
    column->joined_by = joined_by;
    column->unreadable = unreadable;
    return ls_buffer_append(&column->cells, cells, cell_count * ls_cell_size(type)) &&
           ls_buffer_append(&column->spellings, spellings, spelt) && unpack_words(reader, column);
}

bool ls_table_unpack(ls_reader *reader, ls_table *table)
{
    if (!ls_frame_unpack(reader, table)) return false;
    const size_t count = ls_read_word(reader, LS_MOST_COLUMNS);
    for (size_t i = 0; i < count && !reader->failed; i++)
        if (!ls_column_unpack(reader, table)) return false;
    return true;
}
