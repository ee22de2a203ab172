#include "http/request_log.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

ls_status request_log_open(request_log *self, ls_error *err)
{
    if (!self->path) return LS_OK;
    if (ls_belongs_to_model(self->path) || ls_is_model(self->path))
        return FAIL_AS(err, LS_INVALID_ARGUMENT, "%s is a model's; give --request-log another file",
                       self->path);
    FILE *file = strcmp(self->path, "-") == 0 ? stdout : fopen(self->path, "ae");
    if (!file) return FAIL_AS(err, LS_IO_ERROR, "cannot write %s: %s", self->path, strerror(errno));
    request_log_close(self);
    self->file = file;
    return LS_OK;
}

void request_log_close(request_log *self)
{
    if (self->file && self->file != stdout) (void)fclose(self->file);
    self->file = NULL;
    buffer_release(&self->line);
}

static void put_time(buffer *to)
{
    struct timespec now;
    struct tm parts;
    char text[32];
    (void)clock_gettime(CLOCK_REALTIME, &now);
    (void)strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    put_format(to, "\"%s.%03ldZ\"", text, now.tv_nsec / 1000000);
}

void request_log_add(request_log *self, const exchange *done, const char *client, double seconds)
{
    enum { LONGEST_PATH = 256 };
    if (!self->file) return;
    buffer *line = &self->line;
    line->size = 0;
    put(line, "{\"time\":");
    put_time(line);
    put(line, ",\"client\":");
    put_string(line, client);
    put_format(line, ",\"method\":\"%s\",\"path\":", done->method);
    put_quoted(line, (span){done->path, strnlen(done->path, LONGEST_PATH)});
    if (done->model)
        put_format(line, ",\"model\":\"%s\",\"version\":\"%" PRIu64 "\",\"rows\":%zu",
                   done->model->name, done->model->version, done->rows);
    put_format(line, ",\"status\":%d,\"request_bytes\":%zu,\"reply_bytes\":%zu,\"seconds\":%.6f}\n",
               (int)done->status, done->body.length, done->reply.size, seconds);
    const bool written = !line->failed && fwrite(line->bytes, line->size, 1, self->file) == 1 &&
                         fflush(self->file) == 0;
    /* A full disk is no reason to stop serving, nor to say so for every request. */
    if (!written && !self->has_failed)
        tell(self->listener, SERVE_WARNING, "cannot write the request log: %s", strerror(errno));
    self->has_failed = !written;
    line->failed = false;
}
