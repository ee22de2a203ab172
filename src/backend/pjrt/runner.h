/* The state of an accelerator's executable, which runs a lowered program on the devices. */
#ifndef LS_BACKEND_PJRT_RUNNER_H
#define LS_BACKEND_PJRT_RUNNER_H

#include <pthread.h>

#include "backend/gathered_rows.h"
#include "backend/pjrt/lower/lowered_program.h"
#include "backend/pjrt/plugin.h"
#include "base/proto/proto_writer.h"
#include "comm/collective/sparse_exchange.h"

/* Work that has been handed to the devices. Calls keep the first failure, and do nothing after it.
 */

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

/* A variable on an accelerator. Each device has a copy of each part, or of its core's columns. */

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

/* Compiled programs. The process keeps the latest, so that a text seen before costs nothing. */

/* XLA's CompileOptionsProto. `ids` are by replica and then by core. The directory may be NULL. */
ls_proto_writer ls_compile_options(ls_device_layout layout, const int *ids,
                                   const char *cuda_directory);

/* `purpose` begins the name of its file, if the accelerator dumps programs. */
ls_status ls_compile(const ls_accelerator *accelerator, const char *purpose, const ls_buffer *text,
                     PJRT_LoadedExecutable **out, ls_error *err);
void ls_compiled_release(const PJRT_LoadedExecutable *code);

/* Host memory for one argument or result. It has a copy for each device that differs. */
typedef struct ls_staging_buffer {
    char *bytes;
    size_t stride, devices_per_copy;
} ls_staging_buffer;

static inline void *ls_staging_buffer_at(const ls_staging_buffer *staging, size_t device)
{
    return staging->bytes + device / staging->devices_per_copy * staging->stride;
}

typedef struct ls_running_stage {
    const ls_stage *lowered;
    PJRT_LoadedExecutable *code;  /* NULL if it has no results */
    ls_staging_buffer *infeed[2]; /* by argument; a loop fills one while the other is used */
    ls_staging_buffer *outfeed;   /* by result */
    PJRT_Buffer ***arguments, ***results; /* by device */
} ls_running_stage;

/* Room for the terms of any one table, and for their sums by id. */
typedef struct ls_term_room {
    int32_t *ids, *summed_ids;
    float *terms, *sums;
    ls_id_set distinct;
} ls_term_room;

typedef struct ls_runner {
    ls_executable executable;
    ls_program program;
    ls_accelerator accelerator;
    ls_pool *pool;
    ls_lowered_program lowered;
    ls_running_stage *stages;
    ls_device_queue queue; /* its failure is final */

    /* By tensor. */
    const ls_variable_buffer **buffers;
    ls_resident **residents;
    PJRT_Buffer **carried; /* then by the argument's index, and by device */

    size_t side;              /* of the infeed, for the next loop */
    const ls_batch *expected; /* those that should follow this run's */
    size_t expected_count;
    uint64_t filled_step;
    size_t filled_count; /* of the batches that are in that side already, from that step */

    ls_all_reduce **reduces; /* by round of the reduce schedule; NULL for one of tables alone */
    ls_sparse_exchange *sparse;
    ls_range blocks[LS_MOST_BLOCKS];
    size_t block_count;
    float *dense_room;
    ls_term_room term_room;
    ls_arena arena;
} ls_runner;

static inline PJRT_Buffer **ls_carried(const ls_runner *runner, const ls_tensor *tensor,
                                       size_t index)
{
    return runner->carried + (2 * tensor->number + index) * ls_device_count(&runner->accelerator);
}

/* The batch's rows that this process takes. */
static inline ls_range ls_own_rows(const ls_runner *runner, const ls_batch *batch)
{
    return ls_coord_rows(ls_program_coord(&runner->program), runner->program.batch_size,
                         batch->row_count);
}

/* feeds.c. A failure to make the staging buffers is left in the arena. */
void ls_feeds_create(ls_runner *runner, ls_running_stage *stage);
void ls_infeed_stack(const ls_runner *runner, const ls_running_stage *stage, size_t side,
                     const ls_batch *batches, size_t count);
void ls_outfeed_receive(ls_runner *runner, const ls_running_stage *stage, size_t result);
void ls_outfeed_hand_out(const ls_runner *runner, const ls_running_stage *stage,
                         const ls_batch *batches, size_t count);

/* host_sums.c: what the host does with carried tensors. */
ls_status ls_host_sums_create(ls_runner *runner, ls_error *err);
void ls_host_sums_destroy(ls_runner *runner);
ls_status ls_carried_read(ls_runner *runner, const ls_tensor *tensor, float *values, ls_error *err);
ls_status ls_carried_write(ls_runner *runner, const ls_tensor *tensor, const float *values,
                           ls_error *err);
ls_status ls_sum_over_workers(ls_runner *runner, size_t round, const ls_batch *batch,
                              ls_error *err);
ls_status ls_hand_writes_over(ls_runner *runner, const ls_batch *batch, ls_error *err);

#endif
