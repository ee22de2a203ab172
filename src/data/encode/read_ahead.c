#include "data/encode/read_ahead.h"

#include <stdlib.h>

#include "base/os/file.h"
#include "data/io/budget.h"

enum { LEAST_LOAD_BYTES = 16 << 20, BYTES_AT_A_TIME = 256 << 10 };

/* A row that is wanted, and the entry of `places` that is to say where it went. */
typedef struct wanted_row {
    uint32_t row, entry;
} wanted_row;

typedef struct load {
    uint64_t first;     /* step */
    size_t steps;       /* 0 if it is not planned */
    uint32_t *places;   /* for each step, the records of its own rows */
    wanted_row *wanted; /* in rising order of rows */
    size_t count, done;
    size_t first_record;
} load;

struct ls_read_ahead {
    const ls_examples *examples;
    const ls_row_order *order;
    ls_range own;
    size_t load_steps;
    load now, next;
    char *records;
    ls_feed *feeds;
    uint32_t *batch;
    wanted_row *spare;
    ls_arena arena;
};

/* A whole window if there is room, since a part of one takes only some rows of each block. */
static size_t count_load_steps(const ls_read_ahead *ahead)
{
    const size_t room = ls_max(ls_store_room(ahead->examples->disk.budget) / 2, LEAST_LOAD_BYTES);
    size_t steps = ls_gathered_rows_steps(ahead->order->batch_size);
    while (steps > 1 && (steps * ahead->own.count * ahead->examples->record_size > room ||
                         steps / 2 >= ls_epoch_steps(ahead->order)))
        steps /= 2;
    return steps;
}

static ls_status make_room(ls_read_ahead *ahead, ls_error *err)
{
    const ls_examples *examples = ahead->examples;
    ls_arena *arena = &ahead->arena;
    ahead->load_steps = count_load_steps(ahead);
    const size_t rows = ahead->load_steps * ahead->own.count;
    ahead->records = ls_arena_alloc(arena, 2 * rows, examples->record_size);
    ahead->feeds = LS_NEW(arena, ls_feed, examples->feed_count);
    ahead->batch = LS_NEW(arena, uint32_t, ahead->own.first + ahead->own.count);
    ahead->spare = LS_NEW(arena, wanted_row, rows);
    load *loads[] = {&ahead->now, &ahead->next};
    for (size_t i = 0; i < LS_COUNT(loads); i++) {
        loads[i]->places = LS_NEW(arena, uint32_t, rows);
        loads[i]->wanted = LS_NEW(arena, wanted_row, rows);
        loads[i]->first_record = i * rows;
    }
    LS_TRY(ls_arena_check(arena, err));
    for (size_t i = 0; i < examples->feed_count; i++)
        ahead->feeds[i] = (ls_feed){.data = ahead->records + examples->offsets[i],
                                    .stride = examples->record_size,
                                    .byte_scale = examples->feeds[i].byte_scale};
    return LS_OK;
}

ls_status ls_read_ahead_create(const ls_examples *examples, const ls_row_order *order, ls_range own,
                               ls_read_ahead **out, ls_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out) return ls_fail_memory(err);
    **out = (ls_read_ahead){.examples = examples, .order = order, .own = own};
    const ls_status status = make_room(*out, err);
    if (status == LS_OK) return LS_OK;
    ls_read_ahead_destroy(*out);
    *out = NULL;
    return status;
}

void ls_read_ahead_destroy(ls_read_ahead *ahead)
{
    if (ahead) ls_arena_release(&ahead->arena);
    free(ahead);
}

const ls_feed *ls_read_ahead_feeds(const ls_read_ahead *ahead)
{
    return ahead->feeds;
}

