/* Who gets a link, and who does not. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm/connection/endpoint.h"
#include "comm/crew.h"

static ls_node *open_with(const ls_member *member, const char *token, double timeout)
{
    ls_node *node = NULL;
    REQUIRE((token ? setenv("LOCKSTEP_JOB_TOKEN", token, 1) : unsetenv("LOCKSTEP_JOB_TOKEN")) == 0);
    OK(ls_node_open(member, NULL, timeout, &node, &err));
    return node;
}

/* Dials from a node of its own, and hangs up. */
static ls_status visit(const ls_member *host, const char *token, double timeout)
{
    const ls_member self = member_at("127.0.0.1", 1);
    ls_node *node = open_with(&self, token, timeout);
    ls_link *link = NULL;
    ls_status status = ls_node_dial(node, host, "test", &link, &err);
    if (status == LS_OK) status = ls_link_send(link, "hello", 5, &err);
    ls_link_close(link, NULL);
    ls_node_close(node);
    return status;
}

static size_t count_visitors(ls_node *node)
{
    for (size_t count = 0;; count++) {
        ls_link *link = NULL;
        OK(ls_node_accept(node, "test", 0, &link, &err));
        if (!link) return count;
        ls_link_close(link, NULL);
    }
}

TEST(the_token_must_be_the_same)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_node *node = open_with(&host, "right", NEVER);
    REFUSED(visit(&host, NULL, NEVER), LS_CONFLICT, "task:1 has no LOCKSTEP_JOB_TOKEN");
    REFUSED(visit(&host, "wrong", NEVER), LS_CONFLICT, "it has another LOCKSTEP_JOB_TOKEN");
    OK(visit(&host, "right", NEVER));
    assert_int_equal(count_visitors(node), 1);
    ls_error_set(&err, LS_IO_ERROR, "nobody came");
    ls_node_mention_strangers(node, &err);
    REFUSED(err.status, LS_IO_ERROR, "task:1 was turned away for having another");
    ls_node_close(node);

    node = open_with(&host, NULL, NEVER);
    REFUSED(visit(&host, "right", NEVER), LS_CONFLICT, "task:0 has no LOCKSTEP_JOB_TOKEN");
    OK(visit(&host, NULL, NEVER));
    assert_int_equal(count_visitors(node), 1);
    ls_node_close(node);
}

TEST(another_release_is_refused_on_both_sides)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_node *node = open_with(&host, "right", NEVER);
    ls_node_lock(node);
    memcpy(node->greeting.release, "99.0.0", sizeof "99.0.0");
    ls_node_unlock(node);
    /* Without the token, it is no concern of the listener's. */
    REFUSED(visit(&host, "wrong", NEVER), LS_CONFLICT, "LOCKSTEP_JOB_TOKEN");
    assert_int_equal(count_visitors(node), 0);

    REFUSED(visit(&host, "right", NEVER), LS_CONFLICT, "task:0 runs lockstep 99.0.0");
    REFUSED(err.status, LS_CONFLICT, ls_version());
    ls_link *link = NULL;
    REFUSED(ls_node_accept(node, "test", NEVER, &link, &err), LS_CONFLICT, "task:0 runs 99.0.0");
    REFUSED(err.status, LS_CONFLICT, ls_version());
    assert_int_equal(count_visitors(node), 0);
    ls_node_close(node);
}

static int connect_to(const ls_node *node, const void *bytes, size_t size)
{
    const int stray = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(stray >= 0 && connect(stray, &node->address.any, sizeof node->address.v4) == 0);
    (void)send(stray, bytes, size, MSG_NOSIGNAL);
    return stray;
}

static void expect_hang_up(int stray)
{
    char reply[512];
    while (recv(stray, reply, sizeof reply, 0) > 0) {
    }
    (void)close(stray);
}

TEST(strays_block_nobody)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_node *node = open_with(&host, "right", NEVER);
    const char *http = "GET /healthz HTTP/1.1\r\n\r\n";
    expect_hang_up(connect_to(node, http, strlen(http)));
    char noise[4096] = "lockstep";
    memset(noise + 8, 0xff, sizeof noise - 8);
    expect_hang_up(connect_to(node, noise, sizeof noise));

    /* Silent ones, and slow ones that stop partway through the greeting or before the proof. */
    const ls_greeting greeting = ls_greeting_fresh(&node->greeting, "test");
    const size_t lengths[] = {0, 5, 100, sizeof greeting};
    int strays[300];
    for (size_t i = 0; i < LS_COUNT(strays); i++)
        strays[i] = connect_to(node, &greeting, lengths[i % LS_COUNT(lengths)]);
    OK(visit(&host, "right", NEVER));
    assert_int_equal(count_visitors(node), 1);
    ls_node_close(node);
    for (size_t i = 0; i < LS_COUNT(strays); i++)
        expect_hang_up(strays[i]);

    node = open_with(&host, "right", 0.1);
    expect_hang_up(connect_to(node, "", 0));
    ls_node_close(node);
}

