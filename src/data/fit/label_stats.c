#include "data/fit/label_stats.h"

#include "data/columns/targets.h"

enum {
    LARGEST_SAMPLE = 1 << 16,
    SMALLEST_SAMPLE = 1 << 11,
    MOST_CELLS = 1 << 24,
    MOST_SLOTS = 1000
};

typedef struct cut_rule {
    size_t least_leaf;
    double least_gain;
} cut_rule;

/* Smaller leaves chase outliers. The best of many cuts by chance gains about this much. */
static const cut_rule coarse_cuts = {16, 8};

/* Few rows prove few cuts. So a column that clearly matters gets cuts that they do not prove, and
 * the mean over the folds evens out those that are chance. */
static const cut_rule fine_cuts = {4, 2};
enum { FEW_ROWS = 4000, CLEAR_GAIN = 20 };

static double value_at(const ls_column *column, size_t row)
{
    if (column->type != LS_CELL_WORD) return ls_number_at(column, row) + 0.0; /* -0 is 0 */
    return ls_word_at(column, row) < 0 ? (double)NAN : ls_word_at(column, row);
}

/* Gives the count of classes, numbered as they come, or 0 if there are over `most`. */
static size_t number_classes(ls_label_stats *stats, size_t most)
{
    ls_dictionary seen = {0};
    bool few = true;
    for (size_t i = 0; few && i < stats->row_count; i++) {
        ls_point *point = &stats->rows[i];
        const int32_t slot =
            ls_dictionary_add(&seen, (ls_text){(const char *)&point->value, sizeof point->value});
        stats->arena.failed |= slot < 0;
        point->slot = (uint32_t)slot;
        few = slot >= 0 && (size_t)slot < most;
    }
    const size_t count = few ? ls_dictionary_size(&seen) : 0;
    ls_dictionary_release(&seen);
    return count;
}

static void read_labels(const ls_field *label, ls_label_stats *stats)
{
    double sum = 0, labelled = 0;
    for (size_t i = 0; i < stats->row_count; i++) {
        const double value = value_at(label->values, stats->rows[i].row);
        stats->rows[i].value = value;
        sum += isnan(value) ? 0 : value;
        labelled += !isnan(value);
    }
    const bool quantity = ls_target_is_quantity(label->target);
    const bool named =
        label->kind == LS_CATEGORICAL || (!quantity && json_object_get(label->target, "task"));
    const size_t classes =
        quantity ? 0 : number_classes(stats, named ? MOST_SLOTS : LS_FEW_CLASSES);
    stats->slot_count = classes > 0 || named ? classes : 1;
    for (ls_point *point = stats->rows; point < stats->rows + stats->row_count; point++) {
        /* A missing label says nothing. */
        point->value = isnan(point->value) ? 0 : classes > 0 ? 1 : point->value - sum / labelled;
        if (classes == 0) point->slot = 0;
    }
}

/* Adds the points to `sums`, after clearing those, and gives the sum's squared length. */
static double add_up(const ls_label_stats *stats, const ls_point *points, size_t count,
                     double *sums)
{
    double square = 0;
    memset(sums, 0, stats->slot_count * sizeof *sums);
    for (size_t i = 0; i < count; i++)
        sums[points[i].slot] += points[i].value;
    for (size_t slot = 0; slot < stats->slot_count; slot++)
        square += sums[slot] * sums[slot];
    return square;
}

/* What knowing only the mean of these points explains. */
static double explained(const ls_label_stats *stats, const ls_point *points, size_t count)
{
    return add_up(stats, points, count, stats->sums) / (double)ls_max(count, 1);
}

static double variation(const ls_label_stats *stats, const ls_point *points, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += points[i].value * points[i].value;
    return squares - explained(stats, points, count);
}

ls_status ls_label_stats_open(const ls_schema *schema, ls_label_stats *stats, ls_error *err)
{
    const ls_rows rows = schema->training;
    size_t columns = 0;
    for (size_t i = 0; i < schema->count; i++)
        columns += schema->fields[i].kind != LS_IGNORED;
    const size_t most =
        ls_min(ls_max(MOST_CELLS / ls_max(columns, 1), SMALLEST_SAMPLE), LARGEST_SAMPLE);
    *stats = (ls_label_stats){.row_count = ls_min(rows.count, most)};
    stats->rows = LS_NEW(&stats->arena, ls_point, stats->row_count);
    stats->points = LS_NEW(&stats->arena, ls_point, stats->row_count);
    stats->spare = LS_NEW(&stats->arena, ls_point, stats->row_count);
    stats->sums = LS_NEW(&stats->arena, double, 3 * (size_t)MOST_SLOTS);
    LS_TRY(ls_arena_check(&stats->arena, err));
    for (size_t i = 0; i < stats->row_count; i++)
        stats->rows[i].row =
            (uint32_t)ls_rows_at(rows, ls_draw_evenly(rows.count, stats->row_count, i));
    const ls_field *label =
        ls_schema_field(schema, ls_json_text(json_array_get(schema->targets, 0), "label"));
    if (!label || label->list.separator || label->values->width > 1) return LS_OK;
    read_labels(label, stats);
    if (stats->slot_count > 0)
        stats->variance =
            variation(stats, stats->rows, stats->row_count) / (double)stats->row_count;
    if (!(stats->variance > 1e-200)) stats->slot_count = 0;
    return ls_arena_check(&stats->arena, err);
}

