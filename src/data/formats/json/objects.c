/* Reads JSON whose rows are objects, a batch at a time. The threads scan the batch's pieces, and
 * sort their cells by key. Then, piece by piece, each takes whole columns, so the table cannot
 * depend on the count of threads. */
#include <stdlib.h>

#include "base/os/parallel.h"
#include "data/formats/json/file.h"
#include "data/formats/typed_cells.h"
#include "data/io/budget.h"
#include "data/table/table.h"
#include "data/table/text_cells.h"

enum { PIECE_BYTES = 512 << 10, MOST_THREADS = 32, PIECES_PER_THREAD = 2 };

/* Every row has a cell for every key, so keys that are really data must be stopped, and few rows
 * may be added at a time to a table of many. */
enum { MOST_LATE_KEYS = 10000, CELLS_AT_A_TIME = 1 << 20 };

/* The cells of one key in a piece. */
typedef struct run {
    int32_t key;
    uint32_t lists;
    size_t next, end; /* among the piece's sorted cells */
    size_t filler;
} run;

typedef struct piece {
    ls_json_scanner scanner;
    ls_buffer runs;        /* in the order in which their keys first come */
    ls_buffer run_numbers; /* of uint32_t, by key and from 1 */
    ls_buffer spans, rows; /* the sorted cells */
} piece;

typedef struct reader {
    const ls_read_request *request;
    ls_json_file file;
    ls_dictionary keys, claimed; /* the file's, and the names of the columns that they fill */
    ls_buffer fillers;           /* by key */
    size_t late_keys;
    ls_pool *pool, *own_pool;

    piece pieces[MOST_THREADS * PIECES_PER_THREAD];
    size_t cuts[MOST_THREADS * PIECES_PER_THREAD + 1]; /* where each starts in the window */
    size_t piece_count;
    piece *filling;
    ls_range rows; /* of that piece, which go to the end of the table */
} reader;

/* Guesses where the next row starts: on a new line or, if lines say nothing, after "},". */
static size_t guess_row_start(ls_json_form form, ls_text text, size_t from)
{
    const char *end = text.bytes + text.length, mark = form == LS_JSON_LINES ? '\n' : '}';
    for (const char *at = text.bytes + from; (at = memchr(at, mark, (size_t)(end - at)));) {
        const char *next = ++at;
        next += form == LS_JSON_ARRAY && next < end && *next == ',';
        while (form != LS_JSON_LINES && next < end && ls_is_json_space(*next))
            next++;
        if (form == LS_JSON_LINES || (next < end && *next == '{'))
            return (size_t)(next - text.bytes);
    }
    return text.length;
}

static void cut_batch(reader *in, size_t bytes)
{
    const ls_text batch = {in->file.text->window.bytes, bytes};
    for (size_t i = 1; i < in->piece_count; i++)
        in->cuts[i] = guess_row_start(in->file.rules.layout.form, batch,
                                      ls_max(in->cuts[i - 1], bytes / in->piece_count * i));
    in->cuts[in->piece_count] = bytes;
}

static bool sort_cells(piece *own)
{
    const ls_json_cell *cells = own->scanner.cells.data;
    const size_t count = own->scanner.cells.size / sizeof *cells;
    const size_t keys = ls_dictionary_size(&own->scanner.names);
    own->runs.size = 0;
    if (!ls_buffer_reserve(&own->runs, keys * sizeof(run)) ||
        !ls_buffer_reserve(&own->run_numbers, keys * sizeof(uint32_t)) ||
        !ls_buffer_reserve(&own->spans, count * sizeof(ls_cell_span)) ||
        !ls_buffer_reserve(&own->rows, count * sizeof(uint32_t)))
        return false;
    run *runs = own->runs.data;
    uint32_t *numbers = memset(own->run_numbers.data, 0, keys * sizeof *numbers), run_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (numbers[cells[i].key] == 0) {
            runs[run_count] = (run){.key = cells[i].key};
            numbers[cells[i].key] = ++run_count;
        }
        run *into = &runs[numbers[cells[i].key] - 1];
        into->end++;
        into->lists |= cells[i].lists;
    }
    for (size_t i = 0, start = 0; i < run_count; i++) {
        runs[i].next = start;
        start += runs[i].end;
        runs[i].end = runs[i].next;
    }
    for (size_t i = 0; i < count; i++) {
        const size_t place = runs[numbers[cells[i].key] - 1].end++;
        ((ls_cell_span *)own->spans.data)[place] = cells[i].span;
        ((uint32_t *)own->rows.data)[place] = cells[i].row;
    }
    own->runs.size = run_count * sizeof(run);
    return true;
}

