#include "data/schema/date_guess.h"

#include <stdlib.h>

#include "data/table/convert.h"

/* What a word can be: a bit for each order in which it is a date, or this. */
enum { MISSING = 1 << LS_DATE_ORDER_COUNT };
enum {
    PLAIN = 1 << LS_ORDER_UNKNOWN,
    DAY = 1 << LS_DAY_FIRST,
    MONTH = 1 << LS_MONTH_FIRST,
    YEAR = 1 << LS_YEAR_FIRST
};

#define AMBIGUOUS "could have its day or its month first; give --date-order dmy or mdy"

typedef struct date_scan {
    const ls_table *table;
    const ls_column *column;
    uint8_t *forms; /* by word */
    double earliest[LS_DATE_ORDER_COUNT], latest[LS_DATE_ORDER_COUNT];
} date_scan;

/* Most columns are plainly no dates, and may have millions of words, so this gives up early. */
static bool read_words(date_scan *seen)
{
    enum { ENOUGH_OTHERS = 100 };
    size_t dates = 0;
    for (size_t i = 0;
         i < ls_dictionary_size(&seen->column->words) && (dates > 0 || i < ENOUGH_OTHERS); i++) {
        const ls_text text = ls_dictionary_at(&seen->column->words, i);
        for (ls_date_order order = 0; order < LS_DATE_ORDER_COUNT; order++) {
            double parts[LS_DATE_PART_COUNT];
            if (!ls_parse_date(text, order, parts)) continue;
            seen->forms[i] |= (uint8_t)(1U << order);
            if (dates == 0 || parts[LS_DATE_TIME] < seen->earliest[order])
                seen->earliest[order] = parts[LS_DATE_TIME];
            if (dates == 0 || parts[LS_DATE_TIME] > seen->latest[order])
                seen->latest[order] = parts[LS_DATE_TIME];
        }
        dates += seen->forms[i] != 0;
        if (seen->forms[i] == 0 && ls_is_missing_date(seen->table, text)) seen->forms[i] = MISSING;
    }
    return dates > 0;
}

static unsigned form_at(const date_scan *seen, size_t row)
{
    return ls_word_at(seen->column, row) < 0 ? MISSING : seen->forms[ls_word_at(seen->column, row)];
}

#define refuse(seen, row, problem, err)                                      \
    ls_fail_cell((seen)->table, (seen)->column, row, err, "'%.*s' " problem, \
                 LS_QUOTED(ls_text_at((seen)->column, row)))

/* Files come from different places, so one says nothing of another's order. */
static ls_status check_each_file(const date_scan *seen, ls_error *err)
{
    for (size_t first = 0, end = 0; first < seen->table->rows; first = end) {
        end = ls_table_file_end(seen->table, first);
        size_t ambiguous = SIZE_MAX;
        bool settled = false;
        for (size_t row = end; row-- > first;) {
            const unsigned form = form_at(seen, row) & (PLAIN | DAY | MONTH);
            if (form == (DAY | MONTH)) ambiguous = row;
            settled |= form == (PLAIN | DAY) || form == (PLAIN | MONTH);
        }
        if (ambiguous != SIZE_MAX && !settled) return refuse(seen, ambiguous, AMBIGUOUS, err);
    }
    return LS_OK;
}

static ls_status judge(const date_scan *seen, ls_field *field, ls_error *err)
{
    const size_t rows = seen->table->rows;
    const bool told = field->date_order != LS_ORDER_UNKNOWN;
    unsigned orders = told ? 1U << field->date_order : DAY | MONTH | YEAR;
    size_t filled = 0, dates = 0, first = SIZE_MAX, misfit = SIZE_MAX;
    for (size_t row = 0; row < rows; row++) {
        const unsigned form = form_at(seen, row);
        if (form == MISSING) continue;
        if (filled++ == 0) first = row;
        dates += form != 0;
        if (misfit == SIZE_MAX && (orders & form) == 0) misfit = row;
        if (misfit == SIZE_MAX) orders &= form;
    }
    if (10 * dates < 9 * filled) return LS_OK;
    if (misfit != SIZE_MAX)
        return refuse(seen, misfit,
                      "is not a date like those before it; correct it, or give --missing if it "
                      "marks a missing value, or --categorical if the column holds categories",
                      err);
    field->kind = LS_DATETIME;
    const ls_date_order any = (ls_date_order)__builtin_ctz(orders);
    field->is_zoned = ls_is_zoned_date(ls_text_at(seen->column, first), any);
    if (told) return LS_OK;
    const ls_date_order order = orders & DAY     ? LS_DAY_FIRST
                                : orders & MONTH ? LS_MONTH_FIRST
                                                 : LS_YEAR_FIRST;
    /* Days of the month that are taken for years spread over decades. */
    if ((orders & YEAR) && order != LS_YEAR_FIRST &&
        seen->latest[LS_YEAR_FIRST] - seen->earliest[LS_YEAR_FIRST] <
            seen->latest[order] - seen->earliest[order])
        return refuse(seen, first,
                      "could have its year first or last; give --date-order ymd, dmy or mdy", err);
    if ((orders & (DAY | MONTH)) != (DAY | MONTH)) field->date_order = order;
    return order == LS_YEAR_FIRST ? LS_OK : check_each_file(seen, err);
}

