#include "rows/readers.h"

enum { LONGEST_NESTED_NAME = 1024, REMEMBERED_KEYS = 256 };

typedef enum object_role { AS_ROW, AS_CONTEXT, AS_COLUMNS } object_role;

typedef struct walk {
    batch *to;
    object_role role;
    size_t row;
    size_t filled; /* of this object's columns */
    size_t place;  /* of the key among the row's */
    char name[LONGEST_NESTED_NAME];

    /* Rows mostly have their keys in one order, so a column is guessed before it is looked up. */
    batch_column *guesses[REMEMBERED_KEYS];
} walk;

bool read_json_value(batch *to, batch_column *column, const token *value)
{
    switch (value->kind) {
    case TOKEN_NUMBER: return batch_put_numeral(to, column, token_text(value));
    case TOKEN_NULL: return batch_put_number(to, column, (double)NAN);
    case TOKEN_STRING:
    case TOKEN_BOOLEAN: return batch_put_text(to, column, token_text(value));
    default:
        return REFUSE_CELL(to, column, "give a number, a string, null or a list, and no object");
    }
}

/* Lists in lists are flattened, as an image's are. */
static bool read_cell(batch *to, batch_column *column, const token *value)
{
    const token *end = value->kind == TOKEN_NULL ? value : token_after(value);
    for (const token *each = value; each < end; each++)
        if (each->kind != TOKEN_ARRAY && !read_json_value(to, column, each)) return false;
    return batch_end_row(to, column);
}

static bool read_column(batch *to, batch_column *column, const token *values)
{
    if (values->kind != TOKEN_ARRAY) return read_cell(to, column, values);
    if (!batch_admit(to, values->size)) return false;
    FOR_EACH_ITEM (value, values)
        if (!read_cell(to, column, value)) return false;
    return true;
}

static bool read_member(walk *self, batch_column *column, const token *value)
{
    batch *to = self->to;
    const char *name = column->input->name.bytes;
    if (column->is_shared)
        return REFUSE(to->why, "column '%s' is in the context, and is given again; give it once",
                      name);
    if (column->rows > self->row)
        return REFUSE(to->why, "row %zu (from 0), column '%s': it is given twice", self->row, name);
    self->filled++;
    column->is_shared = self->role == AS_CONTEXT;
    return (self->role == AS_COLUMNS ? read_column : read_cell)(to, column, value);
}

static batch_column *find_column(walk *self, span name)
{
    batch_column **guess = &self->guesses[self->place++ % REMEMBERED_KEYS];
    if (!*guess || !span_equals((*guess)->input->name, name)) *guess = batch_find(self->to, name);
    return *guess;
}

/* The first `prefix` bytes of the walk's name are those of the keys around this object. */
// NOLINTNEXTLINE(misc-no-recursion): JSON_MOST_DEPTH bounds it
static bool read_object(walk *self, const token *object, size_t prefix)
{
    FOR_EACH_KEY (key, object) {
        span name = token_text(key);
        const bool nests = key[1].kind == TOKEN_OBJECT;
        if ((prefix > 0 || nests) && prefix + name.length >= sizeof self->name) continue;
        if (prefix > 0 || nests) {
            memcpy(self->name + prefix, name.bytes, name.length);
            name = (span){self->name, prefix + name.length};
            self->name[name.length] = '.';
        }
        batch_column *column = find_column(self, name);
        if (column ? !read_member(self, column, key + 1)
                   : nests && !read_object(self, key + 1, name.length + 1))
            return false;
    }
    return true;
}

bool read_json_context(batch *to, const token *context)
{
    if (context->kind != TOKEN_OBJECT)
        return REFUSE(to->why, "the context must be an object of columns and their values");
    return read_object(&(walk){.to = to, .role = AS_CONTEXT}, context, 0);
}

/* A misspelled key would otherwise pass for a missing value, and give a wrong score. */
static bool refuse_absent(const batch *to, size_t row)
{
    const batch_column *column = to->columns;
    while (column->is_shared || column->rows > row)
        column++;
    return REFUSE_CELL(to, column,
                       "the model takes it, but the row lacks it; give null for a missing value");
}

/* The columns that the context has left. `last` gets one of them. */
static size_t count_unshared(const batch *to, batch_column **last)
{
    size_t count = 0;
    for (size_t i = 0; i < to->takes->input_count; i++) {
        if (to->columns[i].is_shared) continue;
        *last = &to->columns[i];
        count++;
    }
    return count;
}

bool read_json_rows(batch *to, const token *rows)
{
    if (rows->kind != TOKEN_ARRAY || rows->size == 0)
        return REFUSE(to->why, "the rows must be a list of one or more objects");
    if (!batch_admit(to, rows->size)) return false;
    batch_column *only = NULL;
    const size_t wanted = count_unshared(to, &only);
    walk self = {.to = to, .role = AS_ROW};
    FOR_EACH_ITEM (row, rows) {
        self.filled = self.place = 0;
        if (row->kind != TOKEN_OBJECT && wanted != 1)
            return REFUSE(to->why, "row %zu (from 0) must be an object of columns and their values",
                          self.row);
        if (row->kind == TOKEN_OBJECT ? !read_object(&self, row, 0)
                                      : !read_member(&self, only, row))
            return false;
        if (self.filled < wanted) return refuse_absent(to, self.row);
        self.row++;
    }
    to->rows = self.row;
    return true;
}

bool read_json_columns(batch *to, const token *columns)
{
    batch_column *only = NULL;
    if (columns->kind != TOKEN_OBJECT && count_unshared(to, &only) != 1)
        return REFUSE(to->why, "the inputs must be an object with a list for each column");
    if (columns->kind != TOKEN_OBJECT) return read_column(to, only, columns);
    if (!read_object(&(walk){.to = to, .role = AS_COLUMNS}, columns, 0)) return false;
    batch_share_single_rows(to);
    return true;
}
