#include "data/fit/fit.h"

#include "base/os/parallel.h"
#include "base/text/unicode.h"
#include "data/columns/sides.h"
#include "data/fit/column_checks.h"
#include "data/fit/fit_curves.h"
#include "data/fit/fit_label_means.h"
#include "data/fit/histories.h"
#include "data/fit/summary.h"
#include "data/io/budget.h"
#include "data/schema/statistics.h"
#include "data/table/lists.h"
#include "data/values/numeric_times.h"

/* Beyond this many deviations, an outlier says no more, and would shake the first layer. */
static const double score_limit = 10, linear_score_limit = 1e6;

enum { MANY_COLUMNS = 32, HASHED_ROWS = 1 << 20 };

/* Ramps and indicators each have a row of weights, and ramps are stored whole, so a wide or long
 * table gets fewer. */
enum { MOST_EXTRA_INPUTS = 1024, MOST_STORED_RAMPS = 1 << 26 };

enum {
    BYTES_PER_THREAD = 16 << 20, /* its label statistics, and one column of a chunk */
    CELLS_PER_THREAD = 1 << 17   /* fewer are not worth its start */
};

/* One thread's run of the inputs. */
typedef struct share {
    ls_label_stats stats;
    json_t *columns;
} share;

typedef struct fitter {
    ls_schema *schema;
    const ls_data_options *options;
    bool automatic, shaped; /* the second adds curves and indicators */
    const ls_folds *folds;  /* NULL unless each has columns of its own */
    size_t fold, label_means;
    const json_t *kept_ids;
    const char **names; /* of the inputs, sorted, so that their order in the file means nothing */
    size_t count;
    double *gains, typical_gain;       /* by field, and their root mean square */
    size_t most_ramps, most_indicated; /* for each column */
    share *shares;
    size_t share_count;
    json_t *columns;
    ls_arena arena;
} fitter;

static ls_field *input_at(const fitter *fit, size_t index)
{
    ls_field *fields = fit->schema->fields;
    return &fields[ls_schema_field(fit->schema, fit->names[index]) - fields];
}

static ls_status scan_share(void *context, size_t turn, ls_error *err)
{
    enum { PARTS = 8, LEAST_GAIN = 2 };
    const fitter *fit = context;
    ls_label_stats *stats = &fit->shares[turn].stats;
    LS_TRY(ls_label_stats_open(fit->schema, stats, err));
    const ls_range inputs = ls_share(fit->count, fit->share_count, turn);
    for (size_t i = inputs.first; i < inputs.first + inputs.count; i++) {
        ls_field *field = input_at(fit, i);
        if (field->all.width > 1 || field->kind == LS_DATETIME) continue;
        if (fit->fold > 0 && field->kind != LS_NUMERIC) continue;
        if (stats->slot_count > 0) {
            ls_label_stats_take(stats, field->values);
            if (fit->fold == 0)
                ls_warn_of_leak(field, stats, ls_is_named(fit->options->time, field->name));
        }
        if (field->kind == LS_NUMERIC)
            fit->gains[field - fit->schema->fields] =
                LEAST_GAIN + ls_label_stats_gain(stats, PARTS);
    }
    return LS_OK;
}

static void end_scan(fitter *fit)
{
    size_t numbers = 0, others = 0;
    fit->typical_gain = 0;
    for (size_t i = 0; i < fit->count; i++) {
        const ls_field *field = input_at(fit, i);
        if (field->all.width > 1) continue;
        *(field->kind == LS_CATEGORICAL ? &others : &numbers) += 1;
        const double gain = fit->gains[field - fit->schema->fields];
        fit->typical_gain += gain * gain;
    }
    numbers = ls_max(numbers, 1);
    fit->typical_gain = sqrt(fit->typical_gain / (double)numbers);
    const size_t stored = fit->schema->chunks.rows * (fit->folds ? fit->folds->count : 1);
    fit->most_ramps = ls_min(MOST_EXTRA_INPUTS, MOST_STORED_RAMPS / stored) / numbers;
    fit->most_indicated =
        ls_min(LS_FEW_CATEGORIES, ls_max(MOST_EXTRA_INPUTS / ls_max(others, 1), 4));
}

