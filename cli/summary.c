#include "summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "print.h"

enum { HEIGHT = 9, WIDTH = 64, MARGIN = 11, FEWEST_POINTS = 4 };
enum { TRAINING = '*', VALIDATION = 'o', KEPT = '@' };

typedef struct chart {
    double least, most;
    bool logarithmic;
    char cells[HEIGHT][WIDTH + 1];
} chart;

static void choose_scale(chart *plot, const ls_report *curve)
{
    plot->least = HUGE_VAL;
    plot->most = -HUGE_VAL;
    for (size_t i = 0; i < 2 * ls_report_count(curve); i++) {
        const double loss =
            ls_report_number(ls_report_at(curve, i / 2), i % 2 ? "loss" : "validation_loss");
        plot->least = fmin(plot->least, loss);
        plot->most = fmax(plot->most, loss);
    }
    plot->logarithmic = plot->least > 0 && plot->most > 10 * plot->least;
}

static void mark(chart *plot, size_t column, double loss, char sign)
{
    if (isnan(loss)) return;
    const double depth = plot->logarithmic ? log(plot->most / loss) / log(plot->most / plot->least)
                                           : (plot->most - loss) / (plot->most - plot->least);
    plot->cells[isnan(depth) ? HEIGHT / 2 : lround(depth * (HEIGHT - 1))][column] = sign;
}

static bool is_colourful(void)
{
    const char *kind = getenv("TERM"), *refusal = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && kind && strcmp(kind, "dumb") != 0 && !(refusal && *refusal);
}

static void print_sign(char sign)
{
    if (sign == ' ' || !is_colourful())
        (void)putchar(sign);
    else
        (void)printf("\033[%sm%c\033[0m",
                     sign == TRAINING     ? "36"
                     : sign == VALIDATION ? "33"
                                          : "1;32",
                     sign);
}

static void print_row(const chart *plot, size_t row)
{
    const bool labelled = row == 0 || row == HEIGHT - 1;
    (void)printf("%*s |", MARGIN - 1,
                 labelled ? rounded(row == 0 ? plot->most : plot->least).text : "");
    size_t length = WIDTH;
    while (length > 0 && plot->cells[row][length - 1] == ' ')
        length--;
    for (size_t i = 0; i < length; i++)
        print_sign(plot->cells[row][i]);
    (void)putchar('\n');
}

static void print_key(char sign, const char *meaning)
{
    (void)fputs("  ", stdout);
    print_sign(sign);
    (void)printf(" %s", meaning);
}

static void print_curve(const ls_report *report)
{
    const ls_report *curve = ls_report_get(report, "curve"),
                    *validation = ls_report_get(report, "validation");
    const size_t count = ls_report_count(curve);
    if (count < FEWEST_POINTS) return;
    chart plot;
    memset(plot.cells, ' ', sizeof plot.cells);
    choose_scale(&plot, curve);
    const double kept_loss = ls_report_number(validation, "loss");
    plot.least = fmin(plot.least, kept_loss);
    plot.most = fmax(plot.most, kept_loss);
    plot.logarithmic &= plot.least > 0;
    const size_t width = count < WIDTH ? count : WIDTH, gap = WIDTH / width;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const ls_report *point = ls_report_at(curve, i);
        const size_t column = i * width / count * gap;
        mark(&plot, column, ls_report_number(point, "loss"), TRAINING);
        mark(&plot, column, ls_report_number(point, "validation_loss"), VALIDATION);
        kept += ls_report_number(point, "step") < ls_report_number(report, "model_step") &&
                i + 1 < count;
    }
    mark(&plot, kept * width / count * gap, kept_loss, KEPT);

    (void)printf("Loss by step%s:", plot.logarithmic ? " (log scale)" : "");
    print_key(TRAINING, "training");
    if (validation) print_key(VALIDATION, "validation");
    if (validation) print_key(KEPT, "kept");
    (void)putchar('\n');
    for (size_t row = 0; row < HEIGHT; row++)
        print_row(&plot, row);
    const int length = (int)((width - 1) * gap + 1);
    (void)printf("%*s+", MARGIN, "");
    for (int i = 0; i < length; i++)
        (void)putchar('-');
    const number_text first = grouped(ls_report_number(ls_report_at(curve, 0), "step"));
    (void)printf("\n%*s %s %*s\n", MARGIN, "", first.text, length - (int)strlen(first.text) - 1,
                 grouped(ls_report_number(report, "step")).text);
}

