#ifndef LOCKSTEP_BENCH_H
#define LOCKSTEP_BENCH_H

#include "lockstep/report.h"
#include "lockstep/settings.h"

/* Times the real training loop on generated rows, between probes of the cores' peak speed. The
 * workloads are "census", "fashion", "clicks" and "wide". Reads `seconds` and the placement. */
LS_API ls_status ls_bench_run(const char *workload, const ls_settings *settings, ls_report **out,
                              ls_error *err);

#endif