static ls_status scan_piece(reader *in, size_t index, size_t from, ls_error *err)
{
    const ls_decoder *text = in->file.text;
    const size_t to = in->cuts[index + 1];
    piece *own = &in->pieces[index];
    ls_json_scan(&own->scanner, &in->file.rules, (ls_text){text->window.bytes + from, to - from},
                 text->ended && to == text->window.length);
    return sort_cells(own) ? LS_OK : ls_fail_memory(err);
}

static ls_status scan_from_cut(void *context, size_t index, ls_error *err)
{
    reader *in = context;
    return scan_piece(in, index, in->cuts[index], err);
}

/* A column is missing in the rows that do not have its key. */
static bool catch_up(ls_filler *filler, size_t rows)
{
    static const char nothing[64];
    static const ls_cell_span blanks[LS_DICTIONARY_BATCH];
    const ls_column *column = filler->column;
    for (size_t made = 0; (made = column->cells.size / ls_cell_size(column->type)) < rows;)
        if (!ls_filler_add(filler, nothing, blanks, ls_min(rows - made, LS_COUNT(blanks))))
            return false;
    return true;
}

static ls_status fill_column(void *context, size_t index, ls_error *err)
{
    const reader *in = context;
    const piece *from = in->filling;
    run *cells = (run *)from->runs.data + index;
    const uint32_t *rows = from->rows.data;
    const size_t end_row = in->rows.first + in->rows.count;
    ls_filler *filler = (ls_filler *)in->fillers.data + cells->filler;
    while (cells->next < cells->end && rows[cells->next] < end_row) {
        const size_t first = cells->next, row = rows[first];
        const size_t most = ls_min(cells->end - first, end_row - row);
        size_t count = rows[first + most - 1] == row + most - 1 ? most : 1;
        while (count < most && rows[first + count] == row + count)
            count++;
        if (!catch_up(filler, filler->table->rows + row - in->rows.first) ||
            !ls_filler_add(filler, from->scanner.text,
                           (const ls_cell_span *)from->spans.data + first, count))
            return ls_fail_memory(err);
        cells->next += count;
    }
    return LS_OK;
}

/* Of a row of a piece that the file has not yet passed. */
static ls_row_origin origin_of(const reader *in, const piece *own, size_t row)
{
    const ls_json_file *file = &in->file;
    /* The setting can speak only of numbers in strings, as JSON's own have a point. */
    const bool point = in->request->options->decimal == LS_POINT_MARK;
    ls_row_origin origin = {.file = file->text->stream->name,
                            .decimal = point ? LS_DECIMAL_POINT : LS_DECIMAL_PLAIN};
    if (file->rules.layout.form == LS_JSON_LINES)
        origin.line = file->line + ((const uint32_t *)own->scanner.row_lines.data)[row];
    else
        origin.rows_before = file->rows + row;
    return origin;
}

/* Names that differ only in case or spacing match between files, but not within one. */
static ls_status add_filler(reader *in, ls_text key, ls_error *err)
{
    ls_table *table = in->request->table;
    const ls_text name = key.length > 0 ? key : ls_text_of("\"\"");
    ls_column *column = ls_table_like(table, name);
    if (column && ls_dictionary_find(&in->claimed, ls_text_of(column->name)) >= 0) {
        if (ls_text_equal(name, ls_text_of(column->name)))
            return ls_fail(err, LS_BAD_DATA,
                           "{file:%s} has two keys that could be the column '{column:%s}' of the "
                           "files before it; rename one",
                           in->file.text->stream->name, column->name);
        column = NULL;
    }
    if (!column && ls_table_column_count(table) == LS_MOST_COLUMNS)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: more than %d columns",
                       in->file.text->stream->name, LS_MOST_COLUMNS);
    if (!column) column = ls_table_add_column(table, name, LS_CELL_WORD, 1);
    if (!column) return ls_fail_memory(err);
    column->unnamed = key.length == 0;
    const ls_text_filter filter = in->request->filter;
    const ls_filler filler = {.table = table, .column = column};
    const bool whole = ls_dictionary_add(&in->claimed, ls_text_of(column->name)) >= 0 &&
                       (!(column->unnamed || ls_keeps_text(filter, column->name)) ||
                        ls_column_keep_words(column)) &&
                       ls_buffer_append(&in->fillers, &filler, sizeof filler);
    return whole ? LS_OK : ls_fail_memory(err);
}

