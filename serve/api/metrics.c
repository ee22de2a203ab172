#include "api/metrics.h"

#include <inttypes.h>

#include "api/routes.h"

static const double bounds[] = {0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                0.025,   0.05,   0.1,     0.25,   0.5,   1,      2.5,   10};

/* The requests of one route to one model, with one status. It outlasts the model's versions. */
typedef struct series {
    char *model;
    const char *route;
    http_status status;
    uint64_t buckets[COUNT(bounds) + 1];
    double seconds;
} series;

static series *series_at(const metrics *self, size_t index)
{
    return index < self->series.size / sizeof(series) ? (series *)(void *)self->series.bytes + index
                                                      : NULL;
}

static series *find_series(metrics *self, const char *model, const char *label, http_status status)
{
    size_t index = 0;
    for (series *each = NULL; (each = series_at(self, index)); index++)
        if (each->status == status && strcmp(each->route, label) == 0 &&
            strcmp(each->model, model) == 0)
            return each;
    if (!buffer_reserve(&self->series, sizeof(series))) return NULL;
    series *made = (series *)(void *)self->series.bytes + index;
    *made = (series){strdup(model), label, status};
    if (made->model) self->series.size += sizeof *made;
    return series_at(self, index);
}

void metrics_count(metrics *self, const exchange *done, double seconds)
{
    series *own = find_series(self, done->model ? done->model->name : "",
                              done->route ? done->route->label : "", done->status);
    if (!own) return;
    size_t bucket = 0;
    while (bucket < COUNT(bounds) && seconds > bounds[bucket])
        bucket++;
    own->buckets[bucket]++;
    own->seconds += seconds;
}

void metrics_release(metrics *self)
{
    for (size_t i = 0; series_at(self, i); i++)
        free(series_at(self, i)->model);
    buffer_release(&self->series);
}

static void put_heading(buffer *to, const char *name, const char *type, const char *help)
{
    put_format(to, "# HELP lockstep_%s %s\n# TYPE lockstep_%s %s\n", name, help, name, type);
}

static void put_single(buffer *to, const char *name, const char *type, const char *help,
                       uint64_t value)
{
    put_heading(to, name, type, help);
    put_format(to, "lockstep_%s %" PRIu64 "\n", name, value);
}

/* These two leave the labels open. */
static void begin_duration(buffer *to, const char *part, const series *each)
{
    put_format(to, "lockstep_request_duration_seconds_%s{model=\"%s\",route=\"%s\",code=\"%d\"",
               part, each->model, each->route, (int)each->status);
}

static void begin_sample(buffer *to, const char *name, const servable *model)
{
    put_format(to, "lockstep_%s{model=\"%s\",version=\"%" PRIu64 "\"", name, model->name,
               model->version);
}

static void put_histogram(buffer *to, const series *each)
{
    uint64_t count = 0;
    for (size_t i = 0; i <= COUNT(bounds); i++) {
        char bound[LS_NUMBER_ROOM] = "+Inf";
        if (i < COUNT(bounds)) (void)ls_double_to_text(bounds[i], bound);
        count += each->buckets[i];
        begin_duration(to, "bucket", each);
        put_format(to, ",le=\"%s\"} %" PRIu64 "\n", bound, count);
    }
    begin_duration(to, "sum", each);
    put_format(to, "} %.6f\n", each->seconds);
    begin_duration(to, "count", each);
    put_format(to, "} %" PRIu64 "\n", count);
}

static void put_label(buffer *to, const char *name, const char *value)
{
    put_format(to, ",%s=\"", name);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"' || *value == '\n') put(to, "\\");
        put_bytes(to, *value == '\n' ? "n" : value, 1);
    }
    put(to, "\"");
}

static void put_models(buffer *to, const lineup *all)
{
    put_heading(to, "model_step", "gauge", "The training step of each version that is served.");
    for (size_t i = 0; i < all->count; i++) {
        begin_sample(to, "model_step", all->list[i]);
        put_label(to, "weights_digest", all->list[i]->digest);
        put_format(to, "} %" PRIu64 "\n", all->list[i]->step);
    }
    put_heading(to, "rows_total", "counter", "Rows scored.");
    for (size_t i = 0; i < all->count; i++) {
        begin_sample(to, "rows_total", all->list[i]);
        put_format(to, "} %" PRIu64 "\n", (uint64_t)all->list[i]->rows);
    }
}

static void put_drift(buffer *to, const lineup *all, ls_cell_count kind, const char *name,
                      const char *help)
{
    put_heading(to, name, "counter", help);
    for (size_t i = 0; i < all->count; i++) {
        const servable *model = all->list[i];
        for (size_t input = 0; input < model->takes.input_count; input++) {
            begin_sample(to, name, model);
            put_label(to, "column", model->takes.inputs[input].name.bytes);
            put_format(to, "} %" PRIu64 "\n", (uint64_t)model->cells[input][kind]);
        }
    }
}

static void put_missing_shares(buffer *to, const lineup *all)
{
    static const char name[] = "column_training_missing_ratio";
    put_heading(to, name, "gauge", "The share of training's rows that had no value.");
    for (size_t i = 0; i < all->count; i++) {
        const signature *takes = &all->list[i]->takes;
        for (size_t input = 0; input < takes->input_count; input++) {
            if (isnan(takes->inputs[input].missing_share)) continue;
            begin_sample(to, name, all->list[i]);
            put_label(to, "column", takes->inputs[input].name.bytes);
            put_format(to, "} %g\n", takes->inputs[input].missing_share);
        }
    }
}

bool metrics_show(const call *self)
{
    const metrics *counts = self->service->metrics;
    registry *models = self->service->models;
    buffer *to = self->reply;
    lineup all;
    if (!registry_list(models, &all)) return REFUSE_MEMORY(self->why);
    self->exchange->reply_type = "text/plain; version=0.0.4; charset=utf-8";
    put_heading(to, "request_duration_seconds", "histogram",
                "From a request's last byte until its reply is ready.");
    for (size_t i = 0; series_at(counts, i); i++)
        put_histogram(to, series_at(counts, i));
    put_single(to, "connections", "gauge", "Open connections.", counts->connections);
    put_single(to, "buffered_bytes", "gauge", "Of requests and replies in memory.",
               counts->buffered_bytes);
    put_single(to, "pending_requests", "gauge", "Requests that wait or are being scored.",
               counts->pending_requests);
    put_single(to, "model_loads_total", "counter", "Versions loaded.", models->loads);
    put_single(to, "model_load_failures_total", "counter", "Versions that could not be loaded.",
               models->failed_loads);
    put_models(to, &all);
    put_drift(to, &all, LS_CELLS_PRESENT, "column_values_total", "Values that were present.");
    put_drift(to, &all, LS_CELLS_MISSING, "column_missing_total", "Rows that had no value.");
    put_drift(to, &all, LS_CELLS_UNSEEN, "column_unseen_total", "Values outside the vocabulary.");
    put_drift(to, &all, LS_CELLS_OUT_OF_RANGE, "column_out_of_range_total",
              "Values outside training's range.");
    put_missing_shares(to, &all);
    lineup_release(&all);
    return true;
}
