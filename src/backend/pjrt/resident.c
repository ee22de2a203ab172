#include "backend/pjrt/runner.h"

#include <stdlib.h>

static size_t cores_of(const ls_resident *resident, const ls_variable_buffer *buffer)
{
    const ls_device_layout layout = resident->accelerator.layout;
    return ls_splits_variable(layout, buffer->variable) ? layout.cores : 1;
}

static hlo_type share_type(const ls_variable_buffer *buffer, size_t cores)
{
    return HLO_MATRIX(HLO_F32, buffer->variable->rows, buffer->variable->columns / cores);
}

/* Between the variable and its cores' shares, which lie one after another. */
static void move_shares(const ls_variable_buffer *buffer, size_t part, size_t cores, float *shares,
                        bool to_shares)
{
    const size_t rows = buffer->variable->rows, columns = buffer->variable->columns,
                 width = columns / cores;
    float *line = shares + rows * columns;
    for (size_t row = 0; row < rows; row++) {
        if (to_shares) ls_variable_buffer_read(buffer, part, (ls_range){row, 1}, line);
        for (size_t core = 0; core < cores; core++) {
            float *share = shares + (core * rows + row) * width, *run = line + core * width;
            memcpy(to_shares ? share : run, to_shares ? run : share, width * sizeof(float));
        }
        if (!to_shares) ls_variable_buffer_write(buffer, part, (ls_range){row, 1}, line);
    }
}

/* With a row to spare. */
static float *room_for_shares(const ls_variable_buffer *buffer, ls_device_queue *queue)
{
    float *room = malloc((buffer->variable->rows + 1) * buffer->variable->columns * sizeof *room);
    if (!room && queue->failure.status == LS_OK) (void)ls_fail_memory(&queue->failure);
    return room;
}

static void forget(ls_resident *resident)
{
    for (size_t i = 0; i < LS_MOST_PARTS * ls_device_count(&resident->accelerator); i++)
        ls_buffer_replace(resident->accelerator.client, &resident->buffers[i], NULL);
    resident->loss.status = LS_OK;
}

void ls_resident_bring(ls_resident *resident, const ls_variable_buffer *buffer, size_t part,
                       ls_device_queue *queue)
{
    if (!resident->accelerator.copies_weights && *buffer->freshness == LS_NEWER_HERE) {
        forget(resident);
        *buffer->freshness = LS_SAME_ON_DEVICE;
    }
    if (queue->failure.status == LS_OK) (void)ls_error_pass(&queue->failure, &resident->loss);
    PJRT_Buffer **buffers = ls_resident_part(resident, part);
    const size_t devices = ls_device_count(&resident->accelerator),
                 cores = cores_of(resident, buffer);
    float *shares = buffers[devices - 1] ? NULL : room_for_shares(buffer, queue);
    if (!shares) return;
    move_shares(buffer, part, cores, shares, true);
    const hlo_type type = share_type(buffer, cores);
    for (size_t device = 0; device < devices; device++)
        ls_buffer_replace(
            resident->accelerator.client, &buffers[device],
            ls_queue_send(queue, device, type, shares + device % cores * hlo_size(type)));
    free(shares);
}

static ls_status take_back(const ls_resident *resident, const ls_variable_buffer *buffer,
                           ls_error *err)
{
    LS_TRY(ls_error_pass(err, &resident->loss));
    ls_device_queue queue = {.accelerator = &resident->accelerator};
    const size_t cores = cores_of(resident, buffer);
    const hlo_type type = share_type(buffer, cores);
    float *shares = room_for_shares(buffer, &queue);
    for (size_t part = 0; shares && part < buffer->variable->part_count; part++) {
        for (size_t core = 0; core < cores; core++)
            ls_queue_receive(&queue, ls_resident_part(resident, part)[core], type,
                             shares + core * hlo_size(type));
        if (ls_queue_await(&queue, NULL) == LS_OK) move_shares(buffer, part, cores, shares, false);
    }
    free(shares);
    ls_queue_release(&queue);
    *buffer->freshness = queue.failure.status == LS_OK ? LS_SAME_ON_DEVICE : LS_NEWER_ON_DEVICE;
    return ls_error_pass(err, &queue.failure);
}

/* If the host has made the same writes, the devices take its values, which ends any drift. */
static ls_status fetch(ls_device_copy *copy, const ls_variable_buffer *buffer, ls_error *err)
{
    ls_resident *resident = (ls_resident *)copy;
    ls_status status = LS_OK;
    (void)pthread_mutex_lock(&resident->fetching);
    if (*buffer->freshness == LS_NEWER_ON_DEVICE && resident->accelerator.follows_host)
        *buffer->freshness = LS_NEWER_HERE;
    else if (*buffer->freshness == LS_NEWER_ON_DEVICE)
        status = take_back(resident, buffer, err);
    (void)pthread_mutex_unlock(&resident->fetching);
    return status;
}

static void destroy(ls_device_copy *copy)
{
    ls_resident *resident = (ls_resident *)copy;
    forget(resident);
    free((void *)resident->buffers);
    free(resident);
}

ls_resident *ls_resident_of(const ls_accelerator *accelerator, const ls_variable_buffer *buffer)
{
    if (!accelerator->copies_weights && *buffer->device_copy)
        return (ls_resident *)*buffer->device_copy;
    ls_resident *made = malloc(sizeof *made);
    PJRT_Buffer **buffers =
        calloc(LS_MOST_PARTS * ls_device_count(accelerator), sizeof(PJRT_Buffer *));
    if (!made || !buffers) {
        free(made);
        free((void *)buffers);
        return NULL;
    }
    *made = (ls_resident){.copy = {fetch, destroy},
                          .accelerator = *accelerator,
                          .buffers = buffers,
                          .fetching = PTHREAD_MUTEX_INITIALIZER};
    made->accelerator.all_ids = NULL; /* a fetch waits for no other host, and may outlast them */
    if (!accelerator->copies_weights) *buffer->device_copy = &made->copy;
    return made;
}
