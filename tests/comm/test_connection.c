#include <pthread.h>
#include <signal.h>

#include "comm/connection/endpoint.h"
#include "comm/crew.h"

enum { LARGE = 5 * LS_LINK_WINDOW + 3 };

typedef struct pair {
    ls_node *nodes[2];
    ls_link *links[2]; /* the listener's, and the dialler's */
} pair;

static pair link_at(const ls_member *listener, double timeout)
{
    const ls_member dialler = {"worker", 1, "/job:worker/task:1"};
    pair two = {0};
    OK(ls_node_open(listener, NULL, timeout, &two.nodes[0], &err));
    OK(ls_node_open(&dialler, listener, timeout, &two.nodes[1], &err));
    OK(ls_node_dial(two.nodes[1], listener, "test", &two.links[1], &err));
    OK(ls_node_accept(two.nodes[0], "test", NEVER, &two.links[0], &err));
    REQUIRE(two.links[0] && two.links[1]);
    return two;
}

static pair link_up(double timeout)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    return link_at(&listener, timeout);
}

static void part(pair *two)
{
    for (size_t side = 0; side < 2; side++) {
        ls_link_close(two->links[side], NULL);
        ls_node_close(two->nodes[side]);
    }
}

static void expect_text(ls_link *link, const char *text)
{
    ls_buffer message = {0};
    OK(ls_link_receive(link, strlen(text), &message, &err));
    REQUIRE(message.size == strlen(text) && memcmp(message.data, text, message.size) == 0);
    ls_buffer_release(&message);
}

static ls_status receive_any(ls_link *link, size_t most, ls_error *why)
{
    ls_buffer message = {0};
    const ls_status status = ls_link_receive(link, most, &message, why);
    ls_buffer_release(&message);
    return status;
}

TEST(messages_pass_both_ways_at_any_kind_of_address)
{
    const char *hosts[] = {"127.0.0.1", "localhost", "::1"};
    for (size_t i = 0; i < LS_COUNT(hosts); i++) {
        const ls_member listener = member_at(hosts[i], 0);
        if (!listener.port) continue; /* this machine has no IPv6 */
        pair two = link_at(&listener, NEVER);
        assert_string_equal(ls_link_peer(two.links[0]), "/job:worker/task:1");
        assert_string_equal(ls_link_peer(two.links[1]), "/job:worker/task:0");
        assert_false(ls_link_poll(two.links[0], 0.01));
        OK(ls_link_send(two.links[1], NULL, 0, &err));
        OK(ls_link_send(two.links[1], "ping", 4, &err));
        OK(ls_link_send(two.links[0], "pong", 4, &err));
        assert_true(ls_link_poll(two.links[0], NEVER));
        expect_text(two.links[0], "");
        expect_text(two.links[0], "ping");
        expect_text(two.links[1], "pong");
        part(&two);
    }
}

TEST(what_was_sent_arrives_before_the_reason_for_closing)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = link_at(&listener, NEVER);
    ls_link *early = NULL;
    OK(ls_node_dial(two.nodes[1], &listener, "other", &early, &err));
    OK(ls_link_send(early, "last words", 10, &err));
    ls_link_close(early, &(ls_error){LS_DIVERGED, "the loss\nis NaN"});
    OK(ls_node_accept(two.nodes[0], "test", 0, &early, &err));
    assert_null(early);
    OK(ls_node_accept(two.nodes[0], "other", 0, &early, &err));
    REQUIRE(early);
    expect_text(early, "last words");
    REFUSED(receive_any(early, 9, &err), LS_DIVERGED, "the loss is NaN");
    REFUSED(ls_link_send(early, "", 0, &err), LS_DIVERGED, "the loss is NaN");
    ls_link_close(early, NULL);

    ls_link_close(two.links[1], NULL);
    two.links[1] = NULL;
    REFUSED(receive_any(two.links[0], 9, &err), LS_IO_ERROR, "task:1 has closed its link");
    part(&two);
}

typedef struct flood {
    ls_link *link;
    const uint8_t *bytes;
    ls_error result;
} flood;

static void *send_large(void *argument)
{
    flood *sender = argument;
    (void)ls_link_send(sender->link, sender->bytes, LARGE, &sender->result);
    return NULL;
}

TEST(a_slow_receiver_holds_the_sender_back_and_neither_is_blamed)
{
    pair two = link_up(BRIEF);
    uint8_t *bytes = scratch_memory(LARGE, 1);
    for (size_t at = 0; at < LARGE; at += 251)
        bytes[at] = (uint8_t)(at >> 7);
    flood sender = {two.links[1], bytes};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, send_large, &sender) == 0);
    pause_for(1.25 * BRIEF);
    ls_node_lock(two.nodes[0]);
    const size_t held = ls_queue_size(&two.links[0]->inbox);
    ls_node_unlock(two.nodes[0]);
    assert_true(held <= LS_LINK_WINDOW);

    ls_buffer message = {0};
    OK(ls_link_receive(two.links[0], LARGE, &message, &err));
    REQUIRE(pthread_join(thread, NULL) == 0 && sender.result.status == LS_OK);
    REQUIRE(message.size == LARGE && memcmp(message.data, bytes, LARGE) == 0);
    ls_buffer_release(&message);
    part(&two);
}

TEST(two_senders_do_not_wait_for_ever)
{
    pair two = link_up(BRIEF);
    flood sender = {two.links[1], scratch_memory(LARGE, 1)};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, send_large, &sender) == 0);
    REFUSED(ls_link_send(two.links[0], sender.bytes, LARGE, &err), LS_CONFLICT, "both sending");
    REQUIRE(pthread_join(thread, NULL) == 0 && sender.result.status == LS_CONFLICT);
    part(&two);
}

