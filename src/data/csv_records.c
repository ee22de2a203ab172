#include "data/csv_records.h"

#include "base/error.h"
#include "data/table.h"

typedef enum outcome { FIELD, RECORD, NEEDS_MORE, OPEN_QUOTE, STRAY_TEXT, TOO_WIDE } outcome;

typedef struct scanner {
    const char *at, *end;
    bool ended;
    size_t lines; /* line ends passed */
    bool escapes; /* a field holds a doubled quote */
} scanner;

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

/* The field keeps its opening quote, which marks it for unquoting once the record is whole. */
static outcome scan_quoted(scanner *scan, ls_text *field)
{
    const char *at = scan->at + 1;
    size_t lines = 0;
    for (;; at++) {
        if (at == scan->end) return scan->ended ? OPEN_QUOTE : NEEDS_MORE;
        const int next = at + 1 < scan->end ? at[1] : 0;
        lines += *at == '\n' || (*at == '\r' && next != '\n');
        if (*at != '"') continue;
        if (next != '"') break;
        scan->escapes = true;
        at++;
    }
    *field = (ls_text){scan->at, (size_t)(at - scan->at)};
    scan->lines += lines;
    scan->at = skip_spaces(at + 1, scan->end);
    return FIELD;
}

static outcome scan_separator(scanner *scan)
{
    if (scan->at == scan->end) return scan->ended ? RECORD : NEEDS_MORE;
    const char separator = *scan->at++;
    if (separator == ',') return FIELD;
    if (separator != '\n' && separator != '\r') return STRAY_TEXT;
    if (separator == '\r') {
        if (scan->at == scan->end && !scan->ended) return NEEDS_MORE;
        scan->at += scan->at < scan->end && *scan->at == '\n';
    }
    scan->lines++;
    return RECORD;
}

static outcome scan_field(scanner *scan, ls_text *field)
{
    const char *at = skip_spaces(scan->at, scan->end);
    if (at < scan->end && *at == '"') {
        scan->at = at;
        const outcome quoted = scan_quoted(scan, field);
        return quoted == FIELD ? scan_separator(scan) : quoted;
    }
    while (at < scan->end && *at != ',' && *at != '\n' && *at != '\r')
        at++;
    *field = (ls_text){scan->at, (size_t)(at - scan->at)};
    scan->at = at;
    return scan_separator(scan);
}

static void unquote(ls_csv *csv, bool escapes)
{
    ls_text *fields = csv->fields.data;
    for (ls_text *field = fields; field < fields + ls_csv_field_count(csv); field++) {
        if (field->length == 0 || field->bytes[0] != '"') continue;
        *field = (ls_text){field->bytes + 1, field->length - 1};
        if (!escapes) continue;
        char *bytes = csv->stream->next + (field->bytes - csv->stream->next);
        size_t length = 0;
        for (size_t i = 0; i < field->length; i++) {
            i += bytes[i] == '"';
            bytes[length++] = bytes[i];
        }
        field->length = length;
    }
}

static ls_status refuse(const ls_csv *csv, const scanner *scan, outcome result, ls_error *err)
{
    const char *name = csv->stream->name;
    const size_t line = csv->line + scan->lines, column = ls_csv_field_count(csv);
    if (result == TOO_WIDE)
        return ls_fail(err, LS_BAD_DATA, "%s, line %zu: more than %d columns", name, line,
                       LS_MOST_COLUMNS);
    if (result == NEEDS_MORE)
        return ls_fail(
            err, LS_BAD_DATA,
            "%s, line %zu, column %zu: the row is longer than %d MiB; is a quote left open?", name,
            line, column, LS_LONGEST_RECORD >> 20);
    if (result == OPEN_QUOTE)
        return ls_fail(err, LS_BAD_DATA, "%s, line %zu, column %zu: a quote is never closed", name,
                       line, column);
    return ls_fail(err, LS_BAD_DATA,
                   "%s, line %zu, column %zu: text follows a closing quote; fields need commas "
                   "between them, and a quote inside a field is written twice",
                   name, line, column);
}

ls_status ls_csv_next(ls_csv *csv, ls_error *err)
{
    ls_stream *stream = csv->stream;
    csv->line = csv->lines_read + 1;
    /* A record that runs past the window is scanned again in one twice as wide. */
    for (size_t wanted = 1;; wanted = 2 * stream->available) {
        LS_TRY(ls_stream_fill(stream, wanted, err));
        csv->fields.size = 0;
        if (stream->available == 0) return LS_OK;
        scanner scan = {stream->next, stream->next + stream->available, stream->ended, 0, false};
        outcome result = FIELD;
        while (result == FIELD) {
            ls_text field = {0};
            result = scan_field(&scan, &field);
            if (!ls_buffer_append(&csv->fields, &field, sizeof field)) return ls_fail_memory(err);
            if (ls_csv_field_count(csv) > LS_MOST_COLUMNS) result = TOO_WIDE;
        }
        if (result == NEEDS_MORE && stream->available < LS_LONGEST_RECORD) continue;
        if (result != RECORD) return refuse(csv, &scan, result, err);
        unquote(csv, scan.escapes);
        csv->lines_read += scan.lines;
        ls_stream_consume(stream, (size_t)(scan.at - stream->next));
        return LS_OK;
    }
}
