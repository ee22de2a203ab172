/* Divides a file's parsing among workers. In a round, each fetches the same stretch of its own
 * text, parses one share of it into chunks, and sends those to the others. Each then goes through
 * the shares in order, and parses for itself any whose chunks will not do: one with a fault, or one
 * that was cut inside a record. So the rows and the errors are those of a reader alone. */
#include <math.h>

#include "base/os/clock.h"
#include "data/formats/csv/reader.h"
#include "data/io/read_group.h"
#include "data/table/move.h"
#include "data/table/pack.h"

/* A share makes chunks of its own, which should not be small, nor short for their columns. */
enum { SHARE_BYTES = 16 << 20, LEAST_SHARE_BYTES = 512 << 10, LEAST_BYTES_PER_COLUMN = 1024 };

/* Until the workers have agreed on a round's size, they meet after so much text. */
enum { OPENING_BYTES = 4 << 20 };

/* How far a cut moves to get out of quotes. */
enum { LONGEST_QUOTE = 256 << 10 };

/* A share, parsed. Its lines count from 1. */
typedef struct parsed_share {
    ls_buffer chunks; /* of ls_table */
    bool sound;       /* it has no fault that would end the reading */
    size_t taken, lines, skipped;
} parsed_share;

typedef struct sharing {
    ls_csv_file file;
    ls_read_group *group;

    ls_text text; /* the round's */
    bool ended;   /* nothing follows it */
    size_t *cuts; /* where each share starts in it, and where the last ends */
    size_t count; /* of shares, which go to the first ranks */
    double storing_seconds;

    ls_table table; /* where this worker parses its share, */
    ls_csv_target target;
    ls_sink sink;
    parsed_share own; /* and the result */
    ls_writer room;
} sharing;

static size_t count_chunks(const parsed_share *share)
{
    return share->chunks.size / sizeof(ls_table);
}

/* NULL when out of memory. */
static ls_table *add_chunk(parsed_share *share)
{
    if (!ls_buffer_append(&share->chunks, &(ls_table){0}, sizeof(ls_table))) return NULL;
    return (ls_table *)share->chunks.data + count_chunks(share) - 1;
}

static void release_share(parsed_share *share)
{
    for (size_t i = 0; i < count_chunks(share); i++)
        ls_table_release((ls_table *)share->chunks.data + i);
    ls_buffer_release(&share->chunks);
    *share = (parsed_share){0};
}

/* The place after the next line end, or else the text's end. */
static size_t next_line(ls_text text, size_t from)
{
    const char *end = memchr(text.bytes + from, '\n', text.length - from);
    return end ? (size_t)(end + 1 - text.bytes) : text.length;
}

/* Guesses where a record starts, at or after `from`, by the quotes since one did at `start`. */
static size_t guess_cut(const sharing *in, size_t start, size_t from)
{
    const ls_text text = in->text;
    const size_t first = next_line(text, from);
    if (in->file.head->dialect.no_quoting) return first;
    bool quoted = false;
    for (size_t cut = first; cut < text.length && cut - first < LONGEST_QUOTE;
         start = cut, cut = next_line(text, cut)) {
        quoted ^= ls_has_odd_quotes((ls_text){text.bytes + start, cut - start});
        if (!quoted) return cut;
    }
    return first;
}

/* False if the text cannot be divided. */
static bool cut_shares(sharing *in)
{
    const size_t length = in->text.length,
                 least = ls_max(LEAST_SHARE_BYTES, in->file.head->count * LEAST_BYTES_PER_COLUMN);
    in->count = ls_min(in->group->peers.count, length / least);
    for (size_t i = 1; i < in->count; i++)
        in->cuts[i] =
            guess_cut(in, in->cuts[i - 1], ls_max(in->cuts[i - 1], length / in->count * i));
    in->cuts[ls_max(in->count, 1)] = length;
    return in->cuts[1] < length;
}

static void add_text(ls_checksum *sum, ls_text text)
{
    ls_checksum_add(sum, &text.length, sizeof text.length);
    ls_checksum_add(sum, text.bytes, text.length);
}

