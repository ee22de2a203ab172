#include "job/job.h"

#include <stdlib.h>

void ls_job_destroy(const ls_job *job)
{
    if (!job) return;
    json_decref(job->data.targets);
    json_decref(job->values);
    json_decref(job->stated);
    free((void *)(uintptr_t)job); // NOLINT(performance-no-int-to-ptr)
}

json_t *ls_job_values(const ls_job *job)
{
    json_t *values = json_object();
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (ls_job_value(job, each) && (each->defines_job || each->gives_length))
            values = ls_json_put(values, each->name, json_incref(ls_job_value(job, each)));
    return values;
}

json_t *ls_job_given_names(const ls_job *job)
{
    json_t *names = json_array();
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (each->defines_job && ls_job_stated(job, each))
            names = ls_json_push(names, json_string(each->name));
    return names;
}

json_t *ls_job_shared_values(const ls_job *job)
{
    json_t *values = json_object();
    for (const ls_setting *each = ls_all_settings; each->name; each++) {
        json_t *value = ls_job_origin(job, each) != LS_FROM_RULE ? ls_job_value(job, each) : NULL;
        if (!value || !(each->defines_job || each->shared)) continue;
        ls_error key; /* as messages spell it */
        ls_error_set(&key, LS_OK, "--%s", each->name);
        values = ls_json_put(values, key.message, json_incref(value));
    }
    return values;
}

char *ls_job_spell_value(const json_t *value)
{
    for (size_t digits = 15; digits <= 17; digits++) {
        char *spelled = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        json_t *again = spelled ? json_loads(spelled, JSON_DECODE_ANY, NULL) : NULL;
        const bool exact = json_equal(again, value);
        json_decref(again);
        if (exact) return spelled;
        free(spelled);
    }
    return NULL;
}
