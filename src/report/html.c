#include "report/html.h"

#include <math.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/text/text.h"
#include "data/values/calendar.h"

static void add_bytes(ls_html *html, const char *bytes, size_t size)
{
    html->failed |= !ls_buffer_append(&html->text, bytes, size);
}

static void add_markup(ls_html *html, const char *markup)
{
    add_bytes(html, markup, strlen(markup));
}

/* U+202A to U+202E and U+2066 to U+2069 would reverse the figures that follow a name. */
static bool sets_direction(const unsigned char *at)
{
    return at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                             (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

static const char *stand_in(char c)
{
    switch (c) {
    case '&': return "&amp;";
    case '<': return "&lt;";
    case '>': return "&gt;";
    case '"': return "&quot;";
    case '\'': return "&#39;";
    default: return (unsigned char)c < ' ' || c == 0x7f ? " " : NULL;
    }
}

static void add_escaped(ls_html *html, const char *text)
{
    for (const char *end = text + strlen(text), *valid = text; text < end; text++) {
        if (text >= valid) valid = text + ls_utf8_valid_length(text, (size_t)(end - text));
        if (text == valid || sets_direction((const unsigned char *)text)) {
            add_markup(html, "\ufffd");
            text += text == valid ? 0 : 2;
        } else if (stand_in(*text)) {
            add_markup(html, stand_in(*text));
        } else {
            add_bytes(html, text, 1);
        }
    }
}

void ls_html_add(ls_html *html, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    for (const char *mark = NULL; (mark = strchr(format, '%')); format = mark + 2) {
        char number[LS_NUMBER_TEXT_SIZE] = "%";
        add_bytes(html, format, (size_t)(mark - format));
        if (mark[1] == 's') {
            add_escaped(html, va_arg(values, const char *));
            continue;
        }
        if (mark[1] == 'f') ls_format_number(round(100 * va_arg(values, double)) / 100, number);
        if (mark[1] == 'z') {
            ls_format_number((double)va_arg(values, size_t), number);
            mark++;
        }
        add_markup(html, number);
    }
    va_end(values);
    add_markup(html, format);
}

ls_status ls_html_give(ls_html *html, char **out, ls_error *err)
{
    add_bytes(html, "", 1);
    *out = html->failed ? NULL : html->text.data;
    if (html->failed) ls_buffer_release(&html->text);
    return *out ? LS_OK : ls_fail_memory(err);
}

ls_phrase ls_shortened(const char *text, size_t characters)
{
    ls_phrase phrase = {""};
    size_t length = 0, cut = 0, count = 0;
    for (; text[length] && count <= characters && length < sizeof phrase.text - 4; length++)
        if ((text[length] & 0xc0) != 0x80 && ++count == characters) cut = length;
    const bool fits = !text[length] && count <= characters;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*s%s", (int)(fits ? length : cut), text,
                   fits ? "" : "…");
    return phrase;
}

static void append(ls_phrase *phrase, const char *text, size_t length)
{
    const size_t used = strlen(phrase->text);
    (void)snprintf(phrase->text + used, sizeof phrase->text - used, "%.*s", (int)length, text);
}

ls_phrase ls_with_decimals(double value, int decimals)
{
    if (!isfinite(value)) return (ls_phrase){"–"};
    char digits[64];
    const bool extreme = fabs(value) >= 1e15 || decimals > 9;
    (void)snprintf(digits, sizeof digits, extreme && value != 0 ? "%.*e" : "%.*f",
                   value == 0 && extreme ? 0
                   : extreme             ? 2
                                         : decimals,
                   fabs(value));
    ls_phrase phrase = {""};
    if (value < 0 && strpbrk(digits, "123456789")) append(&phrase, "−", strlen("−"));
    const size_t whole = strspn(digits, "0123456789");
    for (size_t i = 0; i < whole; i++) {
        if (i > 0 && (whole - i) % 3 == 0) append(&phrase, ",", 1);
        append(&phrase, &digits[i], 1);
    }
    const char *fraction = strpbrk(digits + whole, "0123456789");
    if (fraction) append(&phrase, ".", 1);
    if (fraction) append(&phrase, fraction, strlen(fraction));
    return phrase;
}

ls_phrase ls_rounded(double value)
{
    int decimals = 0;
    double scaled = fabs(value);
    for (; scaled < 1000 && scaled != floor(scaled) && decimals < 10; decimals++)
        scaled *= 10;
    return ls_with_decimals(value, decimals);
}

ls_phrase ls_percentage(double share)
{
    /* What is rare must not look impossible, nor what is usual certain. */
    const double margin = fmin(fabs(share), fabs(1 - share));
    const int decimals = margin == 0 ? 0 : margin < 1e-4 ? 4 : margin < 1e-3 ? 2 : 1;
    ls_phrase phrase = ls_with_decimals(100 * share, decimals);
    if (isfinite(share)) append(&phrase, "%", 1);
    return phrase;
}

ls_phrase ls_date_phrase(double days)
{
    const ls_date date = ls_date_of_days((int64_t)floor(days));
    ls_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%04d-%02d-%02d", (int)date.year, date.month,
                   date.day);
    return phrase;
}
