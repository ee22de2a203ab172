#include "print.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void print_text(FILE *to, const char *text, int width)
{
    if (!text) text = "";
    for (const char *at = text; *at; at++)
        (void)fputc((unsigned char)*at < ' ' || *at == 0x7f ? ' ' : *at, to);
    if (width > character_count(text)) (void)fprintf(to, "%*s", width - character_count(text), "");
}

number_text grouped(double count)
{
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%.0f", count);
    number_text number = {""};
    for (int i = 0, at = 0; digits[i]; i++) {
        if (i > 0 && (length - i) % 3 == 0) number.text[at++] = ',';
        number.text[at++] = digits[i];
    }
    return number;
}

number_text rounded(double value)
{
    const double size = value < 0 ? -value : value;
    number_text number = {"undefined"};
    if (size < 10 && (size >= 0.01 || size == 0))
        (void)snprintf(number.text, sizeof number.text, "%.4f", value);
    else if (size >= 1e4 && size < 1e7)
        (void)snprintf(number.text, sizeof number.text, "%.0f", value);
    else if (!isnan(value))
        (void)snprintf(number.text, sizeof number.text, "%.5g", value);
    return number;
}

ls_status print_json(const ls_report *report, ls_error *err)
{
    const size_t size = ls_report_json(report, NULL, 0) + 1;
    char *text = size > 1 ? malloc(size) : NULL;
    const bool whole = text && ls_report_json(report, text, size) > 0;
    if (whole) (void)puts(text);
    free(text);
    return whole ? LS_OK : fail(err, LS_OUT_OF_MEMORY, "out of memory");
}

void print_importance(FILE *to, const ls_report *columns)
{
    enum { BAR = 30 };
    (void)fputs("Rise in loss when a column is shuffled:\n", to);
    const double most = ls_report_number(ls_report_at(columns, 0), "loss_increase");
    for (size_t i = 0; i < ls_report_count(columns); i++) {
        const double rise = ls_report_number(ls_report_at(columns, i), "loss_increase");
        const int length = rise > 0 && most > 0 ? (int)(BAR * rise / most + 0.5) : 0;
        (void)fputs("  ", to);
        print_text(to, ls_report_text(ls_report_at(columns, i), "column"), 21);
        (void)fprintf(to, " %11s%s%.*s\n", rounded(rise).text, length > 0 ? " " : "", length,
                      "##############################");
    }
}

void print_unseen(FILE *to, const char *prefix, const ls_report *unseen)
{
    for (size_t i = 0; i < ls_report_count(unseen); i++) {
        const double count = ls_report_number(unseen, ls_report_key_at(unseen, i));
        (void)fprintf(to, "%s%s value%s of column '", prefix, grouped(count).text,
                      count == 1 ? "" : "s");
        print_text(to, ls_report_key_at(unseen, i), 0);
        (void)fprintf(to, "' %s new to the model, or rare in training\n",
                      count == 1 ? "is" : "are");
    }
}

void print_warnings(const ls_report *report, const char *key)
{
    const ls_report *warnings = ls_report_get(report, key);
    for (size_t i = 0; i < ls_report_count(warnings); i++) {
        (void)fputs("lockstep: warning: ", stderr);
        print_text(stderr, ls_report_text(ls_report_at(warnings, i), NULL), 0);
        (void)fputs("\n", stderr);
    }
}

static bool is_count(const char *key)
{
    return strcmp(key, "examples") == 0 || strcmp(key, "skipped_rows") == 0 ||
           strncmp(key, "queries", strlen("queries")) == 0 ||
           strncmp(key, "ranked_queries", strlen("ranked_queries")) == 0 ||
           strcmp(key, "items") == 0 || strcmp(key, "ranked_examples") == 0 ||
           strncmp(key, "unknown_class_rows", strlen("unknown_class_rows")) == 0;
}

/* The head's name and its slash, if the key is this one with or without them; or else NULL. */
static const char *head_in(const char *key, const char *wanted)
{
    const size_t length = strlen(wanted);
    return strncmp(key, wanted, length) == 0 && (!key[length] || key[length] == '/') ? key + length
                                                                                     : NULL;
}

