#include "api/scoring.h"

/* A row of a few bytes may ask for thousands of classes' scores. */
static size_t most_rows(const call *self)
{
    const signature *takes = &self->exchange->model->takes;
    size_t width = 1;
    for (size_t i = 0; i < takes->output_count; i++)
        width += takes->outputs[i].width;
    const size_t fitting = BATCH_MOST_CELLS / width + 1, allowed = self->service->options->max_rows;
    return fitting < allowed ? fitting : allowed;
}

ls_predictions *score_request(const call *self, row_reader *read, const void *request)
{
    servable *model = self->exchange->model;
    ls_predictions *scores = NULL;
    batch rows;
    if (batch_begin(&rows, &model->takes, most_rows(self), self->why) && read(&rows, request))
        scores = servable_score(model, &rows);
    batch_release(&rows);
    self->exchange->rows = ls_predictions_rows(scores);
    return scores;
}
