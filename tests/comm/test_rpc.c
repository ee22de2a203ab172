/* Requests and replies over real connections. */
#include "comm/connection/rpc.h"
#include "comm/task_group.h"

typedef enum request_kind { DOUBLE, FAIL_ON_A_FILE, FAIL_BY_NAME, STALL, NOT_ALLOWED } request_kind;
enum { SERVERS = 2, LONGEST = 2000, LAST_WORD = 7 };

static const char *const server_name = "/job:worker/task:0";
static atomic_bool stopping;

static ls_status give_double(ls_rpc_server *rpc, ls_error *why)
{
    (void)why;
    ls_write_word(rpc->reply, 2 * ls_read_word(&rpc->request, 100));
    return LS_OK;
}

static ls_status fail_on_a_file(ls_rpc_server *rpc, ls_error *why)
{
    ls_write_word(rpc->reply, 1);
    return ls_fail(why, LS_BAD_DATA, "{file:%s}, line {line:%d}: too long; raise --batch-size",
                   "a; b.csv", 12);
}

static ls_status fail_by_name(ls_rpc_server *rpc, ls_error *why)
{
    return ls_fail(why, LS_CONFLICT, "{peer:%s} is full", rpc->name);
}

static ls_status stall(ls_rpc_server *rpc, ls_error *why)
{
    AWAIT(ls_connection_check(rpc->conn, why) != LS_OK);
    return why->status;
}

static ls_status say_last_word(ls_rpc_server *rpc, ls_error *why)
{
    (void)why;
    ls_write_word(rpc->reply, LAST_WORD);
    return LS_OK;
}

static void serve(void *is_final, ls_connection *conn)
{
    static ls_rpc_handler *const handlers[] = {give_double, fail_on_a_file, fail_by_name, stall};
    ls_rpc_server rpc = {.handlers = handlers,
                         .last_kind = STALL,
                         .longest = LONGEST,
                         .failure_is_final = *(bool *)is_final,
                         .name = server_name,
                         .stopping = &stopping,
                         .on_stop = say_last_word};
    ls_error why;
    if (ls_rpc_serve(&rpc, conn, &why) != LS_OK) ls_connection_hang_up(conn, &why, NEVER);
}

static struct {
    ls_endpoint *serving, *asking;
    ls_conn_threads threads;
    bool is_final;
} both;
static ls_rpc_client client;

static void start(bool failure_is_final)
{
    const ls_member server = member_at("127.0.0.1", 0), asker = member_at("127.0.0.1", 1);
    both.is_final = failure_is_final;
    stopping = false;
    client = (ls_rpc_client){0};
    OK(ls_endpoint_open(&server, NULL, NEVER, &both.serving, &err));
    OK(ls_endpoint_open(&asker, NULL, NEVER, &both.asking, &err));
    OK(ls_rpc_client_init(&client, SERVERS, LONGEST, &err));
    for (size_t i = 0; i < SERVERS; i++) {
        OK(ls_endpoint_dial(both.asking, &server, "test", &client.channels[i].conn, &err));
        OK(ls_conn_threads_accept(&both.threads, both.serving, "test", NEVER, serve, &both.is_final,
                                  &err));
    }
}

static void stop(void)
{
    ls_rpc_client_release(&client, NULL);
    ls_conn_threads_stop(&both.threads, NEVER, NULL);
    ls_endpoint_close(both.asking);
    ls_endpoint_close(both.serving);
}

static void send_request(size_t to, request_kind kind, size_t words)
{
    ls_writer *request = ls_rpc_begin(&client, to, kind);
    for (size_t i = 0; i < words; i++)
        ls_write_word(request, 20 + to);
    ls_rpc_send(&client, to);
}

/* Gives the one word of the results. */
static ls_status receive(size_t from, uint64_t *word)
{
    *word = ls_read_word(ls_rpc_receive(&client, from), UINT64_MAX);
    return ls_rpc_finish(&client, from, &err);
}

static uint64_t word;

