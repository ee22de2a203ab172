#include "score/shapley.h"

enum { MOST_WAITING = 512 };

/* A point of a path and of its mirror, which lies between two columns' steps. */
typedef struct stop {
    size_t before, after;
} stop;

typedef struct ls_shapley_lane {
    const ls_shapley *all;
    ls_scoring_plan *front, *tail;
    ls_front_rows rows;          /* the one to explain, and then the mixed ones */
    size_t *logits;              /* by explained output: the one that it follows in this row */
    size_t *steps;               /* by feed: those that it has taken on this path */
    char *states[LS_DIRECTIONS]; /* the tail's records, where the path has got to */

    stop *stops; /* those that wait for the tail, each with a record in each direction */
    char *waiting;
    float *results;
    size_t stop_count, most_stops;

    /* The paths' ends count apart, or the order of the sums would depend on `most_stops`. */
    double *inner, *ends;
} lane;

static size_t output_width(const ls_shapley *self)
{
    return self->split.part_width + self->split.sum_width + self->logit_count;
}

static ls_front_rows row_at(const ls_shapley *self, ls_front_rows rows, size_t index)
{
    return (ls_front_rows){rows.records + index * self->layout.record_size,
                           rows.outputs + index * output_width(self)};
}

static const float *logits_of(const ls_shapley *self, ls_front_rows row)
{
    return row.outputs + self->split.part_width + self->split.sum_width;
}

static ls_front_rows make_rows(ls_shapley *self, size_t count)
{
    return (ls_front_rows){ls_arena_alloc(&self->arena, count, self->layout.record_size),
                           LS_NEW(&self->arena, float, count *output_width(self))};
}

typedef struct keeping {
    const ls_network *network;
    float *next;
} keeping;

static ls_status keep_outputs(void *context, const ls_batch *batch, ls_error *err)
{
    (void)err;
    keeping *to = context;
    for (size_t row = 0; row < batch->row_count; row++)
        for (size_t i = 0; i < to->network->output_count; i++) {
            const size_t width = to->network->outputs[i]->columns;
            memcpy(to->next, (const float *)batch->outputs[i] + row * width, width * sizeof(float));
            to->next += width;
        }
    return LS_OK;
}

/* Writes each row's outputs end to end. */
static ls_status run(ls_scoring_plan *plan, ls_row_window rows, float *outputs, ls_error *err)
{
    keeping to = {.network = &plan->network};
    to.next = outputs;
    for (size_t left = rows.rows; left > 0; left -= rows.rows) {
        rows.rows = ls_min(left, plan->window_rows);
        LS_TRY(ls_scoring_plan_run(plan, rows, keep_outputs, &to, err));
        rows.records += rows.rows * rows.layout->record_size;
    }
    return LS_OK;
}

/* Setting up. */

static ls_status list_outputs(ls_shapley *self, const ls_heads *heads, ls_error *err)
{
    self->logit_count = self->split.tail.outputs[0]->columns;
    self->heads = LS_NEW(&self->arena, ls_range, heads->count);
    LS_TRY(ls_arena_check(&self->arena, err));
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        const size_t count = head->task == LS_CUSTOM           ? self->logit_count
                             : head->task == LS_MULTILABEL     ? head->logits.count
                             : ls_task_has_classes(head->task) ? 1
                                                               : head->label_width;
        self->heads[i] = (ls_range){self->output_count, count};
        self->output_count += count;
    }
    return LS_OK;
}

static ls_status lay_out_tail(ls_shapley *self, ls_error *err)
{
    const ls_split_network *split = &self->split;
    LS_TRY(ls_split_lay_out_tail(split, &self->tail_layout, err));
    self->tail_offsets = LS_NEW(&self->arena, size_t, self->layout.feed_count);
    LS_TRY(ls_arena_check(&self->arena, err));
    for (size_t feed = 0; feed < self->layout.feed_count; feed++)
        self->tail_offsets[feed] = SIZE_MAX;
    for (size_t i = 0; i < split->id_count; i++)
        self->tail_offsets[split->id_feeds[i]] = self->tail_layout.offsets[split->sum_count + i];
    return LS_OK;
}

