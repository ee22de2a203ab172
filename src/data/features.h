/* Feature columns: how raw cells become a model's inputs. They are described in JSON, whether the
 * user wrote them or they were fitted to the data; docs/data.md gives the keys. */
#ifndef LS_DATA_FEATURES_H
#define LS_DATA_FEATURES_H

#include "base/dictionary.h"
#include "base/json.h"
#include "lockstep/graph.h"

typedef enum ls_encoding {
    LS_ENCODE_NUMBER,
    LS_ENCODE_BUCKET,
    LS_ENCODE_IDENTITY,
    LS_ENCODE_VOCABULARY
} ls_encoding;

typedef struct ls_feature {
    const char *name, *key;
    ls_encoding encoding;
    size_t width; /* of numbers and buckets, and the longest list of ids from an input_fn */

    /* A number becomes (x - mean) / deviation, within ±clip. */
    double mean, deviation, clip;
    double default_value; /* for a missing number or an unknown id; NaN if there is none */
    bool missing_flag;    /* a second input says whether the number was missing */

    float *boundaries;
    size_t boundary_count;
    ls_dictionary vocabulary;
    size_t id_count;

    size_t dimension; /* of the embedding; 0 makes ids an indicator */
    ls_combiner combiner;
} ls_feature;

/* Starts as {0}. */
typedef struct ls_features {
    ls_feature *list; /* sorted by name, which is their order in the input layer */
    size_t count;
    json_t *description;
    ls_arena arena;
} ls_features;

/* Shares the list of columns. Release the features after a failure too. */
ls_status ls_features_parse(json_t *columns, ls_features *features, ls_error *err);
void ls_features_release(ls_features *features);

/* Whether any of the columns takes the raw column `key`, and whether one takes it as numbers. */
bool ls_columns_use(const json_t *columns, const char *key);
bool ls_columns_read_number(const json_t *columns, const char *key);

#endif