/* One byte of a number that rises as x does, and is the same for both zeros. */
static inline size_t digit_of(const ls_point *point, size_t place)
{
    const double x = point->x + 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    return (bits ^ (-(bits >> 63) | 1ULL << 63)) >> 8 * place & 0xff;
}

/* A radix sort, which keeps equal points in the order of their rows. */
static void sort_points(ls_label_stats *stats)
{
    uint32_t starts[sizeof(double)][256] = {0};
    for (size_t i = 0; i < stats->count; i++)
        for (size_t place = 0; place < sizeof(double); place++)
            starts[place][digit_of(&stats->points[i], place)]++;
    ls_point *from = stats->points, *to = stats->spare;
    for (size_t place = 0; stats->count > 0 && place < sizeof(double); place++) {
        uint32_t *next = starts[place];
        if (next[digit_of(from, place)] == stats->count) continue;
        for (uint32_t digit = 0, total = 0; digit < 256; digit++) {
            total += next[digit];
            next[digit] = total - next[digit];
        }
        for (size_t i = 0; i < stats->count; i++)
            to[next[digit_of(&from[i], place)]++] = from[i];
        ls_point *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != stats->points) memcpy(stats->points, from, stats->count * sizeof *from);
}

void ls_label_stats_take(ls_label_stats *stats, const ls_column *column)
{
    stats->count = 0;
    for (size_t i = 0, last = stats->row_count; i < stats->row_count; i++) {
        ls_point point = stats->rows[i];
        point.x = value_at(column, point.row);
        stats->points[isnan(point.x) ? --last : stats->count++] = point;
    }
    sort_points(stats);
}

double ls_label_stats_gain(const ls_label_stats *stats, size_t parts)
{
    if (stats->slot_count == 0) return 0;
    double gain = 1 - explained(stats, stats->points, stats->count) / stats->variance;
    for (size_t first = 0, end = 0; first < stats->count; first = end) {
        /* A run goes with the part that its middle is in. */
        size_t part = SIZE_MAX;
        for (ls_range run; end < stats->count; end += run.count) {
            run = ls_label_stats_run(stats, end);
            const size_t own = (end + run.count / 2) * parts / stats->count;
            if (own > part) break;
            part = own;
        }
        gain += explained(stats, stats->points + first, end - first) / stats->variance - 1;
    }
    return gain > 0 ? gain : 0;
}

typedef struct leaf {
    ls_range points;
    size_t cut; /* the best one, and what it gains */
    double gain;
} leaf;

static leaf search(const ls_label_stats *stats, ls_range range, size_t least_leaf)
{
    const ls_point *points = stats->points + range.first;
    double *left = stats->sums, *right = left + stats->slot_count;
    double left_square = add_up(stats, points, 0, left),
           right_square = add_up(stats, points, range.count, right);
    const double uncut = right_square / (double)range.count;
    leaf best = {.points = range};
    for (size_t size = 1; size + least_leaf <= range.count; size++) {
        const ls_point moved = points[size - 1];
        left_square += moved.value * (2 * left[moved.slot] + moved.value);
        right_square -= moved.value * (2 * right[moved.slot] - moved.value);
        left[moved.slot] += moved.value;
        right[moved.slot] -= moved.value;
        if (size < least_leaf || moved.x == points[size].x) continue;
        const double gain =
            (left_square / (double)size + right_square / (double)(range.count - size) - uncut) /
            stats->variance;
        if (gain > best.gain)
            best = (leaf){.points = range, .cut = range.first + size, .gain = gain};
    }
    return best;
}

size_t ls_label_stats_cuts(const ls_label_stats *stats, size_t most, bool in_folds,
                           size_t cuts[LS_MOST_CUTS])
{
    if (stats->slot_count == 0 || stats->count == 0) return 0;
    const ls_range all = {0, stats->count};
    leaf leaves[LS_MOST_CUTS + 1] = {0}; /* in order */
    if (in_folds && all.count < FEW_ROWS) leaves[0] = search(stats, all, fine_cuts.least_leaf);
    const bool fine = leaves[0].gain > CLEAR_GAIN;
    const cut_rule rule = fine ? fine_cuts : coarse_cuts;
    if (!fine) leaves[0] = search(stats, all, rule.least_leaf);
    size_t count = 0;
    for (; count < ls_min(most, LS_MOST_CUTS); count++) {
        leaf *best = leaves;
        for (leaf *each = leaves; each <= leaves + count; each++)
            if (each->gain > best->gain) best = each;
        if (!(best->gain > rule.least_gain)) break;
        memmove(best + 1, best, (size_t)(leaves + count + 1 - best) * sizeof *best);
        const size_t first = best->points.first, end = first + best->points.count, cut = best->cut;
        best[0] = search(stats, (ls_range){first, cut - first}, rule.least_leaf);
        best[1] = search(stats, (ls_range){cut, end - cut}, rule.least_leaf);
    }
    for (size_t i = 0; i < count; i++)
        cuts[i] = leaves[i + 1].points.first;
    return count;
}

