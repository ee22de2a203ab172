#include "comm/transport/ucx_library.h"

#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/symbols.h"

/* UCX reads these as it loads, so only the environment can give them. Left alone, it would patch
 * munmap, take SIGHUP and the crash signals, and print on standard output. */
static char load_settings[][32] = {
    "UCX_MEM_EVENTS=n",    "UCX_ERROR_SIGNALS=",  "UCX_DEBUG_SIGNO=0",
    "UCX_LOG_FILE=stderr", "UCX_LOG_LEVEL=fatal", "UCX_VFS_ENABLE=n"};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static ls_ucx_library library;
static ls_error load_failure;

/* Never freed, as another thread may still be reading it. Leak checkers find it here. */
static char **volatile wider_environment;

static bool is_set(const char *setting)
{
    char name[sizeof *load_settings];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(setting, "="), setting);
    return getenv(name);
}

/* setenv may free the list that another thread's getenv is walking, and a program such as Python
 * has many threads. So UCX is shown a longer copy, and readers are safe with either. */
static bool open_quietly(void **handle)
{
    char **own = environ;
    size_t count = 0;
    while (own && own[count])
        count++;
    char **wider = calloc(count + LS_COUNT(load_settings) + 1, sizeof *wider);
    if (!wider) return false;
    wider_environment = wider;
    if (own) memcpy(wider, own, count * sizeof *own);
    for (size_t i = 0, end = count; i < LS_COUNT(load_settings); i++)
        if (!is_set(load_settings[i])) wider[end++] = load_settings[i];

    __atomic_store_n(&environ, wider, __ATOMIC_RELEASE);
    *handle = dlopen("libucp.so.0", RTLD_NOW | RTLD_LOCAL);
#ifdef LS_BUNDLED_UCX /* the system's comes first, as it may have RDMA */
    if (!*handle) *handle = dlopen(LS_BUNDLED_UCX, RTLD_NOW | RTLD_LOCAL);
#endif
    /* If the program has changed a variable meanwhile, the list that has the change stays. */
    if (environ == wider && (!own || memcmp(wider, own, count * sizeof *own) == 0))
        __atomic_store_n(&environ, own, __ATOMIC_RELEASE);
    return true;
}

static void load(void)
{
    static const ls_symbol functions[] = {
#define ENTRY(name) {#name, offsetof(ls_ucx_library, name)},
        LS_UCX_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *handle = NULL;
    if (!open_quietly(&handle))
        (void)ls_fail_memory(&load_failure);
    else if (!ls_symbols_find(handle, functions, LS_COUNT(functions), &library))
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

/* Its sockets keep to the interface of `own`, unless UCX_NET_DEVICES says otherwise. */
static void configure_network(const ls_ucx_library *api, const ls_address *own,
                              ucp_config_t *config)
{
    char devices[2048];
    if (ls_address_interface(own, devices)) {
        if (!ls_address_is_loopback(own)) add_rdma_ports(devices, sizeof devices);
        set_default(api, config, "", "NET_DEVICES", devices);
        /* From 1.16 on it would pass over that interface, if it is a bridge. */
        set_default(api, config, "TCP_", "BRIDGE_ENABLE", "y");
    }
    if (own->any.sa_family == AF_INET6) set_default(api, config, "TCP_", "AF_PRIO", "inet6,inet");
    /* Or a firewall that drops packets holds the thread for minutes, past any deadline. */
    set_default(api, config, "TCP_", "CONN_NB", "y");
}

static ucs_status_t configure(const ls_ucx_library *api, const ls_address *network,
                              ucp_config_t *config)
{
    /* Endpoints that report failures would otherwise pass shared memory over for TCP. */
    set_default(api, config, "", "MM_ERROR_HANDLING", "y");
    /* They would also copy twice. ucx.c makes up for what this only pretends. */
    set_default(api, config, "CMA_", "MEMORY_INVALIDATE", "y");
    /* Our heartbeats watch the peers, and UCX's own probes would pass for progress. */
    set_default(api, config, "", "KEEPALIVE_INTERVAL", "inf");
    /* Whatever UCX_TLS says, as a site may have set it for MPI. Not sysv, whose segments are open
     * to the user's group. */
    if (!network) return api->ucp_config_modify(config, "TLS", "posix,cma");
    configure_network(api, network, config);
    return UCS_OK;
}

ucs_status_t ls_ucx_create_context(const ls_ucx_library *api, const ls_address *network,
                                   ucp_context_h *out)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = api->ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK) return status;
    status = configure(api, network, config);
    const ucp_params_t wanted = {.field_mask =
                                     UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_TAG_SENDER_MASK,
                                 .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP,
                                 .tag_sender_mask = UINT64_MAX << LS_UCX_RANK_SHIFT};
    if (status == UCS_OK)
        status = api->ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, config, out);
    api->ucp_config_release(config);
    return status;
}
