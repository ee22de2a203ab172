#include "data/table/dates.h"

#include <math.h>

#include "data/table/convert.h"
#include "data/values/calendar.h"

const char *const ls_date_part_names[] = {"none", "time", "month", "day", "weekday", "hour"};
const char *const ls_date_order_names[] = {"unknown", "dmy", "mdy", "ymd"};

typedef struct cursor {
    const char *at, *end;
    bool zoned;
} cursor;

/* One of the three parts of a date. A month's name has no digits. */
typedef struct piece {
    int value, digits;
} piece;

static bool take(cursor *in, const char *any_of)
{
    ls_text rest = {in->at, (size_t)(in->end - in->at)};
    if (strchr(any_of, ' ') &&
        (ls_take_prefix(&rest, "\u00a0") || ls_take_prefix(&rest, "\u202f"))) {
        in->at = rest.bytes;
        return true;
    }
    const bool found = in->at < in->end && *in->at && strchr(any_of, *in->at);
    in->at += found;
    return found;
}

static piece take_number(cursor *in, int most_digits)
{
    piece number = {0};
    for (; number.digits < most_digits && in->at < in->end && *in->at >= '0' && *in->at <= '9';
         number.digits++)
        number.value = 10 * number.value + (*in->at++ - '0');
    return number;
}

static bool take_word(cursor *in, const char *word, size_t length)
{
    if ((size_t)(in->end - in->at) < length) return false;
    for (size_t i = 0; i < length; i++)
        if ((in->at[i] | 0x20) != word[i]) return false;
    in->at += length;
    return true;
}

static bool take_piece(cursor *in, piece *out)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    *out = take_number(in, 4);
    for (int i = 0; out->digits == 0 && out->value == 0 && i < 12; i++)
        if (take_word(in, months[i], strlen(months[i])) || take_word(in, months[i], 3))
            out->value = i + 1;
    return out->digits > 0 || out->value > 0;
}

static bool is_real(ls_date when)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    const bool leap = when.year % 4 == 0 && (when.year % 100 != 0 || when.year % 400 == 0);
    return when.year >= 1000 && when.month >= 1 && when.month <= 12 && when.day >= 1 &&
           when.day <= lengths[when.month - 1] - (when.month == 2 && !leap);
}

static int full_year(int two_digits)
{
    return two_digits + (two_digits < 69 ? 2000 : 1900);
}

static bool arrange(const piece pieces[3], char mark, ls_date_order order, ls_date *out)
{
    const piece a = pieces[0], b = pieces[1], c = pieces[2];
    const bool named = a.digits == 0 || b.digits == 0;
    if (c.digits == 0 || b.digits > 2 || (mark == ' ' && !named)) return false;
    *out = (ls_date){.year = a.value, .month = b.value, .day = c.value};
    if (a.digits == 4) return c.digits <= 2 && is_real(*out);
    /* With dots or dashes, 1.2.10 is more likely a version or a code. */
    const bool padded = a.digits == 2 && b.digits == 2,
               short_year = c.digits == 2 && (mark == '/' || named || padded);
    if (a.digits + b.digits == 0 || a.digits > 2 || (c.digits != 4 && !short_year)) return false;
    if (order == LS_YEAR_FIRST && !named) {
        out->year = full_year(a.value);
        return short_year && is_real(*out);
    }
    const int year = short_year ? full_year(c.value) : c.value;
    const ls_date day_first = {.year = year, .month = b.value, .day = a.value},
                  month_first = {year, a.value, b.value};
    if (named) order = b.digits == 0 ? LS_DAY_FIRST : LS_MONTH_FIRST;
    if (order == LS_ORDER_UNKNOWN && a.value != b.value && is_real(day_first) &&
        is_real(month_first))
        return false;
    *out = order == LS_DAY_FIRST || (order == LS_ORDER_UNKNOWN && is_real(day_first)) ? day_first
                                                                                      : month_first;
    return is_real(*out);
}

/* Seconds that the zone is ahead of UTC. */
static bool take_zone(cursor *in, int *ahead)
{
    (void)take(in, " ");
    in->zoned = in->at < in->end;
    if (!in->zoned || take(in, "Zz") || take_word(in, "utc", 3) || take_word(in, "gmt", 3))
        return true;
    const int sign = *in->at == '-' ? -1 : 1;
    if (!take(in, "+-")) return false;
    const piece hours = take_number(in, 2);
    (void)take(in, ":");
    *ahead = sign * (3600 * hours.value + 60 * take_number(in, 2).value);
    if (take(in, " ") && !take_word(in, "utc", 3)) return false;
    return hours.digits == 2;
}

static bool take_time(cursor *in, int *seconds, int *ahead)
{
    if (in->at == in->end) return true;
    (void)take(in, ",");
    if (!take(in, " Tt")) return false;
    (void)take(in, " ");
    piece hour = take_number(in, 2), second = {0};
    if (hour.digits == 0 || !take(in, ":")) return false;
    const piece minute = take_number(in, 2);
    if (take(in, ":")) second = take_number(in, 2);
    if (take(in, ".,")) (void)take_number(in, 9);
    (void)take(in, " ");
    const bool morning = take_word(in, "am", 2), evening = !morning && take_word(in, "pm", 2);
    if (morning || evening) hour.value = hour.value > 12 ? 24 : hour.value % 12 + 12 * evening;
    *seconds = 3600 * hour.value + 60 * minute.value + second.value;
    return minute.digits == 2 && hour.value < 24 && minute.value < 60 && second.value <= 60 &&
           take_zone(in, ahead);
}

