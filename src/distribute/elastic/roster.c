/* The chief's roster of workers, from which it forms each group. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/os/clock.h"
#include "comm/connection/endpoint.h"
#include "distribute/elastic/elastic.h"

/* Once it has enough workers, a group waits this long for the rest: the first for those that have
 * not started, and a later one for those of the last that are still connected. Whoever is later
 * joins between two loops. */
static const double first_grace = 10, later_grace = 1;

/* A worker that seems to break each group rests for this many timeouts, and then for twice that. */
enum { FIRST_REST = 4, MOST_FRUITLESS_GROUPS = 3 };

typedef struct seat {
    const ls_member *member;
    ls_connection *conn; /* NULL while it is vacant */
    bool waits;          /* for an answer */
    uint64_t held_run;
    bool called;    /* to the last group */
    bool announced; /* the user knows it to be at work */
    double rest, rests_until;
    ls_connection *rival; /* a later process with the same name, or NULL */
    double rival_since;
} seat;

struct ls_roster {
    ls_elastic_task task;
    uint64_t run;
    json_t *briefing;
    bool published;
    bool has_begun;   /* a group has been formed */
    bool has_ended;   /* so those who leave or fail are no news */
    bool is_fruitful; /* the last has run a loop */
    bool is_whole;    /* it has lost no worker's connection */
    size_t fruitless; /* groups in a row that were whole, and failed before that */
    ls_buffer message;
    ls_member *group; /* room for all */
    size_t count;
    seat seats[]; /* the chief has none */
};

#define FOR_EACH_SEAT(each, roster) \
    for (seat * (each) = (roster)->seats; (each) < (roster)->seats + (roster)->count; (each)++)

ls_status ls_roster_create(ls_elastic_task task, ls_roster **out, ls_error *err)
{
    const ls_cluster *cluster = &task.placement->cluster;
    const size_t count = cluster->trainer_count - 1;
    ls_roster *roster = calloc(1, sizeof *roster + count * sizeof(seat));
    ls_member *group = calloc(cluster->trainer_count, sizeof *group);
    if (!roster || !group) {
        free(roster);
        free(group);
        return ls_fail_memory(err);
    }
    *roster = (ls_roster){.task = task, .group = group, .count = count};
    group[0] = cluster->trainers[0];
    for (size_t i = 0; i < count; i++)
        roster->seats[i].member = &cluster->trainers[i + 1];
    *out = roster;
    return LS_OK;
}

static void emit(const ls_roster *roster, json_t *event)
{
    if (roster->has_ended)
        json_decref(event);
    else
        roster->task.emit(roster->task.context, event);
}

static void warn(const ls_roster *roster, const ls_error *warning)
{
    emit(roster, json_pack("{ss ss}", "event", "warning", "message", warning->message));
}

/* One that is not sent ends the connection, which the next look at it finds. */
static void answer(ls_connection *conn, const ls_error *outcome, json_t *word)
{
    ls_writer message = {0};
    ls_write_outcome(&message, outcome);
    if (!outcome) ls_write_json(&message, word);
    if (message.failed || ls_connection_send(conn, message.bytes.data, message.bytes.size, NULL))
        ls_connection_hang_up(conn, NULL, 0);
    ls_buffer_release(&message.bytes);
    json_decref(word);
}

static void turn_away(ls_connection *conn, const ls_error *why)
{
    answer(conn, why, NULL);
    ls_connection_hang_up(conn, NULL, LS_PARTING_SECONDS);
    ls_connection_close(conn, NULL);
}

static void announce_absence(const ls_roster *roster, seat *absent, ls_error why)
{
    if (!absent->announced) return;
    absent->announced = false;
    ls_error_drop_advice(&why);
    emit(roster, json_pack("{ss ss ss}", "event", "worker_left", "task", absent->member->name,
                           "message", why.message));
}

static void vacate(ls_roster *roster, seat *taken, const ls_error *why)
{
    announce_absence(roster, taken, *why);
    roster->is_whole &= !taken->called;
    *taken = (seat){.member = taken->member, .rest = taken->rest, .conn = taken->rival};
}

static void refuse_rival(ls_roster *roster, seat *taken)
{
    if (!taken->rival) return;
    ls_error why;
    ls_error_set(&why, LS_CONFLICT,
                 "a second process came as {peer:%s}, whose place is taken; give each task an "
                 "index of its own, and each job a port",
                 taken->member->name);
    warn(roster, &why);
    turn_away(taken->rival, &why);
    taken->rival = NULL;
}

