/* Numbers as text, as lockstep writes them in any locale. */
#ifndef LOCKSTEP_TEXT_H
#define LOCKSTEP_TEXT_H

#include "lockstep/status.h"

enum { LS_NUMBER_ROOM = 32 };

/* Both write the shortest decimal text that reads back as the same value of that type, with its
 * NUL, and give its length. NaN is empty. */
LS_API size_t ls_double_to_text(double value, char text[LS_NUMBER_ROOM]);
LS_API size_t ls_float_to_text(float value, char text[LS_NUMBER_ROOM]);

#endif
