/* The front of the network runs on a stretch of rows as they are, and again with every feed
 * shuffled. The tail then runs once for each column, on sums in which only that column's terms have
 * changed. A cross has several keys, so it takes one such variant of the rows for each. */
#include "score/shuffled_losses.h"

#include <pthread.h>

#include "base/math/exact_sum.h"
#include "base/math/permutation.h"
#include "data/encode/bound_chunk.h"
#include "data/encode/lookahead.h"
#include "score/scoring.h"
#include "score/split_network.h"

enum { STRETCH_BYTES = 8 << 20, FEWEST_ROWS = 48 };

/* A feed that reads a column, and the variant in which it reads it shuffled. */
typedef struct reader {
    size_t feed, variant;
    struct reader *next;
} reader;

/* A column to shuffle. The first has no readers, and takes away the plain loss. */
typedef struct trial {
    size_t key;
    reader *readers;
    ls_exact_sum loss;
} trial;

/* The table's rows, in variant 0 as they are. */
typedef struct variant {
    const struct shuffling *all;
    ls_bound_chunk bound;
    ls_shuffle *shuffles; /* by feed */
    float *parts;         /* of the stretch */
} variant;

typedef struct shuffling {
    ls_scoring_threads threads;
    const ls_spec *spec;
    ls_table *table;
    ls_lookahead ahead;
    ls_labels *labels;
    double *factors; /* by head, for the loss of a row of weight 1 */
    uint32_t *order;

    trial *trials;
    size_t trial_count;
    pthread_mutex_t lock; /* for their losses */
    variant *variants;
    size_t variant_count;

    ls_split_network split;
    ls_network parts_only;
    ls_examples layout, tail_layout;
    ls_scoring fronts[2], tail; /* the second front is for the shuffled variants */
    size_t most_rows;
    ls_range stretch;
    float *sums; /* of the stretch */
    ls_arena arena;
} shuffling;

static size_t key_count(const ls_transform *transform)
{
    return transform->children ? transform->child_count : 1;
}

static const ls_transform *key_at(const ls_transform *transform, size_t index)
{
    return transform->children  ? &transform->children[index]
           : transform->weighed ? transform->weighed
                                : transform;
}

static size_t count_variants(const ls_features *features)
{
    size_t most = 0;
    for (size_t i = 0; i < features->transform_count; i++)
        most = ls_max(most, key_count(&features->transforms[i]));
    return 1 + most;
}

static ls_status list_trials(shuffling *in, ls_error *err)
{
    const ls_features *features = &in->spec->features;
    const size_t keys = ls_dictionary_size(&features->keys);
    in->variant_count = count_variants(features);
    in->variants = LS_NEW(&in->arena, variant, in->variant_count);
    in->order = LS_NEW(&in->arena, uint32_t, in->table->rows);
    in->trials = LS_NEW(&in->arena, trial, keys + 1);
    reader **readers = LS_NEW(&in->arena, reader *, keys);
    LS_TRY(ls_arena_check(&in->arena, err));
    for (size_t i = 0; i < in->variant_count; i++)
        in->variants[i] = (variant){
            .all = in, .shuffles = LS_NEW(&in->arena, ls_shuffle, features->transform_count)};
    LS_TRY(ls_arena_check(&in->arena, err));
    for (size_t feed = 0; feed < features->transform_count; feed++) {
        const ls_transform *transform = &features->transforms[feed];
        for (size_t i = 0; i < key_count(transform); i++) {
            const ls_transform *key = key_at(transform, i);
            in->variants[1 + i].shuffles[feed] = (ls_shuffle){key->key, in->order};
            reader **list = &readers[key->key_number];
            if (transform->weighed || (*list && (*list)->feed == feed)) continue;
            reader *own = LS_NEW(&in->arena, reader, 1);
            if (!own) return ls_fail_memory(err);
            *own = (reader){.feed = feed, .variant = 1 + i, .next = *list};
            *list = own;
        }
    }
    in->trial_count = 1;
    for (size_t key = 0; key < keys; key++)
        if (readers[key]) in->trials[in->trial_count++] = (trial){key, readers[key]};
    return LS_OK;
}

static ls_status bind_variant(const shuffling *in, variant *own, ls_error *err)
{
    ls_bound_chunk_release(&own->bound);
    const ls_bind_request how = {.features = &in->spec->features,
                                 .date_orders = in->ahead.date_orders,
                                 .shuffles = own->shuffles,
                                 .pool = in->threads.shared.pool};
    return ls_chunk_bind(in->table, how, &own->bound, err);
}