static void print_best_thresholds(FILE *to, const ls_report *best, const char *head)
{
    for (size_t i = 0; i < ls_report_count(best); i++) {
        const ls_report *figures = ls_report_at(best, i);
        (void)fprintf(to, "Best threshold for %s", ls_report_key_at(best, i));
        print_text(to, head, 0);
        (void)fprintf(to, ": %.9g", ls_report_number(figures, "threshold"));
        for (size_t n = 1; n < ls_report_count(figures); n++)
            (void)fprintf(to, "%s%s %s", n == 1 ? ", with " : ", ", ls_report_key_at(figures, n),
                          rounded(ls_report_number(ls_report_at(figures, n), NULL)).text);
        (void)fputs("\n", to);
    }
}

/* Two classes have their figures among the other metrics. */
static void print_classes(FILE *to, const ls_report *classes, const char *head)
{
    enum { MOST_CLASSES = 20 };
    const size_t count = ls_report_count(classes);
    if (count <= 2 || count > MOST_CLASSES) return;
    (void)fputs("By class", to);
    print_text(to, head, 15);
    (void)fprintf(to, " %11s %9s %9s %9s\n", "support", "precision", "recall", "f1");
    for (size_t i = 0; i < count; i++) {
        const ls_report *own = ls_report_at(classes, i);
        const double support = ls_report_number(own, "support");
        (void)fputs("  ", to);
        print_text(to, ls_report_text(own, "class"), 21);
        (void)fprintf(
            to, " %11s %9.4f %9.4f %9.4f\n",
            (support == floor(support) && support < 1e15 ? grouped : rounded)(support).text,
            ls_report_number(own, "precision"), ls_report_number(own, "recall"),
            ls_report_number(own, "f1"));
    }
}

void print_metrics(FILE *to, const ls_report *metrics)
{
    int width = 20;
    for (size_t i = 0; i < ls_report_count(metrics); i++)
        if (character_count(ls_report_key_at(metrics, i)) > width)
            width = character_count(ls_report_key_at(metrics, i));
    for (size_t i = 0; i < ls_report_count(metrics); i++) {
        const char *key = ls_report_key_at(metrics, i);
        if (ls_report_count(ls_report_at(metrics, i)) > 0 || strcmp(key, "importance") == 0)
            continue;
        const double value = ls_report_number(metrics, key);
        (void)fputs("  ", to);
        print_text(to, key, width + 2);
        if (strncmp(key, "weighted", strlen("weighted")) == 0)
            (void)fprintf(to, "%s\n", value != 0 ? "yes" : "no: the data has no weights");
        else
            (void)fprintf(to, "%s\n", (is_count(key) ? grouped : rounded)(value).text);
    }
    print_unseen(to, "  ", ls_report_get(metrics, "unseen"));
    for (size_t i = 0; i < ls_report_count(metrics); i++) {
        const char *key = ls_report_key_at(metrics, i), *head = NULL;
        if ((head = head_in(key, "best_threshold")))
            print_best_thresholds(to, ls_report_at(metrics, i), head);
        if ((head = head_in(key, "per_class"))) print_classes(to, ls_report_at(metrics, i), head);
    }
    if (ls_report_get(metrics, "importance"))
        print_importance(to, ls_report_get(metrics, "importance"));
}

void print_main_metrics(FILE *to, const ls_report *metrics)
{
    static const char *const keys[] = {"loss",      "accuracy",   "auc",          "rmse",
                                       "group_auc", "ndcg_at_10", "recall_at_100"};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (ls_report_get(metrics, keys[i]))
            (void)fprintf(to, "%s%s %s", i > 0 ? ", " : "", keys[i],
                          rounded(ls_report_number(metrics, keys[i])).text);
}

/* A whole number has no decimals. */
static number_text plain(double value)
{
    number_text number = rounded(value);
    if (value == floor(value) && fabs(value) < 1e15)
        (void)snprintf(number.text, sizeof number.text, "%.0f", value);
    return number;
}

static void print_range(FILE *to, const ls_report *column)
{
    if (ls_report_text(column, "least"))
        (void)fprintf(to, "from %s to %s", ls_report_text(column, "least"),
                      ls_report_text(column, "greatest"));
    else
        (void)fprintf(to, "from %s to %s, mean %s", plain(ls_report_number(column, "least")).text,
                      plain(ls_report_number(column, "greatest")).text,
                      plain(ls_report_number(column, "mean")).text);
}

