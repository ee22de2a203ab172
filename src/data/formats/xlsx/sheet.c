#include "data/formats/xlsx/sheet.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "data/formats/csv/records.h"
#include "data/formats/grid.h"

/* A cell that is merged downwards, as pandas merges the repeats in an index. */
typedef struct merged_range {
    uint32_t row, column, last_row; /* from 1 */
} merged_range;

enum { MOST_MERGES = 1 << 22 };

static const char merge_element[] = "mergeCell";

/* Most sheets have none, and a search of the bytes costs far less than parsing them. */
static ls_status may_have_merges(ls_archive *archive, ls_buffer *window, bool *found, ls_error *err)
{
    const ls_byte_source source = ls_archive_bytes(archive);
    for (bool ended = false; !ended && !*found;) {
        LS_TRY(source.read(source.context, window, &ended, err));
        *found = memmem(window->data, window->size, merge_element, strlen(merge_element)) != NULL;
        const size_t kept = ls_min(window->size, strlen(merge_element));
        memmove(window->data, (char *)window->data + window->size - kept, kept);
        window->size = kept;
    }
    return LS_OK;
}

/* Of a name such as B12. */
static bool parse_cell(ls_text name, size_t *row, size_t *column)
{
    size_t letters = 0;
    for (*column = 0; letters < ls_min(name.length, 3) && name.bytes[letters] >= 'A'; letters++)
        *column = 26 * *column + (size_t)(name.bytes[letters] - 'A' + 1);
    return ls_parse_count((ls_text){name.bytes + letters, name.length - letters}, UINT32_MAX, row);
}

typedef struct merge_reader {
    const ls_archive *archive;
    ls_buffer *merges;
} merge_reader;

static ls_status start_merge(void *context, const char *name, const char **attributes,
                             ls_error *err)
{
    const merge_reader *in = context;
    if (strcmp(name, merge_element) != 0) return LS_OK;
    const char *range = ls_xml_attribute(attributes, "ref"), *colon = strchr(range, ':');
    size_t row = 0, column = 0, last_row = 0, last_column = 0;
    if (!colon || !parse_cell((ls_text){range, (size_t)(colon - range)}, &row, &column) ||
        !parse_cell(ls_text_of(colon + 1), &last_row, &last_column) || last_row <= row)
        return LS_OK;
    const merged_range merge = {
        .row = (uint32_t)row, .column = (uint32_t)column, .last_row = (uint32_t)last_row};
    if (in->merges->size / sizeof merge == MOST_MERGES)
        return ls_fail(err, LS_BAD_DATA, "{file:%s/%s} has more than %d merged cells; unmerge them",
                       in->archive->stream->name, in->archive->member, MOST_MERGES);
    return ls_buffer_append(in->merges, &merge, sizeof merge) ? LS_OK : ls_fail_memory(err);
}

static int compare_starts(const void *left, const void *right)
{
    const merged_range *a = left, *b = right;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    return (a->column > b->column) - (a->column < b->column);
}

ls_status ls_xlsx_read_merges(const ls_xlsx_book *book, const char *member, ls_buffer *merges,
                              ls_error *err)
{
    LS_TRY(ls_xlsx_find_member(book, member, err));
    ls_buffer window = {0};
    bool found = false;
    const ls_status status = may_have_merges(book->archive, &window, &found, err);
    ls_buffer_release(&window);
    if (status != LS_OK || !found) return status;
    merge_reader in = {.archive = book->archive, .merges = merges};
    LS_TRY(ls_xlsx_find_member(book, member, err));
    LS_TRY(ls_xml_read_whole(book->archive, (ls_xml_handlers){.start = start_merge, .context = &in},
                             err));
    const size_t count = merges->size / sizeof(merged_range);
    if (count > 1) qsort(merges->data, count, sizeof(merged_range), compare_starts);
    return LS_OK;
}