/* A rival replaces a worker that is cut off. Beside one that lives it is a mistake, such as a
 * second job that was given this chief's port, and must do this job no harm. */
static void judge_rival(ls_roster *roster, seat *taken)
{
    const ls_pulse pulse = ls_connection_pulse_since(taken->conn, taken->rival_since);
    if (pulse == LS_PULSE_BEATS) refuse_rival(roster, taken);
    if (pulse != LS_PULSE_STOPPED) return;
    ls_error why;
    ls_error_set(&why, LS_CONFLICT, "{peer:%s} fell silent, and another process took its place",
                 taken->member->name);
    turn_away(taken->conn, &why);
    vacate(roster, taken, &why);
}

static void give_seat(ls_roster *roster, ls_connection *conn)
{
    const char *name = ls_connection_peer(conn);
    FOR_EACH_SEAT (each, roster) {
        if (strcmp(each->member->name, name) != 0) continue;
        refuse_rival(roster, each);
        *(each->conn ? &each->rival : &each->conn) = conn;
        each->rival_since = ls_now();
        return;
    }
    ls_error why;
    ls_error_set(&why, LS_CONFLICT,
                 "{peer:%s} is no worker in the cluster of {peer:%s}; give every task the same "
                 "cluster, and an index of its own",
                 name, roster->group->name);
    warn(roster, &why);
    turn_away(conn, &why);
}

static void hear(ls_roster *roster, seat *taken)
{
    ls_error why;
    ls_status status = ls_connection_receive(taken->conn, sizeof(uint64_t), &roster->message, &why);
    if (status == LS_OK) {
        ls_reader reader = ls_reader_of(&roster->message);
        taken->held_run = ls_read_word(&reader, UINT64_MAX);
        taken->waits = true;
        status = ls_reader_finish(&reader, taken->member->name, &why);
    }
    if (status == LS_OK) return;
    if (!taken->announced && status != LS_IO_ERROR && status != LS_INTERRUPTED) warn(roster, &why);
    ls_connection_close(taken->conn, NULL);
    vacate(roster, taken, &why);
}

static void hear_all(ls_roster *roster)
{
    FOR_EACH_SEAT (each, roster) {
        while (each->conn && ls_connection_poll(each->conn, 0))
            hear(roster, each);
    }
}

static void accept_all(ls_roster *roster)
{
    for (;;) {
        ls_connection *conn = NULL;
        ls_error why;
        if (ls_endpoint_accept(roster->task.endpoint, LS_ROSTER_SERVICE, 0, &conn, &why) != LS_OK)
            warn(roster, &why);
        else if (!conn)
            return;
        else if (ls_connection_check(conn, NULL) != LS_OK)
            ls_connection_close(conn, NULL);
        else
            give_seat(roster, conn);
    }
}

static json_t *word_for(const ls_roster *roster, const seat *taken)
{
    return json_pack("{sI sO*}", "run", (json_int_t)roster->run, "briefing",
                     taken->held_run != roster->run ? roster->briefing : NULL);
}

/* Afterwards, whoever waits could join a group. */
static void attend(ls_roster *roster)
{
    hear_all(roster);
    accept_all(roster);
    FOR_EACH_SEAT (each, roster) {
        if (each->rival) judge_rival(roster, each);
        if (!each->waits || !roster->published || each->held_run == roster->run) continue;
        each->waits = each->called = false;
        answer(each->conn, NULL, word_for(roster, each));
    }
}

void ls_roster_close(ls_roster *roster, json_t *report, const ls_error *why)
{
    if (!roster) return;
    roster->has_ended = true;
    hear_all(roster);
    accept_all(roster);
    FOR_EACH_SEAT (each, roster) {
        if (each->conn) answer(each->conn, why, json_pack("{sO}", "report", report));
        refuse_rival(roster, each);
    }
    const double deadline = ls_now() + LS_PARTING_SECONDS;
    FOR_EACH_SEAT (each, roster) {
        if (each->conn) ls_connection_hang_up(each->conn, NULL, deadline - ls_now());
        ls_connection_close(each->conn, NULL);
    }
    json_decref(roster->briefing);
    ls_buffer_release(&roster->message);
    free(roster->group);
    free(roster);
}

static ls_status post(ls_roster *roster, json_t *briefing, bool published, ls_error *err)
{
    json_decref(roster->briefing);
    roster->briefing = briefing;
    roster->published = published;
    return briefing ? LS_OK : ls_fail_memory(err);
}

