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

/* Semicolons and tabs are quoted too, since some spreadsheets split on them. */
static void write_text(writer *out, const char *prefix, const char *text)
{
    begin_cell(out);
    const bool quoted = strpbrk(text, ",\"\r\n;\t") != NULL;
    const bool guarded = !out->style.raw && !*prefix && is_formula(text);
    out->guarded += guarded;
    (void)fprintf(out->to, "%s%s%s", quoted ? "\"" : "", guarded ? "'" : "", prefix);
    for (; *text; text++) {
        if (*text == '"') (void)fputc('"', out->to);
        (void)fputc(*text, out->to);
    }
    if (quoted) (void)fputc('"', out->to);
}

/* Nine figures bring back any float. */
static void write_numbers(writer *out, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        begin_cell(out);
        (void)fprintf(out->to, "%.9g", (double)values[i]);
    }
}

static void write_header(writer *out, const ls_predictions *predictions)
{
    for (size_t i = 0; i < ls_predictions_kept_count(predictions); i++)
        write_text(out, "", ls_predictions_kept_name(predictions, i));
    write_text(out, "", "prediction");
    for (size_t i = 0; i < ls_predictions_class_count(predictions); i++)
        write_text(out, "probability_", ls_predictions_class_name(predictions, i));
    const size_t logits = out->style.logits ? ls_predictions_logit_count(predictions) : 0;
    if (logits == 1) write_text(out, "", "logit");
    for (size_t i = 0; logits > 1 && i < logits; i++)
        write_text(out, "logit_", ls_predictions_class_name(predictions, i));
    end_row(out);
}

size_t write_predictions(FILE *to, const ls_predictions *predictions, csv_style style)
{
    writer out = {to, style, false, 0};
    const size_t classes = ls_predictions_class_count(predictions);
    write_header(&out, predictions);
    for (size_t row = 0; row < ls_predictions_rows(predictions) && !ferror(to); row++) {
        for (size_t i = 0; i < ls_predictions_kept_count(predictions); i++)
            write_text(&out, "", ls_predictions_kept(predictions, row, i));
        if (classes > 0) write_text(&out, "", ls_predictions_class(predictions, row));
        write_numbers(&out, ls_predictions_values(predictions, row), classes > 0 ? classes : 1);
        if (style.logits)
            write_numbers(&out, ls_predictions_logits(predictions, row),
                          ls_predictions_logit_count(predictions));
        end_row(&out);
    }
    return out.guarded;
}
