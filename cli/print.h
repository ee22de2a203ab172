/* Reports, as people and programs read them. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "cli.h"

/* Users' text, with spaces for control characters, padded to `width` characters. */
void print_text(FILE *to, const char *text, int width);

typedef struct number_text {
    char text[40];
} number_text;

/* 1,234,567 */
number_text grouped(double count);

/* Four or five figures, or "undefined". */
number_text rounded(double value);

ls_status print_json(const ls_report *report, ls_error *err);

/* Those that the report lists under the key, on standard error. */
void print_warnings(const ls_report *report, const char *key);
void print_unseen(FILE *to, const char *prefix, const ls_report *unseen);

/* A line for each metric. */
void print_importance(FILE *to, const ls_report *columns);
void print_metrics(FILE *to, const ls_report *metrics);

/* The few that matter most, within a line. */
void print_main_metrics(FILE *to, const ls_report *metrics);

/* A line for each column of data, up to `most`. */
void print_columns(FILE *to, const ls_report *columns, size_t most);
void print_columns_with_values(FILE *to, const ls_report *columns, double rows);
void print_cache(FILE *to, const ls_report *cache); /* which may be NULL */

/* One line: the task, the label and the classes. */
void print_heads(FILE *to, const ls_report *heads);

#endif
