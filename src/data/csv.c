/* Reads a CSV file with a header in one pass. Cells are kept as numbered words, which loses
 * nothing. A column that starts with very many distinct numbers is kept as plain text instead,
 * which spares it a huge dictionary and still lets a later word make it categorical. */
#include <stdio.h>

#include "data/convert.h"
#include "data/csv_records.h"
#include "data/readers.h"

enum { NUMERIC_FROM_WORDS = 4096 };

typedef struct reader {
    ls_csv csv;
    ls_text_filter filter;
    ls_table *table;
    ls_column **columns; /* by field */
    size_t column_count;
    ls_dictionary header;
    ls_dictionary written; /* the names that the file itself gives */
} reader;

/* What is wrong with the text, or NULL. */
static const char *fault_in(ls_text text)
{
    if (memchr(text.bytes, 0, text.length))
        return "holds a NUL byte, so the file is damaged, binary or UTF-16";
    return ls_utf8_valid_length(text.bytes, text.length) == text.length ? NULL
                                                                        : "is not UTF-8 text";
}

static bool is_blank_line(const ls_csv *csv)
{
    return ls_csv_field_count(csv) == 1 && ls_text_trim(ls_csv_field(csv, 0)).length == 0;
}

static ls_status add_header_field(reader *in, size_t index, bool first_file, ls_error *err)
{
    const char *file = in->csv.stream->name;
    char invented[48];
    (void)snprintf(invented, sizeof invented, "c%zu", index);
    for (size_t n = 1; ls_dictionary_find(&in->written, ls_text_of(invented)) >= 0; n++)
        (void)snprintf(invented, sizeof invented, "c%zu_%zu", index, n);
    ls_text name = ls_text_trim(ls_csv_field(&in->csv, index));
    const bool unnamed = name.length == 0;
    if (unnamed) name = ls_text_of(invented);
    const char *fault = fault_in(name);
    if (fault)
        return ls_fail(
            err, LS_BAD_DATA,
            "%s, line %zu, column %zu: the header %s; lockstep reads CSV in UTF-8, and IDX", file,
            in->csv.line, index + 1, fault);
    const int32_t earlier = ls_dictionary_add(&in->header, name);
    if (earlier < 0) return ls_fail_memory(err);
    if ((size_t)earlier != index)
        return ls_fail(err, LS_BAD_DATA,
                       "%s, line %zu: columns %d and %zu are both named '%.*s'; the first line "
                       "must be a header of distinct names",
                       file, in->csv.line, earlier + 1, index + 1, LS_QUOTED(name));
    if (first_file) {
        in->columns[index] = ls_table_add_column(in->table, name, LS_CELL_WORD, 1);
        if (!in->columns[index]) return ls_fail_memory(err);
        in->columns[index]->unnamed = unnamed;
        return LS_OK;
    }
    return ls_table_require(in->table, ls_dictionary_at(&in->header, index).bytes, file,
                            LS_BAD_DATA, &in->columns[index], err);
}

static ls_status read_header(reader *in, ls_error *err)
{
    const char *file = in->csv.stream->name;
    do
        LS_TRY(ls_csv_next(&in->csv, err));
    while (is_blank_line(&in->csv));
    in->column_count = ls_csv_field_count(&in->csv);
    if (in->column_count == 0) return ls_fail(err, LS_BAD_DATA, "%s is empty", file);

    const ls_text first = ls_csv_field(&in->csv, 0);
    for (const char *other = ";\t|"; in->column_count == 1 && *other; other++)
        if (memchr(first.bytes, *other, first.length))
            return ls_fail(err, LS_BAD_DATA,
                           "%s, line %zu: the header is divided by '%s'; save the file with commas",
                           file, in->csv.line,
                           *other == ';'   ? ";"
                           : *other == '|' ? "|"
                                           : "\\t");

    const bool first_file = ls_table_column_count(in->table) == 0;
    in->columns = LS_NEW(&in->table->arena, ls_column *, in->column_count);
    if (!in->columns || !ls_table_set_origin(in->table, file, in->csv.line + 1))
        return ls_fail_memory(err);
    for (size_t i = 0; i < in->column_count; i++)
        if (ls_dictionary_add(&in->written, ls_text_trim(ls_csv_field(&in->csv, i))) < 0)
            return ls_fail_memory(err);
    for (size_t i = 0; i < in->column_count; i++)
        LS_TRY(add_header_field(in, i, first_file, err));
    for (size_t i = 0; i < ls_table_column_count(in->table); i++) {
        const char *name = ls_table_column_at(in->table, i)->name;
        if (ls_dictionary_find(&in->header, ls_text_of(name)) < 0)
            return ls_fail(err, LS_BAD_DATA, "%s has no column '%s', which %s has", file, name,
                           ls_table_name(in->table));
    }
    return LS_OK;
}

