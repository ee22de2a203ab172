/* A worker's tie to the chief's roster. It never forms a group by itself, so under a partition only
 * the chief's side goes on. */
#include <stdlib.h>

#include "base/os/clock.h"
#include "comm/collective/small_collectives.h"
#include "comm/connection/endpoint.h"
#include "distribute/elastic/elastic.h"

static const ls_member *chief_of(const ls_membership *membership)
{
    return membership->task.placement->cluster.trainers;
}

static ls_status check_stop(void *membership, ls_error *err)
{
    if (!atomic_load(((ls_membership *)membership)->task.stopping)) return LS_OK;
    return ls_fail(
        err, LS_INTERRUPTED,
        "this worker was stopped; while the job goes on, the same command joins it again");
}

/* This worker may have been frozen or cut off, and is then welcome again. */
static ls_status reconnect(ls_membership *membership, ls_error *err)
{
    ls_connection *old = membership->chief;
    ls_error loss = {0};
    const ls_status ended = ls_connection_check(old, &loss);
    if (old && ended == LS_OK) return LS_OK;
    if (old && ended != LS_IO_ERROR) return ls_error_pass(err, &loss);
    /* An endpoint that closed before it took the call may be followed by the next run's. */
    const bool met = old && ls_connection_ending_of(old) != LS_CONNECTION_UNTAKEN;
    ls_connection_close(old, NULL);
    const ls_status status = (met ? ls_endpoint_redial : ls_endpoint_dial_cancellable)(
        membership->task.endpoint, chief_of(membership), LS_ROSTER_SERVICE,
        (ls_canceller){check_stop, membership}, &membership->chief, err);
    if (status == LS_IO_ERROR && met) ls_error_prefix(err, "the chief is lost, which ends the job");
    return status == LS_INTERRUPTED ? check_stop(membership, err) : status;
}

/* An answer that came before the connection ended still counts: the job may have ended meanwhile.
 * Gives false if there is none. */
static bool ask(ls_membership *membership, uint64_t held_run, ls_buffer *answer)
{
    ls_connection *chief = membership->chief;
    if (!chief) return false;
    if (check_stop(membership, NULL) == LS_OK)
        (void)ls_connection_send(chief, &held_run, sizeof held_run, NULL);
    while (!ls_connection_poll(chief, LS_CANCEL_POLL_SECONDS))
        if (check_stop(membership, NULL) != LS_OK) return false;
    return ls_connection_receive(chief, LS_LONGEST_CONTROL_MESSAGE, answer, NULL) == LS_OK;
}

static ls_status hear(ls_membership *membership, uint64_t held_run, json_t **word, ls_error *err)
{
    ls_buffer answer = {0};
    ls_status status = LS_OK;
    while (status == LS_OK && !ask(membership, held_run, &answer))
        if ((status = check_stop(membership, err)) == LS_OK) status = reconnect(membership, err);
    const char *chief = chief_of(membership)->name;
    ls_reader reader = ls_reader_of(&answer);
    if (status == LS_OK && (status = ls_read_outcome(&reader, err)) != LS_OK)
        ls_error_prefix(err, "{peer:%s}", chief);
    if (status == LS_OK) {
        *word = ls_read_json(&reader);
        status = ls_reader_finish(&reader, chief, err);
    }
    ls_buffer_release(&answer);
    return status;
}

/* A group that fails to form is the chief's to judge, and leaves the communicator NULL. */
static ls_status join(ls_membership *membership, const json_t *word, ls_comm **out, ls_error *err)
{
    const json_t *names = json_object_get(word, "tasks");
    const size_t count = json_array_size(names);
    ls_member *members = calloc(count + 1, sizeof *members);
    if (!members) return ls_fail_memory(err);
    members[0] = *chief_of(membership);
    size_t rank = 0;
    for (size_t i = 1; i < count; i++) {
        const char *name = members[i].name = json_string_value(json_array_get(names, i));
        if (name && strcmp(name, membership->task.placement->cluster.self->name) == 0) rank = i;
    }
    if (rank > 0)
        (void)ls_comm_join_for(membership->task.endpoint, ls_json_text(word, "group"),
                               ls_connection_canceller(membership->chief), members, count, rank,
                               out, NULL);
    free(members);
    return rank > 0 ? LS_OK : ls_fail_malformed(err, chief_of(membership)->name);
}

ls_status ls_membership_await(ls_membership *membership, uint64_t held_run, ls_summons *out,
                              ls_error *err)
{
    *out = (ls_summons){0};
    for (;;) {
        json_t *word = NULL;
        ls_status status = hear(membership, held_run, &word, err);
        const bool is_call = status == LS_OK && ls_json_text(word, "group");
        if (is_call) status = join(membership, word, &out->comm, err);
        const bool done = status == LS_OK && (!is_call || out->comm);
        if (done) {
            out->run = (uint64_t)json_integer_value(json_object_get(word, "run"));
            out->briefing = json_incref(json_object_get(word, "briefing"));
            out->report = json_incref(json_object_get(word, "report"));
        }
        json_decref(word);
        if (done || status != LS_OK) return status;
    }
}

void ls_membership_close(ls_membership *membership, const ls_error *why)
{
    if (!membership->chief) return;
    ls_error excuse = why ? *why : (ls_error){0};
    ls_error_prefix(&excuse, "{peer:%s}", membership->task.placement->cluster.self->name);
    ls_connection_hang_up(membership->chief, why ? &excuse : NULL, LS_PARTING_SECONDS);
    ls_connection_close(membership->chief, NULL);
    membership->chief = NULL;
}
