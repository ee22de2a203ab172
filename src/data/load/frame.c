#include "data/load/frame.h"

#include <errno.h>
#include <stdio.h>

#include "data/formats/arrow/arrow.h"

/* Arrow's structures may be moved, as a growing buffer does. */
typedef struct part {
    const char *name; /* of its one column; NULL for record batches */
    size_t rows;
    struct ArrowSchema schema;
    ls_buffer batches;
    ls_borrowed_numbers numbers; /* in place of those two, if it has a run */
} part;

static size_t part_count(const ls_frame *frame)
{
    return frame->parts.size / sizeof(part);
}

static size_t batch_count(const part *own)
{
    return own->batches.size / sizeof(struct ArrowArray);
}

static part *add_part(ls_frame *frame, const char *name)
{
    const ls_text trimmed = ls_text_trim(ls_text_of(name ? name : "")); /* as in a file's header */
    const part added = {.name = name ? ls_arena_text(&frame->arena, trimmed.bytes, trimmed.length)
                                     : NULL};
    if (frame->arena.failed || !ls_buffer_append(&frame->parts, &added, sizeof added)) return NULL;
    return (part *)frame->parts.data + part_count(frame) - 1;
}

static ls_status pass_failure(struct ArrowArrayStream *stream, int code, ls_error *err)
{
    const char *cause = stream->get_last_error ? stream->get_last_error(stream) : NULL;
    char room[128];
    return ls_fail(err,
                   code == ENOMEM ? LS_OUT_OF_MEMORY
                   : code == EIO  ? LS_IO_ERROR
                                  : LS_BAD_DATA,
                   "the Arrow stream failed: %s",
                   cause ? cause : strerror_r(code, room, sizeof room));
}

ls_status ls_frame_add_stream(ls_frame *frame, const char *name, struct ArrowArrayStream *stream,
                              ls_progress_hook progress, ls_error *err)
{
    if (!stream || !stream->release || !stream->get_schema || !stream->get_next)
        return ls_refuse(err, "the Arrow stream is NULL or already released");
    part *own = add_part(frame, name);
    if (!own) return ls_fail_memory(err);
    struct ArrowSchema schema = {0};
    int code = stream->get_schema(stream, &schema);
    if (code == 0) own->schema = schema;
    while (code == 0) {
        struct ArrowArray batch = {0};
        if (!ls_buffer_reserve(&own->batches, sizeof batch)) return ls_fail_memory(err);
        code = stream->get_next(stream, &batch);
        if (code != 0) break;
        if (!batch.release) return LS_OK;
        (void)ls_buffer_append(&own->batches, &batch, sizeof batch);
        if (batch.length > LS_MOST_ROWS - (int64_t)own->rows)
            return ls_fail(err, LS_BAD_DATA, "the Arrow stream: more than %d rows", LS_MOST_ROWS);
        own->rows += batch.length > 0 ? (size_t)batch.length : 0;
        if (!name) LS_TRY(ls_tell_progress(progress, LS_STAGE_READING, own->rows, 0, err));
    }
    return pass_failure(stream, code, err);
}

ls_status ls_frame_add_numbers(ls_frame *frame, const char *name, ls_number_type type, size_t width,
                               ls_number_run run, ls_error *err)
{
    ls_number_run *kept = LS_NEW(&frame->arena, ls_number_run, 1);
    part *own = add_part(frame, name);
    if (!kept || !own) return ls_fail_memory(err);
    *kept = run;
    own->rows = run.rows.count;
    own->numbers =
        (ls_borrowed_numbers){.type = type, .width = width, .runs = kept, .run_count = 1};
    return LS_OK;
}

size_t ls_frame_rows(const ls_frame *frame)
{
    size_t in_streams = 0, in_columns = 0;
    for (size_t i = 0; i < part_count(frame); i++) {
        const part *own = (const part *)frame->parts.data + i;
        in_streams += own->name ? 0 : own->rows;
        in_columns = own->name ? own->rows : in_columns;
    }
    return ls_max(in_streams, in_columns);
}

