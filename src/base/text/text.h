/* Text and numbers in text, whatever the program's locale. */
#ifndef LS_BASE_TEXT_TEXT_H
#define LS_BASE_TEXT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "lockstep/status.h"

/* Borrowed bytes, not terminated. */
typedef struct ls_text {
    const char *bytes;
    size_t length;
} ls_text;

static inline ls_text ls_text_of(const char *string)
{
    return (ls_text){string, strlen(string)};
}

static inline bool ls_text_equal(ls_text a, ls_text b)
{
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static inline bool ls_ends_with(const char *text, const char *ending)
{
    const size_t length = strlen(text), tail = strlen(ending);
    return length >= tail && strcmp(text + length - tail, ending) == 0;
}

/* Each takes that off the text, if the text has it. */
static inline bool ls_take_prefix(ls_text *text, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->bytes, prefix, length) != 0) return false;
    *text = (ls_text){text->bytes + length, text->length - length};
    return true;
}

static inline bool ls_take_suffix(ls_text *text, const char *suffix)
{
    const size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->bytes + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static inline bool ls_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Takes the digits at its start off the text, and gives them. */
static inline ls_text ls_take_digits(ls_text *text)
{
    ls_text digits = {text->bytes, 0};
    while (digits.length < text->length && ls_is_digit(text->bytes[digits.length]))
        digits.length++;
    *text = (ls_text){text->bytes + digits.length, text->length - digits.length};
    return digits;
}

/* The arguments of "%.*s" that quote a cell in a message, cut short if it is long. */
#define LS_QUOTED(text) (int)((text).length < 60 ? (text).length : 60), (text).bytes

/* Without leading and trailing spaces and tabs. */
ls_text ls_text_trim(ls_text text);

static inline int ls_ascii_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Compares with a lower-case ASCII word, ignoring case. */
bool ls_text_is_word(ls_text text, const char *word);

/* Whether two names differ only in case, spacing and Unicode form. Those that do have the same
 * likeness. */
bool ls_text_alike(ls_text a, ls_text b);
uint64_t ls_text_likeness(ls_text text);

/* The length of the longest prefix that is ASCII, or valid UTF-8. */
size_t ls_ascii_length(const char *bytes, size_t length);
size_t ls_utf8_valid_length(const char *bytes, size_t length);

/* Reads a whole decimal number, correctly rounded; overflow gives an infinity. Hexadecimal and
 * words such as "nan" are not numbers. */
bool ls_parse_number(ls_text text, double *out);

/* Reads decimal digits, and nothing else, that make at most `most`. */
bool ls_parse_count(ls_text text, size_t most, size_t *out);

/* A number of bytes, perhaps with a unit such as K, MB or GiB. Those are all powers of 1,024. */
bool ls_parse_size(ls_text text, double *bytes);

/* The number that eight digits spell, one in each byte and the first in the lowest. */
static inline uint64_t ls_join_digits(uint64_t eight)
{
    eight = (eight & 0x0f0f0f0f0f0f0f0f) * (10 << 8 | 1) >> 8;
    eight = (eight & 0x00ff00ff00ff00ff) * (100 << 16 | 1) >> 16;
    return (eight & 0x0000ffff0000ffff) * (10000ULL << 32 | 1) >> 32;
}

enum { LS_NUMBER_TEXT_SIZE = 32 };

/* Writes the shortest text that reads back as `value`, and whole numbers in full. */
void ls_format_number(double value, char text[LS_NUMBER_TEXT_SIZE]);

/* Into bytewise order. */
void ls_sort_strings(const char **strings, size_t count);

/* Ends the message with the nearest candidate to `name` or, if none is near, the first few. */
void ls_error_suggest(ls_error *err, const char *name, const char *const *candidates, size_t count);

#endif
