#include "score/explaining.h"

/* A thread's share of a stretch is short, so that progress is told and a call can be cancelled. */
enum { ROWS_PER_THREAD = 8, VALUES_PER_SHARE = 4096, BYTES_PER_SHARE = 1 << 20 };

ls_status ls_explaining_start_threads(ls_shared_pool *shared, size_t rows, ls_error *err)
{
    return ls_shared_pool_start(shared, rows > 0 ? ls_ceil_div(rows, ROWS_PER_THREAD) : SIZE_MAX,
                                err);
}

static bool have_same_widths(const ls_examples *a, const ls_examples *b)
{
    return a->feed_count == b->feed_count &&
           memcmp(a->widths, b->widths, a->feed_count * sizeof *a->widths) == 0;
}

ls_status ls_explaining_begin(ls_explaining *self, const ls_scoring *scoring, const ls_table *chunk,
                              const ls_bound_chunk *bound, ls_error *err)
{
    const ls_scorer scorer = scoring->request.scorer;
    self->chunk = chunk;
    self->bound = bound;
    self->pool = scoring->shared->pool;
    self->stretch = (ls_range){0};
    ls_examples layout;
    const ls_status status = ls_lay_out_mixed(&scorer.spec->features, bound, &layout, err);
    if (status != LS_OK || have_same_widths(&layout, &self->shapley.layout)) {
        ls_examples_release(&layout);
        return status;
    }
    ls_shapley_release(&self->shapley);
    return ls_shapley_open(scorer, layout, ls_threads_of(self->pool), &self->shapley, err);
}

static ls_status explain_rows(void *context, size_t lane, ls_error *err)
{
    ls_explaining *self = context;
    const ls_shapley *shapley = &self->shapley;
    for (size_t i = 0; (i = self->next++) < self->stretch.count;) {
        const ls_shapley_row row = {.chunk = self->bound,
                                    .row = self->stretch.first + i,
                                    .record = (const char *)self->records.data +
                                              i * shapley->layout.record_size};
        LS_TRY(ls_shapley_explain(
            shapley, lane, row, (double *)self->values.data + i * ls_shapley_width(shapley), err));
    }
    return LS_OK;
}

static ls_status check_finite(const ls_explaining *self, ls_error *err)
{
    const size_t width = ls_shapley_width(&self->shapley);
    const double *values = self->values.data;
    for (size_t i = 0; i < self->stretch.count * width; i++)
        if (!isfinite(values[i]))
            return ls_fail(err, LS_DIVERGED,
                           "row %zu (from 0) cannot be explained, as the model's output is not "
                           "finite for it, or with typical values in place of some of its own",
                           self->chunk->first_row + self->stretch.first + i / width);
    return LS_OK;
}

ls_status ls_explaining_advance(ls_explaining *self, ls_error *err)
{
    ls_shapley *shapley = &self->shapley;
    const size_t width = ls_shapley_width(shapley), size = shapley->layout.record_size,
                 share = ls_max(ls_min(VALUES_PER_SHARE / width, BYTES_PER_SHARE / size), 1),
                 first = self->stretch.first + self->stretch.count,
                 count = ls_min(share * shapley->lane_count, self->chunk->rows - first),
                 lanes = ls_min(shapley->lane_count, count);
    self->stretch = (ls_range){first, count};
    self->next = 0;
    if (!ls_buffer_reserve(&self->records, count * size) ||
        !ls_buffer_reserve(&self->values, count * width * sizeof(double)))
        return ls_fail_memory(err);
    LS_TRY(ls_bound_chunk_encode(self->bound, &shapley->layout, self->stretch, self->records.data,
                                 err));
    LS_TRY(ls_shapley_prepare(shapley, lanes, err));
    LS_TRY(
        ls_pool_for(lanes > 1 ? self->pool : NULL, (ls_range){0, lanes}, explain_rows, self, err));
    return check_finite(self, err);
}

void ls_explaining_release(ls_explaining *self)
{
    ls_shapley_release(&self->shapley);
    ls_buffer_release(&self->records);
    ls_buffer_release(&self->values);
}