ls_status ls_roster_begin_run(ls_roster *roster, json_t *briefing, ls_error *err)
{
    roster->run = ls_service_nonce() >> 1 | 1; /* a JSON integer, and never 0 */
    return post(roster, briefing, false, err);
}

ls_status ls_roster_publish_run(ls_roster *roster, json_t *briefing, ls_error *err)
{
    return post(roster, briefing, true, err);
}

static bool is_rested(const seat *taken)
{
    return taken->waits && ls_now() >= taken->rests_until;
}

bool ls_roster_has_newcomer(ls_roster *roster)
{
    roster->is_fruitful = true;
    attend(roster);
    bool any = false;
    FOR_EACH_SEAT (each, roster) {
        any |= is_rested(each);
    }
    return any;
}

/* The first two count the chief. */
typedef struct census {
    size_t ready, connected, awaited;
} census;

static census take_census(ls_roster *roster)
{
    attend(roster);
    census found = {.ready = 1, .connected = 1};
    FOR_EACH_SEAT (each, roster) {
        found.ready += each->waits;
        found.connected += each->conn != NULL;
        found.awaited += !each->waits && (each->called || !roster->has_begun);
    }
    return found;
}

static void name_the_absent(ls_roster *roster, ls_error *err)
{
    enum { MOST_NAMED = 8 };
    size_t absent = 0;
    FOR_EACH_SEAT (each, roster) {
        if (!each->waits && absent++ < MOST_NAMED)
            ls_error_append(err, "%s{peer:%s}", absent > 1 ? ", " : "", each->member->name);
    }
    if (absent > MOST_NAMED) ls_error_append(err, " and %zu more", absent - MOST_NAMED);
}

static ls_status give_up(ls_roster *roster, size_t ready, size_t least, ls_error *err)
{
    ls_error_set(err, LS_IO_ERROR,
                 "the job has had %zu worker%s for %g s, and --min-workers is %zu: it lacks ",
                 ready, ready == 1 ? "" : "s", roster->task.placement->timeout, least);
    name_the_absent(roster, err);
    ls_error_append(
        err, "; check that the workers are started and can reach the chief, or raise --timeout");
    ls_endpoint_mention_refusals(roster->task.endpoint, err);
    return LS_IO_ERROR;
}

/* Workers that are connected but still read their rows are waited for without limit. */
static ls_status gather(ls_roster *roster, size_t least, ls_error *err)
{
    const double timeout = roster->task.placement->timeout, start = ls_now();
    const double grace = fmin(roster->has_begun ? later_grace : first_grace, timeout);
    double enough_since = INFINITY;
    for (bool told = false;; ls_nap()) {
        const census found = take_census(roster);
        const double now = ls_now();
        enough_since = found.ready >= least ? fmin(enough_since, now) : (double)INFINITY;
        if (found.ready >= least && (found.awaited == 0 || now >= enough_since + grace))
            return LS_OK;
        if (atomic_load(roster->task.stopping))
            return ls_fail(err, LS_INTERRUPTED, "stopped while waiting for workers");
        if (found.connected >= least) continue;
        if (now >= start + timeout) return give_up(roster, found.ready, least, err);
        if (!told && roster->has_begun)
            emit(roster, json_pack("{ss sI sI sf}", "event", "waiting", "workers",
                                   (json_int_t)found.connected, "min_workers", (json_int_t)least,
                                   "seconds", start + timeout - now));
        told = true;
    }
}

/* The last of the group's workers that the failure names, or else the last of them all. */
static seat *suspect_of(ls_roster *roster, const ls_error *failure)
{
    seat *suspect = NULL;
    FOR_EACH_SEAT (each, roster) {
        if (each->called) suspect = each;
    }
    ls_error_mark mark;
    for (size_t i = 0; ls_error_mark_at(failure, i, &mark); i++) {
        char name[LS_NAME_SIZE];
        ls_error_read_mark(failure, mark, name, sizeof name);
        FOR_EACH_SEAT (each, roster) {
            if (each->called && strcmp(each->member->name, name) == 0) suspect = each;
        }
    }
    return suspect;
}

