#include "data/table/words.h"

#include <utf8proc.h>

#include "base/numbers.h"
#include "base/text/unicode.h"

typedef enum character_role {
    GAP,
    APOSTROPHE,
    LETTER,
    DIGIT,
    ACCENT,
    UNSPACED,
    SYMBOL
} character_role;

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

static character_role take_role(ls_text *text)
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

/* Gives an empty word at the end. */
static ls_text take_word(ls_text *text)
{
    character_role first = GAP;
    ls_text word = *text;
    while (text->length > 0 && (first <= APOSTROPHE || first == ACCENT)) {
        word = *text;
        first = take_role(text);
    }
    if (first <= APOSTROPHE || first == ACCENT) return *text;
    for (ls_text rest = *text; rest.length > 0; *text = rest) {
        character_role next = take_role(&rest);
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
        const character_role next = take_role(&text);
        if (next == UNSPACED) count += 0.5;
        if (next != LETTER) continue;
        count += !counted;
        counted = true;
    }
    return count;
}

static bool visit_words(ls_text text, ls_term_visitor visitor)
{
    for (ls_text word = take_word(&text); word.length > 0; word = take_word(&text))
        if (!visitor.visit(visitor.context, word)) return false;
    return true;
}

static bool visit_pairs(ls_text text, ls_buffer *room, ls_term_visitor visitor)
{
    for (ls_text first = take_word(&text), second = take_word(&text); second.length > 0;
         first = second, second = take_word(&text)) {
        room->size = 0;
        if (!ls_buffer_append(room, first.bytes, first.length) || !ls_buffer_append(room, " ", 1) ||
            !ls_buffer_append(room, second.bytes, second.length) ||
            !visitor.visit(visitor.context, (ls_text){room->data, room->size}))
            return false;
    }
    return true;
}

/* The marks tell a word's start and end from its middle. */
static bool visit_pieces_of(ls_text word, ls_buffer *room, ls_term_visitor visitor)
{
    enum { PIECE_CHARACTERS = 4 };
    room->size = 0;
    if (!ls_buffer_append(room, "<", 1) || !ls_buffer_append(room, word.bytes, word.length) ||
        !ls_buffer_append(room, ">", 1))
        return false;
    ls_text start = {room->data, room->size}, end = start;
    for (size_t i = 0; i < PIECE_CHARACTERS && end.length > 0; i++)
        (void)ls_take_character(&end);
    /* One piece would only repeat the word. */
    if (end.length == 0) return true;
    while (visitor.visit(visitor.context, (ls_text){start.bytes, start.length - end.length})) {
        if (end.length == 0) return true;
        (void)ls_take_character(&start);
        (void)ls_take_character(&end);
    }
    return false;
}

static bool visit_pieces(ls_text text, ls_buffer *room, ls_term_visitor visitor)
{
    for (ls_text word = take_word(&text); word.length > 0; word = take_word(&text))
        if (!visit_pieces_of(word, room, visitor)) return false;
    return true;
}

bool ls_visit_terms(ls_text text, bool only_words, ls_buffer *room, ls_term_visitor visitor)
{
    return visit_words(text, visitor) &&
           (only_words || (visit_pairs(text, room, visitor) && visit_pieces(text, room, visitor)));
}
