#include "rows/batch.h"

#include <stdarg.h>

typedef struct cell {
    double number;
    size_t text; /* where it starts in the batch's text, or 0 for a number */
} cell;

bool batch_begin(batch *self, const signature *takes, size_t most_rows, refusal *why)
{
    *self = (batch){.takes = takes,
                    .columns = calloc(takes->input_count + 1, sizeof *self->columns),
                    .most_rows = most_rows,
                    .why = why};
    put_bytes(&self->text, "", 1);
    if (!self->columns || self->text.failed) return REFUSE_MEMORY(why);
    for (size_t i = 0; i < takes->input_count; i++)
        self->columns[i].input = &takes->inputs[i];
    return true;
}

void batch_release(batch *self)
{
    for (size_t i = 0; self->columns && i < self->takes->input_count; i++) {
        buffer_release(&self->columns[i].cells);
        buffer_release(&self->columns[i].lengths);
    }
    free(self->columns);
    buffer_release(&self->text);
}

batch_column *batch_find(const batch *self, span name)
{
    const model_input *input = signature_input(self->takes, name);
    return input ? &self->columns[input - self->takes->inputs] : NULL;
}

void batch_blame(const batch *self, const batch_column *column, const char *format, ...)
{
    char what[256];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(what, sizeof what, format, values);
    va_end(values);
    const char *name = column->input->name.bytes;
    if (column->is_shared)
        refusal_set(self->why, STATUS_BAD_REQUEST, "the context, column '%s': %s", name, what);
    else
        refusal_set(self->why, STATUS_BAD_REQUEST, "row %zu (from 0), column '%s': %s",
                    column->rows, name, what);
}

bool batch_admit(const batch *self, uint64_t rows)
{
    if (rows <= self->most_rows) return true;
    return REFUSE_AS(self->why, STATUS_TOO_LARGE, "there are over %zu rows; send fewer at a time",
                     self->most_rows);
}

static bool refuse_size(const batch *self)
{
    return REFUSE_AS(self->why, STATUS_TOO_LARGE,
                     "the rows have over %d values, with each list as long as its column's "
                     "longest, or over %d bytes of text; send fewer at a time",
                     BATCH_MOST_CELLS, BATCH_MOST_TEXT);
}

bool batch_count_cell(batch *self)
{
    return ++self->cell_count <= BATCH_MOST_CELLS || refuse_size(self);
}

static bool put_cell(batch *self, batch_column *column, cell value)
{
    if (!batch_count_cell(self)) return false;
    put_bytes(&column->cells, &value, sizeof value);
    column->open++;
    return !(column->cells.failed || self->text.failed) || REFUSE_MEMORY(self->why);
}

static bool is_joined(const model_input *input)
{
    return input->separator || input->is_prose;
}

/* A list that the model splits is kept as a file would hold it, in one cell, so that a row may give
 * it in either form. Nothing else comes between a row's values, so that cell ends the text. */
static bool join_text(batch *self, batch_column *column, span text)
{
    const char *separator = column->input->separator;
    const cell *last = (const cell *)(const void *)(column->cells.bytes + column->cells.size) - 1;
    const bool is_second = column->open == 1;
    if (separator && ((is_second && strstr(self->text.bytes + last->text, separator)) ||
                      memmem(text.bytes, text.length, separator, strlen(separator))))
        return REFUSE_CELL(self, column, "an item holds '%s', at which the model splits lists",
                           separator);
    self->text.size--;
    put(&self->text, separator ? separator : " ");
    put_bytes(&self->text, text.bytes, text.length);
    put_bytes(&self->text, "", 1);
    column->open++;
    return !self->text.failed || REFUSE_MEMORY(self->why);
}

bool batch_put_text(batch *self, batch_column *column, span text)
{
    if (memchr(text.bytes, '\0', text.length))
        return REFUSE_CELL(self, column, "the text holds a NUL");
    if (self->text.size + text.length > BATCH_MOST_TEXT) return refuse_size(self);
    if (column->open > 0 && is_joined(column->input)) return join_text(self, column, text);
    const cell value = {.text = self->text.size};
    put_bytes(&self->text, text.bytes, text.length);
    put_bytes(&self->text, "", 1);
    column->has_text = true;
    return put_cell(self, column, value);
}

