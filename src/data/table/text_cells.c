#include "data/table/text_cells.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "data/table/convert.h"
#include "data/values/typed_text.h"

enum { NUMBERS_FROM_WORDS = 32, MOST_RECENT = 512, KEY_BYTES = 24 };

/* A short word, padded with zeros, which no text holds. */
typedef struct key {
    uint64_t parts[KEY_BYTES / 8];
} key;

typedef struct ls_recent_word {
    key text;
    int32_t word_plus_one;
} recent_word;

static inline uint64_t load(const char *bytes)
{
    uint64_t eight = 0;
    memcpy(&eight, bytes, sizeof eight);
    return eight;
}

/* Reads past the end of the word, as a scanner's text allows, and so needs no branch. */
static inline key key_of(const char *bytes, size_t length)
{
    static const uint64_t ones_then_zeros[2 * KEY_BYTES / 8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    const char *mask = (const char *)ones_then_zeros + KEY_BYTES - length;
    return (key){{load(bytes) & load(mask), load(bytes + 8) & load(mask + 8),
                  load(bytes + 16) & load(mask + 16)}};
}

/* A spelling is one byte if the value and that length give the text back, as they do for -12.50.
 * Any other is WRITTEN_OUT and then the terminated text. */
enum { LONGEST_USUAL = 15, WRITTEN_OUT = 0x7f };

/* Of a plain number. It may have no exponent, plus sign, leading zero or bare point. */
static inline bool is_usual(ls_text text)
{
    if (text.length > LONGEST_USUAL) return false;
    const key bytes = key_of(text.bytes, text.length);
    const size_t sign = text.bytes[0] == '-';
    const bool letters = (bytes.parts[0] | bytes.parts[1]) & 0x4040404040404040;
    const bool padded =
        (text.bytes[sign] == '0') & (text.length > sign + 1) & (text.bytes[sign + 1] != '.');
    return !letters & !padded & ls_is_digit(text.bytes[sign]) &
           ls_is_digit(text.bytes[text.length - 1]);
}

static ls_text spell_usual(double value, size_t length, char text[LS_NUMBER_TEXT_SIZE])
{
    const int whole = snprintf(text, LS_NUMBER_TEXT_SIZE, "%.0f", trunc(value));
    if (whole > LONGEST_USUAL || length > LONGEST_USUAL) return ls_text_of(""); /* a forged cache */
    double scaled = fabs(value), scale = 1;
    for (size_t i = (size_t)whole + 1; i < length; i++)
        scale *= 10;
    uint64_t digits = (uint64_t)llround(scaled * scale);
    for (size_t i = length; i-- > (size_t)whole + 1; digits /= 10)
        text[i] = (char)('0' + digits % 10);
    text[whole] = '.';
    return (ls_text){text, length};
}

static bool write_out(ls_buffer *spellings, ls_text text)
{
    if (!ls_buffer_reserve(spellings, text.length + 2 + LS_DICTIONARY_BATCH)) return false;
    char *to = (char *)spellings->data + spellings->size;
    to[0] = WRITTEN_OUT;
    memcpy(to + 1, text.bytes, text.length);
    to[text.length + 1] = '\0';
    spellings->size += text.length + 2;
    return true;
}

size_t ls_spelling_size(const ls_column *column, size_t offset)
{
    const size_t left = column->spellings.size - offset;
    const char *at = left > 0 ? (const char *)column->spellings.data + offset : "";
    return ls_min(*at == WRITTEN_OUT ? strnlen(at, left) + 1 : 1, left);
}

static ls_text spell(const ls_column *column, size_t cell, ls_range spelling,
                     char room[LS_NUMBER_TEXT_SIZE])
{
    const char *at =
        spelling.count > 0 ? (const char *)column->spellings.data + spelling.first : "";
    if (spelling.count > 1) return (ls_text){at + 1, spelling.count - 2};
    return *at ? spell_usual(ls_number_at(column, cell), (size_t)*at, room) : ls_text_of("");
}

bool ls_column_keep_words(ls_column *column)
{
    column->stays_words = true;
    return column->type != LS_CELL_TEXT || ls_column_store_words(column);
}

bool ls_column_store_words(ls_column *column)
{
    const size_t count = column->cells.size / sizeof(double);
    if (column->borrowed) column->words = (ls_dictionary){0};
    ls_buffer words = {0};
    bool whole = ls_buffer_reserve(&words, count * sizeof(int32_t));
    ls_range spelling = {0};
    for (size_t cell = 0; whole && cell < count; cell++) {
        spelling.first += spelling.count;
        spelling.count = ls_spelling_size(column, spelling.first);
        ls_spelling room;
        const ls_text text = column->type == LS_CELL_TEXT
                                 ? spell(column, cell, spelling, room.bytes)
                                 : ls_spell_number(ls_number_at(column, cell), &room);
        const int32_t word = text.length == 0 ? -1 : ls_dictionary_add(&column->words, text);
        whole = (word >= 0 || text.length == 0) && ls_buffer_append(&words, &word, sizeof word);
    }
    if (!column->borrowed) {
        ls_buffer_release(&column->cells);
        ls_buffer_release(&column->spellings);
    }
    column->borrowed = false;
    column->spellings = (ls_buffer){0};
    column->cells = words;
    column->type = LS_CELL_WORD;
    return whole;
}

/* Reads a usual number of up to 8 bytes after its sign, as most are, with no branch on its shape.
 */
static inline bool read_short(ls_text text, double *out)
{
    static const double scales[2][9] = {{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8},
                                        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8}};
    const uint64_t ones = 0x0101010101010101;
    const size_t sign = text.bytes[0] == '-', length = text.length - sign;
    if (length - 1 >= 8) return false;
    /* The digits' values, with the last in the top byte and zeros before the first. */
    uint64_t digits = (load(text.bytes + sign) ^ '0' * ones) << (64 - 8 * length);
    const uint64_t others = (digits | (digits + 0x76 * ones)) & 0x80 * ones;
    const uint64_t point = (others & -others) >> 7, before = point - (point != 0);
    const size_t places = (63 - (size_t)__builtin_ctzll(point | 1ULL << 63)) / 8;
    const bool one_point =
        (others == point << 7) & ((digits & point * 0xff) == point * ('.' ^ '0'));
    const size_t whole = length - places - (point != 0);
    const bool usual =
        (whole > 0) & (point != 1ULL << 56) & ((whole == 1) | (text.bytes[sign] != '0'));
    digits = (digits & ~before & ~(point * 0xff)) | (digits & before) << 8;
    *out = (double)(int64_t)ls_join_digits(digits) / scales[sign][places];
    return one_point & usual;
}