TEST(a_proof_is_good_for_one_connection)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_node *node = open_with(&host, "right", NEVER);
    const ls_greeting ours = ls_greeting_fresh(&node->greeting, "test");
    ls_proof proof;
    int sockets[2];
    for (size_t i = 0; i < 2; i++) {
        ls_greeting theirs;
        ls_proof reply;
        sockets[i] = connect_to(node, &ours, sizeof ours);
        REQUIRE(recv(sockets[i], &theirs, sizeof theirs, MSG_WAITALL) == sizeof theirs);
        if (i == 0) proof = ls_greetings_prove(&node->token, LS_DIALLER, &ours, &theirs);
        REQUIRE(send(sockets[i], &proof, sizeof proof, MSG_NOSIGNAL) == sizeof proof);
        REQUIRE(recv(sockets[i], &reply, sizeof reply, MSG_WAITALL) == sizeof reply);
        assert_int_equal(ls_proofs_match(&reply, &(ls_proof){0}), i == 1);
        assert_false(ls_proofs_match(&reply, &proof));
    }
    (void)close(sockets[0]);
    expect_hang_up(sockets[1]);
    ls_node_close(node);
}

static void *answer_as_a_web_server(void *argument)
{
    const int client = accept(*(const int *)argument, NULL, NULL);
    const char *reply = "HTTP/1.1 400 Bad Request\r\n\r\n";
    (void)send(client, reply, strlen(reply), MSG_NOSIGNAL);
    expect_hang_up(client);
    return NULL;
}

TEST(dialling_says_what_it_found)
{
    ls_member host = member_at("127.0.0.1", 0);
    REFUSED(visit(&host, "right", 0.2), LS_IO_ERROR, "task:0 did not answer at 127.0.0.1:");

    ls_address address[LS_MOST_ADDRESSES];
    REQUIRE(ls_member_resolve(&host, address, &err) == 1);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    REQUIRE(bind(server, &address->any, sizeof address->v4) == 0 && listen(server, 1) == 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, answer_as_a_web_server, &server) == 0);
    REFUSED(visit(&host, "right", NEVER), LS_CONFLICT, "is not lockstep");
    REQUIRE(pthread_join(thread, NULL) == 0);
    ls_node *node = NULL;
    REFUSED(ls_node_open(&host, NULL, 0.05, &node, &err), LS_IO_ERROR, "process that has the port");
    (void)close(server);

    node = open_with(&host, "right", NEVER);
    host.name = "/job:chief/task:0";
    REFUSED(visit(&host, "right", NEVER), LS_CONFLICT, "the task there is /job:worker/task:0");
    ls_node_close(node);
}

TEST(a_bad_address_is_explained)
{
    ls_node *node = NULL;
    ls_member self = {"worker", 0, "/job:worker/task:0"};
    REFUSED(ls_node_open(&self, NULL, 1, &node, &err), LS_INVALID_ARGUMENT, "has no address");
    self.host = "127.0.0.1";
    self.port = "65536";
    REFUSED(ls_node_open(&self, NULL, 1, &node, &err), LS_INVALID_ARGUMENT, "is '65536', not");
    /* With an empty label, the name fails without a query to any server. */
    self.host = "no..name";
    self.port = "0";
    REFUSED(ls_node_open(&self, NULL, 0.05, &node, &err), LS_IO_ERROR, "does not resolve");
    REFUSED(visit(&self, "right", 0.05), LS_IO_ERROR, "within 0.05 s: the name no..name does not");
}

RUN_NETWORK_TESTS(false, CASE(the_token_must_be_the_same),
                  CASE(another_release_is_refused_on_both_sides), CASE(strays_block_nobody),
                  CASE(a_proof_is_good_for_one_connection), CASE(dialling_says_what_it_found),
                  CASE(a_bad_address_is_explained))