void ls_frame_release(ls_frame *frame)
{
    for (size_t i = 0; i < part_count(frame); i++) {
        part *own = (part *)frame->parts.data + i;
        struct ArrowArray *batches = own->batches.data;
        for (size_t n = 0; n < batch_count(own); n++)
            batches[n].release(&batches[n]);
        if (own->schema.release) own->schema.release(&own->schema);
        ls_buffer_release(&own->batches);
    }
    ls_buffer_release(&frame->parts);
    ls_arena_release(&frame->arena);
}

/* One part on its way into the table. */
typedef struct cursor {
    const part *part;
    ls_arrow_reader reader;
    const struct ArrowArray *batch; /* a record batch, with later ones behind it */
    size_t row;                     /* of that batch, or else of the numbers */
    ls_column *column;              /* of the numbers */
    bool spells;                    /* they are too large for doubles */
} cursor;

/* Makes a column's arrays look like record batches, so that one reader serves both. */
static ls_status open_column(cursor *at, ls_arena *arena, ls_error *err)
{
    static const void *no_validity[1];
    const part *own = at->part;
    struct ArrowArray *batches = LS_NEW(arena, struct ArrowArray, batch_count(own)),
                      **arrays = LS_NEW(arena, struct ArrowArray *, batch_count(own));
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < batch_count(own); i++) {
        arrays[i] = (struct ArrowArray *)own->batches.data + i;
        batches[i] = (struct ArrowArray){.length = arrays[i]->length,
                                         .n_buffers = 1,
                                         .buffers = no_validity,
                                         .n_children = 1,
                                         .children = &arrays[i]};
    }
    at->batch = batches;
    struct ArrowSchema field = own->schema, *fields = &field;
    field.name = own->name;
    return ls_arrow_open(
        &at->reader, &(struct ArrowSchema){.format = "+s", .n_children = 1, .children = &fields},
        err);
}

static ls_status open_stream(cursor *at, bool borrows, ls_arena *arena, ls_error *err)
{
    at->batch = at->part->batches.data;
    LS_TRY(at->part->name ? open_column(at, arena, err)
                          : ls_arrow_open(&at->reader, &at->part->schema, err));
    const size_t count = batch_count(at->part);
    for (size_t i = 0; i < count; i++)
        LS_TRY(ls_arrow_check(&at->reader, &at->batch[i], err));
    return borrows ? ls_arrow_borrow_numbers(&at->reader, at->batch, count, err) : LS_OK;
}

static ls_status open_numbers(cursor *at, ls_table *table, ls_error *err)
{
    const ls_borrowed_numbers *numbers = &at->part->numbers;
    const char *name = at->part->name;
    if (ls_table_find_exact(table, name))
        return ls_fail(err, LS_BAD_DATA, "the data: two columns are named '{column:%s}'", name);
    const bool fit = ls_borrowed_numbers_fit(numbers);
    if (!fit && (numbers->width > 1 || numbers->runs->positions))
        return ls_fail(err, LS_BAD_DATA,
                       "column '{column:%s}' has whole numbers of 2^53 or more in size; give it as "
                       "floats, or as a plain column",
                       name);
    at->column = ls_table_add_column(table, ls_text_of(name), fit ? LS_CELL_DOUBLE : LS_CELL_WORD,
                                     numbers->width);
    if (!at->column) return ls_fail_memory(err);
    at->spells = !fit;
    if (fit && table->sink) at->column->source = numbers;
    return LS_OK;
}

static ls_status read_numbers(cursor *at, size_t count, ls_error *err)
{
    const ls_borrowed_numbers *numbers = &at->part->numbers;
    const ls_range rows = {at->row, count};
    ls_buffer *cells = &at->column->cells;
    if (!at->spells) {
        const size_t size = count * numbers->width * sizeof(double);
        if (!ls_buffer_reserve(cells, size)) return ls_fail_memory(err);
        ls_borrowed_numbers_read(numbers, rows,
                                 (double *)cells->data + cells->size / sizeof(double));
        cells->size += size;
        return LS_OK;
    }
    for (size_t row = rows.first; row < rows.first + count; row++) {
        uint64_t bits = 0;
        memcpy(&bits, numbers->runs->values + (ptrdiff_t)row * numbers->runs->stride, sizeof bits);
        ls_spelling room;
        const ls_typed_value value = numbers->type == LS_NUMBER_INT64
                                         ? ls_signed_value((int64_t)bits, &room)
                                         : ls_unsigned_value(bits, false, &room);
        LS_TRY(ls_put_value(&at->reader.maker, at->column, value, err));
    }
    return LS_OK;
}

