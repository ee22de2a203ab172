#include "settings/job_file_lines.h"

#include <stdlib.h>

/* A place has the `file`, and `parts`: the whole value, and then each item if it lists maps. A part
 * has its `line`, and in `keys` and `values` the first line of each word that it holds. */

static bool note_word(json_t *words, const char *word, size_t line)
{
    return !word || json_object_get(words, word) ||
           json_object_set_new(words, word, ls_json_count(line)) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): LS_YAML_MOST_DEPTH bounds it
static bool note_words(json_t *part, const ls_yaml *node)
{
    bool whole = note_word(json_object_get(part, "keys"), node->key, node->line) &&
                 note_word(json_object_get(part, "values"), node->text, node->line);
    /* It may be long, and its words are not names. */
    if (node->key && strcmp(node->key, "vocabulary") == 0) return whole;
    for (size_t i = 0; whole && i < node->count; i++)
        whole = note_words(part, &node->children[i]);
    return whole;
}

static json_t *part_of(const ls_yaml *node)
{
    json_t *part = json_pack("{sI s{} s{}}", "line", (json_int_t)node->line, "keys", "values");
    if (part && note_words(part, node)) return part;
    json_decref(part);
    return NULL;
}

json_t *ls_place_of(const char *path, const ls_yaml *value)
{
    json_t *parts = ls_json_push(json_array(), part_of(value));
    if (value->kind == LS_YAML_LIST && value->count > 0 && value->children->kind == LS_YAML_MAP)
        for (size_t i = 0; i < value->count; i++)
            parts = ls_json_push(parts, part_of(&value->children[i]));
    return ls_json_put(ls_json_put(json_object(), "file", json_string_nocheck(path)), "parts",
                       parts);
}

static json_int_t line_in(const json_t *part, const char *kind, const char *word)
{
    return json_integer_value(json_object_get(json_object_get(part, kind), word));
}

/* The option that an error blames, and the part of its value: an item, or else the whole. */
typedef struct blame {
    const json_t *places, *place, *part;
    json_int_t line; /* of the first thing that the error names and the part holds */
} blame;

static blame find_blame(const json_t *places, const ls_error *err)
{
    blame found = {.places = places};
    ls_error_mark mark;
    for (size_t i = 0; found.line == 0 && ls_error_mark_at(err, i, &mark); i++) {
        char word[256];
        ls_error_read_mark(err, mark, word, sizeof word);
        /* Only a mistake in the settings is the fault of an option that the advice names. */
        if (mark.field == LS_ERROR_ADVICE && (found.place || err->status != LS_INVALID_ARGUMENT))
            break;
        const json_t *parts = json_object_get(found.place, "parts");
        if (!found.place && mark.field == LS_ERROR_OPTION) {
            found.place = json_object_get(places, word);
            found.part = json_array_get(json_object_get(found.place, "parts"), 0);
        } else if (mark.field == LS_ERROR_ITEM) {
            const json_t *item = json_array_get(parts, strtoul(word, NULL, 10));
            if (item) found.part = item;
        } else {
            found.line = line_in(found.part, "keys", word);
            if (found.line == 0 && mark.field != LS_ERROR_OPTION)
                found.line = line_in(found.part, "values", word);
        }
    }
    if (found.line == 0) found.line = json_integer_value(json_object_get(found.part, "line"));
    return found;
}

/* An option that came from the file is spelled as its key. */
static const char *spell_as_key(void *context, const char *name)
{
    const blame *in = context;
    return json_object_get(in->places, name) || line_in(in->part, "keys", name) != 0 ? name : NULL;
}

/* For an error that names no option, such as one about a column that the data lacks. */
static void locate_word(json_t *places, ls_error *err)
{
    char word[256];
    const bool of_cell =
        ls_error_get(err, LS_ERROR_LINE, NULL, 0) || ls_error_get(err, LS_ERROR_ROW, NULL, 0);
    if (of_cell || !(ls_error_get(err, LS_ERROR_COLUMN, word, sizeof word) ||
                     (err->status == LS_INVALID_ARGUMENT &&
                      ls_error_get(err, LS_ERROR_VALUE, word, sizeof word))))
        return;
    for (void *each = json_object_iter(places); each; each = json_object_iter_next(places, each)) {
        const json_t *place = json_object_iter_value(each);
        const json_t *whole = json_array_get(json_object_get(place, "parts"), 0);
        if (line_in(whole, "values", word) == 0) continue;
        ls_error_prefix(err, "{file:%s}, line {line:%lld}: %s", ls_json_text(place, "file"),
                        line_in(whole, "values", word), json_object_iter_key(each));
        return;
    }
}

void ls_places_locate(json_t *places, ls_error *err)
{
    blame found = find_blame(places, err);
    if (!found.place) {
        locate_word(places, err);
        return;
    }
    ls_error_spell_options(err, spell_as_key, &found);
    ls_error_prefix(err, "{file:%s}, line {line:%lld}", ls_json_text(found.place, "file"),
                    found.line);
}
