/* Rows in memory, as typed columns, each row knowing where it came from. */
#ifndef LS_DATA_TABLE_TABLE_H
#define LS_DATA_TABLE_TABLE_H

#include <stdint.h>

#include "base/dictionary.h"
#include "base/numbers.h"
#include "data/values/formatted_numbers.h"

typedef enum ls_cell_type {
    LS_CELL_BYTE,
    LS_CELL_FLOAT,  /* NaN is missing */
    LS_CELL_DOUBLE, /* NaN is missing */
    LS_CELL_WORD,   /* the int32 number of one of `words`; -1 is missing */
    LS_CELL_TEXT    /* doubles that still have their `spellings`, until ls_settle_column */
} ls_cell_type;

/* As a separator, it splits free text into its words. */
#define LS_WORDS ""

/* How cells become lists. With {0} they do not. */
typedef struct ls_list_form {
    const char *separator;
    size_t most_items; /* a longer list keeps so many distinct items; 0 to keep them all */
    bool keeps_last;   /* or else its last so many, with any repeats */
    bool brackets;     /* a cell may also be written like ['a', 'b'] */
    bool terms;        /* free text also gives its pairs of words, and its words' pieces */
} ls_list_form;

typedef struct ls_column {
    const char *name;
    ls_cell_type type;
    size_t width; /* cells in a row */
    ls_buffer cells;
    ls_dictionary words;
    bool unnamed;  /* its header was blank */
    bool nominal;  /* its type says that it holds categories, even if they look like numbers */
    bool shared;   /* every row has the same cells */
    bool borrowed; /* another table owns the cells and words */

    /* If not NULL, it has no cells: each chunk reads them from here when it is loaded. */
    const struct ls_borrowed_numbers *source;

    /* Made on demand by data/table/convert.h, and owned. */
    struct ls_column *numbers, *categories;

    /* Likewise by data/table/lists.h: a chain of its forms, each split in its own way. */
    struct ls_column *split;
    ls_list_form form;

    ls_unit currency; /* of numbers that were written as money */

    ls_buffer spellings;    /* of data/table/text_cells.c */
    bool stays_words;       /* it will not become LS_CELL_TEXT */
    const char *joined_by;  /* what its reader put between the items of lists, or NULL */
    const char *unreadable; /* why its cells must not be used, or NULL */
    uint64_t wanted_as;     /* the hash of the name that a model found it by, or 0 */
} ls_column;

/* What a file says of numbers such as 1.234 and 1,234, for a column that has no others. */
typedef enum ls_decimal {
    LS_DECIMAL_PLAIN, /* the first is a fraction, and the second could be either */
    LS_DECIMAL_POINT,
    LS_DECIMAL_COMMA,
    LS_DECIMAL_UNKNOWN
} ls_decimal;

/* Rows from `row` on follow each other in `file`, from `line`. A file without lines has 0. */
typedef struct ls_row_origin {
    const char *file;
    size_t row, line;
    ls_decimal decimal;
    size_t rows_before; /* in a file without lines */
} ls_row_origin;

/* Starts as {0}. */
typedef struct ls_table {
    size_t rows;
    ls_dictionary names;
    ls_buffer columns;   /* of pointers, in the order of `names` */
    ls_buffer origins;   /* of ls_row_origin */
    const char *missing; /* the user's own spelling of a missing value, or NULL */
    bool from_idx;
    ls_arena arena;

    ls_dictionary likenesses;  /* of the names */
    ls_buffer alike;           /* for each of those its column, or NULL if several have it */
    bool headerless;           /* its first file did not name the columns */
    bool heeds_names;          /* a name in the options lent its spelling, or showed the header */
    size_t skipped_rows;       /* under --on-bad-row skip */
    const char *first_skipped; /* the error that one of them would have been, or NULL */

    size_t first_row;           /* of the data, if earlier chunks hold the rows before it */
    bool is_large;              /* the data is, so its files may have rows that this lacks */
    bool may_change;            /* later rows may bring new columns, or make lists of these */
    const struct ls_sink *sink; /* NULL if a reader is to keep every row here */
} ls_table;

enum { LS_MOST_ROWS = INT32_MAX, LS_MOST_COLUMNS = 1 << 20 };

void ls_table_release(ls_table *table);

/* Frees the cells and words, unless they are borrowed. */
void ls_column_release(ls_column *column);

/* Adds an empty column, whose name must be new. NULL when out of memory. */
ls_column *ls_table_add_column(ls_table *table, ls_text name, ls_cell_type type, size_t width);

/* A column of zeros in the arena, which borrows the model's name and words. NULL likewise. */
ls_column *ls_column_like(const ls_column *model, ls_cell_type type, size_t rows, ls_arena *arena);

static inline size_t ls_table_column_count(const ls_table *table)
{
    return table->columns.size / sizeof(ls_column *);
}

static inline ls_column *ls_table_column_at(const ls_table *table, size_t index)
{
    return ((ls_column **)table->columns.data)[index];
}

/* Gives an empty table the owner's rows, borrowing the cells of all its columns or `only` one.
 * False when out of memory. */
bool ls_table_borrow(const ls_table *owner, const ls_column *only, ls_table *table);

/* ls_table_borrow in two calls: all but the columns, and one column. */
bool ls_table_borrow_frame(const ls_table *owner, ls_table *table);
bool ls_table_borrow_column(ls_table *table, const ls_column *original);

/* About how much memory it takes, once every column has all its cells. */
size_t ls_table_bytes(const ls_table *table);

