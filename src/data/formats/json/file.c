#include "data/formats/json/file.h"

#include "base/numbers.h"

static ls_text after(ls_text text, size_t count)
{
    while (count < text.length && ls_is_json_space(text.bytes[count]))
        count++;
    return (ls_text){text.bytes + count, text.length - count};
}

static bool starts_with_one_of(ls_text text, const char *bytes)
{
    return text.length > 0 && text.bytes[0] && strchr(bytes, text.bytes[0]);
}

static ls_text first_line(ls_text text)
{
    const char *end = memchr(text.bytes, '\n', text.length);
    if (end) text.length = (size_t)(end - text.bytes);
    while (text.length > 0 && ls_is_json_space(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

/* Up to the bracket that closes the first one, or 0 if there is none. */
static size_t value_length(ls_text text)
{
    bool quoted = false;
    for (size_t i = 0, depth = 0; i < text.length; i++) {
        const char byte = text.bytes[i];
        quoted ^= byte == '"';
        i += quoted && byte == '\\';
        depth += !quoted && (byte == '{' || byte == '[');
        if (!quoted && (byte == '}' || byte == ']') && --depth == 0) return i + 1;
    }
    return 0;
}

static bool starts_scalar(ls_text text)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity"};
    for (size_t i = 0; i < LS_COUNT(words); i++)
        if (ls_starts_with(text, words[i], strlen(words[i]))) return true;
    return starts_with_one_of(text, "\"-0123456789");
}

/* Python's quotes count too, so that the message can be about them. */
static ls_json_form form_of_objects(ls_text text)
{
    if (!starts_with_one_of(after(text, 1), "\"'}")) return LS_NOT_JSON;
    const ls_text line = first_line(text);
    const size_t length = value_length(line);
    if (length == 0) {
        /* Either the row goes on below, or its line is damaged or very long. */
        const bool goes_on = strchr("{[,", line.bytes[line.length - 1]) && value_length(text) > 0;
        return goes_on || line.length == 1 ? LS_JSON_SEQUENCE : LS_JSON_LINES;
    }
    const ls_text rest = after(line, length);
    if (rest.length == 0 || ls_text_equal(rest, ls_text_of(","))) return LS_JSON_LINES;
    return rest.bytes[0] == '{' || ls_starts_with(rest, ",{", 2) ? LS_JSON_SEQUENCE : LS_NOT_JSON;
}

static ls_json_layout layout_by_first_row(ls_text text)
{
    if (starts_with_one_of(text, "{")) return (ls_json_layout){form_of_objects(text), '{'};
    if (!starts_with_one_of(text, "[")) return (ls_json_layout){LS_NOT_JSON};
    const ls_text line = first_line(text), item = after(text, 1);
    const size_t length = value_length(line);
    if (length > 0 && length < line.length && !starts_with_one_of(item, "{"))
        return (ls_json_layout){LS_NOT_JSON}; /* a table's first cell */
    if (starts_with_one_of(item, "{]") || item.length == 0)
        return (ls_json_layout){LS_JSON_ARRAY, '{'};
    const bool nested = starts_with_one_of(item, "[");
    if (!nested && !starts_scalar(item)) return (ls_json_layout){LS_NOT_JSON};
    const bool one_of_several = length > 0 && after(text, length).length > 0;
    const bool outermost = line.length == 1 || (nested && !one_of_several);
    return (ls_json_layout){outermost ? LS_JSON_ARRAY : LS_JSON_LINES, '['};
}

ls_json_layout ls_json_layout_of(ls_text start)
{
    const ls_text text = after(start, 0);
    const ls_json_layout layout = layout_by_first_row(text);
    if (layout.form != LS_NOT_JSON) return layout;
    /* A first line that is damaged, or a comment, should get a message about JSON. */
    const ls_text below = after(text, first_line(text).length), second = first_line(below);
    if (ls_starts_with(second, "{\"", 2) && value_length(second) == second.length)
        return (ls_json_layout){LS_JSON_LINES, '{'};
    const bool opens_array =
        ls_starts_with(below, "[", 1) && ls_starts_with(after(below, 1), "{", 1);
    return opens_array && ls_starts_with(after(after(below, 1), 1), "\"", 1)
               ? (ls_json_layout){LS_JSON_SEQUENCE, '{'}
               : layout;
}

static ls_status skip_space(ls_json_file *file, ls_error *err)
{
    ls_decoder *text = file->text;
    for (;;) {
        LS_TRY(ls_decoder_fill(text, 1, err));
        if (text->window.length == 0 || !ls_is_json_space(text->window.bytes[0])) return LS_OK;
        file->line += text->window.bytes[0] == '\n';
        ls_decoder_consume(text, 1);
    }
}

ls_status ls_json_file_open(ls_json_file *file, const ls_read_request *request, ls_error *err)
{
    ls_decoder *text = request->text;
    const ls_text start = {text->window.bytes, ls_min(text->window.length, LS_STREAM_CHUNK)};
    *file = (ls_json_file){.text = text,
                           .rules = {.layout = ls_json_layout_of(start),
                                     .separator = ls_list_separator(request->options),
                                     .encoding = text->encoding,
                                     .skips = request->options->skips_bad_rows},
                           .line = 1};
    if (file->rules.layout.form != LS_JSON_ARRAY) return LS_OK;
    LS_TRY(skip_space(file, err));
    ls_decoder_consume(text, 1);
    LS_TRY(skip_space(file, err));
    file->closed = ls_starts_with(text->window, "]", 1);
    ls_decoder_consume(text, file->closed);
    return LS_OK;
}

static void place_fault(const ls_json_file *file, ls_json_fault *fault)
{
    const char *name = file->text->stream->name;
    const size_t line = file->line + fault->line;
    if (file->rules.layout.form == LS_JSON_LINES)
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, byte %zu", name, line,
                        fault->byte + 1);
    else
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, in row {row:%zu}", name, line,
                        file->rows + fault->row + 1);
}

ls_status ls_json_file_pass(ls_json_file *file, ls_json_scanner *piece, ls_error *err)
{
    if (piece->fatal.why.status == LS_BAD_DATA) place_fault(file, &piece->fatal);
    LS_TRY(ls_error_pass(err, &piece->fatal.why));
    if (file->skipped == 0 && piece->skipped > 0) {
        place_fault(file, &piece->first_skipped);
        file->first_skipped = piece->first_skipped.why;
    }
    file->skipped += piece->skipped;
    file->rows += piece->rows;
    file->line += piece->lines;
    file->closed = piece->closed;
    return LS_OK;
}

size_t ls_json_next_size(size_t usual, size_t tried, size_t taken)
{
    return taken > 0 ? usual : ls_min(4 * tried, LS_LONGEST_RECORD + LS_STREAM_CHUNK);
}

ls_status ls_json_file_finish(ls_json_file *file, ls_table *table, ls_error *err)
{
    const char *name = file->text->stream->name;
    LS_TRY(skip_space(file, err));
    if (file->text->window.length > 0)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}, line {line:%zu}: text follows the JSON array; give each array a "
                       "file of its own, or put each row on a line",
                       name, file->line);
    if (file->rules.layout.form == LS_JSON_ARRAY && !file->closed)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}, line {line:%zu}: the file ends before its JSON array does", name,
                       file->line);
    return ls_table_count_skipped(table, file->skipped, file->first_skipped.message, err);
}
