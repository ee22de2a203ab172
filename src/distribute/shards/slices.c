#include "distribute/shards/slices.h"

#include <stdlib.h>

#include "backend/cpu/plan.h"
#include "backend/weights.h"

typedef struct receipt {
    uint64_t step, writes;
    bool busy;
} receipt;

struct ls_slices {
    const char *name;
    size_t rank, owners;
    const ls_kernels *kernels;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ls_buffer variables; /* of pointers */
    size_t initialized, published;
    bool ended;
    double bytes;
    receipt receipts[LS_MOST_LEAD];
    ls_arena arena;
};

ls_status ls_slices_create(const char *name, size_t rank, size_t owners, ls_slices **out,
                           ls_error *err)
{
    ls_slices *slices = *out = calloc(1, sizeof *slices);
    if (!slices) return ls_fail_memory(err);
    slices->name = name;
    slices->rank = rank;
    slices->owners = owners;
    slices->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    slices->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return ls_kernels_choose(&slices->kernels, err);
}

void ls_slices_destroy(ls_slices *slices)
{
    if (!slices) return;
    ls_buffer_release(&slices->variables);
    ls_arena_release(&slices->arena);
    free(slices);
}

const char *ls_slices_owner(const ls_slices *slices)
{
    return slices->name;
}

const ls_kernels *ls_slices_kernels(const ls_slices *slices)
{
    return slices->kernels;
}

static void lock(ls_slices *slices)
{
    (void)pthread_mutex_lock(&slices->lock);
}

static void unlock(ls_slices *slices)
{
    (void)pthread_mutex_unlock(&slices->lock);
}

static size_t count_of(const ls_slices *slices)
{
    return slices->variables.size / sizeof(ls_sliced_variable *);
}

static ls_sliced_variable *variable_at(const ls_slices *slices, size_t number)
{
    return ((ls_sliced_variable **)slices->variables.data)[number];
}

static bool holds(const ls_slices *slices, const ls_slicing *slicing, size_t slice)
{
    return (slicing->first_owner + slice) % slices->owners == slices->rank;
}

static const ls_variable_spec *spec_in(const ls_graph *graph, const ls_slicing *slicing)
{
    const int32_t index = ls_dictionary_find(&graph->variable_names, ls_text_of(slicing->name));
    return index < 0 ? NULL : ls_graph_variable_at(graph, (size_t)index);
}

static ls_status weigh(const ls_slices *slices, const ls_graph *graph, const ls_slicing *wanted,
                       double *bytes, ls_error *err)
{
    const ls_variable_spec *spec = spec_in(graph, wanted);
    if (!spec || wanted->partition.count == 0 || wanted->partition.rows != spec->rows)
        return ls_refuse(err, "the partition of '%.80s' does not fit the model", wanted->name);
    for (size_t i = 0; i < wanted->partition.count; i++)
        if (holds(slices, wanted, i))
            *bytes += (double)ls_slice_size(wanted->partition, i) *
                      (double)(spec->columns * spec->part_count * sizeof(float));
    return LS_OK;
}

static ls_slice *make_slice(const ls_sliced_variable *variable, const ls_variable_spec *spec,
                            size_t rows, ls_arena *arena)
{
    ls_slice *slice = LS_NEW(arena, ls_slice, 1);
    if (!slice) return NULL;
    slice->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    slice->shape = (ls_variable_spec){.name = variable->slicing.name,
                                      .kind = LS_VARIABLE_TABLE,
                                      .rows = rows,
                                      .columns = spec->columns,
                                      .initializer = spec->initializer,
                                      .scale = spec->scale,
                                      .part_count = spec->part_count,
                                      .serving_part = spec->serving_part};
    for (size_t part = 0; part < spec->part_count; part++)
        slice->shape.parts[part].initial = spec->parts[part].initial;
    slice->buffer = (ls_variable_buffer){
        .variable = &slice->shape,
        .data = ls_arena_alloc(arena, rows, spec->columns * spec->part_count * sizeof(float)),
        .held = {0, rows}};
    if (!variable->dense && variable->optimizer && variable->optimizer->every_row)
        slice->in_batch = LS_NEW(arena, bool, rows);
    return slice;
}

