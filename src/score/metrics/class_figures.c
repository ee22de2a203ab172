#include "score/metrics/class_figures.h"

#include <stdlib.h>

#include "base/math/exact_sum.h"
#include "score/metrics/areas.h"

/* Of equals, the earlier stays. */
static void keep_if_large(ls_largest_cells *largest, ls_confusion_cell cell)
{
    size_t place = largest->count;
    for (; place > 0 && largest->list[place - 1].weight < cell.weight; place--)
        if (place < LS_MOST_LISTED) largest->list[place] = largest->list[place - 1];
    if (place < LS_MOST_LISTED) largest->list[place] = cell;
    largest->count = ls_min(largest->count + 1, LS_MOST_LISTED);
}

void ls_class_figures_add(ls_class_figures *figures, ls_confusion_cell cell)
{
    if (cell.weight == 0) return;
    const bool right = cell.actual == cell.predicted;
    figures->totals[cell.actual].actual += cell.weight;
    figures->totals[cell.predicted].predicted += cell.weight;
    if (right) figures->totals[cell.actual].correct = cell.weight;
    keep_if_large(right ? &figures->right : &figures->wrong, cell);
}

/* The keys are those of the rows that were given one class. */
static void count_column(ls_class_figures *figures, uint64_t *keys, size_t count,
                         const ls_labels *labels)
{
    const size_t predicted = *keys >> 32;
    for (size_t i = 0; i < count; i++) {
        const size_t row = keys[i] & INT32_MAX;
        keys[i] = ls_class_key((size_t)labels->values[row], row);
    }
    (void)ls_sort_keys(keys, count);
    for (size_t first = 0, length = 0; first < count; first += length) {
        const size_t actual = keys[first] >> 32;
        double weight[2] = {0, 0};
        length = ls_count_ties(keys + first, count - first);
        ls_weigh_ties(keys + first, length, labels->weights, weight);
        ls_class_figures_add(figures, (ls_confusion_cell){actual, predicted, weight[0]});
    }
}

void ls_class_figures_count(ls_class_figures *figures, uint64_t *keys, size_t rows,
                            const ls_labels *labels)
{
    const size_t count = ls_sort_keys(keys, rows);
    for (size_t first = 0, length = 0; first < count; first += length) {
        length = ls_count_ties(keys + first, count - first);
        count_column(figures, keys + first, length, labels);
    }
}

void ls_class_figures_count_labels(ls_class_figures *figures, const uint64_t *keys, size_t rows,
                                   const double *weights)
{
    const size_t width = figures->head->label_width;
    for (size_t label = 0; label < width; label++) {
        ls_exact_sum actual = {0}, predicted = {0}, correct = {0};
        for (size_t row = 0; row < rows; row++) {
            const uint64_t key = keys[row * width + label];
            if (key == LS_UNRANKED) continue;
            const bool has = ls_is_positive_key(key), called = ls_score_of_key(key) > 0;
            const double weight = weights ? weights[row] : 1;
            if (has) ls_exact_sum_add(&actual, weight);
            if (called) ls_exact_sum_add(&predicted, weight);
            if (has && called) ls_exact_sum_add(&correct, weight);
        }
        figures->totals[label] =
            (ls_class_totals){ls_exact_sum_value(&actual), ls_exact_sum_value(&predicted),
                              ls_exact_sum_value(&correct)};
    }
}

static bool occurs(ls_class_totals totals)
{
    return totals.actual > 0 || totals.predicted > 0;
}

double ls_macro_f1(const ls_class_figures *figures)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < ls_dictionary_size(&figures->head->classes); i++) {
        sum += ls_f1(figures->totals[i]);
        count += occurs(figures->totals[i]);
    }
    return sum / count;
}

static int compare_places(const void *first, const void *second)
{
    const ls_confusion_cell *a = first, *b = second;
    if (a->actual != b->actual) return a->actual < b->actual ? -1 : 1;
    return (a->predicted > b->predicted) - (a->predicted < b->predicted);
}

static const char *name_of(const ls_class_figures *figures, size_t number)
{
    return ls_dictionary_at(&figures->head->classes, number).bytes;
}

json_t *ls_per_class_report(const ls_class_figures *figures)
{
    ls_largest_cells commonest = {0};
    for (size_t i = 0; i < ls_dictionary_size(&figures->head->classes); i++)
        if (occurs(figures->totals[i]))
            keep_if_large(&commonest, (ls_confusion_cell){i, i, figures->totals[i].actual});
    qsort(commonest.list, commonest.count, sizeof *commonest.list, compare_places);
    json_t *list = json_array();
    for (size_t i = 0; i < commonest.count; i++) {
        const size_t number = commonest.list[i].actual;
        const ls_class_totals own = figures->totals[number];
        list = ls_json_push(
            list,
            json_pack("{ss so so so so}", "class", name_of(figures, number), "support",
                      ls_json_number(own.actual), "precision",
                      ls_json_number(own.correct > 0 ? own.correct / own.predicted : 0), "recall",
                      ls_json_number(own.correct > 0 ? own.correct / own.actual : 0), "f1",
                      ls_json_number(ls_f1(own))));
    }
    return list;
}

json_t *ls_confusion_report(const ls_class_figures *figures)
{
    ls_confusion_cell cells[2 * LS_MOST_LISTED];
    const size_t count = figures->right.count + figures->wrong.count;
    memcpy(cells, figures->right.list, figures->right.count * sizeof *cells);
    memcpy(cells + figures->right.count, figures->wrong.list, figures->wrong.count * sizeof *cells);
    qsort(cells, count, sizeof *cells, compare_places);
    json_t *list = json_array();
    for (const ls_confusion_cell *cell = cells; cell < cells + count; cell++)
        list = ls_json_push(list, json_pack("{ss ss so}", "actual", name_of(figures, cell->actual),
                                            "predicted", name_of(figures, cell->predicted), "count",
                                            ls_json_number(cell->weight)));
    return list;
}
