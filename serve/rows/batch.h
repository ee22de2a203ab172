/* Gathers a request's cells by the model's columns, whatever format they came in, and hands them to
 * the library. What a cell means is for the library to say, as it does for a file's. */
#ifndef SERVE_ROWS_BATCH_H
#define SERVE_ROWS_BATCH_H

#include "base/buffer.h"
#include "rows/signature.h"

/* Of a request's values, with each list counted as long as its column's longest, and of their text.
 * A few bytes of Arrow, or one long list, could otherwise ask for any amount of memory. */
enum { BATCH_MOST_CELLS = 1 << 22, BATCH_MOST_TEXT = 64 << 20 };

/* One of the model's inputs, as far as it has been filled. */
typedef struct batch_column {
    const model_input *input;
    buffer cells;   /* end to end */
    buffer lengths; /* of uint32_t: the count of each row's cells */
    size_t rows;
    size_t open;   /* the cells of the row that is being filled */
    size_t widest; /* of the rows */
    bool has_text;
    bool is_shared; /* its one row is the context of all the rows */
} batch_column;

typedef struct batch {
    const signature *takes;
    batch_column *columns; /* in the order of the inputs */
    buffer text;
    size_t most_rows, cell_count;
    size_t rows; /* once it is finished; a reader sets it if the context may hold every column */
    refusal *why;
} batch;

/* Every call below that gives false has filled `why`. Release the batch after a failure too. */
bool batch_begin(batch *self, const signature *takes, size_t most_rows, refusal *why);
void batch_release(batch *self);

/* NULL for a column that the model does not take. */
batch_column *batch_find(const batch *self, span name);

/* Each adds a value to the column's open row. A numeral is a number as JSON spells it. A missing
 * value is the number NaN, or empty text, or a row with no values. */
bool batch_put_text(batch *self, batch_column *column, span text);
bool batch_put_numeral(batch *self, batch_column *column, span numeral);
bool batch_put_number(batch *self, batch_column *column, double number);
bool batch_end_row(batch *self, batch_column *column);

/* Refuses the request, and names the column and its open row. */
void batch_blame(const batch *self, const batch_column *column, const char *format, ...) PRINTF(3);
#define REFUSE_CELL(...) (batch_blame(__VA_ARGS__), false)

/* Counts a value against the limit. The calls above do so for those that they keep. */
bool batch_count_cell(batch *self);

/* Refuses more rows than a request may have. */
bool batch_admit(const batch *self, uint64_t rows);

/* For a request that comes by column: those of one row become the context of the longer ones. */
void batch_share_single_rows(batch *self);

/* Checks that every column is whole. The caller destroys the data, after a failure too. */
bool batch_finish(batch *self, ls_data **out);

#endif
