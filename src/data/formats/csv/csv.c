/* Reads delimited text a batch at a time, in two steps that the threads share. First they split
 * the batch's pieces into cells. Then each takes whole columns, whose cells it adds in order, so
 * the table cannot depend on the count of threads. One of them fetches the next batch meanwhile. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/pool.h"
#include "data/formats/csv/piece.h"
#include "data/formats/readers.h"
#include "data/io/budget.h"
#include "data/table/sink.h"
#include "data/table/text_cells.h"

enum {
    PIECE_BYTES = 256 << 10,
    LARGEST_PIECE = 4 << 20,
    BYTES_PER_COLUMN = 1024,
    MOST_THREADS = 32,
    PIECES_PER_THREAD = 2
};

typedef struct reader {
    ls_decoder *decoder;
    ls_csv_head head;
    ls_splitting splitting;
    ls_table *table;
    ls_filler *fillers; /* by field */
    ls_pool *pool;
    size_t line; /* where the window starts */

    ls_csv_piece pieces[MOST_THREADS * PIECES_PER_THREAD];
    size_t cuts[MOST_THREADS * PIECES_PER_THREAD + 1]; /* where each starts in the window */
    size_t piece_count, batch_bytes;
    atomic_size_t next_task;
    atomic_bool out_of_memory;
    ls_error fetched;
} reader;

/* Guesses that a line end is the end of a record. */
static void cut_batch(reader *in, size_t bytes)
{
    const char *text = in->decoder->window.bytes;
    for (size_t i = 1; i < in->piece_count; i++) {
        const size_t from = ls_max(in->cuts[i - 1], bytes / in->piece_count * i);
        const char *line_end = memchr(text + from, '\n', bytes - from);
        in->cuts[i] = line_end ? (size_t)(line_end + 1 - text) : bytes;
    }
    in->cuts[in->piece_count] = bytes;
}

static void split_piece(reader *in, size_t index, size_t from)
{
    const ls_text window = in->decoder->window;
    const size_t to = in->cuts[index + 1];
    ls_csv_piece_split(&in->pieces[index], &in->splitting,
                       (ls_text){window.bytes + from, to - from},
                       in->decoder->ended && to == window.length);
}

static void split_pieces(void *context, size_t thread)
{
    (void)thread;
    reader *in = context;
    for (size_t i = 0; (i = in->next_task++) < in->piece_count;)
        split_piece(in, i, in->cuts[i]);
}

static void place_fault(const reader *in, ls_row_fault *fault)
{
    const char *file = in->decoder->stream->name;
    const size_t line = in->line + fault->line;
    const ls_column *column = fault->field < in->head.count ? in->head.columns[fault->field] : NULL;
    if (column)
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, column %zu ('{column:%s}')", file,
                        line, fault->field + 1, column->name);
    else
        ls_error_prefix(&fault->why, "{file:%s}, line {line:%zu}, column %zu", file, line,
                        fault->field + 1);
}

static ls_status refuse_row(const reader *in, ls_row_fault *fault, size_t rows_before,
                            ls_error *err)
{
    if (fault->why.status != LS_BAD_DATA) return ls_error_pass(err, &fault->why);
    place_fault(in, fault);
    if (rows_before == 0 && !in->head.dialect.is_grid &&
        in->line + fault->line <= in->head.line + 1)
        ls_error_append(&fault->why, "; if the table starts further down or is divided otherwise, "
                                     "give --skip-lines or --delimiter");
    return ls_error_pass(err, &fault->why);
}

