/* Transfers are UCX's tagged messages.
 *
 * On one machine, the receiver of a long message copies it straight out of the sender's memory.
 * Nothing can stop it from doing so after the sender has failed and reused that memory. So the
 * sender confirms with an empty message that it held on to the end, and only then is either done.
 */
#include "comm/transport/ucx.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/symbols.h"
#include "comm/collective/call.h"

/* UCX, loaded when a communicator first needs it, and set up for one task. */

/* The top of a tag is the sender's rank. */
enum { LS_UCX_RANK_SHIFT = 48 };

#define LS_UCX_FUNCTIONS(EACH)       \
    EACH(ucp_cleanup)                \
    EACH(ucp_config_modify)          \
    EACH(ucp_config_read)            \
    EACH(ucp_config_release)         \
    EACH(ucp_ep_close_nbx)           \
    EACH(ucp_ep_create)              \
    EACH(ucp_get_version_string)     \
    EACH(ucp_init_version)           \
    EACH(ucp_request_cancel)         \
    EACH(ucp_request_free)           \
    EACH(ucp_tag_recv_nbx)           \
    EACH(ucp_tag_send_nbx)           \
    EACH(ucp_tag_send_sync_nbx)      \
    EACH(ucp_worker_arm)             \
    EACH(ucp_worker_create)          \
    EACH(ucp_worker_destroy)         \
    EACH(ucp_worker_get_address)     \
    EACH(ucp_worker_get_efd)         \
    EACH(ucp_worker_progress)        \
    EACH(ucp_worker_release_address) \
    EACH(ucs_status_string)

typedef struct ls_ucx_library {
#define LS_UCX_POINTER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    LS_UCX_FUNCTIONS(LS_UCX_POINTER)
#undef LS_UCX_POINTER
} ls_ucx_library;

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
#ifdef LS_BUNDLED_UCX /* the system's comes first, as it may have RDMA */
    if (!handle) handle = dlopen(LS_BUNDLED_UCX, RTLD_NOW | RTLD_LOCAL);
#endif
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

/* It stays loaded: UCX is not made to be unloaded. */
static ls_status ucx_load(const ls_ucx_library **out, ls_error *err)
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

