#include "models/servable.h"

#include "base/options.h"

servable *servable_retain(servable *self)
{
    self->references++;
    return self;
}

static void destroy(servable *self)
{
    signature_release(&self->takes);
    ls_model_destroy(self->model);
    free((void *)self->cells);
    free(self->name);
    free(self->digest);
    free(self);
}

void servable_release(servable *self)
{
    if (self && --self->references == 0) destroy(self);
}

static void count_cells(servable *self, const ls_predictions *scores)
{
    self->rows += ls_predictions_rows(scores);
    for (size_t input = 0; input < self->takes.input_count; input++) {
        for (int kind = 0; kind < CELL_COUNT_KINDS; kind++) {
            const size_t count = ls_predictions_count_cells(scores, input, (ls_cell_count)kind);
            if (count > 0) self->cells[input][kind] += count;
        }
    }
}

static void refuse_for(const ls_error *err, refusal *why)
{
    /* Any other message is about the model's file, whose path is none of a client's business. */
    if (err->status == LS_BAD_DATA || err->status == LS_DIVERGED ||
        err->status == LS_INVALID_ARGUMENT)
        (void)REFUSE(why, "%s", err->message);
    else if (err->status == LS_OUT_OF_MEMORY)
        (void)REFUSE_MEMORY(why);
    else
        (void)REFUSE_AS(why, STATUS_FAULT,
                        "the model's file can no longer be read; replace it by a rename");
}

ls_predictions *servable_score(servable *self, batch *rows)
{
    ls_data *data = NULL;
    ls_predictions *scores = NULL;
    ls_error err;
    if (batch_finish(rows, &data) && ls_model_predict(self->model, data, &scores, &err) != LS_OK)
        refuse_for(&err, rows->why);
    ls_data_destroy(data);
    if (scores) count_cells(self, scores);
    return scores;
}

static bool fill_examples(batch *to, size_t rows)
{
    for (size_t i = 0; i < to->takes->input_count; i++) {
        batch_column *column = &to->columns[i];
        const size_t width = column->input->width > 0 ? column->input->width : 1;
        for (size_t cell = 1; cell <= rows * width; cell++)
            if (!batch_put_text(to, column, span_of(column->input->example)) ||
                (cell % width == 0 && !batch_end_row(to, column)))
                return false;
    }
    return true;
}

/* The rows are made up, so it is no fault of the model if it refuses them. */
static ls_status warm(const servable *self, size_t rows, ls_error *err)
{
    refusal why;
    batch examples;
    ls_data *data = NULL;
    ls_predictions *scores = NULL;
    ls_status status = LS_OK;
    if (batch_begin(&examples, &self->takes, rows, &why) && fill_examples(&examples, rows) &&
        batch_finish(&examples, &data))
        status = ls_model_predict(self->model, data, &scores, err);
    ls_predictions_destroy(scores);
    ls_data_destroy(data);
    batch_release(&examples);
    return status == LS_BAD_DATA ? LS_OK : status;
}

/* Requests run side by side, so each needs one thread, and no part in a cluster. */
static ls_status open_model(const char *path, ls_model **out, ls_error *err)
{
    ls_settings *settings = ls_settings_create();
    if (!settings) return FAIL_MEMORY(err);
    ls_settings_set_int(settings, "threads", 1);
    ls_settings_set(settings, "strategy", "default");
    const ls_status status = ls_model_load(path, settings, out, err);
    ls_settings_destroy(settings);
    return status;
}

static ls_status describe(servable *self, const source *from, ls_error *err)
{
    ls_report *facts = NULL;
    ls_status status = signature_read(self->model, &self->takes, err);
    if (status == LS_OK) status = ls_model_inspect(self->model, &facts, err);
    if (status != LS_OK) return status;
    self->name = strdup(from->name);
    self->version = from->version;
    self->stamp = from->stamp;
    self->digest = strdup(ls_report_text(facts, "weights_digest"));
    self->step = (uint64_t)fmax(ls_report_number(facts, "step"), 0);
    self->cells = calloc(self->takes.input_count + 1, sizeof *self->cells);
    ls_report_destroy(facts);
    return self->name && self->digest && self->cells ? LS_OK : FAIL_MEMORY(err);
}

ls_status servable_load(const source *from, servable **out, ls_error *err)
{
    enum { MANY_ROWS = 256 };
    *out = NULL;
    if (!is_model_name(span_of(from->name)))
        return FAIL_AS(err, LS_INVALID_ARGUMENT,
                       "a model's name takes " MODEL_NAME_RULE "; rename %s", from->path);
    servable *self = calloc(1, sizeof *self);
    if (!self) return FAIL_MEMORY(err);
    self->references = 1;
    ls_status status = open_model(from->path, &self->model, err);
    if (status == LS_OK) status = describe(self, from, err);
    if (status == LS_OK) status = warm(self, 1, err);
    if (status == LS_OK) status = warm(self, MANY_ROWS, err);
    if (status == LS_OK)
        *out = self;
    else
        destroy(self);
    return status;
}