/* A line under the column's own. The items of lists have counts, as a row may repeat them. */
static void print_values(FILE *to, const ls_report *column, int indent, double rows)
{
    const ls_report *common = ls_report_get(column, "common_values");
    if (ls_report_count(common) == 0 && !ls_report_get(column, "least")) return;
    (void)fprintf(to, "%*s", indent, "");
    if (ls_report_count(common) == 0) print_range(to, column);
    for (size_t i = 0; i < ls_report_count(common); i++) {
        const double count = ls_report_number(ls_report_at(common, i), "count");
        (void)fputs(i > 0 ? ", " : "", to);
        print_text(to, ls_report_text(ls_report_at(common, i), "value"), 0);
        if (ls_report_get(column, "width") || 1000 * count < rows)
            (void)fprintf(to, " (%s)", grouped(count).text);
        else
            (void)fprintf(to, " %.1f%%", 100 * count / rows);
    }
    (void)fputs(ls_report_number(column, "distinct") > (double)ls_report_count(common) ? ", ...\n"
                                                                                       : "\n",
                to);
}

static void print_column(FILE *to, const ls_report *column, int name_width)
{
    static const char *const counts[][2] = {
        {"distinct", "distinct"}, {"width", "values a row"}, {"missing", "missing"}};
    (void)fputs("  ", to);
    print_text(to, ls_report_text(column, "name"), name_width);
    (void)fprintf(to, "  %s", ls_report_text(column, "type"));
    for (size_t i = 0; i < COUNT(counts); i++) {
        const double count = ls_report_number(column, counts[i][0]);
        const char *over = i == 0 && ls_report_get(column, "more_distinct") ? "over " : "";
        if (count > 0) (void)fprintf(to, ", %s%s %s", over, grouped(count).text, counts[i][1]);
    }
    if (ls_report_text(column, "role"))
        (void)fprintf(to, " (the %s)", ls_report_text(column, "role"));
    if (ls_report_text(column, "reason"))
        (void)fprintf(to, ": %s", ls_report_text(column, "reason"));
    if (to == stdout && ls_report_text(column, "warning"))
        (void)fprintf(to, "; warning: %s", ls_report_text(column, "warning"));
    (void)fputs("\n", to);
}

static int width_of_names(const ls_report *columns)
{
    int width = 0;
    for (size_t i = 0; i < ls_report_count(columns); i++) {
        const int length = character_count(ls_report_text(ls_report_at(columns, i), "name"));
        if (length > width && length <= 40) width = length;
    }
    return width;
}

void print_columns_with_values(FILE *to, const ls_report *columns, double rows)
{
    const int width = width_of_names(columns);
    for (size_t i = 0; i < ls_report_count(columns); i++) {
        print_column(to, ls_report_at(columns, i), width);
        print_values(to, ls_report_at(columns, i), width + 6, rows);
    }
}

void print_columns(FILE *to, const ls_report *columns, size_t most)
{
    const size_t count = ls_report_count(columns);
    const int width = width_of_names(columns);
    size_t hidden = 0;
    for (size_t i = 0; i < count; i++) {
        const ls_report *column = ls_report_at(columns, i);
        if (i < most || ls_report_get(column, "reason") || ls_report_get(column, "role"))
            print_column(to, column, width);
        else
            hidden++;
    }
    if (hidden > 0) (void)fprintf(to, "  and %zu more; 'lockstep inspect' lists them\n", hidden);
}

void print_cache(FILE *to, const ls_report *cache)
{
    if (!cache) return;
    (void)fprintf(to, "Parsed rows %s %s\n",
                  ls_report_number(cache, "reused") > 0 ? "come from" : "are kept in",
                  ls_report_text(cache, "path"));
}

static void print_head(FILE *to, const ls_report *head)
{
    const ls_report *classes = ls_report_get(head, "classes");
    const size_t count = ls_report_count(classes);
    (void)fputs(ls_report_text(head, "task"), to);
    if (!ls_report_text(head, "label")) return;
    (void)fputs(" on '", to);
    print_text(to, ls_report_text(head, "label"), 0);
    (void)fputs("'", to);
    const bool binary = strcmp(ls_report_text(head, "task"), "binary") == 0;
    if (count > 0 && !binary) (void)fprintf(to, ", with %zu classes", count);
    if (!binary) return;
    (void)fputs(", with '", to);
    print_text(to, ls_report_text(ls_report_at(classes, 1), NULL), 0);
    (void)fputs("' positive", to);
}

void print_heads(FILE *to, const ls_report *heads)
{
    for (size_t i = 0; i < ls_report_count(heads); i++) {
        if (i > 0) (void)fputs("; ", to);
        print_head(to, ls_report_at(heads, i));
    }
}
