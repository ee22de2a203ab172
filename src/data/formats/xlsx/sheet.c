#include "data/formats/xlsx/sheet.h"

#include "base/numbers.h"
#include "data/formats/csv/records.h"
#include "data/formats/grid.h"
#include "data/formats/xlsx/merges.h"

/* A spreadsheet's own. Some programs write more rows, so that only limits a gap between two. */
enum { MOST_COLUMNS = 16384, MOST_ROWS = 1 << 20 };

#define CALCULATE "open the workbook in a spreadsheet, and save it"

static ls_status place(const ls_xlsx_sheet *sheet, ls_status status, ls_error *err)
{
    if (status != LS_BAD_DATA) return status;
    char letters[8] = "", *at = letters + sizeof letters - 1;
    for (size_t column = sheet->column; column > 0; column = (column - 1) / 26)
        *--at = (char)('A' + (column - 1) % 26);
    ls_error_prefix(err, "%s, sheet '%s', %s%s%zu", sheet->book->archive->stream->name, sheet->name,
                    *at ? "cell " : "row ", at, sheet->row);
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
        if (!ls_grid_repeat(grid, '\n', sheet->row - 1 - sheet->lines)) return ls_fail_memory(err);
        sheet->lines = sheet->row - 1;
        sheet->row_start = grid->size;
        sheet->fields = 1;
    }
    if (!ls_grid_repeat(grid, ',', column - sheet->fields) || !ls_grid_add_cell(grid, cell))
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
    const size_t last_row = ls_xlsx_merged_until(sheet->merges, sheet->row, sheet->column);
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
    if (!ls_grid_repeat(sheet->grid, ',', ls_max(sheet->width, sheet->fields) - sheet->fields) ||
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
                   "%s, sheet '%s': its formulas were never calculated; " CALCULATE, file->name,
                   sheet->name);
}

ls_byte_source ls_xlsx_sheet_grid(ls_xlsx_sheet *sheet)
{
    return (ls_byte_source){.read = write_rows, .context = sheet};
}