static ls_status find_filler(reader *in, const piece *own, run *cells, ls_error *err)
{
    const ls_text key = ls_dictionary_at(&own->scanner.names, (size_t)cells->key);
    const int32_t index = ls_dictionary_add(&in->keys, key);
    if (index < 0) return ls_fail_memory(err);
    cells->filler = (size_t)index;
    if (cells->filler < in->fillers.size / sizeof(ls_filler)) return LS_OK;
    const size_t row = in->file.rows + ((const uint32_t *)own->rows.data)[cells->next];
    if (row == 0 || in->late_keys++ < MOST_LATE_KEYS) return add_filler(in, key, err);
    return ls_fail(err, LS_BAD_DATA,
                   "{file:%s}, row {row:%zu}: with '%.*s', more than %d keys have come that the "
                   "first row lacks; if keys are data, such as ids, put them in a list",
                   in->file.text->stream->name, row + 1, LS_QUOTED(key), MOST_LATE_KEYS);
}

static ls_status match_keys(reader *in, piece *own, ls_error *err)
{
    for (size_t i = 0; i < own->runs.size / sizeof(run); i++) {
        run *cells = (run *)own->runs.data + i;
        LS_TRY(find_filler(in, own, cells, err));
        ls_column *column = ((ls_filler *)in->fillers.data)[cells->filler].column;
        if (cells->lists & LS_JSON_HOLDS_STRUCTURES)
            column->unreadable = "its lists hold objects or lists";
        LS_TRY(ls_note_lists(in->request->table, column, in->file.rules.separator,
                             cells->lists & LS_JSON_HAS_ITEMS,
                             cells->lists & LS_JSON_HOLDS_SEPARATOR, err));
    }
    return LS_OK;
}

static void release_fillers(reader *in)
{
    for (size_t i = 0; i < in->fillers.size / sizeof(ls_filler); i++)
        ls_filler_release((ls_filler *)in->fillers.data + i);
}

static bool add_origins(const reader *in, const piece *own, ls_range rows)
{
    ls_table *table = in->request->table;
    const uint32_t *lines = own->scanner.row_lines.data;
    const bool by_line = in->file.rules.layout.form == LS_JSON_LINES;
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        if (row > rows.first && (!by_line || lines[row] == lines[row - 1] + 1)) continue;
        ls_row_origin origin = origin_of(in, own, row);
        origin.row = table->rows + row - rows.first;
        if (!ls_table_add_origin(table, origin)) return false;
    }
    return true;
}

static ls_status add_rows(reader *in, piece *own, ls_error *err)
{
    ls_table *table = in->request->table;
    const size_t count = own->scanner.rows;
    const size_t step = ls_ceil_div(CELLS_AT_A_TIME, ls_table_column_count(table) + 1);
    if (count > LS_MOST_ROWS - table->rows)
        return ls_fail(err, LS_BAD_DATA, "{file:%s}: more than %d rows",
                       in->file.text->stream->name, LS_MOST_ROWS);
    in->filling = own;
    for (size_t first = 0; first < count; first += step) {
        in->rows = (ls_range){first, ls_min(step, count - first)};
        /* A chunk must know whether its last file goes on. */
        if (!add_origins(in, own, (ls_range){first, 1})) return ls_fail_memory(err);
        if (ls_table_is_full(table)) {
            release_fillers(in);
            LS_TRY(ls_table_pass_on(table, err));
        }
        if (!add_origins(in, own, in->rows)) return ls_fail_memory(err);
        LS_TRY(ls_pool_for(in->pool, (ls_range){0, own->runs.size / sizeof(run)}, fill_column, in,
                           err));
        table->rows += in->rows.count;
    }
    return LS_OK;
}

/* Whether a lone object is a whole table: around a list of rows, or of columns that are lists or
 * objects, as pandas writes unless it is told otherwise. */
static bool is_whole_table(const ls_json_scanner *scanner)
{
    const ls_json_cell *cells = scanner->cells.data;
    const size_t count = scanner->cells.size / sizeof *cells;
    size_t lists = 0, nested = 0;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].lists & LS_JSON_HOLDS_STRUCTURES) return true;
        lists += (cells[i].lists & LS_JSON_HAS_ITEMS) != 0;
        nested += ((const ls_json_key *)scanner->keys.data)[cells[i].key].is_nested;
    }
    return count > 1 && (lists == count || nested == count);
}

static ls_status add_piece(reader *in, piece *own, bool is_last, ls_error *err)
{
    ls_json_file *file = &in->file;
    if (is_last && file->rows == 0 && own->scanner.rows == 1 &&
        file->rules.layout.form != LS_JSON_ARRAY && is_whole_table(&own->scanner))
        return ls_fail(
            err, LS_BAD_DATA,
            "{file:%s} is one JSON object, and seems to hold a whole table; " LS_JSON_ROWS_ADVICE
            "; if it is one row, put [ and ] around it",
            file->text->stream->name);
    LS_TRY(match_keys(in, own, err));
    LS_TRY(add_rows(in, own, err));
    return ls_json_file_pass(file, &own->scanner, err);
}

