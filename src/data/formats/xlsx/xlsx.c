/* Chooses a workbook's sheet, and reads it. */
#include <strings.h>

#include "data/formats/grid.h"
#include "data/formats/xlsx/sheet.h"

/* The rows that show how wide a table is; as many as its header is judged on. */
enum { ROWS_FOR_WIDTH = 1000, MOST_ROWS_OF_NOTES = 20, MOST_SHEETS = 4096 };

/* Notes are a few rows of one cell each, as on a cover. */
typedef enum content { NOTHING, NOTES, TABLE } content;

typedef struct shape {
    content content;
    size_t width;
} shape;

/* Reads the start of a sheet that is not yet open. */
static ls_status measure(ls_xlsx_sheet sheet, const char *member, shape *out, ls_error *err)
{
    LS_TRY(ls_xlsx_find_member(sheet.book, member, err));
    const ls_byte_source grid = ls_xlsx_sheet_grid(&sheet);
    ls_buffer unused = {0};
    ls_status status = ls_xlsx_sheet_open(&sheet, err);
    for (bool ended = false; status == LS_OK && !ended && sheet.filled_rows < ROWS_FOR_WIDTH;) {
        unused.size = 0;
        status = grid.read(grid.context, &unused, &ended, err);
    }
    const bool is_table = sheet.further_cells > 0 || sheet.filled_rows > MOST_ROWS_OF_NOTES;
    *out = (shape){.content = is_table                ? TABLE
                              : sheet.filled_rows > 0 ? NOTES
                                                      : NOTHING,
                   .width = sheet.widest};
    ls_buffer_release(&unused);
    ls_xlsx_sheet_close(&sheet);
    return status;
}

static void list_sheets(const ls_xlsx_book *book, ls_error *err)
{
    const ls_sheet_entry *sheets = book->sheets.data;
    for (size_t i = 0; i < book->sheets.size / sizeof *sheets; i++)
        ls_error_append(err, "%s'%s'", i > 0 ? ", " : " ", sheets[i].name);
}

static ls_status find_named(const ls_xlsx_book *book, const char *wanted,
                            const ls_sheet_entry **out, ls_error *err)
{
    const ls_sheet_entry *sheets = book->sheets.data;
    const size_t count = book->sheets.size / sizeof *sheets;
    size_t place = 0;
    for (size_t i = 0; !*out && i < count; i++)
        if (strcasecmp(sheets[i].name, wanted) == 0) *out = &sheets[i];
    if (!*out && ls_parse_count(ls_text_of(wanted), count, &place) && place > 0)
        *out = &sheets[place - 1];
    if (*out) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT, "{file:%s} has no sheet '%.60s'; give --sheet one of",
                 book->archive->stream->name, wanted);
    list_sheets(book, err);
    return LS_INVALID_ARGUMENT;
}

/* A sheet's fault matters only if it is chosen. */
static ls_status judge(const ls_xlsx_book *book, const ls_sheet_entry *sheet, content *out,
                       ls_error *err)
{
    shape found = {0};
    const ls_status status =
        measure((ls_xlsx_sheet){.book = book, .name = sheet->name}, sheet->member, &found, err);
    *out = status == LS_OK ? found.content : TABLE;
    return status == LS_BAD_DATA ? LS_OK : status;
}

static ls_status find_only(const ls_xlsx_book *book, const ls_sheet_entry **out, ls_error *err)
{
    const char *file = book->archive->stream->name;
    const ls_sheet_entry *sheets = book->sheets.data;
    const size_t count = book->sheets.size / sizeof *sheets;
    if (count > MOST_SHEETS)
        return ls_fail(err, LS_BAD_DATA, "{file:%s} has more than %d sheets; give --sheet", file,
                       MOST_SHEETS);
    size_t counts[TABLE + 1] = {0};
    content best = NOTHING;
    for (size_t i = 0; i < count && counts[TABLE] < 2; i++) {
        content own = TABLE;
        if (count > 1) LS_TRY(judge(book, &sheets[i], &own, err));
        counts[own]++;
        if (own <= best) continue;
        best = own;
        *out = &sheets[i];
    }
    if (!*out) return ls_fail(err, LS_BAD_DATA, "{file:%s} is empty", file);
    if (counts[best] == 1) return LS_OK;
    ls_error_set(err, LS_BAD_DATA, "{file:%s} has data in several sheets; give --sheet one of",
                 file);
    list_sheets(book, err);
    return LS_BAD_DATA;
}

static ls_status read_sheet(const ls_read_request *request, ls_xlsx_sheet *sheet, ls_buffer *merges,
                            ls_error *err)
{
    const ls_xlsx_book *book = sheet->book;
    const char *wanted = request->options->sheet;
    const ls_sheet_entry *chosen = NULL;
    LS_TRY(wanted ? find_named(book, wanted, &chosen, err) : find_only(book, &chosen, err));
    sheet->name = chosen->name;
    sheet->skipped_rows = (size_t)request->options->skip_lines.value;
    shape found = {0};
    LS_TRY(measure(*sheet, chosen->member, &found, err));
    sheet->width = found.width;
    LS_TRY(ls_xlsx_read_merges(book, chosen->member, merges, err));
    sheet->merges = merges;
    LS_TRY(ls_xlsx_find_member(book, chosen->member, err));
    LS_TRY(ls_xlsx_sheet_open(sheet, err));
    return ls_read_grid(request, ls_xlsx_sheet_grid(sheet), err);
}

static bool is_workbook(ls_text member)
{
    return strcasecmp(member.bytes, LS_XLSX_WORKBOOK) == 0;
}

static ls_status read_xlsx(const ls_read_request *request, ls_error *err)
{
    ls_xlsx_book book;
    ls_xlsx_sheet sheet = {.book = &book};
    ls_buffer merges = {0};
    ls_status status = ls_xlsx_book_read(&book, request->archive, err);
    if (status == LS_OK) status = read_sheet(request, &sheet, &merges, err);
    ls_xlsx_sheet_close(&sheet);
    ls_buffer_release(&merges);
    ls_xlsx_book_release(&book);
    return status;
}

const ls_format ls_xlsx_format = {.name = "xlsx",
                                  .sniffs = LS_SNIFF_ZIP_MEMBER,
                                  .sniff = is_workbook,
                                  .read = read_xlsx,
                                  .has_header = true};
