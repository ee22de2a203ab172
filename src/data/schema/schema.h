/* Decides from all its rows what each column of the data is. */
#ifndef LS_DATA_SCHEMA_SCHEMA_H
#define LS_DATA_SCHEMA_SCHEMA_H

#include "data/columns/features.h"
#include "data/columns/options.h"
#include "data/columns/targets.h"
#include "data/load/data.h"
#include "data/load/sample.h"
#include "data/load/split.h"

typedef enum ls_kind { LS_NUMERIC, LS_CATEGORICAL, LS_DATETIME, LS_IGNORED } ls_kind;

/* So many can each have an input of their own. */
enum { LS_FEW_CATEGORIES = 64 };

/* What all the rows show of a field, by ls_schema_infer. */
typedef struct ls_profile {
    size_t missing, width;

    /* Of numbers. The first three are of the training rows. */
    bool varies, has_values, has_gaps, counts_rows;

    /* Of categories. */
    size_t distinct;
    bool has_more;      /* than that; they were too many to count */
    bool case_matters;  /* some values differ in nothing else */
    size_t common;      /* those that training sees often enough to learn */
    json_t *vocabulary; /* the same in order; NULL if the column is to be hashed */
    double rare_share;  /* of new rows' values, which the vocabulary can be expected to lack */
    json_t *every_word; /* the rare ones too, if the column can have label means; or NULL */
} ls_profile;

typedef struct ls_field {
    const char *name;
    ls_kind kind;
    const ls_column *values; /* in the sample, as numbers or else categories; NULL if ignored */
    const char *reason;      /* why it is ignored */
    const char *warning;     /* about what it will do to the model */
    ls_date_order date_order;
    bool is_zoned;     /* its dates name their time zones */
    ls_list_form list; /* if its cells hold lists or free text */
    ls_profile all;
    const json_t *target; /* the head that it is the label of, or NULL */
    bool is_weight, is_group;
} ls_field;

typedef struct ls_schema {
    ls_chunks chunks;
    ls_table table;                   /* a sample of them */
    const ls_sample_row *sample_rows; /* NULL if it has them all */
    const ls_split *split;
    bool wants_label_means; /* so its categories need `every_word` */
    ls_rows training;       /* the sample's rows that stand for the training rows */
    ls_field *fields;       /* one for each column */
    size_t count;
    json_t *targets;                /* of data/columns/targets.h */
    ls_features given;              /* none, unless the options list columns */
    const ls_data_options *options; /* borrowed */
} ls_schema;

/* Reads the data and gives each field its kind. Release it after a failure too. */
ls_status ls_schema_read(const ls_data *data, const ls_data_options *options, ls_schema *schema,
                         ls_error *err);

/* The same with rows that were read before, which it takes over. */
ls_status ls_schema_take(ls_chunks chunks, const ls_data_options *options, ls_schema *schema,
                         ls_error *err);

/* Then profiles the fields. A cell that does not fit its field's kind is an error. It borrows the
 * split. */
ls_status ls_schema_infer(ls_schema *schema, const ls_split *split, ls_error *err);
void ls_schema_release(ls_schema *schema);

/* Frees the fields and the sample early, and keeps the chunks. */
void ls_schema_release_fields(ls_schema *schema);

static inline size_t ls_schema_training_rows(const ls_schema *schema)
{
    return schema->chunks.rows - schema->split->count;
}

static inline bool ls_is_input(const ls_field *field)
{
    return field->kind != LS_IGNORED && !field->target && !field->is_weight;
}

/* Gives the field's values in each chunk in turn, with dates as days. A label's chunk has its
 * weights too. Threads may do this together. */
typedef ls_status ls_field_visitor(void *context, const ls_table *chunk, const ls_column *values,
                                   ls_error *err);
ls_status ls_visit_field(const ls_schema *schema, const ls_field *field, ls_field_visitor *visit,
                         void *context, ls_error *err);

static inline bool ls_is_free_text(const ls_field *field)
{
    return field->list.separator && !*field->list.separator;
}

/* Whether the name is one like id, user_id or userId. */
bool ls_is_id_name(const char *name);

/* NULL if there is none. */
const ls_field *ls_schema_field(const ls_schema *schema, const char *name);

/* A list with each column's `name`, `type`, `missing` and more. NULL when out of memory. */
json_t *ls_schema_describe(const ls_schema *schema);

#endif
