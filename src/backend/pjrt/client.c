#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/pjrt/accelerator.h"
#include "backend/pjrt/installation.h"
#include "backend/pjrt/plugin.h"
#include "base/os/clock.h"

/* The key-value store that a plugin's hosts meet through, as PJRT's callbacks. */

static pthread_mutex_t keys_lock = PTHREAD_MUTEX_INITIALIZER;
static ls_keys *current_store;

void ls_clients_use_keys(ls_keys *keys)
{
    (void)pthread_mutex_lock(&keys_lock);
    current_store = keys;
    (void)pthread_mutex_unlock(&keys_lock);
}

void ls_clients_take_keys_back(const ls_keys *keys)
{
    (void)pthread_mutex_lock(&keys_lock);
    if (current_store == keys) current_store = NULL;
    (void)pthread_mutex_unlock(&keys_lock);
}

/* Puts `value` or, if that is NULL, fills `found`. */
static ls_status use_store(ls_text key, const ls_text *value, ls_buffer *found, ls_error *why)
{
    (void)pthread_mutex_lock(&keys_lock);
    const ls_status status = !current_store
                                 ? ls_fail(why, LS_IO_ERROR, "this task has left its job")
                             : value ? ls_keys_put(current_store, key, *value, why)
                                     : ls_keys_get(current_store, key, found, why);
    (void)pthread_mutex_unlock(&keys_lock);
    return status;
}

static PJRT_Error *to_pjrt_error(PJRT_CallbackError *make, ls_status status,
                                 PJRT_Error_Code if_absent, const ls_error *why)
{
    if (status == LS_OK) return NULL;
    return (*make)(status == LS_NOT_FOUND ? if_absent : PJRT_Error_Code_UNAVAILABLE, why->message,
                   strlen(why->message));
}

static void free_value(char *value)
{
    free(value);
}

static PJRT_Error *put(PJRT_KeyValuePutCallback_Args *args)
{
    ls_error why;
    const ls_status status = use_store((ls_text){args->key, args->key_size},
                                       &(ls_text){args->value, args->value_size}, NULL, &why);
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_INTERNAL, &why);
}

/* It asks again and again, so that the plugin's other threads can put meanwhile. */
static PJRT_Error *get(PJRT_KeyValueGetCallback_Args *args)
{
    const double deadline = ls_now() + 1e-3 * args->timeout_in_ms;
    const ls_text key = {args->key, args->key_size};
    ls_buffer found = {0};
    ls_error why;
    ls_status status = LS_OK;
    while ((status = use_store(key, NULL, &found, &why)) == LS_NOT_FOUND && ls_now() < deadline)
        ls_nap();
    args->value = found.data;
    args->value_size = found.size;
    args->value_deleter_callback = free_value;
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_DEADLINE_EXCEEDED, &why);
}

static PJRT_Error *try_get(PJRT_KeyValueTryGetCallback_Args *args)
{
    ls_buffer found = {0};
    ls_error why;
    const ls_status status = use_store((ls_text){args->key, args->key_size}, NULL, &found, &why);
    args->value = found.data;
    args->value_size = found.size;
    args->value_deleter_callback = free_value;
    return to_pjrt_error(args->callback_error, status, PJRT_Error_Code_NOT_FOUND, &why);
}

/* Fills in the callbacks of key_callbacks.c, which use whichever store is set when they are called.
 */
static void offer_key_callbacks(PJRT_Client_Create_Args *args)
{
    args->kv_get_callback = get;
    args->kv_try_get_callback = try_get;
    args->kv_put_callback = put;
}

typedef struct connection {
    ls_client client;
    const char *options; /* the user's */
    pid_t process;
    ls_error failure; /* a plugin that has failed to start is not started again */
    struct connection *next;
    ls_arena arena;
} connection;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static connection *connections;