static void print_length(const ls_report *report)
{
    const double speed = ls_report_number(report, "examples_per_second"),
                 step = ls_report_number(report, "step"),
                 first = ls_report_number(report, "first_step");
    const double steps = isnan(first) ? step : step - first;
    char epochs[32];
    (void)snprintf(epochs, sizeof epochs, "%.4g", ls_report_number(report, "epochs"));
    (void)printf("%s after %s %sstep%s", speed > 0 ? "Finished" : "Already finished",
                 grouped(steps).text, isnan(first) ? "" : "more ", steps == 1 ? "" : "s");
    (void)printf(" (%s epoch%s)", epochs, strcmp(epochs, "1") == 0 ? "" : "s");
    if (!isnan(first)) (void)printf(", at step %s", grouped(step).text);
    if (speed > 0)
        (void)printf(", at %s rows/s\nTime: %.2f s to read the data, %.2f s waiting for batches, "
                     "%.2f s computing",
                     grouped(speed).text, ls_report_number(report, "read_seconds"),
                     ls_report_number(report, "input_wait_seconds"),
                     ls_report_number(report, "compute_seconds"));
    (void)putchar('\n');
    print_profile(report);
}

void print_profile(const ls_report *report)
{
    const ls_report *shares = ls_report_get(report, "profile");
    if (shares) (void)puts("A step's time:");
    for (size_t i = 0; i < ls_report_count(shares); i++)
        (void)printf("  %-20s%5.1f%%\n", ls_report_key_at(shares, i),
                     100 * ls_report_number(ls_report_at(shares, i), NULL));
}

static void print_standard_error(const ls_report *metrics)
{
    const size_t folds = ls_report_count(ls_report_get(metrics, "folds"));
    if (folds == 0) return;
    (void)printf("Standard error over %zu folds: ", folds);
    print_main_metrics(stdout, ls_report_get(metrics, "standard_error"));
    (void)putchar('\n');
}

static void print_retraining(const ls_report *retraining)
{
    const ls_report *vocabularies = ls_report_get(retraining, "vocabularies");
    for (size_t i = 0; i < ls_report_count(vocabularies); i++) {
        const ls_report *each = ls_report_at(vocabularies, i);
        const double added = ls_report_number(each, "added"),
                     evicted = ls_report_number(each, "evicted"),
                     left_out = ls_report_number(each, "left_out");
        if (added + evicted + left_out == 0) continue;
        (void)fputs("Values of ", stdout);
        print_text(stdout, ls_report_text(each, "column"), 0);
        (void)printf(": %s kept, %s added, %s evicted",
                     grouped(ls_report_number(each, "kept")).text, grouped(added).text,
                     grouped(evicted).text);
        if (left_out > 0) (void)printf(", and no room for %s more", grouped(left_out).text);
        (void)putchar('\n');
    }
    const char *means = ls_report_text(retraining, "label_means");
    if (means)
        (void)printf(
            "Label means: %s\n",
            strcmp(means, "added") == 0 ? "the new rows were added to the old counts"
            : strcmp(means, "renewed") == 0
                ? "counted afresh for the values in these rows, which the old counts may hold"
                : "kept as they were, as the new rows are too many to add");
}

void print_summary(const arguments *args, const ls_report *report)
{
    const ls_report *metrics = ls_report_get(report, "eval"),
                    *best = ls_report_get(report, "best_export");
    print_curve(report);
    print_length(report);
    if (ls_report_get(report, "validation")) {
        (void)printf("Kept step %s: validation ",
                     grouped(ls_report_number(report, "model_step")).text);
        print_main_metrics(stdout, ls_report_get(report, "validation"));
        if (ls_report_get(ls_report_get(report, "validation"), "too_few_rows"))
            (void)fputs(" (too few rows to rely on)", stdout);
        if (ls_report_get(ls_report_get(report, "validation"), "learnt_rows"))
            (void)fputs(" (too good: the old model has learnt held-out rows)", stdout);
        (void)putchar('\n');
        print_standard_error(ls_report_get(report, "validation"));
    }
    if (ls_report_get(report, "refit"))
        (void)printf("Then trained again on all the rows, for %s steps\n",
                     grouped(ls_report_number(ls_report_get(report, "refit"), "steps")).text);
    print_retraining(ls_report_get(report, "retraining"));
    (void)fputs("Model: ", stdout);
    print_text(stdout, args->model_dir, 0);
    if (best)
        (void)printf(" (export/best.safetensors holds step %s)",
                     grouped(ls_report_number(best, "step")).text);
    (void)printf("\nWeights digest: %s\n", ls_report_text(report, "weights_digest"));
    if (ls_report_get(report, "importance"))
        print_importance(stdout, ls_report_get(report, "importance"));
    if (!metrics) return;
    (void)puts("On the --eval data:");
    print_metrics(stdout, metrics);
}
