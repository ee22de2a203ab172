#include "data/schema/word_counts.h"

#include "base/numbers.h"

/* Beyond either, counting stops taking new words. They decide which columns are hashed, so changing
 * them changes the weights. */
enum { MOST_COUNTED = 750000, MOST_COUNTED_BYTES = 24 << 20 };

const uint32_t *ls_tally_words(const ls_table *chunk, const ls_column *values,
                               const ls_split *split, ls_arena *arena)
{
    uint32_t *tally = LS_NEW(arena, uint32_t, ls_dictionary_size(&values->words) + 1);
    if (!tally) return NULL;
    tally++; /* as a missing cell is -1 */
    const size_t width = values->width;
    const int32_t *cells = values->cells.data;
    for (size_t cell = 0; cell < chunk->rows * width; cell++)
        tally[cells[cell]]++;
    const size_t end = ls_held_before(split, chunk->first_row + chunk->rows);
    for (size_t held = ls_held_before(split, chunk->first_row); held < end; held++)
        for (size_t i = 0; i < width; i++)
            tally[cells[(split->held[held] - chunk->first_row) * width + i]]--;
    return tally;
}

/* Gives each word its number among all, or -1 if there is no more room. */
static bool number_words(ls_word_counts *all, const ls_text *words, size_t count, int32_t *numbers)
{
    ls_dictionary *known = &all->words;
    size_t bytes = known->text_size;
    for (size_t i = 0; i < count; i++)
        bytes += words[i].length + 1;
    if (!all->has_more && known->size + count <= MOST_COUNTED && bytes <= MOST_COUNTED_BYTES)
        return ls_dictionary_add_batch(known, words, count, numbers);
    /* One at a time, so that where it stops does not depend on the chunks. */
    for (size_t i = 0; i < count; i++) {
        numbers[i] = ls_dictionary_find(known, words[i]);
        if (numbers[i] >= 0) continue;
        all->has_more |= known->size == MOST_COUNTED ||
                         known->text_size + words[i].length + 1 > MOST_COUNTED_BYTES;
        if (!all->has_more && (numbers[i] = ls_dictionary_add(known, words[i])) < 0) return false;
    }
    return true;
}

bool ls_word_counts_add(ls_word_counts *all, const ls_text *words, const uint32_t *tally,
                        size_t count)
{
    for (size_t first = 0; first < count; first += LS_DICTIONARY_BATCH) {
        const size_t batch = ls_min(count - first, LS_DICTIONARY_BATCH);
        int32_t numbers[LS_DICTIONARY_BATCH];
        if (!number_words(all, words + first, batch, numbers) ||
            !ls_buffer_fill(&all->counts, 0, all->words.size * sizeof(uint32_t) - all->counts.size))
            return false;
        uint32_t *counts = all->counts.data;
        for (size_t i = 0; i < batch; i++)
            if (numbers[i] >= 0)
                counts[numbers[i]] =
                    (uint32_t)ls_min((size_t)counts[numbers[i]] + tally[first + i], UINT32_MAX);
    }
    return true;
}

void ls_word_counts_release(ls_word_counts *all)
{
    ls_dictionary_release(&all->words);
    ls_buffer_release(&all->counts);
}