/* A context whose sockets keep to the interface of `own`, unless UCX_NET_DEVICES says otherwise. */
static ucs_status_t ucx_create_context(const ls_ucx_library *api, const ls_address *own,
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

/* An address is the machine's boot id, and then the worker's own. */
enum { BOOT_ID_SIZE = 40 };

typedef struct route_to {
    ls_ucx *ucx;
    ucp_ep_h endpoint;
    bool near; /* on this machine */
    bool used;
} route_to;

struct ls_ucx {
    const ls_ucx_library *api;
    const ls_comm *comm;
    ls_failure_detector *detector;
    ucp_context_h context;
    ucp_worker_h worker; /* NULL after a failure */
    ls_buffer address;
    int events;
    ls_transfer_list pending, unconfirmed;
    ls_error trouble; /* the first that UCX reported */
    route_to routes[];
};

/* UCX sends anything shorter along with its header. */
enum { LEAST_ZERO_COPY = 4096 };

/* Between the caller's tag and the sender's rank. */
static const uint64_t confirming = UINT64_C(1) << LS_TAG_BITS;

static void lose(ls_ucx *ucx, size_t peer, ucs_status_t status)
{
    if (ucx->trouble.status != LS_OK) return;
    const ls_comm *comm = ucx->comm;
    ls_error_set(
        &ucx->trouble, LS_IO_ERROR,
        "{peer:%s} is gone, or out of the reach of {peer:%s} (%s); see its log, and if it was "
        "running, check that tasks reach each other on the ports of UCX_TCP_PORT_RANGE",
        comm->names[peer], comm->names[comm->rank], ucx->api->ucs_status_string(status));
}

static size_t size_on_wire(const ls_transfer *transfer)
{
    return transfer->tag & confirming ? 0 : transfer->size;
}

static void complete(ls_transfer *transfer, ucs_status_t status)
{
    ls_ucx *ucx = transfer->owner;
    const ls_comm *comm = ucx->comm;
    ls_transfer_list_remove(&ucx->pending, transfer);
    transfer->owner = NULL;
    if (status == UCS_ERR_MESSAGE_TRUNCATED && ucx->trouble.status == LS_OK)
        (void)ls_fail_size(&ucx->trouble, comm->names[transfer->peer], comm->names[comm->rank],
                           transfer->size);
    else if (status != UCS_OK)
        lose(ucx, transfer->peer, status);
    else if (ucx->routes[transfer->peer].near && size_on_wire(transfer) >= LEAST_ZERO_COPY)
        ls_transfer_list_add(&ucx->unconfirmed, transfer);
    else
        atomic_store_explicit(&transfer->done, true, memory_order_release);
}

static void on_complete(void *request, ucs_status_t status, void *context)
{
    ls_transfer *transfer = context;
    const ls_ucx *ucx = transfer->owner;
    complete(transfer, status);
    ucx->api->ucp_request_free(request);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
                        void *context)
{
    if (status == UCS_OK && info->length != size_on_wire(context))
        status = UCS_ERR_MESSAGE_TRUNCATED;
    on_complete(request, status, context);
}

static ucp_tag_t tag_from(uint64_t sender, const ls_transfer *transfer)
{
    return sender << LS_UCX_RANK_SHIFT | transfer->tag;
}

/* UCX finishes connecting only when it first needs a reply, and 1.13 aborts if an endpoint closes
 * just then. Asking for a reply to the first message gets that over with while the ranks check
 * their routes. */
static void *start_send(ls_ucx *ucx, const ls_transfer *transfer, ucp_request_param_t how)
{
    route_to *route = &ucx->routes[transfer->peer];
    __typeof__(ucp_tag_send_nbx) *call =
        route->used ? ucx->api->ucp_tag_send_nbx : ucx->api->ucp_tag_send_sync_nbx;
    route->used = true;
    how.cb.send = on_complete;
    return call(route->endpoint, transfer->bytes, size_on_wire(transfer),
                tag_from(ucx->comm->rank, transfer), &how);
}

static void *start_receive(ls_ucx *ucx, const ls_transfer *transfer, ucp_request_param_t how)
{
    how.cb.recv = on_received;
    how.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL; /* the callback checks the length */
    return ucx->api->ucp_tag_recv_nbx(ucx->worker, transfer->bytes, size_on_wire(transfer),
                                      tag_from(transfer->peer, transfer), UINT64_MAX, &how);
}

static void post(void *self, ls_transfer *transfer)
{
    ls_ucx *ucx = self;
    if (ucx->trouble.status != LS_OK) return;
    transfer->owner = ucx;
    ls_transfer_list_add(&ucx->pending, transfer);
    const ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK |
                                                     UCP_OP_ATTR_FIELD_USER_DATA |
                                                     UCP_OP_ATTR_FIELD_MEMORY_TYPE,
                                     .user_data = transfer,
                                     .memory_type = UCS_MEMORY_TYPE_HOST};
    transfer->request = (transfer->sending ? start_send : start_receive)(ucx, transfer, how);
    if (transfer->owner && !UCS_PTR_IS_PTR(transfer->request))
        complete(transfer, UCS_PTR_STATUS(transfer->request));
}

static bool progress(void *self)
{
    ls_ucx *ucx = self;
    const bool moved = ucx->api->ucp_worker_progress(ucx->worker) > 0 || ucx->unconfirmed.first;
    while (ucx->unconfirmed.first) {
        ls_transfer *transfer = ucx->unconfirmed.first;
        ls_transfer_list_remove(&ucx->unconfirmed, transfer);
        transfer->tag |= confirming;
        post(ucx, transfer);
    }
    return moved;
}

