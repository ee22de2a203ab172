#include "train/monitor/event_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/os/file.h"
#include "data/io/record_frame.h"

/* The fields of Summary, Summary.Value and HistogramProto. */
enum { VALUE = 1 };
enum { TAG = 1, SCALAR = 2, HISTOGRAM = 5 };
enum { LEAST = 1, MOST, COUNT, SUM, SUM_OF_SQUARES, UPPER_LIMITS, COUNTS };

/* Of equal width, and as many as TensorBoard draws. */
enum { BUCKETS = 30 };

void ls_summary_add_scalar(ls_summary *summary, const char *tag, double value)
{
    if (!isfinite(value)) return;
    ls_proto_writer entry = {0};
    ls_proto_put_bytes(&entry, TAG, tag, strlen(tag));
    ls_proto_put_float(&entry, SCALAR, (float)value);
    ls_proto_put_message(summary, VALUE, &entry);
}

typedef struct totals {
    double least, most, count, sum, squares;
} totals;

static totals add_up(const float *values, size_t count)
{
    totals all = {.least = HUGE_VAL, .most = -HUGE_VAL};
    for (size_t i = 0; i < count; i++) {
        const double value = (double)values[i];
        if (!isfinite(value)) continue;
        all.least = value < all.least ? value : all.least;
        all.most = value > all.most ? value : all.most;
        all.count++;
        all.sum += value;
        all.squares += value * value;
    }
    return all;
}

void ls_summary_add_histogram(ls_summary *summary, const char *tag, const float *values,
                              size_t count)
{
    const totals all = add_up(values, count);
    if (all.count == 0) return;
    const size_t buckets = all.most > all.least ? BUCKETS : 1;
    const double width = (all.most - all.least) / BUCKETS, scale = buckets > 1 ? 1 / width : 0;
    double limits[BUCKETS], counts[BUCKETS] = {0};
    for (size_t i = 0; i < buckets; i++)
        limits[i] = i + 1 == buckets ? all.most : all.least + (double)(i + 1) * width;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            counts[ls_min((size_t)(((double)values[i] - all.least) * scale), buckets - 1)]++;

    ls_proto_writer entry = {0}, histogram = {0};
    ls_proto_put_double(&histogram, LEAST, all.least);
    ls_proto_put_double(&histogram, MOST, all.most);
    ls_proto_put_double(&histogram, COUNT, all.count);
    ls_proto_put_double(&histogram, SUM, all.sum);
    ls_proto_put_double(&histogram, SUM_OF_SQUARES, all.squares);
    ls_proto_put_bytes(&histogram, UPPER_LIMITS, limits, buckets * sizeof(double));
    ls_proto_put_bytes(&histogram, COUNTS, counts, buckets * sizeof(double));
    ls_proto_put_bytes(&entry, TAG, tag, strlen(tag));
    ls_proto_put_message(&entry, HISTOGRAM, &histogram);
    ls_proto_put_message(summary, VALUE, &entry);
}

/* The framing of TensorFlow's record files: a length and the data, each followed by a checksum. */

enum { HEAD = LS_RECORD_HEADER_SIZE, FRAME = HEAD + LS_RECORD_FOOTER_SIZE };

/* The checksum lies just after the bytes. */
static void put_checksum(char *bytes, size_t size)
{
    memcpy(bytes + size, &(uint32_t){ls_record_checksum(bytes, size)}, LS_RECORD_FOOTER_SIZE);
}

/* False when out of memory, with `file` as it was. */
static bool tfrecord_append(ls_buffer *file, const void *data, size_t size)
{
    if (size > INT_MAX || !ls_buffer_reserve(file, FRAME + size)) return false;
    char *record = (char *)file->data + file->size;
    const uint64_t length = size;
    memcpy(record, &length, sizeof length);
    put_checksum(record, sizeof length);
    memcpy(record + HEAD, data, size);
    put_checksum(record + HEAD, size);
    file->size += FRAME + size;
    return true;
}

static ls_status refuse(const char *path, ls_error *err)
{
    return ls_fail(err, LS_DAMAGED, "{file:%s} has a damaged record", path);
}

/* Reads the record at `*offset` of a file of `size` bytes, and moves past it. LS_DAMAGED if there
 * is no whole record there. */
