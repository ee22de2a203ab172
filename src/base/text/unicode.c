#include "base/text/unicode.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "base/numbers.h"

int32_t ls_take_character(ls_text *text)
{
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t read = utf8proc_iterate((const utf8proc_uint8_t *)text->bytes,
                                                   (utf8proc_ssize_t)text->length, &code);
    const size_t length = read > 0 ? (size_t)read : 1;
    *text = (ls_text){text->bytes + length, text->length - length};
    return read > 0 ? code : 0xfffd;
}

ls_text ls_last_character(ls_text text)
{
    size_t size = 1;
    while (size < ls_min(text.length, 4) && (text.bytes[text.length - size] & 0xc0) == 0x80)
        size++;
    return (ls_text){text.bytes + text.length - size, size};
}

static bool is_space(int32_t code)
{
    return code < 0x80 ? code == ' ' || code == '\t'
                       : utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

static utf8proc_int32_t with_plain_space(utf8proc_int32_t code, void *unused)
{
    (void)unused;
    return code >= 0x80 && is_space(code) ? ' ' : code;
}

static bool append_ascii(ls_buffer *to, ls_text text, bool fold_case)
{
    if (!ls_buffer_append(to, text.bytes, text.length)) return false;
    for (size_t i = to->size - text.length; fold_case && i < to->size; i++) {
        char *letter = (char *)to->data + i;
        if (*letter >= 'A' && *letter <= 'Z') *letter = (char)(*letter - 'A' + 'a');
    }
    return true;
}

bool ls_append_composed(ls_buffer *to, ls_text text, bool fold_case)
{
    if (ls_ascii_length(text.bytes, text.length) == text.length)
        return append_ascii(to, text, fold_case);
    utf8proc_uint8_t *composed = NULL;
    const utf8proc_ssize_t length = utf8proc_map_custom(
        (const utf8proc_uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, &composed,
        UTF8PROC_STABLE | UTF8PROC_COMPOSE | (fold_case ? UTF8PROC_CASEFOLD | UTF8PROC_COMPAT : 0),
        with_plain_space, NULL);
    if (length < 0) return length != UTF8PROC_ERROR_NOMEM && append_ascii(to, text, fold_case);
    const bool whole = ls_buffer_append(to, composed, (size_t)length);
    free(composed);
    return whole;
}

ls_text ls_trim_spaces(ls_text text)
{
    if (text.length == 0 ||
        ((signed char)text.bytes[0] > ' ' && (signed char)text.bytes[text.length - 1] > ' '))
        return text;
    for (ls_text rest = text; rest.length > 0 && is_space(ls_take_character(&rest));)
        text = rest;
    while (text.length > 0) {
        ls_text last = ls_last_character(text);
        const size_t size = last.length;
        if (!is_space(ls_take_character(&last))) break;
        text.length -= size;
    }
    return text;
}

/* A name's letters one by one: decomposed, in small case, and without spaces. */
typedef struct letters {
    ls_text rest;
    utf8proc_int32_t waiting[8];
    size_t next, count;
} letters;

/* 0 at the end. */
static int32_t take_letter(letters *in)
{
    while (in->next == in->count) {
        if (in->rest.length == 0) return 0;
        const int32_t code = ls_take_character(&in->rest);
        if (code <= ' ' || is_space(code)) continue;
        if (code < 0x80) return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
        int boundary = 0;
        const utf8proc_ssize_t count = utf8proc_decompose_char(
            code, in->waiting, LS_COUNT(in->waiting),
            UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD | UTF8PROC_COMPAT, &boundary);
        if (count < 1 || (size_t)count > LS_COUNT(in->waiting)) return code;
        in->next = 0;
        in->count = (size_t)count;
    }
    return in->waiting[in->next++];
}

static int compare_letters(ls_text a, ls_text b)
{
    for (letters first = {.rest = a}, second = {.rest = b};;) {
        const int32_t letter = take_letter(&first), other = take_letter(&second);
        if (letter != other || letter == 0) return letter - other;
    }
}

bool ls_text_alike(ls_text a, ls_text b)
{
    return compare_letters(a, b) == 0;
}

int ls_compare_names(const char *a, const char *b)
{
    const int order = compare_letters(ls_text_of(a), ls_text_of(b));
    return order != 0 ? order : strcmp(a, b);
}

static int compare_listed_names(const void *first, const void *second)
{
    return ls_compare_names(*(const char *const *)first, *(const char *const *)second);
}

void ls_sort_names(const char **names, size_t count)
{
    if (count > 0) qsort((void *)names, count, sizeof *names, compare_listed_names);
}

uint64_t ls_text_likeness(ls_text text)
{
    uint64_t hash = 0;
    letters name = {.rest = text};
    for (int32_t letter = take_letter(&name); letter != 0; letter = take_letter(&name))
        hash = (hash ^ hash >> 29 ^ (uint32_t)letter) * 0x9e3779b97f4a7c15;
    return hash;
}

const char *ls_folded_name(const char *name, ls_buffer *room)
{
    room->size = 0;
    if (!ls_append_composed(room, ls_text_of(name), true) || !ls_buffer_append(room, "", 1))
        return NULL;
    char *kept = room->data;
    for (const char *at = kept; *at; at++)
        if ((unsigned char)*at > ' ') *kept++ = *at;
    *kept = '\0';
    return room->data;
}
