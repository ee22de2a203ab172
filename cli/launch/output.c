#include "launch/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* Losing the reader of the log is no reason to lose the job, so a failed write is dropped. */
static void write_line(const task_name *name, const char *bytes, size_t length)
{
    char line[sizeof name->text + sizeof((line_stream){0}.line) + 4];
    const size_t label = (size_t)snprintf(line, sizeof line, "[%s] ", name->text);
    memcpy(line + label, bytes, length);
    line[label + length] = '\n';
    (void)fwrite(line, 1, label + length + 1, stderr);
}

static void end_stream(line_stream *stream, const task_name *name)
{
    if (stream->from < 0) return;
    if (stream->held > 0) write_line(name, stream->line, stream->held);
    (void)close(stream->from);
    stream->from = -1;
    stream->held = 0;
}

bool copy_lines(line_stream *stream, const task_name *name)
{
    if (stream->from < 0) return false;
    const ssize_t got =
        read(stream->from, stream->line + stream->held, sizeof stream->line - stream->held);
    if (got <= 0) {
        if (got == 0 || errno != EAGAIN) end_stream(stream, name);
        return false;
    }
    const char *start = stream->line, *end = start + stream->held + got;
    for (const char *stop = NULL; (stop = memchr(start, '\n', (size_t)(end - start)));) {
        write_line(name, start, (size_t)(stop - start));
        start = stop + 1;
    }
    stream->held = (size_t)(end - start);
    memmove(stream->line, start, stream->held);
    if (stream->held == sizeof stream->line) {
        /* Keeping a byte back means that a line's end never comes alone, as an empty line. */
        write_line(name, stream->line, stream->held - 1);
        stream->line[0] = stream->line[stream->held - 1];
        stream->held = 1;
    }
    return true;
}

void finish_lines(line_stream *stream, const task_name *name)
{
    /* More than a pipe holds, yet a daemon that keeps writing to it cannot keep us here. */
    enum { MOST_READS = 1024 };
    for (int reads = 0; reads < MOST_READS; reads++)
        if (!copy_lines(stream, name)) break;
    end_stream(stream, name);
}
