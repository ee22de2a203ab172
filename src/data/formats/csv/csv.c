/* Reads delimited text a batch at a time, in two steps that the threads share. First they split
 * the batch's pieces into cells. Then each takes whole columns, whose cells it adds in order, so
 * the table cannot depend on the count of threads. One of them fetches the next batch meanwhile. */
#include <stdlib.h>

#include "base/os/parallel.h"
#include "data/formats/csv/reader.h"
#include "data/formats/csv/records.h"
#include "data/formats/grid.h"
#include "data/io/budget.h"
#include "data/table/move.h"
#include "data/table/table.h"
#include "data/table/text_cells.h"

/* Lines count from 0 at the start of the piece. */
typedef struct row_line {
    size_t row, line;
} row_line;

typedef struct row_fault {
    size_t line, field;
    ls_error why; /* without the place; its status is LS_OK if there is no fault */
} row_fault;

/* A piece of the text as checked rows, with their cells listed column by column. */
typedef struct csv_piece {
    ls_scanner scanner; /* its `at` and `lines` say how much the whole records took */
    size_t rows, stride;
    ls_buffer spans;
    ls_buffer jumps; /* of ls_row_line, for each row that is not on the line after the last */
    size_t skipped;
    row_fault first_skipped, fatal;
} csv_piece;

typedef struct splitting {
    const ls_csv_head *head;
    const char *encoding; /* for messages */
    bool skips;
} splitting;

static inline const ls_cell_span *column_spans(const csv_piece *piece, size_t field)
{
    return (const ls_cell_span *)piece->spans.data + field * piece->stride;
}

/* The row that is being checked, which is the one after the piece's last. */
static ls_text cell_at(const csv_piece *piece, size_t field)
{
    return ls_span_text(&piece->scanner, column_spans(piece, field)[piece->rows]);
}

static size_t text_length(ls_text text)
{
    const char *nul = memchr(text.bytes, 0, text.length);
    return ls_utf8_valid_length(text.bytes, nul ? (size_t)(nul - text.bytes) : text.length);
}

/* In a file of one column, a blank line is a missing value. */
static bool is_blank(const csv_piece *piece, const ls_csv_head *head)
{
    for (size_t field = 0; field < ls_min(piece->scanner.count, head->count); field++)
        if (ls_text_trim(cell_at(piece, field)).length > 0) return false;
    return !piece->scanner.spills && head->count > 1;
}

/* As it is where files were joined end to end, each perhaps with its byte order mark. */
static bool repeats_header(const csv_piece *piece, const ls_csv_head *head)
{
    if (!head->header || piece->scanner.count < head->count) return false;
    for (size_t field = head->count; field-- > 0;) {
        ls_text cell = cell_at(piece, field);
        if (field == 0) (void)ls_take_prefix(&cell, "\ufeff");
        if (!ls_text_equal(ls_text_trim(cell), head->header[field])) return false;
    }
    return true;
}

static void explain_ragged(const csv_piece *piece, const ls_csv_head *head, row_fault *fault)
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

static void explain_bytes(const csv_piece *piece, const splitting *how, row_fault *fault)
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
static bool note_fault(csv_piece *piece, const splitting *how, fault_kind kind, ls_scanned found,
                       size_t line)
{
    /* A quote that runs over lines to a wrong end may have swallowed any number of rows. */
    const bool one_row =
        found == LS_RECORD || (found == LS_STRAY_TEXT && piece->scanner.lines == line + 1);
    const bool skipped = how->skips && one_row;
    if (skipped && piece->skipped++ > 0) return true;
    row_fault *fault = skipped ? &piece->first_skipped : &piece->fatal;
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

static bool split_rows(csv_piece *piece, const splitting *how)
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
            !ls_buffer_append(&piece->jumps, &(row_line){.row = piece->rows, .line = line},
                              sizeof(row_line)))
            return false;
        expected_line = line + 1;
        piece->rows++;
    }
}

/* The text must start with a record, and `ended` says that nothing follows it. */
static void split_text(csv_piece *piece, const splitting *how, ls_text text, bool ended)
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

enum {
    PIECE_BYTES = 256 << 10,
    LARGEST_PIECE = 4 << 20,
    BYTES_PER_COLUMN = 1024,
    MOST_THREADS = 32,
    PIECES_PER_THREAD = 2
};