/* A shuffle may bring a cross's longest lists together. */
static ls_status lay_out(shuffling *in, ls_error *err)
{
    const ls_bound_chunk *plain = &in->variants->bound;
    ls_extent *extents = LS_NEW(&in->arena, ls_extent, plain->count);
    LS_TRY(ls_arena_check(&in->arena, err));
    for (size_t feed = 0; feed < plain->count; feed++) {
        const ls_bound_transform *bound = &plain->transforms[feed];
        size_t *width = &extents[feed].width;
        for (size_t i = 0; i < bound->transform->child_count; i++)
            *width = ls_min(ls_max(*width, 1) * bound->children[i].width, LS_LONGEST_CROSS);
    }
    ls_bound_chunk_measure(plain, extents);
    return ls_examples_lay_out(ls_spec_recipe(in->spec), extents, &in->layout, err);
}

static double weight_at(const shuffling *in, size_t head, size_t row)
{
    const ls_labels *labels = &in->labels[head];
    const ls_head *own = &in->spec->heads.list[head];
    const bool unknown = ls_task_has_classes(own->task) &&
                         labels->values[row * own->label_width] == LS_UNKNOWN_CLASS;
    return unknown ? 0 : labels->weights ? labels->weights[row] : 1;
}

/* So that the sum over the rows and the rounds is the metric `loss`. */
static ls_status weigh_heads(shuffling *in, size_t rounds, ls_error *err)
{
    const ls_heads *heads = &in->spec->heads;
    in->labels = LS_NEW(&in->arena, ls_labels, heads->count);
    in->factors = LS_NEW(&in->arena, double, heads->count);
    LS_TRY(ls_arena_check(&in->arena, err));
    LS_TRY(ls_labels_read(heads, in->table, LS_TO_SCORE, in->labels, err));
    bool any = false;
    for (size_t i = 0; i < heads->count; i++) {
        const ls_head *head = &heads->list[i];
        double total = 0;
        for (size_t row = 0; row < in->table->rows; row++)
            total += weight_at(in, i, row);
        const bool in_units = head->task == LS_REGRESSION && !in->split.front.losses;
        const double scale = heads->count > 1 ? (double)head->share
                             : in_units       ? ls_head_loss_scale(head)
                                              : 1;
        in->factors[i] = total > 0 ? scale / (total * (double)rounds) : 0;
        any |= total > 0;
    }
    if (any) return LS_OK;
    return ls_fail_table(in->table, err, LS_BAD_DATA,
                         ": none of the %zu rows to shuffle has a known label and a weight",
                         in->table->rows);
}

static ls_status make_room(shuffling *in, ls_error *err)
{
    const ls_split_network *split = &in->split;
    const size_t row_size =
        (in->variant_count * split->part_width + split->sum_width + 1) * sizeof(float);
    const size_t stretches =
        ls_ceil_div(in->table->rows, ls_max(STRETCH_BYTES / row_size, FEWEST_ROWS));
    in->most_rows = ls_ceil_div(in->table->rows, stretches);
    in->sums = LS_NEW(&in->arena, float, in->most_rows * split->sum_width);
    for (size_t i = 0; i < in->variant_count; i++)
        in->variants[i].parts = LS_NEW(&in->arena, float, in->most_rows * split->part_width);
    LS_TRY(ls_arena_check(&in->arena, err));
    return ls_split_lay_out_tail(split, &in->tail_layout, err);
}

static ls_status prepare(shuffling *in, size_t rounds, ls_error *err)
{
    const ls_chunks chunks = ls_chunks_of(in->table, in->table->missing);
    LS_TRY(ls_lookahead_add_all(&in->ahead, &chunks, err));
    LS_TRY(list_trials(in, err));
    LS_TRY(ls_scoring_start_threads(&in->tail, in->trial_count * in->table->rows, err));
    LS_TRY(bind_variant(in, in->variants, err));
    LS_TRY(lay_out(in, err));
    LS_TRY(ls_network_split(in->spec, LS_EVALUATE, &in->layout, &in->split, err));
    in->parts_only = in->split.front;
    in->parts_only.output_count = LS_PARTS + 1;
    LS_TRY(weigh_heads(in, rounds, err));
    LS_TRY(ls_split_fetch_matrices(&in->split, in->threads.scorer, err));
    return make_room(in, err);
}

