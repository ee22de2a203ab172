#include "export/onnx/builder.h"

#include <inttypes.h>

#include "data/columns/declared.h"

static size_t unknown_buckets(const ls_transform *transform)
{
    return transform->id_count - ls_dictionary_size(&transform->vocabulary);
}

static bool needs_hash(const ls_transform *transform)
{
    return transform->type == LS_HASH_COLUMN || transform->type == LS_CROSSED_COLUMN ||
           (transform->type == LS_VOCABULARY_COLUMN && unknown_buckets(transform) > 1);
}

/* How the transforms take one column of the data. */
typedef struct column_use {
    bool is_read, text, numbers;
    size_t columns;
    const char *input;
    ls_onnx_type type;
    const char *date_inputs[LS_DATE_PART_COUNT];
} column_use;

static bool reads_column(const ls_onnx_feed *feed)
{
    return feed->transform && !feed->takes_ids && !feed->transform->children &&
           feed->transform->date_part == LS_NO_DATE;
}

/* The declared type, or else the narrowest that serves every transform that reads the column. */
static ls_onnx_io io_for_column(const ls_spec *spec, const column_use *use, const char *key)
{
    const ls_value_type declared = ls_declared_for(&spec->job->data, key).type;
    if (use->text)
        return (ls_onnx_io){.name = key,
                            .type = LS_ONNX_STRING,
                            .columns = use->columns,
                            .doc = "\"\" is missing, and pads lists"};
    if (declared == LS_INTEGERS || !use->numbers)
        return (ls_onnx_io){.name = key,
                            .type = LS_ONNX_INT64,
                            .columns = use->columns,
                            .doc = "as a category, -1 is missing, and pads lists"};
    return (ls_onnx_io){.name = key,
                        .type = declared == LS_FLOATS ? LS_ONNX_FLOAT : LS_ONNX_DOUBLE,
                        .columns = use->columns,
                        .doc = "NaN is missing, and pads lists"};
}

static void add_columns(ls_onnx *onnx, const ls_spec *spec, ls_onnx_feed *feeds, column_use *uses)
{
    const ls_features *features = &spec->features;
    const ls_onnx_feed *end = feeds + features->transform_count;
    for (const ls_onnx_feed *feed = feeds; feed < end; feed++) {
        if (!reads_column(feed)) continue;
        const ls_transform *transform = feed->transform;
        column_use *use = &uses[transform->key_number];
        use->is_read = true;
        use->text |= ls_transform_reads_text(transform) && !transform->integers;
        use->numbers |= !ls_transform_reads_text(transform);
        if (!ls_transform_is_ragged(transform))
            use->columns = ls_max(use->columns, transform->width);
    }
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        if (!uses[i].is_read) continue;
        const ls_onnx_io io =
            io_for_column(spec, &uses[i], ls_dictionary_at(&features->keys, i).bytes);
        uses[i].input = ls_onnx_input(onnx, io);
        uses[i].type = io.type;
    }
    for (ls_onnx_feed *feed = feeds; feed < end; feed++) {
        if (!reads_column(feed)) continue;
        feed->input = uses[feed->transform->key_number].input;
        feed->type = uses[feed->transform->key_number].type;
    }
}

static const char *cross_formula(ls_arena *arena, const ls_transform *cross)
{
    const char *keys = "";
    for (size_t i = 0; keys && i < cross->child_count; i++) {
        const ls_transform *child = &cross->children[i];
        const char *form = child->type != LS_RAW_COLUMN ? "id"
                           : child->integers            ? "int"
                                                        : "fingerprint";
        keys = ls_arena_format(arena, "%s%s%s(%s)", keys, i > 0 ? ", " : "", form, child->name);
    }
    return keys ? ls_arena_format(arena, "cross([%s], %" PRIu64 ") %% %zu", keys, cross->hash_key,
                                  cross->id_count)
                : NULL;
}

