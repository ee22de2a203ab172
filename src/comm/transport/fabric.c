#include "comm/transport/fabric.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/clock.h"
#include "base/os/environment.h"
#include "base/os/file.h"
#include "comm/collective/call.h"
#include "comm/transport/mesh.h"

enum { UCX, MESH, CARRIER_COUNT };

struct ls_fabric {
    ls_endpoint *endpoint;
    ls_comm *comm;
    ls_fabric_card card;
    ls_failure_detector *detector;
    ls_canceller canceller;
    ls_carrier *carriers[CARRIER_COUNT]; /* NULL if no peer needs it, and after a failure */
    ls_carrier **routes;                 /* by rank */
    struct pollfd *entries;
    ls_arena arena;
};

static void post(void *self, ls_transfer *transfer)
{
    ls_carrier *carrier = ((ls_fabric *)self)->routes[transfer->peer];
    carrier->post(carrier, transfer);
}

static bool progress(void *self)
{
    ls_carrier **carriers = ((ls_fabric *)self)->carriers;
    bool moved = false;
    for (size_t i = 0; i < CARRIER_COUNT; i++)
        if (carriers[i]) moved |= carriers[i]->progress(carriers[i]);
    return moved;
}

static void doze(void *self, double seconds)
{
    const ls_fabric *fabric = self;
    struct pollfd *entries = fabric->entries;
    entries[0] = (struct pollfd){ls_failure_detector_alarm(fabric->detector), POLLIN};
    size_t count = 1;
    for (size_t i = 0; i < CARRIER_COUNT; i++) {
        ls_carrier *carrier = fabric->carriers[i];
        if (carrier && !carrier->watch(carrier, entries, &count)) {
            (void)sched_yield(); /* so that the peer that it waits for can run */
            return;
        }
    }
    if (ls_poll(entries, count, seconds) > 0 && entries[0].revents)
        (void)eventfd_read(entries[0].fd, &(eventfd_t){0});
}

static ls_status check(void *self, uint64_t calls, ls_error *err)
{
    const ls_fabric *fabric = self;
    LS_TRY(ls_failure_detector_check(fabric->detector, calls, err));
    for (size_t i = 0; i < CARRIER_COUNT; i++)
        if (fabric->carriers[i]) LS_TRY(ls_error_pass(err, &fabric->carriers[i]->trouble));
    return LS_OK;
}

static void stalled(void *self, size_t peer)
{
    ls_failure_detector_stalled(((ls_fabric *)self)->detector, peer);
}

static void finished(void *self, uint64_t calls)
{
    ls_failure_detector_finished(((ls_fabric *)self)->detector, calls);
}

static void drop_carrier(ls_fabric *fabric, size_t which)
{
    if (fabric->carriers[which]) fabric->carriers[which]->destroy(fabric->carriers[which]);
    fabric->carriers[which] = NULL;
}

static void fail(void *self, ls_error *failure)
{
    /* The root cause comes first, or the peers would take our leaving for it. */
    ls_failure_detector_fail(((ls_fabric *)self)->detector, failure);
    for (size_t i = 0; i < CARRIER_COUNT; i++)
        drop_carrier(self, i);
}

static void leave(void *self, uint64_t calls)
{
    ls_fabric *fabric = self;
    if (!ls_failure_detector_has_ended(fabric->detector))
        ls_failure_detector_leave(fabric->detector, calls);
    while (!ls_failure_detector_has_ended(fabric->detector))
        if (!progress(fabric)) doze(fabric, 0.1);
    ls_fabric_destroy(fabric);
}

static const ls_transport transport = {.post = post,
                                       .progress = progress,
                                       .sleep = doze,
                                       .check = check,
                                       .stalled = stalled,
                                       .finished = finished,
                                       .fail = fail,
                                       .leave = leave};

void ls_fabric_card_write(ls_writer *writer, const ls_fabric_card *card)
{
    ls_write_word(writer, card->trusts_network);
    ls_write_text(writer, card->machine);
    ls_write_text(writer, card->compartment);
    ls_write_text(writer, card->ucx.version);
    ls_write_text(writer, card->ucx.address);
}

ls_fabric_card ls_fabric_card_read(ls_reader *reader)
{
    ls_fabric_card card = {.trusts_network = ls_read_word(reader, 1)};
    card.machine = ls_read_text(reader);
    card.compartment = ls_read_text(reader);
    card.ucx.version = ls_read_text(reader);
    card.ucx.address = ls_read_text(reader);
    return card;
}

static uintmax_t namespace_at(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_ino : 0;
}

