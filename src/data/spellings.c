#include "data/spellings.h"

enum { LONGEST_FOLDED = 256 };

/* In lower case, with no spaces and no full stop after it. A long name is left as it is. */
static ls_text fold(ls_text name, char room[LONGEST_FOLDED])
{
    if (name.length > LONGEST_FOLDED) return name;
    size_t length = 0;
    for (size_t i = 0; i < name.length; i++) {
        const char letter = name.bytes[i];
        if (letter != ' ')
            room[length++] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    return (ls_text){room, length - (length > 1 && room[length - 1] == '.')};
}

int32_t ls_find_class(const ls_dictionary *classes, ls_text name)
{
    int32_t found = ls_dictionary_find(classes, name);
    if (found >= 0) return found;
    char rooms[2][LONGEST_FOLDED];
    const ls_text wanted = fold(name, rooms[0]);
    for (size_t i = 0; i < ls_dictionary_size(classes); i++) {
        const ls_text other = fold(ls_dictionary_at(classes, i), rooms[1]);
        if (other.length != wanted.length || memcmp(other.bytes, wanted.bytes, other.length) != 0)
            continue;
        if (found >= 0) return -1;
        found = (int32_t)i;
    }
    return found;
}

typedef struct class_seen {
    int32_t first, latest; /* its spellings */
    size_t latest_row;
    bool met;
} class_seen;

static ls_status respell(const ls_table *table, const ls_column *labels, const int32_t *class_of,
                         class_seen *classes, int32_t *cells, ls_error *err)
{
    for (size_t cell = 0; cell < table->rows * labels->width; cell++) {
        const int32_t word = cells[cell] = ls_word_at(labels, cell);
        const size_t row = cell / labels->width;
        if (word < 0) continue;
        class_seen *seen = &classes[class_of[word]];
        if (seen->met && seen->latest != word &&
            ls_table_origin(table, seen->latest_row).file == ls_table_origin(table, row).file)
            return ls_fail_cell(
                table, labels, cell, err,
                "the labels '%.60s' and '%.60s' look like one class; spell them alike, or name the "
                "column in --categorical if they are two",
                ls_dictionary_at(&labels->words, (size_t)seen->latest).bytes,
                ls_dictionary_at(&labels->words, (size_t)word).bytes);
        *seen = (class_seen){seen->met ? seen->first : word, word, row, true};
        cells[cell] = seen->first;
    }
    return LS_OK;
}

ls_status ls_merge_spellings(ls_table *table, const ls_column **labels, ls_error *err)
{
    const ls_column *written = *labels;
    const size_t words = ls_dictionary_size(&written->words),
                 size = table->rows * written->width * sizeof(int32_t);
    int32_t *class_of = LS_NEW(&table->arena, int32_t, words);
    ls_dictionary folded = {0};
    bool whole = class_of != NULL;
    for (size_t i = 0; whole && i < words; i++) {
        char room[LONGEST_FOLDED];
        class_of[i] = ls_dictionary_add(&folded, fold(ls_dictionary_at(&written->words, i), room));
        whole = class_of[i] >= 0;
    }
    const size_t count = ls_dictionary_size(&folded);
    ls_dictionary_release(&folded);
    if (!whole) return ls_fail_memory(err);
    if (count == words) return LS_OK;

    class_seen *classes = LS_NEW(&table->arena, class_seen, count);
    int32_t *cells = ls_arena_alloc(&table->arena, size, 1);
    ls_column *merged = LS_NEW(&table->arena, ls_column, 1);
    LS_TRY(ls_arena_check(&table->arena, err));
    *merged = (ls_column){written->name, LS_CELL_WORD,   written->width,
                          {cells, size}, written->words, .borrowed = true};
    *labels = merged;
    return respell(table, written, class_of, classes, cells, err);
}
