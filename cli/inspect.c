#include <string.h>

#include "print.h"

static void print_keys(const ls_report *column)
{
    const ls_report *keys = ls_report_get(column, "keys");
    if (!keys) print_text(stdout, ls_report_text(column, "key"), 24);
    for (size_t i = 0; i < ls_report_count(keys); i++) {
        const ls_report *each = ls_report_at(keys, i);
        const char *key = ls_report_text(each, ls_report_get(each, "key") ? "key" : NULL);
        if (i > 0) (void)fputs(" × ", stdout);
        print_text(stdout, key ? key : "a cross", 0);
    }
}

/* `outer` is the column itself, or one that wraps it. */
static void print_feature(const ls_report *outer, const ls_report *column)
{
    const ls_report *weighed = ls_report_get(column, "of"), *source = weighed ? weighed : column;
    (void)fputs("  ", stdout);
    print_keys(source);
    (void)printf(" %s", ls_report_text(source, "type"));
    const size_t words = ls_report_count(ls_report_get(source, "vocabulary"));
    if (words > 0 || ls_report_get(source, "num_buckets"))
        (void)printf(
            " of %s",
            grouped(words > 0 ? (double)words : ls_report_number(source, "num_buckets")).text);
    if (ls_report_get(source, "separator")) (void)fputs(", in lists", stdout);
    if (ls_report_get(source, "last_items"))
        (void)printf(", the last %.0f", ls_report_number(source, "last_items"));
    if (ls_report_get(source, "split"))
        (void)printf(", by its %s", ls_report_text(source, "split"));
    if (ls_report_get(source, "normalizer")) (void)fputs(", normalized", stdout);
    if (ls_report_get(source, "mean"))
        (void)printf(", mean %s", rounded(ls_report_number(source, "mean")).text);
    if (ls_report_get(source, "deviation"))
        (void)printf(", divided by %s", rounded(ls_report_number(source, "deviation")).text);
    if (weighed) (void)fputs(", weighted", stdout);
    if (outer != column) (void)printf(", %s", ls_report_text(outer, "type"));
    if (ls_report_get(outer, "dimension"))
        (void)printf(" of width %.0f", ls_report_number(outer, "dimension"));
    if (ls_report_number(outer, "trainable") == 0) (void)fputs(", frozen", stdout);
    (void)puts("");
}

static void print_tower(const char *title, const ls_report *columns)
{
    if (columns) (void)puts(title);
    for (size_t i = 0; i < ls_report_count(columns); i++) {
        const ls_report *column = ls_report_at(columns, i), *inner = ls_report_get(column, "of");
        const char *type = ls_report_text(column, "type");
        if (ls_report_number(column, "fold") > 1) continue;
        if (strcmp(type, "shared_embedding") != 0)
            print_feature(column, inner && strcmp(type, "weighted") != 0 ? inner : column);
        else
            for (size_t n = 0; n < ls_report_count(inner); n++)
                print_feature(column, ls_report_at(inner, n));
    }
}

static void print_model(const ls_report *report)
{
    (void)printf("Model: %s\nTask: ", ls_report_text(report, "model"));
    print_heads(stdout, ls_report_get(report, "heads"));
    (void)printf("\nStep: %s\nWeights digest: %s\n", grouped(ls_report_number(report, "step")).text,
                 ls_report_text(report, "weights_digest"));
    print_tower("Columns:", ls_report_get(report, "dnn_columns"));
    print_tower("Linear columns:", ls_report_get(report, "linear_columns"));
    (void)puts("Variables:");
    const ls_report *variables = ls_report_get(report, "variables");
    for (size_t i = 0; i < ls_report_count(variables); i++) {
        char shape[48];
        (void)ls_report_json(ls_report_get(ls_report_at(variables, i), "shape"), shape,
                             sizeof shape);
        (void)printf("  %-14s ", shape);
        print_text(stdout, ls_report_text(ls_report_at(variables, i), "name"), 0);
        (void)puts("");
    }
}

static void print_data(const ls_report *report)
{
    const ls_report *columns = ls_report_get(report, "columns");
    (void)printf("Rows: %s\n", grouped(ls_report_number(report, "rows")).text);
    if (ls_report_get(report, "skipped_rows")) {
        (void)printf("Skipped: %s, such as this: ",
                     grouped(ls_report_number(report, "skipped_rows")).text);
        print_text(stdout, ls_report_text(report, "first_skipped"), 0);
        (void)puts("");
    }
    print_cache(stdout, ls_report_get(report, "cache"));
    (void)puts("Columns:");
    print_columns_with_values(stdout, columns, ls_report_number(report, "rows"));
}

ls_status run_inspect(const arguments *args, ls_error *err)
{
    const bool of_model = args->operands.count == 1 && ls_is_model(args->operands.words[0]);
    ls_model *model = NULL;
    ls_data *data = NULL;
    ls_report *report = NULL;
    /* Alone, whatever cluster the environment describes. */
    ls_settings_set(args->settings, "strategy", "default");
    if (of_model) leave_tables_in_file(args);
    ls_status status = of_model
                           ? ls_model_load(args->operands.words[0], args->settings, &model, err)
                           : open_data(args, args->operands, args->own[OPTION_LABELS], &data, err);
    if (status == LS_OK)
        status = of_model ? ls_model_inspect(model, &report, err)
                          : ls_data_inspect(data, args->settings, &report, err);
    if (status == LS_OK && has(args, OPTION_JSON))
        status = print_json(report, err);
    else if (status == LS_OK)
        (of_model ? print_model : print_data)(report);
    ls_report_destroy(report);
    ls_data_destroy(data);
    ls_model_destroy(model);
    return status;
}