/* By radix, as qsort would take longer than a linear model's steps. */
static void sort_wanted(wanted_row *wanted, wanted_row *spare, size_t count)
{
    wanted_row *lists[] = {wanted, spare};
    for (unsigned pass = 0; pass < sizeof(uint32_t); pass++) {
        const wanted_row *from = lists[pass % 2];
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].row >> 8 * pass & UINT8_MAX) + 1]++;
        for (size_t i = 0; i < UINT8_MAX; i++)
            starts[i + 1] += starts[i];
        for (size_t i = 0; i < count; i++)
            lists[1 - pass % 2][starts[from[i].row >> 8 * pass & UINT8_MAX]++] = from[i];
    }
}

static size_t rows_in_step(const ls_row_order *order, uint64_t step)
{
    return ls_min(order->batch_size,
                  order->rows.count - step % ls_epoch_steps(order) * order->batch_size);
}

static size_t own_rows_in_step(const ls_read_ahead *ahead, uint64_t step)
{
    const size_t rows = rows_in_step(ahead->order, step);
    return ls_min(ahead->own.count, ls_max(rows, ahead->own.first) - ahead->own.first);
}

/* A load ends with its window, or its epoch. */
static void plan(ls_read_ahead *ahead, uint64_t first)
{
    load *next = &ahead->next;
    const size_t epoch = ls_epoch_steps(ahead->order), into_epoch = first % epoch;
    next->first = first;
    next->steps = ls_min(ahead->load_steps - into_epoch % ahead->load_steps, epoch - into_epoch);
    next->count = next->done = 0;
    for (size_t step = 0; step < next->steps; step++) {
        (void)ls_rows_of_step(ahead->order, first + step, ahead->own, ahead->batch);
        for (size_t i = 0, count = own_rows_in_step(ahead, first + step); i < count; i++)
            next->wanted[next->count++] =
                (wanted_row){.row = ahead->batch[ahead->own.first + i],
                             .entry = (uint32_t)(step * ahead->own.count + i)};
    }
    sort_wanted(next->wanted, ahead->spare, next->count);
    for (size_t i = 0; i < next->count; i++)
        next->places[next->wanted[i].entry] = (uint32_t)(next->first_record + i);
}

static ls_status read_run(ls_read_ahead *ahead, ls_error *err)
{
    load *next = &ahead->next;
    const wanted_row *first = &next->wanted[next->done];
    const size_t size = ahead->examples->record_size;
    const size_t most = ls_min(next->count - next->done, ls_ceil_div(BYTES_AT_A_TIME, size));
    size_t count = 1;
    while (count < most && first[count].row == first->row + count)
        count++;
    const ls_spill_file *disk = &ahead->examples->disk;
    LS_TRY(ls_file_read_at(disk->descriptor, disk->path, first->row * size,
                           ahead->records + (next->first_record + next->done) * size, count * size,
                           err));
    next->done += count;
    return LS_OK;
}

static bool covers(const load *each, uint64_t step)
{
    return step >= each->first && step - each->first < each->steps;
}

ls_status ls_read_ahead_await(ls_read_ahead *ahead, uint64_t step, size_t *ready, ls_error *err)
{
    *ready = 0;
    if (!covers(&ahead->now, step)) {
        if (!covers(&ahead->next, step)) plan(ahead, step);
        while (ahead->next.done < ahead->next.count)
            LS_TRY(read_run(ahead, err));
        const load used = ahead->now;
        ahead->now = ahead->next;
        ahead->next = used;
        ahead->next.steps = 0;
    }
    *ready = ahead->now.first + ahead->now.steps - step;
    return LS_OK;
}

size_t ls_read_ahead_rows(const ls_read_ahead *ahead, uint64_t step, uint32_t *rows)
{
    memcpy(rows + ahead->own.first,
           ahead->now.places + (step - ahead->now.first) * ahead->own.count,
           own_rows_in_step(ahead, step) * sizeof *rows);
    return rows_in_step(ahead->order, step);
}

bool ls_read_ahead_work(ls_read_ahead *ahead, uint64_t horizon)
{
    const uint64_t first = ahead->now.first + ahead->now.steps;
    if (first >= horizon) return false;
    if (ahead->next.steps == 0) plan(ahead, first);
    return ahead->next.done < ahead->next.count && read_run(ahead, NULL) == LS_OK;
}
