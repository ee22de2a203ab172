/* The two sides of a two-tower model. Each has a list of columns for its tower, and a key: the
 * columns that tell its users or items apart, which need not be inputs. */
#ifndef LS_DATA_COLUMNS_SIDES_H
#define LS_DATA_COLUMNS_SIDES_H

#include "data/columns/features.h"
#include "lockstep/network.h"

enum { LS_SIDE_COUNT = 2 };

typedef struct ls_side_name {
    const char *word, *columns, *key; /* the last two are settings */
} ls_side_name;

extern const ls_side_name ls_side_names[LS_SIDE_COUNT];

static inline bool ls_has_sides(const ls_data_options *options)
{
    return options->sides[LS_USER_SIDE] || options->sides[LS_ITEM_SIDE];
}

static inline bool ls_is_on_a_side(const ls_data_options *options, const char *column)
{
    return ls_is_listed(options->sides[LS_USER_SIDE], column) ||
           ls_is_listed(options->sides[LS_ITEM_SIDE], column);
}

/* Whether it is the first of a side's columns, or of its key. */
bool ls_leads_a_side(const ls_data_options *options, const char *column);

/* Whether the list has every column of the data that the feature reads. */
bool ls_reads_only(const ls_feature *feature, const json_t *columns);

/* How many features do so. */
size_t ls_count_readers(const ls_features *features, const json_t *columns);

/* Refuses a feature that belongs to neither side, and a side that has none. */
ls_status ls_check_sides(const ls_features *features, const ls_data_options *options,
                         ls_error *err);

/* The description of those of a model's features that read the list's columns. It holds nothing of
 * the other columns' values. */
ls_status ls_describe_side(const json_t *description, const json_t *columns, json_t **out,
                           ls_error *err);

#endif