static ls_status encode_variant(void *context, ls_range rows, char *records, ls_error *err)
{
    const variant *own = context;
    rows.first += own->all->stretch.first;
    return ls_bound_chunk_encode(&own->bound, &own->all->layout, rows, records, err);
}

static ls_status keep_front(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const variant *own = context;
    float *const places[] = {[LS_PARTS] = own->parts, [LS_SUMS] = own->all->sums};
    for (size_t i = 0; i < LS_COUNT(places) && i < block->network->output_count; i++) {
        const size_t width = block->network->outputs[i]->columns;
        memcpy(places[i] + block->rows.first * width, block->outputs[i],
               block->rows.count * width * sizeof(float));
    }
    return LS_OK;
}

/* These rows are among the stretch's. */
static ls_status fill_trial(const shuffling *in, const trial *own, ls_range rows, char *records,
                            ls_error *err)
{
    const ls_split_network *split = &in->split;
    const ls_examples *layout = &in->tail_layout;
    for (size_t i = 0, row = rows.first; i < rows.count; i++, row++) {
        char *record = records + i * layout->record_size;
        memcpy(record, in->sums + row * split->sum_width, split->sum_width * sizeof(float));
        for (const reader *by = own->readers; by; by = by->next)
            ls_split_change_sums(
                split, by->feed, in->variants[by->variant].parts + row * split->part_width,
                in->variants->parts + row * split->part_width, (float *)(void *)record);
        ls_labels_write(&in->spec->heads, in->labels, in->stretch.first + row,
                        layout->offsets + split->sum_count + split->id_count, record);
    }
    rows.first += in->stretch.first;
    for (size_t i = 0; i < split->id_count; i++) {
        const reader *by = own->readers;
        while (by && by->feed != split->id_feeds[i])
            by = by->next;
        const ls_feed_place to = {.first = records + layout->offsets[split->sum_count + i],
                                  .stride = layout->record_size,
                                  .width = layout->widths[split->sum_count + i]};
        const ls_bound_chunk *bound = &in->variants[by ? by->variant : 0].bound;
        LS_TRY(ls_encode_feed(&bound->transforms[split->id_feeds[i]], &rows, to, err));
    }
    return LS_OK;
}

/* The tail's rows are the stretch's, once for each trial. This takes those of one off `*left`. */
static trial *take_trial(const shuffling *in, ls_range *left, ls_range *rows)
{
    trial *own = &in->trials[left->first / in->stretch.count];
    rows->first = left->first % in->stretch.count;
    rows->count = ls_min(left->count, in->stretch.count - rows->first);
    *left = (ls_range){left->first + rows->count, left->count - rows->count};
    return own;
}

static ls_status fill_tail(void *context, ls_range left, char *records, ls_error *err)
{
    const shuffling *in = context;
    for (ls_range rows; left.count > 0; records += rows.count * in->tail_layout.record_size) {
        const trial *own = take_trial(in, &left, &rows);
        LS_TRY(fill_trial(in, own, rows, records, err));
    }
    return LS_OK;
}

static ls_status add_losses(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    shuffling *in = context;
    const float *losses = block->outputs[0];
    for (ls_range left = block->rows, rows; left.count > 0;) {
        trial *own = take_trial(in, &left, &rows);
        const double sign = own == in->trials ? -1 : 1;
        ls_exact_sum sum = {0};
        for (size_t row = rows.first; row < rows.first + rows.count; row++)
            for (size_t head = 0; head < in->spec->heads.count; head++, losses++) {
                const double weight = weight_at(in, head, in->stretch.first + row);
                if (weight > 0)
                    ls_exact_sum_add(&sum, sign * in->factors[head] * weight * (double)*losses);
            }
        (void)pthread_mutex_lock(&in->lock);
        ls_exact_sum_merge(&own->loss, sum);
        (void)pthread_mutex_unlock(&in->lock);
    }
    return LS_OK;
}

static ls_status run_all(ls_scoring *scoring, ls_row_source source, ls_score_taker taker,
                         ls_error *err)
{
    LS_TRY(ls_scoring_prepare(scoring, source.examples, err));
    taker.context = source.context;
    return ls_scoring_run(scoring, source, (ls_range){0, source.examples->rows}, taker, err);
}

