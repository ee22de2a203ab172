/* Feature columns: how raw cells become a model's inputs. They are described in JSON, whether the
 * user wrote them or they were fitted to the data; docs/reference/columns.md gives the keys. */
#ifndef LS_DATA_COLUMNS_FEATURES_H
#define LS_DATA_COLUMNS_FEATURES_H

#include "data/columns/options.h"
#include "data/columns/transform.h"
#include "lockstep/graph.h"

/* The options that list each tower's columns, which are also their keys in a description. */
extern const char *const ls_tower_settings[LS_TOWER_COUNT];

enum { LS_MOST_FOLDS = 32 };

typedef struct ls_feature {
    const char *name;
    ls_model_tower tower;
    ls_column_type type;                     /* of the outermost column */
    const ls_transform *transform, *weights; /* the weights may be NULL */
    size_t fold; /* from 1, if only that fold's network takes it; or else 0 */

    size_t dimension; /* of the embedding or the label means, or 0 */
    ls_combiner combiner;
    float initial_scale;      /* of its table's first values, as a share of the usual */
    float max_norm;           /* 0 for none */
    bool frozen;              /* training leaves its table alone */
    const char *shared_table; /* the name of its table, if other features use that too */
    size_t table;             /* a number that only those have too, below the count of features */
} ls_feature;

/* What training's rows held in a column. NaN is unknown. */
typedef struct ls_column_summary {
    double least, median, greatest;
    double missing_share, rare_share; /* the second: of new values, unseen or out of range */
} ls_column_summary;

/* How the features take one column of the data. */
typedef struct ls_use {
    bool as_text, as_numbers;
    ls_list_form list;
    ls_column_summary seen;
} ls_use;

/* Starts as {0}. */
typedef struct ls_features {
    ls_feature *list; /* the DNN's and then the linear model's, each sorted by name */
    size_t count, deep_count;
    size_t fold_count;        /* of the networks whose mean the model is; at least 1 */
    ls_transform *transforms; /* one for each feed; features that read alike share one */
    size_t transform_count;
    ls_dictionary keys; /* the columns of the data that are read */
    ls_buffer uses;     /* in the order of `keys` */
    json_t *description;
    ls_arena arena;
} ls_features;

/* Shares the description, an object that holds a list of columns for each tower that has any.
 * Release the features after a failure too. */
ls_status ls_features_parse(json_t *description, ls_features *features, ls_error *err);
/* Refuses columns that were fitted for another count of folds than the model's. */
ls_status ls_features_check_folds(const ls_features *features, ls_error *err);

void ls_features_release(ls_features *features);

/* An empty description. NULL when out of memory. */
json_t *ls_features_begin_description(void);

/* Whether text is made plain before it is looked up, as in format 1. */
static inline bool ls_joins_accents(const json_t *description)
{
    return !json_is_true(json_object_get(description, "exact_text"));
}

/* For inferred columns whose description does not say that they match by value. */
ls_status ls_features_match_by_value(ls_features *features, ls_error *err);

/* Takes the columns that the options list, and gives no features if there are none. */
ls_status ls_features_given(const ls_data_options *options, ls_features *features, ls_error *err);

/* NULL if no feature reads the column. */
const ls_use *ls_features_use(const ls_features *features, const char *key);

static inline const ls_use *ls_use_at(const ls_features *features, size_t key_number)
{
    return (const ls_use *)features->uses.data + key_number;
}

static inline bool ls_is_embedding(const ls_feature *feature)
{
    return feature->type == LS_EMBEDDING_COLUMN || feature->type == LS_SHARED_EMBEDDING_COLUMN;
}

/* Of the feature as numbers, or of its linear weights. */
static inline size_t ls_feature_width(const ls_feature *feature)
{
    const ls_transform *transform = feature->transform;
    if (feature->type == LS_NUMERIC_COLUMN) return ls_feed_width(transform, transform->width);
    return feature->dimension > 0 ? feature->dimension : transform->id_count;
}

/* `fold` is from 0. */
static inline bool ls_fold_takes(size_t fold, const ls_feature *feature)
{
    return feature->fold == 0 || feature->fold == fold + 1;
}

static inline size_t ls_feed_of(const ls_features *features, const ls_transform *transform)
{
    return (size_t)(transform - features->transforms);
}

#endif
