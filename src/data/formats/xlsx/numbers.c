#include "data/formats/xlsx/numbers.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"

enum { MOST_PADDING = 32, MILLISECONDS_A_DAY = 86400000 };

/* The days that 1970-01-01 and the end of the year 9999 are numbered as. */
enum { UNIX_DAY_1900 = 25569, UNIX_DAY_1904 = 24107, LAST_DAY = 2958466 };

/* ECMA-376, part 1, 18.8.30. Those from 27 on, but for 45 to 47, are East Asian and Thai. */
ls_number_format ls_builtin_number_format(size_t id)
{
    static const struct {
        uint8_t first, last, shows;
    } ranges[] = {{14, 17, LS_SHOWS_DATE},
                  {18, 21, LS_SHOWS_TIME},
                  {22, 22, LS_SHOWS_DATE | LS_SHOWS_TIME},
                  {27, 31, LS_SHOWS_DATE},
                  {32, 35, LS_SHOWS_TIME},
                  {36, 36, LS_SHOWS_DATE},
                  {45, 47, LS_SHOWS_DURATION},
                  {50, 58, LS_SHOWS_DATE},
                  {71, 74, LS_SHOWS_DATE},
                  {75, 76, LS_SHOWS_TIME},
                  {77, 77, LS_SHOWS_DATE | LS_SHOWS_TIME},
                  {78, 80, LS_SHOWS_DURATION},
                  {81, 81, LS_SHOWS_DATE}};
    for (size_t i = 0; i < LS_COUNT(ranges); i++)
        if (id >= ranges[i].first && id <= ranges[i].last)
            return (ls_number_format){.shows = ranges[i].shows};
    return (ls_number_format){0};
}

static unsigned letter_bit(char letter)
{
    const int lower = letter | 0x20;
    return lower >= 'a' && lower <= 'z' ? 1U << (lower - 'a') : 0;
}

/* The letters of the first section, apart from quoted text, escapes, colours and locales. */
static unsigned letters_in(const char *code, bool *elapsed)
{
    unsigned letters = 0;
    for (const char *at = code; *at && *at != ';'; at += *at != '\0') {
        if (*at == '[') *elapsed |= at[1] != ']' && at[1 + strspn(at + 1, "hHmMsS")] == ']';
        if (*at == '[' || *at == '"')
            at = strchrnul(at + 1, *at == '[' ? ']' : '"');
        else if (*at == '\\' || *at == '_' || *at == '*')
            at++;
        else
            letters |= letter_bit(*at);
    }
    return letters;
}

ls_number_format ls_parse_number_format(const char *code)
{
    const size_t zeros = strspn(code, "0");
    if (zeros > 1 && zeros <= MOST_PADDING && !code[zeros])
        return (ls_number_format){.digits = (uint8_t)zeros};
    bool elapsed = false;
    const unsigned letters = letters_in(code, &elapsed);
    const bool hours = letters & letter_bit('h'), seconds = letters & letter_bit('s');
    /* An m is a minute beside those, and otherwise a month. */
    const bool date = (letters & (letter_bit('y') | letter_bit('d'))) ||
                      ((letters & letter_bit('m')) && !hours && !seconds);
    if (elapsed || (seconds && !hours && !date))
        return (ls_number_format){.shows = LS_SHOWS_DURATION};
    return (ls_number_format){.shows = (uint8_t)(date * LS_SHOWS_DATE | hours * LS_SHOWS_TIME)};
}

/* The numbers have about a microsecond of precision, and spreadsheets show milliseconds. */
static ls_text spell_moment(double days, unsigned shows, bool from_1904, ls_spelling *room)
{
    const int64_t ticks = llround(days * MILLISECONDS_A_DAY);
    if (shows == LS_SHOWS_TIME && ticks >= 0 && ticks < MILLISECONDS_A_DAY)
        return ls_spell_time(ticks, 3, LS_TIME, room);
    /* The numbering takes 1900 for a leap year. */
    const int64_t unix_day = from_1904 ? UNIX_DAY_1904 : UNIX_DAY_1900 - (days >= 1 && days < 60);
    const bool whole_day = shows == LS_SHOWS_DATE && ticks % MILLISECONDS_A_DAY == 0;
    return ls_spell_time(ticks - unix_day * MILLISECONDS_A_DAY, 3, whole_day ? LS_DATE : LS_LOCAL,
                         room);
}

bool ls_spell_xlsx_number(ls_text written, ls_number_format format, bool from_1904,
                          ls_spelling *room, ls_text *out)
{
    double value = 0;
    if (!ls_parse_number(written, &value)) return false;
    const unsigned shows = fabs(value) < LAST_DAY ? format.shows : 0;
    if (shows == LS_SHOWS_DURATION) {
        *out = ls_spell_seconds(llround(value * MILLISECONDS_A_DAY * 1e3), 6, room);
    } else if (shows) {
        *out = spell_moment(value, shows, from_1904, room);
    } else if (format.digits > 0 && value >= 0 && value < 0x1p53 && value == floor(value)) {
        (void)snprintf(room->bytes, sizeof room->bytes, "%0*lld", format.digits, llround(value));
        *out = ls_text_of(room->bytes);
    } else {
        /* Excel writes 0.1 with 17 digits. Other programs write integers that no double holds. */
        *out = fabs(value) >= 0x1p53 && !memchr(written.bytes, '.', written.length)
                   ? written
                   : ls_spell_number(value + 0.0, room);
    }
    return true;
}
