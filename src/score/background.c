#include "score/background.h"

#include "base/math/permutation.h"
#include "data/values/typed_text.h"

/* What is known of a column. */
typedef struct source {
    const ls_transform *reader; /* the one that limits its values most */
    bool holds_weights;
    const ls_use *use;
    json_t *common, *quantiles; /* of data/fit/typical.h; earlier formats have neither */
} source;

/* A word; or else a number, which is NaN in an empty cell. */
typedef struct cell {
    const char *word;
    double number;
} cell;

static bool reads_dates(const ls_transform *transform)
{
    return transform->date_part != LS_NO_DATE;
}

static bool reads_quantities(const ls_transform *transform)
{
    return transform->type == LS_NUMERIC_COLUMN || transform->type == LS_BUCKETIZED_COLUMN;
}

static int rank_of(const ls_transform *transform)
{
    if (reads_dates(transform)) return transform->date_part == LS_DATE_TIME ? 7 : 6;
    switch (transform->type) {
    case LS_IDENTITY_COLUMN: return 5;
    case LS_NUMERIC_COLUMN: return 4;
    case LS_BUCKETIZED_COLUMN: return 3;
    case LS_VOCABULARY_COLUMN: return 2;
    default: return transform->type != LS_WEIGHTED_COLUMN;
    }
}

static void note_reader(source *sources, const ls_transform *transform)
{
    source *own = &sources[transform->key_number];
    own->holds_weights |= transform->type == LS_WEIGHTED_COLUMN;
    if (!own->reader || rank_of(transform) > rank_of(own->reader)) own->reader = transform;
}

/* A `level` is a share of the rows, from 0 to 1. */
static size_t index_at(double level, size_t count)
{
    return level > 0 && level < 1 ? ls_min((size_t)(level * (double)count), count - 1) : 0;
}

/* One distribution over the ramps' edges gives each ramp its centre as its mean. */
static double edge_at(const ls_transform *transform, double level)
{
    size_t edge = 0;
    while (edge < transform->ramp_centers.count && 1 - transform->ramp_centers.list[edge] <= level)
        edge++;
    return transform->ramp_edges.list[edge];
}

/* Its two scores have a mean of 0, which shows their shares. */
static bool is_flag(const ls_transform *transform)
{
    const double *knots = transform->knots.list, *scores = transform->scores.list;
    return transform->knots.count == 2 && scores[0] < 0 && scores[1] > 0 &&
           (transform->default_value == knots[0] || transform->default_value == knots[1]);
}

/* Without quantiles, from what the feature column itself shows. */
static double guess_number(const source *from, double level)
{
    enum { START_OF_2020 = 18262, DAYS = 365 };
    const ls_transform *reader = from->reader;
    const ls_column_summary seen = from->use->seen;
    const bool direct = reader->normalizer.count == 0 && reader->date_part <= LS_DATE_TIME;
    if (reader->type == LS_WEIGHTED_COLUMN) return 1;
    if (direct && reader->type == LS_IDENTITY_COLUMN)
        return (double)index_at(level, reader->id_count);
    if (direct && reader->ramp_centers.count > 0) return edge_at(reader, level);
    if (direct && is_flag(reader)) {
        const double *scores = reader->scores.list;
        return reader->knots.list[level >= scores[1] / (scores[1] - scores[0])];
    }
    if (reader->date_part <= LS_DATE_TIME && !isnan(reader->default_value))
        return reader->default_value;
    if (direct && reader->boundary_count > 0)
        return (double)reader->boundaries[index_at(level, reader->boundary_count)];
    if (direct && reader->mean != 0) return reader->mean;
    if (seen.least <= seen.greatest) return seen.least + level * (seen.greatest - seen.least);
    if (reads_dates(reader)) return START_OF_2020 + level * DAYS;
    return direct ? 0 : 1; /* which a logarithm takes */
}

/* Any word of the vocabulary, or else a new one, which reads as a whole number too. */
static cell rare_word(const ls_transform *reader, double level)
{
    const double first_new = 987654321000;
    const size_t size = ls_dictionary_size(&reader->vocabulary);
    if (size == 0) return (cell){.number = first_new + (double)index_at(level, 1000)};
    return (cell){.word = ls_dictionary_at(&reader->vocabulary, index_at(level, size)).bytes};
}