static void on_broken(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    const route_to *broken = context;
    lose(broken->ucx, (size_t)(broken - broken->ucx->routes), status);
}

static void doze(void *self, double seconds)
{
    const ls_ucx *ucx = self;
    if (ucx->api->ucp_worker_arm(ucx->worker) != UCS_OK) {
        (void)sched_yield(); /* it stays busy while a peer's queue is full, so let the peer run */
        return;
    }
    struct pollfd entries[] = {{ucx->events, POLLIN},
                               {ls_failure_detector_alarm(ucx->detector), POLLIN}};
    if (ls_poll(entries, 2, seconds) > 0 && entries[1].revents)
        (void)eventfd_read(entries[1].fd, &(eventfd_t){0});
}

static ls_status check(void *self, uint64_t calls, ls_error *err)
{
    const ls_ucx *ucx = self;
    LS_TRY(ls_failure_detector_check(ucx->detector, calls, err));
    return ls_error_pass(err, &ucx->trouble);
}

static void stalled(void *self, size_t peer)
{
    ls_failure_detector_stalled(((ls_ucx *)self)->detector, peer);
}

static void finished(void *self, uint64_t calls)
{
    ls_failure_detector_finished(((ls_ucx *)self)->detector, calls);
}

/* Closing gracefully would wait for peers, which may be busy or dead. */
static void stop_worker(ls_ucx *ucx)
{
    if (!ucx->worker) return;
    const ls_ucx_library *api = ucx->api;
    for (ls_transfer *each = ucx->pending.first, *next = NULL; each; each = next) {
        next = each->next;
        if (!each->sending) api->ucp_request_cancel(ucx->worker, each->request);
    }
    const ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                       .flags = UCP_EP_CLOSE_FLAG_FORCE};
    for (size_t rank = 0; rank < ucx->comm->size; rank++) {
        if (!ucx->routes[rank].endpoint) continue;
        void *closing = api->ucp_ep_close_nbx(ucx->routes[rank].endpoint, &force);
        if (UCS_PTR_IS_PTR(closing)) api->ucp_request_free(closing);
    }
    /* A message that was cut off halfway never completes, and goes with the worker. */
    const double deadline = ls_now() + 0.1;
    while ((api->ucp_worker_progress(ucx->worker) || ucx->pending.first) && ls_now() < deadline)
        (void)sched_yield();
    api->ucp_worker_destroy(ucx->worker);
    ucx->worker = NULL;
}

static void fail(void *self, ls_error *failure)
{
    /* The root cause comes first, or the peers would take our leaving for it. */
    ls_failure_detector_fail(((ls_ucx *)self)->detector, failure);
    stop_worker(self);
}

static void leave(void *self, uint64_t calls)
{
    ls_ucx *ucx = self;
    if (!ls_failure_detector_has_ended(ucx->detector))
        ls_failure_detector_leave(ucx->detector, calls);
    while (!ls_failure_detector_has_ended(ucx->detector))
        if (!progress(ucx)) doze(ucx, 0.1);
    ls_failure_detector_destroy(ucx->detector);
    ls_ucx_close(ucx);
}

static const ls_transport transport = {.post = post,
                                       .progress = progress,
                                       .sleep = doze,
                                       .check = check,
                                       .stalled = stalled,
                                       .finished = finished,
                                       .fail = fail,
                                       .leave = leave};

