#include "base/text/text.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "lockstep/settings.h"
#include "settings/tensorflow_names.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

ls_text ls_text_trim(ls_text text)
{
    while (text.length > 0 && is_blank(text.bytes[text.length - 1]))
        text.length--;
    while (text.length > 0 && is_blank(text.bytes[0]))
        text = (ls_text){text.bytes + 1, text.length - 1};
    return text;
}

bool ls_text_is_word(ls_text text, const char *word)
{
    size_t i = 0;
    while (i < text.length && word[i] && lower(text.bytes[i]) == word[i])
        i++;
    return i == text.length && !word[i];
}

/* The length of the multi-byte character at `bytes`, or 0 if it is malformed. */
static size_t utf8_character(const unsigned char *bytes, size_t left)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > left) return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

size_t ls_ascii_length(const char *bytes, size_t length)
{
    size_t at = 0;
    typedef uint64_t pair __attribute__((vector_size(16)));
    for (; length - at >= 4 * sizeof(pair); at += 4 * sizeof(pair)) {
        pair all = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; i++) {
            pair next;
            memcpy(&next, bytes + at + i * sizeof next, sizeof next);
            all |= next;
        }
        if ((all[0] | all[1]) & 0x8080808080808080) break;
    }
    while (at < length && (unsigned char)bytes[at] < 0x80)
        at++;
    return at;
}

size_t ls_utf8_valid_length(const char *bytes, size_t length)
{
    const unsigned char *text = (const unsigned char *)bytes;
    size_t at = 0;
    while (at < length) {
        const size_t step = text[at] < 0x80 ? ls_ascii_length(bytes + at, length - at)
                                            : utf8_character(text + at, length - at);
        if (step == 0) break;
        at += step;
    }
    return at;
}

enum { LONGEST_NAME = 64 };

/* Edits between two names, ignoring case; swapping neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    const size_t rows = strnlen(a, LONGEST_NAME), columns = strnlen(b, LONGEST_NAME);
    unsigned char edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                const bool differ = lower(a[i - 1]) != lower(b[j - 1]);
                best = ls_min(edits[i - 1][j], edits[i][j - 1]) + 1;
                best = ls_min(best, (size_t)edits[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = ls_min(best, (size_t)edits[i - 2][j - 2] + 1);
            edits[i][j] = (unsigned char)best;
        }
    }
    return edits[rows][columns];
}

const char *ls_nearest_name(const char *name, const char *const *candidates, size_t count)
{
    if (!name || !candidates) return NULL;
    const char *ours = ls_our_name_for(name, candidates, count);
    if (ours) return ours;
    const size_t length = strlen(name), allowed = (length + 1) / 3;
    const char *nearest = NULL;
    size_t least = allowed + 1;
    for (size_t i = 0; i < count; i++) {
        if (!candidates[i]) continue;
        size_t distance = edit_distance(name, candidates[i]);
        if (length >= 3 && strstr(candidates[i], name)) distance = ls_min(distance, allowed);
        if (distance < least) {
            least = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

void ls_error_suggest(ls_error *err, const char *name, const char *const *candidates, size_t count)
{
    enum { MOST_LISTED = 16 };
    const char *nearest = ls_nearest_name(name, candidates, count);
    if (nearest) {
        ls_error_append(err, "; did you mean '%s'?", nearest);
        return;
    }
    for (size_t i = 0; i < ls_min(count, MOST_LISTED); i++)
        ls_error_append(err, "%s'%.40s'", i == 0 ? "; the choices are " : ", ", candidates[i]);
    if (count > MOST_LISTED) ls_error_append(err, " and %zu more", count - MOST_LISTED);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void ls_sort_strings(const char **strings, size_t count)
{
    if (count > 1) qsort((void *)strings, count, sizeof *strings, compare_strings);
}
