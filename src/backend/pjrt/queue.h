/* Work that has been handed to the devices. Calls keep the first failure, and do nothing after it.
 */
#ifndef LS_BACKEND_PJRT_QUEUE_H
#define LS_BACKEND_PJRT_QUEUE_H

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/lower/hlo.h"
#include "backend/pjrt/plugin.h"

/* Starts with the accelerator, and zeros. */
typedef struct ls_device_queue {
    const ls_accelerator *accelerator;
    ls_buffer events;
    ls_error failure;
    bool abandoned; /* some work was never awaited, and may yet use the memory that it was given */
} ls_device_queue;

/* The plugin may use the bytes in place. They must stay as they are until the buffer has been
 * dropped and the queue has been awaited. */
PJRT_Buffer *ls_queue_send_in_place(ls_device_queue *queue, size_t device, hlo_type type,
                                    const void *bytes);

/* The bytes are copied at once. */
PJRT_Buffer *ls_queue_send(ls_device_queue *queue, size_t device, hlo_type type, const void *bytes);

/* A buffer of this type arrives, row-major, by the time that the queue has been awaited. */
void ls_queue_receive(ls_device_queue *queue, PJRT_Buffer *buffer, hlo_type type, void *bytes);

/* Both lists are by device. It does not wait. */
void ls_queue_execute(ls_device_queue *queue, PJRT_LoadedExecutable *code,
                      PJRT_Buffer **const *arguments, size_t argument_count,
                      PJRT_Buffer **const *results);

ls_status ls_queue_await(ls_device_queue *queue, ls_error *err);
void ls_queue_release(ls_device_queue *queue);

/* Puts `next`, which may be NULL, in its place. Work that uses the old one goes on. */
void ls_buffer_replace(const ls_client *client, PJRT_Buffer **place, PJRT_Buffer *next);

#endif
