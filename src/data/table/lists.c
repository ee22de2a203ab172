#include "data/table/lists.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/text/unicode.h"
#include "data/table/convert.h"
#include "data/table/words.h"

/* The items of each distinct cell, end to end. */
typedef struct items {
    ls_list_splitter splitter;
    size_t *starts; /* by distinct cell, and one more */
    ls_buffer seen; /* of size_t, by item: the last cell that had it, plus one */
} items;

static bool add_item(void *context, ls_text item)
{
    ls_list_splitter *splitter = context;
    const int32_t number = ls_dictionary_add(splitter->items, item);
    return number >= 0 && ls_buffer_append(&splitter->numbers, &number, sizeof number);
}

static bool split_words(ls_list_splitter *splitter, ls_text cell)
{
    splitter->room.size = 0;
    return ls_append_composed(&splitter->room, cell, true) &&
           ls_visit_terms((ls_text){splitter->room.data, splitter->room.size},
                          !splitter->form.terms, &splitter->term,
                          (ls_term_visitor){add_item, splitter});
}

/* Takes an item in quotes, without them and its backslashes. */
static bool add_quoted(ls_list_splitter *splitter, ls_text *rest)
{
    const char quote = *rest->bytes;
    splitter->room.size = 0;
    if (!ls_buffer_reserve(&splitter->room, rest->length)) return false;
    size_t at = 1;
    for (; at < rest->length && rest->bytes[at] != quote; at++) {
        at += rest->bytes[at] == '\\' && at + 1 < rest->length;
        (void)ls_buffer_append(&splitter->room, &rest->bytes[at], 1);
    }
    at = ls_min(at + 1, rest->length);
    *rest = (ls_text){rest->bytes + at, rest->length - at};
    return add_item(splitter, (ls_text){splitter->room.data, splitter->room.size});
}

/* As Python, JSON and DuckDB write lists; NumPy puts only spaces between the items. */
static bool split_bracketed(ls_list_splitter *splitter, ls_text cell)
{
    cell = ls_text_trim(cell);
    for (ls_text rest = {cell.bytes + 1, cell.length - 2}; rest.length > 0;) {
        const char first = *rest.bytes;
        size_t length = 0;
        const char *ends = ls_is_digit(first) || first == '-' ? ", \n" : ",";
        if (first == '\'' || first == '"') {
            if (!add_quoted(splitter, &rest)) return false;
        } else if (strchr(", \n", first)) {
            length = 1;
        } else {
            while (length < rest.length && !strchr(ends, rest.bytes[length]))
                length++;
            if (!add_item(splitter, (ls_text){rest.bytes, length})) return false;
        }
        rest = (ls_text){rest.bytes + length, rest.length - length};
    }
    return true;
}

bool ls_split_cell(ls_list_splitter *splitter, ls_text cell)
{
    if (ls_text_trim(cell).length == 0) return true;
    const size_t gap = strlen(splitter->form.separator);
    if (gap == 0) return split_words(splitter, cell);
    if (splitter->form.brackets && ls_is_bracketed(cell)) return split_bracketed(splitter, cell);
    for (const char *at = cell.bytes, *end = at + cell.length;;) {
        const char *next = memmem(at, (size_t)(end - at), splitter->form.separator, gap);
        if (!add_item(splitter, (ls_text){at, (size_t)((next ? next : end) - at)})) return false;
        if (!next) return true;
        at = next + gap;
    }
}

void ls_list_splitter_release(ls_list_splitter *splitter)
{
    ls_buffer_release(&splitter->numbers);
    ls_buffer_release(&splitter->room);
    ls_buffer_release(&splitter->term);
}

/* Leaves the cell that was split last with its first `most` distinct items. */
static bool shorten(items *all, size_t cell, size_t most)
{
    const size_t added = ls_dictionary_size(all->splitter.items) * sizeof(size_t) - all->seen.size;
    if (!ls_buffer_fill(&all->seen, 0, added)) return false;
    int32_t *numbers = all->splitter.numbers.data;
    size_t *seen = all->seen.data, end = all->starts[cell];
    for (size_t i = end; i < all->starts[cell + 1] && end - all->starts[cell] < most; i++) {
        if (seen[numbers[i]] == cell + 1) continue;
        seen[numbers[i]] = cell + 1;
        numbers[end++] = numbers[i];
    }
    all->starts[cell + 1] = end;
    all->splitter.numbers.size = end * sizeof *numbers;
    return true;
}

