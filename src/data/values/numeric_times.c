#include "data/values/numeric_times.h"

#include "base/numbers.h"
#include "base/text/text.h"

static bool is_small(int c)
{
    return c >= 'a' && c <= 'z';
}

static bool is_letter(const char *at)
{
    return is_small(ls_ascii_lower(*at));
}

/* As in event_ts, eventTs and EVENT TS. */
static bool is_word_edge(const char *name, const char *at)
{
    return at == name || !is_letter(at - 1) || !is_letter(at) ||
           (is_small(at[-1]) && !is_small(*at));
}

static bool mentions(const char *name, const char *word, bool whole)
{
    const size_t length = strlen(word);
    for (const char *at = name, *end = name + strlen(name); length <= (size_t)(end - at); at++)
        if (ls_text_is_word((ls_text){at, length}, word) &&
            (!whole || (is_word_edge(name, at) && is_word_edge(name, at + length))))
            return true;
    return false;
}

bool ls_is_time_name(const char *name)
{
    static const char *const parts[] = {"time", "stamp", "epoch", "unix", "created", "updated"};
    /* These are parts of other words too, such as candidate. */
    static const char *const words[] = {"date", "day", "hour", "ts",   "t",  "dt",
                                        "ds",   "at",  "on",   "when", "utc"};
    bool found = false;
    for (size_t i = 0; !found && i < LS_COUNT(parts); i++)
        found = mentions(name, parts[i], false);
    for (size_t i = 0; !found && i < LS_COUNT(words); i++)
        found = mentions(name, words[i], true);
    return found;
}

double ls_latest_time(const char *name, double least, double greatest)
{
    enum { UNITS = 4 };
    static const struct {
        double first, last, finer;
    } notations[] = {
        {315532800, 4102444800, 1000}, /* Unix time from 1980 to 2100, in s, ms, us or ns */
        {19000101, 21000101, 100}};    /* a date, and then its hour, minute and second */
    for (size_t i = 0; i < LS_COUNT(notations); i++) {
        double scale = 1;
        for (size_t unit = 0; unit < UNITS; unit++) {
            if (least >= scale * notations[i].first && greatest <= scale * notations[i].last)
                return ls_is_time_name(name) ? scale * notations[i].last : (double)NAN;
            scale *= notations[i].finer;
        }
    }
    return (double)NAN;
}
