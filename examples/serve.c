/* Loads a model once, and scores one row for each line of standard input. A line has NAME=VALUE
 * for each column, with tabs between them. Any thread could call answer() on the same model.
 * usage: serve MODEL */
#include <lockstep/lockstep.h>
#include <stdio.h>
#include <string.h>

/* Numbers may come as text too. A mistake here is reported by the call that takes the row. */
static ls_data *make_row(char *line)
{
    ls_data *row = ls_data_create();
    for (char *name = strtok(line, "\t\n"); name; name = strtok(NULL, "\t\n")) {
        char *equals = strchr(name, '=');
        const char *value = equals ? equals + 1 : NULL;
        if (equals) *equals = '\0';
        ls_data_add_text(row, name, &value, 1, 1);
    }
    return row;
}

static void answer(const ls_model *model, const ls_data *row)
{
    ls_error err;
    ls_predictions *predictions = NULL;
    if (ls_model_predict(model, row, &predictions, &err) != LS_OK) {
        (void)printf("error: %s\n", err.message);
        return;
    }
    const size_t count = ls_predictions_value_count(predictions);
    const char *class_name = ls_predictions_class(predictions, 0);
    if (class_name) (void)printf("%s\t", class_name);
    for (size_t i = 0; i < count; i++)
        (void)printf("%.9g%c", (double)ls_predictions_values(predictions, 0)[i],
                     i + 1 < count ? '\t' : '\n');
    ls_predictions_destroy(predictions);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        (void)fprintf(stderr, "usage: %s MODEL\n", argv[0]);
        return 2;
    }
    ls_error err;
    ls_model *model = NULL;
    if (ls_model_load(argv[1], NULL, &model, &err) != LS_OK) {
        (void)fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    static char line[1 << 16];
    while (fgets(line, sizeof line, stdin)) {
        ls_data *row = make_row(line);
        answer(model, row);
        ls_data_destroy(row);
        (void)fflush(stdout);
    }
    ls_model_destroy(model);
    return 0;
}
