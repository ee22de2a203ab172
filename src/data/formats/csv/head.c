#include "data/formats/csv/head.h"

#include <stdio.h>

#include "data/formats/csv/layout.h"
#include "data/formats/partitions.h"

typedef struct head_reader {
    ls_decoder *decoder;
    const ls_data_options *options;
    ls_csv_preview preview;
    ls_known_names known;
    ls_layout layout;
    size_t lines;    /* before the preview */
    ls_table fields; /* the file's own columns, by their names alone */
} head_reader;

static ls_status blame(const head_reader *in, size_t record, size_t column, ls_status status,
                       ls_error *err)
{
    if (status != LS_BAD_DATA) return status;
    const ls_csv_preview *preview = &in->preview;
    const size_t line =
        in->lines + 1 +
        (record < preview->count ? preview->records[record].line : preview->scanner.lines);
    if (column > 0)
        ls_error_prefix(err, "{file:%s}, line {line:%zu}, column %zu", in->decoder->stream->name,
                        line, column);
    else
        ls_error_prefix(err, "{file:%s}, line {line:%zu}", in->decoder->stream->name, line);
    return status;
}

static ls_text header_cell(const head_reader *in, size_t field)
{
    return ls_csv_preview_cell(&in->preview, in->layout.top, field);
}

static ls_status check_name(ls_text name, const char *encoding, ls_error *err)
{
    if (memchr(name.bytes, 0, name.length))
        return ls_fail(err, LS_BAD_DATA,
                       "the header holds a NUL byte, so the file is damaged or not a table; if it "
                       "is UTF-16 without a byte order mark, give --encoding utf-16le");
    if (ls_utf8_valid_length(name.bytes, name.length) == name.length) return LS_OK;
    return ls_fail(err, LS_BAD_DATA, "the header is not %s text; " LS_ENCODING_ADVICE, encoding);
}

static ls_status add_field(head_reader *in, ls_text name, bool unnamed, ls_error *err)
{
    ls_column *column = ls_table_add_column(&in->fields, name, LS_CELL_WORD, 1);
    if (column) column->unnamed = unnamed;
    return column ? LS_OK : ls_fail_memory(err);
}

/* A blank name becomes c and the field's place, with a suffix if the header has that already. */
static ls_status name_blank(head_reader *in, const ls_table *written, size_t field, ls_error *err)
{
    char name[48];
    (void)snprintf(name, sizeof name, "c%zu", field);
    for (size_t n = 1; ls_table_find_exact(written, name); n++)
        (void)snprintf(name, sizeof name, "c%zu_%zu", field, n);
    return add_field(in, ls_text_of(name), in->layout.uses_header, err);
}

static ls_status list_written(const head_reader *in, size_t count, ls_table *written, ls_error *err)
{
    for (size_t field = 0; field < count; field++) {
        const ls_text name = header_cell(in, field);
        LS_TRY(blame(in, in->layout.top, field + 1, check_name(name, in->decoder->encoding, err),
                     err));
        if (name.length == 0) continue;
        if (ls_dictionary_find(&written->names, name) < 0) {
            if (!ls_table_add_column(written, name, LS_CELL_WORD, 1)) return ls_fail_memory(err);
            continue;
        }
        size_t earlier = 0;
        while (!ls_text_equal(header_cell(in, earlier), name))
            earlier++;
        ls_error_set(err, LS_BAD_DATA,
                     "columns %zu and %zu are both named '{column:%.*s}'; rename one, or give "
                     "--header with --names, or --no-header if the line is a row",
                     earlier + 1, field + 1, LS_QUOTED(name));
        return blame(in, in->layout.top, 0, LS_BAD_DATA, err);
    }
    return LS_OK;
}

/* A name takes the spelling that the options give it, unless that fits another of them. */
static ls_text respell(head_reader *in, const ls_table *written, ls_text name)
{
    const ls_column *given = ls_table_like(&in->known.mentioned, name);
    if (!given) given = ls_table_like(&in->known.listed, name);
    const bool fits = given && ls_table_find(written, given->name) == ls_table_like(written, name);
    in->fields.heeds_names |= fits && !ls_text_equal(name, ls_text_of(given->name));
    return fits ? ls_text_of(given->name) : name;
}

static ls_status name_by_header(head_reader *in, size_t count, ls_error *err)
{
    ls_table written = {0};
    ls_status status = list_written(in, count, &written, err);
    for (size_t field = 0; status == LS_OK && field < count; field++) {
        const ls_text name = header_cell(in, field);
        status = name.length > 0 ? add_field(in, respell(in, &written, name), false, err)
                                 : name_blank(in, &written, field, err);
    }
    ls_table_release(&written);
    return status;
}

