#include "base/dictionary.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/checksum.h"
#include "base/numbers.h"

enum { FIRST_SLOTS = 32 };

/* A string of up to 8 bytes is told by its slot alone, which spares two waits for memory. */
typedef struct ls_dictionary_slot {
    uint64_t bytes;          /* those of a short string, inverted; 0 says to compare the strings */
    uint32_t hash;           /* differs between short strings that have the same `bytes` */
    int32_t number_plus_one; /* 0 marks a free slot */
} slot;

static inline slot slot_for(ls_text text)
{
    if (text.length > 8) return (slot){.bytes = 0, .hash = (uint32_t)ls_hash(text)};
    uint64_t bytes = 0;
    if (text.length >= 4) {
        uint32_t first = 0, last = 0;
        memcpy(&first, text.bytes, 4);
        memcpy(&last, text.bytes + text.length - 4, 4);
        bytes = (uint64_t)last << 32 | first;
    } else if (text.length > 0) {
        const unsigned char *at = (const unsigned char *)text.bytes;
        bytes = (uint64_t)at[0] << 16 | (uint64_t)at[text.length / 2] << 8 | at[text.length - 1];
    }
    uint64_t mixed = (bytes ^ bytes >> 32) * 0x9e3779b97f4a7c15 + bytes;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
    return (slot){.bytes = ~bytes, .hash = (uint32_t)(mixed >> 32) + (uint32_t)text.length};
}

/* The slot that holds `text`, or the free one where it belongs. */
static inline slot *probe(const ls_dictionary *dictionary, ls_text text, slot wanted)
{
    for (size_t at = wanted.hash;; at++) {
        slot *candidate = &dictionary->slots[at & (dictionary->slot_count - 1)];
        if (candidate->number_plus_one == 0) return candidate;
        if (candidate->hash != wanted.hash || candidate->bytes != wanted.bytes) continue;
        if (wanted.bytes != 0 ||
            ls_text_equal(text,
                          ls_dictionary_at(dictionary, (size_t)candidate->number_plus_one - 1)))
            return candidate;
    }
}

static inline void place(ls_dictionary *dictionary, slot moved)
{
    size_t at = moved.hash & (dictionary->slot_count - 1);
    while (dictionary->slots[at].number_plus_one != 0)
        at = (at + 1) & (dictionary->slot_count - 1);
    dictionary->slots[at] = moved;
}

/* A large table misses the TLB on nearly every probe otherwise. Only advice, so it may fail. */
static void ask_for_huge_pages(void *memory, size_t size)
{
    const size_t huge = 2 << 20, before = -(uintptr_t)memory % huge;
    if (size >= before + huge)
        (void)madvise((char *)memory + before, (size - before) / huge * huge, MADV_HUGEPAGE);
}

/* The first table lies in the arena, so a dictionary of a few words takes one allocation in all. */
static void free_table(const ls_dictionary *dictionary)
{
    if (dictionary->slot_count > FIRST_SLOTS) free(dictionary->slots);
}

/* Up to half of the slots are in use, or three quarters where memory costs more than probes. */
static size_t room_in(size_t slot_count)
{
    return slot_count <= 1 << 19 ? slot_count / 2 : slot_count / 4 * 3;
}

static bool make_room(ls_dictionary *dictionary, size_t extra)
{
    size_t count = ls_max(dictionary->slot_count, FIRST_SLOTS);
    while (room_in(count) < dictionary->size + extra)
        count *= 2;
    if (count == dictionary->slot_count) return true;
    if (count > UINT32_MAX) return false;
    const size_t size = count * sizeof(slot) + room_in(count) * sizeof(ls_text);
    void *table =
        count == FIRST_SLOTS ? ls_arena_alloc(&dictionary->bytes, size, 1) : calloc(size, 1);
    if (!table) return false;
    ask_for_huge_pages(table, count * sizeof(slot));
    const ls_dictionary old = *dictionary;
    dictionary->slots = table;
    dictionary->entries = (void *)(dictionary->slots + count);
    dictionary->slot_count = count;
    if (old.size > 0) memcpy(dictionary->entries, old.entries, old.size * sizeof(ls_text));
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].number_plus_one != 0) place(dictionary, old.slots[i]);
    free_table(&old);
    return true;
}

