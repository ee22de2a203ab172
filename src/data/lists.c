#include "data/lists.h"

#include <stdlib.h>

#include "data/convert.h"

enum { LONGEST_LIST = 1 << 16 };

/* The items of each distinct cell, end to end. */
typedef struct items {
    ls_buffer words; /* of int32_t */
    size_t *starts;  /* by distinct cell, and one more */
} items;

static bool split_text(ls_text text, const char *separator, ls_column *lists, items *all)
{
    if (ls_text_trim(text).length == 0) return true;
    const size_t gap = strlen(separator);
    for (const char *at = text.bytes, *end = at + text.length;;) {
        const char *next = memmem(at, (size_t)(end - at), separator, gap);
        const int32_t word =
            ls_dictionary_add(&lists->words, (ls_text){at, (size_t)((next ? next : end) - at)});
        if (word < 0 || !ls_buffer_append(&all->words, &word, sizeof word)) return false;
        if (!next) return true;
        at = next + gap;
    }
}

static ls_range items_at(const items *all, const ls_column *column, size_t row)
{
    const int32_t word = ls_word_at(column, row);
    if (word < 0) return (ls_range){0};
    return (ls_range){all->starts[word], all->starts[word + 1] - all->starts[word]};
}

static ls_status spread(const ls_table *table, const ls_column *column, const items *all,
                        ls_column *lists, ls_error *err)
{
    for (size_t row = 0; row < table->rows; row++) {
        lists->width = ls_max(lists->width, items_at(all, column, row).count);
        if (lists->width > LONGEST_LIST)
            return ls_fail_cell(table, column, row, err,
                                "the list has %zu items, and %d is the most", lists->width,
                                LONGEST_LIST);
    }
    const size_t size = table->rows * lists->width * sizeof(int32_t);
    if (!ls_buffer_reserve(&lists->cells, size))
        return ls_fail(err, LS_OUT_OF_MEMORY,
                       "out of memory: column '%s' takes the room of its longest list, %zu items, "
                       "in every row",
                       column->name, lists->width);
    lists->cells.size = size;
    int32_t *cells = lists->cells.data;
    for (size_t row = 0; row < table->rows; row++) {
        const ls_range own = items_at(all, column, row);
        for (size_t i = 0; i < lists->width; i++)
            *cells++ = i < own.count ? ((const int32_t *)all->words.data)[own.first + i] : -1;
    }
    return LS_OK;
}

static ls_status split_column(const ls_table *table, const ls_column *column, ls_column *lists,
                              ls_error *err)
{
    const size_t count = ls_dictionary_size(&column->words);
    items all = {.starts = calloc(count + 1, sizeof(size_t))};
    bool whole = all.starts != NULL;
    for (size_t i = 0; whole && i < count; i++) {
        whole = split_text(ls_dictionary_at(&column->words, i), lists->separator, lists, &all);
        all.starts[i + 1] = all.words.size / sizeof(int32_t);
    }
    const ls_status status = whole ? spread(table, column, &all, lists, err) : ls_fail_memory(err);
    ls_buffer_release(&all.words);
    free(all.starts);
    return status;
}

ls_status ls_split_lists(ls_table *table, ls_column **column, const char *separator, ls_error *err)
{
    ls_column *whole = *column;
    LS_TRY(ls_check_readable(table, whole, err));
    if (whole->joined_by) separator = whole->joined_by;
    if (!separator || whole->width > 1) return LS_OK;
    ls_settle_column(whole);
    if (whole->type != LS_CELL_WORD) return LS_OK;
    for (*column = whole->split; *column; *column = (*column)->split)
        if (strcmp((*column)->separator, separator) == 0) return LS_OK;
    *column = LS_NEW(&table->arena, ls_column, 1);
    if (!*column) return ls_fail_memory(err);
    **column =
        (ls_column){whole->name, LS_CELL_WORD, 1, .split = whole->split, .separator = separator};
    whole->split = *column;
    return split_column(table, whole, *column, err);
}

bool ls_holds_separator(const ls_column *column, const char *separator)
{
    for (size_t i = 0; column->type == LS_CELL_WORD && i < ls_dictionary_size(&column->words); i++)
        if (strstr(ls_dictionary_at(&column->words, i).bytes, separator)) return true;
    return false;
}

ls_status ls_looks_like_lists(const ls_column *column, const char *separator, bool *out,
                              ls_error *err)
{
    enum { LONGEST_GUESSED = 256 };
    const size_t count = ls_dictionary_size(&column->words);
    ls_column lists = {0};
    items all = {0};
    bool whole = true;
    *out = column->width == 1 && ls_holds_separator(column, separator);
    for (size_t i = 0; whole && *out && i < count; i++) {
        all.words.size = 0;
        whole = split_text(ls_dictionary_at(&column->words, i), separator, &lists, &all);
        *out = 2 * ls_dictionary_size(&lists.words) <= count &&
               all.words.size / sizeof(int32_t) <= LONGEST_GUESSED;
    }
    ls_dictionary_release(&lists.words);
    ls_buffer_release(&all.words);
    return whole ? LS_OK : ls_fail_memory(err);
}