/* In the terms of docs/reference/export.md. */
static const char *formula(ls_arena *arena, const ls_transform *transform)
{
    if (transform->type == LS_CROSSED_COLUMN) return cross_formula(arena, transform);
    if (transform->type == LS_HASH_COLUMN && transform->list.terms && !transform->by_value)
        return ls_arena_format(arena, "fingerprint(term) %% %zu for each of terms(%s)",
                               transform->id_count, transform->key);
    if (transform->type == LS_HASH_COLUMN)
        return ls_arena_format(arena, "fingerprint(%s%s%s) %% %zu",
                               !transform->by_value                 ? ""
                               : transform->folding == LS_FOLD_FORM ? "cased_value("
                                                                    : "value(",
                               transform->key, transform->by_value ? ")" : "", transform->id_count);
    return ls_arena_format(arena,
                           "the place of %s in its vocabulary, else %zu + fingerprint(%s) %% %zu",
                           transform->key, ls_dictionary_size(&transform->vocabulary),
                           transform->key, unknown_buckets(transform));
}

static void add_ids(ls_onnx *onnx, ls_onnx_feed *feed, json_t *warnings)
{
    ls_arena *arena = &onnx->arena;
    const ls_transform *transform = feed->transform;
    const char *how = formula(arena, transform);
    if (!how) return;
    const char *doc = ls_arena_format(
        arena, "takes ids, as ONNX has no operator for TensorFlow's hash: %s, or -1 for none", how);
    feed->type = LS_ONNX_INT64;
    feed->input =
        ls_onnx_input(onnx, (ls_onnx_io){.name = ls_arena_format(arena, "%s_ids", transform->name),
                                         .type = feed->type,
                                         .columns = !ls_transform_is_ragged(transform),
                                         .doc = doc});
    onnx->failed |=
        !feed->input || !doc ||
        json_array_append_new(warnings, json_sprintf("input '%s' %s", feed->input, doc)) != 0;
}

static void add_date_part(ls_onnx *onnx, ls_onnx_feed *feed, column_use *use, json_t *warnings)
{
    static const char *const meanings[LS_DATE_PART_COUNT] = {
        [LS_DATE_TIME] = "days since 1970 began in UTC",
        [LS_DATE_MONTH] = "month, from 0",
        [LS_DATE_DAY] = "day of the month, from 0",
        [LS_DATE_WEEKDAY] = "weekday, with 0 for Monday",
        [LS_DATE_HOUR] = "hour"};
    const ls_transform *transform = feed->transform;
    feed->type = LS_ONNX_DOUBLE;
    feed->input = use->date_inputs[transform->date_part];
    if (feed->input) return;
    const char *name = ls_arena_format(&onnx->arena, "%s_%s", transform->key,
                                       ls_date_part_names[transform->date_part]);
    const char *doc = ls_arena_format(
        &onnx->arena, "takes a number, as ONNX cannot read dates: for %s, the %s, or NaN for none",
        transform->key, meanings[transform->date_part]);
    const char *input = feed->input = use->date_inputs[transform->date_part] = ls_onnx_input(
        onnx, (ls_onnx_io){
                  .name = name, .type = LS_ONNX_DOUBLE, .columns = transform->width, .doc = doc});
    onnx->failed |= !input || !doc ||
                    json_array_append_new(warnings, json_sprintf("input '%s' %s", input, doc)) != 0;
}

void ls_onnx_add_inputs(ls_onnx *onnx, const ls_spec *spec, ls_onnx_feed *feeds, json_t *warnings)
{
    const ls_features *features = &spec->features;
    for (size_t i = 0; i < features->transform_count; i++)
        feeds[i].takes_ids = feeds[i].transform && needs_hash(feeds[i].transform);
    column_use *uses = LS_NEW(&onnx->arena, column_use, ls_dictionary_size(&features->keys));
    if (!uses) return;
    /* Columns first, so that each keeps its own name. */
    add_columns(onnx, spec, feeds, uses);
    for (size_t i = 0; i < ls_dictionary_size(&features->keys); i++) {
        const char *separator = ls_use_at(features, i)->list.separator;
        if (!separator || *separator) continue;
        onnx->failed |=
            json_array_append_new(
                warnings,
                json_sprintf("column '%s' comes as a list of its words in lower case, as ONNX "
                             "cannot split text",
                             ls_dictionary_at(&features->keys, i).bytes)) != 0;
    }
    for (size_t i = 0; i < features->transform_count; i++)
        if (feeds[i].takes_ids)
            add_ids(onnx, &feeds[i], warnings);
        else if (feeds[i].transform && feeds[i].transform->date_part != LS_NO_DATE)
            add_date_part(onnx, &feeds[i], &uses[feeds[i].transform->key_number], warnings);
}
