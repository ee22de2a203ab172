/* Times one raw row through the C API: building it, scoring it and destroying both.
 * usage: bench_serve MODEL SECONDS < ROWS
 * The rows are lines of tab-separated cells. The first line names the columns, and the second says
 * "number" or "text" for each. Prints JSON: the microseconds a row of each pass, and the scores. */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_ROWS = 1000, MOST_COLUMNS = 64, LONGEST_LINE = 1024 };

typedef struct line {
    char text[LONGEST_LINE];
    const char *cells[MOST_COLUMNS];
    double numbers[MOST_COLUMNS];
    size_t count;
} line;

static line names, rows[MOST_ROWS];
static bool is_number[MOST_COLUMNS];

static bool read_line(line *to)
{
    if (!fgets(to->text, sizeof to->text, stdin)) return false;
    to->text[strcspn(to->text, "\n")] = '\0';
    for (char *rest = to->text; rest && to->count < MOST_COLUMNS; to->count++) {
        to->cells[to->count] = strsep(&rest, "\t");
        to->numbers[to->count] = strtod(to->cells[to->count], NULL);
    }
    return to->count == names.count;
}

static size_t read_rows(void)
{
    static line types;
    if (!read_line(&names) || !read_line(&types)) return 0;
    for (size_t i = 0; i < types.count; i++)
        is_number[i] = strcmp(types.cells[i], "number") == 0;
    size_t count = 0;
    while (count < MOST_ROWS && read_line(&rows[count]))
        count++;
    return count;
}

static ls_status score(const ls_model *model, const line *row, float *out, ls_error *err)
{
    ls_data *data = ls_data_create();
    for (size_t i = 0; i < names.count; i++) {
        if (is_number[i])
            ls_data_add_doubles(data, names.cells[i], &row->numbers[i], 1, 1);
        else
            ls_data_add_text(data, names.cells[i], &row->cells[i], 1, 1);
    }
    ls_predictions *predictions = NULL;
    const ls_status status = ls_model_predict(model, data, &predictions, err);
    if (status == LS_OK) *out = ls_predictions_values(predictions, 0)[0];
    ls_predictions_destroy(predictions);
    ls_data_destroy(data);
    return status;
}

static double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static ls_status measure(const ls_model *model, size_t count, double seconds, ls_error *err)
{
    static float scores[MOST_ROWS];
    const double end = now() + seconds;
    (void)printf("{\"microseconds\": [");
    for (size_t pass = 0; pass == 0 || now() < end; pass++) {
        const double start = now();
        for (size_t row = 0; row < count; row++)
            if (score(model, &rows[row], &scores[row], err) != LS_OK) return err->status;
        const double taken = now() - start;
        (void)printf("%s%.3f", pass > 0 ? ", " : "", taken / (double)count * 1e6);
    }
    (void)printf("], \"scores\": [");
    for (size_t row = 0; row < count; row++)
        (void)printf("%s%.9g", row > 0 ? ", " : "", (double)scores[row]);
    (void)printf("]}\n");
    return LS_OK;
}

int main(int argc, char **argv)
{
    const size_t count = argc == 3 ? read_rows() : 0;
    if (count == 0) {
        (void)fprintf(stderr, "usage: %s MODEL SECONDS < ROWS\n", argv[0]);
        return 2;
    }
    ls_error err;
    ls_model *model = NULL;
    ls_status status = ls_model_load(argv[1], NULL, &model, &err);
    if (status == LS_OK) status = measure(model, count, strtod(argv[2], NULL), &err);
    if (status != LS_OK) (void)fprintf(stderr, "%s\n", err.message);
    ls_model_destroy(model);
    return status != LS_OK;
}
