#include "data/schema/classes.h"

#include <stdlib.h>

#include "data/columns/targets.h"
#include "data/schema/vocabulary.h"
#include "data/table/convert.h"
#include "data/values/spellings.h"

typedef struct merging {
    const ls_table *table;
    const ls_column *labels;
    int32_t *forms, *classes; /* by word: its group in each folding */
    uint32_t *form_counts, *class_counts;
    int32_t *names; /* by class: its word, plus one */
    size_t *latest; /* by class: the last cell that spelled it in a common way, plus one */
} merging;

static ls_status choose_name(const merging *in, size_t cell, ls_error *err)
{
    const ls_column *labels = in->labels;
    const int32_t word = ls_word_at(labels, cell), class = in->classes[word];
    const size_t count = in->form_counts[in->forms[word]], all = in->class_counts[class];
    if (2 * count <= all && !ls_is_common_spelling(count, all)) return LS_OK;
    const size_t last = in->latest[class];
    in->latest[class] = cell + 1;
    if (last == 0) in->names[class] = word + 1;
    if (last == 0 || in->forms[ls_word_at(labels, last - 1)] == in->forms[word] ||
        ls_table_origin(in->table, (last - 1) / labels->width).file !=
            ls_table_origin(in->table, cell / labels->width).file)
        return LS_OK;
    return ls_fail_cell(in->table, labels, cell, err,
                        "the labels '%.60s' and '%.60s' look like one class; spell them alike, or "
                        "name the column in --categorical if they are two",
                        ls_text_at(labels, last - 1).bytes, ls_text_at(labels, cell).bytes);
}

static ls_status respell(const merging *in, int32_t *cells, size_t count, ls_error *err)
{
    memcpy(cells, in->labels->cells.data, count * sizeof *cells);
    for (size_t cell = 0; cell < count; cell++) {
        if (cells[cell] < 0) continue;
        in->form_counts[in->forms[cells[cell]]]++;
        in->class_counts[in->classes[cells[cell]]]++;
    }
    for (size_t cell = 0; cell < count; cell++)
        if (cells[cell] >= 0) LS_TRY(choose_name(in, cell, err));
    for (size_t cell = 0; cell < count; cell++) {
        if (cells[cell] < 0) continue;
        int32_t *name = &in->names[in->classes[cells[cell]]];
        if (*name == 0) *name = cells[cell] + 1;
        cells[cell] = *name - 1;
    }
    return LS_OK;
}

ls_status ls_merge_classes(ls_table *table, const ls_column **labels, ls_error *err)
{
    const ls_column *written = *labels;
    ls_arena *arena = &table->arena;
    const size_t words = ls_dictionary_size(&written->words), count = table->rows * written->width;
    merging in = {.table = table, .labels = written, .classes = LS_NEW(arena, int32_t, words)};
    if (arena->failed || !ls_group_spellings(&written->words, LS_FOLD_PUNCTUATION, in.classes))
        return ls_fail_memory(err);
    bool any = false;
    for (size_t i = 0; i < words; i++)
        any |= in.classes[i] != (int32_t)i;
    if (!any) return LS_OK;

    in.forms = LS_NEW(arena, int32_t, words);
    in.form_counts = LS_NEW(arena, uint32_t, words);
    in.class_counts = LS_NEW(arena, uint32_t, words);
    in.names = LS_NEW(arena, int32_t, words);
    in.latest = LS_NEW(arena, size_t, words);
    ls_column *merged = ls_column_like(written, LS_CELL_WORD, table->rows, arena);
    if (arena->failed || !ls_group_spellings(&written->words, LS_FOLD_FORM, in.forms))
        return ls_fail_memory(err);
    *labels = merged;
    return respell(&in, merged->cells.data, count, err);
}

/* Whether the words themselves say that the second is the positive one. */
static bool is_negation(const char *negative, const char *positive)
{
    static const char *const pairs[][2] = {
        {"no", "yes"}, {"n", "y"},     {"false", "true"}, {"f", "t"},
        {"0", "1"},    {"off", "on"},  {"neg", "pos"},    {"negative", "positive"},
        {"-", "+"},    {"non", "oui"}, {"nein", "ja"},    {"nee", "ja"},
        {"no", "si"},  {"no", "sí"},   {"não", "sim"},    {"absent", "present"}};
    static const char *const prefixes[] = {"no",   "no_", "no-",  "non", "non_",
                                           "non-", "not", "not_", "not-"};
    ls_text no = ls_text_of(negative), yes = ls_text_of(positive);
    (void)ls_take_suffix(&no, ".");
    (void)ls_take_suffix(&yes, ".");
    for (size_t i = 0; i < LS_COUNT(pairs); i++)
        if (ls_text_alike(no, ls_text_of(pairs[i][0])) &&
            ls_text_alike(yes, ls_text_of(pairs[i][1])))
            return true;
    for (size_t i = 0; i < LS_COUNT(prefixes); i++) {
        const size_t length = strlen(prefixes[i]);
        if (no.length > length && ls_text_is_word((ls_text){no.bytes, length}, prefixes[i]) &&
            ls_text_alike((ls_text){no.bytes + length, no.length - length}, yes))
            return true;
    }
    return false;
}

