/* Who gets a connection, and who does not. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm/stream_pair.h"
#include "comm/task_group.h"

static const char right[] = "the right long token", wrong[] = "the wrong long token";

static ls_endpoint *open_with(const ls_member *member, const char *token, double timeout)
{
    ls_endpoint *endpoint = NULL;
    REQUIRE(setenv("XDG_CONFIG_HOME", scratch_path("config"), 1) == 0);
    REQUIRE((token ? setenv("LOCKSTEP_JOB_TOKEN", token, 1) : unsetenv("LOCKSTEP_JOB_TOKEN")) == 0);
    OK(ls_endpoint_open(member, NULL, timeout, &endpoint, &err));
    return endpoint;
}

/* Dials from an endpoint of its own, and hangs up. */
static ls_status dial_once(const ls_member *host, const char *token, double timeout)
{
    const ls_member self = member_at("127.0.0.1", 1);
    ls_endpoint *endpoint = open_with(&self, token, timeout);
    ls_connection *conn = NULL;
    ls_status status = ls_endpoint_dial(endpoint, host, "test", &conn, &err);
    if (status == LS_OK) status = ls_connection_send(conn, "hello", 5, &err);
    ls_connection_close(conn, NULL);
    ls_endpoint_close(endpoint);
    return status;
}

static size_t count_visitors(ls_endpoint *endpoint)
{
    for (size_t count = 0;; count++) {
        ls_connection *conn = NULL;
        OK(ls_endpoint_accept(endpoint, "test", 0, &conn, &err));
        if (!conn) return count;
        ls_connection_close(conn, NULL);
    }
}

TEST(the_token_must_be_the_same)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_endpoint *endpoint = open_with(&host, right, NEVER);
    REFUSED(dial_once(&host, NULL, NEVER), LS_CONFLICT, "task:1 has no LOCKSTEP_JOB_TOKEN");
    REFUSED(dial_once(&host, wrong, NEVER), LS_CONFLICT, "it has another LOCKSTEP_JOB_TOKEN");
    OK(dial_once(&host, right, NEVER));
    assert_int_equal(count_visitors(endpoint), 1);
    ls_error_set(&err, LS_IO_ERROR, "nobody came");
    ls_endpoint_mention_refusals(endpoint, &err);
    REFUSED(err.status, LS_IO_ERROR, "someone at 127.0.0.1 was turned away");
    ls_endpoint_close(endpoint);

    endpoint = open_with(&host, NULL, NEVER);
    REFUSED(dial_once(&host, right, NEVER), LS_CONFLICT, "another LOCKSTEP_JOB_TOKEN, or none");
    OK(dial_once(&host, NULL, NEVER));
    assert_int_equal(count_visitors(endpoint), 1);
    ls_endpoint_close(endpoint);
}

TEST(another_release_is_refused_on_both_sides)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_endpoint *endpoint = open_with(&host, right, NEVER);
    ls_endpoint_lock(endpoint);
    memcpy(endpoint->greeting.release, "99.0.0", sizeof "99.0.0");
    ls_endpoint_unlock(endpoint);
    /* Without the token, it is no concern of the listener's. */
    REFUSED(dial_once(&host, wrong, NEVER), LS_CONFLICT, "LOCKSTEP_JOB_TOKEN");
    assert_int_equal(count_visitors(endpoint), 0);

    REFUSED(dial_once(&host, right, NEVER), LS_CONFLICT, "task:0 runs lockstep 99.0.0");
    REFUSED(err.status, LS_CONFLICT, ls_version());
    ls_connection *conn = NULL;
    REFUSED(ls_endpoint_accept(endpoint, "test", NEVER, &conn, &err), LS_CONFLICT,
            "task:0 runs 99.0.0");
    REFUSED(err.status, LS_CONFLICT, ls_version());
    assert_int_equal(count_visitors(endpoint), 0);
    ls_endpoint_close(endpoint);
}