/* A column that says little by itself starts smaller, so that noise takes longer to learn. */
static double weight_of(const fitter *fit, const ls_field *field)
{
    if (field->kind != LS_NUMERIC) return 1;
    const double root = sqrt(fit->gains[field - fit->schema->fields] / fit->typical_gain);
    /* Among many columns, most are noise. */
    return fmin(fit->count >= MANY_COLUMNS ? fmax(root, 0.1) : fmax(sqrt(root), 0.25), 2);
}

/* A linear model is expected to follow its line however far that goes. */
static double reach_of(const fitter *fit)
{
    return fit->options->has_tower[LS_DEEP] ? score_limit : linear_score_limit;
}

/* A quantity may grow with time, but the odds of a class mostly wander. Every row to be scored lies
 * beyond the last time, and a network makes much of a slope that only chance gave. */
static bool has_trend(const fitter *fit, const ls_field *field, ls_date_part part,
                      const ls_label_stats *stats)
{
    const bool is_time =
        part == LS_DATE_TIME || ls_is_named(fit->options->time, field->name) ||
        ls_holds_times(field->name, stats->points[0].x, stats->points[stats->count - 1].x);
    return !is_time || stats->slot_count <= 1 || !fit->options->has_tower[LS_DEEP];
}

static void add(share *own, json_t *column)
{
    own->columns = ls_json_push(own->columns, column);
}

/* The labels shape how a single number is encoded, so each fold has its own. */
static void add_for_fold(const fitter *fit, share *own, json_t *column)
{
    add(own, fit->folds ? ls_json_put(column, "fold", ls_json_count(fit->fold + 1)) : column);
}

/* Variables go by the column's name in small letters and without spaces, so that the header's case
 * changes no weight. Names that only their case tells apart stay as they are. */
static json_t *add_name(const fitter *fit, json_t *column, const ls_field *field, ls_date_part part)
{
    ls_buffer room = {0};
    const char *folded = ls_folded_name(field->name, &room);
    const ls_table *table = &fit->schema->table;
    if (!folded)
        column = ls_json_put(column, "name", NULL);
    else if (*folded && strcmp(folded, field->name) != 0 && ls_table_is_unique(table, field->name))
        column = ls_json_put(
            column, "name",
            json_sprintf("%s%s%s%s", folded, part != LS_NO_DATE ? "_" : "",
                         part != LS_NO_DATE ? ls_date_part_names[part] : "",
                         ls_json_text_is(column, "type", "bucketized") ? "_bucketized" : ""));
    ls_buffer_release(&room);
    return column;
}

static json_t *begin_column(const fitter *fit, const char *type, const ls_field *field,
                            ls_date_part part)
{
    json_t *column = json_pack(
        "{ss ss ss* ss* ss*}", "type", type, "key", field->name, "separator", field->list.separator,
        "date_part", part != LS_NO_DATE ? ls_date_part_names[part] : NULL, "date_order",
        field->date_order != LS_ORDER_UNKNOWN ? ls_date_order_names[field->date_order] : NULL);
    if (field->list.most_items > 0)
        column = ls_json_put(column, field->list.keeps_last ? "last_items" : "max_items",
                             ls_json_count(field->list.most_items));
    if (field->list.brackets) column = ls_json_put(column, "brackets", json_true());
    if (field->is_zoned && part > LS_DATE_TIME) column = ls_json_put(column, "utc", json_true());
    return add_name(fit, column, field, part);
}