static bool takes_doubles(const model_input *input)
{
    return input->is_number && !is_joined(input);
}

/* Beside a cell such as "2,5", the point of 1.234 would divide thousands. That of 1.2340 cannot. */
static span settle_point(span numeral, char room[LS_NUMBER_ROOM])
{
    const size_t length = numeral.length;
    if (length < 4 || length >= LS_NUMBER_ROOM || numeral.bytes[length - 4] != '.' ||
        numeral.bytes[length - 2] > '9') /* the e of 1.2e3 */
        return numeral;
    memcpy(room, numeral.bytes, length);
    room[length] = '0';
    return (span){room, length + 1};
}

static bool put_as_text(batch *self, batch_column *column, span numeral)
{
    char room[LS_NUMBER_ROOM];
    return batch_put_text(self, column,
                          column->input->is_number ? settle_point(numeral, room) : numeral);
}

bool batch_put_number(batch *self, batch_column *column, double number)
{
    if (takes_doubles(column->input)) return put_cell(self, column, (cell){.number = number});
    char text[LS_NUMBER_ROOM];
    return put_as_text(self, column, (span){text, ls_double_to_text(number, text)});
}

/* Up to 15 digits and their power of ten are exact as doubles, so one division rounds correctly. */
static bool read_short_numeral(span numeral, double *out)
{
    static const double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const bool negative = span_take(&numeral, "-");
    if (numeral.length == 0 || numeral.length >= COUNT(powers)) return false;
    int64_t digits = 0;
    size_t places = 0;
    for (size_t i = 0; i < numeral.length; i++) {
        const char each = numeral.bytes[i];
        if (each == '.')
            places = numeral.length - i - 1;
        else if (each >= '0' && each <= '9')
            digits = 10 * digits + (each - '0');
        else
            return false;
    }
    *out = (negative ? -(double)digits : (double)digits) / powers[places];
    return true;
}

bool batch_put_numeral(batch *self, batch_column *column, span numeral)
{
    char text[64];
    if (!takes_doubles(column->input) || numeral.length >= sizeof text)
        return put_as_text(self, column, numeral);
    double number = 0;
    if (numeral.length > 0 && !read_short_numeral(numeral, &number)) {
        memcpy(text, numeral.bytes, numeral.length);
        text[numeral.length] = '\0';
        number = strtod(text, NULL);
    }
    return put_cell(self, column, (cell){.number = numeral.length > 0 ? number : (double)NAN});
}

/* As many as the model will find in a row's text, or more. It keeps only so many words of prose. */
static size_t count_items(const batch *self, const batch_column *column)
{
    const char *separator = column->input->separator;
    if (!separator || column->open == 0) return 1;
    const cell *last = (const cell *)(const void *)(column->cells.bytes + column->cells.size) - 1;
    size_t count = 1;
    for (const char *at = self->text.bytes + last->text; *at; at++)
        count += *at == separator[0] || *at == ','; /* as in ['a', 'b'] */
    return count;
}

bool batch_end_row(batch *self, batch_column *column)
{
    const model_input *input = column->input;
    if (!batch_admit(self, column->rows + 1)) return false;
    if (input->width > 0 && column->open > 0 && column->open != input->width)
        return REFUSE_CELL(self, column, "it has %zu value%s, and the model takes %zu",
                           column->open, column->open == 1 ? "" : "s", input->width);
    const bool joined = is_joined(input);
    const size_t items = joined ? count_items(self, column) : column->open;
    if (items > column->widest) column->widest = items;
    const uint32_t length = (uint32_t)(joined ? column->open > 0 : column->open);
    put_bytes(&column->lengths, &length, sizeof length);
    column->open = 0;
    column->rows++;
    return !column->lengths.failed || REFUSE_MEMORY(self->why);
}