static int connect_to(const ls_endpoint *endpoint, const void *bytes, size_t size)
{
    const int stray = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(stray >= 0 && connect(stray, &endpoint->address.any, sizeof endpoint->address.v4) == 0);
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
    ls_endpoint *endpoint = open_with(&host, right, NEVER);
    const char *http = "GET /healthz HTTP/1.1\r\n\r\n";
    expect_hang_up(connect_to(endpoint, http, strlen(http)));
    char noise[4096] = "lockstep"; /* as 0.1 begins */
    memset(noise + 8, 0xff, sizeof noise - 8);
    expect_hang_up(connect_to(endpoint, noise, sizeof noise));

    /* Silent ones, slow ones that stop partway, and those that replay a real task's opening. */
    const stream_end real = open_stream_end(endpoint->tls, LS_DIALLER);
    char opening[4096];
    (void)ls_tls_shake(real.tls);
    const size_t lengths[] = {0, 5, 100, (size_t)read(real.far, opening, sizeof opening)};
    ls_tls_destroy(real.tls);
    (void)close(real.far);
    int strays[300];
    for (size_t i = 0; i < LS_COUNT(strays); i++)
        strays[i] = connect_to(endpoint, opening, lengths[i % LS_COUNT(lengths)]);
    OK(dial_once(&host, right, NEVER));
    assert_int_equal(count_visitors(endpoint), 1);
    ls_endpoint_close(endpoint);
    for (size_t i = 0; i < LS_COUNT(strays); i++)
        expect_hang_up(strays[i]);
}

TEST(a_silent_stray_is_dropped_in_time)
{
    const ls_member host = member_at("127.0.0.1", 0);
    ls_endpoint *endpoint = open_with(&host, right, BRIEF);
    struct pollfd stray = {.fd = connect_to(endpoint, "", 0), .events = POLLIN};
    pass_time(BRIEF / 2);
    assert_int_equal(poll(&stray, 1, 0), 0);
    pass_time(BRIEF);
    expect_hang_up(stray.fd);
    ls_endpoint_close(endpoint);
}

TEST(a_name_that_is_loopback_only_here_is_told_apart)
{
    const char *const everywhere[] = {"127.0.1.1", "::1", "localhost", "ip6-loopback"};
    for (size_t i = 0; i < LS_COUNT(everywhere); i++)
        assert_true(ls_member_means_loopback(&(ls_member){.host = everywhere[i]}));
    assert_false(ls_member_means_loopback(&(ls_member){.host = "node7"}));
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
    run_clock();
    REFUSED(dial_once(&host, right, BRIEF), LS_IO_ERROR, "task:0 did not answer at 127.0.0.1:");
    FIELD(LS_ERROR_PEER, host.name);
    FIELD(LS_ERROR_OPTION, "timeout");
    hold_clock();

    ls_address address[LS_MOST_ADDRESSES];
    REQUIRE(ls_member_resolve(&host, address, &err) == 1);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    REQUIRE(bind(server, &address->any, sizeof address->v4) == 0 && listen(server, 1) == 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, answer_as_a_web_server, &server) == 0);
    REFUSED(dial_once(&host, right, NEVER), LS_CONFLICT, "is not lockstep");
    REQUIRE(pthread_join(thread, NULL) == 0);
    ls_endpoint *endpoint = NULL;
    run_clock();
    REFUSED(ls_endpoint_open(&host, NULL, BRIEF, &endpoint, &err), LS_IO_ERROR, "cannot listen");
    FIELD(LS_ERROR_ADVICE, "stop the process that has the port, or choose another");
    hold_clock();
    (void)close(server);

    endpoint = open_with(&host, right, NEVER);
    host.name = "/job:chief/task:0";
    REFUSED(dial_once(&host, right, NEVER), LS_CONFLICT, "the task there is /job:worker/task:0");
    ls_endpoint_close(endpoint);
}

TEST(a_bad_address_is_explained)
{
    ls_endpoint *endpoint = NULL;
    ls_member self = {"worker", 0, "/job:worker/task:0"};
    REFUSED(ls_endpoint_open(&self, NULL, 1, &endpoint, &err), LS_INVALID_ARGUMENT,
            "has no address");
    self.host = "127.0.0.1";
    self.port = "65536";
    REFUSED(ls_endpoint_open(&self, NULL, 1, &endpoint, &err), LS_INVALID_ARGUMENT,
            "is '65536', not");
    /* With an empty label, the name fails without a query to any server. */
    self.host = "no..name";
    self.port = "0";
    REFUSED(ls_endpoint_open(&self, NULL, 0.05, &endpoint, &err), LS_IO_ERROR, "does not resolve");
    REFUSED(dial_once(&self, right, 0.05), LS_IO_ERROR,
            "within 0.05 s: the name no..name does not");
}

RUN_NETWORK_TESTS(CASE(the_token_must_be_the_same), CASE(another_release_is_refused_on_both_sides),
                  FAKE_CLOCK_CASE(strays_block_nobody),
                  FAKE_CLOCK_CASE(a_silent_stray_is_dropped_in_time),
                  CASE(a_name_that_is_loopback_only_here_is_told_apart),
                  FAKE_CLOCK_CASE(dialling_says_what_it_found), CASE(a_bad_address_is_explained))