static cell cell_at(const source *from, double level)
{
    const ls_transform *reader = from->reader;
    if (from->use->list.separator && !reads_quantities(reader))
        return (cell){.number = (double)NAN};
    double below = 0;
    const char *word = NULL;
    json_t *share = NULL;
    json_object_foreach(from->common, word, share)
    {
        below += json_number_value(share);
        if (level < below) return (cell){.word = word};
    }
    if (!from->common && !from->holds_weights && from->use->seen.missing_share > 0)
        below = from->use->seen.missing_share;
    if (level < below) return (cell){.number = (double)NAN};
    level = (level - below) / (1 - below);
    if (ls_transform_reads_text(reader) && !reads_dates(reader)) return rare_word(reader, level);
    const size_t count = json_array_size(from->quantiles);
    if (count == 0) return (cell){.number = guess_number(from, level)};
    return (cell){.number =
                      json_number_value(json_array_get(from->quantiles, index_at(level, count)))};
}

static ls_text spell(const source *from, cell value, ls_spelling *room)
{
    enum { FIRST_DAY = -719162, LAST_DAY = 2932896, SECONDS = 86400 }; /* years of four digits */
    if (value.word) return ls_text_of(value.word);
    if (!reads_dates(from->reader) || isnan(value.number))
        return ls_spell_number(value.number, room);
    const double days = fmin(fmax(value.number, FIRST_DAY), LAST_DAY);
    return ls_spell_time(llround(days * SECONDS), 0, LS_LOCAL, room);
}

/* An array gets the one value in all its places. */
static bool append_row(ls_column *column, const source *from, cell value)
{
    ls_spelling room;
    const bool as_word = column->type == LS_CELL_WORD;
    const ls_text text = as_word ? spell(from, value, &room) : ls_text_of("");
    const int32_t word = text.length > 0 ? ls_dictionary_add(&column->words, text) : -1;
    bool whole = text.length == 0 || word >= 0;
    for (size_t i = 0; whole && i < column->width; i++)
        whole = as_word ? ls_buffer_append(&column->cells, &word, sizeof word)
                        : ls_buffer_append(&column->cells, &value.number, sizeof value.number);
    return whole;
}

static bool add_column(const ls_features *features, size_t key, source from, ls_table *table)
{
    const ls_text name = ls_dictionary_at(&features->keys, key);
    const json_t *seen =
        json_object_get(json_object_get(features->description, "seen"), name.bytes);
    from.use = ls_use_at(features, key);
    from.quantiles = json_object_get(seen, "quantiles");
    if (from.use->as_text && !reads_dates(from.reader))
        from.common = json_object_get(seen, "common");
    ls_column *column =
        ls_table_add_column(table, name, from.use->as_text ? LS_CELL_WORD : LS_CELL_DOUBLE,
                            reads_quantities(from.reader) ? from.reader->width : 1);
    const ls_permutation order =
        ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 1), key, LS_BACKGROUND_ROWS);
    bool whole = column != NULL;
    for (size_t row = 0; whole && row < LS_BACKGROUND_ROWS; row++) {
        const double level = ((double)ls_permutation_at(&order, row) + 0.5) / LS_BACKGROUND_ROWS;
        whole = append_row(column, &from, cell_at(&from, level));
    }
    return whole;
}

ls_status ls_make_background(const ls_features *features, ls_table *table, ls_error *err)
{
    const size_t keys = ls_dictionary_size(&features->keys);
    *table = (ls_table){.rows = LS_BACKGROUND_ROWS};
    source *sources = LS_NEW(&table->arena, source, keys);
    if (!sources) return ls_fail_memory(err);
    for (size_t feed = 0; feed < features->transform_count; feed++) {
        const ls_transform *transform = &features->transforms[feed];
        if (!transform->children) note_reader(sources, transform);
        for (size_t i = 0; transform->children && i < transform->child_count; i++)
            note_reader(sources, &transform->children[i]);
    }
    for (size_t key = 0; key < keys; key++)
        if (sources[key].reader && !add_column(features, key, sources[key], table))
            return ls_fail_memory(err);
    return LS_OK;
}
