/* A sheet holds dates, times and durations as numbers, which only their formats tell apart. */
#ifndef LS_DATA_FORMATS_XLSX_NUMBERS_H
#define LS_DATA_FORMATS_XLSX_NUMBERS_H

#include "data/values/typed_text.h"

enum { LS_SHOWS_DATE = 1, LS_SHOWS_TIME = 2, LS_SHOWS_DURATION = 4 };

/* All zeros for a plain number. */
typedef struct ls_number_format {
    uint8_t shows;
    uint8_t digits; /* that zeros pad a code to, as 00000 does */
} ls_number_format;

ls_number_format ls_builtin_number_format(size_t id);
ls_number_format ls_parse_number_format(const char *code);

/* The cell for a number as the file writes it. False if that is no number. */
bool ls_spell_xlsx_number(ls_text written, ls_number_format format, bool from_1904,
                          ls_spelling *room, ls_text *out);

#endif
