/* Whatever arrives from another task is checked: graphs, tables and table gradients. */
#include "base/os/thread.h"
#include "comm/collective/sparse_exchange.h"
#include "data/load/data.h"
#include "data/table/pack.h"
#include "graph/describe.h"
#include "support/random_model.h"
#include "support/sample.h"

/* Runs a step on zeros, so that a sanitizer sees any shape that was wrongly let through. */
static void step_on_zeros(ls_graph *graph)
{
    rig on = rig_create(1, 3);
    ls_graph_destroy(on.graph);
    on.graph = graph;
    for (size_t n = 0; n < ls_graph_size(graph); n++) {
        const ls_tensor *tensor = ls_graph_tensor(graph, n);
        if ((tensor->op == LS_OP_INPUT || tensor->op == LS_OP_IDS) && tensor->index < MOST_FEEDS)
            on.feeds[tensor->index] = (ls_feed){scratch_memory(tensor->columns, 4), 0, 0};
    }
    ls_weights *weights = rig_weights(&on);
    rig_step(&on, (ls_program){.weights = weights}, ls_kernels_usable(0), 0, NULL);
    ls_weights_destroy(weights);
}

TEST(a_graph_with_a_changed_number_is_refused_or_runs)
{
    size_t refused = 0, run = 0;
    for (uint64_t seed = 0; seed < 600; seed++) {
        rig on = rig_create(seed / 20, 3);
        ls_tensor *outputs[RANDOM_MODEL_OUTPUTS];
        build_random_model(&on, outputs);
        json_t *description = ls_graph_describe(on.graph);
        dice from = {seed, 0};
        change_a_tensor(description, &from);
        ls_graph *graph = NULL;
        const bool sound = ls_graph_parse(description, &graph, &err) == LS_OK;
        if (sound) step_on_zeros(graph);
        run += sound;
        refused += !sound;
        ls_graph_destroy(graph);
        json_decref(description);
        ls_graph_destroy(on.graph);
        (void)remove_scratch(NULL);
    }
    assert_true(refused > 200 && run > 50);
}

static bool unpacks(const ls_buffer *message)
{
    ls_table table = {0};
    ls_reader reader = ls_reader_of(message);
    REQUIRE(ls_table_unpack(&reader, &table));
    const bool sound = ls_reader_finish(&reader, "a peer", &err) == LS_OK;
    for (size_t i = 0; sound && i < ls_table_column_count(&table); i++) {
        const ls_column *column = ls_table_column_at(&table, i);
        for (size_t cell = 0; column->type == LS_CELL_WORD && cell < table.rows * column->width;
             cell++)
            REQUIRE((size_t)ls_word_at(column, cell) + 1 <= ls_dictionary_size(&column->words));
    }
    ls_table_release(&table);
    return sound;
}

TEST(a_table_that_is_cut_or_changed_is_refused_or_whole)
{
    ls_data *data = sample_rows(0, 9);
    ls_writer message = {0};
    ls_table_pack(&data->memory, &message);
    assert_true(unpacks(&message.bytes));
    uint8_t *bytes = message.bytes.data;
    size_t refused = 0;
    for (size_t at = 0; at < message.bytes.size; at++) {
        assert_false(unpacks(&(ls_buffer){bytes, at, at}));
        bytes[at] ^= 0x84;
        refused += !unpacks(&message.bytes);
        bytes[at] ^= 0x84;
    }
    assert_true(refused > message.bytes.size / 2);
    ls_buffer_release(&message.bytes);
    ls_data_destroy(data);
}

typedef struct forgery {
    uint32_t words[16];
    size_t count;
    ls_comm *comm;
} forgery;

/* Two grains of one row each, and a table of 5 rows of width 1, so 24 bytes at most. */
static void *send_forgery(void *context)
{
    const forgery *self = context;
    ls_buffer parts[2] = {{0}};
    if (ls_buffer_append(&parts[1], self->words, self->count * 4))
        (void)ls_comm_all_gather(self->comm, 24, parts, NULL);
    ls_buffer_release(&parts[0]);
    ls_buffer_release(&parts[1]);
    ls_comm_leave(self->comm, NULL);
    return NULL;
}

TEST(table_gradients_are_checked_for_every_length_and_id)
{
    /* The table, the block, the count, a spare word, the id and its sum. */
    forgery cases[] = {{{0, 0, 1, 0, 4, 0}, 6}, {{1, 0, 1, 0, 4, 0}, 6},
                       {{0, 1, 1, 0, 4, 0}, 6}, {{0, 0, 2, 0, 4, 0}, 6},
                       {{0, 0, 1, 0, 5, 0}, 6}, {{0, 0, 1, 0, UINT32_MAX, 0}, 6},
                       {{0, 0, 1, 0, 4}, 5},    {{0, 0}, 2}};
    for (size_t i = 0; i < LS_COUNT(cases); i++) {
        ls_comm *comms[2];
        ls_sparse_exchange *exchange = NULL;
        pthread_t thread;
        OK(ls_comm_create_local(2, 600, comms, &err));
        cases[i].comm = comms[1];
        OK(ls_thread_start(&thread, send_forgery, &cases[i], &err));
        OK(ls_sparse_exchange_create(comms[0], &(ls_sparse_table){5, 1, 1}, 1,
                                     (ls_range[]){{0, 1}, {1, 1}}, 1, &exchange, &err));
        const ls_status status = ls_sparse_exchange_run(exchange, &err);
        if (i == 0)
            assert_true(status == LS_OK && ls_sparse_first(exchange, 0, 1)->ids[0] == 4);
        else
            REFUSED(status, LS_IO_ERROR, "rank 1 sent a malformed message");
        ls_sparse_exchange_destroy(exchange);
        ls_comm_leave(comms[0], NULL);
        REQUIRE(pthread_join(thread, NULL) == 0);
    }
}

RUN_TESTS(CASE(a_graph_with_a_changed_number_is_refused_or_runs),
          CASE(a_table_that_is_cut_or_changed_is_refused_or_whole),
          CASE(table_gradients_are_checked_for_every_length_and_id))
