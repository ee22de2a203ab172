/* Numbers distinct strings in order of first appearance. */
#ifndef LS_BASE_DICTIONARY_H
#define LS_BASE_DICTIONARY_H

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/text/text.h"

/* Starts as {0}. Readers may share one that nobody adds to. */
typedef struct ls_dictionary {
    ls_arena bytes;
    struct ls_dictionary_slot *slots;
    ls_text *entries; /* follow the slots in memory, with room for half as many */
    size_t size, slot_count;
    size_t text_size; /* of all the strings, each with its terminator */
} ls_dictionary;

/* The string's number, or -1 if it is absent. */
int32_t ls_dictionary_find(const ls_dictionary *dictionary, ls_text text);

/* The string's number, new or old, or -1 when out of memory. */
int32_t ls_dictionary_add(ls_dictionary *dictionary, ls_text text);

enum { LS_DICTIONARY_BATCH = 64 };

/* Adds up to that many in order, which is faster for a large dictionary. False when out of memory.
 */
bool ls_dictionary_add_batch(ls_dictionary *dictionary, const ls_text *texts, size_t count,
                             int32_t *numbers);

/* Fills an empty dictionary from `count` terminated strings, end to end. It is quick because it
 * makes no index, so the dictionary can be read by number alone. False when out of memory. */
bool ls_dictionary_list(ls_dictionary *dictionary, ls_text strings, size_t count);

/* Moves the strings to an empty dictionary like that, and clears the first. False when out of
 * memory. */
bool ls_dictionary_move_list(ls_dictionary *from, ls_dictionary *to);

/* Empties it, but keeps its index for about as many strings again. */
void ls_dictionary_clear(ls_dictionary *dictionary);

/* The memory that its strings take. An index adds up to 80 bytes for each. */
size_t ls_dictionary_bytes(const ls_dictionary *dictionary);

static inline size_t ls_dictionary_size(const ls_dictionary *dictionary)
{
    return dictionary->size;
}

/* The bytes are terminated, and live as long as the dictionary. */
static inline ls_text ls_dictionary_at(const ls_dictionary *dictionary, size_t number)
{
    return dictionary->entries[number];
}

void ls_dictionary_release(ls_dictionary *dictionary);

#endif
