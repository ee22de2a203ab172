#include "data/plain_text.h"

#include "base/numbers.h"

/* Each of these accents, and each letter that it makes, is two bytes long. */
static const struct {
    const char *accent, *letters, *joined;
} accents[] = {{"\u0300", "AEIOUaeiou", "ÀÈÌÒÙàèìòù"},
               {"\u0301", "AEIOUYaeiouyCcLlNnRrSsZz", "ÁÉÍÓÚÝáéíóúýĆćĹĺŃńŔŕŚśŹź"},
               {"\u0302", "AEIOUaeiouCcGgHhJjSsWwYy", "ÂÊÎÔÛâêîôûĈĉĜĝĤĥĴĵŜŝŴŵŶŷ"},
               {"\u0303", "ANOanoIiUu", "ÃÑÕãñõĨĩŨũ"},
               {"\u0304", "AaEeIiOoUu", "ĀāĒēĪīŌōŪū"},
               {"\u0306", "AaEeGgIiOoUu", "ĂăĔĕĞğĬĭŎŏŬŭ"},
               {"\u0307", "CcEeGgIZz", "ĊċĖėĠġİŻż"},
               {"\u0308", "AEIOUaeiouyY", "ÄËÏÖÜäëïöüÿŸ"},
               {"\u030a", "AaUu", "ÅåŮů"},
               {"\u030b", "OoUu", "ŐőŰű"},
               {"\u030c", "CcDdEeLlNnRrSsTtZz", "ČčĎďĚěĽľŇňŘřŠšŤťŽž"},
               {"\u0326", "SsTt", "ȘșȚț"},
               {"\u0327", "CcGgKkLlNnRrSsTt", "ÇçĢģĶķĻļŅņŖŗŞşŢţ"},
               {"\u0328", "AaEeIiUu", "ĄąĘęĮįŲų"}};

static bool has_look_alikes(ls_text text)
{
    bool any = false;
    for (size_t i = 0; i < text.length; i++)
        any |= (text.bytes[i] == '\xc2') | (text.bytes[i] == '\xcc');
    return any;
}

bool ls_is_plain(ls_text text)
{
    return ls_text_trim(text).length == text.length && !has_look_alikes(text);
}

/* What stands for the first `*taken` bytes of the text. */
static ls_text replace(ls_text text, size_t *taken)
{
    *taken = 2;
    if (text.length >= 2 && memcmp(text.bytes, "\u00a0", 2) == 0) return ls_text_of(" ");
    *taken = 3;
    for (size_t i = 0; text.length >= 3 && i < LS_COUNT(accents); i++) {
        if (memcmp(text.bytes + 1, accents[i].accent, 2) != 0) continue;
        const char *letter = memchr(accents[i].letters, text.bytes[0], strlen(accents[i].letters));
        if (letter) return (ls_text){accents[i].joined + 2 * (letter - accents[i].letters), 2};
    }
    *taken = 1;
    return (ls_text){text.bytes, 1};
}

bool ls_make_plain(ls_text *text, ls_buffer *copy)
{
    if (has_look_alikes(*text)) {
        if (!ls_buffer_reserve(copy, text->length)) return false;
        for (size_t at = 0, taken = 0; at < text->length; at += taken) {
            const ls_text plain = replace((ls_text){text->bytes + at, text->length - at}, &taken);
            (void)ls_buffer_append(copy, plain.bytes, plain.length);
        }
        *text = (ls_text){copy->data, copy->size};
    }
    *text = ls_text_trim(*text);
    return true;
}
