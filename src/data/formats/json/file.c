#include "data/formats/json/file.h"

#include "data/columns/declared.h"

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
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, in row %zu", name, line,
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
                       "file of its "
                       "own, or put each row on a line",
                       name, file->line);
    if (file->rules.layout.form == LS_JSON_ARRAY && !file->closed)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s}, line {line:%zu}: the file ends before its JSON array does", name,
                       file->line);
    return ls_table_count_skipped(table, file->skipped, file->first_skipped.message, err);
}
