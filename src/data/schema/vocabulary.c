#include "data/schema/vocabulary.h"

#include <stdlib.h>

#include "data/values/spellings.h"

typedef struct merging {
    const ls_dictionary *words;
    uint32_t *counts;
    bool *merged; /* by word: into another */
    int32_t *groups;
    /* By group: the count of all its words, and the commonest word. */
    uint32_t *totals;
    int32_t *leaders;
    bool *stays_apart;
} merging;

static bool leads(const merging *in, size_t word, int32_t other)
{
    if (other < 0) return true;
    if (in->counts[word] != in->counts[other]) return in->counts[word] > in->counts[other];
    return strcmp(ls_dictionary_at(in->words, word).bytes,
                  ls_dictionary_at(in->words, (size_t)other).bytes) < 0;
}

static uint32_t sum_of(uint32_t a, uint32_t b)
{
    return a + b < a ? UINT32_MAX : a + b;
}

static void merge_groups(const merging *in, ls_folding folding, ls_merged_spellings *out)
{
    const size_t count = ls_dictionary_size(in->words);
    memset(in->totals, 0, count * sizeof *in->totals);
    memset(in->stays_apart, 0, count * sizeof *in->stays_apart);
    memset(in->leaders, -1, count * sizeof *in->leaders);
    for (size_t word = 0; word < count; word++) {
        const int32_t group = in->groups[word];
        if (in->merged[word]) continue;
        in->totals[group] = sum_of(in->totals[group], in->counts[word]);
        if (leads(in, word, in->leaders[group])) in->leaders[group] = (int32_t)word;
    }
    for (size_t word = 0; folding > LS_FOLD_FORM && word < count; word++) {
        const int32_t group = in->groups[word];
        if (in->leaders[group] != (int32_t)word &&
            ls_is_common_spelling(in->counts[word], in->totals[group]))
            in->stays_apart[group] = true;
        out->case_matters |= folding == LS_FOLD_CASE && in->stays_apart[group];
    }
    for (size_t word = 0; word < count; word++) {
        const int32_t group = in->groups[word];
        if (in->merged[word] || in->stays_apart[group]) continue;
        in->merged[word] = in->leaders[group] != (int32_t)word;
        in->counts[word] = in->merged[word] ? 0 : in->totals[group];
        out->values -= in->merged[word];
    }
}

bool ls_merge_counts(const ls_dictionary *words, uint32_t *counts, ls_merged_spellings *out)
{
    const size_t count = ls_dictionary_size(words);
    *out = (ls_merged_spellings){.values = count};
    ls_arena arena = {0};
    merging in = {.words = words, .groups = LS_NEW(&arena, int32_t, count)};
    in.counts = counts;
    bool whole = !arena.failed && ls_group_spellings(words, LS_FOLD_PUNCTUATION, in.groups),
         any = false;
    for (size_t word = 0; whole && word < count; word++)
        any |= in.groups[word] != (int32_t)word;
    if (any) {
        in.merged = LS_NEW(&arena, bool, count);
        in.totals = LS_NEW(&arena, uint32_t, count);
        in.leaders = LS_NEW(&arena, int32_t, count);
        in.stays_apart = LS_NEW(&arena, bool, count);
    }
    for (ls_folding folding = LS_FOLD_FORM; any && whole && folding < LS_FOLDING_COUNT; folding++) {
        whole = !arena.failed && ls_group_spellings(words, folding, in.groups);
        if (whole) merge_groups(&in, folding, out);
    }
    ls_arena_release(&arena);
    return whole;
}

typedef struct entry {
    const char *canonical, *written;
} entry;

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    const int order = strcmp(a->canonical, b->canonical);
    return order != 0 ? order : strcmp(a->written, b->written);
}

json_t *ls_list_words(const ls_dictionary *words, const uint32_t *counts, size_t least)
{
    size_t kept = 0;
    for (size_t i = 0; i < ls_dictionary_size(words); i++)
        kept += counts[i] >= least;
    ls_arena arena = {0};
    ls_buffer room = {0};
    entry *entries = LS_NEW(&arena, entry, kept);
    for (size_t i = 0, next = 0; !arena.failed && next < kept; i++) {
        if (counts[i] < least) continue;
        const ls_text written = ls_dictionary_at(words, i);
        ls_text text = written;
        arena.failed = !ls_make_canonical(&text, LS_FOLD_CASE, &room);
        entries[next++] = (entry){.canonical = text.bytes == written.bytes
                                                   ? text.bytes
                                                   : ls_arena_text(&arena, text.bytes, text.length),
                                  .written = written.bytes};
    }
    json_t *list = arena.failed ? NULL : json_array();
    if (list && kept > 0) qsort(entries, kept, sizeof *entries, compare_entries);
    for (size_t i = 0; list && i < kept; i++)
        list = ls_json_push(list, json_string(entries[i].written));
    ls_buffer_release(&room);
    ls_arena_release(&arena);
    return list;
}
