#include "train/warm_start/remap.h"

#include "canned/axes.h"
#include "data/columns/sides.h"
#include "model/quantiles.h"

static ls_match *unmatched(ls_arena *arena, size_t count)
{
    ls_match *matches = LS_NEW(arena, ls_match, count);
    for (size_t i = 0; matches && i < count; i++)
        matches[i] = (ls_match){.from = LS_NO_MATCH, .scale = 1, .shift = 0};
    return matches;
}

static void match_in_order(ls_match *matches, size_t old_first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        matches[i].from = (int32_t)(old_first + i);
}

/* Running out of memory is left in the arena. */
static void match_by_name(ls_match *matches, const ls_dictionary *now, const ls_dictionary *old,
                          const ls_spellings *old_spellings, size_t old_first, ls_arena *arena)
{
    ls_buffer room = {0};
    for (size_t i = 0; i < ls_dictionary_size(now); i++) {
        int32_t found = -1;
        arena->failed |=
            !ls_spellings_find(old_spellings, old, ls_dictionary_at(now, i), &room, &found);
        if (found >= 0) matches[i].from = (int32_t)old_first + found;
    }
    ls_buffer_release(&room);
}

/* For any transform but a cross. */
static bool leaves_agree(const ls_transform *now, const ls_transform *old)
{
    const size_t words = ls_dictionary_size(&now->vocabulary);
    bool same = now->type == old->type && now->id_count == old->id_count &&
                now->boundary_count == old->boundary_count &&
                ls_normalizers_equal(&now->normalizer, &old->normalizer) &&
                words == ls_dictionary_size(&old->vocabulary);
    for (size_t i = 0; same && i < now->boundary_count; i++)
        same = now->boundaries[i] == old->boundaries[i];
    for (size_t i = 0; same && i < words; i++)
        same = ls_dictionary_find(&old->vocabulary, ls_dictionary_at(&now->vocabulary, i)) ==
               (int32_t)i;
    return same;
}

bool ls_ids_agree(const ls_transform *now, const ls_transform *old)
{
    bool same = leaves_agree(now, old) && now->hash_key == old->hash_key &&
                now->child_count == old->child_count;
    for (size_t i = 0; same && i < now->child_count; i++)
        same = leaves_agree(&now->children[i], &old->children[i]);
    return same;
}

static bool are_vocabularies(const ls_transform *now, const ls_transform *old)
{
    return now->type == LS_VOCABULARY_COLUMN && old->type == LS_VOCABULARY_COLUMN;
}

/* Whether the words that both have are where they were. */
static bool words_stay(const ls_transform *now, const ls_transform *old)
{
    for (size_t i = 0; i < ls_dictionary_size(&now->vocabulary); i++) {
        const int32_t id =
            ls_dictionary_find(&old->vocabulary, ls_dictionary_at(&now->vocabulary, i));
        if (id >= 0 && (size_t)id != i) return false;
    }
    return true;
}

/* A pair's id follows from those of its words alone. */
static bool pairs_stay(const ls_transform *now, const ls_transform *old)
{
    return now->type == LS_PAIR_COLUMN && old->type == LS_PAIR_COLUMN &&
           now->id_count == old->id_count && words_stay(&now->children[0], &old->children[0]) &&
           words_stay(&now->children[1], &old->children[1]);
}

/* Ids that have come to mean something else, as a cross's do when a vocabulary changes, get none.
 */
static void match_ids(ls_match *matches, const ls_transform *now, const ls_transform *old,
                      size_t old_first, ls_arena *arena)
{
    if (!are_vocabularies(now, old)) {
        if (ls_ids_agree(now, old) || pairs_stay(now, old))
            match_in_order(matches, old_first, now->id_count);
        return;
    }
    match_by_name(matches, &now->vocabulary, &old->vocabulary, &old->spellings, old_first, arena);
    const size_t words = ls_dictionary_size(&now->vocabulary),
                 old_words = ls_dictionary_size(&old->vocabulary);
    const size_t buckets = now->id_count - words, old_buckets = old->id_count - old_words;
    /* A word's bucket is its hash modulo their count, so only a multiple keeps the old one known.
     */
    for (size_t i = 0; old_buckets > 0 && buckets % old_buckets == 0 && i < buckets; i++)
        matches[words + i].from = (int32_t)(old_first + old_words + i % old_buckets);
    /* With no bucket, an unknown word counted for nothing. */
    const ls_match unknown = {.from = (int32_t)(old_first + (old_buckets > 0 ? old_words : 0)),
                              .scale = old_buckets > 0 ? 1 : 0,
                              .is_new = true};
    for (size_t i = 0; i < words; i++)
        if (matches[i].from == LS_NO_MATCH) matches[i] = unknown;
}