/* A cut between two workers that both reach the chief would fail every group that has both. */
static ls_status break_cycle(ls_roster *roster, const ls_error *failure, ls_error *err)
{
    bool all_back = roster->is_whole;
    FOR_EACH_SEAT (each, roster) {
        all_back &= each->waits || !each->called;
    }
    const bool fruitless = failure->status != LS_OK && all_back && !roster->is_fruitful;
    seat *suspect = fruitless ? suspect_of(roster, failure) : NULL;
    roster->fruitless = suspect ? roster->fruitless + 1 : 0;
    if (!suspect) return LS_OK;
    /* It was called though it rests, so there is none to spare. */
    if (!is_rested(suspect) && roster->fruitless >= MOST_FRUITLESS_GROUPS) {
        (void)ls_error_pass(err, failure);
        ls_error_prefix(err, "%zu groups of workers failed in a row", roster->fruitless);
        return failure->status;
    }
    suspect->rest = fmax(2 * suspect->rest, FIRST_REST * roster->task.placement->timeout);
    suspect->rests_until = ls_now() + suspect->rest;
    return LS_OK;
}

/* Calls all that are rested, and as many of the rest as it must. Gives the size of the group. */
static size_t choose(ls_roster *roster, size_t least)
{
    size_t size = 1;
    FOR_EACH_SEAT (each, roster) {
        size += each->called = is_rested(each);
    }
    FOR_EACH_SEAT (each, roster) {
        if (size < least && each->waits && !each->called) size += each->called = true;
    }
    size = 1;
    FOR_EACH_SEAT (each, roster) {
        if (each->called) roster->group[size++] = *each->member;
    }
    return size;
}

/* A worker that was called has nothing to say, unless it has given up. */
static ls_status check_called(void *context, ls_error *err)
{
    ls_roster *roster = context;
    FOR_EACH_SEAT (each, roster) {
        if (each->called && ls_connection_poll(each->conn, 0))
            return ls_fail(err, LS_IO_ERROR, "{peer:%s} did not get into the group",
                           each->member->name);
    }
    return LS_OK;
}

static ls_status call(ls_roster *roster, size_t size, ls_comm **out, ls_error *err)
{
    roster->is_whole = true;
    roster->is_fruitful = false;
    if (size == 1) return LS_OK;
    ls_endpoint *endpoint = roster->task.endpoint;
    char service[LS_SERVICE_SIZE];
    (void)snprintf(service, sizeof service, "group %016" PRIx64, ls_service_nonce());
    json_t *names = json_array();
    for (size_t rank = 0; rank < size; rank++)
        names = ls_json_push(names, json_string(roster->group[rank].name));
    ls_endpoint_offer(endpoint, service);
    FOR_EACH_SEAT (each, roster) {
        if (!each->called) continue;
        each->waits = false;
        json_t *word = ls_json_put(word_for(roster, each), "group", json_string(service));
        answer(each->conn, NULL, ls_json_put(word, "tasks", json_incref(names)));
    }
    json_decref(names);
    const ls_status status = ls_comm_join_for(
        endpoint, service, (ls_canceller){check_called, roster}, roster->group, size, 0, out, err);
    ls_endpoint_withdraw(endpoint, service);
    return status;
}

static void announce_group(ls_roster *roster, const ls_error *failure)
{
    FOR_EACH_SEAT (each, roster) {
        ls_error why = *failure;
        if (!each->waits) ls_error_set(&why, LS_OK, "it was late for the new group");
        if (!each->called) announce_absence(roster, each, why);
        if (each->called && !each->announced && roster->has_begun)
            emit(roster,
                 json_pack("{ss ss}", "event", "worker_joined", "task", each->member->name));
        each->announced = each->called;
    }
    roster->has_begun = true;
}

static void warn_of_short_start(ls_roster *roster)
{
    bool all = true;
    FOR_EACH_SEAT (each, roster) {
        all &= each->waits;
    }
    if (all || roster->has_begun) return;
    ls_error warning;
    ls_error_set(&warning, LS_OK, "training starts without ");
    name_the_absent(roster, &warning);
    ls_error_append(&warning, ", which may join later");
    ls_endpoint_mention_refusals(roster->task.endpoint, &warning);
    warn(roster, &warning);
}

ls_status ls_roster_form_group(ls_roster *roster, size_t least, ls_error failure, ls_comm **out,
                               ls_error *err)
{
    *out = NULL;
    for (;;) {
        LS_TRY(gather(roster, least, err));
        LS_TRY(break_cycle(roster, &failure, err));
        warn_of_short_start(roster);
        const size_t size = choose(roster, least);
        ls_error why = {0};
        why.status = call(roster, size, out, &why);
        if (why.status == LS_OK) announce_group(roster, &failure);
        if (why.status != LS_IO_ERROR) return ls_error_pass(err, &why);
        failure = why;
    }
}
