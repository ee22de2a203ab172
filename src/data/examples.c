#include "data/examples.h"

#include "data/budget.h"
#include "data/reading.h"

enum { BYTES_AT_A_TIME = 256 << 10 };

ls_status ls_examples_lay_out(ls_recipe recipe, const ls_extent *extents, ls_examples *examples,
                              ls_error *err)
{
    const size_t sources = recipe.features->source_count;
    *examples = (ls_examples){.feed_count = sources + recipe.extra_count};
    ls_arena *arena = &examples->arena;
    examples->feeds = LS_NEW(arena, ls_feed, examples->feed_count);
    examples->widths = LS_NEW(arena, size_t, examples->feed_count);
    examples->offsets = LS_NEW(arena, size_t, examples->feed_count);
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        if (i < sources) {
            const ls_source *source = &recipe.features->sources[i];
            examples->widths[i] = ls_feed_width(source, extents ? extents[i].width : source->width);
            if (extents && extents[i].bytes)
                examples->feeds[i].byte_scale = ls_source_scale(source);
        } else {
            examples->widths[i] = recipe.extra_widths[i - sources];
        }
        examples->offsets[i] = examples->record_size;
        examples->record_size += examples->feeds[i].byte_scale != 0
                                     ? ls_round_up(examples->widths[i], sizeof(float))
                                     : examples->widths[i] * sizeof(float);
    }
    return LS_OK;
}

ls_status ls_examples_allocate(ls_examples *examples, size_t rows, ls_error *err)
{
    examples->rows = rows;
    examples->records = ls_arena_alloc(&examples->arena, rows, examples->record_size);
    LS_TRY(ls_arena_check(&examples->arena, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        examples->feeds[i].data = examples->records + examples->offsets[i];
        examples->feeds[i].stride = examples->record_size;
    }
    return LS_OK;
}

ls_status ls_examples_reserve(ls_examples *examples, size_t rows, const ls_settings *settings,
                              ls_error *err)
{
    if (rows <= LS_FEW_EXAMPLES || ls_fits_in_memory(settings, rows * examples->record_size))
        return ls_examples_allocate(examples, rows, err);
    examples->rows = rows;
    examples->disk = (ls_shelf){settings};
    return ls_shelf_move_to_disk(&examples->disk, err);
}

static ls_status write_out(ls_examples *examples, ls_error *err)
{
    const size_t size = examples->unwritten.size;
    examples->unwritten.size = 0;
    return size > 0 ? ls_shelf_add(&examples->disk, examples->unwritten.data, size, err) : LS_OK;
}

ls_status ls_examples_add(ls_examples *examples, char **record, ls_error *err)
{
    const size_t row = examples->added++;
    ls_buffer *unwritten = &examples->unwritten;
    if (examples->records) {
        *record = examples->records + row * examples->record_size;
        return LS_OK;
    }
    if (unwritten->size >= BYTES_AT_A_TIME) LS_TRY(write_out(examples, err));
    if (!ls_buffer_reserve(unwritten, examples->record_size)) return ls_fail_memory(err);
    *record = memset((char *)unwritten->data + unwritten->size, 0, examples->record_size);
    unwritten->size += examples->record_size;
    return LS_OK;
}

ls_status ls_examples_finish(ls_examples *examples, ls_error *err)
{
    LS_TRY(write_out(examples, err));
    ls_buffer_release(&examples->unwritten);
    return LS_OK;
}

ls_status ls_examples_visit(const ls_examples *examples, ls_records_visitor *visit, void *context,
                            ls_error *err)
{
    const size_t size = examples->record_size;
    ls_buffer room = {0};
    ls_status status = LS_OK;
    for (size_t first = 0, count = 0; status == LS_OK && first < examples->rows; first += count) {
        count = ls_min(ls_ceil_div(BYTES_AT_A_TIME, size), examples->rows - first);
        ls_buffer view = {0};
        if (examples->records)
            view.data = examples->records + first * size;
        else
            status = ls_shelf_view(&examples->disk, first * size, count * size, &room, &view, err);
        if (status == LS_OK) visit(context, view.data, count);
    }
    ls_buffer_release(&room);
    return status;
}

void ls_examples_release(ls_examples *examples)
{
    json_decref(examples->unseen);
    ls_shelf_release(&examples->disk);
    ls_buffer_release(&examples->unwritten);
    ls_arena_release(&examples->arena);
    *examples = (ls_examples){0};
}
