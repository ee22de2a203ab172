#include "score/metrics/areas.h"
#include "support/testing.h"

typedef struct ranked_row {
    float score;
    bool positive;
    double weight;
} ranked_row;

static ls_areas areas_of(const ranked_row *rows, size_t count, bool weighted)
{
    uint64_t *keys = scratch_memory(count, sizeof *keys);
    double *weights = scratch_memory(count, sizeof *weights);
    for (size_t i = 0; i < count; i++) {
        keys[i] =
            rows[i].weight == 0 ? LS_UNRANKED : ls_rank_key(rows[i].score, rows[i].positive, i);
        weights[i] = rows[i].weight;
    }
    return ls_areas_under_curves(keys, count, weighted ? weights : NULL, (ls_cut_visitor){0});
}

/* Both areas from their definitions, pair by pair. */
static ls_areas by_definition(const ranked_row *rows, size_t count)
{
    double wins = 0, pairs = 0, precisions = 0, positives = 0;
    for (const ranked_row *a = rows; a < rows + count; a++) {
        if (!a->positive || a->weight == 0) continue;
        double above[2] = {0, 0};
        for (const ranked_row *b = rows; b < rows + count; b++) {
            if (b->score >= a->score) above[b->positive] += b->weight;
            if (b->positive) continue;
            pairs += a->weight * b->weight;
            wins += a->weight * b->weight *
                    (a->score > b->score    ? 1
                     : a->score == b->score ? 0.5
                                            : 0);
        }
        precisions += a->weight * above[1] / (above[0] + above[1]);
        positives += a->weight;
    }
    return (ls_areas){wins / pairs, precisions / positives};
}

/* Half the scores tie in long runs, among them 0 and -0, and the others are spread widely. */
TEST(areas_are_exact_with_ties_and_weights_in_any_order)
{
    enum { COUNT = 3000 };
    dice from = {1, 0};
    static ranked_row rows[COUNT], reversed[COUNT];
    for (int weighted = 0; weighted < 2; weighted++) {
        for (size_t i = 0; i < COUNT; i++) {
            const float score =
                (i % 2 ? (float)roll(&from, 5) : 4 * roll_float(&from)) * (i % 3 ? 1.0F : -1.0F);
            const double weight = weighted ? 1.1 + (double)roll_float(&from) : 1;
            rows[i] = reversed[COUNT - 1 - i] =
                (ranked_row){score, 6 * roll_float(&from) < score, i % 29 ? weight : 0};
        }
        const ls_areas wanted = by_definition(rows, COUNT), got = areas_of(rows, COUNT, weighted);
        CLOSE(got.roc, wanted.roc, 1e-12);
        CLOSE(got.precision_recall, wanted.precision_recall, 1e-12);
        const ls_areas again = areas_of(reversed, COUNT, weighted);
        assert_true(again.roc == got.roc && again.precision_recall == got.precision_recall);
    }
}

TEST(an_area_without_both_classes_is_undefined)
{
    ranked_row rows[] = {{1, false, 1}, {2, false, 1}};
    const ls_areas areas = areas_of(rows, 2, false);
    assert_true(isnan(areas.roc) && isnan(areas.precision_recall));
}

RUN_TESTS(CASE(areas_are_exact_with_ties_and_weights_in_any_order),
          CASE(an_area_without_both_classes_is_undefined))
