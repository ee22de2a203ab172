#include "data/formats/csv/dialect.h"

#include "data/table/notation.h"

enum { USUAL_BYTES = 128 << 10, FEWEST_RECORDS = 8, MOST_RECORDS = 1000 };

ls_text ls_csv_preview_cell(const ls_csv_preview *preview, size_t record, size_t field)
{
    const ls_record *in = &preview->records[record];
    if (field >= in->count) return ls_text_of("");
    const ls_cell_span *spans = preview->spans.data;
    return ls_text_trim(ls_span_text(&preview->scanner, spans[in->first_span + field]));
}

static bool add_record(ls_csv_preview *preview)
{
    ls_scanner *scanner = &preview->scanner;
    const size_t room = ls_min(scanner->length - scanner->at, LS_MOST_COLUMNS) + 1;
    if (!ls_buffer_reserve(&preview->spans, room * sizeof(ls_cell_span))) return false;
    ls_record record = {.start = scanner->at,
                        .line = scanner->lines,
                        .first_span = preview->spans.size / sizeof(ls_cell_span)};
    memcpy(record.lead, scanner->text + scanner->at, sizeof record.lead);
    ls_cell_span *spans = (ls_cell_span *)preview->spans.data + record.first_span;
    preview->stop = ls_scan_record(scanner, spans, 1, room);
    if (preview->stop > LS_STRAY_TEXT) return true;
    record.faulty = preview->stop == LS_STRAY_TEXT;
    record.end = scanner->at;
    record.next_line = scanner->lines;
    record.count = scanner->count;
    for (size_t i = 0; i < record.count; i++) {
        if (ls_text_trim(ls_span_text(scanner, spans[i])).length == 0) continue;
        record.filled++;
        record.used = i + 1;
    }
    if (record.filled == 0 && !record.faulty) return true;
    preview->spans.size += record.count * sizeof(ls_cell_span);
    if (!ls_buffer_append(&preview->record_list, &record, sizeof record)) return false;
    preview->records = preview->record_list.data;
    preview->count++;
    return true;
}

/* A tie goes to the earliest. */
static void find_width(ls_csv_preview *preview)
{
    preview->width = 1;
    preview->agreeing = 0;
    for (size_t i = 0; i + preview->agreeing < preview->count; i++) {
        const size_t width = preview->records[i].count;
        if (width == 1 || width == preview->width) continue;
        size_t agreeing = 0;
        for (size_t other = i; other < preview->count; other++)
            agreeing += preview->records[other].count == width && !preview->records[other].faulty;
        if (agreeing <= preview->agreeing) continue;
        preview->width = width;
        preview->agreeing = agreeing;
    }
}

/* Reads from the decoder's window, and consumes nothing. */
static ls_status take_preview(ls_csv_preview *preview, ls_decoder *decoder, ls_dialect dialect,
                              ls_error *err)
{
    for (size_t wanted = USUAL_BYTES;;
         wanted = ls_min(8 * wanted, LS_LONGEST_RECORD + USUAL_BYTES)) {
        LS_TRY(ls_decoder_fill(decoder, wanted + 1, err));
        const bool all = decoder->window.length <= wanted;
        const ls_text text = {decoder->window.bytes, ls_min(decoder->window.length, wanted)};
        if (!ls_scanner_start(&preview->scanner, text, dialect, all)) return ls_fail_memory(err);
        preview->count = preview->record_list.size = preview->spans.size = 0;
        for (preview->stop = LS_RECORD;
             preview->stop <= LS_STRAY_TEXT && preview->count < MOST_RECORDS;)
            if (!add_record(preview)) return ls_fail_memory(err);
        if (all || preview->count >= FEWEST_RECORDS || preview->stop > LS_NO_RECORD ||
            wanted > LS_LONGEST_RECORD)
            break;
    }
    find_width(preview);
    return LS_OK;
}

void ls_csv_preview_release(ls_csv_preview *preview)
{
    ls_scanner_release(&preview->scanner);
    ls_buffer_release(&preview->record_list);
    ls_buffer_release(&preview->spans);
    *preview = (ls_csv_preview){0};
}

static const struct {
    char byte;
    const char *name;
} delimiters[] = {{',', "','"}, {'\t', "tab"}, {';', "';'"}, {'|', "'|'"}};

static bool may_delimit(char byte)
{
    return byte == '\t' || (byte >= ' ' && byte <= '~' && byte != '"');
}

static ls_status read_setting(const char *text, char *delimiter, ls_error *err)
{
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0) text = "\t";
    if (strcmp(text, "space") == 0) text = " ";
    *delimiter = text[0];
    if (may_delimit(text[0]) && text[1] == '\0') return LS_OK;
    return ls_refuse(
        err, "--delimiter takes tab, space or one ASCII character but a quote, not '%.20s'", text);
}

