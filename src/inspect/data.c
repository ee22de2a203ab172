/* Reports how training would use each column. */
#include "base/math/float_mode.h"
#include "data/fit/fit.h"
#include "data/load/cache.h"
#include "job/resolve/resolve.h"

/* Fits the columns as a run on every row would, so that the two cannot disagree. */
static ls_status leave_out_useless(ls_schema *schema, ls_error *err)
{
    json_t *columns = NULL;
    const ls_status status = ls_fit_columns(schema, false, &columns, err);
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
    if (status == LS_OK) status = ls_report_give(describe(&schema), out, err);
    ls_schema_release(&schema);
    ls_job_destroy(job);
    ls_float_mode_leave(&callers);
    return status;
}
