#include "estimator/onnx/sources.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "data/convert.h"
#include "data/reading.h"

typedef struct reader {
    ls_onnx *onnx;
    const ls_onnx_feed *feed;
    const ls_source *source;
    const char *missing;
} reader;

static const char *real(ls_onnx *onnx, double value)
{
    return ls_onnx_scalar(onnx, LS_ONNX_DOUBLE, value);
}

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

/* Only a column that is also read as text comes to this. */
static const char *parse_text(const reader *in)
{
    static const char *const blanks[] = {"", "?", "NA", "N/A", "#N/A", "null", "NULL", "None"};
    ls_onnx *onnx = in->onnx;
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

static const char *numbers_or(const reader *in, double stand_in)
{
    const char *x = numbers(in), *absent = LS_ONNX(in->onnx, "IsNaN", x);
    return LS_ONNX(in->onnx, "Where", absent, real(in->onnx, stand_in), x);
}

static const char *read_numeric(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_source *source = in->source;
    const bool has_default = !isnan(source->default_value);
    const char *x = numbers(in);
    const char *absent = has_default || source->missing_flag ? LS_ONNX(onnx, "IsNaN", x) : NULL;
    if (has_default) x = LS_ONNX(onnx, "Where", absent, real(onnx, source->default_value), x);
    if (source->mean != 0) x = LS_ONNX(onnx, "Sub", x, real(onnx, source->mean));
    x = ls_onnx_cast(onnx, x, LS_ONNX_FLOAT);
    const double scale = (double)ls_source_scale(source);
    if (scale != 1) x = LS_ONNX(onnx, "Mul", x, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, scale));
    if (source->clip < (double)FLT_MAX)
        x = LS_ONNX(onnx, "Clip", x, ls_onnx_scalar(onnx, LS_ONNX_FLOAT, -source->clip),
                    ls_onnx_scalar(onnx, LS_ONNX_FLOAT, source->clip));
    if (!source->missing_flag) return x;
    x = LS_ONNX(onnx, "Concat", x, ls_onnx_cast(onnx, absent, LS_ONNX_FLOAT));
    ls_onnx_set_int(onnx, "axis", 1);
    return x;
}

/* Counts down from each value's last bucket, which is where NaN then stays. */
static const char *read_buckets(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_source *source = in->source;
    void *edges = NULL, *ends = NULL;
    const char *boundaries =
        ls_onnx_constant(onnx, LS_ONNX_FLOAT, &source->boundary_count, 1, &edges);
    const char *last = ls_onnx_constant(onnx, LS_ONNX_INT64, &source->width, 1, &ends);
    if (!edges || !ends) return NULL;
    memcpy(edges, source->boundaries, source->boundary_count * sizeof(float));
    for (size_t i = 0; i < source->width; i++)
        ((int64_t *)ends)[i] = (int64_t)((i + 1) * (source->boundary_count + 1) - 1);
    const char *x = ls_onnx_cast(onnx, numbers(in), LS_ONNX_FLOAT);
    x = LS_ONNX(onnx, "Unsqueeze", x, LS_ONNX_INTEGERS(onnx, 2));
    x = ls_onnx_cast(onnx, LS_ONNX(onnx, "Less", x, boundaries), LS_ONNX_INT64);
    return LS_ONNX(onnx, "Sub", last, ls_onnx_sum(onnx, x, 2, false));
}

static const char *read_identity(const reader *in)
{
    ls_onnx *onnx = in->onnx;
    const ls_source *source = in->source;
    const char *x = numbers_or(in, -1);
    const char *low = LS_ONNX(onnx, "Less", x, real(onnx, -1));
    const char *high = LS_ONNX(onnx, "Greater", x, real(onnx, (double)source->id_count - 1));
    const char *unknown = LS_ONNX(onnx, "Or", low, high);
    x = LS_ONNX(onnx, "Where", unknown,
                real(onnx, isnan(source->default_value) ? -1 : source->default_value), x);
    return ls_onnx_cast(onnx, x, LS_ONNX_INT64);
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
    const ls_dictionary *words = &in->source->vocabulary;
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
    const ls_dictionary *words = &in->source->vocabulary;
    const char *mark = in->missing ? in->missing : "";
    map_text(map, ls_text_of(""), -1);
    if (*mark) map_text(map, ls_text_of(mark), -1);
    for (size_t id = 0; id < ls_dictionary_size(words); id++) {
        const ls_text word = ls_dictionary_at(words, id);
        if (word.length > 0 && strcmp(word.bytes, mark) != 0) map_text(map, word, (int64_t)id);
    }
}

static const char *read_vocabulary(const reader *in)
{
    const ls_source *source = in->source;
    const size_t size = ls_dictionary_size(&source->vocabulary);
    ls_onnx_map map = {.other = source->id_count > size ? (int64_t)size
                                                        : (int64_t)source->default_value};
    if (!open_map(in->onnx, size + 2, source->integers, &map)) return NULL;
    (map.integers ? map_integers : map_words)(in, &map);
    const bool converts = source->integers && in->feed->type != LS_ONNX_INT64;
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

const char *ls_onnx_read_source(ls_onnx *onnx, const ls_onnx_feed *feed, const char *missing,
                                const char *ids)
{
    const reader in = {onnx, feed, feed->source, missing};
    if (feed->takes_ids) return feed->input;
    switch (feed->source->type) {
    case LS_NUMERIC_COLUMN: return read_numeric(&in);
    case LS_BUCKETIZED_COLUMN: return read_buckets(&in);
    case LS_IDENTITY_COLUMN: return read_identity(&in);
    case LS_VOCABULARY_COLUMN: return read_vocabulary(&in);
    default: return read_weights(&in, ids);
    }
}