/* UCX opens a peer's memory through /proc, and wakes it through a socket with an abstract name. */
static ls_status locate(ls_fabric *fabric, ls_error *err)
{
    const char *machine = ls_arena_format(
        &fabric->arena, "%s", ls_read_first_line("/proc/sys/kernel/random", "boot_id").text);
    const char *compartment = ls_arena_format(
        &fabric->arena, "%ju %ju %jx %jx %jx %jx", (uintmax_t)geteuid(), (uintmax_t)getegid(),
        namespace_at("/proc/self/ns/user"), namespace_at("/proc/self/ns/pid"),
        namespace_at("/proc/self/ns/ipc"), namespace_at("/proc/self/ns/net"));
    LS_TRY(ls_arena_check(&fabric->arena, err));
    fabric->card.machine = ls_text_of(machine);
    fabric->card.compartment = ls_text_of(compartment);
    return LS_OK;
}

static ls_status start_ucx(ls_fabric *fabric, ls_error *err)
{
    const char *choice = ls_environment("LOCKSTEP_TRANSPORT");
    ls_fabric_card *card = &fabric->card;
    ls_carrier **ucx = &fabric->carriers[UCX];
    if (!choice || strcmp(choice, "auto") == 0) {
        /* UCX 1.13 can abort if a peer dies while they connect. */
        if (fabric->endpoint->outlives_peers) return LS_OK;
        (void)ls_ucx_open(NULL, fabric->comm, ucx, &card->ucx, NULL); /* TLS does without it */
        return LS_OK;
    }
    if (strcmp(choice, "tls") == 0) return LS_OK;
    if (strcmp(choice, "ucx") != 0)
        return ls_refuse(err, "LOCKSTEP_TRANSPORT is '%.40s'; give auto, tls or ucx", choice);
    card->trusts_network = true;
    return ls_ucx_open(&fabric->endpoint->address, fabric->comm, ucx, &card->ucx, err);
}

ls_status ls_fabric_create(ls_endpoint *endpoint, ls_comm *comm, ls_fabric **out, ls_error *err)
{
    *out = NULL;
    ls_arena arena = {0};
    ls_fabric *fabric = LS_NEW(&arena, ls_fabric, 1);
    if (!fabric) return ls_fail_memory(err);
    *fabric = (ls_fabric){.endpoint = endpoint, .comm = comm, .arena = arena};
    fabric->routes = LS_NEW(&fabric->arena, ls_carrier *, comm->size);
    fabric->entries = LS_NEW(&fabric->arena, struct pollfd, comm->size);
    fabric->carriers[MESH] = ls_mesh_create(comm);
    ls_status status = fabric->carriers[MESH] ? locate(fabric, err) : ls_fail_memory(err);
    if (status == LS_OK) status = start_ucx(fabric, err);
    if (status == LS_OK)
        status = ls_failure_detector_create(endpoint, comm, &fabric->detector, err);
    if (status == LS_OK)
        *out = fabric;
    else
        ls_fabric_destroy(fabric);
    return status;
}

void ls_fabric_destroy(ls_fabric *fabric)
{
    if (!fabric) return;
    ls_failure_detector_destroy(fabric->detector);
    for (size_t i = 0; i < CARRIER_COUNT; i++)
        drop_carrier(fabric, i);
    ls_arena arena = fabric->arena;
    ls_arena_release(&arena);
}

const ls_fabric_card *ls_fabric_own_card(const ls_fabric *fabric)
{
    return &fabric->card;
}

ls_failure_detector *ls_fabric_detector(const ls_fabric *fabric)
{
    return fabric->detector;
}

ls_status ls_fabric_admit(const ls_fabric *fabric, const char *name, const ls_fabric_card *theirs,
                          ls_error *err)
{
    const ls_fabric_card *ours = &fabric->card;
    const char *own = fabric->comm->names[fabric->comm->rank];
    if (ours->trusts_network != theirs->trusts_network)
        return ls_fail(err, LS_CONFLICT,
                       "{peer:%s} has LOCKSTEP_TRANSPORT=ucx, but {peer:%s} has not; set it on "
                       "every task, or on none",
                       ours->trusts_network ? own : name, ours->trusts_network ? name : own);
    if (!ours->trusts_network || ls_text_equal(theirs->ucx.version, ours->ucx.version))
        return LS_OK;
    return ls_fail(
        err, LS_CONFLICT,
        "{peer:%s} has UCX %.*s, but {peer:%s} has UCX %.*s; install one version everywhere", name,
        LS_QUOTED(theirs->ucx.version), own, LS_QUOTED(ours->ucx.version));
}

