#include "data/schema/kinds.h"

#include <math.h>
#include <stdlib.h>

#include "data/columns/declared.h"
#include "data/columns/histories.h"
#include "data/columns/sides.h"
#include "data/schema/date_guess.h"
#include "data/table/convert.h"
#include "data/table/lists.h"
#include "data/table/notation.h"
#include "data/table/table.h"
#include "data/table/words.h"

/* Enough cells to judge by, and the most values that a short menu of phrases has. */
enum { MOST_JUDGED = 20000, MOST_PHRASES = 64 };

/* Of the first distinct cells. */
typedef struct list_counts {
    size_t cells, items, distinct_items;
    size_t shortest, usual; /* 99 in 100 are no longer than the second */
    size_t fractions;       /* among the distinct items; 0 unless all are numbers */
} list_counts;

static size_t count_fractions(const ls_dictionary *items)
{
    size_t fractions = 0;
    for (size_t i = 0; i < ls_dictionary_size(items); i++) {
        double value = 0;
        if (!ls_parse_number(ls_dictionary_at(items, i), &value)) return 0;
        fractions += value != floor(value);
    }
    return fractions;
}

/* Cells with more than `longest` items are passed over. */
static ls_status count_items(const ls_column *column, const char *separator, size_t most_cells,
                             size_t longest, list_counts *out, ls_error *err)
{
    const size_t count = ls_min(ls_dictionary_size(&column->words), most_cells);
    ls_dictionary items = {0};
    ls_list_splitter splitter = {.form = {.separator = separator, .brackets = true},
                                 .items = &items};
    uint64_t *lengths = calloc(count + 1, sizeof *lengths);
    bool whole = lengths != NULL;
    *out = (list_counts){0};
    for (size_t i = 0; whole && i < count; i++) {
        const size_t known = ls_dictionary_size(&items);
        splitter.numbers.size = 0;
        whole = ls_split_cell(&splitter, ls_dictionary_at(&column->words, i));
        const size_t length = splitter.numbers.size / sizeof(int32_t);
        if (length == 0 || length > longest) continue;
        lengths[out->cells++] = length;
        out->items += length;
        out->distinct_items += ls_dictionary_size(&items) - known;
    }
    if (whole) {
        qsort(lengths, out->cells, sizeof *lengths, ls_compare_uint64);
        out->shortest = lengths[0];
        out->usual = lengths[(ls_max(out->cells, 1) - 1) * 99 / 100];
        out->fractions = count_fractions(&items);
    }
    free(lengths);
    ls_list_splitter_release(&splitter);
    ls_dictionary_release(&items);
    return whole ? LS_OK : ls_fail_memory(err);
}

/* A few very long lists would bring many items of their own, so they are left out of the count. */
static ls_status are_lists(const ls_column *column, const char *separator, bool *out, ls_error *err)
{
    list_counts found;
    LS_TRY(count_items(column, separator, SIZE_MAX, SIZE_MAX, &found, err));
    LS_TRY(count_items(column, separator, SIZE_MAX, 4 * found.usual, &found, err));
    *out = 2 * found.distinct_items <= found.cells ||
           (found.cells > MOST_PHRASES && found.shortest < found.usual &&
            2 * found.distinct_items <= found.items);
    return LS_OK;
}

static bool are_bracketed(const ls_column *column)
{
    bool any = false;
    for (size_t i = 0; i < ls_dictionary_size(&column->words); i++) {
        const ls_text cell = ls_text_trim(ls_dictionary_at(&column->words, i));
        if (cell.length == 0 || ls_spells_missing(cell)) continue;
        if (!ls_is_bracketed(cell)) return false;
        any |= memchr(cell.bytes, ',', cell.length) || memchr(cell.bytes, ' ', cell.length) ||
               cell.bytes[1] == '\'' || cell.bytes[1] == '"';
    }
    return any;
}

/* Phrases that repeat often enough are better learnt whole. */
static bool are_sentences(const ls_table *table, const ls_column *column)
{
    enum { LEAST_WORDS = 3, LEAST_SENTENCES = 20, MOST_REPEATS = 50 };
    const size_t distinct = ls_dictionary_size(&column->words),
                 judged = ls_min(distinct, MOST_JUDGED / 10);
    size_t filled = 0;
    for (size_t row = 0; distinct >= LEAST_SENTENCES && row < table->rows; row++)
        filled += ls_word_at(column, row) >= 0;
    if (distinct < LEAST_SENTENCES ||
        filled > distinct * (distinct > MOST_PHRASES ? MOST_REPEATS : 2))
        return false;
    double words = 0;
    for (size_t i = 0; i < judged; i++)
        words += ls_count_spoken_words(ls_dictionary_at(&column->words, i));
    return words >= LEAST_WORDS * (double)judged;
}

/* Gives the separator if the cells combine the same items in many ways, LS_WORDS if they are
 * sentences, and otherwise NULL. */