/* Of all that decides what the shares hold. The file's name and the first line do not. */
static ls_digest digest_round(const sharing *in)
{
    const ls_csv_head *head = in->file.head;
    const ls_table *table = in->file.target->table;
    const uint64_t numbers[] = {(uint64_t)head->dialect.delimiter,
                                head->dialect.no_quoting,
                                head->decimal,
                                head->count,
                                head->widths[0],
                                head->widths[1],
                                head->header != NULL,
                                in->file.options->skips_bad_rows,
                                table->missing != NULL,
                                in->ended};
    ls_checksum sum;
    ls_checksum_start(&sum);
    ls_checksum_add(&sum, numbers, sizeof numbers);
    if (table->missing) add_text(&sum, ls_text_of(table->missing));
    for (size_t i = 0; i < head->count; i++) {
        add_text(&sum, ls_text_of(head->columns[i] ? head->columns[i]->name : ""));
        if (head->header) add_text(&sum, head->header[i]);
    }
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        add_text(&sum, ls_text_of(ls_table_column_at(table, i)->name));
    add_text(&sum, in->text);
    return ls_checksum_finish(&sum);
}

/* Parses the round's text from `from` to the end of a share. */
static ls_status read_up_to(const sharing *in, ls_csv_target *to, size_t from, size_t share,
                            size_t *taken, ls_error *err)
{
    const size_t end = in->cuts[share + 1];
    return ls_csv_read_span(in->file.reader, to, (ls_text){in->text.bytes + from, end - from},
                            in->ended && end == in->text.length, taken, err);
}

/* In a message, a 1 comes before each chunk and a 0 after the last. */
static ls_status send_and_keep(void *context, ls_table *chunk, ls_error *err)
{
    sharing *in = context;
    ls_write_word(&in->group->own, 1);
    ls_table_pack(chunk, &in->group->own);
    ls_table *kept = add_chunk(&in->own);
    return kept && ls_table_move(chunk, kept, &in->room) ? LS_OK : ls_fail_memory(err);
}

static ls_status parse_own_share(sharing *in, ls_error *err)
{
    const size_t rank = in->group->peers.rank;
    parsed_share *own = &in->own;
    in->target.line = 1;
    in->table.skipped_rows = in->table.origins.size = 0;
    ls_error why;
    const ls_status status = read_up_to(in, &in->target, in->cuts[rank], rank, &own->taken, &why);
    if (status != LS_OK && status != LS_BAD_DATA) return ls_error_pass(err, &why);
    LS_TRY(ls_csv_pass_on(in->file.head, &in->target, err));
    own->sound = status == LS_OK;
    own->lines = in->target.line - 1;
    own->skipped = in->table.skipped_rows;
    const uint64_t end[] = {0, own->sound, own->taken, own->lines, own->skipped};
    for (size_t i = 0; i < LS_COUNT(end); i++)
        ls_write_word(&in->group->own, end[i]);
    return LS_OK;
}

static bool has_columns_of(const ls_table *table, const ls_table *chunk)
{
    bool has = ls_table_column_count(chunk) == ls_table_column_count(table);
    for (size_t i = 0; has && i < ls_table_column_count(chunk); i++) {
        const ls_column *column = ls_table_column_at(chunk, i);
        has = column->width == 1 && (column->type == LS_CELL_WORD || column->type == LS_CELL_TEXT);
    }
    return has;
}

static ls_status receive_share(const sharing *in, size_t rank, parsed_share *share, ls_error *err)
{
    const ls_read_peers *peers = &in->group->peers;
    ls_reader *message = &in->group->shares[rank];
    while (ls_read_word(message, 1) == 1) {
        ls_table *chunk = add_chunk(share);
        if (!chunk || !ls_table_unpack(message, chunk)) return ls_fail_memory(err);
        message->failed |= !has_columns_of(in->file.target->table, chunk);
    }
    const size_t bytes = in->cuts[rank + 1] - in->cuts[rank];
    share->sound = ls_read_word(message, 1);
    share->taken = ls_read_word(message, bytes);
    share->lines = ls_read_word(message, bytes + 1);
    share->skipped = ls_read_word(message, bytes);
    return ls_reader_finish(message, peers->name(peers->context, rank), err);
}