static json_t *add_scale(const fitter *fit, json_t *column, const ls_field *field,
                         ls_moments moments)
{
    column = ls_json_put(column, "default_value", json_real(moments.mean));
    if (fit->automatic && field->all.width > 1)
        return ls_json_put(column, "deviation",
                           json_real(moments.largest_size > 1e-30 ? moments.largest_size : 1));
    column = ls_json_put(column, "mean", json_real(moments.mean));
    column = ls_json_put(column, "deviation", json_real(moments.deviation));
    return ls_json_put(column, "clip", json_real(reach_of(fit)));
}

static void add_value_buckets(const fitter *fit, share *own, const ls_field *field,
                              ls_date_part part)
{
    json_t *boundaries = ls_value_boundaries(&own->stats);
    if (boundaries && json_array_size(boundaries) == 0)
        json_decref(boundaries);
    else
        add_for_fold(
            fit, own,
            ls_json_put(begin_column(fit, "bucketized", field, part), "boundaries", boundaries));
}

static ls_status fit_numbers(const fitter *fit, share *own, const ls_field *field,
                             const ls_column *numbers, ls_date_part part, ls_error *err)
{
    const bool raw = part == LS_NO_DATE && fit->options->numeric_encoding == LS_RAW_NUMBERS;
    const bool is_array = field->all.width > 1,
               pixels = fit->automatic && is_array && numbers->type == LS_CELL_BYTE;
    if (is_array && fit->fold > 0) return LS_OK;
    if (fit->shaped && !is_array) ls_label_stats_take(&own->stats, numbers);
    const bool curved =
        fit->shaped && !is_array && ls_label_stats_run(&own->stats, 0).count < own->stats.count;
    ls_moments moments = {0};
    if (part != LS_NO_DATE)
        moments = ls_column_moments(numbers, fit->schema->training);
    else if (!raw && !pixels && !curved)
        LS_TRY(ls_field_moments(fit->schema, field, &moments, err));

    json_t *column = begin_column(fit, "numeric", field, part);
    if (numbers->currency.text[0])
        column = ls_json_put(column, "currency", json_string(numbers->currency.text));
    if (is_array)
        column = ls_json_put(column, "shape", json_pack("[I]", (json_int_t)field->all.width));
    if (field->all.has_gaps && !raw && !(fit->automatic && is_array))
        column = ls_json_put(column, "missing_flag", json_true());
    if (raw || pixels) {
        if (pixels) column = ls_json_put(column, "deviation", json_real(255));
    } else if (!curved) {
        column = add_scale(fit, column, field, moments);
    } else {
        const ls_curve_options options = {
            .weight = weight_of(fit, field),
            .reach = has_trend(fit, field, part, &own->stats) ? reach_of(fit) : 0,
            .most_ramps = fit->most_ramps,
            .in_folds = fit->folds != NULL};
        column = ls_add_curves(column, &own->stats, options);
    }
    if (is_array)
        add(own, column);
    else
        add_for_fold(fit, own, column);
    if (curved) add_value_buckets(fit, own, field, part);
    return LS_OK;
}

/* A part of a date counts only if it varies; a cycle, only if the rows go well round it. */
static ls_status fit_date_part(const fitter *fit, share *own, ls_field *field,
                               const ls_column *numbers, ls_date_part part, double *span,
                               ls_error *err)
{
    static const struct {
        json_int_t values;
        double days;
    } cycles[LS_DATE_PART_COUNT] = {[LS_DATE_MONTH] = {12, 365},
                                    [LS_DATE_DAY] = {0, 31},
                                    [LS_DATE_WEEKDAY] = {7, 7},
                                    [LS_DATE_HOUR] = {24, 0}};
    const ls_moments moments = ls_column_moments(numbers, fit->schema->training);
    if (part == LS_DATE_TIME) {
        ls_label_stats_take(&own->stats, numbers);
        ls_warn_of_leak(field, &own->stats, true);
        *span = sqrt(12) * moments.deviation; /* if they are spread evenly */
    } else if (moments.constant || *span < 1.5 * cycles[part].days) {
        return LS_OK;
    }
    if (cycles[part].values == 0) return fit_numbers(fit, own, field, numbers, part, err);
    if (fit->fold > 0) return LS_OK;
    json_t *ids = ls_json_put(begin_column(fit, "identity", field, part), "num_buckets",
                              json_integer(cycles[part].values));
    add(own, json_pack("{ss so}", "type", "indicator", "of", ids));
    return LS_OK;
}

