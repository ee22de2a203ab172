/* Reads JSON whose rows are arrays. Their cells have no names, and the first row may be a header,
 * so they are read as a grid. */

#include "data/formats/grid.h"
#include "data/formats/json/file.h"

typedef struct reader {
    ls_json_file file;
    ls_json_scanner piece;
    size_t wanted;
    size_t lines_written;
} reader;

/* Rows of JSON Lines keep their lines, for messages. */
static bool write_rows(reader *in, size_t first_line, ls_buffer *to)
{
    const ls_json_scanner *piece = &in->piece;
    const ls_json_cell *cells = piece->cells.data;
    const size_t count = piece->cells.size / sizeof *cells;
    bool whole = true;
    for (size_t row = 0, i = 0; whole && row < piece->rows; row++) {
        const size_t line = first_line + ((const uint32_t *)piece->row_lines.data)[row];
        const size_t gap =
            in->file.rules.layout.form == LS_JSON_LINES ? line - 1 - in->lines_written : 0;
        whole = ls_buffer_fill(to, '\n', gap);
        for (const size_t first = i; whole && i < count && cells[i].row == row; i++)
            whole = ls_buffer_append(to, ",", i > first) &&
                    ls_grid_add_cell(
                        to, (ls_text){piece->text + cells[i].span.start, cells[i].span.length});
        whole = whole && ls_buffer_append(to, "\n", 1);
        in->lines_written += gap + 1;
    }
    return whole;
}

static ls_status read_piece(void *context, ls_buffer *to, bool *ended, ls_error *err)
{
    reader *in = context;
    ls_decoder *text = in->file.text;
    LS_TRY(ls_decoder_fill(text, in->wanted, err));
    *ended = in->file.closed || text->window.length == 0;
    if (*ended) return LS_OK;
    const size_t size = ls_min(text->window.length, in->wanted), first_line = in->file.line;
    ls_json_scan(&in->piece, &in->file.rules, (ls_text){text->window.bytes, size},
                 text->ended && size == text->window.length);
    LS_TRY(ls_json_file_pass(&in->file, &in->piece, err));
    ls_decoder_consume(text, in->piece.taken);
    in->wanted = ls_json_next_size(LS_STREAM_CHUNK, in->wanted, in->piece.taken);
    return write_rows(in, first_line, to) ? LS_OK : ls_fail_memory(err);
}

static ls_status read_json_arrays(const ls_read_request *request, ls_error *err)
{
    reader in = {.wanted = LS_STREAM_CHUNK};
    ls_status status = ls_json_file_open(&in.file, request, err);
    if (status == LS_OK)
        status = ls_read_grid(request, (ls_byte_source){.read = read_piece, .context = &in}, err);
    if (status == LS_OK) status = ls_json_file_finish(&in.file, request->table, err);
    ls_json_scanner_release(&in.piece);
    return status;
}

static bool has_arrays(ls_text start)
{
    const ls_json_layout layout = ls_json_layout_of(start);
    return layout.form != LS_NOT_JSON && layout.opener == '[';
}

const ls_format ls_json_arrays_format = {.name = "JSON arrays",
                                         .sniffs = LS_SNIFF_TEXT,
                                         .sniff = has_arrays,
                                         .read = read_json_arrays,
                                         .is_lenient = true,
                                         .has_empty_shards = true};
