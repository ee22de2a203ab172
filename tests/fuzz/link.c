/* What a listener reads: a greeting, a proof that the target supplies, and frames. The node has no
 * thread, and its link is one end of a pair of sockets. */
#include <stdlib.h>
#include <unistd.h>

#include "comm/connection/endpoint.h"
#include "fuzz/targets.h"
#include "support/testing.h"

enum { MOST_BYTES = 64 << 10 }; /* the pair takes so many without a reader */

static void deliver(int socket, const void *bytes, size_t size)
{
    REQUIRE(send(socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size);
}

static bool shakes_hands(ls_link *link, int far_end, ls_text greeting)
{
    deliver(far_end, greeting.bytes, greeting.length);
    ls_door_listen(link);
    if (link->ending || link->stage != LS_LINK_PROVING) return false;
    const ls_proof proof =
        ls_greetings_prove(&link->node->token, LS_DIALLER, &link->theirs, &link->ours);
    deliver(far_end, &proof, sizeof proof);
    ls_door_listen(link);
    return link->stage == LS_LINK_WAITING;
}

static bool receives(ls_link *link, int far_end, ls_text frames)
{
    deliver(far_end, frames.bytes, ls_min(frames.length, MOST_BYTES));
    REQUIRE(shutdown(far_end, SHUT_WR) == 0);
    while (!link->ending)
        ls_link_read(link);
    ls_buffer message = {0};
    bool any = false;
    while (ls_link_receive(link, MOST_BYTES, &message, &err) == LS_OK)
        any = true;
    ls_buffer_release(&message);
    return any;
}

bool link_accepts(ls_text input, bool is_greeting)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    ls_node node = {PTHREAD_MUTEX_INITIALIZER, .listener = -1, .waker = -1, .timeout = 1};
    node.greeting = ls_greeting_of("a listener", node.timeout, &node.token);
    ls_link *link = ls_node_add_link(&node, ends[0], &node.address, LS_LINK_GREETING);
    REQUIRE(link);
    const ls_greeting sound = ls_greeting_fresh(&node.greeting, "fuzzing");
    const bool accepted =
        is_greeting
            ? shakes_hands(link, ends[1], (ls_text){input.bytes, ls_min(input.length, MOST_BYTES)})
            : shakes_hands(link, ends[1], (ls_text){(const char *)&sound, sizeof sound}) &&
                  receives(link, ends[1], input);
    ls_buffer_release(&link->in.bytes);
    ls_buffer_release(&link->out.bytes);
    ls_buffer_release(&link->inbox.bytes);
    free(link);
    REQUIRE(close(ends[0]) == 0 && close(ends[1]) == 0);
    return accepted;
}
