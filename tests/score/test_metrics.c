#include "score/score.h"
#include "support/testing.h"

/* Both areas from their definitions, pair by pair. */
static ls_areas by_definition(const ls_ranked_row *rows, size_t count)
{
    double wins = 0, pairs = 0, precisions = 0, positives = 0;
    for (const ls_ranked_row *a = rows; a < rows + count; a++) {
        if (!a->positive) continue;
        double above[2] = {0, 0};
        for (const ls_ranked_row *b = rows; b < rows + count; b++) {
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

TEST(areas_are_exact_with_ties_and_weights_in_any_order)
{
    enum { COUNT = 300 };
    dice from = {1, 0};
    ls_ranked_row rows[COUNT], reversed[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        const size_t score = roll(&from, 40);
        const bool positive = roll(&from, 60) < score;
        rows[i] = reversed[COUNT - 1 - i] =
            (ls_ranked_row){(float)score, positive, 1.1 + (double)roll_float(&from)};
    }
    const ls_areas wanted = by_definition(rows, COUNT), got = ls_areas_under_curves(rows, COUNT);
    CLOSE(got.roc, wanted.roc, 1e-13);
    CLOSE(got.precision_recall, wanted.precision_recall, 1e-13);
    const ls_areas again = ls_areas_under_curves(reversed, COUNT);
    assert_true(again.roc == got.roc && again.precision_recall == got.precision_recall);
}

TEST(an_area_without_both_classes_is_undefined)
{
    ls_ranked_row rows[] = {{1, false, 1}, {2, false, 1}};
    const ls_areas areas = ls_areas_under_curves(rows, 2);
    assert_true(isnan(areas.roc) && isnan(areas.precision_recall));
}

RUN_TESTS(CASE(areas_are_exact_with_ties_and_weights_in_any_order),
          CASE(an_area_without_both_classes_is_undefined))
