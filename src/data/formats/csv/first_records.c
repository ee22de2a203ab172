#include "data/formats/csv/first_records.h"

#include "data/table/table.h"

enum { USUAL_BYTES = 128 << 10, FEWEST_RECORDS = 8, MOST_RECORDS = 1000 };

ls_text ls_sample_cell(const ls_sample *sample, size_t record, size_t field)
{
    const ls_record *in = &sample->records[record];
    if (field >= in->count) return ls_text_of("");
    const ls_span *spans = sample->spans.data;
    return ls_text_trim(ls_span_text(&sample->scanner, spans[in->first_span + field]));
}

static bool add_record(ls_sample *sample)
{
    ls_scanner *scanner = &sample->scanner;
    const size_t room = ls_min(scanner->length - scanner->at, LS_MOST_COLUMNS) + 1;
    if (!ls_buffer_reserve(&sample->spans, room * sizeof(ls_span))) return false;
    ls_record record = {.start = scanner->at,
                        .line = scanner->lines,
                        .first_span = sample->spans.size / sizeof(ls_span)};
    memcpy(record.lead, scanner->text + scanner->at, sizeof record.lead);
    ls_span *spans = (ls_span *)sample->spans.data + record.first_span;
    sample->stop = ls_scan_record(scanner, spans, 1, room);
    if (sample->stop > LS_STRAY_TEXT) return true;
    record.faulty = sample->stop == LS_STRAY_TEXT;
    record.end = scanner->at;
    record.next_line = scanner->lines;
    record.count = scanner->count;
    for (size_t i = 0; i < record.count; i++) {
        if (ls_text_trim(ls_span_text(scanner, spans[i])).length == 0) continue;
        record.filled++;
        record.used = i + 1;
    }
    if (record.filled == 0 && !record.faulty) return true;
    sample->spans.size += record.count * sizeof(ls_span);
    if (!ls_buffer_append(&sample->record_list, &record, sizeof record)) return false;
    sample->records = sample->record_list.data;
    sample->count++;
    return true;
}

/* A tie goes to the earliest. */
static void find_width(ls_sample *sample)
{
    sample->width = 1;
    sample->agreeing = 0;
    for (size_t i = 0; i + sample->agreeing < sample->count; i++) {
        const size_t width = sample->records[i].count;
        if (width == 1 || width == sample->width) continue;
        size_t agreeing = 0;
        for (size_t other = i; other < sample->count; other++)
            agreeing += sample->records[other].count == width && !sample->records[other].faulty;
        if (agreeing <= sample->agreeing) continue;
        sample->width = width;
        sample->agreeing = agreeing;
    }
}

ls_status ls_sample_take(ls_sample *sample, ls_decoder *decoder, ls_dialect dialect, ls_error *err)
{
    for (size_t wanted = USUAL_BYTES;;
         wanted = ls_min(8 * wanted, LS_LONGEST_RECORD + USUAL_BYTES)) {
        LS_TRY(ls_decoder_fill(decoder, wanted + 1, err));
        const bool all = decoder->window.length <= wanted;
        const ls_text text = {decoder->window.bytes, ls_min(decoder->window.length, wanted)};
        if (!ls_scanner_start(&sample->scanner, text, dialect, all)) return ls_fail_memory(err);
        sample->count = sample->record_list.size = sample->spans.size = 0;
        for (sample->stop = LS_RECORD;
             sample->stop <= LS_STRAY_TEXT && sample->count < MOST_RECORDS;)
            if (!add_record(sample)) return ls_fail_memory(err);
        if (all || sample->count >= FEWEST_RECORDS || sample->stop > LS_NO_RECORD ||
            wanted > LS_LONGEST_RECORD)
            break;
    }
    find_width(sample);
    return LS_OK;
}

void ls_sample_release(ls_sample *sample)
{
    ls_scanner_release(&sample->scanner);
    ls_buffer_release(&sample->record_list);
    ls_buffer_release(&sample->spans);
    *sample = (ls_sample){0};
}
