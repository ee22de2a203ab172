#include "data/formats/xlsx/book.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "base/numbers.h"

enum { MOST_PADDING = 32, MILLISECONDS_A_DAY = 86400000 };

/* The days that 1970-01-01 and the end of the year 9999 are numbered as. */
enum { UNIX_DAY_1900 = 25569, UNIX_DAY_1904 = 24107, LAST_DAY = 2958466 };

/* ECMA-376, part 1, 18.8.30. Those from 27 on, but for 45 to 47, are East Asian and Thai. */
static ls_number_format builtin_number_format(size_t id)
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

static ls_number_format parse_number_format(const char *code)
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

/* Spreadsheets allow 32,767 characters in a cell and 65,490 styles. */
enum { LONGEST_STRING = 1 << 20, MOST_STRINGS_IN_MIB = 512, MOST_OTHERS_IN_MIB = 64 };

void ls_xlsx_string_note(ls_xlsx_string *string, const char *element, bool starts)
{
    if (strcmp(element, "t") == 0 || strcmp(element, "v") == 0) string->in_text = starts;
    if (strcmp(element, "rPh") == 0) string->in_guide = starts;
}

ls_status ls_xlsx_string_add(ls_xlsx_string *string, ls_text text, ls_error *err)
{
    if (!string->in_text || string->in_guide) return LS_OK;
    if (string->text.size + text.length > LONGEST_STRING)
        return ls_fail(err, LS_BAD_DATA, "a cell has more than %d MiB of text",
                       LONGEST_STRING >> 20);
    return ls_buffer_append(&string->text, text.bytes, text.length) ? LS_OK : ls_fail_memory(err);
}

/* Of the _xHHHH_ that the text starts with, or -1. */
static int32_t escaped_character(const char *at, size_t length)
{
    if (length < 7 || at[0] != '_' || at[1] != 'x' || at[6] != '_') return -1;
    return ls_parse_hex((ls_text){at + 2, 4});
}

ls_text ls_xlsx_string_take(ls_xlsx_string *string)
{
    char *bytes = string->text.data;
    const size_t size = string->text.size;
    size_t length = 0;
    for (size_t at = 0; at < size;) {
        const int32_t code = escaped_character(bytes + at, size - at);
        if (code < 0) {
            bytes[length++] = bytes[at++];
        } else {
            length += (size_t)utf8proc_encode_char(code, (utf8proc_uint8_t *)bytes + length);
            at += 7;
        }
    }
    string->text.size = 0;
    return (ls_text){length > 0 ? bytes : "", length};
}

typedef struct book_reader {
    ls_xlsx_book *book;
    ls_dictionary sheet_ids; /* of the relationships that lead to worksheets */
    ls_buffer sheet_members; /* by those */
    const char *styles, *strings;

    ls_dictionary format_ids; /* of the workbook's own number formats */
    ls_buffer formats;        /* by those */
    bool in_formats, in_cell_styles;
    ls_xlsx_string string;
} book_reader;

/* Stores the value for an id, unless that has one. */
static ls_status map(ls_dictionary *ids, const char *id, ls_buffer *values, const void *value,
                     size_t size, ls_error *err)
{
    const int32_t index = ls_dictionary_add(ids, ls_text_of(id));
    return index >= 0 &&
                   ((size_t)index < values->size / size || ls_buffer_append(values, value, size))
               ? LS_OK
               : ls_fail_memory(err);
}

static ls_status start_relationship(void *context, const char *name, const char **attributes,
                                    ls_error *err)
{
    book_reader *in = context;
    if (strcmp(name, "Relationship") != 0) return LS_OK;
    const char *type = ls_xml_attribute(attributes, "Type");
    const char *target = ls_xml_attribute(attributes, "Target");
    const char *member = target[0] == '/' ? ls_arena_format(&in->book->arena, "%s", target + 1)
                                          : ls_arena_format(&in->book->arena, "xl/%s", target);
    if (!member) return ls_fail_memory(err);
    if (ls_ends_with(type, "/styles")) in->styles = member;
    if (ls_ends_with(type, "/sharedStrings")) in->strings = member;
    if (!ls_ends_with(type, "/worksheet")) return LS_OK;
    return map(&in->sheet_ids, ls_xml_attribute(attributes, "Id"), &in->sheet_members, &member,
               sizeof member, err);
}

