/* Writes predictions as CSV. */
#include <locale.h>
#include <stdlib.h>

#include "base/math/float_mode.h"
#include "score/result_table.h"

typedef struct writer {
    FILE *to;
    bool raw;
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

static void write_text(writer *out, const char *text)
{
    /* Some spreadsheets split on semicolons and tabs too. */
    const bool quoted = strpbrk(text, ",\"\r\n;\t") != NULL;
    const bool guarded = !out->raw && is_formula(text);
    out->guarded += guarded;
    if (quoted) (void)fputc('"', out->to);
    if (guarded) (void)fputc('\'', out->to);
    for (; *text; text++) {
        if (*text == '"') (void)fputc('"', out->to);
        (void)fputc(*text, out->to);
    }
    if (quoted) (void)fputc('"', out->to);
}

/* Nine figures bring back any float. A quantity around a large offset is more than a float, and
 * needs seventeen. */
static void write_cell(writer *out, const ls_result_column *column, size_t row)
{
    if (column->kind <= LS_RESULT_CLASS) {
        write_text(out, ls_result_text(column, row));
        return;
    }
    const double rounded = (double)ls_result_float(column, row);
    const double value = column->kind == LS_RESULT_QUANTITY
                             ? ls_predictions_quantities(column->head, row)[column->index]
                             : rounded;
    char text[32];
    (void)snprintf(text, sizeof text, "%.*g", value == rounded ? 9 : 17, value);
    (void)fputs(text, out->to);
}

static void write_table(writer *out, const ls_result_table *table, size_t rows)
{
    for (size_t i = 0; i < table->count; i++) {
        write_text(out, table->columns[i].name);
        (void)fputc(i + 1 < table->count ? ',' : '\n', out->to);
    }
    for (size_t row = 0; row < rows && !ferror(out->to); row++)
        for (size_t i = 0; i < table->count; i++) {
            write_cell(out, &table->columns[i], row);
            (void)fputc(i + 1 < table->count ? ',' : '\n', out->to);
        }
}

ls_status ls_predictions_write_csv(const ls_predictions *predictions, unsigned options, FILE *to,
                                   size_t *guarded, ls_error *err)
{
    if (!predictions || !to) return ls_fail_null(err, "an argument");
    /* The caller's locale may have a decimal comma, and its mode may round otherwise. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return ls_fail_memory(err);
    const locale_t callers_locale = uselocale(plain);
    const ls_float_mode callers = ls_float_mode_enter();
    writer out = {.to = to, .raw = options & LS_RAW_TEXT};
    ls_result_table table;
    const ls_status status = ls_result_table_open(predictions, options, &table, err);
    if (status == LS_OK) write_table(&out, &table, ls_predictions_rows(predictions));
    ls_arena_release(&table.arena);
    ls_float_mode_leave(&callers);
    (void)uselocale(callers_locale);
    freelocale(plain);
    if (guarded) *guarded = out.guarded;
    return status;
}