/* The last row of the merge that starts at a cell, or 0 if none does. */
static size_t merged_until(const ls_buffer *merges, size_t row, size_t column)
{
    if (!merges || merges->size == 0) return 0;
    const merged_range cell = {.row = (uint32_t)row, .column = (uint32_t)column};
    const merged_range *found =
        bsearch(&cell, merges->data, merges->size / sizeof cell, sizeof cell, compare_starts);
    return found ? found->last_row : 0;
}

/* A spreadsheet's own. Some programs write more rows, so that only limits a gap between two. */
enum { MOST_COLUMNS = 16384, MOST_ROWS = 1 << 20 };

#define CALCULATE "open the workbook in a spreadsheet, and save it"

static ls_status place(const ls_xlsx_sheet *sheet, ls_status status, ls_error *err)
{
    if (status != LS_BAD_DATA) return status;
    char letters[8] = "", *at = letters + sizeof letters - 1;
    for (size_t column = sheet->column; column > 0; column = (column - 1) / 26)
        *--at = (char)('A' + (column - 1) % 26);
    ls_error_prefix(err, "{file:%s}, sheet '%s', %s%s{row:%zu}", sheet->book->archive->stream->name,
                    sheet->name, *at ? "cell " : "row ", at, sheet->row);
    return status;
}

#define refuse(sheet, err, ...) place(sheet, ls_fail(err, LS_BAD_DATA, __VA_ARGS__), err)

/* A row or a cell that does not give its place follows the one before. */
static ls_status start_row(ls_xlsx_sheet *sheet, const char **attributes, ls_error *err)
{
    const char *given = ls_xml_attribute(attributes, "r");
    size_t row = sheet->row + 1;
    const bool sound = sheet->fields == 0 &&
                       (!*given || ls_parse_count(ls_text_of(given), sheet->row + MOST_ROWS, &row));
    sheet->column = 0;
    if (!sound || row <= sheet->row)
        return refuse(sheet, err, "the workbook is damaged, as the next row is numbered '%.20s'",
                      given);
    sheet->row = row;
    return LS_OK;
}

static ls_status start_cell(ls_xlsx_sheet *sheet, const char **attributes, ls_error *err)
{
    const char *given = ls_xml_attribute(attributes, "r"),
               *type = ls_xml_attribute(attributes, "t");
    size_t column = *given ? 0 : sheet->column + 1, style = 0;
    for (const char *at = given; *at >= 'A' && *at <= 'Z' && column <= MOST_COLUMNS; at++)
        column = 26 * column + (size_t)(*at - 'A' + 1);
    if (column <= sheet->column || column > MOST_COLUMNS || sheet->row <= sheet->lines)
        return refuse(sheet, err, "the workbook is damaged, as the next cell is '%.20s'", given);
    sheet->column = column;
    sheet->type = (char)(strcmp(type, "str") == 0 ? 'f' : *type ? *type : 'n');
    sheet->has_formula = false;
    sheet->value.text.size = 0;
    const ls_buffer *styles = &sheet->book->styles;
    const bool styled =
        ls_parse_count(ls_text_of(ls_xml_attribute(attributes, "s")), INT32_MAX, &style);
    const bool known = style < styles->size / sizeof(ls_number_format);
    if (styled && style > 0 && !known)
        return refuse(sheet, err, "the workbook is damaged, as it has no style %zu", style);
    sheet->format = known ? ((const ls_number_format *)styles->data)[style] : (ls_number_format){0};
    return LS_OK;
}