static bool is_true(const char *value)
{
    return strcmp(value, "1") == 0 || strcmp(value, "true") == 0;
}

static ls_status start_in_workbook(void *context, const char *name, const char **attributes,
                                   ls_error *err)
{
    book_reader *in = context;
    ls_xlsx_book *book = in->book;
    if (strcmp(name, "workbookPr") == 0)
        book->from_1904 |= is_true(ls_xml_attribute(attributes, "date1904"));
    if (strcmp(name, "calcPr") == 0)
        book->needs_calculation = is_true(ls_xml_attribute(attributes, "fullCalcOnLoad"));
    if (strcmp(name, "sheet") != 0) return LS_OK;
    const int32_t index =
        ls_dictionary_find(&in->sheet_ids, ls_text_of(ls_xml_attribute(attributes, "id")));
    if (index < 0) return LS_OK;
    const ls_sheet_entry sheet = {
        .name = ls_arena_format(&book->arena, "%s", ls_xml_attribute(attributes, "name")),
        .member = ((const char **)in->sheet_members.data)[index]};
    return sheet.name && ls_buffer_append(&book->sheets, &sheet, sizeof sheet)
               ? LS_OK
               : ls_fail_memory(err);
}

/* Conditional and named styles have elements of the same names, in other places. */
static ls_status end_in_styles(void *context, const char *name, ls_error *err)
{
    (void)err;
    book_reader *in = context;
    in->in_formats &= strcmp(name, "numFmts") != 0;
    in->in_cell_styles &= strcmp(name, "cellXfs") != 0;
    return LS_OK;
}

static ls_status start_in_styles(void *context, const char *name, const char **attributes,
                                 ls_error *err)
{
    book_reader *in = context;
    in->in_formats |= strcmp(name, "numFmts") == 0;
    in->in_cell_styles |= strcmp(name, "cellXfs") == 0;
    const char *id = ls_xml_attribute(attributes, "numFmtId");
    ls_number_format format = {0};
    if (in->in_formats && strcmp(name, "numFmt") == 0) {
        format = parse_number_format(ls_xml_attribute(attributes, "formatCode"));
        return map(&in->format_ids, id, &in->formats, &format, sizeof format, err);
    }
    if (!in->in_cell_styles || strcmp(name, "xf") != 0) return LS_OK;
    const int32_t own = ls_dictionary_find(&in->format_ids, ls_text_of(id));
    size_t number = 0;
    if (own >= 0)
        format = ((const ls_number_format *)in->formats.data)[own];
    else if (ls_parse_count(ls_text_of(id), UINT8_MAX, &number))
        format = builtin_number_format(number);
    return ls_buffer_append(&in->book->styles, &format, sizeof format) ? LS_OK
                                                                       : ls_fail_memory(err);
}

static ls_status start_in_strings(void *context, const char *name, const char **attributes,
                                  ls_error *err)
{
    (void)attributes, (void)err;
    ls_xlsx_string_note(&((book_reader *)context)->string, name, true);
    return LS_OK;
}

static ls_status add_to_string(void *context, ls_text text, ls_error *err)
{
    book_reader *in = context;
    const ls_archive *archive = in->book->archive;
    const ls_status status = ls_xlsx_string_add(&in->string, text, err);
    if (status == LS_BAD_DATA)
        ls_error_prefix(err, "{file:%s/%s}, string %zu", archive->stream->name, archive->member,
                        in->book->string_ends.size / sizeof(uint32_t) + 1);
    return status;
}