static bool add_text(ls_buffer *cells, ls_text text)
{
    return ls_buffer_append(cells, text.bytes, text.length) && ls_buffer_append(cells, "", 1);
}

static ls_status store_as_text(const reader *in, ls_column *column, ls_error *err)
{
    if (in->filter.keeps_text(in->filter.context, column->name)) return LS_OK;
    double value = 0;
    for (size_t i = 0; i < NUMERIC_FROM_WORDS; i++)
        if (!ls_cell_number(in->table, ls_dictionary_at(&column->words, i), &value)) return LS_OK;
    ls_buffer text = {0};
    bool whole = true;
    for (size_t cell = 0; whole && cell < column->cells.size / sizeof(int32_t); cell++)
        whole = add_text(&text, ls_dictionary_at(&column->words, (size_t)ls_word_at(column, cell)));
    ls_buffer_release(&column->cells);
    ls_dictionary_release(&column->words);
    column->cells = text;
    column->type = LS_CELL_TEXT;
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status check_text(const ls_table *table, const ls_column *column, ls_text text,
                            ls_error *err)
{
    const char *fault = fault_in(text);
    if (!fault) return LS_OK;
    /* A message would show only what comes before a NUL. */
    if (memchr(text.bytes, 0, text.length))
        return ls_fail_cell(table, column, table->rows, err,
                            "the cell %s; save it again as CSV in UTF-8", fault);
    return ls_fail_cell(table, column, table->rows, err, "'%.*s' %s; save the file as UTF-8",
                        LS_QUOTED(text), fault);
}

static ls_status add_cell(const reader *in, ls_column *column, ls_text text, ls_error *err)
{
    if (column->type == LS_CELL_TEXT) {
        LS_TRY(check_text(in->table, column, text, err));
        return add_text(&column->cells, text) ? LS_OK : ls_fail_memory(err);
    }
    const size_t known = ls_dictionary_size(&column->words);
    const int32_t word = ls_dictionary_add(&column->words, text);
    if (word < 0 || !ls_buffer_append(&column->cells, &word, sizeof word))
        return ls_fail_memory(err);
    if ((size_t)word < known) return LS_OK;
    LS_TRY(check_text(in->table, column, text, err));
    return known + 1 == NUMERIC_FROM_WORDS ? store_as_text(in, column, err) : LS_OK;
}

static ls_status add_row(const reader *in, ls_error *err)
{
    const char *file = in->csv.stream->name;
    const size_t count = ls_csv_field_count(&in->csv), expected = in->column_count;
    if (count < expected)
        return ls_fail(
            err, LS_BAD_DATA,
            "%s, line %zu, column %zu ('%s'): the row ends after %zu of the header's %zu "
            "fields",
            file, in->csv.line, count + 1, in->columns[count]->name, count, expected);
    if (count > expected)
        return ls_fail(err, LS_BAD_DATA,
                       "%s, line %zu, column %zu: the row has %zu fields and the header %zu; the "
                       "header must come first, and a field that holds a comma needs quotes",
                       file, in->csv.line, expected + 1, count, expected);
    if (in->table->rows == LS_MOST_ROWS)
        return ls_fail(err, LS_BAD_DATA, "%s: more than %d rows", file, LS_MOST_ROWS);
    if (!ls_table_set_origin(in->table, file, in->csv.line)) return ls_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        LS_TRY(add_cell(in, in->columns[i], ls_csv_field(&in->csv, i), err));
    in->table->rows++;
    return LS_OK;
}

static ls_status read_file(reader *in, ls_error *err)
{
    if (ls_stream_starts_with(in->csv.stream, "\xef\xbb\xbf", 3))
        ls_stream_consume(in->csv.stream, 3);
    LS_TRY(read_header(in, err));
    for (;;) {
        LS_TRY(ls_csv_next(&in->csv, err));
        if (ls_csv_field_count(&in->csv) == 0) return LS_OK;
        /* In a file of one column, a blank line is a missing value. */
        if (in->column_count == 1 || !is_blank_line(&in->csv)) LS_TRY(add_row(in, err));
    }
}

ls_status ls_read_csv(ls_stream *stream, const ls_settings *settings, ls_text_filter filter,
                      ls_table *table, ls_error *err)
{
    (void)settings;
    reader in = {.csv = {.stream = stream}, .filter = filter, .table = table};
    const ls_status status = read_file(&in, err);
    ls_buffer_release(&in.csv.fields);
    ls_dictionary_release(&in.header);
    ls_dictionary_release(&in.written);
    return status;
}
