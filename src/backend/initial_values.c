#include "backend/weights.h"

#include "backend/param_store.h"
#include "base/checksum.h"

typedef struct initialization {
    const ls_variable_buffer *buffer;
    ls_partition partition;
    size_t slice;
    ls_random_key key;
    const ls_kernels *kernels;
} initialization;

/* Values that lie together in a matrix as in a table: a row's part of one panel. */
typedef struct run {
    size_t row, column, count;
} run;

/* Runs wait here until they fill a call of the kernel, however narrow their rows are. */
typedef struct waiting {
    ls_normals draws;
    run runs[LS_MOST_NORMALS / 4];
    size_t run_count;
} waiting;

static void draw(const initialization *job, ls_normals *draws)
{
    const ls_variable_spec *variable = job->buffer->variable;
    if (variable->initializer == LS_INITIAL_TRUNCATED_NORMAL) job->kernels->draw_normals(draws);
    for (size_t i = 0; i < draws->count; i++) {
        float *value = &draws->values[i];
        switch (variable->initializer) {
        case LS_INITIAL_TRUNCATED_NORMAL: *value *= variable->scale; break;
        case LS_INITIAL_UNIFORM:
            *value = variable->scale * ls_random_uniform(draws->key, draws->elements[i]);
            break;
        case LS_INITIAL_FILLED: *value = variable->scale; break;
        }
    }
}

static void write_run(const ls_variable_buffer *buffer, run at, const float *values)
{
    const ls_variable_spec *variable = buffer->variable;
    for (size_t part = 0; part < variable->part_count; part++) {
        const bool is_state = part != 0 && part != variable->serving_part;
        float *to = ls_variable_buffer_at(buffer, part, at.row, at.column);
        for (size_t i = 0; i < at.count; i++)
            to[i] = is_state ? variable->parts[part].initial : values[i];
    }
    for (size_t i = 0; i < buffer->mirror_count; i++)
        memcpy(ls_variable_buffer_at(&buffer->mirrors[i], 0, at.row, at.column), values,
               at.count * sizeof *values);
}

static void flush(const initialization *job, waiting *queue)
{
    draw(job, &queue->draws);
    const float *values = queue->draws.values;
    for (size_t i = 0; i < queue->run_count; values += queue->runs[i++].count)
        write_run(job->buffer, queue->runs[i], values);
    queue->run_count = queue->draws.count = 0;
}

static void initialize_rows(void *context, ls_range rows)
{
    const initialization *job = context;
    const size_t columns = job->buffer->variable->columns;
    waiting queue = {.draws = {.key = job->key, .limit = 2}};
    ls_normals *draws = &queue.draws;
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        const size_t id = ls_slice_id(job->partition, job->slice, row);
        for (size_t column = 0; column < columns; column += LS_PANEL) {
            const run next = {
                .row = row, .column = column, .count = ls_min(LS_PANEL, columns - column)};
            if (draws->count + next.count > LS_MOST_NORMALS ||
                queue.run_count == LS_COUNT(queue.runs))
                flush(job, &queue);
            queue.runs[queue.run_count++] = next;
            for (size_t i = 0; i < next.count; i++)
                draws->elements[draws->count + i] = id * columns + column + i;
            draws->count += next.count;
        }
    }
    flush(job, &queue);
}

void ls_variable_buffer_initialize(const ls_variable_buffer *buffer, ls_partition partition,
                                   size_t slice, uint64_t seed, const ls_kernels *kernels,
                                   ls_pool *pool)
{
    const uint32_t stream = (uint32_t)ls_hash(ls_text_of(buffer->variable->name));
    initialization job = {.buffer = buffer,
                          .partition = partition,
                          .slice = slice,
                          .key = ls_random_key_for(seed, LS_FOR_INITIAL_VALUES, stream),
                          .kernels = kernels};
    ls_pool_share(pool, ls_slice_size(partition, slice), initialize_rows, &job);
}

ls_status ls_weights_initialize(ls_weights *weights, size_t first, uint64_t seed,
                                const ls_kernels *kernels, ls_pool *pool, ls_error *err)
{
    for (const ls_variable_buffer *each = weights->variables + first;
         each < weights->variables + weights->count; each++)
        if (!each->store)
            ls_variable_buffer_initialize(each,
                                          (ls_partition){.rows = each->variable->rows, .count = 1},
                                          0, seed, kernels, pool);
    return weights->store ? weights->store->calls->initialize(weights->store, seed, pool, err)
                          : LS_OK;
}