double ls_label_stats_left_by_line(const ls_label_stats *stats)
{
    const ls_point *points = stats->points;
    double mean = 0, square = 0, along = 0, *products = stats->sums + stats->slot_count;
    for (size_t i = 0; i < stats->count; i++)
        mean += points[i].x / (double)stats->count;
    memset(products, 0, stats->slot_count * sizeof *products);
    for (size_t i = 0; i < stats->count; i++) {
        square += (points[i].x - mean) * (points[i].x - mean);
        products[points[i].slot] += (points[i].x - mean) * points[i].value;
    }
    for (size_t slot = 0; square > 0 && slot < stats->slot_count; slot++)
        along += products[slot] * products[slot] / square;
    return (variation(stats, points, stats->count) - along) / stats->variance;
}

double ls_label_stats_left_by_cuts(const ls_label_stats *stats, const size_t *cuts, size_t count)
{
    double left = 0;
    for (size_t i = 0, first = 0, end = 0; i <= count; i++, first = end) {
        end = i < count ? cuts[i] : stats->count;
        left += variation(stats, stats->points + first, end - first);
    }
    return left / stats->variance;
}

double ls_label_stats_roughness(const ls_label_stats *stats, size_t least)
{
    const size_t slots = stats->slot_count;
    double sizes[3] = {0}, total = 0;
    size_t seen = 0;
    for (ls_range run = {0}; slots > 0 && run.first + run.count < stats->count;) {
        run = ls_label_stats_run(stats, run.first + run.count);
        if (run.count < least) continue;
        const size_t after = seen % 3, middle = (seen + 2) % 3, before = (seen + 1) % 3;
        (void)add_up(stats, stats->points + run.first, run.count, stats->sums + after * slots);
        sizes[after] = (double)run.count;
        if (++seen < 3) continue;
        const double chance =
            stats->variance * (1 / sizes[middle] + 0.25 / sizes[before] + 0.25 / sizes[after]);
        for (const double *sums = stats->sums; sums < stats->sums + slots; sums++) {
            const double step =
                sums[middle * slots] / sizes[middle] -
                (sums[before * slots] / sizes[before] + sums[after * slots] / sizes[after]) / 2;
            total += step * step / chance;
        }
    }
    return seen >= 5 ? total / (double)(seen - 2) : 0;
}

/* Whether the label is nearly a straight line in x, or has about one run of each class. */
static bool follows_x(const ls_label_stats *stats)
{
    const ls_point *points = stats->points;
    const double count = (double)stats->count;
    double mean = 0, product = 0, square = 0;
    size_t changes = 0;
    for (size_t i = 0; i < stats->count; i++) {
        mean += points[i].x / count;
        if (i > 0 && points[i].slot != points[i - 1].slot)
            changes += points[i].x == points[i - 1].x ? stats->count : 1;
    }
    if (stats->slot_count > 1)
        return changes + 1 == stats->slot_count && 4 * changes < stats->count;
    for (size_t i = 0; i < stats->count; i++) {
        product += (points[i].x - mean) * points[i].value;
        square += (points[i].x - mean) * (points[i].x - mean);
    }
    return product * product > 0.98 * square * stats->variance * count;
}

bool ls_label_stats_is_decisive(const ls_label_stats *stats, bool ordered)
{
    enum { LEAST_ROWS = 50 };
    if (stats->slot_count == 0 || stats->row_count < LEAST_ROWS) return false;
    if (ordered && stats->count == stats->row_count && follows_x(stats)) return true;
    size_t cuts[LS_MOST_CUTS], groups = 0;
    const size_t cut_count = ordered ? ls_label_stats_cuts(stats, LS_MOST_CUTS, false, cuts) : 0;
    /* The rows that lack the column are a group too. */
    double left = variation(stats, stats->points + stats->count, stats->row_count - stats->count);
    for (size_t first = 0, end = 0; first < stats->count; first = end, groups++) {
        end = !ordered             ? first + ls_label_stats_run(stats, first).count
              : groups < cut_count ? cuts[groups]
                                   : stats->count;
        left += variation(stats, stats->points + first, end - first);
    }
    /* A group of one row explains itself. */
    return 2 * groups <= stats->row_count &&
           left < 0.02 * stats->variance * (double)(stats->row_count - groups);
}