static ucs_status_t write_address(ls_ucx *ucx)
{
    ucp_address_t *address = NULL;
    size_t size = 0;
    const ucs_status_t status = ucx->api->ucp_worker_get_address(ucx->worker, &address, &size);
    if (status != UCS_OK) return status;
    /* UCX tells machines apart by this too. If it is empty, all count as one, which is safe. */
    const ls_first_line machine = ls_read_first_line("/proc/sys/kernel/random", "boot_id");
    const bool written = ls_buffer_append(&ucx->address, machine.text, BOOT_ID_SIZE) &&
                         ls_buffer_append(&ucx->address, address, size);
    ucx->api->ucp_worker_release_address(ucx->worker, address);
    return written ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static ucs_status_t start_worker(ls_ucx *ucx, const ls_address *own)
{
    const ls_ucx_library *api = ucx->api;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ucx_create_context(api, own, &ucx->context);
    if (status == UCS_OK) status = api->ucp_worker_create(ucx->context, &wanted, &ucx->worker);
    if (status == UCS_OK) status = api->ucp_worker_get_efd(ucx->worker, &ucx->events);
    return status == UCS_OK ? write_address(ucx) : status;
}

ls_status ls_ucx_open(const ls_address *own, const ls_comm *comm, ls_ucx **out, ls_error *err)
{
    *out = NULL;
    ls_ucx *ucx = calloc(1, sizeof *ucx + comm->size * sizeof(route_to));
    if (!ucx) return ls_fail_memory(err);
    ucx->comm = comm;

    /* UCX starts a thread, which must not be handed the program's signals. */
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    ls_status status = ucx_load(&ucx->api, err);
    const ucs_status_t started = status == LS_OK ? start_worker(ucx, own) : UCS_OK;
    (void)pthread_sigmask(SIG_SETMASK, &callers, NULL);

    if (started != UCS_OK)
        status = ls_fail(err, LS_IO_ERROR,
                         "cannot start UCX on %s (%s); check any UCX_ variables, and set "
                         "UCX_LOG_LEVEL=info to see why",
                         ls_address_host(own).text, ucx->api->ucs_status_string(started));
    if (status == LS_OK)
        *out = ucx;
    else
        ls_ucx_close(ucx);
    return status;
}

void ls_ucx_close(ls_ucx *ucx)
{
    if (!ucx) return;
    stop_worker(ucx);
    if (ucx->context) ucx->api->ucp_cleanup(ucx->context);
    ls_buffer_release(&ucx->address);
    free(ucx);
}

void ls_ucx_describe(const ls_ucx *ucx, ls_writer *out)
{
    ls_write_text(out, ls_text_of(ucx->api->ucp_get_version_string()));
    ls_write_text(out, (ls_text){ucx->address.data, ucx->address.size});
}

static ucs_status_t open_route(ls_ucx *ucx, route_to *route, ls_text address)
{
    if (address.length <= BOOT_ID_SIZE) return UCS_ERR_INVALID_ADDR;
    const char *machine = ucx->address.data;
    route->ucx = ucx;
    route->near =
        !machine[0] || !address.bytes[0] || memcmp(machine, address.bytes, BOOT_ID_SIZE) == 0;
    /* In any other mode, a peer's death aborts this process or leaves sends hanging. */
    const ucp_ep_params_t wanted = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = (const ucp_address_t *)(address.bytes + BOOT_ID_SIZE),
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_broken, route}};
    ucp_ep_h endpoint = NULL;
    const ucs_status_t status = ucx->api->ucp_ep_create(ucx->worker, &wanted, &endpoint);
    if (status == UCS_OK) route->endpoint = endpoint;
    return status;
}

void ls_ucx_connect(ls_ucx *ucx, ls_comm *comm, ls_failure_detector *detector,
                    const ls_text *addresses)
{
    ucx->detector = detector;
    comm->transport = &transport;
    comm->self = ucx;
    long neighbours = 1;
    for (size_t rank = 0; rank < comm->size && ucx->trouble.status == LS_OK; rank++) {
        if (rank == comm->rank) continue;
        const ucs_status_t status = open_route(ucx, &ucx->routes[rank], addresses[rank]);
        if (status != UCS_OK) lose(ucx, rank, status);
        neighbours += ucx->routes[rank].near;
    }
    /* Not this task's own cores: a launcher may have bound each task to one. */
    comm->crowded = neighbours > sysconf(_SC_NPROCESSORS_ONLN);
}
