#include <signal.h>

#include "base/os/thread.h"
#include "comm/connection/endpoint.h"
#include "comm/task_group.h"

enum { LARGE = 5 * LS_CONNECTION_WINDOW + 3 };

typedef struct pair {
    ls_endpoint *endpoints[2];
    ls_connection *conns[2]; /* the listener's, and the dialler's */
} pair;

static pair connect_at(const ls_member *listener, double timeout)
{
    const ls_member dialler = {"worker", 1, "/job:worker/task:1"};
    pair two = {0};
    OK(ls_endpoint_open(listener, NULL, timeout, &two.endpoints[0], &err));
    OK(ls_endpoint_open(&dialler, listener, timeout, &two.endpoints[1], &err));
    OK(ls_endpoint_dial(two.endpoints[1], listener, "test", &two.conns[1], &err));
    OK(ls_endpoint_accept(two.endpoints[0], "test", NEVER, &two.conns[0], &err));
    REQUIRE(two.conns[0] && two.conns[1]);
    return two;
}

static pair connect_pair(double timeout)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    return connect_at(&listener, timeout);
}

static void close_pair(pair *two)
{
    for (size_t side = 0; side < 2; side++) {
        ls_connection_close(two->conns[side], NULL);
        ls_endpoint_close(two->endpoints[side]);
    }
}

static void expect_text(ls_connection *conn, const char *text)
{
    ls_buffer message = {0};
    OK(ls_connection_receive(conn, strlen(text), &message, &err));
    REQUIRE(message.size == strlen(text) && memcmp(message.data, text, message.size) == 0);
    ls_buffer_release(&message);
}

static ls_status receive_any(ls_connection *conn, size_t most, ls_error *why)
{
    ls_buffer message = {0};
    const ls_status status = ls_connection_receive(conn, most, &message, why);
    ls_buffer_release(&message);
    return status;
}

TEST(messages_pass_both_ways_at_any_kind_of_address)
{
    const char *hosts[] = {"127.0.0.1", "localhost", "::1"};
    for (size_t i = 0; i < LS_COUNT(hosts); i++) {
        const ls_member listener = member_at(hosts[i], 0);
        if (!listener.port) continue; /* this machine has no IPv6 */
        pair two = connect_at(&listener, NEVER);
        assert_string_equal(ls_connection_peer(two.conns[0]), "/job:worker/task:1");
        assert_string_equal(ls_connection_peer(two.conns[1]), "/job:worker/task:0");
        assert_false(ls_connection_poll(two.conns[0], 0.01));
        OK(ls_connection_send(two.conns[1], NULL, 0, &err));
        OK(ls_connection_send(two.conns[1], "ping", 4, &err));
        OK(ls_connection_send(two.conns[0], "pong", 4, &err));
        assert_true(ls_connection_poll(two.conns[0], NEVER));
        expect_text(two.conns[0], "");
        expect_text(two.conns[0], "ping");
        expect_text(two.conns[1], "pong");
        close_pair(&two);
    }
}

TEST(what_was_sent_arrives_before_the_reason_for_closing)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = connect_at(&listener, NEVER);
    ls_connection *early = NULL;
    OK(ls_endpoint_dial(two.endpoints[1], &listener, "other", &early, &err));
    OK(ls_connection_send(early, "last words", 10, &err));
    ls_connection_close(early, &(ls_error){LS_DIVERGED, "the loss\nis NaN"});
    OK(ls_endpoint_accept(two.endpoints[0], "test", 0, &early, &err));
    assert_null(early);
    OK(ls_endpoint_accept(two.endpoints[0], "other", 0, &early, &err));
    REQUIRE(early);
    expect_text(early, "last words");
    REFUSED(receive_any(early, 9, &err), LS_DIVERGED, "the loss is NaN");
    REFUSED(ls_connection_send(early, "", 0, &err), LS_DIVERGED, "the loss is NaN");
    ls_connection_close(early, NULL);

    ls_connection_close(two.conns[1], NULL);
    two.conns[1] = NULL;
    REFUSED(receive_any(two.conns[0], 9, &err), LS_IO_ERROR, "task:1 has closed its connection");
    close_pair(&two);
}