/* A file that is only scored may lack the labels. A model lists its partitions too, at the end. */
static ls_status name_by_list(head_reader *in, size_t used, size_t width, ls_error *err)
{
    const ls_table *listed = &in->known.listed;
    size_t count = ls_table_column_count(listed), labels = 0;
    while (count > width && ls_path_has_partition(in->decoder->stream->name,
                                                  ls_table_column_at(listed, count - 1)->name))
        count--;
    for (size_t i = 0; i < count; i++)
        labels +=
            ls_table_find_exact(&in->known.labels, ls_table_column_at(listed, i)->name) != NULL;
    const bool unlabelled = width + labels == count;
    if (!unlabelled && (width < count || used > count)) {
        ls_error_set(
            err, LS_BAD_DATA,
            in->options->names
                ? "the rows have %zu columns, and --names, or the model's training data, has %zu"
                : "the rows have %zu columns, and the files before have %zu",
            width, count);
        return blame(in, in->layout.top, 0, LS_BAD_DATA, err);
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = ls_table_column_at(listed, i)->name;
        if (!unlabelled || !ls_table_find_exact(&in->known.labels, name))
            LS_TRY(add_field(in, ls_text_of(name), false, err));
    }
    return LS_OK;
}

/* Empty columns at the end without a name are no columns. A row may have them as the header does,
 * or as most rows do, but any other count could be a row whose cells have shifted. */
static ls_status name_fields(head_reader *in, ls_csv_head *head, ls_error *err)
{
    const ls_csv_preview *preview = &in->preview;
    const ls_record *top = &preview->records[in->layout.top];
    size_t usual = 0, most_used = 0, used = top->used;
    for (size_t row = in->layout.top; row < preview->count; row++) {
        const ls_record *record = &preview->records[row];
        if (record->count == top->count) used = ls_max(used, record->used);
        if (record->count == preview->width) most_used = ls_max(most_used, record->used);
        usual += record->count == preview->width;
    }
    const size_t rows = preview->count - in->layout.top - in->layout.has_header;
    const bool regular = 2 * usual > rows;
    head->widths[0] = head->widths[1] = top->count;
    if (regular && !in->layout.has_header) {
        head->widths[0] = head->widths[1] = preview->width;
        used = most_used;
    }
    if (in->layout.uses_header) {
        LS_TRY(name_by_header(in, used, err));
    } else if (ls_table_column_count(&in->known.listed) > 0) {
        LS_TRY(name_by_list(in, used, head->widths[0], err));
    } else {
        for (size_t field = 0; field < used; field++)
            LS_TRY(name_blank(in, &(ls_table){0}, field, err));
    }
    head->count = ls_table_column_count(&in->fields);
    if (regular && preview->width >= head->count && most_used <= head->count)
        head->widths[1] = preview->width;
    return LS_OK;
}

static ls_status refuse_unmatched(const head_reader *in, const ls_table *table, const char *name,
                                  bool extra, ls_error *err)
{
    const char *file = in->decoder->stream->name, *first = ls_table_name(table);
    ls_error_set(err, LS_BAD_DATA, "{file:%s} has no column '{column:%s}', which {file:%s} has",
                 extra ? first : file, name, extra ? file : first);
    if (!in->layout.has_header && !table->headerless)
        ls_error_append(
            err, "; {file:%s} seems to have no header, so name its columns with --names", file);
    return LS_BAD_DATA;
}

static ls_status match_columns(const head_reader *in, ls_table *table, ls_csv_head *head,
                               ls_error *err)
{
    const bool first_file = ls_table_column_count(table) == 0;
    if (first_file) table->headerless = !in->layout.uses_header;
    table->heeds_names |= in->fields.heeds_names || in->layout.heeds_label;
    for (size_t i = 0; i < head->count; i++) {
        const ls_column *field = ls_table_column_at(&in->fields, i);
        ls_column *column =
            first_file ? ls_table_add_column(table, ls_text_of(field->name), LS_CELL_WORD, 1)
                       : ls_table_find(table, field->name);
        if (first_file && !column) return ls_fail_memory(err);
        if (first_file) column->unnamed = field->unnamed;
        if (column && (column->unnamed != field->unnamed ||
                       ls_table_find(&in->fields, column->name) != field))
            column = NULL;
        if (!column && !field->unnamed) return refuse_unmatched(in, table, field->name, true, err);
        head->columns[i] = column;
    }
    for (size_t i = 0; i < ls_table_column_count(table); i++) {
        const ls_column *column = ls_table_column_at(table, i);
        const ls_column *field = ls_table_find(&in->fields, column->name);
        if (!column->unnamed &&
            (!field || ls_table_find(table, field->name) != column || field->unnamed))
            return refuse_unmatched(in, table, column->name, false, err);
    }
    return LS_OK;
}