static ls_status fit_dates(const fitter *fit, share *own, ls_field *field, ls_error *err)
{
    double span = 0;
    for (ls_date_part part = LS_DATE_TIME; part < LS_DATE_PART_COUNT; part++) {
        ls_arena scratch = {0};
        const ls_column *numbers = NULL;
        ls_status status = ls_date_numbers(&fit->schema->table, field->values, part,
                                           (ls_date_style){field->date_order, field->is_zoned},
                                           &scratch, &numbers, err);
        if (status == LS_OK) status = fit_date_part(fit, own, field, numbers, part, &span, err);
        ls_arena_release(&scratch);
        LS_TRY(status);
    }
    return LS_OK;
}

/* About four times the fourth root of the size, in steps that fill vectors. */
static json_int_t embedding_width(const fitter *fit, size_t size)
{
    if (fit->options->embedding_dim > 0) return (json_int_t)fit->options->embedding_dim;
    return size <= 4 ? 4 : size <= 64 ? 8 : size <= 4096 ? 16 : 32;
}

/* A text has dozens of terms, whose rows the square root of their count keeps in scale. */
static void fit_text(const fitter *fit, share *own, const ls_field *field)
{
    enum { TERMS_PER_WORD = 6, LEAST_ROWS = 1 << 10, MOST_ROWS_IN_FOLDS = 1 << 16, WIDTH = 16 };
    const ls_data_options *options = fit->options;
    size_t rows = LEAST_ROWS;
    while (rows < TERMS_PER_WORD * field->all.distinct &&
           rows < (fit->folds ? MOST_ROWS_IN_FOLDS : HASHED_ROWS))
        rows *= 2;
    json_t *ids = json_pack(
        "{ss ss ss so so}", "type", "hash", "key", field->name, "split", "terms", "max_items",
        ls_json_count(ls_min(TERMS_PER_WORD * field->list.most_items, LS_LONGEST_LIST)),
        "num_buckets", ls_json_count(options->hash_buckets > 0 ? options->hash_buckets : rows));
    add(own, json_pack("{ss so so ss sf}", "type", "embedding", "of",
                       add_name(fit, ids, field, LS_NO_DATE), "dimension",
                       ls_json_count(options->embedding_dim > 0 ? options->embedding_dim : WIDTH),
                       "combiner", "sqrtn", "initial_scale", LS_SMALL_START));
}

/* In a tower or a large table, a row that training seldom or never reaches must count for about
 * nothing. With folds, fit_label_means.c chooses which tables start small. */
static json_t *embed(const fitter *fit, json_t *ids, size_t size)
{
    json_t *column = json_pack("{ss so sI}", "type", "embedding", "of", ids, "dimension",
                               embedding_width(fit, size));
    return ls_has_sides(fit->options) || (fit->shaped && !fit->folds && size > LS_FEW_CATEGORIES)
               ? ls_json_put(column, "initial_scale", json_real(LS_SMALL_START))
               : column;
}

static json_t *describe_ids(const fitter *fit, const ls_field *field)
{
    json_t *words = json_incref(field->all.vocabulary);
    const bool hashed = !words;
    json_t *ids = begin_column(fit, hashed ? "hash" : "vocabulary", field, LS_NO_DATE);
    const char *blank = ls_missing_word(field);
    if (blank) ids = ls_json_put(ids, "missing_value", json_string(blank));
    /* A vocabulary keeps such spellings apart by itself. */
    ids = ls_json_put(ids, "match",
                      json_string(hashed && field->all.case_matters ? "cased_value" : "value"));
    if (hashed)
        return ls_json_put(ids, "num_buckets",
                           ls_json_count(fit->options->hash_buckets > 0 ? fit->options->hash_buckets
                                                                        : HASHED_ROWS));
    ids = ls_json_put(ids, "vocabulary", words);
    /* Folds by group or time validate on words that they have not learnt, which count for about
     * nothing. So must unknown words, or the score would not speak for them. */
    if (fit->folds && (fit->folds->by_time || fit->folds->by_group)) return ids;
    return ls_json_put(ids, "num_oov_buckets", json_integer(1));
}