/* One column of a part, whose cells must be made. */
typedef struct task {
    cursor *at;
    size_t field;
} task;

/* The next `rows` of each. */
typedef struct slice {
    const task *tasks;
    size_t rows;
} slice;

/* Moves past as many of `*left` rows as one batch has, and gives their place in it. */
static ls_range take_rows(const struct ArrowArray **batch, size_t *row, size_t *left)
{
    for (; *row == (size_t)(*batch)->length; *row = 0)
        ++*batch;
    const ls_range rows = {*row, ls_min(*left, (size_t)(*batch)->length - *row)};
    *row += rows.count;
    *left -= rows.count;
    return rows;
}

static ls_status read_column(void *context, size_t index, ls_error *err)
{
    const slice *next = context;
    const task *own = &next->tasks[index];
    if (own->at->column) return read_numbers(own->at, next->rows, err);
    const struct ArrowArray *batch = own->at->batch;
    for (size_t row = own->at->row, left = next->rows; left > 0;) {
        const ls_range rows = take_rows(&batch, &row, &left);
        LS_TRY(ls_arrow_read_field(&own->at->reader, batch, own->field, rows, err));
    }
    return LS_OK;
}

static void advance(cursor *at, size_t rows)
{
    if (at->column) at->row += rows;
    while (!at->column && rows > 0)
        (void)take_rows(&at->batch, &at->row, &rows);
}

/* The parts on their way into the table. */
typedef struct frame_reader {
    cursor *cursors;
    size_t count;
    task *tasks; /* first those that any thread may take */
    size_t task_count, shared_count;
    ls_pool *pool, *own_pool;
} frame_reader;

static void list_tasks(frame_reader *in, ls_arrow_work wanted)
{
    for (cursor *at = in->cursors; at < in->cursors + in->count; at++) {
        if (at->column && !at->column->source && wanted == LS_ARROW_WORK_ANYWHERE)
            in->tasks[in->task_count++] = (task){at};
        for (size_t field = 0; field < at->reader.field_count; field++)
            if (ls_arrow_work_of(&at->reader, field) == wanted)
                in->tasks[in->task_count++] = (task){at, field};
    }
}

static ls_status share_out(frame_reader *in, const ls_table *table, const ls_budget *budget,
                           ls_arena *arena, ls_error *err)
{
    enum { ROWS_WORTH_THREADS = 1024, CELLS_WORTH_THREADS = 1 << 15, BYTES_PER_THREAD = 1 << 20 };
    in->tasks = LS_NEW(arena, task, ls_table_column_count(table));
    LS_TRY(ls_arena_check(arena, err));
    list_tasks(in, LS_ARROW_WORK_ANYWHERE);
    in->shared_count = in->task_count;
    list_tasks(in, LS_ARROW_WORK_ALONE);
    const size_t rows = in->cursors->part->rows;
    if (rows < ROWS_WORTH_THREADS || in->shared_count * rows < CELLS_WORTH_THREADS) return LS_OK;
    const size_t threads = ls_min(ls_reader_threads(budget, BYTES_PER_THREAD), in->shared_count);
    return ls_reader_pool(table, threads, &in->own_pool, &in->pool, err);
}