/* Near a balance the order stays, so that a little new data does not swap the classes. */
static bool is_first_positive(const ls_column *labels, const uint32_t *counts, const json_t *two)
{
    const char *first = json_string_value(json_array_get(two, 0)),
               *second = json_string_value(json_array_get(two, 1));
    double numbers[2];
    if (is_negation(second, first)) return true;
    if (is_negation(first, second) || (ls_parse_number(ls_text_of(first), &numbers[0]) &&
                                       ls_parse_number(ls_text_of(second), &numbers[1])))
        return false;
    uint64_t rows[2] = {0};
    for (size_t i = 0; i < ls_dictionary_size(&labels->words); i++)
        rows[strcmp(ls_dictionary_at(&labels->words, i).bytes, first) != 0] += counts[i];
    return 3 * rows[0] < 2 * rows[1];
}

json_t *ls_list_classes(const ls_column *labels, bool rare_last)
{
    uint32_t *counts = calloc(ls_dictionary_size(&labels->words) + 1, sizeof *counts);
    if (!counts) return NULL;
    for (size_t cell = 0; cell < labels->cells.size / sizeof(int32_t); cell++)
        counts[ls_word_at(labels, cell) + 1]++;
    json_t *list = ls_list_words(&labels->words, counts + 1, 1);
    if (rare_last && json_array_size(list) == 2 && is_first_positive(labels, counts + 1, list)) {
        list = ls_json_push(list, json_incref(json_array_get(list, 0)));
        (void)json_array_remove(list, 0);
    }
    free(counts);
    return list;
}

bool ls_which_of_two(const char *const classes[2], const char *name, int32_t *out)
{
    ls_dictionary words = {0};
    ls_spellings index = {0};
    ls_buffer room = {0};
    const bool whole = ls_dictionary_add(&words, ls_text_of(classes[0])) >= 0 &&
                       ls_dictionary_add(&words, ls_text_of(classes[1])) >= 0 &&
                       ls_spellings_index(&words, LS_FOLD_PUNCTUATION, &index) &&
                       ls_spellings_find(&index, &words, ls_text_of(name), &room, out);
    ls_buffer_release(&room);
    ls_spellings_release(&index);
    ls_dictionary_release(&words);
    return whole;
}

/* Among many classes, such as countries, NA is more likely to be one of them. */
static ls_status check_text_classes(const ls_table *table, const ls_column *labels, ls_error *err)
{
    size_t classes = 0;
    for (size_t i = 0; i < ls_dictionary_size(&labels->words); i++)
        classes += !ls_spells_missing(ls_dictionary_at(&labels->words, i));
    if (classes > LS_FEW_CLASSES || classes == ls_dictionary_size(&labels->words)) return LS_OK;
    for (size_t cell = 0; cell < table->rows * labels->width; cell++) {
        if (ls_word_at(labels, cell) < 0) continue;
        const ls_text text = ls_dictionary_at(&labels->words, (size_t)ls_word_at(labels, cell));
        if (ls_spells_missing(text))
            return ls_fail_cell(
                table, labels, cell, err,
                "the label '%.*s' looks missing; fill it in, give --on-bad-row skip to leave such "
                "rows out, or name the column in --categorical if this is a class",
                LS_QUOTED(text));
    }
    return LS_OK;
}

static bool has_few_values(const ls_column *numbers, size_t cells)
{
    double seen[LS_FEW_CLASSES];
    size_t count = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        const double value = ls_number_at(numbers, cell);
        bool known = isnan(value);
        for (size_t i = 0; i < count; i++)
            known |= seen[i] == value;
        if (known) continue;
        if (count == LS_FEW_CLASSES) return false;
        seen[count++] = value;
    }
    return true;
}

/* From 2^53 on, neighbouring whole numbers are one double, and would be one class. */
static ls_status check_numeric_classes(const ls_table *table, const json_t *target,
                                       const ls_column *labels, ls_error *err)
{
    const size_t cells = table->rows * labels->width;
    if (ls_target_is_quantity(target) ||
        (!json_object_get(target, "task") && !has_few_values(labels, cells)))
        return LS_OK;
    for (size_t cell = 0; cell < cells; cell++)
        if (fabs(ls_number_at(labels, cell)) >= 0x1p53)
            return ls_fail_cell(table, labels, cell, err,
                                "the label is 2^53 or more in size, where numbers cannot be told "
                                "from their neighbours; name the column in --categorical to read "
                                "its classes as text, or train with --task regression");
    return LS_OK;
}

ls_status ls_check_label(const ls_table *table, const ls_field *label, ls_error *err)
{
    if (label->kind == LS_CATEGORICAL) return check_text_classes(table, label->values, err);
    return check_numeric_classes(table, label->target, label->values, err);
}