ls_axis_map ls_match_ids(const ls_transform *now, const ls_transform *old, ls_arena *arena)
{
    ls_match *matches = unmatched(arena, now->id_count);
    if (matches) match_ids(matches, now, old, 0, arena);
    return (ls_axis_map){matches, old->id_count};
}

static bool are_equal(ls_numbers a, ls_numbers b)
{
    return a.count == b.count &&
           (a.count == 0 || memcmp(a.list, b.list, a.count * sizeof *a.list) == 0);
}

/* The old input is the new one times `scale`, plus `shift`. */
static void match_numbers(ls_match *matches, const ls_transform *now, const ls_transform *old,
                          size_t old_first)
{
    if (now->width != old->width || !are_equal(now->knots, old->knots) ||
        !are_equal(now->scores, old->scores) ||
        !ls_normalizers_equal(&now->normalizer, &old->normalizer))
        return;
    const size_t ramps = now->ramp_centers.count;
    if (are_equal(now->ramp_edges, old->ramp_edges) &&
        are_equal(now->ramp_centers, old->ramp_centers) && now->ramp_height == old->ramp_height)
        match_in_order(matches + ls_feed_width(now, now->width) - ramps,
                       old_first + ls_feed_width(old, old->width) - ramps, ramps);
    for (size_t i = 0; i < now->width; i++)
        matches[i] = (ls_match){.from = (int32_t)(old_first + i),
                                .scale = (float)(now->deviation / old->deviation),
                                .shift = (float)((now->mean - old->mean) / old->deviation)};
    if (now->missing_flag && old->missing_flag)
        match_in_order(matches + now->width, old_first + old->width, now->width);
}

static void match_feature(ls_match *matches, const ls_feature *now, const ls_feature *old,
                          size_t old_first, ls_arena *arena)
{
    if ((now->type == LS_NUMERIC_COLUMN) != (old->type == LS_NUMERIC_COLUMN) ||
        now->dimension != old->dimension)
        return;
    if (now->type == LS_NUMERIC_COLUMN)
        match_numbers(matches, now->transform, old->transform, old_first);
    else if (now->dimension > 0)
        match_in_order(matches, old_first, now->dimension);
    else
        match_ids(matches, now->transform, old->transform, old_first, arena);
}

/* For a factor, which is the same in any unit. */
static ls_axis_map without_units(ls_axis_map map, size_t count)
{
    for (size_t i = 0; map.matches && i < count; i++)
        if (!map.matches[i].is_new) map.matches[i].scale = 1;
    return map;
}

/* The deep features that one fold takes. */
typedef struct inputs {
    const ls_features *features;
    size_t fold;
    bool without_embeddings;
    const json_t *side; /* unless NULL, only those that read these columns */
} inputs;

/* 0 unless the fold takes it. */
static size_t width_in(inputs of, size_t index)
{
    const ls_feature *feature = &of.features->list[index];
    if (of.without_embeddings && ls_is_embedding(feature)) return 0;
    if (of.side && !ls_reads_only(feature, of.side)) return 0;
    return ls_fold_takes(of.fold, feature) ? ls_feature_width(feature) : 0;
}

static size_t input_width(inputs of)
{
    size_t width = 0;
    for (size_t i = 0; i < of.features->deep_count; i++)
        width += width_in(of, i);
    return width;
}

/* Both lists are sorted by name. */
static ls_axis_map match_inputs(inputs now, inputs old, ls_arena *arena)
{
    const ls_feature *before = old.features->list;
    const size_t old_count = old.features->deep_count;
    ls_match *matches = unmatched(arena, input_width(now));
    size_t first = 0, old_first = 0, j = 0;
    for (size_t i = 0; matches && i < now.features->deep_count; first += width_in(now, i++)) {
        const ls_feature *feature = &now.features->list[i];
        if (width_in(now, i) == 0) continue;
        while (j < old_count &&
               (width_in(old, j) == 0 || strcmp(before[j].name, feature->name) < 0))
            old_first += width_in(old, j++);
        if (j < old_count && strcmp(before[j].name, feature->name) == 0)
            match_feature(matches + first, feature, &before[j], old_first, arena);
    }
    return (ls_axis_map){matches, input_width(old)};
}

static inputs of_bottom(inputs all)
{
    inputs numbers = all;
    numbers.without_embeddings = true;
    return input_width(numbers) > 0 ? numbers : all;
}