static void fit_categories(const fitter *fit, share *own, const ls_field *field)
{
    json_t *kept = json_object_get(fit->kept_ids, field->name),
           *ids = kept ? json_incref(kept) : describe_ids(fit, field);
    const size_t size = json_array_size(json_object_get(ids, "vocabulary")) +
                        (size_t)json_integer_value(json_object_get(ids, "num_buckets"));
    if (fit->shaped && size <= fit->most_indicated && fit->options->embedding_dim == 0)
        add(own, json_pack("{ss so}", "type", "indicator", "of", ids));
    else
        add(own, embed(fit, ids, size));
}

static ls_status fit_share(void *context, size_t turn, ls_error *err)
{
    const fitter *fit = context;
    share *own = &fit->shares[turn];
    own->columns = json_array();
    const ls_range inputs = ls_share(fit->count, fit->share_count, turn);
    for (size_t i = inputs.first; i < inputs.first + inputs.count; i++) {
        ls_field *field = input_at(fit, i);
        if (field->kind == LS_DATETIME)
            LS_TRY(fit_dates(fit, own, field, err));
        else if (field->kind == LS_NUMERIC)
            LS_TRY(fit_numbers(fit, own, field, field->values, LS_NO_DATE, err));
        else if (fit->fold == 0)
            (ls_is_free_text(field) ? fit_text : fit_categories)(fit, own, field);
    }
    return own->columns ? LS_OK : ls_fail_memory(err);
}

/* Value buckets have one allowance, which goes to the first columns that it has room for. */
static void join_shares(fitter *fit)
{
    size_t buckets = 0;
    for (const share *each = fit->shares; each < fit->shares + fit->share_count; each++) {
        for (size_t i = 0; i < json_array_size(each->columns); i++) {
            json_t *column = json_array_get(each->columns, i);
            const size_t count = json_array_size(json_object_get(column, "boundaries"));
            if (buckets + count > MOST_EXTRA_INPUTS) continue;
            buckets += count;
            fit->columns = ls_json_push(fit->columns, json_incref(column));
        }
    }
}

/* A linear model weighs each category itself, and needs no embedding. */
static json_t *describe_towers(json_t *columns, const ls_data_options *options)
{
    json_t *towers = ls_features_begin_description();
    if (options->has_tower[LS_DEEP])
        towers = ls_json_put(towers, ls_tower_settings[LS_DEEP], json_incref(columns));
    if (!options->has_tower[LS_WIDE]) return towers;
    json_t *wide = json_array();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i), *ids = json_object_get(column, "of");
        if (!ls_json_text_is(column, "type", "label_means"))
            wide = ls_json_push(wide, json_incref(ids ? ids : column));
    }
    return ls_json_put(towers, ls_tower_settings[LS_WIDE], wide);
}

static ls_status deal_inputs(fitter *fit, ls_error *err)
{
    const ls_schema *schema = fit->schema;
    const size_t threads = ls_reader_threads(&fit->options->budget, BYTES_PER_THREAD);
    fit->gains = LS_NEW(&fit->arena, double, schema->count);
    fit->names = LS_NEW(&fit->arena, const char *, schema->count);
    fit->shares = LS_NEW(&fit->arena, share, threads);
    LS_TRY(ls_arena_check(&fit->arena, err));
    for (size_t i = 0; i < schema->count; i++)
        if (ls_is_input(&schema->fields[i])) fit->names[fit->count++] = schema->fields[i].name;
    ls_sort_names(fit->names, fit->count);
    const size_t useful = ls_ceil_div(fit->count * schema->training.count, CELLS_PER_THREAD);
    fit->share_count = ls_min(ls_min(threads, useful), fit->count);
    return LS_OK;
}