static ls_status guess_separator(const ls_table *table, const ls_column *column,
                                 const char *separator, const char **out, ls_error *err)
{
    *out = NULL;
    if (column->type != LS_CELL_WORD || column->width > 1) return LS_OK;
    bool lists = are_bracketed(column);
    if (!lists && ls_holds_separator(column, separator))
        LS_TRY(are_lists(column, separator, &lists, err));
    if (lists || are_sentences(table, column)) *out = lists ? separator : LS_WORDS;
    return LS_OK;
}

/* Whether the cells are lists of one length that hold mostly fractions, as embeddings do. */
static ls_status guess_vectors(const ls_column *column, const char *separator, bool *out,
                               ls_error *err)
{
    enum { CELLS = 256 };
    list_counts found = {0};
    if (column->type == LS_CELL_WORD && column->width == 1)
        LS_TRY(count_items(column, separator, CELLS, SIZE_MAX, &found, err));
    *out = found.shortest > 1 && found.items == found.cells * found.shortest &&
           2 * found.fractions > found.distinct_items;
    return LS_OK;
}

/* For an inferred column with a separator. Every list takes the room of the longest, so one that is
 * far longer than the rest is cut. */
static ls_status complete_list_form(const ls_column *column, ls_list_form *form, ls_error *err)
{
    enum { LEAST = 512 };
    list_counts found = {0};
    if (column->type == LS_CELL_WORD)
        LS_TRY(count_items(column, form->separator, MOST_JUDGED, SIZE_MAX, &found, err));
    form->brackets = *form->separator != '\0';
    form->most_items = ls_min(ls_max(4 * found.usual, LEAST), LS_LONGEST_LIST);
    return LS_OK;
}

bool ls_is_id_name(const char *name)
{
    const size_t length = strlen(name);
    if (length < 2 || !ls_text_is_word(ls_text_of(name + length - 2), "id")) return false;
    if (length == 2) return true;
    const char before = name[length - 3];
    return strchr("_-. ", before) || (before >= 'a' && before <= 'z' && name[length - 2] == 'I');
}

/* Whether the options or its name say that it holds words, whatever they look like. */
static bool holds_words(const ls_schema *schema, const char *column)
{
    const ls_data_options *options = schema->options;
    const json_t *target = ls_target_with(schema->targets, "label", column);
    const ls_declared declared = ls_declared_for(options, column);
    if (ls_is_listed(options->categorical, column) || ls_is_listed(options->text, column) ||
        ls_is_named(options->group, column) || ls_is_named(options->query, column) ||
        ls_is_listed(options->ignore, column) || declared.type == LS_STRINGS || declared.is_list ||
        ls_target_has_lists(target))
        return true;
    const ls_use *use = ls_features_use(&schema->given, column);
    if (target) return false;
    if (schema->given.count > 0) return !use || use->as_text;
    return ls_is_in_history(options, column) ||
           (ls_is_id_name(column) && declared.type != LS_FLOATS);
}

/* Unlike a user, such a query is never seen again, so a model could only learn it by heart. */
static bool names_one_occasion(const char *query)
{
    static const char *const words[] = {"qid",     "query",   "search",    "srch",
                                        "session", "request", "impression"};
    for (size_t i = 0; i < LS_COUNT(words); i++)
        if (strcasestr(query, words[i])) return true;
    return false;
}

bool ls_schema_keeps_text(const void *context, const char *column)
{
    const ls_schema *schema = context;
    return holds_words(schema, column) || ls_leads_a_side(schema->options, column);
}

static const char *reason_to_ignore(const ls_schema *schema, const ls_field *field,
                                    const ls_column *column)
{
    if (field->target || field->is_weight) return NULL;
    if (ls_is_listed(schema->options->ignore, column->name)) return "--ignore names it";
    if (schema->given.count > 0)
        return ls_features_use(&schema->given, column->name) ? NULL : "no feature column uses it";
    if (field->is_group) return "--group names it";
    if (ls_has_sides(schema->options) && !ls_is_on_a_side(schema->options, column->name))
        return "neither tower takes it";
    if (column->unnamed) return "it has no name";
    const bool wanted = ls_is_listed(schema->options->categorical, column->name) ||
                        ls_is_listed(schema->options->numeric, column->name) ||
                        ls_is_listed(schema->options->text, column->name) ||
                        ls_is_on_a_side(schema->options, column->name) ||
                        ls_declared_for(schema->options, column->name).type != LS_UNDECLARED;
    if (wanted) return NULL;
    if (ls_is_named(schema->options->query, column->name) && names_one_occasion(column->name))
        return "it is the query; --categorical or --text would make it an input too";
    return column->unreadable;
}

/* A history is known to be a list, and logs divide theirs in several ways. */
static const char *history_separator(const ls_data_options *options, const ls_column *column)
{
    static const char *const usual[] = {"|", ";", ",", " "};
    for (size_t i = 0; !options->list_separator && i < LS_COUNT(usual); i++)
        if (ls_holds_separator(column, usual[i])) return usual[i];
    return ls_list_separator(options);
}