/* From 1, as the bottom's outputs come first; or 0 if there is none. With no name, their count. */
static size_t place_of_embedding(const ls_features *features, const char *name)
{
    size_t place = 0;
    for (size_t i = 0; i < features->deep_count; i++) {
        if (!ls_is_embedding(&features->list[i])) continue;
        place++;
        if (ls_is_named(name, features->list[i].name)) return place;
    }
    return name ? 0 : place;
}

/* Of the vector at that place and each one before it. */
static size_t first_pair(size_t place)
{
    return place * (place - 1) / 2;
}

static ls_axis_map match_interactions(const ls_features *now, const ls_features *old, size_t rows,
                                      ls_arena *arena)
{
    const size_t count = place_of_embedding(now, NULL), width = rows - first_pair(count + 1);
    ls_match *matches = unmatched(arena, rows);
    size_t *places = LS_NEW(arena, size_t, count + 1);
    if (!matches || !places) return (ls_axis_map){NULL, rows};
    for (size_t i = 0, next = 1; i < now->deep_count; i++)
        if (ls_is_embedding(&now->list[i]))
            places[next++] = place_of_embedding(old, now->list[i].name);
    match_in_order(matches, 0, width);
    for (size_t i = 1; i <= count; i++)
        for (size_t j = 0; places[i] > 0 && j < i; j++)
            if (j == 0 || places[j] > 0)
                matches[width + first_pair(i) + j].from =
                    (int32_t)(width + first_pair(places[i]) + places[j]);
    return (ls_axis_map){matches, width + first_pair(place_of_embedding(old, NULL) + 1)};
}

static ls_axis_map match_axis(ls_axis_meaning axis, size_t size, inputs now, inputs old,
                              ls_arena *arena)
{
    if (axis == LS_DLRM_INTERACTIONS)
        return match_interactions(now.features, old.features, size, arena);
    return axis == LS_BOTTOM_INPUTS ? match_inputs(of_bottom(now), of_bottom(old), arena)
                                    : match_inputs(now, old, arena);
}

/* Whether the variable is called .../NAME/LAST. */
static bool lies_under(const char *variable, const char *name, const char *last)
{
    const size_t length = strlen(variable), own = strlen(name) + strlen(last);
    if (length < own) return false;
    const char *at = variable + length - own;
    return (at == variable || at[-1] == '/') && strncmp(at, name, strlen(name)) == 0 &&
           strcmp(at + strlen(name), last) == 0;
}

/* The feature whose table, or whose linear weights, this is; or NULL. */
static const ls_feature *owner_of(const ls_features *features, const char *variable)
{
    size_t fold = 0;
    variable = ls_name_within_fold(variable, &fold);
    const bool linear = ls_is_linear_weights(variable);
    const ls_feature *owner = NULL;
    for (size_t i = 0; i < features->count; i++) {
        const ls_feature *feature = &features->list[i];
        if (!ls_fold_takes(fold, feature)) continue;
        const bool owns =
            linear ? feature->tower == LS_WIDE && lies_under(variable, feature->name, "/weights")
            : feature->shared_table ? strcmp(variable, feature->shared_table) == 0
                                    : feature->dimension > 0 &&
                                          lies_under(variable, feature->name, "/embedding_weights");
        if (owns && (!owner || strlen(feature->name) > strlen(owner->name))) owner = feature;
    }
    return owner;
}

static ls_axis_map match_owned_rows(const ls_feature *now, const ls_variable_spec *variable,
                                    const ls_feature *old, ls_arena *arena)
{
    const bool by_id = variable->kind == LS_VARIABLE_TABLE;
    const bool comparable = by_id ? are_vocabularies(now->transform, old->transform) ||
                                        (now->transform->id_count == old->transform->id_count &&
                                         !ls_ids_agree(now->transform, old->transform))
                                  : now->dimension == old->dimension;
    /* Others keep their places, so their shapes must fit. */
    if (!comparable || variable->rows != (by_id ? now->transform->id_count : ls_feature_width(now)))
        return (ls_axis_map){NULL, variable->rows};
    if (by_id) return ls_match_ids(now->transform, old->transform, arena);
    ls_match *matches = unmatched(arena, variable->rows);
    if (matches) match_feature(matches, now, old, 0, arena);
    return (ls_axis_map){matches, ls_feature_width(old)};
}

