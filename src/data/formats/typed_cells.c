/* Cells are numbered words. A column that starts with very many distinct numbers is kept as doubles
 * instead, which spares it the spelling and the dictionary. That loses nothing, as each double has
 * one spelling, so the column can turn back if text arrives. */
#include "data/formats/typed_cells.h"

#include "data/table/text_cells.h"

enum { NUMERIC_FROM_WORDS = 4096 };

ls_cell_maker ls_cell_maker_for(ls_table *table, const ls_data_options *options,
                                ls_text_filter filter)
{
    return (ls_cell_maker){
        .table = table, .filter = filter, .separator = ls_list_separator(options)};
}

void ls_cell_maker_release(ls_cell_maker *maker)
{
    ls_buffer_release(&maker->list);
    ls_buffer_release(&maker->escaped);
}

/* False unless the word is the very spelling of its number. */
static bool number_spelt(ls_text word, double *number)
{
    *number = (double)NAN;
    if (word.length > 0 && !ls_parse_number(word, number)) return false;
    ls_spelling room;
    return ls_text_equal(ls_spell_number(*number, &room), word);
}

static bool try_numbers(ls_column *column)
{
    double numbers[NUMERIC_FROM_WORDS];
    for (size_t i = 0; i < NUMERIC_FROM_WORDS; i++)
        if (!number_spelt(ls_dictionary_at(&column->words, i), &numbers[i])) return true;
    return ls_column_store_numbers(column, numbers, LS_CELL_DOUBLE);
}

static bool add_word(ls_column *column, ls_text text)
{
    const int32_t word = ls_dictionary_add(&column->words, text);
    return word >= 0 && ls_buffer_append(&column->cells, &word, sizeof word);
}

static bool add_number(const ls_cell_maker *maker, ls_column *column, double number)
{
    number += 0.0; /* -0 is spelt 0 */
    if (column->type == LS_CELL_DOUBLE)
        return ls_buffer_append(&column->cells, &number, sizeof number);
    const size_t known = ls_dictionary_size(&column->words);
    ls_spelling room;
    if (!add_word(column, ls_spell_number(number, &room))) return false;
    return known + 1 != NUMERIC_FROM_WORDS || ls_dictionary_size(&column->words) == known ||
           ls_keeps_text(maker->filter, column->name) || try_numbers(column);
}

static bool add_text(ls_cell_maker *maker, ls_column *column, ls_text text)
{
    if (text.length == 0) return add_number(maker, column, (double)NAN);
    if (column->type == LS_CELL_DOUBLE && !ls_column_store_words(column)) return false;
    if (ls_is_clean_text(text)) return add_word(column, text);
    maker->escaped.size = 0;
    return ls_append_escaped(&maker->escaped, text) &&
           add_word(column, (ls_text){maker->escaped.data, maker->escaped.size});
}

ls_status ls_put_value(ls_cell_maker *maker, ls_column *column, ls_typed_value value, ls_error *err)
{
    const bool added = value.text.bytes ? add_text(maker, column, value.text)
                                        : add_number(maker, column, value.number);
    return added ? LS_OK : ls_fail_memory(err);
}

static bool is_clean(ls_text text)
{
    unsigned odd = 0; /* a NUL, or a byte beyond ASCII */
    for (size_t i = 0; i < text.length; i++)
        odd |= (uint8_t)text.bytes[i] | ((uint8_t)text.bytes[i] - 1U);
    return odd < 0x80 || ls_is_clean_text(text);
}

ls_status ls_put_texts(ls_cell_maker *maker, ls_column *column, const ls_text *texts, size_t count,
                       ls_error *err)
{
    ls_text filled[LS_DICTIONARY_BATCH];
    int32_t found[LS_DICTIONARY_BATCH];
    size_t filled_count = 0;
    bool clean = true;
    for (size_t i = 0; i < count; i++) {
        filled[filled_count] = texts[i];
        filled_count += texts[i].length > 0;
        clean &= is_clean(texts[i]);
    }
    if (!ls_buffer_reserve(&column->cells, count * sizeof *found) ||
        (clean && !ls_dictionary_add_batch(&column->words, filled, filled_count, found)))
        return ls_fail_memory(err);
    for (size_t i = 0, next = 0; i < count; i++) {
        const bool blank = texts[i].length == 0;
        if (blank || clean)
            (void)ls_buffer_append(&column->cells, blank ? &(int32_t){-1} : &found[next++],
                                   sizeof *found);
        else if (!add_text(maker, column, texts[i]))
            return ls_fail_memory(err);
    }
    return LS_OK;
}

ls_status ls_put_item(ls_cell_maker *maker, ls_typed_value item, ls_error *err)
{
    ls_spelling room;
    const ls_text text = item.text.bytes ? item.text : ls_spell_number(item.number, &room);
    const size_t gap = strlen(maker->separator);
    ls_buffer *list = &maker->list;
    if (maker->items++ > 0 && !ls_buffer_append(list, maker->separator, gap))
        return ls_fail_memory(err);
    const size_t start = list->size;
    if (!ls_append_escaped(list, text)) return ls_fail_memory(err);
    if (list->size > start &&
        memmem((char *)list->data + start, list->size - start, maker->separator, gap))
        maker->is_mixed = true;
    return LS_OK;
}

ls_status ls_put_missing(ls_cell_maker *maker, ls_column *column, ls_error *err)
{
    while (ls_cells_made(column) < maker->table->rows)
        LS_TRY(ls_put_value(maker, column, ls_no_value(), err));
    return LS_OK;
}

ls_status ls_note_lists(ls_table *table, ls_column *column, const char *separator, bool several,
                        bool is_mixed, ls_error *err)
{
    ls_arena *arena = &table->arena;
    if (several && !column->joined_by) column->joined_by = ls_arena_format(arena, "%s", separator);
    if (is_mixed && !column->unreadable)
        column->unreadable = ls_arena_format(
            arena,
            "an item of a list holds the separator '%s'; train with another --list-separator",
            separator);
    return ls_arena_check(arena, err);
}

ls_status ls_put_list(ls_cell_maker *maker, ls_column *column, ls_error *err)
{
    const ls_text text = {maker->list.data, maker->list.size};
    LS_TRY(ls_note_lists(maker->table, column, maker->separator, maker->items > 1, maker->is_mixed,
                         err));
    maker->list.size = maker->items = 0;
    maker->is_mixed = false;
    return add_text(maker, column, text) ? LS_OK : ls_fail_memory(err);
}