static ls_status encode_background(ls_shapley *self, const ls_features *features, ls_error *err)
{
    self->background = make_rows(self, LS_PATHS);
    LS_TRY(ls_arena_check(&self->arena, err));
    LS_TRY(ls_make_background(features, &self->table, err));
    ls_status status = ls_chunk_bind(&self->table, (ls_bind_request){features}, &self->bound, err);
    if (status == LS_OK)
        status = ls_bound_chunk_encode(&self->bound, &self->layout, (ls_range){0, LS_PATHS},
                                       self->background.records, err);
    if (status == LS_BAD_DATA)
        ls_error_prefix(err, "--explain found no typical values that this model takes");
    return status;
}

ls_status ls_shapley_open(ls_scorer scorer, ls_examples layout, size_t most_lanes, ls_shapley *self,
                          ls_error *err)
{
    const ls_spec *spec = scorer.spec;
    *self = (ls_shapley){.layout = layout,
                         .front = {scorer, LS_PREDICT, &self->split.front},
                         .tail = {scorer, LS_PREDICT, &self->split.tail},
                         .lane_count = scorer.cache ? most_lanes : 1};
    self->lanes = LS_NEW(&self->arena, lane, self->lane_count);
    LS_TRY(ls_column_paths_draw(&spec->features, &self->arena, &self->paths, err));
    LS_TRY(ls_network_split(spec, LS_PREDICT, &self->layout, &self->split, err));
    LS_TRY(ls_split_fetch_matrices(&self->split, scorer, err));
    LS_TRY(list_outputs(self, &spec->heads, err));
    LS_TRY(lay_out_tail(self, err));
    LS_TRY(encode_background(self, &spec->features, err));
    LS_TRY(ls_shapley_prepare(self, 1, err));
    return run(self->lanes->front,
               (ls_row_window){&self->layout, self->background.records, LS_PATHS},
               self->background.outputs, err);
}

static ls_status prepare_lane(ls_shapley *self, lane *own, ls_error *err)
{
    ls_arena *arena = &self->arena;
    const size_t state_size = self->tail_layout.record_size;
    own->all = self;
    LS_TRY(ls_scoring_plan_fit(&self->front, &self->layout, &own->front, err));
    /* A model that reads no column has no steps to take. */
    if (state_size > 0)
        LS_TRY(ls_scoring_plan_fit(&self->tail, &self->tail_layout, &own->tail, err));
    own->most_stops = own->tail ? ls_min(own->tail->window_rows / LS_DIRECTIONS, MOST_WAITING) : 1;
    own->rows = make_rows(self, 1 + ls_mixed_count(&self->paths));
    own->logits = LS_NEW(arena, size_t, self->output_count);
    own->steps = LS_NEW(arena, size_t, self->layout.feed_count);
    for (size_t i = 0; i < LS_DIRECTIONS; i++)
        own->states[i] = LS_NEW(arena, char, state_size + 1);
    own->stops = LS_NEW(arena, stop, own->most_stops);
    own->waiting = ls_arena_alloc(arena, own->most_stops * LS_DIRECTIONS, state_size + 1);
    own->results = LS_NEW(arena, float, own->most_stops * self->logit_count * LS_DIRECTIONS);
    own->inner = LS_NEW(arena, double, ls_shapley_width(self));
    own->ends = LS_NEW(arena, double, ls_shapley_width(self));
    return ls_arena_check(arena, err);
}

ls_status ls_shapley_prepare(ls_shapley *self, size_t lanes, ls_error *err)
{
    while (self->ready_lanes < ls_min(lanes, self->lane_count))
        LS_TRY(prepare_lane(self, &self->lanes[self->ready_lanes++], err));
    return LS_OK;
}

void ls_shapley_release(ls_shapley *self)
{
    for (size_t i = 0; i < self->ready_lanes; i++) {
        ls_scoring_plan_give_back(&self->front, self->lanes[i].front);
        ls_scoring_plan_give_back(&self->tail, self->lanes[i].tail);
    }
    ls_bound_chunk_release(&self->bound);
    ls_table_release(&self->table);
    ls_split_network_release(&self->split);
    ls_examples_release(&self->layout);
    ls_examples_release(&self->tail_layout);
    ls_arena_release(&self->arena);
    *self = (ls_shapley){0};
}

/* One row. */

