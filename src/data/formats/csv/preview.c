#include "data/formats/csv/preview.h"

#include "data/table/table.h"

enum { USUAL_BYTES = 128 << 10, FEWEST_RECORDS = 8, MOST_RECORDS = 1000 };

ls_text ls_csv_preview_cell(const ls_csv_preview *preview, size_t record, size_t field)
{
    const ls_record *in = &preview->records[record];
    if (field >= in->count) return ls_text_of("");
    const ls_cell_span *spans = preview->spans.data;
    return ls_text_trim(ls_span_text(&preview->scanner, spans[in->first_span + field]));
}

static bool add_record(ls_csv_preview *preview)
{
    ls_scanner *scanner = &preview->scanner;
    const size_t room = ls_min(scanner->length - scanner->at, LS_MOST_COLUMNS) + 1;
    if (!ls_buffer_reserve(&preview->spans, room * sizeof(ls_cell_span))) return false;
    ls_record record = {.start = scanner->at,
                        .line = scanner->lines,
                        .first_span = preview->spans.size / sizeof(ls_cell_span)};
    memcpy(record.lead, scanner->text + scanner->at, sizeof record.lead);
    ls_cell_span *spans = (ls_cell_span *)preview->spans.data + record.first_span;
    preview->stop = ls_scan_record(scanner, spans, 1, room);
    if (preview->stop > LS_STRAY_TEXT) return true;
    record.faulty = preview->stop == LS_STRAY_TEXT;
    record.end = scanner->at;
    record.next_line = scanner->lines;
    record.count = scanner->count;
    for (size_t i = 0; i < record.count; i++) {
        if (ls_text_trim(ls_span_text(scanner, spans[i])).length == 0) continue;
        record.filled++;
        record.used = i + 1;
    }
    if (record.filled == 0 && !record.faulty) return true;
    preview->spans.size += record.count * sizeof(ls_cell_span);
    if (!ls_buffer_append(&preview->record_list, &record, sizeof record)) return false;
    preview->records = preview->record_list.data;
    preview->count++;
    return true;
}

/* A tie goes to the earliest. */
static void find_width(ls_csv_preview *preview)
{
    preview->width = 1;
    preview->agreeing = 0;
    for (size_t i = 0; i + preview->agreeing < preview->count; i++) {
        const size_t width = preview->records[i].count;
        if (width == 1 || width == preview->width) continue;
        size_t agreeing = 0;
        for (size_t other = i; other < preview->count; other++)
            agreeing += preview->records[other].count == width && !preview->records[other].faulty;
        if (agreeing <= preview->agreeing) continue;
        preview->width = width;
        preview->agreeing = agreeing;
    }
}

ls_status ls_csv_preview_take(ls_csv_preview *preview, ls_decoder *decoder, ls_dialect dialect,
                              ls_error *err)
{
    for (size_t wanted = USUAL_BYTES;;
         wanted = ls_min(8 * wanted, LS_LONGEST_RECORD + USUAL_BYTES)) {
        LS_TRY(ls_decoder_fill(decoder, wanted + 1, err));
        const bool all = decoder->window.length <= wanted;
        const ls_text text = {decoder->window.bytes, ls_min(decoder->window.length, wanted)};
        if (!ls_scanner_start(&preview->scanner, text, dialect, all)) return ls_fail_memory(err);
        preview->count = preview->record_list.size = preview->spans.size = 0;
        for (preview->stop = LS_RECORD;
             preview->stop <= LS_STRAY_TEXT && preview->count < MOST_RECORDS;)
            if (!add_record(preview)) return ls_fail_memory(err);
        if (all || preview->count >= FEWEST_RECORDS || preview->stop > LS_NO_RECORD ||
            wanted > LS_LONGEST_RECORD)
            break;
    }
    find_width(preview);
    return LS_OK;
}

void ls_csv_preview_release(ls_csv_preview *preview)
{
    ls_scanner_release(&preview->scanner);
    ls_buffer_release(&preview->record_list);
    ls_buffer_release(&preview->spans);
    *preview = (ls_csv_preview){0};
}