/* The chunk waits in the file's table, as the sink must know whether its last row ends the file. */
static ls_status adopt_chunk(sharing *in, ls_table *chunk, ls_error *err)
{
    const ls_csv_target *to = in->file.target;
    const double start = ls_now();
    LS_TRY(ls_csv_pass_on(in->file.head, to, err));
    in->storing_seconds += ls_now() - start;
    for (size_t i = 0; i < ls_table_column_count(chunk); i++)
        if (!ls_column_move(ls_table_column_at(chunk, i), ls_table_column_at(to->table, i)))
            return ls_fail_memory(err);
    for (size_t i = 0; i < chunk->origins.size / sizeof(ls_row_origin); i++) {
        ls_row_origin origin = ((const ls_row_origin *)chunk->origins.data)[i];
        origin.file = in->file.decoder->stream->name;
        origin.line += to->line - 1;
        if (!ls_table_add_origin(to->table, origin)) return ls_fail_memory(err);
    }
    to->table->rows = chunk->rows;
    return LS_OK;
}

/* `*at` is where the rows so far end in the round's text. */
static ls_status take_share(sharing *in, size_t rank, const parsed_share *share, size_t *at,
                            ls_error *err)
{
    ls_csv_target *to = in->file.target;
    /* The first row that is skipped needs a message, which names this worker's file. */
    const bool will_do =
        share->sound && *at == in->cuts[rank] && (share->skipped == 0 || to->table->first_skipped);
    if (!will_do) {
        size_t taken = 0;
        LS_TRY(read_up_to(in, to, *at, rank, &taken, err));
        *at += taken;
        return LS_OK;
    }
    for (size_t i = 0; i < count_chunks(share); i++)
        LS_TRY(adopt_chunk(in, (ls_table *)share->chunks.data + i, err));
    to->table->skipped_rows += share->skipped;
    to->line += share->lines;
    *at += share->taken;
    return LS_OK;
}

static ls_status take_shares(sharing *in, size_t *taken, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t rank = 0; status == LS_OK && rank < in->count; rank++) {
        parsed_share theirs = {0}, *share = rank == in->group->peers.rank ? &in->own : &theirs;
        if (share == &theirs) status = receive_share(in, rank, share, err);
        if (status == LS_OK) status = take_share(in, rank, share, taken, err);
        release_share(share);
    }
    return status;
}

static size_t offer_of(const sharing *in)
{
    return ls_min(in->group->peers.count * SHARE_BYTES,
                  ls_shared_text_room(&in->file.options->budget));
}

/* `start` is when the fetching of its text began. It takes nothing if the workers' texts differ. */
static ls_status read_round(sharing *in, double start, size_t *taken, ls_error *err)
{
    ls_read_group *group = in->group;
    const double fetching = ls_now() - start;
    ls_read_group_begin(group, group->round_bytes, digest_round(in));
    const double begun = ls_now();
    if (group->peers.rank < in->count) LS_TRY(parse_own_share(in, err));
    const double parsing = (ls_now() - begun) * (double)in->count;
    bool same = false;
    LS_TRY(ls_read_group_meet(group, &same, err));
    in->storing_seconds = 0;
    if (same) LS_TRY(take_shares(in, taken, err));
    const double alone = in->file.has_threads ? fmax(fetching, parsing) : fetching + parsing;
    group->seconds_saved += alone - (ls_now() - start - in->storing_seconds);
    return LS_OK;
}

/* Whether the data counts as large depends on a chunk that fills, which a share's may never do. So
 * each worker reads alone until it has filled one. */