/* Adds how far the first logits lie above the second to a column's totals. */
static void credit(const lane *own, double *totals, size_t column, const float *high,
                   const float *low)
{
    const size_t stride = 1 + own->all->paths.column_count;
    for (size_t i = 0; i < own->all->output_count; i++)
        totals[i * stride + 1 + column] +=
            (double)high[own->logits[i]] - (double)low[own->logits[i]];
}

/* A stop ends one column's step and begins the next's; in the mirror, it counts the other way. */
static ls_status score_stops(lane *own, ls_error *err)
{
    const ls_shapley *all = own->all;
    const size_t count = own->stop_count;
    own->stop_count = 0;
    LS_TRY(run(own->tail, (ls_row_window){&all->tail_layout, own->waiting, count * LS_DIRECTIONS},
               own->results, err));
    for (size_t i = 0; i < count; i++) {
        const float *path = own->results + i * LS_DIRECTIONS * all->logit_count,
                    *mirror = path + all->logit_count;
        credit(own, own->inner, own->stops[i].before, path, mirror);
        credit(own, own->inner, own->stops[i].after, mirror, path);
    }
    return LS_OK;
}

static ls_status add_stop(lane *own, stop between, ls_error *err)
{
    const size_t size = own->all->tail_layout.record_size;
    for (size_t i = 0; i < LS_DIRECTIONS; i++)
        memcpy(own->waiting + (own->stop_count * LS_DIRECTIONS + i) * size, own->states[i], size);
    own->stops[own->stop_count++] = between;
    return own->stop_count == own->most_stops ? score_stops(own, err) : LS_OK;
}

/* The row that has a feed as it is after so many of its steps. */
static ls_front_rows row_after(const lane *own, size_t path, ls_direction direction, size_t feed,
                               size_t steps)
{
    const ls_shapley *all = own->all;
    if (steps > 0 && steps < all->paths.steps[feed])
        return row_at(all, own->rows, 1 + ls_mixed_index(path, direction, steps));
    return (steps > 0) == (direction == LS_TO_ROW) ? own->rows : row_at(all, all->background, path);
}

/* Whether the column's step would change anything that the network reads. */
static bool differs(const lane *own, size_t path, size_t column)
{
    const ls_shapley *all = own->all;
    const ls_features *features = all->paths.features;
    for (size_t i = all->paths.first_feeds[column]; i < all->paths.first_feeds[column + 1]; i++) {
        const size_t feed = all->paths.feeds[i], offset = all->layout.offsets[feed];
        const ls_transform *ids = features->transforms[feed].weighed;
        const size_t owner = ids ? ls_feed_of(features, ids) : feed;
        if (!ls_split_has_terms(&all->split, owner) && all->tail_offsets[owner] == SIZE_MAX)
            continue;
        for (ls_direction way = 0; way < LS_DIRECTIONS; way++)
            if (memcmp(row_after(own, path, way, feed, own->steps[feed]).records + offset,
                       row_after(own, path, way, feed, own->steps[feed] + 1).records + offset,
                       all->layout.widths[feed] * sizeof(float)) != 0)
                return true;
    }
    return false;
}

static void copy_ids(const ls_shapley *self, size_t feed, ls_front_rows from, char *state)
{
    if (self->tail_offsets[feed] != SIZE_MAX)
        memcpy(state + self->tail_offsets[feed], from.records + self->layout.offsets[feed],
               self->layout.widths[feed] * sizeof(int32_t));
}

static void take_step(lane *own, size_t path, size_t column, bool changes)
{
    const ls_shapley *all = own->all;
    for (size_t i = all->paths.first_feeds[column]; i < all->paths.first_feeds[column + 1]; i++) {
        const size_t feed = all->paths.feeds[i], steps = own->steps[feed]++;
        for (ls_direction way = 0; changes && way < LS_DIRECTIONS; way++) {
            const ls_front_rows now = row_after(own, path, way, feed, steps + 1);
            ls_split_change_sums(&all->split, feed, now.outputs,
                                 row_after(own, path, way, feed, steps).outputs,
                                 (float *)(void *)own->states[way]);
            copy_ids(all, feed, now, own->states[way]);
        }
    }
}

static void start_from(const ls_shapley *self, ls_front_rows row, char *state)
{
    const ls_split_network *split = &self->split;
    memcpy(state, row.outputs + split->part_width, split->sum_width * sizeof(float));
    for (size_t i = 0; i < split->id_count; i++)
        copy_ids(self, split->id_feeds[i], row, state);
}