static void skip_weekday(cursor *in)
{
    static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
    for (size_t i = 0; i < LS_COUNT(days); i++) {
        if (!take_word(in, days[i], strlen(days[i])) && !take_word(in, days[i], 3)) continue;
        (void)take(in, ",");
        (void)take(in, " ");
        return;
    }
}

static void set_calendar_parts(ls_date when, int64_t days, int64_t seconds, double *parts)
{
    parts[LS_DATE_MONTH] = when.month - 1;
    parts[LS_DATE_DAY] = when.day - 1;
    parts[LS_DATE_WEEKDAY] = (double)((days % 7 + 10) % 7);
    parts[LS_DATE_HOUR] = (double)ls_min((size_t)seconds / 3600, 23); /* of a leap second too */
}

static bool parse(ls_text text, ls_date_order order, double parts[LS_DATE_PART_COUNT], bool *zoned)
{
    cursor in = {.at = text.bytes, .end = text.bytes + text.length};
    piece pieces[3];
    skip_weekday(&in);
    if (!take_piece(&in, &pieces[0]) || !take(&in, "-/. ")) return false;
    char mark[] = {in.at[-1], '\0'};
    if (*mark & 0x80) *mark = ' ';
    if (!take_piece(&in, &pieces[1])) return false;
    if (*mark == ' ') (void)take(&in, ",");
    ls_date when;
    int seconds = 0, ahead = 0;
    if (!take(&in, mark) || !take_piece(&in, &pieces[2]) || !arrange(pieces, *mark, order, &when) ||
        !take_time(&in, &seconds, &ahead) || in.at != in.end)
        return false;
    const int64_t days = ls_days_of_date(when);
    parts[LS_DATE_TIME] = (double)days + (seconds - ahead) / 86400.0;
    set_calendar_parts(when, days, seconds, parts);
    *zoned = in.zoned;
    return true;
}

bool ls_parse_date(ls_text text, ls_date_order order, double parts[LS_DATE_PART_COUNT])
{
    bool zoned = false;
    return parse(text, order, parts, &zoned);
}

bool ls_is_zoned_date(ls_text text, ls_date_order order)
{
    double parts[LS_DATE_PART_COUNT];
    bool zoned = false;
    return parse(text, order, parts, &zoned) && zoned;
}

static void move_to_utc(double parts[LS_DATE_PART_COUNT])
{
    int64_t seconds = llround(parts[LS_DATE_TIME] * 86400);
    const int64_t days = ls_take_whole(&seconds, 86400);
    set_calendar_parts(ls_date_of_days(days), days, seconds, parts);
}

bool ls_is_missing_date(const ls_table *table, ls_text text)
{
    double value = 0;
    return ls_text_is_word(text, "nat") || (ls_cell_number(table, text, &value) && isnan(value));
}

static ls_status refuse_word(const ls_table *table, const ls_column *column, size_t word,
                             ls_date_order order, ls_error *err)
{
    return ls_fail_cell(table, column, ls_first_cell_of(column, word), err,
                        "'%.*s' is not a date that the model can read; write it like "
                        "2024-12-31%s%s, or give --date-order",
                        LS_QUOTED(ls_dictionary_at(&column->words, word)),
                        order != LS_ORDER_UNKNOWN ? ", or in the order " : "",
                        order != LS_ORDER_UNKNOWN ? ls_date_order_names[order] : "");
}

ls_status ls_date_numbers(const ls_table *table, const ls_column *categories, ls_date_part part,
                          ls_date_style style, ls_arena *arena, const ls_column **out,
                          ls_error *err)
{
    const size_t word_count = ls_dictionary_size(&categories->words),
                 cells = table->rows * categories->width;
    double *by_word = LS_NEW(arena, double, word_count);
    ls_column *numbers = ls_column_like(categories, LS_CELL_DOUBLE, table->rows, arena);
    LS_TRY(ls_arena_check(arena, err));
    double *values = numbers->cells.data;
    for (size_t i = 0; i < word_count; i++) {
        const ls_text text = ls_dictionary_at(&categories->words, i);
        double parts[LS_DATE_PART_COUNT];
        const bool valid = ls_parse_date(text, style.order, parts);
        if (valid && style.utc) move_to_utc(parts);
        by_word[i] = valid ? parts[part] : (double)NAN;
        if (!valid && !ls_is_missing_date(table, text))
            return refuse_word(table, categories, i, style.order, err);
    }
    for (size_t cell = 0; cell < cells; cell++)
        values[cell] =
            ls_word_at(categories, cell) < 0 ? (double)NAN : by_word[ls_word_at(categories, cell)];
    *out = numbers;
    return LS_OK;
}
