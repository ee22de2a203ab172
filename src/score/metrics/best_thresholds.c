#include "score/metrics/best_thresholds.h"

#include "base/math/functions.h"
#include "score/metrics/class_figures.h"

ls_threshold_search ls_threshold_search_begin(double positives, double negatives,
                                              ls_error_costs costs)
{
    const ls_cut nobody = {INFINITY, INFINITY};
    return (ls_threshold_search){positives, negatives, costs, nobody, nobody};
}

static double f1_at(const ls_threshold_search *search, const ls_cut *cut)
{
    return ls_f1(
        (ls_class_totals){search->positives, cut->positives + cut->negatives, cut->positives});
}

double ls_cost_of_calls(const ls_threshold_search *search, double positives, double negatives)
{
    const double missed = fmax(search->positives - positives, 0);
    return (search->costs.false_positive * negatives + search->costs.false_negative * missed) /
           (search->positives + search->negatives);
}

static double cost_at(const ls_threshold_search *search, const ls_cut *cut)
{
    return ls_cost_of_calls(search, cut->positives, cut->negatives);
}

void ls_threshold_search_try(void *context, const ls_cut *cut)
{
    ls_threshold_search *search = context;
    const bool better = f1_at(search, cut) > f1_at(search, &search->for_f1),
               cheaper = search->costs.false_positive > 0 &&
                         cost_at(search, cut) < cost_at(search, &search->for_cost);
    /* No threshold parts two logits that have one probability. */
    if ((!better && !cheaper) || ls_sigmoid(cut->score) <= ls_sigmoid(cut->next)) return;
    if (better) search->for_f1 = *cut;
    if (cheaper) search->for_cost = *cut;
}

/* A short decimal between the probabilities on either side, for people to read and to type. */
static double threshold_at(const ls_cut *cut)
{
    enum { MOST_DECIMALS = 22 }; /* so that the scale is exact */
    const float high = ls_sigmoid(cut->score), low = ls_sigmoid(cut->next);
    double scale = 1;
    for (int decimals = 1; decimals <= MOST_DECIMALS; decimals++) {
        scale *= 10;
        const double rounded = round(((double)low + (double)high) / 2 * scale) / scale;
        if ((float)rounded > low && (float)rounded < high) return rounded;
    }
    return (double)low;
}

static json_t *describe(const ls_threshold_search *search, const ls_cut *cut)
{
    const double found = cut->positives;
    json_t *figures =
        json_pack("{so so so so}", "threshold", ls_json_number(threshold_at(cut)), "precision",
                  ls_json_number(found > 0 ? found / (found + cut->negatives) : 0), "recall",
                  ls_json_number(found > 0 ? fmin(found / search->positives, 1) : 0), "f1",
                  ls_json_number(f1_at(search, cut)));
    if (search->costs.false_positive == 0) return figures;
    return ls_json_put(figures, "cost", ls_json_number(cost_at(search, cut)));
}

json_t *ls_threshold_search_report(const ls_threshold_search *search)
{
    json_t *best = json_pack("{so}", "f1", describe(search, &search->for_f1));
    if (search->costs.false_positive == 0) return best;
    return ls_json_put(best, "cost", describe(search, &search->for_cost));
}