static ls_status read_opening(sharing *in, size_t *taken, ls_error *err)
{
    ls_csv_target *to = in->file.target;
    const bool ready = to->table->first_row > 0 || ls_table_fills_chunk(to->table);
    bool same = false;
    ls_read_group_begin(in->group, ready ? offer_of(in) : 0, (ls_digest){0});
    LS_TRY(ls_read_group_meet(in->group, &same, err));
    if (in->group->round_bytes > 0) return LS_OK;
    return ls_csv_read_span(in->file.reader, to, in->text, in->ended, taken, err);
}

/* The stretch is the same on every worker, however far ahead its stream has read. */
static ls_status fetch(sharing *in, size_t bytes, ls_error *err)
{
    ls_decoder *decoder = in->file.decoder;
    ls_error why;
    if (ls_decoder_fill(decoder, bytes + 1, &why) != LS_OK) {
        /* A reader alone would come to a bad row before it came to the damage further on. */
        size_t taken = 0;
        LS_TRY(ls_csv_read_span(in->file.reader, in->file.target, decoder->window, false, &taken,
                                err));
        return ls_error_pass(err, &why);
    }
    in->text = (ls_text){decoder->window.bytes, ls_min(decoder->window.length, bytes)};
    in->ended = decoder->window.length <= bytes;
    return LS_OK;
}

/* Gives this worker a table like the file's, once. */
static bool prepare(sharing *in)
{
    if (in->target.table) return true;
    const ls_csv_head *head = in->file.head;
    const ls_table *model = in->file.target->table;
    ls_table *table = &in->table;
    in->sink = (ls_sink){.take = send_and_keep, .context = in};
    *table = (ls_table){.missing = model->missing, .sink = &in->sink};
    in->cuts = LS_NEW(&table->arena, size_t, in->group->peers.count + 1);
    in->target =
        (ls_csv_target){.table = table, .fillers = LS_NEW(&table->arena, ls_filler, head->count)};
    if (!in->cuts || !in->target.fillers) return false;
    for (size_t i = 0; i < ls_table_column_count(model); i++) {
        const ls_column *like = ls_table_column_at(model, i);
        ls_column *column = ls_table_add_column(table, ls_text_of(like->name), LS_CELL_WORD, 1);
        if (!column) return false;
        column->stays_words = like->stays_words;
    }
    for (size_t i = 0; i < head->count; i++)
        in->target.fillers[i] = (ls_filler){
            .table = table,
            .column = head->columns[i] ? ls_table_find_exact(table, head->columns[i]->name) : NULL};
    return true;
}

static ls_status read_rounds(sharing *in, ls_error *err)
{
    for (bool goes_on = true; goes_on && ls_reads_together(in->group);) {
        const size_t agreed = in->group->round_bytes;
        const double start = ls_now();
        LS_TRY(fetch(in, agreed > 0 ? agreed : OPENING_BYTES, err));
        if (in->text.length < 2 * (size_t)LEAST_SHARE_BYTES) break;
        if (agreed > 0 && !prepare(in)) return ls_fail_memory(err);
        if (agreed > 0 && !cut_shares(in)) break;
        size_t taken = 0;
        LS_TRY(agreed > 0 ? read_round(in, start, &taken, err) : read_opening(in, &taken, err));
        ls_decoder_consume(in->file.decoder, taken);
        /* A record that is longer than the stretch leaves the rest of the file to the reader. */
        goes_on = taken > 0 || in->group->round_bytes != agreed;
    }
    return LS_OK;
}

ls_status ls_csv_read_shares(const ls_csv_file *file, ls_error *err)
{
    const ls_sink *sink = file->target->table->sink;
    /* A workbook's time goes to its XML, which has been read by now. */
    if (!sink || !ls_reads_together(sink->group) || file->head->dialect.is_grid) return LS_OK;
    sharing in = {.file = *file, .group = sink->group};
    const ls_status status = read_rounds(&in, err);
    for (size_t i = 0; in.target.fillers && i < file->head->count; i++)
        ls_filler_release(&in.target.fillers[i]);
    release_share(&in.own);
    ls_table_release(&in.table);
    ls_buffer_release(&in.room.bytes);
    return status;
}