typedef struct ls_csv_reader {
    ls_decoder *decoder;
    ls_csv_head head;
    splitting splitting;
    ls_csv_target own, *to; /* the file's table, and where the batch goes */
    ls_pool *pool, *own_pool;

    ls_text batch;
    bool ended; /* nothing follows the batch */
    csv_piece pieces[MOST_THREADS * PIECES_PER_THREAD];
    size_t cuts[MOST_THREADS * PIECES_PER_THREAD + 1]; /* where each starts in the batch */
    size_t piece_count, batch_bytes;
    size_t field_groups; /* neighbours share cache lines of the text, so a thread takes several */
} reader;

/* Guesses that a line end is the end of a record. */
static void cut_batch(reader *in)
{
    const char *text = in->batch.bytes;
    const size_t bytes = in->batch.length;
    for (size_t i = 1; i < in->piece_count; i++) {
        const size_t from = ls_max(in->cuts[i - 1], bytes / in->piece_count * i);
        const char *line_end = memchr(text + from, '\n', bytes - from);
        in->cuts[i] = line_end ? (size_t)(line_end + 1 - text) : bytes;
    }
    in->cuts[in->piece_count] = bytes;
}

static void split_piece(reader *in, size_t index, size_t from)
{
    const size_t to = in->cuts[index + 1];
    split_text(&in->pieces[index], &in->splitting, (ls_text){in->batch.bytes + from, to - from},
               in->ended && to == in->batch.length);
}

static ls_status split_at_cut(void *context, size_t index, ls_error *err)
{
    (void)err;
    reader *in = context;
    split_piece(in, index, in->cuts[index]);
    return LS_OK;
}

static void place_fault(const reader *in, row_fault *fault)
{
    const char *file = in->decoder->stream->name;
    const size_t line = in->to->line + fault->line;
    const ls_column *column = fault->field < in->head.count ? in->head.columns[fault->field] : NULL;
    if (column)
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, column %zu ('{column:%s}')", file,
                        line, fault->field + 1, column->name);
    else
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, column %zu", file, line,
                        fault->field + 1);
}

static ls_status refuse_row(const reader *in, row_fault *fault, size_t rows_before, ls_error *err)
{
    if (fault->why.status != LS_BAD_DATA) return ls_error_pass(err, &fault->why);
    place_fault(in, fault);
    if (rows_before == 0 && !in->head.dialect.is_grid &&
        in->to->line + fault->line <= in->head.line + 1)
        ls_error_append(&fault->why, "; if the table starts further down or is divided otherwise, "
                                     "give --skip-lines or --delimiter");
    return ls_error_pass(err, &fault->why);
}

static ls_status count_rows(reader *in, csv_piece *piece, ls_error *err)
{
    ls_table *table = in->to->table;
    const char *file = in->decoder->stream->name;
    if (piece->fatal.why.status != LS_OK) return refuse_row(in, &piece->fatal, piece->rows, err);
    if (piece->skipped > 0) {
        place_fault(in, &piece->first_skipped);
        LS_TRY(
            ls_table_count_skipped(table, piece->skipped, piece->first_skipped.why.message, err));
    }
    if (piece->rows > LS_MOST_ROWS - table->rows)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: more than %d rows", file, LS_MOST_ROWS);
    const row_line *jumps = piece->jumps.data;
    for (size_t i = 0; i < piece->jumps.size / sizeof *jumps; i++)
        if (!ls_table_add_origin(table, (ls_row_origin){.file = file,
                                                        .row = table->rows + jumps[i].row,
                                                        .line = in->to->line + jumps[i].line,
                                                        .decimal = in->head.decimal}))
            return ls_fail_memory(err);
    table->rows += piece->rows;
    in->to->line += piece->scanner.lines;
    return LS_OK;
}

/* A piece that did not start where the one before it ended was cut inside quotes, and is split
 * again. */
static ls_status join_pieces(reader *in, size_t *taken, ls_error *err)
{
    *taken = 0;
    for (size_t i = 0; i < in->piece_count; i++) {
        if (in->cuts[i] != *taken && in->cuts[i] < in->cuts[i + 1]) split_piece(in, i, *taken);
        LS_TRY(count_rows(in, &in->pieces[i], err));
        *taken += in->pieces[i].scanner.at;
    }
    return LS_OK;
}