/* Its ends have the whole network's logits, so the steps add up to exactly their difference. */
static ls_status walk(lane *own, size_t path, ls_error *err)
{
    const ls_shapley *all = own->all;
    const ls_front_rows typical = row_at(all, all->background, path);
    const float *high = logits_of(all, own->rows), *low = logits_of(all, typical);
    start_from(all, typical, own->states[LS_TO_ROW]);
    start_from(all, own->rows, own->states[LS_TO_BACKGROUND]);
    memset(own->steps, 0, all->layout.feed_count * sizeof *own->steps);
    size_t last = SIZE_MAX;
    for (size_t place = 0; place < all->paths.column_count; place++) {
        const size_t column = all->paths.orders[path * all->paths.column_count + place];
        const bool changes = differs(own, path, column);
        if (changes && last == SIZE_MAX) credit(own, own->ends, column, high, low);
        if (changes && last != SIZE_MAX) LS_TRY(add_stop(own, (stop){last, column}, err));
        if (changes) last = column;
        take_step(own, path, column, changes);
    }
    if (last != SIZE_MAX) credit(own, own->ends, last, high, low);
    return LS_OK;
}

static ls_status run_front(const lane *own, ls_shapley_row row, ls_error *err)
{
    const ls_shapley *all = own->all;
    const size_t count = 1 + ls_mixed_count(&all->paths), size = all->layout.record_size;
    for (size_t i = 0; i < count; i++)
        memcpy(own->rows.records + i * size, row.record, size);
    LS_TRY(ls_encode_mixed(&all->paths, (ls_path_ends){&all->bound, row.chunk, row.row},
                           &all->layout, own->rows.records + size, err));
    return run(own->front, (ls_row_window){&all->layout, own->rows.records, count},
               own->rows.outputs, err);
}

static void choose_logits(const lane *own, const ls_heads *heads)
{
    const float *logits = logits_of(own->all, own->rows);
    for (size_t i = 0; i < heads->count; i++) {
        const ls_range outputs = own->all->heads[i], of_head = heads->list[i].logits;
        const size_t first = heads->list[i].task == LS_MULTICLASS
                                 ? ls_most_likely_class(logits + of_head.first, of_head.count)
                                 : 0;
        for (size_t n = 0; n < outputs.count; n++)
            own->logits[outputs.first + n] = of_head.first + first + n;
    }
}

/* They are rounded as the predictions are, so that every form of output has the same numbers. */
static void write_output(const lane *own, const ls_head *head, size_t output, double *out)
{
    const ls_shapley *all = own->all;
    const size_t width = 1 + all->paths.column_count, first = output * width;
    const double scale = head->task == LS_REGRESSION ? head->deviation : 1,
                 offset = head->task == LS_REGRESSION || head->task == LS_POISSON ? head->mean : 0;
    double sum = 0;
    for (size_t path = 0; path < LS_PATHS; path++)
        sum += (double)logits_of(all, row_at(all, all->background, path))[own->logits[output]];
    const double baseline = sum / LS_PATHS * scale + offset;
    out[first] = ls_head_needs_doubles(head) ? baseline : (double)(float)baseline;
    for (size_t i = first + 1; i < first + width; i++)
        out[i] = (double)(float)((own->inner[i] + own->ends[i]) * scale / LS_PATHS / LS_DIRECTIONS);
}

ls_status ls_shapley_explain(const ls_shapley *self, size_t lane_number, ls_shapley_row row,
                             double *out, ls_error *err)
{
    lane *own = &self->lanes[lane_number];
    const ls_heads *heads = &self->front.scorer.spec->heads;
    LS_TRY(run_front(own, row, err));
    choose_logits(own, heads);
    memset(own->inner, 0, ls_shapley_width(self) * sizeof(double));
    memset(own->ends, 0, ls_shapley_width(self) * sizeof(double));
    for (size_t path = 0; path < LS_PATHS; path++)
        LS_TRY(walk(own, path, err));
    if (own->stop_count > 0) LS_TRY(score_stops(own, err));
    for (size_t i = 0; i < heads->count; i++)
        for (size_t n = 0; n < self->heads[i].count; n++)
            write_output(own, &heads->list[i], self->heads[i].first + n, out);
    return LS_OK;
}
