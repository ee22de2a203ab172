#include "base/text/text.h"

#include <stdlib.h>

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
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
    while (i < text.length && word[i] && ls_ascii_lower(text.bytes[i]) == word[i])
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

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void ls_sort_strings(const char **strings, size_t count)
{
    if (count > 1) qsort((void *)strings, count, sizeof *strings, compare_strings);
}
