#include "data/fit/histories.h"

#include "data/columns/histories.h"
#include "data/schema/word_counts.h"
#include "data/values/spellings.h"

static ls_status check_column(const ls_schema *schema, const char *name, ls_error *err)
{
    ls_column *column = NULL;
    LS_TRY(ls_table_require_option(&schema->table, name, "history", LS_INVALID_ARGUMENT, &column,
                                   err));
    const ls_field *field = ls_schema_field(schema, name);
    if (!field)
        return ls_refuse(err, "--history names '%s'; write it as the data does, '{column:%s}'",
                         name, column->name);
    const char *fault = field->reason                   ? field->reason
                        : !ls_is_input(field)           ? "it is the label or the weight"
                        : field->kind != LS_CATEGORICAL ? "it is read as numbers"
                        : ls_is_free_text(field)        ? "--text names it"
                                                        : NULL;
    if (!fault) return LS_OK;
    return ls_refuse(err, "--history cannot take its ids from column '{column:%s}': %s", name,
                     fault);
}

static ls_status check_history(const ls_schema *schema, const char *history, ls_arena *arena,
                               ls_error *err)
{
    const char *list = ls_arena_text(arena, history, ls_history_list_length(history)),
               *item = ls_history_item(history);
    if (!list) return ls_fail_memory(err);
    LS_TRY(check_column(schema, list, err));
    if (item) LS_TRY(check_column(schema, item, err));
    if (ls_history_with_list(schema->options, list) == history &&
        !ls_is_history_item(schema->options, list))
        return LS_OK;
    return ls_refuse(
        err, "--history names the list '{column:%s}' twice; give each once, as LIST=ITEM", list);
}

ls_status ls_check_histories(const ls_schema *schema, ls_error *err)
{
    ls_arena arena = {0};
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && i < json_array_size(schema->options->histories); i++)
        status = check_history(schema, ls_history_at(schema->options, i), &arena, err);
    ls_arena_release(&arena);
    return status;
}

/* The column of the data that an embedding or an indicator reads, or else "". */
static const char *key_of(const json_t *column)
{
    const char *key = ls_json_text(json_object_get(column, "of"), "key");
    return key && !ls_json_text_is(column, "type", "label_means") ? key : "";
}

/* A history takes its item's words and no others. Its own would give the label away: a rare item
 * gets into many histories if it was clicked, so an unknown one would be one that nobody clicks. */
static json_t *with_ids_of(const json_t *item, const json_t *history)
{
    static const char *const keys[] = {"type",       "match",           "num_buckets",
                                       "vocabulary", "num_oov_buckets", "runs_unseen"};
    json_t *copy = json_deep_copy(history);
    for (size_t i = 0; i < LS_COUNT(keys); i++) {
        json_t *value = json_object_get(item, keys[i]);
        (void)json_object_del(copy, keys[i]);
        if (value) copy = ls_json_put(copy, keys[i], json_incref(value));
    }
    return copy;
}

/* Columns of few values come as indicators, which have no width. */
static size_t width_of(const json_t *column)
{
    enum { FOR_FEW_VALUES = 8 };
    const json_t *dimension = json_object_get(column, "dimension");
    return dimension ? (size_t)json_integer_value(dimension) : FOR_FEW_VALUES;
}

static json_t *embedded(json_t *column, const char *type, json_t *ids, size_t width)
{
    json_t *embedding = ls_json_put(json_copy(column), "of", ids);
    embedding = ls_json_put(embedding, "type", json_string(type));
    return ls_json_put(embedding, "dimension", ls_json_count(width));
}

/* The table is named after the item alone, so that it stays the same as histories come and go. */
static json_t *shared_with_histories(const ls_data_options *options, json_t *item,
                                     const json_t *columns)
{
    const json_t *ids = json_object_get(item, "of");
    json_t *members = ls_json_push(json_array(), json_deep_copy(ids));
    size_t width = width_of(item);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *column = json_array_get(columns, i);
        const char *history = ls_history_with_list(options, key_of(column));
        if (!history || !ls_is_named(ls_history_item(history), key_of(item))) continue;
        members = ls_json_push(members, with_ids_of(ids, json_object_get(column, "of")));
        width = ls_max(width, width_of(column));
    }
    const char *name = ls_json_text(ids, "name");
    return ls_json_put(embedded(item, "shared_embedding", members, width), "name",
                       json_sprintf("%s_shared_embedding", name ? name : key_of(item)));
}

