#include "data/formats/csv/piece.h"

/* The row that is being checked, which is the one after the piece's last. */
static ls_text cell_at(const ls_csv_piece *piece, size_t field)
{
    return ls_span_text(&piece->scanner, ls_csv_piece_column(piece, field)[piece->rows]);
}

static size_t text_length(ls_text text)
{
    const char *nul = memchr(text.bytes, 0, text.length);
    return ls_utf8_valid_length(text.bytes, nul ? (size_t)(nul - text.bytes) : text.length);
}

/* In a file of one column, a blank line is a missing value. */
static bool is_blank(const ls_csv_piece *piece, const ls_csv_head *head)
{
    for (size_t field = 0; field < ls_min(piece->scanner.count, head->count); field++)
        if (ls_text_trim(cell_at(piece, field)).length > 0) return false;
    return !piece->scanner.spills && head->count > 1;
}

/* As it is where files were joined end to end, each perhaps with its byte order mark. */
static bool repeats_header(const ls_csv_piece *piece, const ls_csv_head *head)
{
    if (!head->header || piece->scanner.count < head->count) return false;
    for (size_t field = head->count; field-- > 0;) {
        ls_text cell = cell_at(piece, field);
        if (field == 0 && cell.length >= 3 && memcmp(cell.bytes, "\xef\xbb\xbf", 3) == 0)
            cell = (ls_text){cell.bytes + 3, cell.length - 3};
        if (!ls_text_equal(ls_text_trim(cell), head->header[field])) return false;
    }
    return true;
}

static void explain_ragged(const ls_csv_piece *piece, const ls_csv_head *head, ls_row_fault *fault)
{
    const size_t count = piece->scanner.count;
    const size_t expected = count == head->widths[0] ? head->count : head->widths[0];
    const char *model = head->has_header ? "the header" : "the others";
    fault->field = ls_min(count, expected);
    if (count < expected)
        ls_error_set(&fault->why, LS_BAD_DATA, "the row ends after %zu of the %zu fields of %s",
                     count, expected, model);
    else if (head->dialect.is_grid)
        ls_error_set(&fault->why, LS_BAD_DATA, "the row has a cell beyond the %zu columns of %s",
                     head->count, model);
    else
        ls_error_set(
            &fault->why, LS_BAD_DATA,
            "the row has %zu fields and %s %zu; a field that holds the delimiter needs quotes",
            count, model, expected);
}

static void explain_bytes(const ls_csv_piece *piece, const ls_splitting *how, ls_row_fault *fault)
{
    ls_text cell = cell_at(piece, 0);
    while (text_length(cell) == cell.length && fault->field + 1 < how->head->count)
        cell = cell_at(piece, ++fault->field);
    /* A message would show only what comes before a NUL. */
    if (memchr(cell.bytes, 0, cell.length))
        ls_error_set(&fault->why, LS_BAD_DATA,
                     "the cell holds a NUL byte, so the file is damaged or not a table");
    else
        ls_error_set(&fault->why, LS_BAD_DATA,
                     "'%.*s' is not %s text; correct it, or " LS_ENCODING_ADVICE, LS_QUOTED(cell),
                     how->encoding);
}

typedef enum fault_kind { NO_FAULT, GRAMMAR, RAGGED, BYTES } fault_kind;

/* The text is known to be well formed up to `clean`. */
static fault_kind check_row(const ls_scanner *scanner, const ls_csv_head *head, size_t clean)
{
    if (scanner->spills || (scanner->count != head->widths[0] && scanner->count != head->widths[1]))
        return RAGGED;
    return scanner->at > clean ? BYTES : NO_FAULT;
}

/* False if the piece must end here. */
static bool note_fault(ls_csv_piece *piece, const ls_splitting *how, fault_kind kind,
                       ls_scanned found, size_t line)
{
    /* A quote that runs over lines to a wrong end may have swallowed any number of rows. */
    const bool one_row =
        found == LS_RECORD || (found == LS_STRAY_TEXT && piece->scanner.lines == line + 1);
    const bool skipped = how->skips && one_row;
    if (skipped && piece->skipped++ > 0) return true;
    ls_row_fault *fault = skipped ? &piece->first_skipped : &piece->fatal;
    fault->line = line;
    fault->field = 0;
    if (kind == RAGGED) explain_ragged(piece, how->head, fault);
    if (kind == BYTES) explain_bytes(piece, how, fault);
    if (kind == GRAMMAR) {
        fault->line += piece->scanner.last_field;
        fault->field = piece->scanner.count - 1;
        ls_scan_explain(found, &fault->why);
    }
    return skipped;
}

static bool split_rows(ls_csv_piece *piece, const ls_splitting *how)
{
    const ls_csv_head *head = how->head;
    ls_scanner *scanner = &piece->scanner;
    for (size_t clean = 0, expected_line = SIZE_MAX;;) {
        if (clean <= scanner->at)
            clean = scanner->at + text_length((ls_text){scanner->text + scanner->at,
                                                        scanner->length - scanner->at});
        const size_t line = scanner->lines;
        const ls_scanned found = ls_scan_record(
            scanner, (ls_cell_span *)piece->spans.data + piece->rows, piece->stride, head->count);
        if (found == LS_NO_RECORD) return true;
        if (found == LS_RECORD && (is_blank(piece, head) || repeats_header(piece, head))) continue;
        const fault_kind kind = found == LS_RECORD ? check_row(scanner, head, clean) : GRAMMAR;
        if (kind != NO_FAULT) {
            if (!note_fault(piece, how, kind, found, line)) return true;
            continue;
        }
        if (line != expected_line &&
            !ls_buffer_append(&piece->jumps, &(ls_row_line){.row = piece->rows, .line = line},
                              sizeof(ls_row_line)))
            return false;
        expected_line = line + 1;
        piece->rows++;
    }
}

void ls_csv_piece_split(ls_csv_piece *piece, const ls_splitting *how, ls_text text, bool ended)
{
    piece->rows = piece->skipped = piece->jumps.size = 0;
    piece->fatal.why.status = LS_OK;
    /* A row has a byte for each field. Columns start an odd number of cache lines apart. */
    const size_t most_rows = text.length / how->head->count + 2;
    piece->stride = most_rows < 8 ? most_rows : ls_round_up(most_rows, 8) | 8;
    if (!ls_scanner_start(&piece->scanner, text, how->head->dialect, ended) ||
        !ls_buffer_reserve(&piece->spans,
                           piece->stride * how->head->count * sizeof(ls_cell_span)) ||
        !split_rows(piece, how))
        (void)ls_fail_memory(&piece->fatal.why);
}

void ls_csv_piece_release(ls_csv_piece *piece)
{
    ls_scanner_release(&piece->scanner);
    ls_buffer_release(&piece->spans);
    ls_buffer_release(&piece->jumps);
}
