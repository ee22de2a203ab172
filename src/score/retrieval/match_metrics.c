#include "score/retrieval/match_metrics.h"

#include <stdlib.h>

#include "base/math/exact_sum.h"
#include "base/math/portable_log.h"
#include "score/retrieval/sweep.h"

enum { WEIGHT, LOSS, RECALL_AT_10, RECALL_AT_100, NDCG_AT_10, SUM_COUNT };
static const char *const names[SUM_COUNT] = {NULL, "loss", "recall_at_10", "recall_at_100",
                                             "ndcg_at_10"};

/* A sample has about so many scores, but enough rows. It takes them in runs, which fill a sweep. */
enum { SAMPLED_SCORES = 1 << 28, LEAST_SAMPLED_ROWS = 8192, RUN = 32 };

typedef struct ranked_row {
    size_t row, above;
    float score, log_sum;
} ranked_row;

/* One thread's. */
typedef struct ranker {
    ls_sweep sweep;
    ranked_row rows[LS_SWEPT_USERS];
    ls_view log_sums;
    ls_exact_sum sums[SUM_COUNT];
    size_t count;
} ranker;

typedef struct measuring {
    const ls_encoded *dataset;
    uint32_t *item_of;   /* by row */
    uint32_t *first_row; /* by item */
    ls_item_vectors items;
    size_t stride; /* one run of rows in so many is ranked */
    ranker *rankers;
    size_t ranker_count;
    ls_arena arena;
} measuring;

typedef struct keyed_row {
    double key;
    size_t row;
} keyed_row;

static int compare_rows(const void *first, const void *second)
{
    const keyed_row *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->row > b->row) - (a->row < b->row);
}

/* In the order of their keys, so that no sum follows the order of the rows. */
static ls_status number_items(measuring *in, ls_error *err)
{
    const size_t rows = in->dataset->examples.rows;
    in->item_of = LS_NEW(&in->arena, uint32_t, rows);
    in->first_row = LS_NEW(&in->arena, uint32_t, rows);
    LS_TRY(ls_arena_check(&in->arena, err));
    keyed_row *sorted = calloc(rows, sizeof *sorted);
    if (!sorted) return ls_fail_memory(err);
    for (size_t row = 0; row < rows; row++)
        sorted[row] = (keyed_row){in->dataset->head_labels->values[row], row};
    qsort(sorted, rows, sizeof *sorted, compare_rows);
    uint32_t count = 0;
    for (size_t i = 0; i < rows; i++) {
        if (i == 0 || sorted[i].key != sorted[i - 1].key)
            in->first_row[count++] = (uint32_t)sorted[i].row;
        in->item_of[sorted[i].row] = count - 1;
    }
    free(sorted);
    return ls_item_vectors_grow(&in->items, count) ? LS_OK : ls_fail_memory(err);
}

static const float *vector_at(const ls_scored *block, ls_side side, size_t row)
{
    return ls_scored_at(block, LS_FIRST_VECTOR + side, row);
}

static ls_status keep_items(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const measuring *in = context;
    for (size_t i = 0, row = block->rows.first; i < block->rows.count; i++, row++)
        if (in->first_row[in->item_of[row]] == row)
            ls_item_vectors_set(&in->items, in->item_of[row], vector_at(block, LS_ITEM_SIDE, i));
    return LS_OK;
}

/* A row's own item counts as that row describes it. The sum so far joins the tile as one more
 * column. */
static void add_tile(const measuring *in, ranker *own)
{
    ls_sweep *sweep = &own->sweep;
    ls_block scores = sweep->scores;
    for (size_t user = 0; user < scores.rows; user++) {
        ranked_row *row = &own->rows[user];
        const size_t match = in->item_of[row->row] - sweep->first_item;
        if (match < scores.columns) {
            *ls_view_at(scores.view, user, match) = row->score;
            *ls_sweep_marks(sweep, user, match) &= ~(UINT64_C(1) << match % LS_MARKED_ITEMS);
        }
        for (size_t column = 0; column < scores.columns; column += LS_MARKED_ITEMS)
            row->above += (size_t)__builtin_popcountll(*ls_sweep_marks(sweep, user, column));
        *ls_view_at(scores.view, user, scores.columns) = row->log_sum;
    }
    scores.columns += sweep->first_item > 0;
    sweep->kernels->log_sum_exp(own->log_sums, scores);
    for (size_t user = 0; user < scores.rows; user++)
        own->rows[user].log_sum = *ls_view_at(own->log_sums, user, 0);
}