/* In slices of rows, since one batch may be far larger than a chunk. */
static ls_status read_side_by_side(const frame_reader *in, ls_table *table, ls_error *err)
{
    enum { SLICE_CELLS = 1 << 18, LEAST_ROWS = 64 };
    size_t width = 1;
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        width += ls_table_column_at(table, i)->width;
    const ls_range shared = {0, in->shared_count},
                   others = {in->shared_count, in->task_count - in->shared_count};
    for (size_t left = in->cursors->part->rows; left > 0;) {
        slice next = {in->tasks, ls_min(left, ls_max(SLICE_CELLS / width, LEAST_ROWS))};
        if (ls_table_is_full(table)) LS_TRY(ls_table_pass_on(table, err));
        LS_TRY(ls_pool_for(in->pool, shared, read_column, &next, err));
        LS_TRY(ls_pool_for(NULL, others, read_column, &next, err));
        for (size_t i = 0; i < in->count; i++)
            advance(&in->cursors[i], next.rows);
        table->rows += next.rows;
        left -= next.rows;
        /* A column without a name need not be in every stream. */
        for (size_t i = 0; i < ls_table_column_count(table); i++)
            if (!ls_table_column_at(table, i)->source)
                LS_TRY(
                    ls_put_missing(&in->cursors->reader.maker, ls_table_column_at(table, i), err));
    }
    return LS_OK;
}

static ls_status check_rows(const part *parts, size_t count, ls_error *err)
{
    const part *first = parts;
    for (size_t i = 0; i < count; i++)
        if (!parts[i].name) first = &parts[i];
    for (const part *each = parts; each < parts + count; each++) {
        if (each->rows == first->rows) continue;
        return ls_fail(err, LS_BAD_DATA,
                       "column '{column:%s}' has %zu row%s, and the rest of the data has %zu",
                       each->name, each->rows, each->rows == 1 ? "" : "s", first->rows);
    }
    return LS_OK;
}

/* `alone` says that these parts have all the rows. */
static ls_status read_parts(const part *parts, size_t count, ls_arrow_reader reader, bool alone,
                            const ls_budget *budget, ls_error *err)
{
    LS_TRY(check_rows(parts, count, err));
    ls_table *table = reader.maker.table;
    ls_arena arena = {0};
    cursor *cursors = LS_NEW(&arena, cursor, count);
    if (!cursors) return ls_fail_memory(err);
    reader.adds_columns = alone;
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < count; i++) {
        cursors[i] = (cursor){.part = &parts[i], .reader = reader};
        if (parts[i].name) cursors[i].reader.name = "the data";
        status = parts[i].name && parts[i].numbers.runs
                     ? open_numbers(&cursors[i], table, err)
                     : open_stream(&cursors[i], alone && table->sink, &arena, err);
    }
    frame_reader in = {.cursors = cursors, .count = count};
    if (status == LS_OK) status = share_out(&in, table, budget, &arena, err);
    if (status == LS_OK) status = read_side_by_side(&in, table, err);
    ls_pool_destroy(in.own_pool);
    for (size_t i = 0; i < count; i++)
        ls_arrow_close(&cursors[i].reader);
    ls_arena_release(&arena);
    return status;
}

ls_status ls_frame_read(const ls_frame *frame, const ls_data_options *options,
                        ls_text_filter filter, ls_table *table, ls_error *err)
{
    const part *parts = frame->parts.data;
    const size_t count = part_count(frame);
    size_t streams = 0;
    for (size_t i = 0; i < count; i++)
        streams += !parts[i].name;
    ls_arrow_reader reader = {.maker = ls_cell_maker_for(table, options, filter),
                              .name = "the Arrow stream"};
    if (count > LS_MOST_COLUMNS)
        return ls_fail(err, LS_BAD_DATA, "the data: more than %d columns", LS_MOST_COLUMNS);
    if (streams <= 1) return read_parts(parts, count, reader, true, &options->budget, err);
    if (streams < count) return ls_refuse(err, "columns can stand beside only one Arrow stream");
    table->may_change = true;
    for (size_t i = 0; i < count; i++) {
        char name[48];
        (void)snprintf(name, sizeof name, "Arrow stream %zu", i + 1);
        reader.name = name;
        LS_TRY(read_parts(&parts[i], 1, reader, false, &options->budget, err));
    }
    return LS_OK;
}
