/* This process's connection to a PJRT plugin. A TPU allows only one, and a plugin cannot be
 * unloaded, so it is made once and lasts as long as the process. */
#ifndef LS_BACKEND_PJRT_CLIENT_H
#define LS_BACKEND_PJRT_CLIENT_H

#include "cluster/device.h"
#include "cluster/mesh.h"
#include "comm/connection/key_store.h"

typedef struct ls_client {
    const char *path; /* of the plugin */
    const char *platform, *device_kind;
    int major_version, minor_version;

    /* This process's devices. If the plugin spans hosts, it knows of more. */
    size_t count, count_on_all_hosts;
    const ls_chip *chips;

    const struct PJRT_Api *api;
    struct PJRT_Client *handle;
    struct PJRT_Device *const *devices;
} ls_client;

typedef struct ls_client_request {
    ls_device_type type;
    const char *path;    /* NULL for the type's usual plugin */
    const char *options; /* KEY=VALUE, with commas between; perhaps empty */
    size_t rank, host_count;
} ls_client_request;

/* Threads may call it. It fails if the plugin was started with other options. */
ls_status ls_client_connect(const ls_client_request *request, const ls_client **out, ls_error *err);

/* Gives the plugins a store through which their hosts meet, until it is taken back. They may use it
 * at any time, even long after connecting. */
void ls_clients_use_keys(ls_keys *keys);
void ls_clients_take_keys_back(const ls_keys *keys);

#endif