static void keep_last(items *all, size_t cell, size_t most)
{
    int32_t *numbers = all->splitter.numbers.data;
    memmove(numbers + all->starts[cell], numbers + all->starts[cell + 1] - most,
            most * sizeof *numbers);
    all->starts[cell + 1] = all->starts[cell] + most;
    all->splitter.numbers.size = all->starts[cell + 1] * sizeof *numbers;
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
        if (lists->width > LS_LONGEST_LIST)
            return ls_fail_cell(table, column, row, err,
                                "the list has %zu items, and %d is the most", lists->width,
                                LS_LONGEST_LIST);
    }
    const size_t size = table->rows * lists->width * sizeof(int32_t);
    if (!ls_buffer_reserve(&lists->cells, size))
        return ls_fail(err, LS_OUT_OF_MEMORY,
                       "out of memory: column '{column:%s}' takes the room of its longest list, "
                       "%zu items, in every row",
                       column->name, lists->width);
    lists->cells.size = size;
    int32_t *cells = lists->cells.data;
    for (size_t row = 0; row < table->rows; row++) {
        const ls_range own = items_at(all, column, row);
        for (size_t i = 0; i < lists->width; i++)
            *cells++ =
                i < own.count ? ((const int32_t *)all->splitter.numbers.data)[own.first + i] : -1;
    }
    return LS_OK;
}

static ls_status split_column(const ls_table *table, const ls_column *column, ls_column *lists,
                              ls_error *err)
{
    const size_t count = ls_dictionary_size(&column->words);
    const size_t most = lists->form.most_items;
    items all = {.splitter = {.form = lists->form, .items = &lists->words},
                 .starts = calloc(count + 1, sizeof(size_t))};
    const ls_text missing = ls_text_of(table->missing ? table->missing : "");
    bool whole = all.starts != NULL;
    for (size_t i = 0; whole && i < count; i++) {
        const ls_text cell = ls_dictionary_at(&column->words, i);
        whole = ls_text_equal(ls_text_trim(cell), missing) || ls_split_cell(&all.splitter, cell);
        all.starts[i + 1] = all.splitter.numbers.size / sizeof(int32_t);
        if (!whole || most == 0 || all.starts[i + 1] - all.starts[i] <= most) continue;
        if (lists->form.keeps_last)
            keep_last(&all, i, most);
        else
            whole = shorten(&all, i, most);
    }
    const ls_status status = whole ? spread(table, column, &all, lists, err) : ls_fail_memory(err);
    ls_list_splitter_release(&all.splitter);
    ls_buffer_release(&all.seen);
    free(all.starts);
    return status;
}

ls_status ls_split_lists(ls_table *table, ls_column **column, ls_list_form form, ls_error *err)
{
    ls_column *whole = *column;
    LS_TRY(ls_check_readable(table, whole, err));
    if (whole->joined_by && (!form.separator || *form.separator)) form.separator = whole->joined_by;
    if (!form.separator || whole->width > 1) return LS_OK;
    ls_settle_column(whole);
    if (whole->type != LS_CELL_WORD) return LS_OK;
    for (*column = whole->split; *column; *column = (*column)->split)
        if (strcmp((*column)->form.separator, form.separator) == 0 &&
            (*column)->form.most_items == form.most_items &&
            (*column)->form.keeps_last == form.keeps_last &&
            (*column)->form.brackets == form.brackets && (*column)->form.terms == form.terms)
            return LS_OK;
    *column = LS_NEW(&table->arena, ls_column, 1);
    if (!*column) return ls_fail_memory(err);
    **column = (ls_column){
        .name = whole->name, .type = LS_CELL_WORD, .width = 1, .split = whole->split, .form = form};
    whole->split = *column;
    return split_column(table, whole, *column, err);
}

bool ls_holds_separator(const ls_column *column, const char *separator)
{
    for (size_t i = 0; column->type == LS_CELL_WORD && i < ls_dictionary_size(&column->words); i++)
        if (strstr(ls_dictionary_at(&column->words, i).bytes, separator)) return true;
    return false;
}
