/* The file is the chunks' spill file, then their index, and then a footer. */
#include "data/load/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/parallel.h"
#include "data/formats/csv/layout.h"
#include "data/io/paths.h"
#include "data/io/spill_file.h"
#include "data/table/pack.h"
#include "lockstep/version.h"
#include "remote/fetch.h"

/* Raise it when the layout changes, or what a reader makes of a file. */
enum { FORMAT = 2 };

typedef struct footer {
    uint64_t index_offset;
    char state[LS_CHECKSUM_DIGITS];
    char checksum[LS_CHECKSUM_DIGITS]; /* of all that comes before the footer */
} footer;

static void add_text(ls_checksum *sum, const char *text)
{
    ls_checksum_add(sum, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void add_dialect(ls_checksum *sum, const ls_data_options *options)
{
    const char *const texts[] = {options->delimiter, options->encoding, options->missing,
                                 options->list_separator, options->sheet};
    const int64_t numbers[] = {options->header.given,     options->header.value,
                               options->skip_lines.given, options->skip_lines.value,
                               options->decimal,          options->skips_bad_rows,
                               options->quoting};
    for (size_t i = 0; i < LS_COUNT(texts); i++)
        add_text(sum, texts[i]);
    ls_checksum_add(sum, numbers, sizeof numbers);
}

/* On the web the query may choose the content, and an ETag is unique only to a whole URL. */
static bool add_object(ls_checksum *place, ls_checksum *state, const char *url)
{
    ls_object_facts facts;
    if (ls_object_look_up(url, &facts, NULL) != LS_OK) return false;
    add_text(place, ls_public_name_of(url).text);
    add_text(state, facts.version.text);
    ls_checksum_add(state, &facts.size, sizeof facts.size);
    add_text(state, url);
    return *facts.version.text || facts.size == 0;
}

/* The name as it was typed counts too, since messages give it. */
static bool add_file(ls_checksum *place, ls_checksum *state, const char *path)
{
    if (ls_is_url(path)) return add_object(place, state, path);
    struct stat facts;
    char full[PATH_MAX];
    if (strcmp(path, "-") == 0 || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        !realpath(path, full))
        return false;
    add_text(place, full);
    add_text(place, path);
    const int64_t numbers[] = {facts.st_size,         (int64_t)facts.st_ino, facts.st_mtim.tv_sec,
                               facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec,  facts.st_ctim.tv_nsec};
    ls_checksum_add(state, numbers, sizeof numbers);
    return true;
}

typedef struct keying {
    const char *const *paths, *const *labels;
    ls_cache_key *keys; /* of each file */
} keying;

static ls_status key_file(void *context, size_t index, ls_error *err)
{
    const keying *all = context;
    ls_checksum place, state;
    ls_checksum_start(&place);
    ls_checksum_start(&state);
    ls_arena arena = {0};
    const char *path = all->paths[index],
               *second = all->labels ? all->labels[index] : ls_sibling_labels(path, &arena);
    const bool usable = !arena.failed && add_file(&place, &state, path) &&
                        (!second || add_file(&place, &state, second));
    ls_arena_release(&arena);
    all->keys[index] =
        (ls_cache_key){.place = ls_checksum_finish(&place), .state = ls_checksum_finish(&state)};
    return usable ? LS_OK : ls_fail(err, LS_NOT_FOUND, "a file has no lasting identity");
}

ls_cache_key ls_cache_key_of(const ls_data *data, const ls_data_options *options)
{
    enum { REQUESTS_AT_ONCE = 16 };
    const size_t count = data->paths.size / sizeof(char *);
    keying all = {.paths = data->paths.data, .labels = data->label_paths.data};
    if (count == 0 || (all.labels && data->label_paths.size != data->paths.size))
        return (ls_cache_key){0};
    all.keys = calloc(count, sizeof *all.keys);
    const size_t threads = ls_is_url(all.paths[0]) ? REQUESTS_AT_ONCE : 1;
    const bool usable =
        all.keys && ls_parallel_for(threads, (ls_range){0, count}, key_file, &all, NULL) == LS_OK;
    ls_checksum place, state;
    ls_checksum_start(&place);
    ls_checksum_start(&state);
    ls_checksum_add(&state, &(int){FORMAT}, sizeof(int));
    add_text(&state, ls_version());
    for (size_t i = 0; usable && i < count; i++) {
        add_text(&place, all.keys[i].place.hex);
        add_text(&state, all.keys[i].state.hex);
    }
    free(all.keys);
    add_dialect(&state, options);
    return (ls_cache_key){
        .usable = usable, .place = ls_checksum_finish(&place), .state = ls_checksum_finish(&state)};
}

static ls_status path_of(const ls_cache_key *key, const ls_chunks *chunks, char path[PATH_MAX],
                         ls_error *err)
{
    char name[sizeof key->place + sizeof LS_CACHE_SUFFIX];
    (void)snprintf(name, sizeof name, "%s" LS_CACHE_SUFFIX, key->place.hex);
    return ls_cache_path(chunks->spill.budget, name, path, err);
}

static ls_status sum_spill_file(const ls_spill_file *spill, ls_digest *out, ls_error *err)
{
    enum { STEP = 1 << 20 };
    ls_checksum sum;
    ls_checksum_start(&sum);
    ls_buffer bytes = {0};
    ls_status status = LS_OK;
    for (uint64_t at = 0; status == LS_OK && at < spill->size; at += STEP) {
        status = ls_spill_file_read(spill, at, ls_min(STEP, spill->size - at), &bytes, err);
        if (status == LS_OK) ls_checksum_add(&sum, bytes.data, bytes.size);
    }
    ls_buffer_release(&bytes);
    *out = ls_checksum_finish(&sum);
    return status;
}

static ls_digest digest_names(const ls_table *table)
{
    ls_checksum sum;
    ls_checksum_start(&sum);
    for (size_t i = 0; i < ls_table_column_count(table); i++)
        add_text(&sum, ls_table_column_at(table, i)->name);
    return ls_checksum_finish(&sum);
}

/* Names in the options help to find the header, and lend it their spelling. */
typedef struct naming {
    ls_digest listed, mentioned;
} naming;

static ls_status weigh_names(const ls_chunks *chunks, const naming *before, naming *now, bool *fits,
                             ls_error *err)
{
    const ls_table *metadata = &chunks->metadata;
    ls_known_names known = {0};
    const ls_status status = ls_know_names(chunks->options, &(ls_table){0}, &known, err);
    *now = (naming){.listed = digest_names(&known.listed),
                    .mentioned = digest_names(&known.mentioned)};
    bool all_there = !metadata->heeds_names;
    for (size_t i = 0; i < ls_table_column_count(&known.mentioned); i++)
        all_there &=
            ls_table_find_exact(metadata, ls_table_column_at(&known.mentioned, i)->name) != NULL;
    ls_known_names_release(&known);
    /* A run that resumes lists the names that the first one made up. */
    const bool listed_alike =
        strcmp(now->listed.hex, before->listed.hex) == 0 ||
        (metadata->headerless && strcmp(now->listed.hex, digest_names(metadata).hex) == 0);
    *fits = listed_alike && (all_there || strcmp(now->mentioned.hex, before->mentioned.hex) == 0);
    return status;
}

static void write_index(const ls_chunks *chunks, const naming *names, ls_writer *index)
{
    ls_write_text(index, ls_text_of(names->listed.hex));
    ls_write_text(index, ls_text_of(names->mentioned.hex));
    ls_write_word(index, chunks->metadata.heeds_names);
    ls_write_word(index, chunks->large);
    ls_table_pack(&chunks->metadata, index);
    ls_write_word(index, ls_dictionary_size(&chunks->order));
    for (size_t i = 0; i < ls_dictionary_size(&chunks->order); i++)
        ls_write_text(index, ls_dictionary_at(&chunks->order, i));
    ls_write_word(index, chunks->count);
    for (const ls_chunk_entry *chunk = chunks->list.data, *end = chunk + chunks->count; chunk < end;
         chunk++) {
        ls_write_word(index, chunk->rows);
        ls_write_word(index, chunk->column_count);
        ls_write_bytes(index, (const uint64_t *)chunks->cuts.data + chunk->first_cut,
                       (chunk->column_count + 2) * sizeof(uint64_t));
    }
}

static bool read_chunk(ls_reader *index, ls_chunks *chunks)
{
    ls_chunk_entry chunk = {.first_row = chunks->rows,
                            .first_cut = chunks->cuts.size / sizeof(uint64_t)};
    chunk.rows = ls_read_word(index, LS_MOST_ROWS - chunks->rows);
    chunk.column_count = ls_read_word(index, ls_dictionary_size(&chunks->order));
    index->failed |= chunk.rows == 0;
    for (uint64_t i = 0, last = 0; i < chunk.column_count + 2; i++) {
        const uint64_t offset = ls_read_word(index, chunks->spill.size);
        index->failed |= offset < last;
        last = offset;
        if (!ls_buffer_append(&chunks->cuts, &offset, sizeof offset)) return false;
    }
    chunks->rows += chunk.rows;
    chunks->count++;
    return ls_buffer_append(&chunks->list, &chunk, sizeof chunk);
}

/* False when out of memory. */
static bool read_index(ls_reader *index, ls_chunks *chunks, naming *names)
{
    ls_digest *digests[] = {&names->listed, &names->mentioned};
    for (size_t i = 0; i < LS_COUNT(digests); i++) {
        const ls_text text = ls_read_text(index);
        memcpy(digests[i]->hex, text.bytes, ls_min(text.length, LS_CHECKSUM_DIGITS));
    }
    chunks->metadata.heeds_names = ls_read_word(index, 1);
    chunks->large = ls_read_word(index, 1);
    if (!ls_table_unpack(index, &chunks->metadata)) return false;
    for (size_t left = ls_read_word(index, LS_MOST_COLUMNS); left > 0 && !index->failed; left--)
        if (ls_dictionary_add(&chunks->order, ls_read_text(index)) < 0) return false;
    for (size_t left = ls_read_word(index, LS_MOST_ROWS); left > 0 && !index->failed; left--)
        if (!read_chunk(index, chunks)) return false;
    return true;
}

/* LS_NOT_FOUND if it will not do. */
static ls_status adopt(const ls_cache_key *key, ls_chunks *chunks, ls_buffer *room, ls_error *err)
{
    ls_spill_file *spill = &chunks->spill;
    struct stat facts;
    footer end;
    if (fstat(spill->descriptor, &facts) != 0 || (uint64_t)facts.st_size < sizeof end)
        return LS_NOT_FOUND;
    spill->size = (uint64_t)facts.st_size - sizeof end;
    LS_TRY(ls_spill_file_read(spill, spill->size, sizeof end, room, err));
    memcpy(&end, room->data, sizeof end);
    ls_digest sum;
    if (memcmp(end.state, key->state.hex, sizeof end.state) != 0 || end.index_offset > spill->size)
        return LS_NOT_FOUND;
    LS_TRY(sum_spill_file(spill, &sum, err));
    if (memcmp(end.checksum, sum.hex, sizeof end.checksum) != 0) return LS_NOT_FOUND;

    LS_TRY(ls_spill_file_read(spill, end.index_offset, spill->size - end.index_offset, room, err));
    ls_reader index = ls_reader_of(room);
    naming before = {0}, now;
    if (!read_index(&index, chunks, &before)) return ls_fail_memory(err);
    bool fits = !index.failed && index.left == 0 && chunks->count > 0;
    if (fits) LS_TRY(weigh_names(chunks, &before, &now, &fits, err));
    return fits ? LS_OK : LS_NOT_FOUND;
}

static ls_status name_cache(ls_chunks *chunks, const char *path, ls_error *err)
{
    chunks->cache = ls_arena_format(&chunks->metadata.arena, "%s", path);
    return ls_arena_check(&chunks->metadata.arena, err);
}

ls_status ls_cache_find(const ls_cache_key *key, ls_chunks *chunks, ls_error *err)
{
    char path[PATH_MAX];
    if (!key->usable || path_of(key, chunks, path, NULL) != LS_OK) return LS_OK;
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return LS_OK;
    ls_chunks found = {
        .options = chunks->options,
        .spill = {.budget = chunks->spill.budget, .path = strdup(path), .descriptor = descriptor},
        .missing = chunks->missing,
        .reused = true};
    if (!found.spill.path) (void)close(descriptor);
    ls_buffer room = {0};
    ls_error why;
    const ls_status status = found.spill.path ? adopt(key, &found, &room, &why) : LS_OUT_OF_MEMORY;
    ls_buffer_release(&room);
    if (status != LS_OK) {
        ls_chunks_release(&found);
        return status == LS_OUT_OF_MEMORY ? ls_fail_memory(err) : LS_OK;
    }
    (void)futimens(descriptor, NULL); /* so that it is not swept away as unused */
    *chunks = found;
    return name_cache(chunks, path, err);
}

ls_status ls_cache_keep(const ls_cache_key *key, ls_chunks *chunks, ls_error *err)
{
    ls_spill_file *spill = &chunks->spill;
    char path[PATH_MAX];
    LS_TRY(path_of(key, chunks, path, err));
    naming names;
    bool fits = false;
    LS_TRY(weigh_names(chunks, &(naming){0}, &names, &fits, err));
    footer end = {.index_offset = spill->size};
    ls_writer index = {0};
    write_index(chunks, &names, &index);
    const ls_status status =
        index.failed ? ls_fail_memory(err)
                     : ls_spill_file_add(spill, index.bytes.data, index.bytes.size, err);
    ls_buffer_release(&index.bytes);
    LS_TRY(status);
    ls_digest sum;
    LS_TRY(sum_spill_file(spill, &sum, err));
    memcpy(end.state, key->state.hex, sizeof end.state);
    memcpy(end.checksum, sum.hex, sizeof end.checksum);
    LS_TRY(ls_spill_file_add(spill, &end, sizeof end, err));
    /* With no sync: after a crash, the checksum tells. */
    if (rename(spill->path, path) != 0) return LS_OK;
    spill->keeps_name = false;
    return name_cache(chunks, path, err);
}

json_t *ls_cache_describe(const ls_chunks *chunks)
{
    return json_pack("{so sb}", "path", ls_json_printable(chunks->cache), "reused", chunks->reused);
}
