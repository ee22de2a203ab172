/* Reports how training would use each column. */
#include "base/math/float_mode.h"
#include "base/os/parallel.h"
#include "data/fit/fit.h"
#include "data/io/budget.h"
#include "data/load/cache.h"
#include "inspect/values.h"
#include "job/resolve/resolve.h"

/* Fits the columns as a run on every row would, so that the two cannot disagree. */
static ls_status leave_out_useless(ls_schema *schema, ls_error *err)
{
    json_t *columns = NULL;
    const ls_status status = ls_fit_columns(schema, (ls_fit_options){0}, &columns, err);
    /* Data with no column to learn from cannot be trained on, but the report shows why. */
    const bool fitted = columns != NULL;
    json_decref(columns);
    return fitted ? LS_OK : status;
}

static json_t *describe(const ls_schema *schema)
{
    const ls_table *metadata = ls_chunks_metadata(&schema->chunks);
    json_t *report =
        json_pack("{sI so* ss* so}", "rows", (json_int_t)schema->chunks.rows, "skipped_rows",
                  metadata->skipped_rows > 0 ? ls_json_count(metadata->skipped_rows) : NULL,
                  "first_skipped", metadata->first_skipped, "columns", ls_schema_describe(schema));
    return schema->chunks.cache ? ls_json_put(report, "cache", ls_cache_describe(&schema->chunks))
                                : report;
}

typedef struct describing {
    const ls_schema *schema;
    const json_t *columns;
} describing;

static ls_status add_values(void *context, size_t index, ls_error *err)
{
    const describing *in = context;
    return ls_describe_values(in->schema, &in->schema->fields[index],
                              json_array_get(in->columns, index), err);
}

static ls_status give_report(const ls_schema *schema, ls_report **out, ls_error *err)
{
    enum { BYTES_PER_THREAD = 32 << 20 };
    json_t *report = describe(schema);
    if (!report) return ls_fail_memory(err);
    const size_t threads = schema->table.rows < schema->chunks.rows
                               ? ls_reader_threads(&schema->options->budget, BYTES_PER_THREAD)
                               : 1;
    describing in = {schema, json_object_get(report, "columns")};
    const ls_status status =
        ls_parallel_for(threads, (ls_range){0, schema->count}, add_values, &in, err);
    if (status == LS_OK) return ls_report_give(report, out, err);
    json_decref(report);
    return status;
}

ls_status ls_data_inspect(const ls_data *data, const ls_settings *settings, ls_report **out,
                          ls_error *err)
{
    if (out) *out = NULL;
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_job *job = NULL;
    ls_schema schema = {0};
    ls_status status = ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, err);
    const ls_split none = {0};
    if (status == LS_OK) status = ls_schema_read(data, &job->data, &schema, err);
    if (status == LS_OK) status = ls_schema_infer(&schema, &none, err);
    if (status == LS_OK) status = leave_out_useless(&schema, err);
    if (status == LS_OK) status = give_report(&schema, out, err);
    ls_schema_release(&schema);
    ls_job_destroy(job);
    ls_float_mode_leave(&callers);
    return status;
}