TEST(a_message_that_is_too_long_ends_the_link)
{
    pair two = link_up(NEVER);
    OK(ls_link_send(two.links[1], "12345", 5, &err));
    for (size_t side = 0; side < 2; side++)
        REFUSED(receive_any(two.links[side], 4, &err), LS_IO_ERROR,
                "task:1 sent a message of 5 bytes, but /job:worker/task:0 takes at most 4");
    REFUSED(receive_any(two.links[0], 100, &err), LS_IO_ERROR, "takes at most 4");
    part(&two);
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
        pair two = link_up(NEVER);
        ls_node_lock(two.nodes[1]);
        const bool queued = ls_buffer_append(&two.links[1]->out.bytes, frames[i], sizeof frames[i]);
        ls_link_flush(two.links[1]);
        ls_node_unlock(two.nodes[1]);
        REQUIRE(queued);
        REFUSED(receive_any(two.links[0], 100, &err), LS_IO_ERROR,
                i + 1 < LS_COUNT(frames) ? "task:1 broke the protocol" : "takes at most 100");
        part(&two);
    }
}

static ls_link *dial_for(pair *two, const ls_member *listener, const char *purpose)
{
    ls_link *link = NULL;
    OK(ls_node_dial(two->nodes[1], listener, purpose, &link, &err));
    return link;
}

static void expect_refusal(ls_link *link, ls_status status, const char *text)
{
    REFUSED(receive_any(link, 0, &err), status, text);
    ls_link_close(link, NULL);
}

TEST(a_node_refuses_what_it_does_not_offer)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = link_at(&listener, NEVER);
    ls_link *early = dial_for(&two, &listener, LS_DEVICE_PURPOSE);
    ls_node_offer(two.nodes[0], LS_SESSION_PREFIX "1");
    ls_node_declare(two.nodes[0], "is a client");
    expect_refusal(early, LS_CONFLICT, "task:0 is a client; run 'lockstep worker' there");
    expect_refusal(dial_for(&two, &listener, LS_SESSION_PREFIX "0"), LS_CONFLICT, "has ended");

    ls_link *offered = dial_for(&two, &listener, LS_SESSION_PREFIX "1");
    assert_false(ls_link_poll(offered, 0.05));
    ls_node_withdraw(two.nodes[0], LS_SESSION_PREFIX "1");
    /* Waiting on a healthy link ends with the other's failure. */
    REFUSED(ls_links_await((ls_link *[]){two.links[1], offered}, 2, 0, &err), LS_CONFLICT,
            "has ended");
    ls_link_close(offered, NULL);
    part(&two);
}

TEST(only_an_evaluator_may_wait_long_to_be_accepted)
{
    const ls_member listener = member_at("127.0.0.1", 0);
    pair two = link_at(&listener, BRIEF);
    ls_link *evaluator = dial_for(&two, &listener, LS_EVALUATOR_PURPOSE);
    expect_refusal(dial_for(&two, &listener, LS_TEAM_PURPOSE), LS_IO_ERROR,
                   "task:0 is alive, but did not turn to /job:worker/task:1 within " BRIEF_TEXT);
    assert_false(ls_link_poll(evaluator, 0.3) || ls_link_poll(two.links[1], 0));
    ls_link_close(evaluator, NULL);
    part(&two);
}

static ls_status outlive(task *self, ls_error *why)
{
    const crew *all = self->crew;
    ls_link *link = NULL;
    LS_TRY(ls_node_open(&all->members[self->rank], NULL, all->timeout, &self->node, why));
    all->board->flag++;
    AWAIT(all->board->flag == 2);
    if (self->rank == 1) {
        LS_TRY(ls_node_dial(self->node, all->members, "test", &link, why));
        LS_TRY(receive_any(link, 0, why));
        (void)raise(*(const int *)all->input);
    }
    LS_TRY(ls_node_accept(self->node, "test", NEVER, &link, why));
    ls_status status = ls_link_send(link, "", 0, why);
    if (status == LS_OK) status = receive_any(link, 0, why);
    ls_link_close(link, NULL);
    return status;
}

TEST(a_killed_peer_is_noticed_at_once_and_a_frozen_one_in_time)
{
    crew all = crew_of(TCP, 2, NEVER);
    all.input = &(int){SIGKILL};
    run_apart(&all, outlive);
    FAILED(&all, 0, LS_IO_ERROR, "/job:worker/task:1 is gone");

    all = crew_of(TCP, 2, BRIEF);
    all.input = &(int){SIGSTOP};
    run_apart(&all, outlive);
    FAILED(&all, 0, LS_IO_ERROR, "/job:worker/task:1 has been silent for " BRIEF_TEXT);
}

RUN_NETWORK_TESTS(false, CASE(a_killed_peer_is_noticed_at_once_and_a_frozen_one_in_time),
                  CASE(messages_pass_both_ways_at_any_kind_of_address),
                  CASE(what_was_sent_arrives_before_the_reason_for_closing),
                  CASE(a_slow_receiver_holds_the_sender_back_and_neither_is_blamed),
                  CASE(a_node_refuses_what_it_does_not_offer),
                  CASE(only_an_evaluator_may_wait_long_to_be_accepted),
                  CASE(two_senders_do_not_wait_for_ever),
                  CASE(a_message_that_is_too_long_ends_the_link),
                  CASE(every_length_in_a_frame_is_checked))