int32_t ls_dictionary_find(const ls_dictionary *dictionary, ls_text text)
{
    if (dictionary->slot_count == 0) return -1;
    return probe(dictionary, text, slot_for(text))->number_plus_one - 1;
}

static bool fill_slot(ls_dictionary *dictionary, slot *free_slot, ls_text text, slot wanted)
{
    const ls_text copy = {ls_arena_text(&dictionary->bytes, text.bytes, text.length), text.length};
    if (!copy.bytes) return false;
    dictionary->entries[dictionary->size++] = copy;
    dictionary->text_size += text.length + 1;
    *free_slot = (slot){.bytes = wanted.bytes,
                        .hash = wanted.hash,
                        .number_plus_one = (int32_t)ls_dictionary_size(dictionary)};
    return true;
}

bool ls_dictionary_add_batch(ls_dictionary *dictionary, const ls_text *texts, size_t count,
                             int32_t *numbers)
{
    if (!make_room(dictionary, count)) return false;
    slot wanted[LS_DICTIONARY_BATCH];
    for (size_t i = 0; i < count; i++) {
        wanted[i] = slot_for(texts[i]);
        __builtin_prefetch(&dictionary->slots[wanted[i].hash & (dictionary->slot_count - 1)]);
    }
    for (size_t i = 0; i < count; i++) {
        slot *found = probe(dictionary, texts[i], wanted[i]);
        if (found->number_plus_one == 0 && !fill_slot(dictionary, found, texts[i], wanted[i]))
            return false;
        numbers[i] = found->number_plus_one - 1;
    }
    return true;
}

int32_t ls_dictionary_add(ls_dictionary *dictionary, ls_text text)
{
    int32_t number = 0;
    return ls_dictionary_add_batch(dictionary, &text, 1, &number) ? number : -1;
}

bool ls_dictionary_list(ls_dictionary *dictionary, ls_text strings, size_t count)
{
    if (count == 0) return true;
    const char *next = ls_arena_text(&dictionary->bytes, strings.bytes, strings.length);
    dictionary->entries = LS_NEW(&dictionary->bytes, ls_text, count);
    if (dictionary->bytes.failed) return false;
    for (; dictionary->size < count && dictionary->text_size < strings.length; dictionary->size++) {
        dictionary->entries[dictionary->size] = ls_text_of(next + dictionary->text_size);
        dictionary->text_size += dictionary->entries[dictionary->size].length + 1;
    }
    return true;
}

bool ls_dictionary_move_list(ls_dictionary *from, ls_dictionary *to)
{
    if (!from->slots) { /* it is a list already */
        *to = *from;
        *from = (ls_dictionary){0};
        return true;
    }
    ls_text *entries = LS_NEW(&from->bytes, ls_text, from->size);
    if (!entries) return false;
    if (from->size > 0) memcpy(entries, from->entries, from->size * sizeof *entries);
    *to = (ls_dictionary){
        .bytes = from->bytes, .entries = entries, .size = from->size, .text_size = from->text_size};
    from->bytes = (ls_arena){0};
    ls_dictionary_clear(from);
    return true;
}

void ls_dictionary_clear(ls_dictionary *dictionary)
{
    ls_arena_release(&dictionary->bytes);
    dictionary->size = dictionary->text_size = 0;
    if (dictionary->slot_count > FIRST_SLOTS)
        memset(dictionary->slots, 0, dictionary->slot_count * sizeof(slot));
    else
        *dictionary = (ls_dictionary){0};
}

size_t ls_dictionary_bytes(const ls_dictionary *dictionary)
{
    return dictionary->size * sizeof(ls_text) + dictionary->text_size;
}

void ls_dictionary_release(ls_dictionary *dictionary)
{
    free_table(dictionary);
    ls_arena_release(&dictionary->bytes);
    *dictionary = (ls_dictionary){0};
}
