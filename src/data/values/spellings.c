#include "data/values/spellings.h"

#include <math.h>
#include <utf8proc.h>

#include "base/text/unicode.h"
#include "data/values/formatted_numbers.h"
#include "data/values/typed_text.h"

/* Digits with a point among them, or beyond either end. It is never rounded, as ids are long. */
typedef struct decimal {
    bool negative;
    char digits[64];
    long count, point;
} decimal;

/* An exponent needs a sign or a point, since 12e45678 is more likely an id in hexadecimal. */
static bool take_exponent(ls_text *text, bool has_point, long *exponent)
{
    enum { LARGEST = 40 };
    if (!ls_take_prefix(text, "e") && !ls_take_prefix(text, "E")) return true;
    const bool down = ls_take_prefix(text, "-");
    size_t size = 0;
    if ((!down && !ls_take_prefix(text, "+") && !has_point) ||
        !ls_parse_count(ls_take_digits(text), LARGEST, &size))
        return false;
    *exponent = down ? -(long)size : (long)size;
    return true;
}

static bool read_decimal(ls_text text, decimal *out)
{
    out->negative = !ls_take_prefix(&text, "+") && ls_take_prefix(&text, "-");
    const ls_text whole = ls_take_digits(&text);
    const bool has_point = ls_take_prefix(&text, ".");
    const ls_text runs[] = {whole, ls_take_digits(&text)};
    const size_t length = runs[0].length + runs[1].length;
    long exponent = 0;
    if (length == 0 || length > sizeof out->digits || (has_point && runs[1].length == 0) ||
        !take_exponent(&text, has_point, &exponent) || text.length > 0)
        return false;
    out->count = 0;
    out->point = (long)whole.length + exponent;
    for (size_t run = 0; run < 2; run++)
        for (size_t i = 0; i < runs[run].length; i++) {
            if (out->count == 0 && runs[run].bytes[i] == '0')
                out->point--;
            else
                out->digits[out->count++] = runs[run].bytes[i];
        }
    while (out->count > 0 && out->digits[out->count - 1] == '0')
        out->count--;
    if (out->count == 0) *out = (decimal){0};
    return true;
}

static bool append_decimal(ls_buffer *to, const decimal *number)
{
    bool whole = ls_buffer_append(to, "-", number->negative);
    const long end = number->count > number->point ? number->count : number->point;
    for (long i = number->point > 0 ? 0 : number->point - 1; whole && i < end; i++)
        whole = ls_buffer_append(to, ".", i == number->point) &&
                ls_buffer_append(to, i >= 0 && i < number->count ? &number->digits[i] : "0", 1);
    return whole;
}

/* In the pattern, 0 stands for any digit. */
static bool take_shape(ls_text *text, const char *pattern, ls_text *taken)
{
    *taken = (ls_text){text->bytes, strlen(pattern)};
    if (text->length < taken->length) return false;
    for (size_t i = 0; i < taken->length; i++)
        if (pattern[i] == '0' ? !ls_is_digit(text->bytes[i]) : text->bytes[i] != pattern[i])
            return false;
    *text = (ls_text){text->bytes + taken->length, text->length - taken->length};
    return true;
}

typedef struct timestamp {
    ls_text day, time, zone;
} timestamp;

/* The time has no zeros at the end of its fraction, and is empty at a midnight without a zone. */
static bool read_timestamp(ls_text text, timestamp *out)
{
    if (!take_shape(&text, "0000-00-00", &out->day) ||
        (!ls_take_prefix(&text, " ") && !ls_take_prefix(&text, "T")) ||
        !take_shape(&text, "00:00:00", &out->time))
        return false;
    ls_text fraction = ls_take_prefix(&text, ".") ? ls_take_digits(&text) : ls_text_of("");
    while (ls_take_suffix(&fraction, "0"))
        continue;
    if (fraction.length > 0) out->time.length += 1 + fraction.length;
    const bool universal = ls_text_is_word(text, "+00:00") || ls_text_is_word(text, "+00") ||
                           ls_text_is_word(text, "+0000") || ls_text_is_word(text, "z");
    out->zone = universal ? ls_text_of("z") : text;
    if (text.length == 0 && ls_text_is_word(out->time, "00:00:00")) out->time.length = 0;
    return text.length == 0 || universal || text.bytes[0] == '+' || text.bytes[0] == '-';
}

static bool append_timestamp(ls_buffer *to, const timestamp *when)
{
    return ls_buffer_append(to, when->day.bytes, when->day.length) &&
           ls_buffer_append(to, "t", when->time.length > 0) &&
           ls_buffer_append(to, when->time.bytes, when->time.length) &&
           ls_buffer_append(to, when->zone.bytes, when->zone.length);
}