static const char *separator_for(const ls_schema *schema, const ls_field *field,
                                 const ls_column *column)
{
    const char *separator = ls_list_separator(schema->options);
    const ls_use *use = ls_features_use(&schema->given, field->name);
    const ls_declared declared = ls_declared_for(schema->options, field->name);
    if (field->target) return ls_target_has_lists(field->target) ? separator : NULL;
    if (use) return use->list.separator;
    if (ls_is_listed(schema->options->text, field->name)) return LS_WORDS;
    if (column->joined_by) return separator;
    if (ls_history_with_list(schema->options, field->name))
        return history_separator(schema->options, column);
    const bool may_be_list =
        declared.may_be_list || ls_is_history_item(schema->options, field->name);
    return declared.is_list || (may_be_list && ls_holds_separator(column, separator)) ? separator
                                                                                      : NULL;
}

static bool is_numeric(const ls_schema *schema, const ls_field *field, const ls_column *column)
{
    const ls_use *use = ls_features_use(&schema->given, field->name);
    if (field->is_weight || ls_is_listed(schema->options->numeric, field->name)) return true;
    /* An array of numbers marks a row's classes by their places. */
    if (ls_json_text_is(field->target, "task", "multilabel"))
        return column->width > 1 && column->type != LS_CELL_WORD;
    if (field->target) return ls_target_is_quantity(field->target);
    if (use) return use->as_numbers;
    return ls_declared_for(schema->options, field->name).type == LS_FLOATS &&
           !ls_is_listed(schema->options->categorical, field->name);
}

/* Looks for dates, lists and free text in a column of words. */
static ls_status guess_structure(ls_schema *schema, ls_field *field, ls_column *column,
                                 ls_error *err)
{
    const ls_data_options *options = schema->options;
    if (field->list.separator || column->width > 1 ||
        ls_is_listed(options->categorical, field->name) || ls_is_in_history(options, field->name))
        return LS_OK;
    LS_TRY(ls_as_categories(&schema->table, column, &field->values, err));
    field->date_order = options->date_order;
    LS_TRY(ls_guess_dates(&schema->table, field, err));
    if (field->kind == LS_DATETIME) return LS_OK;
    field->date_order = LS_ORDER_UNKNOWN;
    if (holds_words(schema, field->name)) return LS_OK;
    return guess_separator(&schema->table, column, ls_list_separator(options),
                           &field->list.separator, err);
}

/* Whole numbers that lead a tower's columns are ids, under any name. */
static ls_status guess_numbers(ls_schema *schema, const ls_field *field, ls_column *column,
                               bool *out, ls_error *err)
{
    LS_TRY(ls_guess_numeric(&schema->table, column, out, err));
    if (!*out || field->target || column->width > 1 ||
        !ls_leads_a_side(schema->options, field->name))
        return LS_OK;
    const ls_column *values = NULL;
    LS_TRY(ls_as_categories(&schema->table, column, &values, err));
    *out = false;
    for (size_t i = 0; !*out && i < ls_dictionary_size(&values->words); i++) {
        const ls_text word = ls_dictionary_at(&values->words, i);
        *out = !ls_cell_integer(word, &(int64_t){0}) && !ls_spells_missing(word);
    }
    return LS_OK;
}

ls_status ls_choose_kind(ls_schema *schema, ls_field *field, ls_column *column, ls_error *err)
{
    field->reason = reason_to_ignore(schema, field, column);
    field->kind = LS_IGNORED;
    if (field->reason) return LS_OK;
    ls_settle_column(column);
    field->list.separator = separator_for(schema, field, column);
    bool numeric = is_numeric(schema, field, column);
    if (!numeric && !field->list.separator && !holds_words(schema, column->name) &&
        (field->target || !column->nominal))
        LS_TRY(guess_numbers(schema, field, column, &numeric, err));
    field->kind = numeric ? LS_NUMERIC : LS_CATEGORICAL;
    if (numeric || field->target) return LS_OK;
    const ls_use *use = ls_features_use(&schema->given, field->name);
    if (use) field->list = use->list;
    if (use) return LS_OK;
    const char *separator = ls_list_separator(schema->options);
    if (!holds_words(schema, field->name)) LS_TRY(guess_vectors(column, separator, &numeric, err));
    if (numeric) {
        field->kind = LS_NUMERIC;
        field->list = (ls_list_form){.separator = separator, .brackets = true};
        return LS_OK;
    }
    LS_TRY(guess_structure(schema, field, column, err));
    if (!field->list.separator) return LS_OK;
    LS_TRY(complete_list_form(column, &field->list, err));
    field->list.keeps_last = ls_history_with_list(schema->options, field->name) != NULL;
    if (field->list.keeps_last) field->list.most_items = schema->options->history_length;
    return LS_OK;
}