/* The user's come last, and so replace ours. libtpu finds its hosts by itself. */
static ls_status list_options(const ls_client_request *request, PJRT_Client_Create_Args *args,
                              ls_arena *arena, ls_error *err)
{
    const bool gpu = request->type == LS_DEVICE_GPU;
    /* Or it would take most of every GPU, even those of the host's other tasks. */
    const char *memory =
        gpu || ls_ends_with(request->path, LS_CUDA_PLUGIN) ? "preallocate=false," : "";
    const char *all = gpu ? ls_arena_format(arena, "%snode_id=%zu,num_nodes=%zu,%s", memory,
                                            request->rank, request->host_count, request->options)
                          : ls_arena_format(arena, "%s%s", memory, request->options);
    if (!all) return ls_fail_memory(err);
    PJRT_NamedValue *list = NULL;
    LS_TRY(ls_plugin_option_list(all, arena, &list, &args->num_options, err));
    args->create_options = list;
    return LS_OK;
}

static void read_position(const PJRT_NamedValue *fact, ls_chip *chip)
{
    const ls_text name = ls_option_name(fact);
    if (ls_text_is_word(name, "core_on_chip") && fact->type == PJRT_NamedValue_kInt64)
        chip->at[LS_MESH_CORE] = (size_t)fact->int64_value;
    if (!ls_text_is_word(name, "coords") || fact->type != PJRT_NamedValue_kInt64List) return;
    for (size_t axis = 0; axis < ls_min(fact->value_size, LS_MESH_CORE); axis++)
        chip->at[axis] = (size_t)fact->int64_array_value[axis];
}

/* Only a TPU's devices say where they are. Any others stand in a row. */
static ls_status describe_device(connection *self, size_t index, ls_chip *chip, ls_error *err)
{
    const PJRT_Api *api = self->client.api;
    const char *action = "describe a device";
    LS_PJRT_STRUCT(Device_GetDescription_Args, about, .device = self->client.devices[index]);
    LS_TRY(ls_plugin_check(api, api->PJRT_Device_GetDescription(about), action, err));
    LS_PJRT_STRUCT(DeviceDescription_Id_Args, id, .device_description = about->device_description);
    LS_PJRT_STRUCT(DeviceDescription_Kind_Args, kind,
                   .device_description = about->device_description);
    LS_PJRT_STRUCT(DeviceDescription_Attributes_Args, facts,
                   .device_description = about->device_description);
    LS_TRY(ls_plugin_check(api, api->PJRT_DeviceDescription_Id(id), action, err));
    LS_TRY(ls_plugin_check(api, api->PJRT_DeviceDescription_Kind(kind), action, err));
    LS_TRY(ls_plugin_check(api, api->PJRT_DeviceDescription_Attributes(facts), action, err));
    *chip = (ls_chip){id->id, {index}};
    for (size_t i = 0; strcmp(self->client.platform, "tpu") == 0 && i < facts->num_attributes; i++)
        read_position(&facts->attributes[i], chip);
    self->client.device_kind =
        ls_arena_text(&self->arena, kind->device_kind, kind->device_kind_size);
    return ls_arena_check(&self->arena, err);
}

static ls_status describe(connection *self, ls_error *err)
{
    ls_client *client = &self->client;
    const PJRT_Api *api = client->api;
    const char *action = "list its devices";
    LS_PJRT_STRUCT(Client_PlatformName_Args, name, .client = client->handle);
    LS_PJRT_STRUCT(Client_Devices_Args, all, .client = client->handle);
    LS_PJRT_STRUCT(Client_AddressableDevices_Args, own, .client = client->handle);
    LS_TRY(ls_plugin_check(api, api->PJRT_Client_PlatformName(name), action, err));
    LS_TRY(ls_plugin_check(api, api->PJRT_Client_Devices(all), action, err));
    LS_TRY(ls_plugin_check(api, api->PJRT_Client_AddressableDevices(own), action, err));
    client->major_version = api->pjrt_api_version.major_version;
    client->minor_version = api->pjrt_api_version.minor_version;
    client->platform = ls_arena_text(&self->arena, name->platform_name, name->platform_name_size);
    client->count = own->num_addressable_devices;
    client->count_on_all_hosts = all->num_devices;
    client->devices = own->addressable_devices;
    ls_chip *chips = LS_NEW(&self->arena, ls_chip, client->count);
    LS_TRY(ls_arena_check(&self->arena, err));
    client->chips = chips;
    if (client->count == 0) return ls_fail(err, LS_UNSUPPORTED, "the plugin found no device");
    for (size_t i = 0; i < client->count; i++)
        LS_TRY(describe_device(self, i, &chips[i], err));
    return LS_OK;
}

