#include "comm/collective/small_collectives.h"

#include <stdio.h>
#include <stdlib.h>

ls_status ls_comm_broadcast_json(ls_comm *comm, json_t **tree, ls_error *err)
{
    if (!comm) return LS_OK;
    ls_writer message = {0};
    if (ls_comm_is_leader(comm) && *tree) ls_write_json(&message, *tree);
    ls_status status =
        message.failed
            ? ls_fail_memory(err)
            : ls_comm_broadcast_buffer(comm, 0, LS_LONGEST_CONTROL_MESSAGE, &message.bytes, err);
    if (status == LS_OK && !ls_comm_is_leader(comm)) {
        ls_reader reader = ls_reader_of(&message.bytes);
        json_decref(*tree);
        *tree = reader.left > 0 ? ls_read_json(&reader) : NULL;
        status = ls_reader_finish(&reader, ls_comm_name(comm, 0), err);
    }
    ls_buffer_release(&message.bytes);
    return status;
}

typedef struct value_text {
    char text[160];
} value_text;

static value_text spell(const json_t *value)
{
    value_text spelled = {"absent"};
    if (json_is_real(value))
        ls_format_number(json_real_value(value), spelled.text);
    else if (value)
        (void)ls_report_json(ls_report_view(value), spelled.text, sizeof spelled.text);
    return spelled;
}

static const char *first_difference(json_t *some, const json_t *others)
{
    for (void *each = json_object_iter(some); each; each = json_object_iter_next(some, each))
        if (!json_equal(json_object_iter_value(each),
                        json_object_get(others, json_object_iter_key(each))))
            return json_object_iter_key(each);
    return NULL;
}

/* Starts the message with the key, and marks an option that comes before any quoted name. */
static ls_status name_fact(const char *key, ls_error *err)
{
    char option[64] = "";
    const size_t start = strcspn(key, "-'");
    if (sscanf(key + start, "--%63[a-z0-9-]", option) != 1)
        return ls_fail(err, LS_CONFLICT, "%s", key);
    ls_error_set(err, LS_CONFLICT, "%.*s", (int)start, key);
    ls_error_append(err, "--%s", option);
    ls_error_append(err, "%s", key + start + strlen("--") + strlen(option));
    return LS_CONFLICT;
}

ls_status ls_comm_agree(ls_comm *comm, json_t *facts, ls_error *err)
{
    json_t *leaders = json_incref(facts);
    ls_status status = facts ? ls_comm_broadcast_json(comm, &leaders, err) : ls_fail_memory(err);
    const char *key = status == LS_OK ? first_difference(leaders, facts) : NULL;
    if (status == LS_OK && !key) key = first_difference(facts, leaders);
    if (key) {
        status = name_fact(key, err);
        ls_error_append(err,
                        " is %s on {peer:%s}, and %s on {peer:%s}; every task must run the same "
                        "job on the same data",
                        spell(json_object_get(facts, key)).text,
                        ls_comm_name(comm, ls_comm_rank(comm)),
                        spell(json_object_get(leaders, key)).text, ls_comm_name(comm, 0));
    }
    json_decref(leaders);
    json_decref(facts);
    return status == LS_OK && comm ? ls_comm_barrier(comm, err) : status;
}

ls_status ls_comm_all_gather_bytes(ls_comm *comm, ls_writer *own, size_t most,
                                   ls_rank_messages *received, ls_error *err)
{
    const size_t count = comm ? ls_comm_size(comm) : 1;
    *received =
        (ls_rank_messages){own->failed ? NULL : calloc(count, sizeof *received->by_rank), count};
    if (!received->by_rank) {
        ls_buffer_release(&own->bytes);
        return ls_fail_memory(err);
    }
    received->by_rank[comm ? ls_comm_rank(comm) : 0] = own->bytes;
    *own = (ls_writer){0};
    return comm ? ls_comm_all_gather(comm, most, received->by_rank, err) : LS_OK;
}

void ls_rank_messages_release(ls_rank_messages *received)
{
    for (size_t i = 0; received->by_rank && i < received->count; i++)
        ls_buffer_release(&received->by_rank[i]);
    free(received->by_rank);
    *received = (ls_rank_messages){0};
}