ls_status ls_guess_dates(const ls_table *table, ls_field *field, ls_error *err)
{
    date_scan seen = {.table = table,
                      .column = field->values,
                      .forms = calloc(ls_dictionary_size(&field->values->words) + 1, 1)};
    if (!seen.forms) return ls_fail_memory(err);
    const ls_status status = read_words(&seen) ? judge(&seen, field, err) : LS_OK;
    free(seen.forms);
    return status;
}

bool ls_date_order_is_open(const ls_date_order_search *search)
{
    return search->ambiguous.status != LS_OK && !search->settled;
}

ls_status ls_date_order_end_file(ls_date_order_search *search, ls_error *err)
{
    if (ls_date_order_is_open(search)) return ls_error_pass(err, &search->ambiguous);
    search->ambiguous.status = LS_OK;
    search->settled = false;
    return LS_OK;
}

static ls_status search_rows(ls_date_order_search *in, const date_scan *seen, ls_range rows,
                             ls_error *err)
{
    const char *file = ls_table_origin(seen->table, rows.first).file;
    if (file && (!in->file || strcmp(file, in->file) != 0)) {
        LS_TRY(ls_date_order_end_file(in, err));
        in->file = ls_arena_format(&in->arena, "%s", file);
    }
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        const unsigned form = form_at(seen, row) & (PLAIN | DAY | MONTH);
        if (form == (DAY | MONTH) && in->ambiguous.status == LS_OK)
            (void)refuse(seen, row, AMBIGUOUS, &in->ambiguous);
        if (form != (PLAIN | DAY) && form != (PLAIN | MONTH)) continue;
        const ls_date_order order = form & DAY ? LS_DAY_FIRST : LS_MONTH_FIRST;
        if (in->order != LS_ORDER_UNKNOWN && in->order != order)
            return refuse(seen, row,
                          "has its day and month in another order than the dates before it; write "
                          "them all in one",
                          err);
        in->order = order;
        in->settled = true;
    }
    return ls_arena_check(&in->arena, err);
}

static bool starts_with_year(ls_text text)
{
    return ls_take_digits(&text).length == 4;
}

ls_status ls_date_order_add_chunk(ls_date_order_search *search, ls_table *chunk, ls_column *column,
                                  ls_error *err)
{
    bool plain = true;
    for (size_t i = 0; plain && i < ls_dictionary_size(&column->words); i++)
        plain = starts_with_year(ls_dictionary_at(&column->words, i));
    if (plain || column->width > 1) return LS_OK;
    date_scan seen = {.table = chunk};
    LS_TRY(ls_as_categories(chunk, column, &seen.column, err));
    seen.forms = LS_NEW(&chunk->arena, uint8_t, ls_dictionary_size(&seen.column->words));
    LS_TRY(ls_arena_check(&chunk->arena, err));
    (void)read_words(&seen);
    for (size_t first = 0, end = 0; first < chunk->rows; first = end) {
        end = ls_table_file_end(chunk, first);
        LS_TRY(search_rows(search, &seen, (ls_range){first, end - first}, err));
    }
    return LS_OK;
}

static ls_status search_chunk(void *search, ls_table *chunk, ls_error *err)
{
    return ls_date_order_add_chunk(search, chunk, ls_table_column_at(chunk, 0), err);
}

ls_status ls_find_date_order(const ls_chunks *chunks, const char *name, ls_date_order *out,
                             ls_error *err)
{
    ls_date_order_search in = {.order = LS_ORDER_UNKNOWN};
    const ls_column *column = ls_table_find(ls_chunks_metadata(chunks), name);
    ls_status status =
        column ? ls_chunks_visit(chunks, column, (ls_text_filter){0}, search_chunk, &in, err)
               : LS_OK;
    if (status == LS_OK) status = ls_date_order_end_file(&in, err);
    ls_arena_release(&in.arena);
    *out = in.order;
    return status;
}
