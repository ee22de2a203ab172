#include "progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "print.h"

static const double seconds_between_bars = 0.1, seconds_between_lines = 10;

progress progress_start(bool quiet)
{
    const char *kind = getenv("TERM");
    return (progress){.quiet = quiet,
                      .terminal = isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0)};
}

void progress_clear(progress *shown)
{
    if (shown->bar_shown) (void)fputs("\r\033[K", stderr);
    shown->bar_shown = false;
}

static void show_warm_start(const ls_report *variables)
{
    size_t whole = 0;
    for (size_t i = 0; i < ls_report_count(variables); i++)
        whole += ls_report_number(ls_report_at(variables, i), "loaded") ==
                 ls_report_number(ls_report_at(variables, i), "values");
    (void)fprintf(stderr, "Warm start: loaded %zu of %zu variables in full\n", whole,
                  ls_report_count(variables));
    for (size_t i = 0; i < ls_report_count(variables); i++) {
        const ls_report *variable = ls_report_at(variables, i);
        const double loaded = ls_report_number(variable, "loaded"),
                     values = ls_report_number(variable, "values");
        if (loaded == values) continue;
        (void)fputs("  ", stderr);
        print_text(stderr, ls_report_text(variable, "name"), 0);
        if (loaded > 0)
            (void)fprintf(stderr, ": %s of %s values; the rest are new\n", grouped(loaded).text,
                          grouped(values).text);
        else
            (void)fprintf(stderr, ": not loaded (%s)\n", ls_report_text(variable, "reason"));
    }
}

static void show_holdout(const ls_report *plan)
{
    const char *time = ls_report_text(plan, "time"), *group = ls_report_text(plan, "group");
    if (ls_report_get(plan, "equal")) (void)fputs(" (with equal rows kept together)", stderr);
    if (!time && !group) return;
    (void)fputs(time ? " (the latest by '" : " (whole groups of '", stderr);
    print_text(stderr, time ? time : group, 0);
    (void)fputs(time && group ? "', in whole groups)" : "')", stderr);
}

static void start_clock(progress *shown, const ls_report *event)
{
    shown->last_step = ls_report_number(event, "last_step");
    shown->first_step = ls_report_number(event, "step");
    shown->origin = ls_report_get(event, "first_step") ? ls_report_number(event, "first_step") : 0;
    shown->started_at = shown->shown_at = now();
}

static void show_refit(progress *shown, const ls_report *event)
{
    progress_clear(shown);
    start_clock(shown, event);
    (void)fprintf(stderr,
                  "Training again on all %s rows, so that the model learns from those held out\n",
                  grouped(ls_report_number(event, "rows")).text);
}

static void show_start(progress *shown, const ls_report *event)
{
    enum { MOST_COLUMNS = 30 };
    start_clock(shown, event);
    print_cache(stderr, ls_report_get(event, "cache"));
    if (ls_report_get(event, "columns")) {
        (void)fputs("Columns (change with --categorical, --numeric or --ignore):\n", stderr);
        print_columns(stderr, ls_report_get(event, "columns"), MOST_COLUMNS);
    }
    const ls_report *heads = ls_report_get(event, "heads");
    const bool binary = strcmp(ls_report_text(ls_report_at(heads, 0), "task"), "binary") == 0;
    (void)fputs("Task: ", stderr);
    print_heads(stderr, heads);
    (void)fprintf(stderr, " (change with %s)\n",
                  ls_report_count(heads) > 1 ? "--heads"
                  : binary                   ? "--task or --positive-class"
                                             : "--task");

    const double threads = ls_report_number(event, "threads");
    (void)fprintf(stderr, "Training %s weights on %s rows",
                  grouped(ls_report_number(event, "parameters")).text,
                  grouped(ls_report_number(event, "rows")).text);
    const double folds = ls_report_number(ls_report_get(event, "settings"), "folds");
    if (folds > 1)
        (void)fprintf(stderr, ", validating in %.0f folds", folds);
    else if (ls_report_number(event, "validation_rows") > 0)
        (void)fprintf(stderr, ", validating on %s",
                      grouped(ls_report_number(event, "validation_rows")).text);
    show_holdout(ls_report_get(ls_report_get(event, "settings"), "holdout"));
    if (ls_report_number(event, "workers") > 1)
        (void)fprintf(stderr, ", on %.0f workers", ls_report_number(event, "workers"));
    const double servers = ls_report_number(event, "servers");
    if (servers > 0)
        (void)fprintf(stderr, ", using %.0f server%s", servers, servers == 1 ? "" : "s");
    const ls_report *accelerator = ls_report_get(event, "accelerator");
    const double devices = ls_report_number(accelerator, "devices");
    if (accelerator)
        (void)fprintf(stderr, ", with %.0f PJRT device%s (%s)\n", devices, devices == 1 ? "" : "s",
                      ls_report_text(accelerator, "device_kind"));
    else
        (void)fprintf(stderr, ", with %.0f thread%s (%s)\n", threads, threads == 1 ? "" : "s",
                      ls_report_text(event, "isa"));
    if (ls_report_get(event, "warm_start")) show_warm_start(ls_report_get(event, "warm_start"));
    if (shown->first_step == ls_report_number(event, "first_step"))
        (void)fprintf(stderr, "Continuing from step %s, on new rows\n",
                      grouped(shown->first_step).text);
    else if (shown->first_step > 0)
        (void)fprintf(stderr, "Resuming from step %s\n", grouped(shown->first_step).text);
}

