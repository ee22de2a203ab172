#include "base/dictionary.h"

#include <stdlib.h>

#include "base/checksum.h"

enum { FIRST_SLOTS = 32 };

typedef struct ls_dictionary_slot {
    uint32_t hash;
    int32_t number_plus_one; /* 0 marks a free slot */
} slot;

/* The slot that holds `text`, or the free one where it belongs. */
static slot *probe(const ls_dictionary *dictionary, ls_text text, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        slot *candidate = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (candidate->number_plus_one == 0) return candidate;
        if (candidate->hash != hash) continue;
        const ls_text held = ls_dictionary_at(dictionary, (size_t)candidate->number_plus_one - 1);
        if (held.length == text.length && memcmp(held.bytes, text.bytes, text.length) == 0)
            return candidate;
    }
}

/* The first table lies in the arena, so a dictionary of a few words takes one allocation in all. */
static void free_table(const ls_dictionary *dictionary)
{
    if (dictionary->slot_count > FIRST_SLOTS) free(dictionary->slots);
}

static bool grow(ls_dictionary *dictionary)
{
    const size_t count = dictionary->slot_count ? dictionary->slot_count * 2 : FIRST_SLOTS;
    const size_t size = count * sizeof(slot) + count / 2 * sizeof(ls_text);
    if (count > UINT32_MAX) return false;
    void *table =
        count == FIRST_SLOTS ? ls_arena_alloc(&dictionary->bytes, size, 1) : calloc(size, 1);
    if (!table) return false;
    slot *slots = table;
    ls_text *entries = (void *)(slots + count);
    for (size_t i = 0; i < dictionary->size; i++)
        entries[i] = dictionary->entries[i];
    for (size_t i = 0; i < dictionary->slot_count; i++) {
        const slot moved = dictionary->slots[i];
        if (moved.number_plus_one == 0) continue;
        size_t at = moved.hash & (count - 1);
        while (slots[at].number_plus_one != 0)
            at = (at + 1) & (count - 1);
        slots[at] = moved;
    }
    free_table(dictionary);
    dictionary->slots = slots;
    dictionary->entries = entries;
    dictionary->slot_count = count;
    return true;
}

int32_t ls_dictionary_find(const ls_dictionary *dictionary, ls_text text)
{
    if (dictionary->slot_count == 0) return -1;
    return probe(dictionary, text, (uint32_t)ls_hash(text))->number_plus_one - 1;
}

static int32_t add_hashed(ls_dictionary *dictionary, ls_text text, uint32_t hash)
{
    const size_t size = ls_dictionary_size(dictionary);
    if (2 * size >= dictionary->slot_count && !grow(dictionary)) return -1;
    slot *found = probe(dictionary, text, hash);
    if (found->number_plus_one == 0) {
        const ls_text copy = {ls_arena_text(&dictionary->bytes, text.bytes, text.length),
                              text.length};
        if (!copy.bytes) return -1;
        dictionary->entries[dictionary->size++] = copy;
        *found = (slot){hash, (int32_t)size + 1};
    }
    return found->number_plus_one - 1;
}

int32_t ls_dictionary_add(ls_dictionary *dictionary, ls_text text)
{
    return add_hashed(dictionary, text, (uint32_t)ls_hash(text));
}

/* Asks for the slots, then their entries, then those entries' bytes, so that the waits overlap. */
static void fetch_ahead(const ls_dictionary *dictionary, const uint32_t *hashes, size_t count)
{
    const ls_text *entries[LS_DICTIONARY_BATCH];
    const size_t mask = dictionary->slot_count - 1;
    size_t known = 0;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&dictionary->slots[hashes[i] & mask]);
    for (size_t i = 0; i < count; i++) {
        const slot first = dictionary->slots[hashes[i] & mask];
        entries[known] = dictionary->entries + first.number_plus_one;
        __builtin_prefetch(entries[known]);
        known += (first.hash == hashes[i]) & (first.number_plus_one != 0);
    }
    for (size_t i = 0; i < known; i++)
        __builtin_prefetch(entries[i][-1].bytes);
}

bool ls_dictionary_add_batch(ls_dictionary *dictionary, const ls_text *texts, size_t count,
                             int32_t *numbers)
{
    uint32_t hashes[LS_DICTIONARY_BATCH];
    for (size_t i = 0; i < count; i++)
        hashes[i] = (uint32_t)ls_hash(texts[i]);
    if (ls_dictionary_size(dictionary) > 0) fetch_ahead(dictionary, hashes, count);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = add_hashed(dictionary, texts[i], hashes[i]);
        if (numbers[i] < 0) return false;
    }
    return true;
}

void ls_dictionary_release(ls_dictionary *dictionary)
{
    ls_arena_release(&dictionary->bytes);
    free_table(dictionary);
    *dictionary = (ls_dictionary){0};
}
