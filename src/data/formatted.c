#include "data/formatted.h"

#include "base/numbers.h"

/* Signs, currencies and brackets, and the spaces that go between them. */
static const char *const ornaments[] = {"+",      "-",      "\u2212", "\u2013", "(",      ")",
                                        "%",      "$",      "US$",    "R$",     "\u20ac", "\u00a3",
                                        "\u00a5", "\u20b9", "\u20a9", "\u20bd", "USD",    "EUR",
                                        "GBP",    "CHF",    " ",      "\u00a0", "\u202f"};

static const char *const group_marks[] = {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"};

static bool take(ls_text *text, const char *prefix)
{
    const size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->bytes, prefix, length) != 0) return false;
    *text = (ls_text){text->bytes + length, text->length - length};
    return true;
}

static void skip_ornaments(ls_text *text)
{
    for (size_t i = 0; i < LS_COUNT(ornaments);)
        i = take(text, ornaments[i]) ? 0 : i + 1;
}

static size_t take_digits(ls_text *text)
{
    size_t count = 0;
    while (count < text->length && text->bytes[count] >= '0' && text->bytes[count] <= '9')
        count++;
    *text = (ls_text){text->bytes + count, text->length - count};
    return count;
}

/* The last group has three digits, which tells 1.234.567 from a date or a version. Earlier ones may
 * have two, as in India. */
static void skip_groups(ls_text *text, const char *mark)
{
    for (ls_text rest = *text; take(&rest, mark);) {
        const size_t digits = take_digits(&rest);
        if (digits == 3)
            *text = rest;
        else if (digits != 2 || mark[0] != ',')
            return;
    }
}

/* What follows the first digits, if `mark` divides the thousands. */
static bool ends_number(ls_text text, size_t digits, const char *mark)
{
    if (digits >= 1 && digits <= 3) skip_groups(&text, mark);
    if ((mark[0] != '.' && take(&text, ".")) || (mark[0] != ',' && take(&text, ",")))
        digits += take_digits(&text);
    skip_ornaments(&text);
    return digits > 0 && text.length == 0;
}

bool ls_looks_like_number(ls_text text)
{
    text = ls_text_trim(text);
    skip_ornaments(&text);
    double value = 0;
    if (ls_parse_number(text, &value)) return true;
    const size_t digits = take_digits(&text);
    for (size_t i = 0; digits > 0 && i < LS_COUNT(group_marks); i++)
        if (ends_number(text, digits, group_marks[i])) return true;
    return ends_number(text, digits, ",");
}
