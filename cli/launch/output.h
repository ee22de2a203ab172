/* Copies a task's output to standard error in whole lines, each with the task's name. */
#ifndef LS_CLI_LAUNCH_OUTPUT_H
#define LS_CLI_LAUNCH_OUTPUT_H

#include "launch/launch.h"

typedef struct line_stream {
    int from; /* a pipe that never blocks, or -1 once it has ended */
    size_t held;
    char line[4000]; /* a longer one is cut in pieces, so that one atomic write takes each */
} line_stream;

/* Reads once. Returns whether anything came. */
bool copy_lines(line_stream *stream, const task_name *name);

/* Copies what is left, and closes the pipe. */
void finish_lines(line_stream *stream, const task_name *name);

#endif