static ls_status spell_cell(ls_xlsx_sheet *sheet, ls_spelling *room, ls_text *out, ls_error *err)
{
    const ls_xlsx_book *book = sheet->book;
    const ls_text value = *out = ls_xlsx_string_take(&sheet->value);
    const bool is_text = sheet->type == 'i' || sheet->type == 'f' || sheet->type == 'd';
    sheet->formulas += sheet->has_formula;
    sheet->zero_formulas += sheet->has_formula && ls_text_equal(value, ls_text_of("0"));
    if (sheet->has_formula && value.length == 0 && !is_text)
        return refuse(sheet, err, "the formula was saved without its value; " CALCULATE);
    if (is_text || value.length == 0) return LS_OK;
    size_t index = 0;
    bool sound = false;
    if (sheet->type == 'n') {
        sound =
            ls_spell_xlsx_number(ls_text_trim(value), sheet->format, book->from_1904, room, out);
    } else if (sheet->type == 's') {
        sound = ls_parse_count(value, INT32_MAX, &index) && ls_xlsx_shared_string(book, index, out);
    } else if (sheet->type == 'b') {
        sound = strchr("01tf", value.bytes[0]) != NULL;
        *out = ls_text_of(value.bytes[0] == '1' || value.bytes[0] == 't' ? "true" : "false");
    } else if (sheet->type == 'e') {
        sound = true;
        *out = ls_text_of("");
    }
    if (sound) return LS_OK;
    return refuse(sheet, err, "the workbook is damaged, as '%.*s' is no value of the cell's type",
                  LS_QUOTED(value));
}

typedef struct merged_cell {
    size_t last_row;
    ls_buffer text;
} merged_cell;

/* Blank rows are written only when a cell follows them, as a sheet may end in many. */
static ls_status write_cell(ls_xlsx_sheet *sheet, size_t column, ls_text cell, ls_error *err)
{
    ls_buffer *grid = sheet->grid;
    sheet->further_cells += sheet->fields > 0;
    if (sheet->fields == 0) {
        if (!ls_buffer_fill(grid, '\n', sheet->row - 1 - sheet->lines)) return ls_fail_memory(err);
        sheet->lines = sheet->row - 1;
        sheet->row_start = grid->size;
        sheet->fields = 1;
    }
    if (!ls_buffer_fill(grid, ',', column - sheet->fields) || !ls_grid_add_cell(grid, cell))
        return ls_fail_memory(err);
    sheet->fields = column;
    if (grid->size - sheet->row_start <= LS_LONGEST_RECORD) return LS_OK;
    return refuse(sheet, err, "the row is longer than %d MiB", LS_LONGEST_RECORD >> 20);
}

/* Repeats the cells that reach down into this row, as far as a column. */
static ls_status write_merged(ls_xlsx_sheet *sheet, size_t last_column, ls_error *err)
{
    merged_cell *cells = sheet->merged_cells.data;
    const size_t count = ls_min(sheet->merged_cells.size / sizeof *cells, last_column);
    for (size_t i = sheet->fields; i < count; i++) {
        ls_buffer *text = &cells[i].text;
        if (sheet->row <= cells[i].last_row)
            LS_TRY(write_cell(sheet, i + 1, (ls_text){text->data, text->size}, err));
        else if (text->data)
            ls_buffer_release(text);
    }
    return LS_OK;
}

static bool keep_if_merged(ls_xlsx_sheet *sheet, ls_text text)
{
    const size_t last_row = merged_until(sheet->merges, sheet->row, sheet->column);
    if (last_row == 0) return true;
    while (sheet->merged_cells.size / sizeof(merged_cell) < sheet->column)
        if (!ls_buffer_append(&sheet->merged_cells, &(merged_cell){0}, sizeof(merged_cell)))
            return false;
    merged_cell *cell = (merged_cell *)sheet->merged_cells.data + sheet->column - 1;
    cell->last_row = last_row;
    cell->text.size = 0;
    return ls_buffer_append(&cell->text, text.bytes, text.length);
}

static ls_status end_cell(ls_xlsx_sheet *sheet, ls_error *err)
{
    ls_spelling room;
    ls_text cell = {0};
    if (sheet->type && sheet->row > sheet->skipped_rows)
        LS_TRY(spell_cell(sheet, &room, &cell, err));
    sheet->type = 0;
    if (cell.length == 0) return LS_OK;
    LS_TRY(write_merged(sheet, sheet->column - 1, err));
    LS_TRY(write_cell(sheet, sheet->column, cell, err));
    return keep_if_merged(sheet, cell) ? LS_OK : ls_fail_memory(err);
}

