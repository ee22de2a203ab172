/* The benchmark's models, and generated rows for them. */
#ifndef LS_BENCH_WORKLOADS_H
#define LS_BENCH_WORKLOADS_H

#include "base/json.h"
#include "lockstep/data.h"

enum { LS_WORKLOAD_BATCHES = 32 };

/* Adds the workload's rows to `data`, and gives the settings that it imposes. */
ls_status ls_workload_prepare(const char *name, ls_data *data, json_t **imposed, ls_error *err);

#endif