static ls_status skip_line(ls_decoder *decoder, ls_error *err)
{
    for (;;) {
        LS_TRY(ls_decoder_fill(decoder, 2, err));
        const ls_text text = decoder->window;
        size_t at = 0;
        while (at < text.length && text.bytes[at] != '\n' && text.bytes[at] != '\r')
            at++;
        /* The line end is only taken from the front, where the byte after it is in sight. */
        if (at > 0) {
            ls_decoder_consume(decoder, at);
            continue;
        }
        const bool pair = text.length > 1 && text.bytes[0] == '\r' && text.bytes[1] == '\n';
        ls_decoder_consume(decoder, ls_min(text.length, pair ? 2 : 1));
        return LS_OK;
    }
}

static bool line_ends_at(ls_text text, size_t at)
{
    return at < text.length && (text.bytes[at] == '\n' || text.bytes[at] == '\r');
}

static ls_status skip_lines(ls_decoder *decoder, size_t least, size_t *lines, char *declared,
                            ls_error *err)
{
    for (*lines = 0;; ++*lines) {
        LS_TRY(ls_decoder_fill(decoder, 6, err));
        const ls_text text = decoder->window;
        const bool declares = line_ends_at(text, 5) && may_delimit(text.bytes[4]) &&
                              ls_text_is_word((ls_text){text.bytes, 4}, "sep=");
        if (declares) *declared = text.bytes[4];
        if (text.length == 0 || (*lines >= least && !declares && !line_ends_at(text, 0)))
            return LS_OK;
        LS_TRY(skip_line(decoder, err));
    }
}

/* How well a delimiter makes a table of the text. The first member that differs decides. */
typedef struct fit {
    bool from_top;   /* the first record has the usual width, as most do */
    size_t agreeing; /* 0 if it makes no table */
} fit;

static fit fit_of(const ls_csv_preview *preview)
{
    if (preview->count == 0) return (fit){false, preview->stop == LS_TOO_WIDE};
    size_t top = 0;
    while (top < preview->count && preview->records[top].count != preview->width)
        top++;
    /* Under a title it must be regular, or else it only divides the lists of a single column. */
    const bool regular =
        preview->agreeing >= 2 && 3 * preview->agreeing >= 2 * (preview->count - top);
    return (fit){top == 0 && preview->width > 1 && 2 * preview->agreeing > preview->count,
                 regular || preview->records[0].count > 1 ? preview->agreeing : 0};
}

static int compare_fits(fit a, fit b)
{
    if (a.from_top != b.from_top) return a.from_top ? 1 : -1;
    return (a.agreeing > b.agreeing) - (a.agreeing < b.agreeing);
}

static double share_of_numbers(const ls_csv_preview *preview)
{
    size_t numbers = 0, filled = 1;
    for (size_t row = 0; row < preview->count; row++) {
        filled += preview->records[row].filled;
        for (size_t field = 0; field < preview->records[row].used; field++)
            numbers += ls_looks_like_number(ls_csv_preview_cell(preview, row, field));
    }
    return (double)numbers / (double)filled;
}

/* Tabs are seldom in a cell, and bars often. Between the others, the numbers decide. Gives 0 if
 * nothing does. */
static int break_tie(const ls_csv_preview *later, const ls_csv_preview *best)
{
    if (later->scanner.dialect.delimiter == '\t') return 1;
    if (best->scanner.dialect.delimiter == '\t') return -1;
    const double gain = share_of_numbers(later) - share_of_numbers(best);
    if (gain < 0) return -1;
    return gain > 0 && later->scanner.dialect.delimiter != '|';
}

static const char *name_of(char delimiter)
{
    size_t i = 0;
    while (delimiters[i].byte != delimiter)
        i++;
    return delimiters[i].name;
}

static ls_status try_each(ls_decoder *decoder, ls_dialect dialect, ls_csv_preview *best,
                          ls_csv_preview *trial, ls_error *err)
{
    dialect.delimiter = ',';
    LS_TRY(take_preview(best, decoder, dialect, err));
    const char *rival = NULL;
    for (size_t i = 1; i < LS_COUNT(delimiters); i++) {
        if (!memchr(best->scanner.text, delimiters[i].byte, best->scanner.length)) continue;
        dialect.delimiter = delimiters[i].byte;
        LS_TRY(take_preview(trial, decoder, dialect, err));
        if (fit_of(trial).agreeing == 0) continue;
        int order = compare_fits(fit_of(trial), fit_of(best));
        if (order == 0) order = break_tie(trial, best);
        if (order >= 0) rival = order == 0 ? delimiters[i].name : NULL;
        if (order <= 0) continue;
        const ls_csv_preview beaten = *best;
        *best = *trial;
        *trial = beaten;
    }
    if (!rival) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   "{file:%s}: both %s and %s could divide its cells; give --delimiter",
                   decoder->stream->name, name_of(best->scanner.dialect.delimiter), rival);
}

/* One name above numbers with commas in them. */
static bool is_one_column(const ls_csv_preview *preview)
{
    if (preview->count < 2 || preview->records[0].count > 1 || preview->width == 1) return false;
    for (size_t row = 1; row < preview->count; row++) {
        const ls_record *record = &preview->records[row];
        const char *line = preview->scanner.text + record->start;
        if (!ls_looks_like_number((ls_text){line, strcspn(line, "\r\n")})) return false;
    }
    return !strchr("#|%/", preview->records[0].lead[0]);
}