static bool add_variable(ls_slices *slices, const ls_variable_spec *spec, ls_slicing slicing)
{
    ls_arena *arena = &slices->arena;
    ls_sliced_variable *variable = LS_NEW(arena, ls_sliced_variable, 1);
    ls_slice **list = LS_NEW(arena, ls_slice *, slicing.partition.count);
    ls_optimizer *optimizer =
        spec->writer && spec->writer->optimizer ? LS_NEW(arena, ls_optimizer, 1) : NULL;
    slicing.name = ls_arena_format(arena, "%s", slicing.name);
    if (arena->failed) return false;
    if (optimizer) *optimizer = *spec->writer->optimizer;
    *variable = (ls_sliced_variable){.slicing = slicing,
                                     .number = count_of(slices),
                                     .columns = spec->columns,
                                     .part_count = spec->part_count,
                                     .dense = spec->kind != LS_VARIABLE_TABLE,
                                     .written = spec->writer != NULL,
                                     .optimizer = optimizer,
                                     .slices = list};
    for (size_t i = 0; i < slicing.partition.count; i++)
        if (holds(slices, &slicing, i))
            list[i] = make_slice(variable, spec, ls_slice_size(slicing.partition, i), arena);
    return !arena->failed &&
           ls_buffer_append(&slices->variables, &variable, sizeof(ls_sliced_variable *));
}

static ls_status add_all(ls_slices *slices, const ls_graph *graph, const ls_slicing *wanted,
                         size_t count, ls_error *err)
{
    double bytes = slices->bytes;
    for (size_t i = 0; i < count; i++)
        LS_TRY(weigh(slices, graph, &wanted[i], &bytes, err));
    if (ls_weights_check_fit(bytes, "use smaller tables, or spread them over more machines", err) !=
        LS_OK) {
        ls_error_prefix(err, "the share of {peer:%s} will not fit", slices->name);
        return LS_OUT_OF_MEMORY;
    }
    const size_t before = slices->variables.size;
    for (size_t i = 0; i < count; i++) {
        if (add_variable(slices, spec_in(graph, &wanted[i]), wanted[i])) continue;
        slices->variables.size = before;
        return ls_fail(err, LS_OUT_OF_MEMORY,
                       "{peer:%s} has no memory for its %.1f GiB of the weights", slices->name,
                       bytes / (1 << 30));
    }
    slices->bytes = bytes;
    return LS_OK;
}

ls_status ls_slices_add(ls_slices *slices, const ls_graph *graph, const ls_slicing *wanted,
                        size_t count, ls_error *err)
{
    lock(slices);
    const ls_status status = add_all(slices, graph, wanted, count, err);
    unlock(slices);
    return status;
}

void ls_slices_clear(ls_slices *slices)
{
    lock(slices);
    slices->variables.size = slices->initialized = slices->published = 0;
    slices->bytes = 0;
    ls_arena_release(&slices->arena);
    unlock(slices);
}

void ls_slices_initialize(ls_slices *slices, uint64_t seed, ls_pool *pool)
{
    lock(slices);
    for (; slices->initialized < count_of(slices); slices->initialized++) {
        const ls_sliced_variable *variable = variable_at(slices, slices->initialized);
        for (size_t i = 0; i < variable->slicing.partition.count; i++)
            if (variable->slices[i])
                ls_variable_buffer_initialize(&variable->slices[i]->buffer,
                                              variable->slicing.partition, i, seed, slices->kernels,
                                              pool);
    }
    unlock(slices);
}

const ls_sliced_variable *ls_slices_find(ls_slices *slices, size_t number)
{
    lock(slices);
    const ls_sliced_variable *found =
        number < count_of(slices) ? variable_at(slices, number) : NULL;
    unlock(slices);
    return found;
}

void ls_slices_publish(ls_slices *slices, bool last)
{
    lock(slices);
    slices->published = count_of(slices);
    slices->ended |= last;
    (void)pthread_cond_broadcast(&slices->changed);
    unlock(slices);
}

const ls_sliced_variable *ls_slices_await(ls_slices *slices, ls_text name)
{
    const ls_sliced_variable *found = NULL;
    lock(slices);
    for (size_t next = 0; !found && (next < slices->published || !slices->ended);) {
        if (next == slices->published)
            (void)pthread_cond_wait(&slices->changed, &slices->lock);
        else if (ls_text_equal(name, ls_text_of(variable_at(slices, next++)->slicing.name)))
            found = variable_at(slices, next - 1);
    }
    unlock(slices);
    return found;
}