typedef struct flood {
    ls_connection *conn;
    const uint8_t *bytes;
    ls_error result;
} flood;

static void *send_large(void *argument)
{
    flood *sender = argument;
    (void)ls_connection_send(sender->conn, sender->bytes, LARGE, &sender->result);
    return NULL;
}

TEST(a_slow_receiver_holds_the_sender_back_and_neither_is_blamed)
{
    pair two = connect_pair(BRIEF);
    uint8_t *bytes = scratch_memory(LARGE, 1);
    for (size_t at = 0; at < LARGE; at += 251)
        bytes[at] = (uint8_t)(at >> 7);
    flood sender = {two.conns[1], bytes};
    pthread_t thread;
    OK(ls_thread_start(&thread, send_large, &sender, &err));
    pass_time(1.25 * BRIEF);
    ls_endpoint_lock(two.endpoints[0]);
    const size_t held = ls_queue_size(&two.conns[0]->inbox);
    ls_endpoint_unlock(two.endpoints[0]);
    assert_true(held <= LS_CONNECTION_WINDOW);

    ls_buffer message = {0};
    OK(ls_connection_receive(two.conns[0], LARGE, &message, &err));
    REQUIRE(pthread_join(thread, NULL) == 0 && sender.result.status == LS_OK);
    REQUIRE(message.size == LARGE && memcmp(message.data, bytes, LARGE) == 0);
    ls_buffer_release(&message);
    close_pair(&two);
}

TEST(two_senders_do_not_wait_for_ever)
{
    pair two = connect_pair(BRIEF);
    flood sender = {two.conns[1], scratch_memory(LARGE, 1)};
    pthread_t thread;
    OK(ls_thread_start(&thread, send_large, &sender, &err));
    run_clock();
    REFUSED(ls_connection_send(two.conns[0], sender.bytes, LARGE, &err), LS_CONFLICT,
            "both sending");
    REQUIRE(pthread_join(thread, NULL) == 0 && sender.result.status == LS_CONFLICT);
    close_pair(&two);
}

TEST(a_message_that_is_too_long_ends_the_connection)
{
    pair two = connect_pair(NEVER);
    OK(ls_connection_send(two.conns[1], "12345", 5, &err));
    for (size_t side = 0; side < 2; side++)
        REFUSED(receive_any(two.conns[side], 4, &err), LS_IO_ERROR,
                "task:1 sent a message of 5 bytes, but /job:worker/task:0 takes at most 4");
    REFUSED(receive_any(two.conns[0], 100, &err), LS_IO_ERROR, "takes at most 4");
    close_pair(&two);
}

TEST(every_length_in_a_frame_is_checked)
{
    const uint32_t frames[][4] = {{LS_FRAME_DATA, UINT32_MAX},
                                  {LS_FRAME_NOTE, 1 << 20},
                                  {LS_FRAME_GOODBYE, 3},
                                  {LS_FRAME_CREDIT, 4, 1},
                                  {99},
                                  {LS_FRAME_DATA, 8, UINT32_MAX, UINT32_MAX}};
    for (size_t i = 0; i < LS_COUNT(frames); i++) {
        pair two = connect_pair(NEVER);
        ls_endpoint_lock(two.endpoints[1]);
        const bool queued = ls_buffer_append(&two.conns[1]->out.bytes, frames[i], sizeof frames[i]);
        ls_connection_flush(two.conns[1]);
        ls_endpoint_unlock(two.endpoints[1]);
        REQUIRE(queued);
        REFUSED(receive_any(two.conns[0], 100, &err), LS_IO_ERROR,
                i + 1 < LS_COUNT(frames) ? "task:1 broke the protocol" : "takes at most 100");
        close_pair(&two);
    }
}

static ls_connection *dial_for(pair *two, const ls_member *listener, const char *service)
{
    ls_connection *conn = NULL;
    OK(ls_endpoint_dial(two->endpoints[1], listener, service, &conn, &err));
    return conn;
}

