/* What data/encode/bound_transform.c does to a row's cells, as ONNX operators. */
#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "data/columns/curves.h"
#include "data/encode/bound_transform.h"
#include "data/table/convert.h"
#include "export/onnx/builder.h"

typedef struct reader {
    ls_onnx *onnx;
    const ls_onnx_feed *feed;
    const ls_transform *transform;
    const char *missing;
} reader;

static bool open_map(ls_onnx *onnx, size_t room, bool integers, ls_onnx_map *map)
{
    map->ids = LS_NEW(&onnx->arena, int64_t, room);
    if (integers)
        map->integers = LS_NEW(&onnx->arena, int64_t, room);
    else
        map->texts = LS_NEW(&onnx->arena, ls_text, room);
    return map->ids && (map->integers || map->texts);
}

static void map_text(ls_onnx_map *map, ls_text text, int64_t id)
{
    map->texts[map->count] = text;
    map->ids[map->count++] = id;
}

static void map_integer(ls_onnx_map *map, int64_t value, int64_t id)
{
    map->integers[map->count] = value;
    map->ids[map->count++] = id;
}

/* A whole number is looked up by its plain digits, so it matches no word such as "07". */
static bool spells_integer(const char *word, int64_t *value)
{
    char digits[LS_NUMBER_TEXT_SIZE];
    if (!ls_cell_integer(ls_text_of(word), value)) return false;
    (void)snprintf(digits, sizeof digits, "%" PRId64, *value);
    return strcmp(word, digits) == 0;
}

static void map_integers(const reader *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    int64_t mark = -1, value = 0;
    if (!in->missing || !spells_integer(in->missing, &mark)) mark = -1;
    map_integer(map, -1, -1);
    if (mark != -1) map_integer(map, mark, -1);
    for (size_t id = 0; id < ls_dictionary_size(words); id++)
        if (spells_integer(ls_dictionary_at(words, id).bytes, &value) && value != -1 &&
            value != mark)
            map_integer(map, value, (int64_t)id);
}

static void map_words(const reader *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    const char *mark = in->missing ? in->missing : "";
    const char *stand_in = in->transform->missing_value;
    const int64_t blank = stand_in ? ls_dictionary_find(words, ls_text_of(stand_in)) : -1;
    map_text(map, ls_text_of(""), blank);
    if (*mark) map_text(map, ls_text_of(mark), blank);
    for (size_t id = 0; id < ls_dictionary_size(words); id++) {
        const ls_text word = ls_dictionary_at(words, id);
        if (word.length > 0 && strcmp(word.bytes, mark) != 0) map_text(map, word, (int64_t)id);
    }
}

/* ONNX compares bytes, so a small vocabulary also lists the usual other spellings of its words. */
enum { MOST_RESPELT = 4096, OTHER_SPELLINGS = 4 };

static bool is_respelt(const ls_transform *transform)
{
    return transform->by_value && !transform->integers &&
           ls_dictionary_size(&transform->vocabulary) <= MOST_RESPELT;
}

static void respell(ls_arena *arena, ls_text word, ls_buffer *room, char *out[OTHER_SPELLINGS])
{
    arena->failed |= !ls_make_canonical(&word, LS_FOLD_CASE, room);
    const char *small = ls_text_is_word(word, "1")   ? "true"
                        : ls_text_is_word(word, "0") ? "false"
                                                     : NULL;
    out[0] = ls_arena_format(arena, "%.*s.0", (int)word.length, word.bytes);
    for (size_t i = 1; i < OTHER_SPELLINGS; i++)
        out[i] = small ? ls_arena_format(arena, "%s", small)
                       : ls_arena_text(arena, word.bytes, word.length);
    for (size_t i = 0; !arena->failed && out[1][i]; i++) {
        if (out[1][i] < 'a' || out[1][i] > 'z') continue;
        out[2][i] = (char)(out[1][i] - 'a' + 'A');
        if (i == 0) out[3][i] = out[2][i];
    }
}

