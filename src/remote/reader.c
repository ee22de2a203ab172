#include "remote/reader.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/os/file.h"
#include "base/os/thread.h"
#include "remote/fetch.h"

/* A store gives one connection far less than a parser can take, so several fetch a block each. The
 * first request is smaller, as nothing runs beside it. */
enum { START = 1 << 20, BLOCK = 4 << 20, SLOTS = 8, CONNECTIONS = 6, WAKE_EVERY = 256 << 10 };

struct ls_object_reader {
    const char *url;
    ls_object_facts facts;
    ls_buffer start; /* the first bytes */
    size_t start_taken;

    /* The rest passes through a ring of blocks. Offsets count from the end of `start`. */
    char *ring;
    pthread_t threads[CONNECTIONS];
    size_t thread_count;
    atomic_bool stopping;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t arrived, freed;
    uint64_t taken, claimed;
    uint64_t filled[SLOTS]; /* the offset that each slot's bytes reach */
    size_t finished;        /* threads */
    ls_error failure;
};

/* With the lock held. False if the reader is stopping. */
static bool await_slot(ls_object_reader *own, uint64_t offset)
{
    while (offset / BLOCK >= own->taken / BLOCK + SLOTS && !atomic_load(&own->stopping))
        (void)pthread_cond_wait(&own->freed, &own->lock);
    return !atomic_load(&own->stopping);
}

static ls_status store(void *context, uint64_t offset, ls_text bytes, ls_error *err)
{
    ls_object_reader *own = context;
    for (uint64_t at = offset - own->start.size; bytes.length > 0;) {
        const size_t count = ls_min(bytes.length, BLOCK - at % BLOCK), slot = at / BLOCK % SLOTS;
        (void)pthread_mutex_lock(&own->lock);
        const bool wanted = await_slot(own, at);
        (void)pthread_mutex_unlock(&own->lock);
        if (!wanted) return ls_fail(err, LS_INTERRUPTED, "the reader has stopped");
        memcpy(own->ring + slot * BLOCK + at % BLOCK, bytes.bytes, count);
        at += count;
        bytes = (ls_text){bytes.bytes + count, bytes.length - count};
        (void)pthread_mutex_lock(&own->lock);
        own->filled[slot] = at;
        if (at % WAKE_EVERY < count) (void)pthread_cond_signal(&own->arrived);
        (void)pthread_mutex_unlock(&own->lock);
    }
    return LS_OK;
}

/* With the lock held. */
static void stop(ls_object_reader *own)
{
    atomic_store(&own->stopping, true);
    (void)pthread_cond_broadcast(&own->freed);
}

/* Waits for room first, so that no connection is left idle in the middle of a reply. Facts that are
 * not known mean one request for everything. */
static bool claim(ls_object_reader *own, ls_byte_range *out)
{
    const uint64_t size = own->facts.known ? own->facts.size : UINT64_MAX;
    (void)pthread_mutex_lock(&own->lock);
    const uint64_t first = own->start.size + own->claimed;
    const bool more = first < size;
    if (more) {
        *out = (ls_byte_range){first, own->facts.known ? ls_min(first + BLOCK, size) : size};
        own->claimed += out->end - first;
    }
    const bool wanted = more && await_slot(own, first - own->start.size);
    (void)pthread_mutex_unlock(&own->lock);
    return wanted;
}

static void *fetch_blocks(void *context)
{
    ls_object_reader *own = context;
    ls_error why = {0};
    for (ls_byte_range range; why.status == LS_OK && claim(own, &range);) {
        ls_object_facts facts = own->facts;
        why.status = ls_object_fetch(own->url, range, (ls_object_sink){store, own},
                                     (ls_haste){.asked = &own->stopping}, &facts, &why);
    }
    (void)pthread_mutex_lock(&own->lock);
    if (why.status != LS_OK && !atomic_load(&own->stopping)) {
        own->failure = why;
        stop(own);
    }
    own->finished++;
    (void)pthread_cond_signal(&own->arrived);
    (void)pthread_mutex_unlock(&own->lock);
    return NULL;
}