static ls_status end_in_strings(void *context, const char *name, ls_error *err)
{
    book_reader *in = context;
    ls_xlsx_book *book = in->book;
    ls_xlsx_string_note(&in->string, name, false);
    if (strcmp(name, "si") != 0) return LS_OK;
    const ls_text text = ls_xlsx_string_take(&in->string);
    const uint32_t end = (uint32_t)(book->strings.size + text.length);
    return ls_buffer_append(&book->strings, text.bytes, text.length) &&
                   ls_buffer_append(&book->string_ends, &end, sizeof end)
               ? LS_OK
               : ls_fail_memory(err);
}

bool ls_xlsx_shared_string(const ls_xlsx_book *book, size_t index, ls_text *out)
{
    const uint32_t *ends = book->string_ends.data;
    if (index >= book->string_ends.size / sizeof *ends) return false;
    const size_t start = index > 0 ? ends[index - 1] : 0, length = ends[index] - start;
    *out = (ls_text){length > 0 ? (const char *)book->strings.data + start : "", length};
    return true;
}

ls_status ls_xlsx_find_member(const ls_xlsx_book *book, const char *member, ls_error *err)
{
    LS_TRY(ls_archive_find(book->archive, member, err));
    if (book->archive->member) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "{file:%s}: the workbook is damaged, as it has no %s",
                   book->archive->stream->name, member);
}

/* What these members say stays in memory, and takes no more room than their XML does. */
static ls_status read_member(book_reader *in, const char *member, unsigned most_in_mib,
                             ls_xml_handlers handlers, ls_error *err)
{
    if (!member) return LS_OK;
    ls_archive *archive = in->book->archive;
    LS_TRY(ls_xlsx_find_member(in->book, member, err));
    if (archive->size > (uint64_t)most_in_mib << 20)
        return ls_fail(err, LS_BAD_DATA,
                       "{file:%s/%s} unpacks to more than %u MiB, which is the limit for %s; save "
                       "the sheet as CSV",
                       archive->stream->name, member, most_in_mib,
                       member == in->strings ? "shared strings" : "it");
    handlers.context = in;
    return ls_xml_read_whole(archive, handlers, err);
}

static ls_status read_members(book_reader *in, ls_error *err)
{
    LS_TRY(read_member(in, "xl/_rels/workbook.xml.rels", MOST_OTHERS_IN_MIB,
                       (ls_xml_handlers){.start = start_relationship}, err));
    LS_TRY(read_member(in, LS_XLSX_WORKBOOK, MOST_OTHERS_IN_MIB,
                       (ls_xml_handlers){.start = start_in_workbook}, err));
    LS_TRY(read_member(in, in->styles, MOST_OTHERS_IN_MIB,
                       (ls_xml_handlers){.start = start_in_styles, .end = end_in_styles}, err));
    return read_member(
        in, in->strings, MOST_STRINGS_IN_MIB,
        (ls_xml_handlers){.start = start_in_strings, .end = end_in_strings, .text = add_to_string},
        err);
}

ls_status ls_xlsx_book_read(ls_xlsx_book *book, ls_archive *archive, ls_error *err)
{
    *book = (ls_xlsx_book){.archive = archive};
    book_reader in = {.book = book};
    const ls_status status = read_members(&in, err);
    ls_dictionary_release(&in.sheet_ids);
    ls_dictionary_release(&in.format_ids);
    ls_buffer_release(&in.sheet_members);
    ls_buffer_release(&in.formats);
    ls_buffer_release(&in.string.text);
    return status;
}

void ls_xlsx_book_release(ls_xlsx_book *book)
{
    ls_buffer_release(&book->sheets);
    ls_buffer_release(&book->styles);
    ls_buffer_release(&book->strings);
    ls_buffer_release(&book->string_ends);
    ls_arena_release(&book->arena);
}