static void draw_bar(const progress *shown, const ls_report *event, const char *figures)
{
    enum { BAR_WIDTH = 20 };
    const double share = (ls_report_number(event, "step") - shown->origin) /
                         (ls_report_number(event, "end_step") - shown->origin);
    char bar[BAR_WIDTH + 1] = "", line[256];
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < share * BAR_WIDTH ? '#' : '.';
    (void)snprintf(line, sizeof line, "[%s] %s", bar, figures);
    struct winsize window = {0};
    const bool sized = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1;
    (void)fprintf(stderr, "\r%.*s\033[K", sized ? window.ws_col - 1 : 79, line);
}

static bool is_due(progress *shown)
{
    if (now() - shown->shown_at < (shown->terminal ? seconds_between_bars : seconds_between_lines))
        return false;
    shown->shown_at = now();
    return true;
}

static void show_progress(progress *shown, const ls_report *event)
{
    if (!is_due(shown)) return;
    const double step = ls_report_number(event, "step"), end = ls_report_number(event, "end_step");
    char figures[200], left[40] = "";
    /* A gain would put off the end of a run that stops by itself. */
    if (!isnan(end))
        (void)snprintf(left, sizeof left, ", %.0f s%s left",
                       (now() - shown->started_at) * (end - step) / (step - shown->first_step),
                       end == shown->last_step ? "" : "+");
    (void)snprintf(figures, sizeof figures, "epoch %.1f, loss %s, %s rows/s%s",
                   ls_report_number(event, "epoch"), rounded(ls_report_number(event, "loss")).text,
                   grouped(ls_report_number(event, "examples_per_second")).text, left);
    shown->bar_shown = shown->terminal;
    if (shown->terminal)
        draw_bar(shown, event, figures);
    else
        (void)fprintf(stderr, "step %s: %s\n", grouped(ls_report_number(event, "step")).text,
                      figures);
}

/* A small table passes many epochs a second, so later ones are shown only now and then. */
static void show_validation(progress *shown, const ls_report *event)
{
    enum { ALWAYS_SHOWN = 30 };
    const double epoch = ls_report_number(event, "epoch");
    if (epoch > ALWAYS_SHOWN && !is_due(shown)) return;
    progress_clear(shown);
    (void)fprintf(stderr, "epoch %g: validation ", rint(100 * epoch) / 100);
    print_main_metrics(stderr, ls_report_get(event, "metrics"));
    (void)fputs(ls_report_number(event, "best") != 0 ? " (best)\n" : "\n", stderr);
}

static void show_evaluation(progress *shown, const ls_report *event)
{
    progress_clear(shown);
    (void)fprintf(stderr, "step %s: eval ", grouped(ls_report_number(event, "step")).text);
    print_main_metrics(stderr, ls_report_get(event, "metrics"));
    (void)fputs("\n", stderr);
}

/* Who has left an elastic job or come to it, and how it goes on. */
static void show_membership(progress *shown, const char *kind, const ls_report *event)
{
    const char *task = ls_report_text(event, "task");
    const double workers = ls_report_number(event, "workers");
    char line[256];
    if (strcmp(kind, "worker_left") == 0)
        (void)snprintf(line, sizeof line, "%s has left: ", task);
    else if (strcmp(kind, "worker_joined") == 0)
        (void)snprintf(line, sizeof line, "%s has joined", task);
    else if (strcmp(kind, "waiting") == 0)
        (void)snprintf(
            line, sizeof line, "Waiting up to %.0f s for workers: %.0f of the %.0f needed",
            ls_report_number(event, "seconds"), workers, ls_report_number(event, "min_workers"));
    else if (strcmp(kind, "regrouped") == 0)
        (void)snprintf(line, sizeof line, "Going on from step %s, on %.0f worker%s",
                       grouped(ls_report_number(event, "step")).text, workers,
                       workers == 1 ? "" : "s");
    else
        return;
    progress_clear(shown);
    const char *message = ls_report_text(event, "message");
    (void)fprintf(stderr, "%s%s\n", line, message ? message : "");
}

void progress_show(void *context, const ls_report *event)
{
    progress *shown = context;
    const char *kind = ls_report_text(event, "event");
    if (strcmp(kind, "warning") == 0) {
        progress_clear(shown);
        (void)fprintf(stderr, "lockstep: warning: %s\n", ls_report_text(event, "message"));
    }
    if (shown->quiet) return;
    if (strcmp(kind, "joined") == 0)
        (void)fprintf(stderr, "Joined the run of %s\n", ls_report_text(event, "chief"));
    if (strcmp(kind, "serving") == 0)
        (void)fprintf(stderr, "Holding variables for %s\n", ls_report_text(event, "client"));
    if (strcmp(kind, "start") == 0) show_start(shown, event);
    if (strcmp(kind, "refit") == 0) show_refit(shown, event);
    if (strcmp(kind, "progress") == 0) show_progress(shown, event);
    if (strcmp(kind, "validation") == 0) show_validation(shown, event);
    if (strcmp(kind, "evaluation") == 0) show_evaluation(shown, event);
    show_membership(shown, kind, event);
}