static ls_status start_reading(ls_object_reader *own, ls_error *err)
{
    ls_object_facts *facts = &own->facts;
    LS_TRY(ls_object_peek(own->url, START, (ls_haste){0}, &own->start, facts, err));
    if (own->start.size >= facts->size) return LS_OK;
    /* Pieces can be joined only if the server says that they are of one version. */
    facts->known = facts->serves_ranges && *facts->version.text && facts->size != LS_UNKNOWN_SIZE;
    if (!facts->known) own->start.size = 0;
    const size_t blocks = facts->known ? (facts->size - own->start.size - 1) / BLOCK + 1 : SLOTS,
                 threads = facts->known ? ls_min(blocks, CONNECTIONS) : 1;
    own->ring = malloc(ls_min(blocks, SLOTS) * BLOCK);
    if (!own->ring) return ls_fail_memory(err);
    for (; own->thread_count < threads; own->thread_count++)
        LS_TRY(ls_thread_start(&own->threads[own->thread_count], fetch_blocks, own, err));
    return LS_OK;
}

ls_status ls_object_reader_open(const char *url, ls_object_reader **out, ls_error *err)
{
    *out = NULL;
    ls_object_reader *own = malloc(sizeof *own);
    if (!own) return ls_fail_memory(err);
    *own = (ls_object_reader){.url = url,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .arrived = PTHREAD_COND_INITIALIZER,
                              .freed = PTHREAD_COND_INITIALIZER};
    const ls_status status = start_reading(own, err);
    if (status == LS_OK)
        *out = own;
    else
        ls_object_reader_close(own);
    return status;
}

void ls_object_reader_close(ls_object_reader *reader)
{
    if (!reader) return;
    (void)pthread_mutex_lock(&reader->lock);
    stop(reader);
    (void)pthread_mutex_unlock(&reader->lock);
    for (size_t i = 0; i < reader->thread_count; i++)
        (void)pthread_join(reader->threads[i], NULL);
    ls_buffer_release(&reader->start);
    free(reader->ring);
    free(reader);
}

/* Gives no bytes only at the end. The threads' own deadlines bound the wait. */
static ls_status read_ring(ls_object_reader *own, char *to, size_t room, size_t *got, ls_error *err)
{
    const size_t slot = own->taken / BLOCK % SLOTS;
    (void)pthread_mutex_lock(&own->lock);
    while (own->filled[slot] <= own->taken && own->finished < own->thread_count &&
           own->failure.status == LS_OK)
        (void)pthread_cond_wait(&own->arrived, &own->lock);
    *got = own->filled[slot] > own->taken ? ls_min(room, own->filled[slot] - own->taken) : 0;
    const ls_status status = ls_error_pass(err, &own->failure);
    (void)pthread_mutex_unlock(&own->lock);
    if (status != LS_OK || *got == 0) return status;

    memcpy(to, own->ring + slot * BLOCK + own->taken % BLOCK, *got);
    (void)pthread_mutex_lock(&own->lock);
    own->taken += *got;
    if (own->taken % BLOCK == 0) (void)pthread_cond_broadcast(&own->freed);
    (void)pthread_mutex_unlock(&own->lock);
    return LS_OK;
}

ls_status ls_object_read(ls_object_reader *reader, void *bytes, size_t size, size_t *got,
                         ls_error *err)
{
    *got = ls_min(size, reader->start.size - reader->start_taken);
    if (*got > 0) memcpy(bytes, (const char *)reader->start.data + reader->start_taken, *got);
    reader->start_taken += *got;
    for (size_t more = 1; more > 0 && *got < size; *got += more)
        LS_TRY(read_ring(reader, (char *)bytes + *got, size - *got, &more, err));
    return LS_OK;
}

ls_status ls_object_download(const char *url, int descriptor, ls_error *err)
{
    ls_object_reader *reader = NULL;
    char *chunk = malloc(START);
    ls_status status = chunk ? ls_object_reader_open(url, &reader, err) : ls_fail_memory(err);
    for (size_t at = 0, got = START; status == LS_OK && got == START; at += got) {
        status = ls_object_read(reader, chunk, START, &got, err);
        if (status != LS_OK) break;
        status = ls_file_write_at(descriptor, "a temporary copy", at, chunk, got, err);
        if (status != LS_OK) ls_error_append(err, "; make room, or set TMPDIR");
    }
    ls_object_reader_close(reader);
    free(chunk);
    return status;
}