/* NULL if there is none. */
ls_column *ls_table_find_exact(const ls_table *table, const char *name);

/* Failing that, the one column whose name differs only in case or spacing. */
ls_column *ls_table_like(const ls_table *table, ls_text name);

/* Whether no other column has a name like this one. */
bool ls_table_is_unique(const ls_table *table, const char *name);

static inline ls_column *ls_table_find(const ls_table *table, const char *name)
{
    return ls_table_like(table, ls_text_of(name));
}

/* Fails with `status` and the nearest name if there is none. `role` says who asked for it. A name
 * from a setting, whose status is LS_INVALID_ARGUMENT, must be exact, as others compare with it. */
ls_status ls_table_require(const ls_table *table, const char *name, const char *role,
                           ls_status status, ls_column **out, ls_error *err);

/* The same for a column that an option names. */
ls_status ls_table_require_option(const ls_table *table, const char *name, const char *option,
                                  ls_status status, ls_column **out, ls_error *err);

/* Says that the next row is at `line` of `file`, and so on for those after it. A file without
 * lines gives 0. The name is borrowed. */
bool ls_table_set_origin(ls_table *table, const char *file, size_t line);

/* The same for any row that is not before the last origin's. */
bool ls_table_add_origin(ls_table *table, ls_row_origin origin);

/* Where the row itself is. The file is NULL for rows from memory. */
ls_row_origin ls_table_origin(const ls_table *table, size_t row);

/* Rows from memory or from Arrow have none. */
static inline bool ls_table_has_files(const ls_table *table)
{
    return table->origins.size > 0 && ((const ls_row_origin *)table->origins.data)->file;
}

/* Leaves out the marked rows, as if they had never been. False when out of memory. */
bool ls_table_drop_rows(ls_table *table, const bool *marked);

/* Where the file that holds `row` ends. */
size_t ls_table_file_end(const ls_table *table, size_t row);

/* Counts rows that are left out, and keeps the first reason. */
ls_status ls_table_count_skipped(ls_table *table, size_t rows, const char *reason, ls_error *err);

/* Fails if the column is `unreadable`. */
ls_status ls_check_readable(const ls_table *table, const ls_column *column, ls_error *err);

/* The first file, or "the data". */
const char *ls_table_name(const ls_table *table);

/* Fails with a message that starts with `name`, which is a file's unless the table has none. */
#define ls_fail_in(table, name, err, status, ...)                                     \
    (ls_error_set(err, status, ls_table_has_files(table) ? "{file:%s}" : "%s", name), \
     ls_error_append(err, __VA_ARGS__), (ls_status)(status))
#define ls_fail_table(table, ...) ls_fail_in(table, ls_table_name(table), __VA_ARGS__)

/* Fails with LS_BAD_DATA: "FILE, line N, column 'NAME': " and the rest. */
void ls_cell_error(const ls_table *table, const ls_column *column, size_t cell, ls_error *err,
                   const char *format, ...) LS_PRINTF(5, 6);
#define ls_fail_cell(...) (ls_cell_error(__VA_ARGS__), LS_BAD_DATA)

static inline size_t ls_cell_size(ls_cell_type type)
{
    return type == LS_CELL_BYTE ? 1 : type == LS_CELL_FLOAT || type == LS_CELL_WORD ? 4 : 8;
}

static inline double ls_number_at(const ls_column *column, size_t cell)
{
    if (column->type == LS_CELL_BYTE) return ((const uint8_t *)column->cells.data)[cell];
    if (column->type == LS_CELL_FLOAT) return (double)((const float *)column->cells.data)[cell];
    return ((const double *)column->cells.data)[cell];
}

static inline int32_t ls_word_at(const ls_column *column, size_t cell)
{
    return ((const int32_t *)column->cells.data)[cell];
}

/* Of a column of words. A missing cell is empty. */
static inline ls_text ls_text_at(const ls_column *column, size_t cell)
{
    const int32_t word = ls_word_at(column, cell);
    return word < 0 ? ls_text_of("") : ls_dictionary_at(&column->words, (size_t)word);
}

/* The first cell that holds the word, which some cell must. */
static inline size_t ls_first_cell_of(const ls_column *column, size_t word)
{
    size_t cell = 0;
    while ((cell + 1) * sizeof(int32_t) < column->cells.size &&
           ls_word_at(column, cell) != (int32_t)word)
        cell++;
    return cell;
}

/* Some of a table's rows, in order. */
typedef struct ls_rows {
    const uint32_t *list; /* NULL for `count` rows from `first` on */
    size_t count, first;
} ls_rows;

static inline size_t ls_rows_at(ls_rows rows, size_t index)
{
    return rows.list ? rows.list[index] : rows.first + index;
}

/* Lets a reader pass its rows on a chunk at a time, so that no table grows large. */
typedef struct ls_sink {
    ls_status (*take)(void *context, ls_table *chunk, ls_error *err);
    void *context;
    struct ls_shared_pool *threads; /* for the reader to use too, or NULL */
    struct ls_read_group *group;    /* with whom it may divide the parsing, or NULL */
} ls_sink;

bool ls_table_fills_chunk(const ls_table *table);

static inline bool ls_table_is_full(const ls_table *table)
{
    return table->sink && ls_table_fills_chunk(table);
}

/* Gives the rows to the sink, and leaves the columns empty. A reader calls it between rows. */
ls_status ls_table_pass_on(ls_table *table, ls_error *err);

#endif
