/* The public face of typed_text.h. */
#include "data/values/typed_text.h"
#include "lockstep/text.h"

_Static_assert((int)LS_NUMBER_ROOM >= (int)LS_NUMBER_TEXT_SIZE, "a number's text must fit");

size_t ls_double_to_text(double value, char text[LS_NUMBER_ROOM])
{
    ls_spelling room;
    const ls_text spelled = ls_spell_number(value, &room);
    memcpy(text, spelled.bytes, spelled.length);
    text[spelled.length] = '\0';
    return spelled.length;
}

size_t ls_float_to_text(float value, char text[LS_NUMBER_ROOM])
{
    return ls_double_to_text(ls_widen_float(value), text);
}