static json_t *deep_columns(const ls_data_options *options, const json_t *columns)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i);
        const char *history = ls_history_with_list(options, key_of(column));
        if (ls_is_history_item(options, key_of(column)))
            list = ls_json_push(list, shared_with_histories(options, column, columns));
        else if (!history)
            list = ls_json_push(list, json_incref(column));
        else if (!ls_history_item(history))
            list = ls_json_push(list, embedded(column, "embedding",
                                               json_incref(json_object_get(column, "of")),
                                               width_of(column)));
    }
    return list;
}

ls_status ls_share_history_tables(const ls_data_options *options, json_t *description,
                                  ls_error *err)
{
    const char *deep = ls_tower_settings[LS_DEEP];
    if (!options->histories || !json_object_get(description, deep)) return LS_OK;
    json_t *wide = json_object_get(description, ls_tower_settings[LS_WIDE]);
    /* A tower cannot be empty. */
    for (size_t i = json_array_size(wide); i-- > 0 && json_array_size(wide) > 1;)
        if (ls_history_with_list(options, ls_json_text(json_array_get(wide, i), "key")))
            (void)json_array_remove(wide, i);
    json_t *columns = deep_columns(options, json_object_get(description, deep));
    return json_object_set_new(description, deep, columns) == 0 ? LS_OK : ls_fail_memory(err);
}

typedef struct coverage {
    const ls_split *split;
    ls_dictionary words; /* the item's */
    ls_spellings spellings;
    ls_buffer room;
    uint64_t cells, unknown;
} coverage;

static ls_status cover_chunk(void *context, const ls_table *chunk, const ls_column *values,
                             ls_error *err)
{
    coverage *in = context;
    ls_arena arena = {0};
    const uint32_t *tally = ls_tally_words(chunk, values, in->split, &arena);
    bool whole = tally != NULL;
    for (size_t i = 0; whole && i < ls_dictionary_size(&values->words); i++) {
        int32_t known = -1;
        whole = ls_spellings_find(&in->spellings, &in->words, ls_dictionary_at(&values->words, i),
                                  &in->room, &known);
        in->cells += tally[i];
        in->unknown += known < 0 ? tally[i] : 0;
    }
    ls_arena_release(&arena);
    return whole ? LS_OK : ls_fail_memory(err);
}

static bool index_words(const json_t *vocabulary, coverage *in)
{
    for (size_t i = 0; i < json_array_size(vocabulary); i++)
        if (ls_dictionary_add(&in->words,
                              ls_text_of(json_string_value(json_array_get(vocabulary, i)))) < 0)
            return false;
    return ls_spellings_index(&in->words, LS_FOLD_PUNCTUATION, &in->spellings);
}

static ls_status find_rare_share(const ls_schema *schema, ls_field *field, const json_t *vocabulary,
                                 ls_error *err)
{
    coverage in = {.split = schema->split};
    const ls_status status = index_words(vocabulary, &in)
                                 ? ls_visit_field(schema, field, cover_chunk, &in, err)
                                 : ls_fail_memory(err);
    field->all.rare_share = (double)in.unknown / (double)ls_max(in.cells, 1);
    ls_dictionary_release(&in.words);
    ls_spellings_release(&in.spellings);
    ls_buffer_release(&in.room);
    return status;
}

ls_status ls_profile_histories(ls_schema *schema, const json_t *kept_ids, ls_error *err)
{
    for (ls_field *field = schema->fields; field < schema->fields + schema->count; field++) {
        const char *history = ls_history_with_list(schema->options, field->name);
        if (!history || !ls_history_item(history)) continue;
        const ls_field *item = ls_schema_field(schema, ls_history_item(history));
        const json_t *kept = json_object_get(kept_ids, item->name),
                     *words = kept ? json_object_get(kept, "vocabulary") : item->all.vocabulary;
        if (words) LS_TRY(find_rare_share(schema, field, words, err));
        if (field->all.width == 1 && item->all.width > 1)
            field->warning = "it has one value a row, and its item has lists; --history takes the "
                             "list first, as LIST=ITEM";
        else if (words && field->all.rare_share > 0.5)
            field->warning = "most of its ids are rare or absent in its item's column, and count "
                             "as unknown; check --history LIST=ITEM and --list-separator, or give "
                             "--history LIST for a table of its own";
    }
    return LS_OK;
}

json_t *ls_unshared_columns(const json_t *columns)
{
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *column = json_array_get(columns, i), *members = json_object_get(column, "of");
        if (!json_is_array(members)) list = ls_json_push(list, json_incref(column));
        for (size_t n = 0; n < json_array_size(members); n++) {
            json_t *own = embedded(column, "embedding", json_incref(json_array_get(members, n)),
                                   width_of(column));
            (void)json_object_del(own, "name");
            list = ls_json_push(list, own);
        }
    }
    return list;
}