static ls_status tfrecord_read(int descriptor, const char *path, uint64_t size, uint64_t *offset,
                               ls_buffer *data, ls_error *err)
{
    char head[HEAD];
    uint64_t length = 0;
    if (size - *offset < FRAME) return refuse(path, err);
    LS_TRY(ls_file_read_at(descriptor, path, *offset, head, HEAD, err));
    memcpy(&length, head, sizeof length);
    if (!ls_checksum_follows(head, sizeof length) || length > size - *offset - FRAME ||
        length > INT_MAX)
        return refuse(path, err);
    data->size = 0;
    if (!ls_buffer_reserve(data, length + FRAME - HEAD)) return ls_fail_memory(err);
    LS_TRY(
        ls_file_read_at(descriptor, path, *offset + HEAD, data->data, length + FRAME - HEAD, err));
    if (!ls_checksum_follows(data->data, length)) return refuse(path, err);
    data->size = length;
    *offset += FRAME + length;
    return LS_OK;
}

/* The suffix tells our files from TensorFlow's, which are never touched. */
#define PREFIX "events.out.tfevents."
#define SUFFIX ".lockstep"

/* The fields of Event and SessionLog. */
enum { WALL_TIME = 1, STEP = 2, FILE_VERSION = 3, SUMMARY = 5, SESSION_LOG = 7 };
enum { SESSION_STATUS = 1, SESSION_START = 1 };

static double wall_time(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static ls_proto_writer begin_event(uint64_t step, double age)
{
    ls_proto_writer event = {0};
    ls_proto_put_double(&event, WALL_TIME, wall_time() - age);
    ls_proto_put_varint(&event, STEP, step);
    return event;
}

/* Reads what begin_event wrote. */
static uint64_t step_of(const ls_buffer *event)
{
    enum { STEP_AT = 1 + sizeof(double) + 1 };
    const uint8_t *bytes = event->data;
    uint64_t step = 0;
    for (size_t i = 0; i < 9 && STEP_AT + i < event->size; i++) {
        step |= (uint64_t)(bytes[STEP_AT + i] & 0x7f) << 7 * i;
        if (bytes[STEP_AT + i] < 0x80) break;
    }
    return step;
}

static void end_event(ls_event_log *log, ls_proto_writer *event)
{
    log->failed |=
        event->failed || !tfrecord_append(&log->waiting, event->bytes.data, event->bytes.size);
    ls_buffer_release(&event->bytes);
}

/* Not in place, as a backup may be a link to the same file. */
static ls_status shorten(const ls_event_log *log, const char *name, int descriptor, uint64_t size,
                         ls_error *err)
{
    char chunk[1 << 14];
    ls_atomic_file *atomic_file = NULL;
    ls_status status = ls_model_dir_new_file(log->directory, name, &atomic_file, err);
    for (uint64_t at = 0; status == LS_OK && at < size; at += sizeof chunk) {
        const size_t part = ls_min(sizeof chunk, size - at);
        status = ls_file_read_at(descriptor, name, at, chunk, part, err);
        if (status == LS_OK) status = ls_atomic_file_write_at(atomic_file, at, chunk, part, err);
    }
    if (status == LS_OK) status = ls_atomic_file_commit(atomic_file, err);
    ls_atomic_file_destroy(atomic_file);
    return status;
}

/* Ends the file at its first record that is damaged or later than `step`. */
static ls_status cut_back(ls_event_log *log, const char *name, int descriptor, const char *path,
                          uint64_t step, ls_error *err)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return ls_system_error(err, "read", path);
    const uint64_t size = (uint64_t)facts.st_size;
    ls_buffer event = {0};
    ls_status status = LS_OK;
    uint64_t kept = 0, last_step = 0;
    for (uint64_t next = 0; kept < size; kept = next) {
        status = tfrecord_read(descriptor, path, size, &next, &event, err);
        if (status != LS_OK || step_of(&event) > step) break;
        last_step = step_of(&event);
    }
    ls_buffer_release(&event);
    if (status != LS_OK && status != LS_DAMAGED) return status;
    log->last_step = ls_max(log->last_step, last_step);
    if (last_step == 0) return ls_model_dir_remove(log->directory, name, err);
    return kept == size ? LS_OK : shorten(log, name, descriptor, kept, err);
}

