#include "print.h"

ls_status run_bench(const arguments *args, ls_error *err)
{
    ls_report *report = NULL;
    ls_status status = ls_bench_run(args->operands.words[0], args->settings, &report, err);
    if (status == LS_OK && has(args, OPTION_JSON)) {
        status = print_json(report, NULL, NULL, err);
    } else if (status == LS_OK) {
        const double speed = ls_report_number(report, "gflops");
        const double peak = ls_report_number(report, "peak_gflops");
        (void)printf(
            "%s: %s examples/s (best of %.0f passes; median %s)\n"
            "%.1f GFLOP/s, %.0f%% of the %.1f that these cores can do (%s, threads: %.0f)\n",
            args->operands.words[0], grouped(ls_report_number(report, "examples_per_second")).text,
            ls_report_number(report, "passes"),
            grouped(ls_report_number(report, "median_examples_per_second")).text, speed,
            100 * speed / peak, peak, ls_report_text(report, "isa"),
            ls_report_number(report, "threads"));
    }
    ls_report_destroy(report);
    return status;
}
