/* A variable on an accelerator. Each device has a copy of each part, or of its core's columns. */
#ifndef LS_BACKEND_PJRT_RESIDENT_H
#define LS_BACKEND_PJRT_RESIDENT_H

#include <pthread.h>

#include "backend/pjrt/queue.h"

typedef struct ls_resident {
    ls_device_copy copy;
    ls_accelerator accelerator;
    PJRT_Buffer **buffers; /* by part, then by device; NULL for a part that no program has used */
    ls_error loss;         /* why its values are gone */
    pthread_mutex_t fetching;
} ls_resident;

/* The variable's own, which lasts as long as its weights; or, for an accelerator with
 * `copies_weights`, a new one for the caller to destroy. NULL when out of memory. */
ls_resident *ls_resident_of(const ls_accelerator *accelerator, const ls_variable_buffer *buffer);

/* Sends the part unless the devices have its newest values. A failure is left in the queue. */
void ls_resident_bring(ls_resident *resident, const ls_variable_buffer *buffer, size_t part,
                       ls_device_queue *queue);

static inline PJRT_Buffer **ls_resident_part(const ls_resident *resident, size_t part)
{
    return resident->buffers + part * ls_device_count(&resident->accelerator);
}

#endif