/* Machines that were cloned from one snapshot have one boot id, so their addresses count too. */
static bool shares_memory(const ls_fabric *fabric, size_t peer, const ls_fabric_card *theirs)
{
    const ls_fabric_card *ours = &fabric->card;
    const ls_comm *comm = fabric->comm;
    return ours->ucx.version.length > 0 && ls_text_equal(ours->ucx.version, theirs->ucx.version) &&
           ours->machine.length > 0 && ls_text_equal(ours->machine, theirs->machine) &&
           ls_text_equal(ours->compartment, theirs->compartment) &&
           comm->hosts[peer] == comm->hosts[comm->rank];
}

static void choose_routes(ls_fabric *fabric, const ls_fabric_card *cards)
{
    ls_comm *comm = fabric->comm;
    const ls_text machine = fabric->card.machine;
    bool used[CARRIER_COUNT] = {false};
    long neighbours = 1;
    for (size_t peer = 0; peer < comm->size; peer++) {
        if (peer == comm->rank) continue;
        const ls_fabric_card *card = &cards[peer];
        /* To UCX, taking a far peer for a near one is safe. */
        const bool near = machine.length == 0 || card->machine.length == 0 ||
                          ls_text_equal(machine, card->machine);
        const size_t way =
            fabric->card.trusts_network || shares_memory(fabric, peer, card) ? UCX : MESH;
        fabric->routes[peer] = fabric->carriers[way];
        if (way == UCX) ls_ucx_connect(fabric->routes[peer], peer, card->ucx.address, near);
        used[way] = true;
        neighbours += near;
    }
    for (size_t i = 0; i < CARRIER_COUNT; i++)
        if (!used[i]) drop_carrier(fabric, i);
    /* Not this task's own cores: a launcher may have bound each task to one. */
    comm->crowded = neighbours > sysconf(_SC_NPROCESSORS_ONLN);
}

static ls_status check_while_connecting(void *self, ls_error *err)
{
    LS_TRY(ls_canceller_check(((ls_fabric *)self)->canceller, err));
    return check(self, 0, err);
}

static ls_status await_stream(ls_fabric *fabric, size_t peer, const char *service, ls_tls **out,
                              ls_error *err)
{
    const ls_comm *comm = fabric->comm;
    const ls_member *own = &comm->members[comm->rank];
    const double deadline = ls_now() + comm->timeout;
    while (!(*out = ls_endpoint_accept_stream(fabric->endpoint, service, LS_CANCEL_POLL_SECONDS))) {
        LS_TRY(check_while_connecting(fabric, err));
        if (ls_now() >= deadline)
            return ls_fail(err, LS_IO_ERROR,
                           "{peer:%s} did not reach {peer:%s} at %s within %g s; check that every "
                           "task can reach every other's port, or raise --timeout",
                           comm->names[peer], own->name, ls_member_address(own).text,
                           comm->timeout);
    }
    return LS_OK;
}

/* Each task dials the ranks below it, from the nearest down, so that they do not all crowd one. An
 * endpoint's thread answers, so no task waits for another to finish dialling. */
static ls_status open_streams(ls_fabric *fabric, uint64_t group, ls_error *err)
{
    const ls_comm *comm = fabric->comm;
    const ls_canceller canceller = {check_while_connecting, fabric};
    for (size_t distance = 1; distance < comm->size; distance++) {
        const size_t peer = (comm->rank + comm->size - distance) % comm->size;
        if (fabric->routes[peer] != fabric->carriers[MESH]) continue;
        const bool dials = peer < comm->rank;
        char service[LS_SERVICE_SIZE];
        (void)snprintf(service, sizeof service, LS_STREAM_PREFIX "%016" PRIx64 " %u", group,
                       (unsigned)(uint16_t)(dials ? comm->rank : peer));
        ls_tls *tls = NULL;
        LS_TRY(dials ? ls_endpoint_dial_stream(fabric->endpoint, &comm->members[peer], service,
                                               canceller, &tls, err)
                     : await_stream(fabric, peer, service, &tls, err));
        ls_mesh_connect(fabric->routes[peer], peer, tls);
    }
    return LS_OK;
}

ls_status ls_fabric_connect(ls_fabric *fabric, uint64_t group, const ls_fabric_card *cards,
                            ls_canceller canceller, ls_error *err)
{
    ls_comm *comm = fabric->comm;
    comm->transport = &transport;
    comm->self = fabric;
    fabric->canceller = canceller;
    choose_routes(fabric, cards);
    ls_error why;
    if (open_streams(fabric, group, &why) != LS_OK) return ls_comm_fail_with(comm, &why, err);
    return ls_comm_check_routes(comm, err);
}
