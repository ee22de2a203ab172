#include "data/values/words.h"

#include <utf8proc.h>

#include "base/numbers.h"
#include "base/text/unicode.h"

typedef enum role { GAP, APOSTROPHE, LETTER, DIGIT, ACCENT, UNSPACED, SYMBOL } role;

/* Thai and Lao, Myanmar, Khmer, the kana and the Han characters. */
static bool is_unspaced(int32_t code)
{
    static const int32_t ranges[][2] = {{0xe00, 0xeff},    {0x1000, 0x109f}, {0x1780, 0x17ff},
                                        {0x3040, 0x30ff},  {0x3400, 0x9fff}, {0xf900, 0xfaff},
                                        {0x20000, 0x3ffff}};
    for (size_t i = 0; i < LS_COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1]) return true;
    return false;
}

static role take_role(ls_text *text)
{
    const int32_t code = ls_take_character(text);
    if (code == '\'' || code == 0x2019) return APOSTROPHE;
    const utf8proc_category_t category = utf8proc_category(code);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO)
        return is_unspaced(code) ? UNSPACED : LETTER;
    if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) return ACCENT;
    if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) return DIGIT;
    return category == UTF8PROC_CATEGORY_SO ? SYMBOL : GAP;
}

ls_text ls_take_word(ls_text *text)
{
    role first = GAP;
    ls_text word = *text;
    while (text->length > 0 && (first <= APOSTROPHE || first == ACCENT)) {
        word = *text;
        first = take_role(text);
    }
    if (first <= APOSTROPHE || first == ACCENT) return *text;
    for (ls_text rest = *text; rest.length > 0; *text = rest) {
        role next = take_role(&rest);
        if (next == APOSTROPHE && rest.length > 0 && take_role(&rest) == LETTER) next = LETTER;
        if (next != ACCENT && (first >= UNSPACED || (next != LETTER && next != DIGIT))) break;
    }
    word.length -= text->length;
    return word;
}

double ls_count_spoken_words(ls_text text)
{
    double count = 0;
    for (bool counted = false; text.length > 0;) {
        if (*text.bytes == ' ' || *text.bytes == '\n') counted = false;
        const role next = take_role(&text);
        if (next == UNSPACED) count += 0.5;
        if (next != LETTER) continue;
        count += !counted;
        counted = true;
    }
    return count;
}