static ls_status start(connection *self, const ls_client_request *request, const char *path,
                       PJRT_Client_Create_Args *args, ls_error *err)
{
    self->client.cuda_directory = ls_prepare_cuda(request->path, &self->arena);
    self->client.path = ls_arena_format(&self->arena, "%s", path);
    LS_TRY(ls_arena_check(&self->arena, err));
    LS_TRY(ls_plugin_load(path, &self->client.api, err));
    const PJRT_Api *api = self->client.api;
    LS_TRY(ls_plugin_check(api, api->PJRT_Client_Create(args), "connect to its devices", err));
    self->client.handle = args->client;
    return describe(self, err);
}

static ls_status connect_anew(const ls_client_request *request, const char *path,
                              const ls_client **out, ls_error *err)
{
    connection *self = calloc(1, sizeof *self);
    if (!self) return ls_fail_memory(err);
    *self = (connection){.process = getpid(), .next = connections};
    self->options = ls_arena_format(&self->arena, "%s", request->options);
    LS_PJRT_STRUCT(Client_Create_Args, args, .client = NULL);
    if (request->host_count > 1) offer_key_callbacks(args);
    ls_error *why = &self->failure;
    why->status =
        self->options ? list_options(request, args, &self->arena, why) : ls_fail_memory(why);
    if (why->status == LS_OK) why->status = start(self, request, path, args, why);
    if (why->status != LS_OK && self->client.api) ls_error_prefix(why, "{file:%s}", path);
    const ls_status status = ls_error_pass(err, why);
    if (status == LS_OK) *out = &self->client;
    if (self->client.api) {
        connections = self;
    } else {
        ls_arena_release(&self->arena);
        free(self);
    }
    return status;
}

static ls_status reuse(const connection *known, const ls_client_request *request,
                       const ls_client **out, ls_error *err)
{
    LS_TRY(ls_error_pass(err, &known->failure));
    if (*request->options && strcmp(known->options, request->options) != 0)
        return ls_fail(
            err, LS_CONFLICT,
            "this process has already connected to {file:%s}, with other options; a plugin "
            "starts only once, so give the same --pjrt-option each time",
            known->client.path);
    *out = &known->client;
    return LS_OK;
}

static ls_status find_or_connect(const ls_client_request *request, const char *path,
                                 const ls_client **out, ls_error *err)
{
    for (const connection *known = connections; known; known = known->next) {
        if (known->process != getpid())
            return ls_fail(
                err, LS_UNSUPPORTED,
                "this process was forked after {file:%s} had started, and lacks its threads; "
                "fork before using an accelerator",
                known->client.path);
        if (strcmp(known->client.path, path) == 0) return reuse(known, request, out, err);
    }
    return connect_anew(request, path, out, err);
}

ls_status ls_client_connect(const ls_client_request *request, const ls_client **out, ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    ls_client_request named = *request;
    if (!named.path) named.path = ls_usual_plugin(request->type, &arena);
    /* Its real name, so that two spellings are one plugin. Or else the loader looks for it. */
    char *real = request->path || strchr(named.path, '/') ? realpath(named.path, NULL) : NULL;
    (void)pthread_mutex_lock(&lock);
    const ls_status status = arena.failed
                                 ? ls_fail_memory(err)
                                 : find_or_connect(&named, real ? real : named.path, out, err);
    (void)pthread_mutex_unlock(&lock);
    if (status == LS_NOT_FOUND)
        ls_error_append(err, "; give --pjrt-plugin the %s",
                        request->type == LS_DEVICE_GPU
                            ? "xla_cuda_plugin.so of PyPI's jax-cuda12-pjrt or jax-cuda13-pjrt"
                            : "libtpu.so of PyPI's libtpu");
    free(real);
    ls_arena_release(&arena);
    return status;
}
