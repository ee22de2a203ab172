#include "data/values/plain_text.h"

#include <utf8proc.h>

#include "base/text/unicode.h"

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
