/* An owner of slices refuses what is not valid, and is none the worse for it. */
#include "distribute/shards/service.h"
#include "graph/describe.h"
#include "graph/ops.h"
#include "support/minimize.h"
#include "support/testing.h"

enum { ROWS = 6 };

static ls_shard_service service;
static ls_writer request, reply;

static ls_status answer(size_t size)
{
    /* A copy of just that size lets the sanitizer see a read beyond it. */
    ls_buffer sent = {memcpy(scratch_memory(size, 1), request.bytes.data, size), size};
    OK(ls_rpc_answer(&service.rpc, &sent, &reply, &err));
    ls_reader reader = ls_reader_of(&reply.bytes);
    return ls_read_outcome(&reader, &err);
}

static void begin(const uint64_t *words, size_t count)
{
    ls_writer_clear(&request);
    ls_write_bytes(&request, words, count * sizeof *words);
}

#define BEGIN(...) \
    begin((uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__} / sizeof(uint64_t))

/* A table of ones in two slices, under SGD at a rate of 1. */
static ls_status add_table(int rows, size_t columns)
{
    ls_graph *graph = ls_graph_create(true);
    ls_tensor *table = ls_graph_variable(graph, "t", LS_VARIABLE_TABLE, (size_t)rows, columns,
                                         LS_INITIAL_FILLED, 1);
    ls_tensor *found = ls_graph_lookup(graph, table, ls_graph_ids(graph, 1));
    ls_graph_minimize(graph, &(ls_optimizer){LS_SGD, 1},
                      ls_graph_batch_mean(graph, ls_graph_sum_columns(graph, found)));
    OK(ls_graph_check(graph, &err));
    json_t *description = ls_graph_describe(graph),
           *list = json_pack("[[siibi]]", "t", rows, 2, 0, 0);
    BEGIN(LS_REQUEST_ADD);
    ls_write_json(&request, description);
    ls_write_json(&request, list);
    json_decref(description);
    json_decref(list);
    ls_graph_destroy(graph);
    return answer(request.bytes.size);
}

static void start(void)
{
    ls_slices_destroy(service.slices);
    ls_arena_release(&service.arena);
    OK(ls_slices_create("the server", 0, 1, &service.slices, &err));
    service = ls_shard_service_of(service.slices, LS_REQUEST_END);
    service.rpc.client = "the client";
    service.threads = 1;
    OK(add_table(ROWS, 1));
    BEGIN(LS_REQUEST_INITIALIZE, 0);
    OK(answer(request.bytes.size));
}

static float first_of(size_t slice)
{
    return *ls_slices_find(service.slices, 0)->slices[slice]->buffer.data;
}

/* A gradient of 1 for the first row of slice 0, and for this row of slice 1. */
static void write_push(uint64_t idempotency_key, int32_t row)
{
    BEGIN(LS_REQUEST_PUSH, idempotency_key, 0, 0, 0, 0);
    for (size_t slice = 0; slice < 2; slice++) {
        ls_write_bytes(&request, (uint64_t[]){0, slice}, 2 * sizeof(uint64_t));
        ls_write_bytes(&request, &(float){0}, sizeof(float));
        ls_write_word(&request, 1);
        ls_write_bytes(&request, &(int32_t){slice == 0 ? 0 : row}, sizeof row);
        ls_write_bytes(&request, &(float){1}, sizeof(float));
    }
}

TEST(a_push_with_any_fault_changes_nothing)
{
    enum { HEAD = 48, ENTRY = 36 };
    start();
    write_push(1, ROWS / 2);
    REFUSED(answer(request.bytes.size), LS_INVALID_ARGUMENT,
            "the client named row 3 in slice 1 of 't', which has 3 rows");
    write_push(1, -1);
    REFUSED(answer(request.bytes.size), LS_INVALID_ARGUMENT, "named row -1");
    write_push(1, 0);
    /* The connection gives only whole messages, so one that ends between entries is meant to. */
    for (size_t size = 0; size < request.bytes.size; size++)
        if (size != HEAD && size != HEAD + ENTRY)
            REFUSED(answer(size), LS_IO_ERROR, "the client sent a malformed message");
    REQUIRE(first_of(0) == 1 && first_of(1) == 1);
    OK(answer(request.bytes.size));
    REQUIRE(first_of(0) == 0 && first_of(1) == 0);
}

TEST(a_step_that_is_taken_twice_counts_once)
{
    static const struct {
        uint64_t idempotency_key;
        float then;
    } pushes[] = {{5, 0}, {5, 0}, {4, -1}, {5 + LS_MOST_LEAD, -2}, {5, -2}, {0, -3}, {0, -4}};
    start();
    for (size_t i = 0; i < LS_COUNT(pushes); i++) {
        write_push(pushes[i].idempotency_key, 0);
        OK(answer(request.bytes.size));
        REQUIRE(first_of(1) == pushes[i].then);
    }
}

TEST(other_mistakes_are_named)
{
    start();
    REFUSED(add_table(1 << 30, 1 << 16), LS_OUT_OF_MEMORY,
            "the share of the server will not fit: the weights and their optimizer state need "
            "262144.0 GiB");
    BEGIN(LS_REQUEST_GET, 1, 0, 0, 0, 1);
    REFUSED(answer(request.bytes.size), LS_INVALID_ARGUMENT,
            "the server: the client asked for slice 0 of variable 1, which is not here");
    BEGIN(LS_REQUEST_GET, 0, 1, 0, 2, 2);
    REFUSED(answer(request.bytes.size), LS_INVALID_ARGUMENT, "named row 3");
    service.rpc.last_kind = LS_REQUEST_ATTACH;
    BEGIN(LS_REQUEST_END, 0);
    REFUSED(answer(request.bytes.size), LS_IO_ERROR, "malformed");
    BEGIN(LS_REQUEST_GET, 0, 1, 0, 2, 1);
    OK(answer(request.bytes.size));
    REQUIRE(reply.bytes.size == sizeof(uint64_t) + sizeof(float) && !service.rpc.ended);
}

TEST(damaged_requests_get_an_answer)
{
    dice from = {4, 0};
    size_t refused = 0;
    start();
    ls_slices_publish(service.slices, true);
    for (int round = 0; round < 3000; round++) {
        write_push(0, 1);
        uint8_t *bytes = request.bytes.data;
        bytes[0] = (uint8_t)roll(&from, LS_REQUEST_END + 2);
        for (size_t hits = roll(&from, 3); hits > 0; hits--)
            bytes[roll(&from, request.bytes.size)] = (uint8_t)roll(&from, 256);
        refused +=
            answer(roll(&from, 2) ? request.bytes.size : roll(&from, request.bytes.size)) != LS_OK;
    }
    assert_in_range(refused, 2000, 2999);
}

RUN_TESTS(CASE(a_push_with_any_fault_changes_nothing), CASE(a_step_that_is_taken_twice_counts_once),
          CASE(other_mistakes_are_named), CASE(damaged_requests_get_an_answer))
