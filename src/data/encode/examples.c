#include "data/encode/examples.h"

#include "data/encode/bound_transform.h"
#include "data/io/budget.h"

enum { BYTES_AT_A_TIME = 256 << 10 };

static ls_status begin_layout(size_t feed_count, ls_examples *examples, ls_error *err)
{
    *examples = (ls_examples){.feed_count = feed_count};
    ls_arena *arena = &examples->arena;
    examples->feeds = LS_NEW(arena, ls_feed, feed_count);
    examples->widths = LS_NEW(arena, size_t, feed_count);
    examples->offsets = LS_NEW(arena, size_t, feed_count);
    return ls_arena_check(arena, err);
}

ls_status ls_examples_lay_out(ls_recipe recipe, const ls_extent *extents, ls_examples *examples,
                              ls_error *err)
{
    const size_t transforms = recipe.features->transform_count;
    LS_TRY(begin_layout(transforms + recipe.extra_count, examples, err));
    for (size_t i = 0; i < examples->feed_count; i++) {
        if (i < transforms) {
            const ls_transform *transform = &recipe.features->transforms[i];
            examples->widths[i] =
                ls_feed_width(transform, extents ? extents[i].width : transform->width);
            if (extents && extents[i].bytes)
                examples->feeds[i].byte_scale = ls_transform_scale(transform);
        } else {
            examples->widths[i] = recipe.extra_widths[i - transforms];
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

ls_status ls_examples_reserve(ls_examples *examples, size_t rows, const ls_budget *budget,
                              ls_error *err)
{
    if (rows <= LS_FEW_EXAMPLES || ls_fits_in_memory(budget, rows * examples->record_size))
        return ls_examples_allocate(examples, rows, err);
    examples->rows = rows;
    examples->disk = (ls_spill_file){.budget = budget};
    return ls_spill_file_open(&examples->disk, err);
}

ls_status ls_examples_reserve_like(const ls_examples *others, size_t rows, const ls_budget *budget,
                                   ls_examples *examples, ls_error *err)
{
    LS_TRY(begin_layout(others->feed_count, examples, err));
    for (size_t i = 0; i < others->feed_count; i++) {
        examples->feeds[i].byte_scale = others->feeds[i].byte_scale;
        examples->widths[i] = others->widths[i];
        examples->offsets[i] = others->offsets[i];
    }
    examples->record_size = others->record_size;
    return ls_examples_reserve(examples, rows, budget, err);
}

ls_status ls_records_flush(ls_record_writer *writer, ls_error *err)
{
    const size_t size = writer->unwritten.size;
    writer->unwritten.size = 0;
    if (size == 0) return LS_OK;
    return ls_spill_file_write(&writer->examples->disk,
                               writer->next * writer->examples->record_size - size,
                               writer->unwritten.data, size, err);
}

ls_status ls_records_add(ls_record_writer *writer, char **record, ls_error *err)
{
    const size_t size = writer->examples->record_size;
    ls_buffer *unwritten = &writer->unwritten;
    if (writer->examples->records) {
        *record = writer->examples->records + writer->next++ * size;
        return LS_OK;
    }
    if (unwritten->size >= BYTES_AT_A_TIME) LS_TRY(ls_records_flush(writer, err));
    if (!ls_buffer_reserve(unwritten, size)) return ls_fail_memory(err);
    *record = memset((char *)unwritten->data + unwritten->size, 0, size);
    unwritten->size += size;
    writer->next++;
    return LS_OK;
}

ls_status ls_examples_read(const ls_examples *examples, ls_range rows, ls_buffer *room,
                           const char **records, ls_error *err)
{
    const size_t size = examples->record_size;
    if (!examples->records)
        LS_TRY(
            ls_spill_file_read(&examples->disk, rows.first * size, rows.count * size, room, err));
    *records = examples->records ? examples->records + rows.first * size : room->data;
    return LS_OK;
}

ls_status ls_examples_visit(const ls_examples *examples, ls_records_visitor *visit, void *context,
                            ls_error *err)
{
    ls_buffer room = {0};
    ls_status status = LS_OK;
    for (size_t first = 0, count = 0; status == LS_OK && first < examples->rows; first += count) {
        count = ls_min(ls_ceil_div(BYTES_AT_A_TIME, examples->record_size), examples->rows - first);
        const char *records = NULL;
        status = ls_examples_read(examples, (ls_range){first, count}, &room, &records, err);
        if (status == LS_OK) visit(context, records, count);
    }
    ls_buffer_release(&room);
    return status;
}

ls_status ls_examples_edit(const ls_examples *examples, ls_records_editor *edit, void *context,
                           ls_error *err)
{
    if (examples->records) {
        edit(context, examples->records, examples->rows);
        return LS_OK;
    }
    const size_t size = examples->record_size, most = ls_ceil_div(BYTES_AT_A_TIME, size);
    ls_buffer room = {0};
    ls_status status = LS_OK;
    for (size_t first = 0; status == LS_OK && first < examples->rows; first += most) {
        const size_t count = ls_min(most, examples->rows - first);
        status = ls_spill_file_read(&examples->disk, first * size, count * size, &room, err);
        if (status != LS_OK) break;
        edit(context, room.data, count);
        status = ls_spill_file_write(&examples->disk, first * size, room.data, count * size, err);
    }
    ls_buffer_release(&room);
    return status;
}

void ls_examples_release(ls_examples *examples)
{
    ls_spill_file_release(&examples->disk);

    ls_arena_release(&examples->arena);
    *examples = (ls_examples){0};
}