void batch_share_single_rows(batch *self)
{
    bool has_longer = false;
    for (size_t i = 0; i < self->takes->input_count; i++)
        has_longer |= self->columns[i].rows > 1;
    for (size_t i = 0; has_longer && i < self->takes->input_count; i++) {
        batch_column *column = &self->columns[i];
        /* A category of the shape [1, N] is far more likely N rows, turned the wrong way. */
        const bool turned =
            column->widest > 1 && column->input->width == 0 && !is_joined(column->input);
        column->is_shared |= column->rows == 1 && !turned;
    }
}

static size_t width_of(const batch_column *column)
{
    if (column->input->width > 0) return column->input->width;
    return is_joined(column->input) || column->widest == 0 ? 1 : column->widest;
}

/* A column of both numbers and text goes as text, which the library reads as it would a file's. */
static void spell_numbers(batch *self, batch_column *column)
{
    cell *cells = (cell *)(void *)column->cells.bytes;
    for (size_t i = 0; i < column->cells.size / sizeof *cells; i++) {
        if (cells[i].text != 0) continue;
        char text[LS_NUMBER_ROOM], room[LS_NUMBER_ROOM];
        const span numeral =
            settle_point((span){text, ls_double_to_text(cells[i].number, text)}, room);
        cells[i].text = self->text.size;
        put_bytes(&self->text, numeral.bytes, numeral.length);
        put_bytes(&self->text, "", 1);
    }
}

/* Pads each row to the column's width. */
static bool hand_over(batch *self, batch_column *column, buffer *room, ls_data *data)
{
    const size_t width = width_of(column);
    if (column->has_text && takes_doubles(column->input)) spell_numbers(self, column);
    if (!buffer_reserve(room, column->rows * width * sizeof(double)) || self->text.failed)
        return REFUSE_MEMORY(self->why);
    const cell *next = (const cell *)(const void *)column->cells.bytes;
    const uint32_t *lengths = (const uint32_t *)(const void *)column->lengths.bytes;
    const char **texts = (const char **)(void *)room->bytes;
    double *numbers = (double *)(void *)room->bytes;
    for (size_t row = 0, place = 0; row < column->rows; row++) {
        for (size_t i = 0; i < width; i++, place++) {
            const cell value = i < lengths[row] ? *next++ : (cell){.number = (double)NAN};
            if (column->has_text)
                texts[place] = self->text.bytes + value.text;
            else
                numbers[place] = value.number;
        }
    }
    if (column->has_text)
        ls_data_add_text(data, column->input->name.bytes, texts, column->rows, width);
    else
        ls_data_add_doubles(data, column->input->name.bytes, numbers, column->rows, width);
    return true;
}

static bool check_columns(batch *self)
{
    const batch_column *end = self->columns + self->takes->input_count, *longest = NULL;
    for (const batch_column *each = self->columns; each < end; each++) {
        if (each->is_shared || each->rows <= self->rows) continue;
        self->rows = each->rows;
        longest = each;
    }
    size_t cells = 0;
    for (const batch_column *each = self->columns; each < end; each++) {
        if (each->rows == 0)
            return REFUSE(self->why,
                          "the request has no rows of the column '%s', which the model takes",
                          each->input->name.bytes);
        if (!each->is_shared && each->rows != self->rows && longest)
            return REFUSE(self->why, "column '%s' has %zu rows, but '%s' has %zu",
                          each->input->name.bytes, each->rows, longest->input->name.bytes,
                          self->rows);
        cells += self->rows * (each->input->separator ? each->widest : width_of(each));
    }
    return cells <= BATCH_MOST_CELLS || refuse_size(self);
}

bool batch_finish(batch *self, ls_data **out)
{
    *out = NULL;
    if (!check_columns(self)) return false;
    ls_data *data = *out = ls_data_create();
    buffer room = {0};
    bool whole = data || REFUSE_MEMORY(self->why), has_context = false;
    batch_column *end = self->columns + self->takes->input_count;
    for (batch_column *each = self->columns; whole && each < end; each++) {
        has_context |= each->is_shared;
        if (each->is_shared) whole = hand_over(self, each, &room, data);
    }
    if (whole && has_context) ls_data_share_row(data, self->rows);
    for (batch_column *each = self->columns; whole && each < end; each++)
        if (!each->is_shared) whole = hand_over(self, each, &room, data);
    buffer_release(&room);
    return whole;
}
