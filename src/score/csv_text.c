#include "score/csv_text.h"

#include "lockstep/predictions.h"

/* Spreadsheets skip leading spaces before they look. */
static bool is_formula(ls_text text)
{
    while (ls_take_prefix(&text, " "))
        continue;
    if (text.length == 0 || *text.bytes > '@' || !strchr("=+-@\t\r\n", *text.bytes)) return false;
    while (ls_take_suffix(&text, " "))
        continue;
    return !ls_parse_number(text, &(double){0});
}

char *ls_write_csv_text(char *to, ls_text text, unsigned options, size_t *guarded)
{
    /* Some spreadsheets split on semicolons and tabs too. */
    static const bool needs_quotes[256] = {
        [','] = true, ['"'] = true, ['\r'] = true, ['\n'] = true, [';'] = true, ['\t'] = true};
    bool quoted = false;
    for (size_t i = 0; i < text.length; i++)
        quoted |= needs_quotes[(uint8_t)text.bytes[i]];
    if (quoted) *to++ = '"';
    if (!(options & LS_RAW_TEXT) && is_formula(text)) {
        *to++ = '\'';
        ++*guarded;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == '"') *to++ = '"';
        *to++ = text.bytes[i];
    }
    if (quoted) *to++ = '"';
    return to;
}
