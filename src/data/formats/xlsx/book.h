/* All of a workbook but its cells: the sheets' names and places, the shared strings, and the number
 * formats, which alone tell dates, times and durations from other numbers. */
#ifndef LS_DATA_FORMATS_XLSX_BOOK_H
#define LS_DATA_FORMATS_XLSX_BOOK_H

#include "base/dictionary.h"
#include "data/formats/xlsx/xml.h"
#include "data/values/typed_text.h"

enum { LS_SHOWS_DATE = 1, LS_SHOWS_TIME = 2, LS_SHOWS_DURATION = 4 };

/* All zeros for a plain number. */
typedef struct ls_number_format {
    uint8_t shows;
    uint8_t digits; /* that zeros pad a code to, as 00000 does */
} ls_number_format;

/* The cell for a number as the file writes it. False if that is no number. */
bool ls_spell_xlsx_number(ls_text written, ls_number_format format, bool from_1904,
                          ls_spelling *room, ls_text *out);

/* The member that makes a zip archive a workbook. */
#define LS_XLSX_WORKBOOK "xl/workbook.xml"

typedef struct ls_sheet_entry {
    const char *name, *member;
} ls_sheet_entry;

typedef struct ls_xlsx_book {
    ls_archive *archive;
    ls_buffer sheets; /* of ls_sheet_entry, in the order of their tabs and without charts */
    bool from_1904;
    bool needs_calculation; /* its writer asks that formulas be calculated when it is opened */
    ls_buffer styles;       /* of ls_number_format */
    ls_buffer strings, string_ends;
    ls_arena arena;
} ls_xlsx_book;

/* Release it after a failure too. */
ls_status ls_xlsx_book_read(ls_xlsx_book *book, ls_archive *archive, ls_error *err);
void ls_xlsx_book_release(ls_xlsx_book *book);

/* False if there is none of that number. */
bool ls_xlsx_shared_string(const ls_xlsx_book *book, size_t index, ls_text *out);

/* Goes to a member that the workbook must have. */
ls_status ls_xlsx_find_member(const ls_xlsx_book *book, const char *member, ls_error *err);

/* Gathers the text of a shared or inline string from its runs, without its phonetic guides. Starts
 * as {0}. */
typedef struct ls_xlsx_string {
    ls_buffer text;
    bool in_text, in_guide;
} ls_xlsx_string;

void ls_xlsx_string_note(ls_xlsx_string *string, const char *element, bool starts);

/* A message lacks the place. */
ls_status ls_xlsx_string_add(ls_xlsx_string *string, ls_text text, ls_error *err);

/* Turns each _xHHHH_ into its character. The result lasts until more text is added. */
ls_text ls_xlsx_string_take(ls_xlsx_string *string);

#endif