static void match_head(ls_match *matches, const ls_head *now, const ls_head *old, ls_arena *arena)
{
    if (now->task == LS_BINARY) {
        ls_match classes[] = {{LS_NO_MATCH}, {LS_NO_MATCH}};
        match_by_name(classes, &now->classes, &old->classes, &old->spellings, 0, arena);
        const bool swapped = classes[1].from == 0;
        *matches =
            (ls_match){.from = (int32_t)old->logits.first, .scale = swapped ? -1 : 1, .shift = 0};
    } else if (ls_task_has_classes(now->task)) {
        match_by_name(matches, &now->classes, &old->classes, &old->spellings, old->logits.first,
                      arena);
    } else {
        for (size_t i = 0; i < ls_min(now->logits.count, old->logits.count); i++)
            matches[i] = (ls_match){.from = (int32_t)(old->logits.first + i),
                                    .scale = (float)(old->deviation / now->deviation),
                                    .shift = (float)((old->mean - now->mean) / now->deviation)};
    }
    for (size_t i = 0; i < now->logits.count; i++)
        matches[i].scale *= old->logit_scale;
}

/* These logits are distances from the prediction, so they take no shift. */
static void match_quantiles(ls_match *matches, const ls_head *now, const ls_head *old)
{
    for (size_t i = 0; i < now->quantiles.count; i++)
        for (size_t n = 0; n < old->quantiles.count; n++)
            if (ls_quantile_level(now, i) == ls_quantile_level(old, n))
                matches[i] = (ls_match){.from = (int32_t)(old->quantiles.first + n),
                                        .scale = (float)(old->deviation / now->deviation)};
}

/* Heads correspond if they learn one label in one way. If none does, the logits keep their places.
 */
static ls_axis_map match_logits(const ls_heads *now, const ls_heads *old, ls_arena *arena)
{
    ls_match *matches = unmatched(arena, now->logit_count);
    bool any = false;
    for (const ls_head *head = now->list; matches && head < now->list + now->count; head++) {
        for (const ls_head *other = old->list; other < old->list + old->count; other++) {
            if (head->task != other->task || !other->label ||
                strcmp(head->label, other->label) != 0)
                continue;
            match_head(matches + head->logits.first, head, other, arena);
            match_quantiles(matches + head->quantiles.first, head, other);
            any = true;
            break;
        }
    }
    return any ? (ls_axis_map){matches, old->logit_count} : (ls_axis_map){NULL, now->logit_count};
}

static bool gives_logits(const char *variable)
{
    return ls_is_in_dnn(variable, "cross_logits/kernel") ||
           ls_is_in_dnn(variable, "logits/kernel") || ls_is_in_dnn(variable, "logits/bias") ||
           strcmp(variable, LS_LINEAR_BIAS) == 0 || ls_is_linear_weights(variable);
}

ls_remap ls_remap_for(const ls_spec *now, const ls_variable_spec *variable, const ls_spec *old,
                      const json_t *old_settings, const char *old_name, ls_arena *arena)
{
    ls_remap remap = {.rows = {NULL, variable->rows}, .columns = {NULL, variable->columns}};
    if (old->features.count == 0) return remap;
    const ls_feature *owner = owner_of(&now->features, variable->name),
                     *old_owner = owner_of(&old->features, old_name);
    if (owner && old_owner) remap.rows = match_owned_rows(owner, variable, old_owner, arena);
    /* What a custom model does with its features and logits is not known. */
    if (now->custom.build) return remap;

    inputs taken = {&now->features}, old_taken = {&old->features};
    const char *name = ls_name_within_fold(variable->name, &taken.fold),
               *before = ls_name_within_fold(old_name, &old_taken.fold);
    if (ls_is_linear_weights(name))
        remap.bias = ls_arena_format(arena, "%.*s" LS_LINEAR_BIAS, (int)(name - variable->name),
                                     variable->name);
    const ls_axes axes = strcmp(name, before) == 0
                             ? ls_axes_of(now->job->canned, &now->job->model, name)
                             : (ls_axes){0};
    const ls_axis_meaning meaning = axes.rows ? axes.rows : axes.columns;
    if (meaning == LS_USER_INPUTS || meaning == LS_ITEM_INPUTS) {
        const ls_side side = meaning == LS_USER_INPUTS ? LS_USER_SIDE : LS_ITEM_SIDE;
        taken.side = now->job->data.sides[side];
        old_taken.side = json_object_get(old_settings, ls_side_names[side].columns);
    }
    if (axes.rows) remap.rows = match_axis(axes.rows, variable->rows, taken, old_taken, arena);
    if (axes.rows && !axes.is_linear) remap.rows = without_units(remap.rows, variable->rows);
    if (axes.is_linear)
        remap.bias = ls_arena_format(
            arena, "%.*sbias", (int)(strlen(variable->name) - strlen("kernel")), variable->name);
    if (axes.columns)
        remap.columns =
            without_units(match_axis(axes.columns, variable->columns, taken, old_taken, arena),
                          variable->columns);
    if (gives_logits(name) && gives_logits(before))
        remap.columns = match_logits(&now->heads, &old->heads, arena);
    return remap;
}