static bool may_be_code(ls_text text)
{
    return ls_is_zero_padded(ls_text_trim(text));
}

/* Gives how many of the first cells are short numbers. By itself, the loop stays in registers. */
static __attribute__((noinline)) size_t read_short_numbers(const char *text,
                                                           const ls_cell_span *cells, size_t count,
                                                           double *restrict values,
                                                           char *restrict spellings)
{
    size_t done = 0;
    for (; done < count &&
           read_short((ls_text){text + cells[done].start, cells[done].length}, &values[done]);
         done++)
        spellings[done] = (char)cells[done].length;
    return done;
}

/* Adds up to a batch of cells, and stops before one that is no plain number. */
static bool add_numbers(const ls_filler *filler, const char *text, const ls_cell_span *cells,
                        size_t *count)
{
    ls_column *column = filler->column;
    ls_buffer *spellings = &column->spellings;
    if (!ls_buffer_reserve(&column->cells, *count * sizeof(double)) ||
        !ls_buffer_reserve(spellings, *count))
        return false;
    double *values = (double *)column->cells.data + column->cells.size / sizeof(double);
    const bool own_missing = filler->table->missing != NULL;
    size_t done = 0;
    for (; done < *count; done++) {
        const size_t run =
            read_short_numbers(text, cells + done, own_missing ? 0 : *count - done, values + done,
                               (char *)spellings->data + spellings->size);
        spellings->size += run;
        done += run;
        if (done == *count) break;
        const ls_text cell = {text + cells[done].start, cells[done].length};
        values[done] = (double)NAN;
        if (cell.length == 0 ||
            (!own_missing && ls_parse_number(cell, &values[done]) && is_usual(cell))) {
            ((char *)spellings->data)[spellings->size++] = (char)cell.length;
            continue;
        }
        if (may_be_code(cell) ||
            (isnan(values[done]) && !ls_cell_number(filler->table, cell, &values[done])))
            break;
        if (!write_out(spellings, cell)) return false;
    }
    column->cells.size += done * sizeof(double);
    *count = done;
    return true;
}

bool ls_column_store_numbers(ls_column *column, const double *by_word, ls_cell_type type)
{
    const size_t count = column->cells.size / sizeof(int32_t);
    ls_buffer values = {0};
    bool whole = ls_buffer_reserve(&values, count * sizeof(double));
    for (size_t cell = 0; whole && cell < count; cell++) {
        const int32_t word = ls_word_at(column, cell);
        (void)ls_buffer_append(&values, &(double){word < 0 ? (double)NAN : by_word[word]},
                               sizeof(double));
        if (type != LS_CELL_TEXT) continue;
        const ls_text text = ls_text_at(column, cell);
        whole = text.length > 0 ? write_out(&column->spellings, text)
                                : ls_buffer_append(&column->spellings, "", 1);
    }
    ls_dictionary_release(&column->words);
    ls_buffer_release(&column->cells);
    column->cells = values;
    column->type = type;
    return whole;
}

/* Leaves the column as it is if one of its words is no plain number. */
static bool try_numbers(ls_filler *filler)
{
    ls_column *column = filler->column;
    double by_word[NUMBERS_FROM_WORDS + LS_DICTIONARY_BATCH]; /* it is tried after every batch */
    for (size_t i = 0; !column->stays_words && i < ls_dictionary_size(&column->words); i++) {
        const ls_text word = ls_dictionary_at(&column->words, i);
        column->stays_words = i == LS_COUNT(by_word) || may_be_code(word) ||
                              !ls_cell_number(filler->table, word, &by_word[i]);
    }
    if (column->stays_words) return true;
    ls_filler_release(filler);
    return ls_column_store_numbers(column, by_word, LS_CELL_TEXT);
}

