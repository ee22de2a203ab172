#include "backend/pjrt/runner.h"

#include <time.h>

static bool succeeds(ls_device_queue *queue, PJRT_Error *error, const char *action)
{
    const bool first = queue->failure.status == LS_OK;
    const ls_status status = ls_plugin_check(queue->accelerator->client->api, error, action,
                                             first ? &queue->failure : NULL);
    return status == LS_OK;
}

/* Room for so many more events, unless it has failed. */
static PJRT_Event **expect_events(ls_device_queue *queue, size_t count)
{
    if (queue->failure.status == LS_OK &&
        !ls_buffer_reserve(&queue->events, count * sizeof(PJRT_Event *)))
        (void)ls_fail_memory(&queue->failure);
    if (queue->failure.status != LS_OK) return NULL;
    PJRT_Event **room =
        (PJRT_Event **)queue->events.data + queue->events.size / sizeof(PJRT_Event *);
    memset((void *)room, 0, count * sizeof(PJRT_Event *));
    queue->events.size += count * sizeof(PJRT_Event *);
    return room;
}

static PJRT_Buffer *upload(ls_device_queue *queue, size_t device, hlo_type type, const void *bytes,
                           PJRT_HostBufferSemantics semantics)
{
    static const PJRT_Buffer_Type kinds[] = {[HLO_F32] = PJRT_Buffer_Type_F32,
                                             [HLO_I32] = PJRT_Buffer_Type_S32,
                                             [HLO_U32] = PJRT_Buffer_Type_U32};
    PJRT_Event **event = expect_events(queue, 1);
    if (!event) return NULL;
    const ls_client *client = queue->accelerator->client;
    const int64_t dims[] = {(int64_t)type.dims[0], (int64_t)type.dims[1], (int64_t)type.dims[2]};
    LS_PJRT_STRUCT(Client_BufferFromHostBuffer_Args, args, .client = client->handle, .data = bytes,
                   .type = kinds[type.kind], .dims = dims, .num_dims = type.rank,
                   .host_buffer_semantics = semantics,
                   .device = client->devices[queue->accelerator->devices[device]]);
    if (!succeeds(queue, client->api->PJRT_Client_BufferFromHostBuffer(args), "copy to a device"))
        return NULL;
    *event = args->done_with_host_buffer;
    return args->buffer;
}

PJRT_Buffer *ls_queue_send_in_place(ls_device_queue *queue, size_t device, hlo_type type,
                                    const void *bytes)
{
    return upload(queue, device, type, bytes, PJRT_HostBufferSemantics_kImmutableZeroCopy);
}

PJRT_Buffer *ls_queue_send(ls_device_queue *queue, size_t device, hlo_type type, const void *bytes)
{
    return upload(queue, device, type, bytes, PJRT_HostBufferSemantics_kImmutableOnlyDuringCall);
}

/* Without a layout, a TPU would give its own, which may be by columns. */
void ls_queue_receive(ls_device_queue *queue, PJRT_Buffer *buffer, hlo_type type, void *bytes)
{
    static const int64_t minor_to_major[HLO_MOST_AXES] = {2, 1, 0};
    PJRT_Event **event = expect_events(queue, 1);
    if (!event) return;
    LS_PJRT_STRUCT(Buffer_MemoryLayout, layout, .type = PJRT_Buffer_MemoryLayout_Type_Tiled,
                   .tiled = {PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE, NULL,
                             minor_to_major + HLO_MOST_AXES - type.rank, type.rank});
    LS_PJRT_STRUCT(Buffer_ToHostBuffer_Args, args, .src = buffer, .host_layout = layout,
                   .dst = bytes, .dst_size = hlo_size(type) * sizeof(float));
    const PJRT_Api *api = queue->accelerator->client->api;
    if (succeeds(queue, api->PJRT_Buffer_ToHostBuffer(args), "copy from a device"))
        *event = args->event;
}

void ls_queue_execute(ls_device_queue *queue, PJRT_LoadedExecutable *code,
                      PJRT_Buffer **const *arguments, size_t argument_count,
                      PJRT_Buffer **const *results)
{
    const size_t devices = ls_device_count(queue->accelerator);
    PJRT_Event **events = expect_events(queue, devices);
    if (!events) return;
    LS_PJRT_STRUCT(ExecuteOptions, options, .launch_id = 0);
    LS_PJRT_STRUCT(LoadedExecutable_Execute_Args, args, .executable = code, .options = options,
                   .argument_lists = (PJRT_Buffer *const *const *)arguments, .num_devices = devices,
                   .num_args = argument_count, .output_lists = results,
                   .device_complete_events = events);
    (void)succeeds(queue, queue->accelerator->client->api->PJRT_LoadedExecutable_Execute(args),
                   "run the model");
}

/* A plugin may wait for ever for a host that has died. False if one has. */
static bool outlasts_peers(ls_device_queue *queue, PJRT_Event *event)
{
    const PJRT_Api *api = queue->accelerator->client->api;
    LS_PJRT_STRUCT(Event_IsReady_Args, args, .event = event);
    while (succeeds(queue, api->PJRT_Event_IsReady(args), "run the model") && !args->is_ready) {
        if (queue->failure.status != LS_OK ||
            ls_keys_check(queue->accelerator->keys, &queue->failure) != LS_OK)
            return false;
        (void)nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return true;
}

ls_status ls_queue_await(ls_device_queue *queue, ls_error *err)
{
    const PJRT_Api *api = queue->accelerator->client->api;
    PJRT_Event *const *events = queue->events.data;
    for (size_t i = 0; i < queue->events.size / sizeof(PJRT_Event *); i++) {
        if (!events[i]) continue;
        LS_PJRT_STRUCT(Event_Await_Args, wait, .event = events[i]);
        LS_PJRT_STRUCT(Event_Destroy_Args, gone, .event = events[i]);
        if (!queue->accelerator->all_ids || outlasts_peers(queue, events[i]))
            (void)succeeds(queue, api->PJRT_Event_Await(wait), "run the model");
        else
            queue->abandoned = true;
        ls_plugin_ignore(api, api->PJRT_Event_Destroy(gone));
    }
    queue->events.size = 0;
    return ls_error_pass(err, &queue->failure);
}

void ls_queue_release(ls_device_queue *queue)
{
    (void)ls_queue_await(queue, NULL);
    ls_buffer_release(&queue->events);
}

void ls_buffer_replace(const ls_client *client, PJRT_Buffer **place, PJRT_Buffer *next)
{
    LS_PJRT_STRUCT(Buffer_Destroy_Args, args, .buffer = *place);
    if (*place) ls_plugin_ignore(client->api, client->api->PJRT_Buffer_Destroy(args));
    *place = next;
}
