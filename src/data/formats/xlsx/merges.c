#include "data/formats/xlsx/merges.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { MOST_MERGES = 1 << 22 };

static const char element[] = "mergeCell";

/* Most sheets have none, and a search of the bytes costs far less than parsing them. */
static ls_status may_have_merges(ls_archive *archive, ls_buffer *window, bool *found, ls_error *err)
{
    const ls_byte_source source = ls_archive_bytes(archive);
    for (bool ended = false; !ended && !*found;) {
        LS_TRY(source.read(source.context, window, &ended, err));
        *found = memmem(window->data, window->size, element, strlen(element)) != NULL;
        const size_t kept = ls_min(window->size, strlen(element));
        memmove(window->data, (char *)window->data + window->size - kept, kept);
        window->size = kept;
    }
    return LS_OK;
}

/* Of a name such as B12. */
static bool parse_cell(ls_text name, size_t *row, size_t *column)
{
    size_t letters = 0;
    for (*column = 0; letters < ls_min(name.length, 3) && name.bytes[letters] >= 'A'; letters++)
        *column = 26 * *column + (size_t)(name.bytes[letters] - 'A' + 1);
    return ls_parse_count((ls_text){name.bytes + letters, name.length - letters}, UINT32_MAX, row);
}

typedef struct merge_reader {
    const ls_archive *archive;
    ls_buffer *merges;
} merge_reader;

static ls_status start_element(void *context, const char *name, const char **attributes,
                               ls_error *err)
{
    const merge_reader *in = context;
    if (strcmp(name, element) != 0) return LS_OK;
    const char *range = ls_xml_attribute(attributes, "ref"), *colon = strchr(range, ':');
    size_t row = 0, column = 0, last_row = 0, last_column = 0;
    if (!colon || !parse_cell((ls_text){range, (size_t)(colon - range)}, &row, &column) ||
        !parse_cell(ls_text_of(colon + 1), &last_row, &last_column) || last_row <= row)
        return LS_OK;
    const ls_xlsx_merge merge = {
        .row = (uint32_t)row, .column = (uint32_t)column, .last_row = (uint32_t)last_row};
    if (in->merges->size / sizeof merge == MOST_MERGES)
        return ls_fail(err, LS_BAD_DATA, "%s/%s has more than %d merged cells; unmerge them",
                       in->archive->stream->name, in->archive->member, MOST_MERGES);
    return ls_buffer_append(in->merges, &merge, sizeof merge) ? LS_OK : ls_fail_memory(err);
}

static int compare_starts(const void *left, const void *right)
{
    const ls_xlsx_merge *a = left, *b = right;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    return (a->column > b->column) - (a->column < b->column);
}

ls_status ls_xlsx_read_merges(const ls_xlsx_book *book, const char *member, ls_buffer *merges,
                              ls_error *err)
{
    LS_TRY(ls_xlsx_find_member(book, member, err));
    ls_buffer window = {0};
    bool found = false;
    const ls_status status = may_have_merges(book->archive, &window, &found, err);
    ls_buffer_release(&window);
    if (status != LS_OK || !found) return status;
    merge_reader in = {.archive = book->archive, .merges = merges};
    LS_TRY(ls_xlsx_find_member(book, member, err));
    LS_TRY(ls_xml_read_whole(book->archive,
                             (ls_xml_handlers){.start = start_element, .context = &in}, err));
    const size_t count = merges->size / sizeof(ls_xlsx_merge);
    if (count > 1) qsort(merges->data, count, sizeof(ls_xlsx_merge), compare_starts);
    return LS_OK;
}

size_t ls_xlsx_merged_until(const ls_buffer *merges, size_t row, size_t column)
{
    if (!merges || merges->size == 0) return 0;
    const ls_xlsx_merge cell = {.row = (uint32_t)row, .column = (uint32_t)column};
    const ls_xlsx_merge *found =
        bsearch(&cell, merges->data, merges->size / sizeof cell, sizeof cell, compare_starts);
    return found ? found->last_row : 0;
}