static void map_other_spellings(const reader *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    ls_arena *arena = &in->onnx->arena;
    ls_dictionary listed = {0};
    ls_buffer room = {0};
    for (size_t i = 0; i < map->count; i++)
        arena->failed |= ls_dictionary_add(&listed, map->texts[i]) < 0;
    for (size_t id = 0; id < ls_dictionary_size(words); id++) {
        char *others[OTHER_SPELLINGS];
        respell(arena, ls_dictionary_at(words, id), &room, others);
        for (size_t i = 0; !arena->failed && i < OTHER_SPELLINGS; i++) {
            const ls_text text = ls_text_of(others[i]);
            int32_t found = -1;
            if (ls_dictionary_find(&listed, text) >= 0) continue;
            arena->failed =
                ls_dictionary_add(&listed, text) < 0 ||
                !ls_spellings_find(&in->transform->spellings, words, text, &room, &found);
            if (found >= 0) map_text(map, text, found);
        }
    }
    ls_buffer_release(&room);
    ls_dictionary_release(&listed);
}

/* From each word to its id. False when out of memory. */
static bool map_vocabulary(const reader *in, ls_onnx_map *map)
{
    const ls_transform *transform = in->transform;
    const size_t size = ls_dictionary_size(&transform->vocabulary);
    map->other = transform->id_count > size ? (int64_t)size : (int64_t)transform->default_value;
    const size_t spellings = is_respelt(transform) ? 1 + OTHER_SPELLINGS : 1;
    if (!open_map(in->onnx, size * spellings + 2, transform->integers, map)) return false;
    (map->integers ? map_integers : map_words)(in, map);
    if (is_respelt(transform)) map_other_spellings(in, map);
    return !in->onnx->arena.failed;
}

static const char *real(ls_onnx *onnx, double value)
{
    return ls_onnx_scalar(onnx, LS_ONNX_DOUBLE, value);
}

/* Only a column that is also read as text comes to this. */
static const char *parse_text(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    static const char *const blanks[] = {"", "?", "NA", "N/A", "#N/A", "null", "NULL", "None"};
    ls_onnx_map map = {0};
    if (!open_map(onnx, LS_COUNT(blanks) + 1, false, &map)) return NULL;
    if (in->missing) map_text(&map, ls_text_of(in->missing), 1);
    for (size_t i = 0; i < LS_COUNT(blanks); i++)
        if (!in->missing || strcmp(blanks[i], in->missing) != 0)
            map_text(&map, ls_text_of(blanks[i]), 1);
    const char *marks = ls_onnx_encode(onnx, in->feed->input, &map);
    const char *blank = LS_ONNX(onnx, "Equal", marks, ls_onnx_scalar(onnx, LS_ONNX_INT64, 1));
    const ls_text nan = ls_text_of("NaN");
    return LS_ONNX(onnx, "Where", blank, ls_onnx_strings(onnx, &nan, 0), in->feed->input);
}

/* As doubles, with NaN for missing. */
static const char *numbers(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_onnx_type type = in->feed->type;
    const char *x = type == LS_ONNX_STRING ? parse_text(in) : in->feed->input;
    if (type != LS_ONNX_DOUBLE) x = ls_onnx_cast(onnx, x, LS_ONNX_DOUBLE);
    double mark = 0;
    if (!in->missing || !ls_parse_number(ls_text_trim(ls_text_of(in->missing)), &mark)) return x;
    if (type == LS_ONNX_FLOAT) mark = (double)(float)mark;
    const char *marked = LS_ONNX(onnx, "Equal", x, real(onnx, mark));
    return LS_ONNX(onnx, "Where", marked, real(onnx, (double)NAN), x);
}

static const char *fill_missing(ls_onnx *onnx, const char *x, double stand_in)
{
    const char *absent = LS_ONNX(onnx, "IsNaN", x);
    return LS_ONNX(onnx, "Where", absent, real(onnx, stand_in), x);
}

static const char *numbers_or(const reader *in, double stand_in)
{
    return fill_missing(in->onnx, numbers(in), stand_in);
}

