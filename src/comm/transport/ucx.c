#include "comm/transport/ucx.h"

#ifdef LS_HAVE_UCX

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "comm/transport/ucx_worker.h"

/* An address is the machine's boot id, and then the worker's own. */
enum { BOOT_ID_SIZE = 40 };

static void on_broken(void *context, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    const ls_route *broken = context;
    ls_ucx_lose(broken->ucx, (size_t)(broken - broken->ucx->routes), status);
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
    if (poll(entries, 2, ls_milliseconds(seconds)) > 0 && entries[1].revents)
        (void)eventfd_read(entries[1].fd, &(eventfd_t){0});
}

static ls_status check(void *self, uint64_t calls, ls_error *err)
{
    const ls_ucx *ucx = self;
    LS_TRY(ls_failure_detector_check(ucx->detector, calls, err));
    if (ucx->trouble.status != LS_OK) *err = ucx->trouble;
    return ucx->trouble.status;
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
        if (!ls_ucx_progress(ucx)) doze(ucx, 0.1);
    ls_failure_detector_destroy(ucx->detector);
    ls_ucx_close(ucx);
}

static const ls_transport transport = {.post = ls_ucx_post,
                                       .progress = ls_ucx_progress,
                                       .sleep = doze,
                                       .check = check,
                                       .stalled = stalled,
                                       .finished = finished,
                                       .fail = fail,
                                       .leave = leave};

ls_status ls_ucx_check_built(ls_error *err)
{
    (void)err;
    return LS_OK;
}

/* UCX tells machines apart by this too. If it cannot be read, all count as one, which is safe. */
static void read_boot_id(char id[BOOT_ID_SIZE])
{
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file) return;
    if (!fgets(id, BOOT_ID_SIZE, file)) id[0] = '\0';
    (void)fclose(file);
}

static ucs_status_t write_address(ls_ucx *ucx)
{
    ucp_address_t *address = NULL;
    size_t size = 0;
    const ucs_status_t status = ucx->api->ucp_worker_get_address(ucx->worker, &address, &size);
    if (status != UCS_OK) return status;
    char machine[BOOT_ID_SIZE] = {0};
    read_boot_id(machine);
    const bool written = ls_buffer_append(&ucx->address, machine, sizeof machine) &&
                         ls_buffer_append(&ucx->address, address, size);
    ucx->api->ucp_worker_release_address(ucx->worker, address);
    return written ? UCS_OK : UCS_ERR_NO_MEMORY;
}

static ucs_status_t start_worker(ls_ucx *ucx, const ls_address *own)
{
    const ls_ucx_library *api = ucx->api;
    const ucp_worker_params_t wanted = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                        .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucs_status_t status = ls_ucx_create_context(api, own, &ucx->context);
    if (status == UCS_OK) status = api->ucp_worker_create(ucx->context, &wanted, &ucx->worker);
    if (status == UCS_OK) status = api->ucp_worker_get_efd(ucx->worker, &ucx->events);
    return status == UCS_OK ? write_address(ucx) : status;
}

ls_status ls_ucx_open(const ls_address *own, const ls_comm *comm, ls_ucx **out, ls_error *err)
{
    *out = NULL;
    ls_ucx *ucx = calloc(1, sizeof *ucx + comm->size * sizeof(ls_route));
    if (!ucx) return ls_fail_memory(err);
    ucx->comm = comm;

    /* UCX starts a thread, which must not be handed the program's signals. */
    sigset_t all, callers;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &callers);
    ls_status status = ls_ucx_load(&ucx->api, err);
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

const char *ls_ucx_version(const ls_ucx *ucx)
{
    return ucx->api->ucp_get_version_string();
}

ls_text ls_ucx_address(const ls_ucx *ucx)
{
    return (ls_text){ucx->address.data, ucx->address.size};
}

static ucs_status_t open_route(ls_ucx *ucx, ls_route *route, ls_text address)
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
        if (status != UCS_OK) ls_ucx_lose(ucx, rank, status);
        neighbours += ucx->routes[rank].near;
    }
    /* Not this task's own cores: a launcher may have bound each task to one. */
    comm->crowded = neighbours > sysconf(_SC_NPROCESSORS_ONLN);
}

#else

ls_status ls_ucx_check_built(ls_error *err)
{
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot train across processes, as it has no UCX; install libucx-dev "
                   "and libsodium-dev, and build lockstep again");
}

ls_status ls_ucx_open(const ls_address *own, const ls_comm *comm, ls_ucx **out, ls_error *err)
{
    (void)own, (void)comm;
    *out = NULL;
    return ls_ucx_check_built(err);
}

void ls_ucx_close(ls_ucx *ucx)
{
    (void)ucx;
}

const char *ls_ucx_version(const ls_ucx *ucx)
{
    (void)ucx;
    return "";
}

ls_text ls_ucx_address(const ls_ucx *ucx)
{
    (void)ucx;
    return ls_text_of("");
}

void ls_ucx_connect(ls_ucx *ucx, ls_comm *comm, ls_failure_detector *detector,
                    const ls_text *addresses)
{
    (void)ucx, (void)comm, (void)detector, (void)addresses;
}

#endif
