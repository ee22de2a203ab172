#include "estimator/spellings.h"

#include <stdlib.h>

enum { LONGEST_FOLDED = 256 };

/* In lower case, with no spaces and no full stop after it. A long name is left as it is. */
static ls_text fold(ls_text name, char room[LONGEST_FOLDED])
{
    if (name.length > LONGEST_FOLDED) return name;
    size_t length = 0;
    for (size_t i = 0; i < name.length; i++) {
        const char letter = name.bytes[i];
        if (letter != ' ')
            room[length++] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    return (ls_text){room, length - (length > 1 && room[length - 1] == '.')};
}

int32_t ls_find_class(const ls_dictionary *classes, ls_text name)
{
    int32_t found = ls_dictionary_find(classes, name);
    if (found >= 0) return found;
    char rooms[2][LONGEST_FOLDED];
    const ls_text wanted = fold(name, rooms[0]);
    for (size_t i = 0; i < ls_dictionary_size(classes); i++) {
        const ls_text other = fold(ls_dictionary_at(classes, i), rooms[1]);
        if (other.length != wanted.length || memcmp(other.bytes, wanted.bytes, other.length) != 0)
            continue;
        if (found >= 0) return -1;
        found = (int32_t)i;
    }
    return found;
}

/* The spelling of a class that came last, and where. */
typedef struct sighting {
    int32_t word;
    size_t row;
} sighting;

typedef struct survey {
    int32_t *class_of; /* by word */
    sighting *latest;  /* by class */
    const char **names;
    size_t count;
    ls_dictionary folded;
} survey;

static ls_status take_survey(const ls_table *table, const ls_column *labels, survey *seen,
                             ls_error *err)
{
    for (size_t i = 0; i < ls_dictionary_size(&labels->words); i++) {
        char room[LONGEST_FOLDED];
        seen->class_of[i] =
            ls_dictionary_add(&seen->folded, fold(ls_dictionary_at(&labels->words, i), room));
        if (seen->class_of[i] < 0) return ls_fail_memory(err);
        seen->latest[i].word = -1;
    }
    for (size_t cell = 0; cell < table->rows * labels->width; cell++) {
        const sighting now = {ls_word_at(labels, cell), cell / labels->width};
        if (now.word < 0) continue;
        sighting *before = &seen->latest[seen->class_of[now.word]];
        const char *name = ls_dictionary_at(&labels->words, (size_t)now.word).bytes;
        if (before->word < 0)
            seen->names[seen->count++] = name;
        else if (before->word != now.word &&
                 ls_table_origin(table, before->row).file == ls_table_origin(table, now.row).file)
            return ls_fail_cell(
                table, labels, cell, err,
                "the labels '%.60s' and '%.60s' look like one class; spell them alike, or name the "
                "column in --categorical if they are two",
                ls_dictionary_at(&labels->words, (size_t)before->word).bytes, name);
        *before = now;
    }
    return LS_OK;
}

ls_status ls_list_classes(const ls_table *table, const ls_column *labels, json_t **out,
                          ls_error *err)
{
    const size_t words = ls_dictionary_size(&labels->words);
    ls_arena arena = {0};
    survey seen = {LS_NEW(&arena, int32_t, words), LS_NEW(&arena, sighting, words),
                   LS_NEW(&arena, const char *, words)};
    ls_status status = ls_arena_check(&arena, err);
    if (status == LS_OK) status = take_survey(table, labels, &seen, err);
    ls_sort_strings(seen.names, seen.count);
    *out = json_array();
    for (size_t i = 0; i < seen.count; i++)
        *out = ls_json_push(*out, json_string(seen.names[i]));
    ls_dictionary_release(&seen.folded);
    ls_arena_release(&arena);
    return status == LS_OK && !*out ? ls_fail_memory(err) : status;
}