static const char *reals(ls_onnx *onnx, size_t count, double **values)
{
    void *room = NULL;
    const char *constant = ls_onnx_constant(onnx, LS_ONNX_DOUBLE, &count, 1, &room);
    *values = room;
    return constant;
}

static const char *normalizer_step(ls_onnx *onnx, const char *x, const ls_normalizer_step *step)
{
    static const char *const operators[LS_NORMALIZER_OP_COUNT] = {
        [LS_NORMALIZE_LOG] = "Log",      [LS_NORMALIZE_LOG1P] = "Log",
        [LS_NORMALIZE_EXP] = "Exp",      [LS_NORMALIZE_SQRT] = "Sqrt",
        [LS_NORMALIZE_ABS] = "Abs",      [LS_NORMALIZE_FLOOR] = "Floor",
        [LS_NORMALIZE_TANH] = "Tanh",    [LS_NORMALIZE_SIGMOID] = "Sigmoid",
        [LS_NORMALIZE_ADD] = "Add",      [LS_NORMALIZE_SUBTRACT] = "Sub",
        [LS_NORMALIZE_MULTIPLY] = "Mul", [LS_NORMALIZE_DIVIDE] = "Div",
        [LS_NORMALIZE_POWER] = "Pow",    [LS_NORMALIZE_MINIMUM] = "Min",
        [LS_NORMALIZE_MAXIMUM] = "Max"};
    const char *name = operators[step->op];
    const bool in_double = step->op <= LS_NORMALIZE_EXP || step->op == LS_NORMALIZE_POWER;
    /* Runtimes differ in the last bit of these in float32, which can change a bucket. */
    const ls_onnx_type type = in_double ? LS_ONNX_DOUBLE : LS_ONNX_FLOAT;
    if (in_double) x = ls_onnx_cast(onnx, x, type);
    if (step->op == LS_NORMALIZE_LOG1P) x = LS_ONNX(onnx, "Add", x, real(onnx, 1));
    if (step->operand_count == 0) {
        x = LS_ONNX(onnx, name, x);
    } else {
        const char *operand =
            ls_onnx_vector(onnx, LS_ONNX_FLOAT, step->operands, step->operand_count);
        if (in_double) operand = ls_onnx_cast(onnx, operand, type);
        x = LS_ONNX(onnx, name, x, operand);
    }
    return in_double ? ls_onnx_cast(onnx, x, LS_ONNX_FLOAT) : x;
}

/* After the default and the normalizer, as doubles. */
static const char *prepared(ls_onnx *onnx, const char *x, const ls_transform *transform)
{
    if (!isnan(transform->default_value)) x = fill_missing(onnx, x, transform->default_value);
    if (transform->normalizer.count == 0) return x;
    const char *y = ls_onnx_cast(onnx, x, LS_ONNX_FLOAT);
    for (size_t i = 0; i < transform->normalizer.count; i++)
        y = normalizer_step(onnx, y, &transform->normalizer.steps[i]);
    /* Min and Max need not pass NaN on. */
    y = ls_onnx_cast(onnx, y, LS_ONNX_DOUBLE);
    return LS_ONNX(onnx, "Where", LS_ONNX(onnx, "IsNaN", x), x, y);
}

/* A column for each two neighbouring edges, by ls_ramp. */
static const char *ramps(ls_onnx *onnx, const char *x, ls_numbers edges)
{
    double *lows = NULL, *lengths = NULL;
    const char *low = reals(onnx, edges.count - 1, &lows),
               *length = reals(onnx, edges.count - 1, &lengths);
    for (size_t i = 0; lows && lengths && i + 1 < edges.count; i++) {
        lows[i] = edges.list[i];
        lengths[i] = edges.list[i + 1] - edges.list[i];
    }
    x = LS_ONNX(onnx, "Div", LS_ONNX(onnx, "Sub", x, low), length);
    x = LS_ONNX(onnx, "Max", x, real(onnx, 0));
    return LS_ONNX(onnx, "Min", x, real(onnx, 1));
}

