/* Builds HTML in which only the formats are markup, and writes numbers for people to read. Neither
 * depends on the program's locale. */
#ifndef LS_REPORT_HTML_H
#define LS_REPORT_HTML_H

#include "base/buffer.h"
#include "base/error.h"

/* Starts as {0}. */
typedef struct ls_html {
    ls_buffer text;
    bool failed; /* memory ran out */
} ls_html;

/* It knows %s, which is always escaped, for an element or a quoted attribute; %f, for a coordinate;
 * %zu and %%. */
void ls_html_add(ls_html *html, const char *format, ...) LS_PRINTF(2, 3);

/* Hands the text over, for free(), or else releases it. */
ls_status ls_html_give(ls_html *html, char **out, ls_error *err);

enum { LS_LONGEST_NAME = 60 };

typedef struct ls_phrase {
    char text[4 * LS_LONGEST_NAME + 4];
} ls_phrase;

/* At most so many characters, up to LS_LONGEST_NAME, of which the last may be an ellipsis. */
ls_phrase ls_shortened(const char *text, size_t characters);

static inline ls_phrase ls_short_name(const char *text)
{
    return ls_shortened(text, LS_LONGEST_NAME);
}

/* These group the thousands, and give a dash for what is undefined. */
ls_phrase ls_with_decimals(double value, int decimals);
ls_phrase ls_rounded(double value); /* to four figures, or to a whole number */
ls_phrase ls_percentage(double share);

/* Days since 1970 began, as 2024-01-31. */
ls_phrase ls_date_phrase(double days);

#endif
