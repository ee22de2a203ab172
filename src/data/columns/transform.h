/* A transform is the stage of a feature column that needs no weights: it turns a row's cells into
 * the numbers or ids of one feed. */
#ifndef LS_DATA_COLUMNS_TRANSFORM_H
#define LS_DATA_COLUMNS_TRANSFORM_H

#include "base/dictionary.h"
#include "data/columns/column_json.h"
#include "data/columns/normalizer.h"
#include "data/table/dates.h"
#include "data/values/spellings.h"

enum { LS_LONGEST_CROSS = 1 << 16 };

typedef struct ls_numbers {
    double *list;
    size_t count;
} ls_numbers;

/* Beyond the knots, every input goes on along its chord from an anchor to the nearest knot, as far
 * as a limit. */
typedef enum ls_trend_point {
    LS_LOW_LIMIT,
    LS_LOW_ANCHOR,
    LS_HIGH_ANCHOR,
    LS_HIGH_LIMIT,
    LS_TREND_POINTS
} ls_trend_point;

typedef struct ls_transform {
    ls_column_type type; /* up to LS_WEIGHTED_COLUMN, whose transform gives the weights */
    const char *name;    /* as TensorFlow would call it */
    const char *key;     /* the column of the data; for a cross, its name */
    size_t key_number;   /* among the features' keys; a cross has none */
    ls_list_form list;   /* if the column holds lists or free text */
    bool integers;       /* it holds whole numbers, where it might hold text */
    size_t width;        /* of numbers and buckets, and the longest list from an input_fn */

    ls_date_part date_part; /* the number to take from the column's dates, if it holds any */
    ls_date_style date_style;
    ls_unit currency; /* which money must be in, if it is not empty */

    ls_normalizer normalizer; /* of numbers and buckets, after any default */

    /* A number then becomes (x - mean) / deviation, within ±clip, unless knots give it a score. */
    double mean, deviation, clip;
    double default_value; /* for a missing number or an unknown id; NaN if there is none */
    bool missing_flag;    /* a second input says whether the number was missing */
    ls_numbers knots, scores;
    ls_numbers ramp_edges, ramp_centers; /* an input for each ramp follows */
    double ramp_height;                  /* which is (ramp - center) × this */
    ls_numbers trend;                    /* by ls_trend_point; none if the inputs level off */

    size_t id_count;
    float *boundaries;
    size_t boundary_count;
    ls_dictionary vocabulary; /* ids after its last are the buckets for unknown values */
    bool by_value; /* other spellings of a word are found too, as far as `folding` goes */
    ls_folding folding;
    ls_spellings spellings;
    const char *missing_value; /* the word that stands for an empty cell, or NULL */
    bool joins_accents;        /* its text is first made plain, by data/values/spellings.h */
    bool one_value;            /* its words may not come as lists */
    bool lenient; /* only indicators take it, so an identity out of range counts for nothing */

    struct ls_transform *children; /* of a cross, in the order in which they are hashed */
    size_t child_count;
    uint64_t hash_key;
    const struct ls_transform *paired[2]; /* what a pair's children are borrowed copies of */

    const struct ls_transform *weighed; /* the ids that these weights go with */
} ls_transform;

/* Takes a column of a type before LS_WEIGHTED_COLUMN, and borrows from it. Release the transform
 * after a failure too. */
ls_status ls_transform_parse(json_t *column, ls_arena *arena, ls_transform *transform,
                             ls_error *err);
void ls_transform_release(ls_transform *transform);

/* A pair is a cross of two vocabularies whose ids need no hash, so that ONNX can work them out. */
ls_status ls_pair_parse(const json_t *column, const ls_transform *const words[2], ls_arena *arena,
                        ls_transform *pair, ls_error *err);

/* Its id is (the first's × this + the second's) modulo its count. */
#define LS_PAIR_FACTOR INT64_C(2654435761)

/* Lets a vocabulary find its words by value. */
ls_status ls_transform_match_by_value(ls_transform *transform, ls_folding folding, ls_error *err);

/* Sorts the names, and gives them in one string. NULL when out of memory. */
const char *ls_join_names(const char **names, size_t count, const char *joint, ls_arena *arena);

/* Whether its description gives its feed lists of any length; and whether the data may do so. */
bool ls_transform_is_ragged(const ls_transform *transform);
bool ls_transform_accepts_lists(const ls_transform *transform);

static inline double ls_ramp(double x, double low, double high)
{
    return x <= low ? 0 : x >= high ? 1 : (x - low) / (high - low);
}

/* The values in a row of its feed, if the data has `width`. */
static inline size_t ls_feed_width(const ls_transform *transform, size_t width)
{
    return width * (transform->missing_flag ? 2 : 1) + transform->ramp_centers.count;
}

static inline bool ls_transform_gives_ids(const ls_transform *transform)
{
    return transform->type != LS_NUMERIC_COLUMN && transform->type != LS_WEIGHTED_COLUMN;
}

static inline bool ls_transform_reads_text(const ls_transform *transform)
{
    return transform->type == LS_VOCABULARY_COLUMN || transform->type == LS_HASH_COLUMN ||
           transform->type == LS_RAW_COLUMN;
}

#endif