/* Adds what the trend gives beyond the knots to `y`, whose columns are these of the inputs. */
static const char *follow_trend(ls_onnx *onnx, const char *x, const ls_transform *transform,
                                ls_range inputs, const char *y)
{
    for (int high = 0; transform->trend.count > 0 && high < 2; high++) {
        const ls_trend_end end = ls_trend_at(transform, high);
        double *slopes = NULL;
        const char *slope = reals(onnx, inputs.count, &slopes);
        for (size_t i = 0; slopes && i < inputs.count; i++)
            slopes[i] = ls_trend_slope(transform, end, inputs.first + i);
        const char *beyond = LS_ONNX(onnx, "Max", x, real(onnx, fmin(end.edge, end.limit)));
        beyond = LS_ONNX(onnx, "Min", beyond, real(onnx, fmax(end.edge, end.limit)));
        beyond = LS_ONNX(onnx, "Sub", beyond, real(onnx, end.edge));
        y = LS_ONNX(onnx, "Add", y, LS_ONNX(onnx, "Mul", beyond, slope));
    }
    return y;
}

/* The score rises or falls along a ramp from each knot to the next. */
static const char *knot_score(ls_onnx *onnx, const char *x, const ls_transform *transform)
{
    const double *scores = transform->scores.list;
    const char *y = NULL;
    if (transform->knots.count == 1) {
        y = LS_ONNX(onnx, "Mul", x, real(onnx, 0));
    } else {
        double *rises = NULL;
        const char *rise = reals(onnx, transform->knots.count - 1, &rises);
        for (size_t i = 0; rises && i + 1 < transform->knots.count; i++)
            rises[i] = scores[i + 1] - scores[i];
        y = ls_onnx_sum(onnx, LS_ONNX(onnx, "Mul", ramps(onnx, x, transform->knots), rise), 1,
                        true);
    }
    y = follow_trend(onnx, x, transform, (ls_range){0, 1}, y);
    return ls_onnx_cast(onnx, LS_ONNX(onnx, "Add", y, real(onnx, scores[0])), LS_ONNX_FLOAT);
}

static const char *standard_score(ls_onnx *onnx, const char *x, const ls_transform *transform)
{
    if (transform->mean != 0) x = LS_ONNX(onnx, "Sub", x, real(onnx, transform->mean));
    x = ls_onnx_cast(onnx, x, LS_ONNX_FLOAT);
    const double scale = (double)ls_transform_scale(transform);
    if (scale != 1) x = LS_ONNX(onnx, "Mul", x, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, scale));
    if (transform->clip == (double)FLT_MAX) return x;
    return LS_ONNX(onnx, "Clip", x, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, -transform->clip),
                   ls_onnx_scalar(onnx, LS_ONNX_FLOAT, transform->clip));
}

static const char *centred_ramps(ls_onnx *onnx, const char *x, const ls_transform *transform)
{
    const char *center = ls_onnx_vector(onnx, LS_ONNX_DOUBLE, transform->ramp_centers.list,
                                        transform->ramp_centers.count);
    x = follow_trend(onnx, x, transform, (ls_range){1, transform->ramp_centers.count},
                     ramps(onnx, x, transform->ramp_edges));
    x = LS_ONNX(onnx, "Sub", x, center);
    return ls_onnx_cast(onnx, LS_ONNX(onnx, "Mul", x, real(onnx, transform->ramp_height)),
                        LS_ONNX_FLOAT);
}

static const char *read_numeric(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_transform *transform = in->transform;
    const char *given = numbers(in), *x = prepared(onnx, given, transform);
    const char *parts[3] = {
        (transform->knots.count > 0 ? knot_score : standard_score)(onnx, x, transform)};
    size_t count = 1;
    if (transform->missing_flag)
        parts[count++] = ls_onnx_cast(onnx, LS_ONNX(onnx, "IsNaN", given), LS_ONNX_FLOAT);
    if (transform->ramp_centers.count > 0) parts[count++] = centred_ramps(onnx, x, transform);
    return count == 1 ? parts[0] : ls_onnx_concat(onnx, parts, count, 1);
}