static ls_status end_row(ls_xlsx_sheet *sheet, ls_error *err)
{
    sheet->type = 0;
    if (sheet->fields == 0) return LS_OK;
    LS_TRY(write_merged(sheet, MOST_COLUMNS, err));
    if (!ls_buffer_fill(sheet->grid, ',', ls_max(sheet->width, sheet->fields) - sheet->fields) ||
        !ls_buffer_append(sheet->grid, "\n", 1))
        return ls_fail_memory(err);
    sheet->widest = ls_max(sheet->widest, sheet->fields);
    sheet->filled_rows++;
    sheet->lines = sheet->row;
    sheet->fields = 0;
    if (sheet->grid->size >= LS_STREAM_CHUNK) ls_xml_pause(&sheet->xml);
    return LS_OK;
}

static ls_status start_element(void *context, const char *name, const char **attributes,
                               ls_error *err)
{
    ls_xlsx_sheet *sheet = context;
    if (strcmp(name, "c") == 0) return start_cell(sheet, attributes, err);
    /* The anchors of drawings have rows too, deeper down. */
    if (sheet->xml.depth == 3 && strcmp(name, "row") == 0) return start_row(sheet, attributes, err);
    sheet->has_formula |= strcmp(name, "f") == 0;
    if (sheet->type) ls_xlsx_string_note(&sheet->value, name, true);
    return LS_OK;
}

static ls_status end_element(void *context, const char *name, ls_error *err)
{
    ls_xlsx_sheet *sheet = context;
    if (strcmp(name, "c") == 0) return end_cell(sheet, err);
    if (sheet->xml.depth == 2 && strcmp(name, "row") == 0) return end_row(sheet, err);
    ls_xlsx_string_note(&sheet->value, name, false);
    return LS_OK;
}

static ls_status add_text(void *context, ls_text text, ls_error *err)
{
    ls_xlsx_sheet *sheet = context;
    return place(sheet, ls_xlsx_string_add(&sheet->value, text, err), err);
}

ls_status ls_xlsx_sheet_open(ls_xlsx_sheet *sheet, ls_error *err)
{
    const ls_xml_handlers handlers = {
        .start = start_element, .end = end_element, .text = add_text, .context = sheet};
    return ls_xml_open(&sheet->xml, sheet->book->archive, handlers, err);
}

void ls_xlsx_sheet_close(ls_xlsx_sheet *sheet)
{
    ls_xml_close(&sheet->xml);
    ls_buffer_release(&sheet->value.text);
    for (size_t i = 0; i < sheet->merged_cells.size / sizeof(merged_cell); i++)
        ls_buffer_release(&((merged_cell *)sheet->merged_cells.data)[i].text);
    ls_buffer_release(&sheet->merged_cells);
}

/* A few bytes can repeat a long string, or stand for thousands of empty cells. */
static ls_status write_rows(void *context, ls_buffer *to, bool *ended, ls_error *err)
{
    ls_xlsx_sheet *sheet = context;
    const ls_stream *file = sheet->book->archive->stream;
    const size_t before = to->size;
    sheet->grid = to;
    LS_TRY(ls_xml_read(&sheet->xml, err));
    sheet->written += to->size - before;
    LS_TRY(ls_stream_check_unpacked(file, sheet->written, err));
    *ended = sheet->xml.ended;
    /* XlsxWriter stores 0 for every formula. */
    if (!*ended || !sheet->book->needs_calculation || sheet->formulas == 0 ||
        sheet->zero_formulas < sheet->formulas)
        return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "{file:%s}, sheet '%s': its formulas were never calculated; " CALCULATE,
                   file->name, sheet->name);
}

ls_byte_source ls_xlsx_sheet_grid(ls_xlsx_sheet *sheet)
{
    return (ls_byte_source){.read = write_rows, .context = sheet};
}
