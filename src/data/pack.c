#include "data/pack.h"

static const size_t cell_sizes[] = {
    [LS_CELL_BYTE] = 1, [LS_CELL_FLOAT] = 4, [LS_CELL_DOUBLE] = 8, [LS_CELL_WORD] = 4};

static void pack_origins(const ls_table *table, ls_writer *writer)
{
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

static bool unpack_origins(ls_reader *reader, ls_table *table)
{
    ls_row_origin origin = {"the data"};
    for (size_t left = ls_read_word(reader, SIZE_MAX); left > 0 && !reader->failed; left--) {
        const ls_text file = ls_read_text(reader);
        const size_t row = ls_read_word(reader, table->rows);
        reader->failed |= row < origin.row;
        if (file.length > 0) origin.file = ls_arena_text(&table->arena, file.bytes, file.length);
        origin.row = row;
        origin.line = ls_read_word(reader, SIZE_MAX);
        origin.decimal = (ls_decimal)ls_read_word(reader, LS_DECIMAL_UNKNOWN);
        origin.rows_before = ls_read_word(reader, SIZE_MAX);
        if (!origin.file || !ls_buffer_append(&table->origins, &origin, sizeof origin))
            return false;
    }
    table->headerless = ls_read_word(reader, 1);
    table->skipped_rows = ls_read_word(reader, SIZE_MAX);
    const ls_text reason = ls_read_text(reader);
    if (table->skipped_rows > 0)
        table->first_skipped = ls_arena_text(&table->arena, reason.bytes, reason.length);
    return !table->arena.failed;
}

void ls_table_pack(const ls_table *table, ls_writer *writer)
{
    ls_write_word(writer, table->rows);
    ls_write_word(writer, table->from_idx);
    ls_write_word(writer, ls_table_column_count(table));
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        ls_write_text(writer, ls_text_of(column->name));
        ls_write_word(writer, column->type);
        ls_write_word(writer, column->width);
        ls_write_word(writer, column->unnamed);
        ls_write_text(writer, ls_text_of(column->joined_by ? column->joined_by : ""));
        ls_write_text(writer, ls_text_of(column->unreadable ? column->unreadable : ""));
        ls_write_bytes(writer, column->cells.data, column->cells.size);
        ls_write_word(writer, ls_dictionary_size(&column->words));
        for (size_t word = 0; word < ls_dictionary_size(&column->words); word++)
            ls_write_text(writer, ls_dictionary_at(&column->words, word));
    }
    pack_origins(table, writer);
}

static ls_text read_name(ls_reader *reader)
{
    const ls_text text = ls_read_text(reader);
    reader->failed |= ls_utf8_valid_length(text.bytes, text.length) < text.length ||
                      memchr(text.bytes, 0, text.length);
    return text;
}

static const char *read_note(ls_reader *reader, ls_arena *arena)
{
    const ls_text text = read_name(reader);
    return text.length > 0 ? ls_arena_text(arena, text.bytes, text.length) : NULL;
}

static bool unpack_column(ls_reader *reader, ls_table *table)
{
    const ls_text name = read_name(reader);
    const ls_cell_type type = (ls_cell_type)ls_read_word(reader, LS_CELL_WORD);
    const size_t width = ls_read_word(reader, 1 << 24), cell_count = table->rows * width;
    const bool unnamed = ls_read_word(reader, 1);
    const char *joined_by = read_note(reader, &table->arena);
    const char *unreadable = read_note(reader, &table->arena);
    const void *cells = ls_read_bytes(reader, cell_count, cell_sizes[type]);
    reader->failed |= width == 0 || ls_dictionary_find(&table->names, name) >= 0;
    if (reader->failed) return true;

    ls_column *column = ls_table_add_column(table, name, type, width);
    if (!column || !ls_buffer_append(&column->cells, cells, cell_count * cell_sizes[type]))
        return false;
    column->unnamed = unnamed;
    column->joined_by = joined_by;
    column->unreadable = unreadable;
    const size_t word_count = ls_read_word(reader, INT32_MAX);
    for (size_t i = 0; i < word_count && !reader->failed; i++) {
        const int32_t word = ls_dictionary_add(&column->words, read_name(reader));
        if (word < 0) return false;
        reader->failed |= (size_t)word != i;
    }
    for (size_t cell = 0; type == LS_CELL_WORD && cell < cell_count; cell++)
        reader->failed |= (size_t)ls_word_at(column, cell) + 1 > word_count;
    return true;
}

bool ls_table_unpack(ls_reader *reader, ls_table *table)
{
    table->rows = ls_read_word(reader, LS_MOST_ROWS);
    table->from_idx = ls_read_word(reader, 1);
    const size_t count = ls_read_word(reader, LS_MOST_COLUMNS);
    for (size_t i = 0; i < count && !reader->failed; i++)
        if (!unpack_column(reader, table)) return false;
    return unpack_origins(reader, table);
}
