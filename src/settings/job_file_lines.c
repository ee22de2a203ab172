#include "settings/job_file_lines.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"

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

/* An option or a quoted word in a message. */
typedef struct mention {
    const char *start, *end;
    bool is_option;
    char word[256]; /* an option's with underscores */
} mention;

/* Moves to the next one, if there is any. Start with `end` at the text. */
static bool next_mention(mention *found)
{
    for (const char *at = found->end; *at; at++) {
        if (at > found->end && at[-1] != ' ' && at[-1] != '(') continue;
        const char *quote = *at == '\'' ? strchr(at + 1, '\'') : NULL;
        if (!quote && strncmp(at, "--", 2) != 0) continue;
        const char *word = at + (quote ? 1 : 2);
        const size_t length =
            quote ? (size_t)(quote - word) : strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-");
        *found =
            (mention){.start = at, .end = word + length + (quote != NULL), .is_option = !quote};
        (void)snprintf(found->word, sizeof found->word, "%.*s", (int)length, word);
        for (char *dash = found->word; !quote && (dash = strchr(dash, '-'));)
            *dash = '_';
        return true;
    }
    return false;
}

static json_int_t line_in(const json_t *part, const char *kind, const char *word)
{
    return json_integer_value(json_object_get(json_object_get(part, kind), word));
}

/* The item that ", column 3" names, or else the whole. */
static const json_t *part_named(const json_t *place, const char *text)
{
    const json_t *parts = json_object_get(place, "parts");
    const char *space = strncmp(text, ", ", 2) == 0 ? strchr(text + 2, ' ') : NULL;
    const json_t *item = space ? json_array_get(parts, strtoul(space, NULL, 10)) : NULL;
    return item ? item : json_array_get(parts, 0);
}

/* The line of the first thing that `text` mentions and the part holds. */
static json_int_t line_of(const json_t *part, const char *text)
{
    const char *advice = strchr(text, ';');
    for (mention each = {.end = text}; next_mention(&each) && (!advice || each.start < advice);) {
        json_int_t line = line_in(part, "keys", each.word);
        if (line == 0 && !each.is_option) line = line_in(part, "values", each.word);
        if (line != 0) return line;
    }
    return json_integer_value(json_object_get(part, "line"));
}

/* Puts the place first, and spells each option that came from the file as its key. */
static void rewrite(const json_t *places, const mention *option, const char *message, ls_error *err)
{
    const json_t *place = json_object_get(places, option->word);
    const json_t *part = part_named(place, option->end);
    ls_error_set(err, err->status, "%s, line %lld: ", ls_json_text(place, "file"),
                 line_of(part, option->end));
    for (mention each = {.end = message}; next_mention(&each);) {
        if (!each.is_option ||
            (!json_object_get(places, each.word) && line_in(part, "keys", each.word) == 0))
            continue;
        ls_error_append(err, "%.*s%s", (int)(each.start - message), message, each.word);
        message = each.end;
    }
    ls_error_append(err, "%s", message);
}

/* For a message that names no option, such as one about a column that the data lacks. */
static void locate_word(json_t *places, const char *word, ls_error *err)
{
    for (void *each = json_object_iter(places); each; each = json_object_iter_next(places, each)) {
        const json_t *place = json_object_iter_value(each);
        const json_int_t line = line_in(part_named(place, ""), "values", word);
        if (line == 0) continue;
        ls_error_prefix(err, "%s, line %lld: %s", ls_json_text(place, "file"), line,
                        json_object_iter_key(each));
        return;
    }
}

void ls_places_locate(json_t *places, ls_error *err)
{
    const ls_error cause = *err;
    const bool mistake = cause.status == LS_INVALID_ARGUMENT;
    mention each = {.end = cause.message};
    while (next_mention(&each)) {
        if (!each.is_option) continue;
        /* In other failures, a later option is advice and not the cause. */
        const bool blamed = mistake || each.start == cause.message || each.start[-2] == ':';
        if (!blamed || !json_object_get(places, each.word)) continue;
        rewrite(places, &each, cause.message, err);
        return;
    }
    each = (mention){.end = cause.message};
    if (next_mention(&each) && !each.is_option &&
        (mistake || strstr(cause.message, "has no column '")))
        locate_word(places, each.word, err);
}
