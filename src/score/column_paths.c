#include "score/column_paths.h"

#include <stdlib.h>

#include "base/math/permutation.h"

static size_t key_count(const ls_transform *transform)
{
    return transform->children ? transform->child_count : 1;
}

static size_t key_at(const ls_transform *transform, size_t index)
{
    return transform->children  ? transform->children[index].key_number
           : transform->weighed ? transform->weighed->key_number
                                : transform->key_number;
}

/* A cross may read one column twice, as with two parts of a date. */
static bool is_repeat(const ls_transform *transform, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (key_at(transform, i) == key_at(transform, index)) return true;
    return false;
}

static ls_status list_columns(ls_column_paths *self, ls_arena *arena, ls_error *err)
{
    const ls_features *features = self->features;
    const size_t keys = ls_dictionary_size(&features->keys);
    size_t *readers = LS_NEW(arena, size_t, keys);
    self->names = LS_NEW(arena, const char *, keys);
    self->columns = LS_NEW(arena, size_t, keys);
    self->first_feeds = LS_NEW(arena, size_t, keys + 2);
    self->steps = LS_NEW(arena, size_t, features->transform_count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t feed = 0; feed < features->transform_count; feed++) {
        const ls_transform *transform = &features->transforms[feed];
        for (size_t i = 0; i < key_count(transform); i++) {
            if (is_repeat(transform, i)) continue;
            readers[key_at(transform, i)]++;
            self->most_steps = ls_max(self->most_steps, ++self->steps[feed]);
        }
    }
    size_t total = 0;
    for (size_t key = 0; key < keys; key++) {
        if (readers[key] == 0) continue;
        self->columns[key] = self->column_count;
        self->names[self->column_count++] = ls_dictionary_at(&features->keys, key).bytes;
        self->first_feeds[self->column_count] = total; /* until its feeds are listed */
        total += readers[key];
    }
    self->feeds = LS_NEW(arena, size_t, total);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t feed = 0; feed < features->transform_count; feed++) {
        const ls_transform *transform = &features->transforms[feed];
        for (size_t i = 0; i < key_count(transform); i++)
            if (!is_repeat(transform, i))
                self->feeds[self->first_feeds[self->columns[key_at(transform, i)] + 1]++] = feed;
    }
    return LS_OK;
}

ls_status ls_column_paths_draw(const ls_features *features, ls_arena *arena, ls_column_paths *out,
                               ls_error *err)
{
    *out = (ls_column_paths){.features = features, .most_steps = 1};
    LS_TRY(list_columns(out, arena, err));
    const size_t count = out->column_count;
    out->orders = LS_NEW(arena, uint32_t, count * LS_PATHS);
    out->places = LS_NEW(arena, uint32_t, count * LS_PATHS);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t path = 0; path < LS_PATHS; path++) {
        const ls_permutation order =
            ls_permutation_draw(ls_random_key_for(0, LS_FOR_IMPORTANCE, 2), path, count);
        for (size_t place = 0; place < count; place++) {
            const size_t column = ls_permutation_at(&order, place);
            out->orders[path * count + place] = (uint32_t)column;
            out->places[path * count + column] = (uint32_t)place;
        }
    }
    return LS_OK;
}

/* The background has no list that is longer than a row's, and its pixels are no bytes. */
static ls_status measure(const ls_bound_chunk *rows, ls_extent *extents, ls_error *err)
{
    for (size_t feed = 0; feed < rows->count; feed++) {
        const ls_bound_transform *bound = &rows->transforms[feed];
        size_t *width = &extents[feed].width;
        *width = bound->transform->children ? 1 : bound->width;
        for (size_t i = 0; i < bound->transform->child_count; i++) {
            *width *= bound->children[i].width;
            if (*width > LS_LONGEST_CROSS)
                return ls_fail_table(bound->table, err, LS_BAD_DATA,
                                     ": to be explained, the longest lists of the cross '%s' must "
                                     "have at most %d combinations; shorten them",
                                     bound->transform->name, LS_LONGEST_CROSS);
        }
    }
    return LS_OK;
}

ls_status ls_lay_out_mixed(const ls_features *features, const ls_bound_chunk *rows,
                           ls_examples *out, ls_error *err)
{
    *out = (ls_examples){0};
    ls_extent *extents = calloc(rows->count, sizeof *extents);
    ls_status status = extents ? measure(rows, extents, err) : ls_fail_memory(err);
    if (status == LS_OK) status = ls_examples_lay_out((ls_recipe){features}, extents, out, err);
    free(extents);
    return status;
}

/* How many of the cross's other columns come before this key's on the path. */
static size_t steps_before(const ls_column_paths *paths, size_t path, const ls_transform *cross,
                           size_t index)
{
    const uint32_t *places = paths->places + path * paths->column_count;
    const uint32_t own = places[paths->columns[key_at(cross, index)]];
    size_t count = 0;
    for (size_t i = 0; i < cross->child_count; i++)
        count += places[paths->columns[key_at(cross, i)]] < own && !is_repeat(cross, i);
    return count;
}

/* `keys` is room for the cross's. Each is bound to its own end, and reads that as its row 0. */
static ls_status encode_cross(const ls_column_paths *paths, ls_path_ends ends, size_t feed,
                              ls_bound_transform *keys, ls_feed_place place, ls_error *err)
{
    const ls_bound_transform *own = &ends.rows->transforms[feed],
                             *typical = &ends.background->transforms[feed];
    ls_bound_transform mixed = *own;
    mixed.children = keys;
    mixed.width = place.width;
    const uint32_t row = (uint32_t)ends.row;
    for (uint32_t path = 0; path < LS_PATHS; path++)
        for (size_t steps = 1; steps < paths->steps[feed]; steps++)
            for (ls_direction direction = 0; direction < LS_DIRECTIONS; direction++) {
                for (size_t i = 0; i < own->transform->child_count; i++) {
                    const bool moved = steps_before(paths, path, own->transform, i) < steps,
                               from_row = moved == (direction == LS_TO_ROW);
                    keys[i] = (from_row ? own : typical)->children[i];
                    keys[i].order = from_row ? &row : &path;
                }
                ls_feed_place to = place;
                to.first += ls_mixed_index(path, direction, steps) * to.stride;
                LS_TRY(ls_encode_feed(&mixed, &(ls_range){0, 1}, to, err));
            }
    return LS_OK;
}

ls_status ls_encode_mixed(const ls_column_paths *paths, ls_path_ends ends,
                          const ls_examples *layout, char *records, ls_error *err)
{
    ls_status status = LS_OK;
    for (size_t feed = 0; status == LS_OK && feed < ends.rows->count; feed++) {
        if (paths->steps[feed] < 2) continue;
        ls_bound_transform *keys =
            calloc(paths->features->transforms[feed].child_count, sizeof *keys);
        ls_feed_place place = {.stride = layout->record_size, .width = layout->widths[feed]};
        place.first = records + layout->offsets[feed];
        status = keys ? encode_cross(paths, ends, feed, keys, place, err) : ls_fail_memory(err);
        free(keys);
    }
    return status;
}