/* The table of recent words grows with the dictionary, so that a wide file's stay small. */
static bool make_room(ls_filler *filler)
{
    const size_t wanted = ls_min(16 * ls_dictionary_size(&filler->column->words) + 1, MOST_RECENT);
    if (filler->recent_count >= wanted) return true;
    free(filler->recent);
    filler->recent_count = (size_t)1 << ls_ceil_log2(wanted);
    filler->recent = calloc(filler->recent_count, sizeof *filler->recent);
    return filler->recent != NULL;
}

static inline recent_word *place_of(const ls_filler *filler, key text)
{
    const uint64_t hash = text.parts[0] * 0x9e3779b97f4a7c15 + text.parts[1] * 0xc2b2ae3d27d4eb4f +
                          text.parts[2] * 0x165667b19e3779f9;
    return &filler->recent[(hash >> 32) * filler->recent_count >> 32];
}

/* For a column of few words, most of which are among the recent ones. */
static bool look_up_recent(ls_filler *filler, const char *text, const ls_cell_span *cells,
                           size_t count, int32_t *words)
{
    if (!make_room(filler)) return false;
    for (size_t i = 0; i < count; i++) {
        const ls_text cell = {text + cells[i].start, cells[i].length};
        const key wanted = key_of(cell.bytes, ls_min(cell.length, KEY_BYTES));
        recent_word *recent = place_of(filler, wanted);
        const uint64_t differs = (wanted.parts[0] ^ recent->text.parts[0]) |
                                 (wanted.parts[1] ^ recent->text.parts[1]) |
                                 (wanted.parts[2] ^ recent->text.parts[2]);
        words[i] = recent->word_plus_one - 1;
        /* An unused place is that of the empty cell, which is missing. */
        if (differs == 0 && cell.length <= KEY_BYTES) continue;
        words[i] = cell.length == 0 ? -1 : ls_dictionary_add(&filler->column->words, cell);
        if (words[i] < 0 && cell.length > 0) return false;
        if (cell.length <= KEY_BYTES) *recent = (recent_word){wanted, words[i] + 1};
    }
    return true;
}

static bool look_up(ls_column *column, const char *text, const ls_cell_span *cells, size_t count,
                    int32_t *words)
{
    ls_text texts[LS_DICTIONARY_BATCH];
    int32_t found[LS_DICTIONARY_BATCH + 1] = {0};
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        texts[filled] = (ls_text){text + cells[i].start, cells[i].length};
        filled += cells[i].length > 0;
    }
    if (!ls_dictionary_add_batch(&column->words, texts, filled, found)) return false;
    for (size_t i = 0, next = 0; i<count; next += cells[i++].length> 0)
        words[i] = found[next] | -(cells[i].length == 0);
    return true;
}

/* Adds up to a batch of cells. */
static bool add_words(ls_filler *filler, const char *text, const ls_cell_span *cells, size_t count)
{
    ls_column *column = filler->column;
    if (!ls_buffer_reserve(&column->cells, count * sizeof(int32_t))) return false;
    int32_t *words = (int32_t *)column->cells.data + column->cells.size / sizeof(int32_t);
    const bool few = ls_dictionary_size(&column->words) <= MOST_RECENT / 4;
    if (!(few ? look_up_recent(filler, text, cells, count, words)
              : look_up(column, text, cells, count, words)))
        return false;
    column->cells.size += count * sizeof(int32_t);
    return column->stays_words || ls_dictionary_size(&column->words) < NUMBERS_FROM_WORDS ||
           try_numbers(filler);
}

bool ls_filler_add(ls_filler *filler, const char *text, const ls_cell_span *cells, size_t count)
{
    for (size_t done = 0, added = 0; done < count; done += added) {
        const size_t batch = added = ls_min(count - done, LS_DICTIONARY_BATCH);
        /* Each cell is on a cache line of its own, which another thread may have. */
        for (size_t i = done + batch; i < ls_min(count, done + 2 * batch); i++)
            __builtin_prefetch(text + cells[i].start);
        const bool whole = filler->column->type == LS_CELL_TEXT
                               ? add_numbers(filler, text, cells + done, &added)
                               : add_words(filler, text, cells + done, batch);
        if (!whole || (added < batch && !ls_column_keep_words(filler->column))) return false;
    }
    return true;
}

void ls_filler_release(ls_filler *filler)
{
    free(filler->recent);
    filler->recent = NULL;
    filler->recent_count = 0;
}

bool ls_column_pad(ls_column *column, size_t rows)
{
    const int32_t blank = -1;
    const double absent = (double)NAN;
    const size_t size = ls_cell_size(column->type);
    bool whole = true;
    while (whole && column->cells.size < rows * size)
        whole = ls_buffer_append(
            &column->cells, column->type == LS_CELL_WORD ? (const void *)&blank : &absent, size);
    return whole;
}
