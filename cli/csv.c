#include "csv.h"

#include <stdlib.h>
#include <string.h>

typedef struct writer {
    FILE *to;
    csv_style style;
    bool row_started;
    size_t guarded;
} writer;

static bool is_number(const char *text)
{
    char *end = NULL;
    (void)strtod(text, &end);
    return end != text && end[strspn(end, " ")] == '\0' &&
           text[strspn(text, "+-.0123456789eE ")] == '\0';
}

/* Spreadsheets skip leading spaces before they look. */
static bool is_formula(const char *text)
{
    const char first = text[strspn(text, " ")];
    return first && strchr("=+-@\t\r\n", first) && !is_number(text);
}

static void begin_cell(writer *out)
{
    if (out->row_started) (void)fputc(',', out->to);
    out->row_started = true;
}

static void end_row(writer *out)
{
    (void)fputc('\n', out->to);
    out->row_started = false;
}

static bool needs_quotes(const char *text)
{
    /* Some spreadsheets split on semicolons and tabs too. */
    return strpbrk(text, ",\"\r\n;\t") != NULL;
}

static void write_escaped(const writer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '"') (void)fputc('"', out->to);
        (void)fputc(*text, out->to);
    }
}

/* `head`, the name that ends the cell, may be NULL. */
static void write_cell(writer *out, const char *prefix, const char *text, const char *head)
{
    begin_cell(out);
    const bool quoted = needs_quotes(text) || (head && needs_quotes(head));
    const bool guarded = !out->style.raw && !*prefix && is_formula(text);
    out->guarded += guarded;
    (void)fprintf(out->to, "%s%s%s", quoted ? "\"" : "", guarded ? "'" : "", prefix);
    write_escaped(out, text);
    if (head) {
        (void)fputc('/', out->to);
        write_escaped(out, head);
    }
    if (quoted) (void)fputc('"', out->to);
}

static void write_text(writer *out, const char *text)
{
    write_cell(out, "", text, NULL);
}

/* Nine figures bring back any float. */
static void write_numbers(writer *out, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        begin_cell(out);
        (void)fprintf(out->to, "%.9g", (double)values[i]);
    }
}

/* A quantity around a large offset is more than a float, and needs seventeen. */
static void write_quantities(writer *out, const double *values, const float *rounded, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        begin_cell(out);
        (void)fprintf(out->to, "%.*g", values[i] == (double)rounded[i] ? 9 : 17, values[i]);
    }
}

/* Takes the name of a column of results in three parts, of which `head` may be NULL. */
typedef void name_visitor(void *context, const char *prefix, const char *text, const char *head);

/* A lone value goes by the word alone, and several by their classes or their numbers. */
static void visit_group(const ls_predictions *head, const char *word, size_t count,
                        name_visitor *visit, void *context)
{
    char prefix[16], number[24] = "";
    (void)snprintf(prefix, sizeof prefix, "%s%s", word, count > 1 ? "_" : "");
    for (size_t i = 0; i < count; i++) {
        const char *name = count > 1 ? ls_predictions_class_name(head, i) : "";
        (void)snprintf(number, sizeof number, "%zu", i);
        visit(context, prefix, name ? name : number, ls_predictions_head_name(head));
    }
}

static void visit_names(const ls_predictions *predictions, csv_style style, name_visitor *visit,
                        void *context)
{
    for (size_t i = 0; i < ls_predictions_head_count(predictions); i++) {
        const ls_predictions *head = ls_predictions_head(predictions, i);
        const size_t classes = ls_predictions_class_count(head);
        visit_group(head, "prediction", classes > 0 ? 1 : ls_predictions_value_count(head), visit,
                    context);
        visit_group(head, "probability", classes, visit, context);
        if (style.logits)
            visit_group(head, "logit", ls_predictions_logit_count(head), visit, context);
    }
}

static void write_name(void *out, const char *prefix, const char *text, const char *head)
{
    write_cell(out, prefix, text, head);
}

static void write_header(writer *out, const ls_predictions *predictions)
{
    for (size_t i = 0; i < ls_predictions_kept_count(predictions); i++)
        write_text(out, ls_predictions_kept_name(predictions, i));
    visit_names(predictions, out->style, write_name, out);
    end_row(out);
}

typedef struct search {
    const char *name;
    bool found;
} search;

/* What follows `start` in `text`, or NULL if it does not start so. */
static const char *after(const char *text, const char *start)
{
    return text && strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

static void compare_name(void *context, const char *prefix, const char *text, const char *head)
{
    search *wanted = context;
    const char *rest = after(after(wanted->name, prefix), text);
    if (head) rest = after(after(rest, "/"), head);
    wanted->found |= rest && !*rest;
}

const char *repeated_column(const ls_predictions *predictions, csv_style style)
{
    for (size_t i = 0; i < ls_predictions_kept_count(predictions); i++) {
        search wanted = {ls_predictions_kept_name(predictions, i), false};
        for (size_t earlier = 0; earlier < i; earlier++)
            compare_name(&wanted, "", ls_predictions_kept_name(predictions, earlier), NULL);
        visit_names(predictions, style, compare_name, &wanted);
        if (wanted.found) return wanted.name;
    }
    return NULL;
}

static void write_answer(writer *out, const ls_predictions *head, size_t row)
{
    const float *values = ls_predictions_values(head, row);
    const size_t count = ls_predictions_value_count(head);
    if (ls_predictions_class_count(head) > 0) {
        write_text(out, ls_predictions_class(head, row));
        write_numbers(out, values, count);
    } else {
        write_quantities(out, ls_predictions_quantities(head, row), values, count);
    }
    if (out->style.logits)
        write_numbers(out, ls_predictions_logits(head, row), ls_predictions_logit_count(head));
}

size_t write_predictions(FILE *to, const ls_predictions *predictions, csv_style style)
{
    writer out = {.to = to, .style = style, .row_started = false, .guarded = 0};
    write_header(&out, predictions);
    for (size_t row = 0; row < ls_predictions_rows(predictions) && !ferror(to); row++) {
        for (size_t i = 0; i < ls_predictions_kept_count(predictions); i++)
            write_text(&out, ls_predictions_kept(predictions, row, i));
        for (size_t i = 0; i < ls_predictions_head_count(predictions); i++)
            write_answer(&out, ls_predictions_head(predictions, i), row);
        end_row(&out);
    }
    return out.guarded;
}
