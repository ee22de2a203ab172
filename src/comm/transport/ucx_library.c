#include "comm/transport/ucx_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/os/symbols.h"

/* UCX reads these as it loads, so only the environment can give them. Left alone, it would patch
 * munmap, take SIGHUP and the crash signals, and print on standard output. */
static const char *const load_settings[][2] = {
    {"UCX_MEM_EVENTS", "n"},    {"UCX_ERROR_SIGNALS", ""},  {"UCX_DEBUG_SIGNO", "0"},
    {"UCX_LOG_FILE", "stderr"}, {"UCX_LOG_LEVEL", "fatal"}, {"UCX_VFS_ENABLE", "n"}};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ls_ucx_library library;
static ls_error load_failure;

static void *open_quietly(void)
{
    bool ours[LS_COUNT(load_settings)];
    for (size_t i = 0; i < LS_COUNT(load_settings); i++)
        ours[i] = !getenv(load_settings[i][0]) &&
                  setenv(load_settings[i][0], load_settings[i][1], 0) == 0;
    void *handle = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < LS_COUNT(load_settings); i++)
        if (ours[i]) (void)unsetenv(load_settings[i][0]);
    return handle;
}

static void load(void)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(ls_ucx_library, name)},
        LS_UCX_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    if (!ls_symbols_find(open_quietly(), functions, LS_COUNT(functions), &library))
        ls_error_set(&load_failure, LS_UNSUPPORTED,
                     "cannot load UCX (%s); install libucx0, of version 1.13 or later", dlerror());
}

ls_status ls_ucx_load(const ls_ucx_library **out, ls_error *err)
{
    (void)pthread_once(&once, load);
    *out = &library;
    return ls_error_pass(err, &load_failure);
}

/* Naming the interface alone would also turn off RDMA, whose ports UCX calls "mlx5_0:1". */
static void add_rdma_ports(char *list, size_t size)
{
    static const char root[] = "/sys/class/infiniband/";
    glob_t found = {0};
    const bool any = glob("/sys/class/infiniband/*/ports/*", 0, NULL, &found) == 0;
    for (size_t i = 0; any && i < found.gl_pathc; i++) {
        const char *device = found.gl_pathv[i] + strlen(root), *port = strrchr(device, '/') + 1;
        const size_t used = strlen(list);
        if (strlen(device) < size - used)
            (void)snprintf(list + used, size - used, ",%.*s:%s", (int)strcspn(device, "/"), device,
                           port);
    }
    globfree(&found);
}

/* UCX 1.13 takes a transport's key only without its prefix, and 1.22 only with it. */
static void set_default(const ls_ucx_library *api, ucp_config_t *config, const char *prefix,
                        const char *key, const char *value)
{
    char variable[64];
    (void)snprintf(variable, sizeof variable, "UCX_%s%s", prefix, key);
    if (getenv(variable)) return;
    (void)api->ucp_config_modify(config, key, value);
    if (prefix[0]) (void)api->ucp_config_modify(config, variable + strlen("UCX_"), value);
}

static void configure(const ls_ucx_library *api, const ls_address *own, ucp_config_t *config)
{
    char devices[2048];
    if (ls_address_interface(own, devices)) {
        if (!ls_address_is_loopback(own)) add_rdma_ports(devices, sizeof devices);
        set_default(api, config, "", "NET_DEVICES", devices);
    }
    if (own->any.sa_family == AF_INET6) set_default(api, config, "TCP_", "AF_PRIO", "inet6,inet");
    /* Endpoints that report failures would otherwise pass shared memory over for TCP. */
    set_default(api, config, "", "MM_ERROR_HANDLING", "y");
    /* They would also copy twice. ucx.c makes up for what this only pretends. */
    set_default(api, config, "CMA_", "MEMORY_INVALIDATE", "y");
    /* Or a firewall that drops packets holds the thread for minutes, past any deadline. */
    set_default(api, config, "TCP_", "CONN_NB", "y");
    /* Our heartbeats watch the peers, and UCX's own probes would pass for progress. */
    set_default(api, config, "", "KEEPALIVE_INTERVAL", "inf");
}

ucs_status_t ls_ucx_create_context(const ls_ucx_library *api, const ls_address *own,
                                   ucp_context_h *out)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = api->ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK) return status;
    configure(api, own, config);
    const ucp_params_t wanted = {.field_mask =
                                     UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK,
                                 .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
                                 .tag_sender_mask = UINT64_MAX << LS_UCX_RANK_SHIFT};
    status = api->ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, config, out);
    api->ucp_config_release(config);
    return status;
}