static ls_status count_rows(reader *in, ls_csv_piece *piece, ls_error *err)
{
    ls_table *table = in->table;
    const char *file = in->decoder->stream->name;
    if (piece->fatal.why.status != LS_OK) return refuse_row(in, &piece->fatal, piece->rows, err);
    if (piece->skipped > 0) {
        place_fault(in, &piece->first_skipped);
        LS_TRY(
            ls_table_count_skipped(table, piece->skipped, piece->first_skipped.why.message, err));
    }
    if (piece->rows > LS_MOST_ROWS - table->rows)
        return ls_fail(err, LS_BAD_DATA, "%s: more than %d rows", file, LS_MOST_ROWS);
    const ls_row_line *jumps = piece->jumps.data;
    for (size_t i = 0; i < piece->jumps.size / sizeof *jumps; i++)
        if (!ls_table_add_origin(table, (ls_row_origin){.file = file,
                                                        .row = table->rows + jumps[i].row,
                                                        .line = in->line + jumps[i].line,
                                                        .decimal = in->head.decimal}))
            return ls_fail_memory(err);
    table->rows += piece->rows;
    in->line += piece->scanner.lines;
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

static void fill_column(reader *in, size_t field)
{
    ls_filler *filler = &in->fillers[field];
    for (size_t i = 0; filler->column && !in->out_of_memory && i < in->piece_count; i++) {
        const ls_csv_piece *piece = &in->pieces[i];
        if (!ls_filler_add(filler, piece->scanner.text, ls_csv_piece_column(piece, field),
                           piece->rows))
            in->out_of_memory = true;
    }
}

/* Neighbours share cache lines of the text, so in a wide file a task has several. */
static void fill_columns(void *context, size_t thread)
{
    (void)thread;
    reader *in = context;
    const size_t tasks = ls_min(in->head.count, 8 * in->piece_count);
    for (size_t task = 0; (task = in->next_task++) <= tasks;) {
        const ls_range fields =
            task > 0 ? ls_share(in->head.count, tasks, task - 1) : (ls_range){0};
        if (task == 0)
            in->fetched.status = ls_decoder_fill(in->decoder, in->batch_bytes, &in->fetched);
        for (size_t i = 0; i < fields.count; i++)
            fill_column(in, fields.first + i);
    }
}

static void run(reader *in, ls_pool_job *job)
{
    in->next_task = 0;
    ls_pool_run(in->pool, job, in);
}

static ls_status make_room(reader *in, ls_error *err)
{
    if (!ls_table_is_full(in->table)) return LS_OK;
    for (size_t i = 0; i < in->head.count; i++)
        ls_filler_release(&in->fillers[i]);
    return ls_table_pass_on(in->table, err);
}

static ls_status read_rows(reader *in, ls_error *err)
{
    for (size_t wanted = in->batch_bytes;;) {
        LS_TRY(ls_decoder_fill(in->decoder, wanted, err));
        if (in->decoder->window.length == 0) return LS_OK;
        LS_TRY(make_room(in, err));
        in->splitting.encoding = in->decoder->encoding;
        cut_batch(in, ls_min(in->decoder->window.length, wanted));
        run(in, split_pieces);
        size_t taken = 0;
        LS_TRY(join_pieces(in, &taken, err));
        ls_decoder_consume(in->decoder, taken);
        /* A record longer than the batch needs a longer one, up to the scanner's limit. */
        wanted = taken > 0 ? in->batch_bytes : ls_min(4 * wanted, LS_LONGEST_RECORD + PIECE_BYTES);
        run(in, fill_columns);
        if (in->out_of_memory) return ls_fail_memory(err);
        LS_TRY(ls_error_pass(err, &in->fetched));
    }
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
    return ls_pool_create(threads, &in->pool, err);
}

static ls_status start_columns(reader *in, ls_text_filter filter, ls_error *err)
{
    /* Only there does a cell such as 1.234 mean the same whatever else its column holds. */
    const bool plain = in->head.decimal == LS_DECIMAL_PLAIN || in->head.decimal == LS_DECIMAL_POINT;
    in->fillers = LS_NEW(&in->head.arena, ls_filler, in->head.count);
    if (!in->fillers) return ls_fail_memory(err);
    for (size_t i = 0; i < in->head.count; i++) {
        ls_column *column = in->head.columns[i];
        in->fillers[i] = (ls_filler){.table = in->table, .column = column};
        if (column &&
            (!plain || column->unnamed || filter.keeps_text(filter.context, column->name)) &&
            !ls_column_keep_words(column))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

static ls_status read_file(reader *in, const ls_data_options *options, ls_text_filter filter,
                           ls_error *err)
{
    ls_table *table = in->table;
    const ls_stream *stream = in->decoder->stream;
    LS_TRY(ls_csv_read_head(in->decoder, options, table, &in->head, err));
    in->line = in->head.line;
    in->splitting = (ls_splitting){.head = &in->head, .skips = options->skips_bad_rows};
    if (!ls_table_add_origin(table, (ls_row_origin){.file = stream->name,
                                                    .row = table->rows,
                                                    .line = in->line,
                                                    .decimal = in->head.decimal}))
        return ls_fail_memory(err);
    LS_TRY(start_columns(in, filter, err));
    LS_TRY(start_threads(in, options, err));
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
    ls_pool_destroy(in->pool);
    for (size_t i = 0; i < in->piece_count; i++)
        ls_csv_piece_release(&in->pieces[i]);
    for (size_t i = 0; in->fillers && i < in->head.count; i++)
        ls_filler_release(&in->fillers[i]);
    ls_arena_release(&in->head.arena);
    free(in);
}

static ls_status read_text(const ls_read_request *request, ls_decoder *text, bool is_grid,
                           ls_error *err)
{
    reader *in = calloc(1, sizeof *in);
    if (!in) return ls_fail_memory(err);
    in->table = request->table;
    in->decoder = text;
    in->head.dialect.is_grid = is_grid;
    const ls_status status = read_file(in, request->options, request->filter, err);
    release(in);
    return status;
}

ls_status ls_read_csv(const ls_read_request *request, ls_error *err)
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
