/* Typed values as the text that a CSV file would hold for them. */
#ifndef LS_DATA_VALUES_TYPED_TEXT_H
#define LS_DATA_VALUES_TYPED_TEXT_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/text/text.h"

enum { LS_LARGEST_SCALE = 100 };

/* Room for any result below, which points into it. */
typedef struct ls_spelling {
    char bytes[96 + LS_LARGEST_SCALE];
} ls_spelling;

/* The double that the float's shortest decimal text reads as: 0.1 for 0.1F. */
double ls_widen_float(float value);

/* As ls_format_number does, and faster for short numbers. NaN is empty. */
ls_text ls_spell_number(double value, ls_spelling *room);

ls_text ls_spell_integer(uint64_t size, bool negative, ls_spelling *room);

/* A little-endian two's complement integer of 4, 8, 16 or 32 bytes, divided by 10^scale. */
ls_text ls_spell_decimal(const void *bytes, size_t size, int scale, ls_spelling *room);

/* A duration of `ticks` of 10^-scale seconds, in seconds, whatever its unit was: 1.5. */
ls_text ls_spell_seconds(int64_t ticks, int scale, ls_spelling *room);

typedef enum ls_time_form {
    LS_DATE,      /* 2024-02-29 */
    LS_TIME,      /* 13:05:00.25 */
    LS_LOCAL,     /* 2024-02-29T13:05:00.25 */
    LS_UNIVERSAL, /* 2024-02-29T13:05:00.25Z */
} ls_time_form;

/* ISO 8601 for `ticks` of 10^-scale seconds since 1970 began. The scale is from 0 to 9. */
ls_text ls_spell_time(int64_t ticks, int scale, ls_time_form form, ls_spelling *room);

/* The number that up to seven hexadecimal digits spell, or -1 if a byte is not one. */
int32_t ls_parse_hex(ls_text digits);

/* Whether it is UTF-8 without a NUL, as every cell and name must be. */
bool ls_is_clean_text(ls_text text);

/* Appends the bytes, with \xhh for each that is NUL or not part of a UTF-8 character. */
bool ls_append_escaped(ls_buffer *to, ls_text bytes);

#endif