/* Turn 0 fetches the next batch, and each of the others adds a group of fields to the table. */
static ls_status fill_columns(void *context, size_t turn, ls_error *err)
{
    const reader *in = context;
    if (turn == 0) return ls_decoder_fill(in->decoder, in->batch_bytes, err);
    const ls_range fields = ls_share(in->head.count, in->field_groups, turn - 1);
    for (const csv_piece *piece = in->pieces; piece < in->pieces + in->piece_count; piece++)
        for (size_t field = fields.first; field < fields.first + fields.count; field++) {
            if (!in->to->fillers[field].column) continue;
            if (!ls_filler_add(&in->to->fillers[field], piece->scanner.text,
                               column_spans(piece, field), piece->rows))
                return ls_fail_memory(err);
        }
    return LS_OK;
}

ls_status ls_csv_pass_on(const ls_csv_head *head, const ls_csv_target *to, ls_error *err)
{
    if (to->table->rows == 0) return LS_OK;
    for (size_t i = 0; i < head->count; i++)
        ls_filler_release(&to->fillers[i]);
    return ls_table_pass_on(to->table, err);
}

/* Counts the rows among the text's first `wanted` bytes, and leaves their cells in the pieces. */
static ls_status split_batch(reader *in, ls_text text, bool ended, size_t wanted, size_t *taken,
                             ls_error *err)
{
    const ls_table *table = in->to->table;
    if (ls_table_is_full(table) || ls_table_is_sealed(table))
        LS_TRY(ls_csv_pass_on(&in->head, in->to, err));
    in->splitting.encoding = in->decoder->encoding;
    in->batch = (ls_text){text.bytes, ls_min(text.length, wanted)};
    in->ended = ended && text.length <= wanted;
    cut_batch(in);
    LS_TRY(ls_pool_for(in->pool, (ls_range){0, in->piece_count}, split_at_cut, in, err));
    return join_pieces(in, taken, err);
}

/* A record longer than the batch needs a longer one, up to the scanner's limit. */
static size_t next_batch_bytes(const reader *in, size_t wanted, size_t taken)
{
    return taken > 0 ? in->batch_bytes : ls_min(4 * wanted, LS_LONGEST_RECORD + PIECE_BYTES);
}

static ls_status read_rows(reader *in, ls_error *err)
{
    ls_decoder *decoder = in->decoder;
    in->to = &in->own;
    for (size_t wanted = in->batch_bytes, taken = 0;;
         wanted = next_batch_bytes(in, wanted, taken)) {
        LS_TRY(ls_decoder_fill(decoder, wanted, err));
        if (decoder->window.length == 0) return LS_OK;
        LS_TRY(split_batch(in, decoder->window, decoder->ended, wanted, &taken, err));
        ls_decoder_consume(decoder, taken);
        LS_TRY(ls_pool_for(in->pool, (ls_range){0, 1 + in->field_groups}, fill_columns, in, err));
    }
}

ls_status ls_csv_read_span(reader *in, ls_csv_target *to, ls_text text, bool ended, size_t *taken,
                           ls_error *err)
{
    in->to = to;
    *taken = 0;
    for (size_t wanted = in->batch_bytes, more = 0; *taken < text.length;
         wanted = next_batch_bytes(in, wanted, more)) {
        const ls_text rest = {text.bytes + *taken, text.length - *taken};
        LS_TRY(split_batch(in, rest, ended, wanted, &more, err));
        LS_TRY(ls_pool_for(in->pool, (ls_range){1, in->field_groups}, fill_columns, in, err));
        *taken += more;
        if (rest.length <= wanted) break;
    }
    return LS_OK;
}

static ls_status start_threads(reader *in, const ls_data_options *options, ls_error *err)
{
    const size_t piece_bytes =
        ls_min(ls_max(PIECE_BYTES, in->head.count * BYTES_PER_COLUMN), LARGEST_PIECE);
    LS_TRY(ls_decoder_fill(in->decoder, piece_bytes + 1, err));
    /* Each byte of a piece may need a span, and a cell. */
    const size_t bytes_each = PIECES_PER_THREAD * piece_bytes * 16;
    const size_t threads =
        in->decoder->window.length > piece_bytes
            ? ls_min(ls_reader_threads(&options->budget, bytes_each), MOST_THREADS)
            : 1;
    in->piece_count = threads == 1 ? 1 : threads * PIECES_PER_THREAD;
    in->batch_bytes = in->piece_count * piece_bytes;
    in->field_groups = ls_min(in->head.count, 3 * in->piece_count);
    return ls_reader_pool(in->own.table, threads, &in->own_pool, &in->pool, err);
}