static void expect_refusal(ls_connection *conn, ls_status status, const char *text)
{
    REFUSED(receive_any(conn, 0, &err), status, text);
    ls_connection_close(conn, NULL);
}

TEST(an_endpoint_refuses_what_it_does_not_offer)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = connect_at(&listener, NEVER);
    ls_connection *early = dial_for(&two, &listener, LS_DEVICE_SERVICE);
    ls_endpoint_offer(two.endpoints[0], LS_SESSION_PREFIX "1");
    ls_endpoint_set_role(two.endpoints[0], "is a client");
    expect_refusal(early, LS_CONFLICT, "task:0 is a client; run 'lockstep worker' there");
    expect_refusal(dial_for(&two, &listener, LS_SESSION_PREFIX "0"), LS_CONFLICT, "has ended");

    ls_connection *offered = dial_for(&two, &listener, LS_SESSION_PREFIX "1");
    assert_false(ls_connection_poll(offered, 0.05));
    ls_endpoint_withdraw(two.endpoints[0], LS_SESSION_PREFIX "1");
    expect_refusal(offered, LS_CONFLICT, "has ended");
    close_pair(&two);
}

TEST(only_an_evaluator_may_wait_long_to_be_accepted)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = connect_at(&listener, BRIEF);
    ls_connection *evaluator = dial_for(&two, &listener, LS_EVALUATOR_SERVICE);
    ls_connection *worker = dial_for(&two, &listener, LS_COMM_SERVICE);
    run_clock();
    expect_refusal(worker, LS_IO_ERROR,
                   "task:0 is alive, but did not turn to /job:worker/task:1 within " BRIEF_TEXT);
    assert_false(ls_connection_poll(evaluator, BRIEF) || ls_connection_poll(two.conns[1], 0));
    ls_connection_close(evaluator, NULL);
    close_pair(&two);
}

static ls_status outlive(task *self, ls_error *why)
{
    const task_group *all = self->task_group;
    ls_connection *conn = NULL;
    LS_TRY(ls_endpoint_open(&all->members[self->rank], NULL, all->timeout, &self->endpoint, why));
    all->shared_page->flag++;
    AWAIT(all->shared_page->flag == 2);
    if (self->rank == 1) {
        LS_TRY(ls_endpoint_dial(self->endpoint, all->members, "test", &conn, why));
        LS_TRY(receive_any(conn, 0, why));
        leave_clock();
        run_clock();
        (void)raise(*(const int *)all->input);
    }
    LS_TRY(ls_endpoint_accept(self->endpoint, "test", NEVER, &conn, why));
    ls_status status = ls_connection_send(conn, "", 0, why);
    if (status == LS_OK) status = receive_any(conn, 0, why);
    ls_connection_close(conn, NULL);
    return status;
}

TEST(a_killed_peer_is_noticed_at_once_and_a_frozen_one_in_time)
{
    task_group all = task_group_of(TLS, 2, NEVER);
    all.input = &(int){SIGKILL};
    run_apart(&all, outlive);
    FAILED(&all, 0, LS_IO_ERROR, "/job:worker/task:1 is gone");

    all = task_group_of(TLS, 2, BRIEF);
    all.input = &(int){SIGSTOP};
    run_apart(&all, outlive);
    FAILED(&all, 0, LS_IO_ERROR, "/job:worker/task:1 has been silent for " BRIEF_TEXT);
}

RUN_NETWORK_TESTS(FAKE_CLOCK_CASE(a_killed_peer_is_noticed_at_once_and_a_frozen_one_in_time),
                  CASE(messages_pass_both_ways_at_any_kind_of_address),
                  CASE(what_was_sent_arrives_before_the_reason_for_closing),
                  FAKE_CLOCK_CASE(a_slow_receiver_holds_the_sender_back_and_neither_is_blamed),
                  CASE(an_endpoint_refuses_what_it_does_not_offer),
                  FAKE_CLOCK_CASE(only_an_evaluator_may_wait_long_to_be_accepted),
                  FAKE_CLOCK_CASE(two_senders_do_not_wait_for_ever),
                  CASE(a_message_that_is_too_long_ends_the_connection),
                  CASE(every_length_in_a_frame_is_checked))