/* A float32 that was written out as a double, as 0.10000000149011612 is, has a shorter text. */
static bool is_widened_float(ls_text text, double *shortest)
{
    enum { LEAST_LENGTH = 12 };
    double value = 0;
    if (text.length < LEAST_LENGTH || !ls_parse_number(text, &value) || fabs(value) >= 0x1p23 ||
        value == floor(value) || (double)(float)value != value)
        return false;
    *shortest = ls_widen_float((float)value);
    return true;
}

static bool append_canonical(ls_buffer *to, ls_text text, ls_folding folding)
{
    char digits[LS_NUMBER_TEXT_SIZE];
    double value = 0;
    if (folding >= LS_FOLD_CASE &&
        (ls_parse_duration(text, &value) || is_widened_float(text, &value))) {
        ls_format_number(value, digits);
        text = ls_text_of(digits);
    }
    decimal number;
    if (read_decimal(text, &number) && (folding >= LS_FOLD_CASE || number.point >= number.count))
        return append_decimal(to, &number);
    timestamp when;
    if (read_timestamp(text, &when)) return append_timestamp(to, &when);
    if (ls_text_is_word(text, "true")) return ls_buffer_append(to, "1", 1);
    if (ls_text_is_word(text, "false")) return ls_buffer_append(to, "0", 1);
    return ls_append_composed(to, text, folding >= LS_FOLD_CASE);
}

/* True of most words and ids, of which a column may have millions. */
static bool is_plainly_canonical(ls_text text)
{
    bool letters = false, plain = text.length > 0;
    for (size_t i = 0; i < text.length; i++) {
        const char c = text.bytes[i];
        const bool letter = ((uint8_t)(c - 'a') < 26) | (c == '_');
        letters |= letter;
        plain &= letter | ((uint8_t)(c - '0') < 10);
    }
    if (!plain) return false;
    return letters ? !ls_text_equal(text, ls_text_of("true")) &&
                         !ls_text_equal(text, ls_text_of("false"))
                   : text.bytes[0] != '0';
}

bool ls_make_canonical(ls_text *text, ls_folding folding, ls_buffer *room)
{
    if (is_plainly_canonical(*text)) return true;
    ls_text given = *text;
    if (folding == LS_FOLD_PUNCTUATION && given.length > 1) (void)ls_take_suffix(&given, ".");
    room->size = 0;
    if (!ls_buffer_reserve(room, 1) || !append_canonical(room, given, folding)) return false;
    char *bytes = room->data;
    size_t length = 0;
    for (size_t i = 0; i < room->size; i++)
        if (folding < LS_FOLD_PUNCTUATION || bytes[i] != ' ') bytes[length++] = bytes[i];
    if (!ls_text_equal(*text, (ls_text){bytes, length})) *text = (ls_text){bytes, length};
    return true;
}

/* The letter that the two make, or else 0. */
static int32_t join(int32_t letter, int32_t accent)
{
    utf8proc_int32_t pair[] = {letter, accent};
    if (letter >= 0x80 || accent < 0x300 || accent > 0x328 ||
        utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE) != 1)
        return 0;
    return pair[0] < 0x180 || (pair[0] >= 0x218 && pair[0] <= 0x21b) ? pair[0] : 0;
}

bool ls_make_plain(ls_text *text, ls_buffer *room)
{
    if (ls_ascii_length(text->bytes, text->length) == text->length) return true;
    room->size = 0;
    if (!ls_buffer_reserve(room, text->length)) return false;
    for (ls_text rest = *text; rest.length > 0;) {
        ls_text piece = rest;
        const int32_t code = ls_take_character(&rest);
        piece.length -= rest.length;
        ls_text after = rest;
        const int32_t joined = rest.length > 0 ? join(code, ls_take_character(&after)) : 0;
        utf8proc_uint8_t bytes[4];
        if (joined != 0) {
            piece = (ls_text){(const char *)bytes, (size_t)utf8proc_encode_char(joined, bytes)};
            rest = after;
        }
        if (code == 0xa0) piece = ls_text_of(" ");
        (void)ls_buffer_append(room, piece.bytes, piece.length);
    }
    *text = (ls_text){room->data, room->size};
    return true;
}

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
    const bool plain = *out < 0 && is_plainly_canonical(text);
    for (ls_folding folding = LS_FOLD_FORM; *out < 0 && folding < index->foldings; folding++) {
        ls_text canonical = text;
        if (!plain && !ls_make_canonical(&canonical, folding, room)) return false;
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
        const int32_t place = ls_dictionary_find(&seen.texts, ls_dictionary_at(words, i)),
                      *firsts = seen.firsts.data;
        groups[i] = firsts && place >= 0 ? firsts[place] : (int32_t)i;
    }
    ls_dictionary_release(&seen.texts);
    ls_buffer_release(&seen.firsts);
    ls_buffer_release(&seen.room);
    return whole;
}