/* Counts down from each value's last bucket, which is where NaN then stays. */
static const char *read_buckets(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_transform *transform = in->transform;
    const char *boundaries =
        ls_onnx_vector(onnx, LS_ONNX_FLOAT, transform->boundaries, transform->boundary_count);
    void *ends = NULL;
    const char *last = ls_onnx_constant(onnx, LS_ONNX_INT64, &transform->width, 1, &ends);
    if (!ends) return NULL;
    for (size_t i = 0; i < transform->width; i++)
        ((int64_t *)ends)[i] = (int64_t)((i + 1) * (transform->boundary_count + 1) - 1);
    const char *x = ls_onnx_cast(onnx, prepared(onnx, numbers(in), transform), LS_ONNX_FLOAT);
    x = LS_ONNX(onnx, "Unsqueeze", x, LS_ONNX_INTEGERS(onnx, 2));
    x = ls_onnx_cast(onnx, LS_ONNX(onnx, "Less", x, boundaries), LS_ONNX_INT64);
    return LS_ONNX(onnx, "Sub", last, ls_onnx_sum(onnx, x, 2, false));
}

static const char *read_identity(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_transform *transform = in->transform;
    const char *x = numbers_or(in, -1);
    const char *low = LS_ONNX(onnx, "Less", x, real(onnx, -1));
    const char *high = LS_ONNX(onnx, "Greater", x, real(onnx, (double)transform->id_count - 1));
    const char *unknown = LS_ONNX(onnx, "Or", low, high);
    x = LS_ONNX(onnx, "Where", unknown,
                real(onnx, isnan(transform->default_value) ? -1 : transform->default_value), x);
    return ls_onnx_cast(onnx, x, LS_ONNX_INT64);
}

static const char *read_vocabulary(const reader *in)
{
    const ls_transform *transform = in->transform;
    ls_onnx_map map = {0};
    if (!map_vocabulary(in, &map)) return NULL;
    const bool converts = transform->integers && in->feed->type != LS_ONNX_INT64;
    const char *x =
        converts ? ls_onnx_cast(in->onnx, numbers_or(in, -1), LS_ONNX_INT64) : in->feed->input;
    return ls_onnx_encode(in->onnx, x, &map);
}

static const char *read_weights(const reader *in, const char *ids)
{
    ls_onnx *onnx = in->onnx;
    const char *absent = LS_ONNX(onnx, "Less", ids, ls_onnx_scalar(onnx, LS_ONNX_INT64, 0));
    const char *weights = ls_onnx_cast(onnx, numbers(in), LS_ONNX_FLOAT);
    return LS_ONNX(onnx, "Where", absent, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, 0), weights);
}

const char *ls_onnx_pair(ls_onnx *onnx, const ls_transform *pair, const char *first,
                         const char *second)
{
    const char *id = LS_ONNX(onnx, "Mul", first, LS_ONNX_INTEGERS(onnx, LS_PAIR_FACTOR));
    id = LS_ONNX(onnx, "Add", id, second);
    id = LS_ONNX(onnx, "Mod", id, LS_ONNX_INTEGERS(onnx, (int64_t)pair->id_count));
    const char *least = LS_ONNX(onnx, "Min", first, second);
    const char *absent = LS_ONNX(onnx, "Less", least, LS_ONNX_INTEGERS(onnx, 0));
    return LS_ONNX(onnx, "Where", absent, LS_ONNX_INTEGERS(onnx, -1), id);
}

const char *ls_onnx_apply_transform(ls_onnx *onnx, const ls_onnx_feed *feed, const char *missing,
                                    const char *ids)
{
    const reader in = {.onnx = onnx,
                       .feed = feed,
                       .transform = feed->transform,
                       .missing = feed->transform->date_part == LS_NO_DATE ? missing : NULL};
    if (feed->takes_ids) return feed->input;
    switch (feed->transform->type) {
    case LS_NUMERIC_COLUMN: return read_numeric(&in);
    case LS_BUCKETIZED_COLUMN: return read_buckets(&in);
    case LS_IDENTITY_COLUMN: return read_identity(&in);
    case LS_VOCABULARY_COLUMN: return read_vocabulary(&in);
    default: return read_weights(&in, ids);
    }
}