/* A row could be the same as a header of numbers, or of one name. */
static ls_status keep_header(const head_reader *in, ls_csv_head *head, ls_error *err)
{
    bool word = false;
    double number = 0;
    for (size_t i = 0; head->has_header && i < head->count; i++)
        word |= !ls_parse_number(header_cell(in, i), &number);
    if (!word || head->count == 1) return LS_OK;
    head->header = LS_NEW(&head->arena, ls_text, head->count);
    for (size_t i = 0; head->header && i < head->count; i++) {
        const ls_text cell = header_cell(in, i);
        head->header[i] =
            (ls_text){ls_arena_text(&head->arena, cell.bytes, cell.length), cell.length};
    }
    return ls_arena_check(&head->arena, err);
}

/* Read as a row, a line of units would quietly make categories of short columns of numbers. */
static ls_status check_subheading(const head_reader *in, size_t *first_row, ls_table *table,
                                  ls_error *err)
{
    if (!in->layout.has_header || in->options->header.given ||
        !ls_is_subheading(&in->preview, *first_row))
        return LS_OK;
    ls_error why;
    ls_error_set(&why, LS_BAD_DATA,
                 "this looks like units or a second header, as it has words above numbers; give "
                 "--on-bad-row skip to leave it out, --skip-lines %zu if it is the header, or "
                 "--header if it is a row",
                 in->lines + in->preview.records[*first_row].line);
    (void)blame(in, (*first_row)++, 0, LS_BAD_DATA, &why);
    return in->options->skips_bad_rows ? ls_table_count_skipped(table, 1, why.message, err)
                                       : ls_error_pass(err, &why);
}

static ls_status read_head(head_reader *in, ls_table *table, ls_csv_head *head, ls_error *err)
{
    const ls_csv_preview *preview = &in->preview;
    LS_TRY(ls_know_names(in->options, table, &in->known, err));
    LS_TRY(ls_sniff_delimiter(in->decoder, in->options, head->dialect.is_grid, &in->preview,
                              &in->lines, err));
    if (preview->count == 0) {
        ls_scan_explain(preview->stop, err);
        return blame(in, 0, preview->scanner.count, LS_BAD_DATA, err);
    }
    const ls_status status = ls_find_layout(preview, in->options, &in->known, &in->layout, err);
    LS_TRY(blame(in, in->layout.top, 0, status, err));
    const ls_record *top = &preview->records[in->layout.top];
    if (top->faulty && (in->layout.has_header || top->filled == 0)) {
        ls_scan_explain(LS_STRAY_TEXT, err);
        return blame(in, in->layout.top, top->count, LS_BAD_DATA, err);
    }
    head->dialect = preview->scanner.dialect;
    head->has_header = in->layout.has_header;
    LS_TRY(name_fields(in, head, err));
    head->columns = LS_NEW(&head->arena, ls_column *, head->count);
    if (!head->columns) return ls_fail_memory(err);
    LS_TRY(match_columns(in, table, head, err));
    LS_TRY(keep_header(in, head, err));

    size_t first_row = in->layout.top + head->has_header;
    LS_TRY(check_subheading(in, &first_row, table, err));
    head->decimal = ls_sniff_decimal(preview, first_row, in->options);
    const ls_record *above = head->has_header ? &preview->records[first_row - 1] : NULL;
    head->line = in->lines + 1 + (above ? above->next_line : top->line);
    ls_decoder_consume(in->decoder, above ? above->end : top->start);
    return LS_OK;
}

ls_status ls_csv_read_head(ls_decoder *decoder, const ls_data_options *options, ls_table *table,
                           ls_csv_head *head, ls_error *err)
{
    head_reader in = {.decoder = decoder, .options = options};
    const ls_status status = read_head(&in, table, head, err);
    ls_csv_preview_release(&in.preview);
    ls_known_names_release(&in.known);
    ls_table_release(&in.fields);
    return status;
}