/* As numpy.savetxt writes: every row has the same count of cells, and many are numbers. */
static bool is_table_of_numbers(const ls_csv_preview *preview)
{
    size_t rows = 0;
    for (size_t i = 0; i < preview->count; i++) {
        const ls_record *row = &preview->records[i];
        if (row->lead[0] == '#') continue;
        /* R and pandas leave the row names without a name. The message should be about that. */
        const size_t count = row->count + (rows == 0 && row->count + 1 == preview->width);
        if (row->faulty || count != preview->width || row->used < 2) return false;
        rows++;
    }
    return rows > 1 && share_of_numbers(preview) > 0.4;
}

static ls_status find_delimiter(ls_decoder *decoder, ls_dialect dialect, ls_csv_preview *preview,
                                ls_csv_preview *trial, ls_error *err)
{
    LS_TRY(try_each(decoder, dialect, preview, trial, err));
    dialect.delimiter = ';';
    if (preview->scanner.dialect.delimiter == ',' && is_one_column(preview))
        return take_preview(preview, decoder, dialect, err);
    /* Spaces may also divide the thousands of a single column. */
    if (fit_of(preview).agreeing > 1 || share_of_numbers(preview) > 0.4) return LS_OK;
    dialect.delimiter = ' ';
    LS_TRY(take_preview(trial, decoder, dialect, err));
    return is_table_of_numbers(trial) ? take_preview(preview, decoder, dialect, err) : LS_OK;
}

ls_status ls_sniff_delimiter(ls_decoder *decoder, const ls_data_options *options, bool is_grid,
                             ls_csv_preview *preview, size_t *lines, ls_error *err)
{
    const char *given = options->delimiter, *file = decoder->stream->name;
    const size_t least = (size_t)options->skip_lines.value;
    ls_dialect dialect = {.no_quoting = !options->quoting};
    LS_TRY(skip_lines(decoder, least, lines, &dialect.delimiter, err));
    if (given) LS_TRY(read_setting(given, &dialect.delimiter, err));
    if (is_grid) dialect = (ls_dialect){.delimiter = ',', .is_grid = true};
    ls_csv_preview trial = {0};
    const ls_status status = dialect.delimiter
                                 ? take_preview(preview, decoder, dialect, err)
                                 : find_delimiter(decoder, dialect, preview, &trial, err);
    ls_csv_preview_release(&trial);
    if (status != LS_OK) return status;
    if (preview->count > 0 || preview->stop > LS_NO_RECORD) return LS_OK;
    return ls_fail(err, LS_BAD_DATA,
                   least > 0 ? "{file:%s} is empty after the lines that --skip-lines leaves out"
                             : "{file:%s} is empty",
                   file);
}

ls_decimal ls_sniff_decimal(const ls_csv_preview *preview, size_t first_row,
                            const ls_data_options *options)
{
    /* A grid's numbers are written by us, so the setting can only speak of those in its text. */
    if (preview->scanner.dialect.is_grid)
        return options->decimal == LS_POINT_MARK ? LS_DECIMAL_POINT : LS_DECIMAL_PLAIN;
    if (options->decimal != LS_ANY_MARK)
        return options->decimal == LS_COMMA_MARK ? LS_DECIMAL_COMMA : LS_DECIMAL_POINT;
    const char delimiter = preview->scanner.dialect.delimiter;
    bool shown[LS_DECIMAL_UNKNOWN + 1] = {0};
    /* Spreadsheets write semicolons where the decimal mark is a comma. */
    bool doubtful = delimiter == ';';
    for (size_t field = 0; field < preview->width; field++) {
        size_t signs[LS_SIGN_COUNT] = {0};
        for (size_t row = first_row; row < preview->count; row++) {
            const ls_text cell = ls_csv_preview_cell(preview, row, field);
            if (cell.length > 0) signs[ls_sign_of(ls_read_formatted(cell))]++;
        }
        if (signs[LS_NO_NUMBER] > signs[LS_ONLY_POINT] + signs[LS_ONLY_COMMA]) continue;
        const ls_decimal own = ls_decimal_shown(signs);
        shown[own] = true;
        /* Fixed decimals would make 999 beside 1.250 into 999.000. */
        doubtful |= own == LS_DECIMAL_PLAIN && delimiter != ',' && delimiter != ' ' &&
                    signs[LS_OPEN_POINT] > 0 && signs[LS_NO_MARK] > 0;
    }
    if (shown[LS_DECIMAL_COMMA])
        return shown[LS_DECIMAL_POINT] || delimiter == ',' ? LS_DECIMAL_UNKNOWN : LS_DECIMAL_COMMA;
    if (shown[LS_DECIMAL_POINT]) return LS_DECIMAL_POINT;
    return doubtful ? LS_DECIMAL_UNKNOWN : LS_DECIMAL_PLAIN;
}