TEST(requests_may_go_ahead_of_their_replies)
{
    start(false);
    for (size_t i = 0; i < 6; i++)
        send_request(i % SERVERS, DOUBLE, 1);
    for (size_t from = SERVERS; from-- > 0;) {
        OK(receive(from, &word));
        REQUIRE(word == 40 + 2 * from && client.channels[from].unanswered == 0);
    }
    /* An earlier failure is not passed over, and it stops all that follows. */
    send_request(0, FAIL_BY_NAME, 0);
    send_request(0, DOUBLE, 1);
    REFUSED(receive(0, &word), LS_CONFLICT, "is full");
    assert_string_equal(err.message, "/job:worker/task:0 is full");
    send_request(1, DOUBLE, 1);
    REFUSED(receive(1, &word), LS_CONFLICT, "is full");
    REQUIRE(word == 0 && client.channels[1].unanswered == 0);
    stop();
}

TEST(a_failure_keeps_its_fields_in_a_reply_and_in_a_goodbye)
{
    for (int is_final = 0; is_final < 2; is_final++) {
        start(is_final);
        send_request(0, FAIL_ON_A_FILE, 0);
        REFUSED(receive(0, &word), LS_BAD_DATA, "a; b.csv, line 12: too long");
        FIELD(LS_ERROR_FILE, "a; b.csv");
        FIELD(LS_ERROR_LINE, "12");
        FIELD(LS_ERROR_OPTION, "batch_size");
        FIELD(LS_ERROR_ADVICE, "raise --batch-size");
        if (!is_final) FIELD(LS_ERROR_PEER, server_name);
        assert_int_equal(ls_connection_check(client.channels->conn, NULL) != LS_OK, is_final);
        stop();
    }
}

TEST(what_is_malformed_is_refused_on_either_side)
{
    static const struct {
        request_kind kind;
        size_t words;
    } wrong[] = {{DOUBLE, 0}, {DOUBLE, 2}, {NOT_ALLOWED, 0}};
    start(false);
    for (size_t i = 0; i < LS_COUNT(wrong); i++) {
        send_request(0, wrong[i].kind, wrong[i].words);
        REFUSED(receive(0, &word), LS_IO_ERROR,
                "task:0: /job:worker/task:1 sent a malformed message");
        client.failure.status = LS_OK;
    }
    ls_write_word(ls_rpc_begin(&client, 0, DOUBLE), 1);
    REFUSED(ls_rpc_call_all(&client, &err), LS_IO_ERROR, "task:0 sent a malformed message");
    client.failure.status = LS_OK;
    ls_error_set(&client.too_long, LS_UNSUPPORTED, "that is too much");
    send_request(0, DOUBLE, LONGEST / sizeof word);
    REFUSED(receive(0, &word), LS_UNSUPPORTED, "that is too much");
    stop();
}

TEST(a_wait_ends_with_the_failure_of_another_server)
{
    start(true);
    send_request(0, STALL, 0);
    send_request(1, FAIL_BY_NAME, 0);
    REFUSED(receive(0, &word), LS_CONFLICT, "is full");
    stop();
}

TEST(either_side_can_be_stopped)
{
    start(false);
    stopping = true;
    AWAIT(ls_connection_check(client.channels[1].conn, NULL) != LS_OK);
    send_request(1, DOUBLE, 1);
    OK(receive(1, &word));
    assert_int_equal(word, LAST_WORD);
    stop();

    start(false);
    static const atomic_bool impatient = true;
    client.stopping = &impatient;
    send_request(0, STALL, 0);
    REFUSED(receive(0, &word), LS_INTERRUPTED, "the wait for /job:worker/task:0 was stopped");
    stop();
}

RUN_NETWORK_TESTS(CASE(requests_may_go_ahead_of_their_replies),
                  CASE(a_failure_keeps_its_fields_in_a_reply_and_in_a_goodbye),
                  CASE(what_is_malformed_is_refused_on_either_side),
                  CASE(a_wait_ends_with_the_failure_of_another_server),
                  CASE(either_side_can_be_stopped))
