/* The benchmark's models, and generated rows for them. */
#ifndef LS_BENCH_WORKLOADS_H
#define LS_BENCH_WORKLOADS_H

#include "lockstep/data.h"

enum { LS_WORKLOAD_BATCHES = 32 };

/* Adds the workload's model to `settings`, and its rows to `data`. */
ls_status ls_workload_prepare(const char *name, ls_settings *settings, ls_data *data,
                              ls_error *err);

#endif