static ls_status fit_inputs(fitter *fit, ls_error *err)
{
    const ls_range shares = {0, fit->share_count};
    ls_status status = ls_parallel_for(shares.count, shares, scan_share, fit, err);
    if (status == LS_OK) end_scan(fit);
    if (status == LS_OK && fit->schema->given.count == 0)
        status = ls_parallel_for(shares.count, shares, fit_share, fit, err);
    join_shares(fit);
    for (share *each = fit->shares; each < fit->shares + fit->share_count; each++) {
        json_decref(each->columns);
        ls_arena_release(&each->stats.arena);
        *each = (share){0};
    }
    return status;
}

static ls_status fit_each_fold(fitter *fit, ls_error *err)
{
    ls_schema *schema = fit->schema;
    const ls_rows all = schema->training;
    uint32_t *list = LS_NEW(&fit->arena, uint32_t, all.count);
    ls_status status = ls_arena_check(&fit->arena, err);
    for (; status == LS_OK && fit->fold < fit->folds->count; fit->fold++) {
        schema->training = (ls_rows){.list = list};
        for (size_t i = 0; i < all.count; i++) {
            const size_t row = ls_rows_at(all, i),
                         part =
                             fit->folds
                                 ->parts[schema->sample_rows ? schema->sample_rows[row].row : row];
            if (ls_fold_trains(fit->folds, fit->fold, part))
                list[schema->training.count++] = (uint32_t)row;
        }
        /* The sample can miss the few earliest rows, which are all that the first fold has. */
        if (schema->training.count == 0) schema->training = all;
        status = fit_inputs(fit, err);
    }
    schema->training = all;
    return status;
}

static ls_status fit_all(fitter *fit, json_t **out, ls_error *err)
{
    ls_schema *schema = fit->schema;
    if (schema->given.count == 0) ls_filter_columns(schema, fit->kept_ids);
    if (schema->given.count == 0) LS_TRY(ls_check_histories(schema, err));
    if (schema->given.count == 0) LS_TRY(ls_profile_histories(schema, fit->kept_ids, err));
    LS_TRY(deal_inputs(fit, err));
    LS_TRY((fit->folds ? fit_each_fold : fit_inputs)(fit, err));
    if (schema->given.count == 0)
        fit->columns = ls_add_label_means(fit->columns, schema, fit->label_means);
    if (!fit->columns) return ls_fail_memory(err);
    *out = schema->given.count > 0 ? json_incref(schema->given.description)
                                   : describe_towers(fit->columns, fit->options);
    if (!*out) return ls_fail_memory(err);
    if (schema->given.count > 0 || json_array_size(fit->columns) > 0)
        return ls_warn_of_hash_sizes(schema, *out, err);
    return ls_fail_table(&schema->table, err, LS_BAD_DATA,
                         " has no column to learn from: each is the label, the weight, ignored, "
                         "empty, constant, a row id, or text that never repeats");
}

ls_status ls_fit_columns(ls_schema *schema, ls_fit_options how, json_t **out, ls_error *err)
{
    *out = NULL;
    fitter fit = {.schema = schema,
                  .options = schema->options,
                  .automatic = schema->options->numeric_encoding == LS_AUTO_NUMBERS,
                  .label_means = how.label_means,
                  .kept_ids = how.kept_ids,
                  .columns = json_array()};
    fit.shaped = fit.automatic && !how.for_custom_model;
    if (fit.shaped && schema->given.count == 0) fit.folds = how.folds;
    const ls_status status = fit_all(&fit, out, err);
    json_decref(fit.columns);
    ls_arena_release(&fit.arena);
    return status;
}
