/* The listener's side of the handshake. Until its proof holds, a stranger gets one socket and a few
 * fixed bytes, and nothing waits for it. */
#include <errno.h>
#include <unistd.h>

#include "comm/connection/endpoint.h"

/* Admitting few at a time lets a real task finish its handshake in the midst of a flood. */
enum { MOST_STRANGERS = 128, ADMITTED_AT_ONCE = 8 };

/* A real task that is dropped dials again. Those that have not even greeted go first. */
static void make_room(ls_node *node, size_t most)
{
    ls_link *oldest = NULL;
    size_t count = 0;
    for (ls_link *link = node->links; link; link = link->next) {
        if (link->ending || link->stage > LS_LINK_PROVING) continue;
        if (!oldest || link->stage < oldest->stage) oldest = link;
        count++;
    }
    if (oldest && count >= most) ls_link_end(oldest, LS_LINK_LOST, NULL);
}

void ls_door_admit(ls_node *node)
{
    for (size_t i = 0; i < ADMITTED_AT_ONCE; i++) {
        ls_address from = {0};
        socklen_t size = sizeof from;
        const int socket = accept4(node->listener, &from.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0) {
            if (errno == EAGAIN || errno == ECONNABORTED) return;
            ls_error_set(&node->stranger, LS_IO_ERROR,
                         "%s could not take a connection (%s); see ulimit -n", node->greeting.name,
                         strerror(errno));
            make_room(node, 1);
            node->resting = true;
            return;
        }
        make_room(node, MOST_STRANGERS);
        if (!ls_node_add_link(node, socket, &from, LS_LINK_GREETING)) (void)close(socket);
    }
}

/* A new socket's buffer takes so few bytes whole. */
static bool say(ls_link *link, const void *bytes, size_t size)
{
    if (send(link->socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size) return true;
    ls_link_end(link, LS_LINK_LOST, NULL);
    return false;
}

static void judge_proof(ls_link *link)
{
    ls_node *node = link->node;
    ls_proof proof = ls_greetings_prove(&node->token, LS_DIALLER, &link->theirs, &link->ours);
    if (!ls_proofs_match(&proof, &link->proof)) {
        ls_error_set(&node->stranger, LS_CONFLICT,
                     "someone at %s who claimed to be %s was turned away for having %s "
                     "LOCKSTEP_JOB_TOKEN",
                     ls_address_host(&link->from).text, link->theirs.name,
                     link->theirs.has_token ? "another" : "no");
        /* Any answer at all tells the dialler that trying again is no use. */
        (void)say(link, &(ls_proof){0}, sizeof proof);
        ls_link_end(link, LS_LINK_LOST, NULL);
        return;
    }
    proof = ls_greetings_prove(&node->token, LS_LISTENER, &link->theirs, &link->ours);
    if (!say(link, &proof, sizeof proof)) return;
    link->stage = LS_LINK_WAITING;
    link->unheard = 0;
    /* Only now, so that no stranger can make the listener fail. */
    ls_error why;
    if (ls_greetings_agree(&link->ours, &link->theirs, &why) != LS_OK)
        ls_link_end(link, LS_LINK_FOREIGN, &why);
    ls_lobby_screen(link);
}

void ls_door_listen(ls_link *stranger)
{
    const bool greeting = stranger->stage == LS_LINK_GREETING;
    char *into = greeting ? (char *)&stranger->theirs : (char *)&stranger->proof;
    const size_t size = greeting ? sizeof stranger->theirs : sizeof stranger->proof;
    const ssize_t got = recv(stranger->socket, into + stranger->shaken, size - stranger->shaken, 0);
    if (got < 0 && errno == EAGAIN) return;
    if (got > 0) stranger->shaken += (size_t)got;
    if (got <= 0 || (greeting && !ls_greeting_is_sound(&stranger->theirs, stranger->shaken))) {
        ls_link_end(stranger, LS_LINK_LOST, NULL);
        return;
    }
    if (stranger->shaken < size) return;
    stranger->shaken = 0;
    if (!greeting) {
        judge_proof(stranger);
        return;
    }
    stranger->ours = ls_greeting_fresh(&stranger->node->greeting, stranger->theirs.purpose);
    if (say(stranger, &stranger->ours, sizeof stranger->ours)) stranger->stage = LS_LINK_PROVING;
}