static void rank_users(const measuring *in, ranker *own)
{
    const double *weights = in->dataset->head_labels->weights;
    while (ls_sweep_next(&own->sweep))
        add_tile(in, own);
    for (const ranked_row *row = own->rows; row < own->rows + own->sweep.scores.rows; row++) {
        const size_t rank = row->above + 1;
        const double terms[SUM_COUNT] = {
            [WEIGHT] = 1,
            [LOSS] = (double)row->log_sum - (double)row->score,
            [RECALL_AT_10] = rank <= 10,
            [RECALL_AT_100] = rank <= 100,
            [NDCG_AT_10] = rank <= 10 ? M_LN2 / ls_portable_log((double)rank + 1) : 0};
        for (size_t i = 0; i < SUM_COUNT; i++)
            ls_exact_sum_add(&own->sums[i], (weights ? weights[row->row] : 1) * terms[i]);
    }
    own->count += own->sweep.scores.rows;
    ls_sweep_begin(&own->sweep);
}

/* An item with an equal score ranks ahead, or a model that says nothing would be perfect. */
static ls_status rank_block(void *context, const ls_scored *block, ls_error *err)
{
    (void)err;
    const measuring *in = context;
    ranker *own = &in->rankers[block->thread];
    for (size_t i = 0, row = block->rows.first; i < block->rows.count; i++, row++) {
        if (row / RUN % in->stride != 0) continue;
        const float *user = vector_at(block, LS_USER_SIDE, i);
        const float score =
            ls_score_of_pair(user, vector_at(block, LS_ITEM_SIDE, i), in->items.width);
        own->rows[ls_sweep_add_user(&own->sweep, user, nextafterf(score, -INFINITY))] =
            (ranked_row){.row = row, .score = score};
        if (own->sweep.scores.rows == LS_SWEPT_USERS) rank_users(in, own);
    }
    return LS_OK;
}

static ls_status make_rankers(measuring *in, size_t count, ls_error *err)
{
    in->rankers = LS_NEW(&in->arena, ranker, count);
    if (!in->rankers) return ls_fail_memory(err);
    for (; in->ranker_count < count; in->ranker_count++) {
        ranker *own = &in->rankers[in->ranker_count];
        own->log_sums = ls_view_over(LS_NEW(&in->arena, float, ls_panel_stride(LS_SWEPT_USERS)),
                                     LS_SWEPT_USERS);
        LS_TRY(ls_sweep_open(&own->sweep, &in->items, &in->arena, err));
    }
    return LS_OK;
}

static json_t *report(const measuring *in, const ls_head *head)
{
    ranker *all = in->rankers;
    for (const ranker *other = all + 1; other < all + in->ranker_count; other++) {
        for (size_t i = 0; i < SUM_COUNT; i++)
            ls_exact_sum_merge(&all->sums[i], other->sums[i]);
        all->count += other->count;
    }
    const ls_encoded *dataset = in->dataset;
    json_t *metrics = json_pack(
        "{so so* so}", "examples", ls_json_count(dataset->examples.rows + dataset->weightless_rows),
        "ranked_examples", in->stride > 1 ? ls_json_count(all->count) : NULL, "items",
        ls_json_count(in->items.count));
    for (size_t i = LOSS; i < SUM_COUNT; i++)
        metrics = ls_json_put(metrics, names[i],
                              ls_json_number(ls_exact_sum_value(&all->sums[i]) /
                                             ls_exact_sum_value(&all->sums[WEIGHT])));
    if (!head->weight) return metrics;
    return ls_json_put(metrics, "weighted", json_boolean(dataset->head_labels->weighted));
}

static ls_status measure(measuring *in, ls_scoring *scoring, ls_error *err)
{
    const ls_examples *examples = &in->dataset->examples;
    const ls_row_source source = {examples};
    const ls_range rows = {0, examples->rows};
    scoring->total = 2 * (uint64_t)rows.count;
    LS_TRY(ls_scoring_agree(scoring, examples, err));
    LS_TRY(ls_scoring_prepare(scoring, examples, err));
    in->items.width = scoring->network->outputs[LS_FIRST_VECTOR]->columns;
    LS_TRY(number_items(in, err));
    LS_TRY(ls_scoring_run(scoring, source, rows,
                          (ls_score_taker){.take = keep_items, .context = in}, err));

    if (scoring->request.scorer.may_sample)
        in->stride =
            ls_ceil_div(rows.count, ls_max(SAMPLED_SCORES / in->items.count, LEAST_SAMPLED_ROWS));
    LS_TRY(ls_scoring_prepare(scoring, examples, err));
    LS_TRY(make_rankers(in, ls_threads_of(scoring->shared->pool), err));
    LS_TRY(ls_scoring_run(scoring, source, rows,
                          (ls_score_taker){.take = rank_block, .context = in}, err));
    for (size_t i = 0; i < in->ranker_count; i++)
        rank_users(in, &in->rankers[i]);
    return LS_OK;
}

ls_status ls_measure_matches(ls_scoring *scoring, const ls_encoded *dataset, json_t **out,
                             ls_error *err)
{
    measuring in = {.dataset = dataset, .stride = 1};
    const ls_status status = measure(&in, scoring, err);
    *out = status == LS_OK ? report(&in, scoring->request.scorer.spec->heads.list) : NULL;
    ls_item_vectors_release(&in.items);
    ls_arena_release(&in.arena);
    return status;
}