static ls_status start_columns(reader *in, ls_text_filter filter, ls_error *err)
{
    /* Only there does a cell such as 1.234 mean the same whatever else its column holds. */
    const bool plain = in->head.decimal == LS_DECIMAL_PLAIN || in->head.decimal == LS_DECIMAL_POINT;
    in->own.fillers = LS_NEW(&in->head.arena, ls_filler, in->head.count);
    if (!in->own.fillers) return ls_fail_memory(err);
    for (size_t i = 0; i < in->head.count; i++) {
        ls_column *column = in->head.columns[i];
        in->own.fillers[i] = (ls_filler){.table = in->own.table, .column = column};
        if (column && (!plain || column->unnamed || ls_keeps_text(filter, column->name)) &&
            !ls_column_keep_words(column))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

static ls_status read_file(reader *in, const ls_data_options *options, ls_text_filter filter,
                           ls_error *err)
{
    ls_table *table = in->own.table;
    const ls_stream *stream = in->decoder->stream;
    LS_TRY(ls_csv_read_head(in->decoder, options, table, &in->head, err));
    in->own.line = in->head.line;
    in->splitting = (splitting){.head = &in->head, .skips = options->skips_bad_rows};
    if (!ls_table_add_origin(table, (ls_row_origin){.file = stream->name,
                                                    .row = table->rows,
                                                    .line = in->own.line,
                                                    .decimal = in->head.decimal}))
        return ls_fail_memory(err);
    LS_TRY(start_columns(in, filter, err));
    LS_TRY(start_threads(in, options, err));
    LS_TRY(ls_csv_read_shares(&(ls_csv_file){.reader = in,
                                             .decoder = in->decoder,
                                             .head = &in->head,
                                             .target = &in->own,
                                             .options = options,
                                             .has_threads = in->pool != NULL},
                              err));
    LS_TRY(read_rows(in, err));
    /* A column without a name need not be in every file. */
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_column *column = ls_table_column_at(table, i);
        if (column->unnamed && !ls_column_pad(column, table->rows)) return ls_fail_memory(err);
    }
    return LS_OK;
}

static void release(reader *in)
{
    ls_pool_destroy(in->own_pool);
    for (size_t i = 0; i < in->piece_count; i++) {
        ls_scanner_release(&in->pieces[i].scanner);
        ls_buffer_release(&in->pieces[i].spans);
        ls_buffer_release(&in->pieces[i].jumps);
    }
    for (size_t i = 0; in->own.fillers && i < in->head.count; i++)
        ls_filler_release(&in->own.fillers[i]);
    ls_arena_release(&in->head.arena);
    free(in);
}

static ls_status read_text(const ls_read_request *request, ls_decoder *text, bool is_grid,
                           ls_error *err)
{
    reader *in = calloc(1, sizeof *in);
    if (!in) return ls_fail_memory(err);
    in->own.table = request->table;
    in->decoder = text;
    in->head.dialect.is_grid = is_grid;
    const ls_status status = read_file(in, request->options, request->filter, err);
    release(in);
    return status;
}

static ls_status read_csv(const ls_read_request *request, ls_error *err)
{
    return read_text(request, request->text, false, err);
}

ls_status ls_read_grid(const ls_read_request *request, ls_byte_source grid, ls_error *err)
{
    ls_stream stream = ls_stream_of(request->stream->name, grid);
    ls_decoder text;
    ls_status status = ls_decoder_open(&text, &stream, NULL, err);
    if (status == LS_OK) status = read_text(request, &text, true, err);
    ls_decoder_close(&text);
    ls_stream_close(&stream);
    return status;
}

const ls_format ls_csv_format = {.name = "text",
                                 .sniffs = LS_SNIFF_TEXT,
                                 .read = read_csv,
                                 .is_lenient = true,
                                 .has_header = true};
