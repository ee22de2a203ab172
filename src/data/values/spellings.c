#include "data/values/spellings.h"

static bool index_word(ls_spellings *index, const ls_dictionary *words, int32_t word,
                       ls_folding folding, ls_buffer *room)
{
    const ls_text written = ls_dictionary_at(words, (size_t)word);
    ls_text text = written;
    if (!ls_make_canonical(&text, folding, room)) return false;
    if (text.bytes == written.bytes) return true;
    const size_t known = ls_dictionary_size(&index->texts[folding]);
    const int32_t place = ls_dictionary_add(&index->texts[folding], text);
    if (place < 0 ||
        ((size_t)place == known && !ls_buffer_append(&index->words[folding], &word, sizeof word)))
        return false;
    /* Words that differ only in form are one value, so any of them will do. */
    if (folding > LS_FOLD_FORM && ((size_t)place < known || ls_dictionary_find(words, text) >= 0))
        ((int32_t *)index->words[folding].data)[place] = -1;
    return true;
}

bool ls_spellings_index(const ls_dictionary *words, ls_folding loosest, ls_spellings *index)
{
    *index = (ls_spellings){.foldings = loosest + 1};
    ls_buffer room = {0};
    bool whole = true;
    for (size_t word = 0; word < ls_dictionary_size(words); word++)
        for (ls_folding folding = LS_FOLD_FORM; whole && folding <= loosest; folding++)
            whole = index_word(index, words, (int32_t)word, folding, &room);
    ls_buffer_release(&room);
    return whole;
}

void ls_spellings_release(ls_spellings *index)
{
    for (size_t i = 0; i < LS_FOLDING_COUNT; i++) {
        ls_dictionary_release(&index->texts[i]);
        ls_buffer_release(&index->words[i]);
    }
}

bool ls_spellings_find(const ls_spellings *index, const ls_dictionary *words, ls_text text,
                       ls_buffer *room, int32_t *out)
{
    *out = ls_dictionary_find(words, text);
    for (ls_folding folding = LS_FOLD_FORM; *out < 0 && folding < index->foldings; folding++) {
        ls_text canonical = text;
        if (!ls_make_canonical(&canonical, folding, room)) return false;
        const int32_t place = ls_dictionary_find(&index->texts[folding], canonical);
        if (place >= 0) {
            *out = ((const int32_t *)index->words[folding].data)[place];
            break;
        }
        if (canonical.bytes != text.bytes) *out = ls_dictionary_find(words, canonical);
    }
    return true;
}

/* The canonical texts that some word differs from, each with the first such word. */
typedef struct variants {
    ls_dictionary texts;
    ls_buffer firsts, room;
} variants;

/* Gives -1 for a word that is canonical. */
static bool add_variant(variants *seen, ls_text written, int32_t word, ls_folding folding,
                        int32_t *group)
{
    ls_text text = written;
    *group = -1;
    if (!ls_make_canonical(&text, folding, &seen->room)) return false;
    if (text.bytes == written.bytes) return true;
    const int32_t place = ls_dictionary_add(&seen->texts, text);
    if (place < 0 || ((size_t)place * sizeof word == seen->firsts.size &&
                      !ls_buffer_append(&seen->firsts, &word, sizeof word)))
        return false;
    *group = ((const int32_t *)seen->firsts.data)[place];
    return true;
}

bool ls_group_spellings(const ls_dictionary *words, ls_folding folding, int32_t *groups)
{
    variants seen = {0};
    bool whole = true;
    for (size_t i = 0; whole && i < ls_dictionary_size(words); i++)
        whole = add_variant(&seen, ls_dictionary_at(words, i), (int32_t)i, folding, &groups[i]);
    for (size_t i = 0; whole && i < ls_dictionary_size(words); i++) {
        if (groups[i] >= 0) continue;
        const int32_t place = ls_dictionary_find(&seen.texts, ls_dictionary_at(words, i));
        groups[i] = place < 0 ? (int32_t)i : ((const int32_t *)seen.firsts.data)[place];
    }
    ls_dictionary_release(&seen.texts);
    ls_buffer_release(&seen.firsts);
    ls_buffer_release(&seen.room);
    return whole;
}