/* A piece that did not start where the one before it ended was cut inside a row, and is scanned
 * again. */
static ls_status add_pieces(reader *in, size_t *taken, ls_error *err)
{
    const ls_decoder *text = in->file.text;
    for (size_t i = 0; i < in->piece_count && !in->file.closed; i++) {
        if (in->cuts[i] == in->cuts[i + 1]) continue;
        if (in->cuts[i] != *taken) LS_TRY(scan_piece(in, i, *taken, err));
        *taken += in->pieces[i].scanner.taken;
        LS_TRY(add_piece(in, &in->pieces[i], text->ended && *taken == text->window.length, err));
    }
    return LS_OK;
}

static ls_status start_threads(reader *in, ls_error *err)
{
    ls_decoder *text = in->file.text;
    LS_TRY(ls_decoder_fill(text, PIECE_BYTES + 1, err));
    /* Every few bytes of a piece may be a cell, which is held twice. */
    const size_t bytes_each = (size_t)PIECES_PER_THREAD * PIECE_BYTES * 8;
    const size_t threads =
        text->window.length > PIECE_BYTES
            ? ls_min(ls_reader_threads(&in->request->options->budget, bytes_each), MOST_THREADS)
            : 1;
    in->piece_count = threads == 1 ? 1 : threads * PIECES_PER_THREAD;
    return ls_reader_pool(in->request->table, threads, &in->own_pool, &in->pool, err);
}

static ls_status read_file(reader *in, ls_error *err)
{
    ls_table *table = in->request->table;
    ls_decoder *text = in->request->text;
    LS_TRY(ls_json_file_open(&in->file, in->request, err));
    LS_TRY(start_threads(in, err));
    const size_t earlier_columns = ls_table_column_count(table);
    const size_t usual = in->piece_count * PIECE_BYTES;
    for (size_t wanted = usual; !in->file.closed;) {
        LS_TRY(ls_decoder_fill(text, wanted + 1, err));
        if (text->window.length == 0) break;
        cut_batch(in, ls_min(text->window.length, wanted));
        LS_TRY(ls_pool_for(in->pool, (ls_range){0, in->piece_count}, scan_from_cut, in, err));
        size_t taken = 0;
        LS_TRY(add_pieces(in, &taken, err));
        ls_decoder_consume(text, taken);
        wanted = ls_json_next_size(usual, wanted, taken);
    }
    LS_TRY(ls_json_file_finish(&in->file, table, err));
    if (table->rows > 0 && ls_table_column_count(table) == 0)
        return ls_fail(err, LS_BAD_DATA, "{file:%s} has no keys in its rows", text->stream->name);
    /* Such as a description of the data that lies beside it. */
    const size_t keys = ls_dictionary_size(&in->keys);
    if (earlier_columns > 0 && keys > 0 && ls_table_column_count(table) == earlier_columns + keys)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s} shares no key with the files before it, which have '%.60s'; name "
                       "only the files of rows, as with a glob",
                       text->stream->name, ls_table_column_at(table, 0)->name);
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        ls_filler filler = {.table = table, .column = ls_table_column_at(table, i)};
        const bool whole = catch_up(&filler, table->rows);
        ls_filler_release(&filler);
        if (!whole) return ls_fail_memory(err);
    }
    return LS_OK;
}

static ls_status read_json_objects(const ls_read_request *request, ls_error *err)
{
    reader *in = calloc(1, sizeof *in);
    if (!in) return ls_fail_memory(err);
    in->request = request;
    const ls_status status = read_file(in, err);
    ls_pool_destroy(in->own_pool);
    for (piece *each = in->pieces; each < in->pieces + in->piece_count; each++) {
        ls_json_scanner_release(&each->scanner);
        ls_buffer_release(&each->runs);
        ls_buffer_release(&each->run_numbers);
        ls_buffer_release(&each->spans);
        ls_buffer_release(&each->rows);
    }
    release_fillers(in);
    ls_buffer_release(&in->fillers);
    ls_dictionary_release(&in->keys);
    ls_dictionary_release(&in->claimed);
    free(in);
    return status;
}

static bool has_objects(ls_text start)
{
    const ls_json_layout layout = ls_json_layout_of(start);
    return layout.form != LS_NOT_JSON && layout.opener == '{';
}

const ls_format ls_json_objects_format = {.name = "JSON",
                                          .sniffs = LS_SNIFF_TEXT,
                                          .sniff = has_objects,
                                          .read = read_json_objects,
                                          .is_lenient = true,
                                          .has_empty_shards = true,
                                          .adds_columns = true};