static ls_status rewind_file(ls_event_log *log, int parent, const char *name, uint64_t step,
                             ls_error *err)
{
    const ls_path within = ls_path_in(log->subdirectory, name),
                  path = ls_path_in(log->directory->path, within.text);
    log->newest_name = ls_max(log->newest_name, strtoull(name + strlen(PREFIX), NULL, 10));
    const int descriptor = openat(parent, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return ls_system_error(err, "open", path.text);
    const ls_status status = cut_back(log, within.text, descriptor, path.text, step, err);
    (void)close(descriptor);
    return status;
}

ls_status ls_event_log_open(const ls_model_dir *directory, const char *subdirectory, uint64_t step,
                            ls_event_log *log, ls_error *err)
{
    *log = (ls_event_log){.directory = directory, .subdirectory = subdirectory};
    int parent = -1;
    LS_TRY(ls_model_dir_enter(directory, subdirectory, false, &parent, err));
    if (parent < 0) return LS_OK;
    DIR *listing = fdopendir(parent);
    if (!listing) {
        (void)close(parent);
        return ls_fail_memory(err);
    }
    ls_status status = LS_OK;
    for (const struct dirent *entry = NULL; status == LS_OK && (entry = readdir(listing));)
        if (fnmatch(PREFIX "*" SUFFIX, entry->d_name, 0) == 0)
            status = rewind_file(log, parent, entry->d_name, step, err);
    (void)closedir(listing);
    return status;
}

void ls_event_log_close(ls_event_log *log)
{
    if (log->path) (void)close(log->descriptor);
    free(log->path);
    ls_buffer_release(&log->waiting);
    *log = (ls_event_log){0};
}

/* The start of a session makes a TensorBoard that is already open forget the steps from there on.
 */
static void add_preamble(ls_event_log *log, uint64_t first_step)
{
    static const char version[] = "brain.Event:2";
    ls_proto_writer event = begin_event(0, 0), session = {0};
    ls_proto_put_bytes(&event, FILE_VERSION, version, strlen(version));
    end_event(log, &event);
    event = begin_event(first_step, 0);
    ls_proto_put_varint(&session, SESSION_STATUS, SESSION_START);
    ls_proto_put_message(&event, SESSION_LOG, &session);
    end_event(log, &event);
}

void ls_event_log_add(ls_event_log *log, uint64_t step, double age, ls_summary *summary)
{
    if (!log->path && log->waiting.size == 0) add_preamble(log, step);
    ls_proto_writer event = begin_event(step, age);
    ls_proto_put_message(&event, SUMMARY, summary);
    end_event(log, &event);
    log->last_step = step;
}

static ls_status create_file(ls_event_log *log, ls_error *err)
{
    char host[HOST_NAME_MAX + 1] = "", name[NAME_MAX];
    (void)gethostname(host, HOST_NAME_MAX);
    /* TensorBoard reads files in the order of their names. */
    (void)snprintf(name, sizeof name, PREFIX "%010" PRIu64 ".%s" SUFFIX,
                   (uint64_t)ls_max((uint64_t)wall_time(), log->newest_name + 1), host);
    const ls_path path = ls_path_in(log->directory->path, ls_path_in(log->subdirectory, name).text);
    int parent = -1;
    LS_TRY(ls_model_dir_enter(log->directory, log->subdirectory, true, &parent, err));
    log->descriptor = ls_create_file_at(parent, name, O_WRONLY, log->directory->access);
    const ls_status status =
        log->descriptor < 0 ? ls_system_error(err, "create", path.text) : LS_OK;
    (void)close(parent);
    if (status != LS_OK) return status;
    log->path = strdup(path.text);
    if (log->path) return LS_OK;
    (void)close(log->descriptor);
    return ls_fail_memory(err);
}

ls_status ls_event_log_flush(ls_event_log *log, ls_error *err)
{
    if (log->failed) return ls_fail_memory(err);
    if (log->waiting.size > 0 && !log->path) LS_TRY(create_file(log, err));
    for (size_t done = 0; done < log->waiting.size;) {
        const ssize_t count =
            write(log->descriptor, (char *)log->waiting.data + done, log->waiting.size - done);
        if (count < 0 && errno != EINTR) return ls_system_error(err, "write", log->path);
        if (count > 0) done += (size_t)count;
    }
    log->waiting.size = 0;
    return LS_OK;
}