static ls_status run_stretch(shuffling *in, ls_error *err)
{
    in->layout.rows = in->stretch.count;
    in->tail_layout.rows = in->trial_count * in->stretch.count;
    for (size_t i = 0; in->split.sum_count > 0 && i < in->variant_count; i++)
        LS_TRY(run_all(&in->fronts[i > 0],
                       (ls_row_source){&in->layout, encode_variant, &in->variants[i]},
                       (ls_score_taker){keep_front}, err));
    return run_all(&in->tail, (ls_row_source){&in->tail_layout, fill_tail, in},
                   (ls_score_taker){add_losses}, err);
}

static ls_status run_round(shuffling *in, size_t round, ls_error *err)
{
    const size_t rows = in->table->rows;
    const ls_permutation permutation =
        ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 0), round, rows);
    for (size_t row = 0; row < rows; row++)
        in->order[row] = (uint32_t)ls_permutation_at(&permutation, row);
    for (size_t i = 1; i < in->variant_count; i++)
        LS_TRY(bind_variant(in, &in->variants[i], err));
    for (size_t first = 0; first < rows; first += in->most_rows) {
        in->stretch = (ls_range){first, ls_min(in->most_rows, rows - first)};
        LS_TRY(run_stretch(in, err));
    }
    return LS_OK;
}

static void release(shuffling *in)
{
    for (size_t i = 0; i < LS_COUNT(in->fronts); i++)
        ls_scoring_release(&in->fronts[i]);
    ls_scoring_release(&in->tail);
    ls_scoring_threads_release(&in->threads);
    for (size_t i = 0; in->variants && i < in->variant_count; i++)
        ls_bound_chunk_release(&in->variants[i].bound);
    ls_examples_release(&in->layout);
    ls_examples_release(&in->tail_layout);
    ls_split_network_release(&in->split);
    ls_lookahead_release(&in->ahead);
    ls_arena_release(&in->arena);
}

/* The rows that the plans count are not the caller's. */
static bool hear_without_counts(void *context, ls_stage stage, uint64_t rows, uint64_t total)
{
    (void)stage, (void)rows, (void)total;
    const ls_progress_hook *callers = context;
    return ls_tell_progress(*callers, LS_STAGE_ANALYSING, 0, 0, NULL) == LS_OK;
}

ls_status ls_measure_shuffles(ls_scorer scorer, ls_table *table, size_t rounds, double *rises,
                              bool *shuffled, ls_error *err)
{
    ls_progress_hook callers = scorer.progress;
    scorer.progress = (ls_progress_hook){.hear = hear_without_counts, .context = &callers};
    shuffling in = {.spec = scorer.spec,
                    .table = table,
                    .ahead = {&scorer.spec->features, &scorer.spec->job->data},
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    ls_status status = ls_scoring_threads_open(scorer, 0, &in.threads, err);
    in.fronts[0] = ls_scoring_of(&in.threads, LS_EVALUATE, &in.split.front, 0);
    in.fronts[1] = ls_scoring_of(&in.threads, LS_EVALUATE, &in.parts_only, 0);
    in.tail = ls_scoring_of(&in.threads, LS_EVALUATE, &in.split.tail, 0);
    if (status == LS_OK) status = prepare(&in, rounds, err);
    for (size_t round = 0; status == LS_OK && round < rounds; round++)
        status = run_round(&in, round, err);
    for (size_t i = 1; status == LS_OK && i < in.trial_count; i++) {
        ls_exact_sum_merge(&in.trials[i].loss, in.trials->loss);
        rises[in.trials[i].key] = ls_exact_sum_value(&in.trials[i].loss);
        shuffled[in.trials[i].key] = true;
    }
    release(&in);
    return status;
}

ls_status ls_cost_of_shuffles(const ls_spec *spec, double *out, ls_error *err)
{
    enum { COST_OF_A_SUM = 96, COST_OF_A_TRIAL = 4000 };
    ls_split_network split;
    const ls_status status = ls_network_split(spec, LS_EVALUATE, NULL, &split, err);
    const double trials = (double)ls_dictionary_size(&spec->features.keys) + 1,
                 each = split.tail_cost + COST_OF_A_SUM * (double)split.sum_width + COST_OF_A_TRIAL;
    *out = ((double)count_variants(&spec->features) * split.front_cost + trials * each) /
           (split.front_cost + split.tail_cost + COST_OF_A_TRIAL);
    ls_split_network_release(&split);
    return status;
}
