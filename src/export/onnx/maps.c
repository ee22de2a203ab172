#include "export/onnx/maps.h"

#include <inttypes.h>
#include <stdio.h>

#include "data/table/convert.h"

typedef struct mapping {
    ls_onnx *onnx;
    const ls_transform *transform;
    const char *missing;
} mapping;

static bool open_map(ls_onnx *onnx, size_t room, bool integers, ls_onnx_map *map)
{
    map->ids = LS_NEW(&onnx->arena, int64_t, room);
    if (integers)
        map->integers = LS_NEW(&onnx->arena, int64_t, room);
    else
        map->texts = LS_NEW(&onnx->arena, ls_text, room);
    return map->ids && (map->integers || map->texts);
}

static void map_text(ls_onnx_map *map, ls_text text, int64_t id)
{
    map->texts[map->count] = text;
    map->ids[map->count++] = id;
}

static void map_integer(ls_onnx_map *map, int64_t value, int64_t id)
{
    map->integers[map->count] = value;
    map->ids[map->count++] = id;
}

/* A whole number is looked up by its plain digits, so it matches no word such as "07". */
static bool spells_integer(const char *word, int64_t *value)
{
    char digits[LS_NUMBER_TEXT_SIZE];
    if (!ls_cell_integer(ls_text_of(word), value)) return false;
    (void)snprintf(digits, sizeof digits, "%" PRId64, *value);
    return strcmp(word, digits) == 0;
}

static void map_integers(const mapping *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    int64_t mark = -1, value = 0;
    if (!in->missing || !spells_integer(in->missing, &mark)) mark = -1;
    map_integer(map, -1, -1);
    if (mark != -1) map_integer(map, mark, -1);
    for (size_t id = 0; id < ls_dictionary_size(words); id++)
        if (spells_integer(ls_dictionary_at(words, id).bytes, &value) && value != -1 &&
            value != mark)
            map_integer(map, value, (int64_t)id);
}

static void map_words(const mapping *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    const char *mark = in->missing ? in->missing : "";
    const char *stand_in = in->transform->missing_value;
    const int64_t blank = stand_in ? ls_dictionary_find(words, ls_text_of(stand_in)) : -1;
    map_text(map, ls_text_of(""), blank);
    if (*mark) map_text(map, ls_text_of(mark), blank);
    for (size_t id = 0; id < ls_dictionary_size(words); id++) {
        const ls_text word = ls_dictionary_at(words, id);
        if (word.length > 0 && strcmp(word.bytes, mark) != 0) map_text(map, word, (int64_t)id);
    }
}

/* ONNX compares bytes, so a small vocabulary also lists the usual other spellings of its words. */
enum { MOST_RESPELT = 4096, OTHER_SPELLINGS = 4 };

static bool is_respelt(const ls_transform *transform)
{
    return transform->by_value && !transform->integers &&
           ls_dictionary_size(&transform->vocabulary) <= MOST_RESPELT;
}

static void respell(ls_arena *arena, ls_text word, ls_buffer *room, char *out[OTHER_SPELLINGS])
{
    arena->failed |= !ls_make_canonical(&word, LS_FOLD_CASE, room);
    const char *small = ls_text_is_word(word, "1")   ? "true"
                        : ls_text_is_word(word, "0") ? "false"
                                                     : NULL;
    out[0] = ls_arena_format(arena, "%.*s.0", (int)word.length, word.bytes);
    for (size_t i = 1; i < OTHER_SPELLINGS; i++)
        out[i] = small ? ls_arena_format(arena, "%s", small)
                       : ls_arena_text(arena, word.bytes, word.length);
    for (size_t i = 0; !arena->failed && out[1][i]; i++) {
        if (out[1][i] < 'a' || out[1][i] > 'z') continue;
        out[2][i] = (char)(out[1][i] - 'a' + 'A');
        if (i == 0) out[3][i] = out[2][i];
    }
}

static void map_other_spellings(const mapping *in, ls_onnx_map *map)
{
    const ls_dictionary *words = &in->transform->vocabulary;
    ls_arena *arena = &in->onnx->arena;
    ls_dictionary listed = {0};
    ls_buffer room = {0};
    for (size_t i = 0; i < map->count; i++)
        arena->failed |= ls_dictionary_add(&listed, map->texts[i]) < 0;
    for (size_t id = 0; id < ls_dictionary_size(words); id++) {
        char *others[OTHER_SPELLINGS];
        respell(arena, ls_dictionary_at(words, id), &room, others);
        for (size_t i = 0; !arena->failed && i < OTHER_SPELLINGS; i++) {
            const ls_text text = ls_text_of(others[i]);
            int32_t found = -1;
            if (ls_dictionary_find(&listed, text) >= 0) continue;
            arena->failed =
                ls_dictionary_add(&listed, text) < 0 ||
                !ls_spellings_find(&in->transform->spellings, words, text, &room, &found);
            if (found >= 0) map_text(map, text, found);
        }
    }
    ls_buffer_release(&room);
    ls_dictionary_release(&listed);
}

bool ls_onnx_map_vocabulary(ls_onnx *onnx, const ls_transform *transform, const char *missing,
                            ls_onnx_map *out)
{
    const mapping *in = &(mapping){.onnx = onnx, .transform = transform, .missing = missing};
    const size_t size = ls_dictionary_size(&transform->vocabulary);
    ls_onnx_map map = {.other = transform->id_count > size ? (int64_t)size
                                                           : (int64_t)transform->default_value};
    const size_t spellings = is_respelt(transform) ? 1 + OTHER_SPELLINGS : 1;
    if (!open_map(in->onnx, size * spellings + 2, transform->integers, &map)) return false;
    (map.integers ? map_integers : map_words)(in, &map);
    if (is_respelt(transform)) map_other_spellings(in, &map);
    *out = map;
    return !onnx->arena.failed;
}

bool ls_onnx_map_blanks(ls_onnx *onnx, const char *missing, ls_onnx_map *out)
{
    static const char *const blanks[] = {"", "?", "NA", "N/A", "#N/A", "null", "NULL", "None"};
    ls_onnx_map map = {0};
    if (!open_map(onnx, LS_COUNT(blanks) + 1, false, &map)) return false;
    if (missing) map_text(&map, ls_text_of(missing), 1);
    for (size_t i = 0; i < LS_COUNT(blanks); i++)
        if (!missing || strcmp(blanks[i], missing) != 0) map_text(&map, ls_text_of(blanks[i]), 1);
    *out = map;
    return true;
}
