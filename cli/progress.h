/* Shows a run's events on standard error: a live bar on a terminal, and sparse lines in a log. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "cli.h"

typedef struct progress {
    bool quiet, terminal, bar_shown;
    double last_step; /* NaN if the run stops by itself */
    double origin;    /* the steps of a model that it continued */
    double started_at, first_step, shown_at;
} progress;

progress progress_start(bool quiet);

/* An ls_listener, whose context is a progress. */
void progress_show(void *context, const ls_report *event);

/* Takes the bar off the screen. */
void progress_clear(progress *shown);

#endif
