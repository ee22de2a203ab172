/* The library's reader is made for files: it guesses at dialects and headers, and unpacks archives.
 * A request has one dialect, so that its cells are divided alike whatever they hold. */
#include "rows/readers.h"

typedef struct csv {
    const char *next, *end;
    buffer unquoted;
    bool row_ended;
} csv;

static bool take_line_end(csv *self)
{
    span rest = {self->next, (size_t)(self->end - self->next)};
    if (rest.length > 0 && !span_take(&rest, "\n") && !span_take(&rest, "\r\n")) return false;
    self->next = rest.bytes;
    return true;
}

static bool take_quoted(csv *self, span *out)
{
    self->unquoted.size = 0;
    for (bool doubled = true; doubled;) {
        const char *start = self->next + 1,
                   *quote = memchr(start, '"', (size_t)(self->end - start));
        if (!quote) return false;
        self->next = quote + 1;
        doubled = self->next < self->end && *self->next == '"';
        put_bytes(&self->unquoted, start, (size_t)(quote - start) + doubled);
    }
    *out = (span){self->unquoted.size > 0 ? self->unquoted.bytes : "", self->unquoted.size};
    return true;
}

/* False if its quotes are wrong. */
static bool take_cell(csv *self, span *out)
{
    const char *start = self->next;
    if (start < self->end && *start == '"') {
        if (!take_quoted(self, out)) return false;
    } else {
        while (self->next < self->end && *self->next != ',' && *self->next != '\n')
            self->next++;
        *out = (span){start, (size_t)(self->next - start)};
        if (out->length > 0 && self->next[-1] == '\r') out->length--;
    }
    self->row_ended = take_line_end(self);
    return self->row_ended || *self->next++ == ',';
}

/* `columns` gets a pointer for each of its cells, which is NULL if the model does not take it. */
static bool read_header(batch *to, csv *self, buffer *columns)
{
    enum { MOST_COLUMNS = 1 << 16 };
    for (size_t count = 0; !self->row_ended; count++) {
        span name;
        if (count == MOST_COLUMNS)
            return REFUSE_AS(to->why, STATUS_TOO_LARGE, "the header has over %d columns",
                             MOST_COLUMNS);
        if (!take_cell(self, &name)) return REFUSE(to->why, "the header has a stray quote");
        batch_column *column = batch_find(to, name);
        for (size_t i = 0; column && i < columns->size / sizeof(void *); i++)
            if (((batch_column **)(void *)columns->bytes)[i] == column)
                return REFUSE(to->why, "the header has the column '%.*s' twice", QUOTED(name));
        put_bytes(columns, (const void *)&column, sizeof(void *));
    }
    return !columns->failed || REFUSE_MEMORY(to->why);
}

static bool read_row(batch *to, csv *self, batch_column *const *columns, size_t count, size_t row)
{
    size_t taken = 0;
    for (self->row_ended = false; !self->row_ended && taken < count; taken++) {
        span text;
        batch_column *column = columns[taken];
        if (!take_cell(self, &text))
            return column ? REFUSE_CELL(to, column, "it has a stray quote")
                          : REFUSE(to->why, "row %zu (from 0) has a stray quote", row);
        if (!column) continue;
        if ((text.length > 0 && !batch_put_text(to, column, text)) || !batch_end_row(to, column))
            return false;
    }
    if (self->row_ended && taken == count) return true;
    return REFUSE(to->why, "row %zu (from 0) has %s cells than the header's %zu", row,
                  self->row_ended ? "fewer" : "more", count);
}

bool read_csv(batch *to, span text)
{
    (void)span_take(&text, "\xef\xbb\xbf");
    csv self = {.next = text.bytes, .end = text.bytes + text.length};
    buffer columns = {0};
    bool whole = read_header(to, &self, &columns);
    const size_t count = columns.size / sizeof(void *);
    for (size_t row = 0; whole && self.next < self.end;) {
        /* With one column, an empty line is a missing value. */
        if (count > 1 && take_line_end(&self)) continue;
        whole = read_row(to, &self, (batch_column **)(void *)columns.bytes, count, row++);
    }
    if (self.unquoted.failed) whole = REFUSE_MEMORY(to->why);
    buffer_release(&self.unquoted);
    buffer_release(&columns);
    return whole;
}