void ls_slices_synchronize(ls_slices *slices)
{
    lock(slices);
    unlock(slices);
}

bool ls_slices_begin_write(ls_slices *slices, ls_idempotency_key idempotency_key)
{
    if (idempotency_key.step == 0) return true;
    receipt *last = &slices->receipts[idempotency_key.step % LS_MOST_LEAD];
    lock(slices);
    /* A repeat must not be acknowledged while the first is half done. */
    while (last->busy)
        (void)pthread_cond_wait(&slices->changed, &slices->lock);
    const bool fresh =
        idempotency_key.step > last->step ||
        (idempotency_key.step == last->step && idempotency_key.ordinal >= last->writes);
    if (fresh)
        *last = (receipt){
            .step = idempotency_key.step, .writes = idempotency_key.ordinal + 1, .busy = true};
    unlock(slices);
    return fresh;
}

void ls_slices_end_write(ls_slices *slices, ls_idempotency_key idempotency_key)
{
    if (idempotency_key.step == 0) return;
    lock(slices);
    slices->receipts[idempotency_key.step % LS_MOST_LEAD].busy = false;
    (void)pthread_cond_broadcast(&slices->changed);
    unlock(slices);
}

static void update_rows(ls_row_chunk chunk, const ls_update *update, ls_slice_write write)
{
    const size_t columns = chunk.table->variable->columns;
    int32_t ids[LS_CHUNK_ROWS];
    const void *gradients[LS_CHUNK_ROWS];
    chunk.ids = ids;
    for (size_t done = 0; done < write.count; done += chunk.count) {
        chunk.count = ls_min(LS_CHUNK_ROWS, write.count - done);
        for (size_t i = 0; i < chunk.count; i++) {
            ids[i] = write.rows ? write.rows[done + i] : (int32_t)(done + i);
            gradients[i] = write.values + (done + i) * columns;
        }
        /* The next chunk's rows arrive while this one is updated. */
        ls_row_chunk next = chunk;
        next.count = ls_min(LS_CHUNK_ROWS, write.count - done - chunk.count);
        next.ids = write.rows ? write.rows + done + chunk.count : NULL;
        if (next.ids) ls_rows_prefetch(&next, update);
        chunk.kernels->gather(ls_rows_gradient(&chunk), 0, gradients);
        ls_rows_update(&chunk, update);
    }
}

static void update_idle_rows(ls_row_chunk chunk, const ls_update *update, bool *in_batch,
                             ls_slice_write write)
{
    int32_t ids[LS_CHUNK_ROWS];
    chunk.ids = ids;
    for (size_t i = 0; i < write.count; i++)
        in_batch[write.rows[i]] = true;
    for (size_t row = 0; row < chunk.table->held.count;) {
        for (chunk.count = 0; chunk.count < LS_CHUNK_ROWS && row < chunk.table->held.count; row++) {
            if (!in_batch[row]) ids[chunk.count++] = (int32_t)row;
            in_batch[row] = false;
        }
        const ls_block gradient = ls_rows_gradient(&chunk);
        memset(gradient.view.data, 0,
               ls_panel_count(gradient.columns) * gradient.view.stride * sizeof(float));
        ls_rows_update(&chunk, update);
    }
}

void ls_slice_apply(const ls_slice *slice, const ls_optimizer *optimizer, const ls_update *update,
                    ls_slice_write write, const ls_kernels *kernels, const ls_row_room *room)
{
    const ls_row_chunk chunk = {.kernels = kernels, .table = &slice->buffer, .room = room};
    update_rows(chunk, update, write);
    ls_update idle;
    if (slice->in_batch && ls_update_for_idle_rows(optimizer, update, &idle))
        update_idle_rows(chunk, &idle, slice->in_batch, write);
    ls_rows_average(kernels, &slice->buffer, slice->buffer.held, update);
}

void ls_slice_assign(const ls_slice *slice, size_t part, ls_range rows, const float *values,
                     bool adds)
{
    const size_t columns = slice->shape.columns;
    for (size_t row = 0; row < rows.count; row++, values += columns) {
        float *to = ls_variable_buffer_row(&slice->buffer, part, rows.first + row);
        if (!adds) memcpy(to, values, columns * sizeof *to);
        for (size_t i = 0; adds && i < columns; i++)
            to[i] += values[i];
    }
}
