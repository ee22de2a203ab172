#include "comm/collective/small_collectives.h"

#include <stdlib.h>

ls_status ls_team_tell(ls_team *team, json_t **tree, ls_error *err)
{
    if (!team) return LS_OK;
    ls_writer message = {0};
    if (ls_team_leads(team) && *tree) ls_write_json(&message, *tree);
    ls_status status =
        message.failed ? ls_fail_memory(err)
                       : ls_team_broadcast_buffer(team, 0, LS_LONGEST_TALK, &message.bytes, err);
    if (status == LS_OK && !ls_team_leads(team)) {
        ls_reader reader = ls_reader_of(&message.bytes);
        json_decref(*tree);
        *tree = reader.left > 0 ? ls_read_json(&reader) : NULL;
        status = ls_reader_finish(&reader, ls_team_name(team, 0), err);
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

ls_status ls_team_agree(ls_team *team, json_t *facts, ls_error *err)
{
    json_t *leaders = json_incref(facts);
    ls_status status = facts ? ls_team_tell(team, &leaders, err) : ls_fail_memory(err);
    const char *key = status == LS_OK ? first_difference(leaders, facts) : NULL;
    if (status == LS_OK && !key) key = first_difference(facts, leaders);
    if (key)
        status = ls_fail(
            err, LS_CONFLICT,
            "%s is %s on %s, and %s on %s; every task must run the same job on the same data", key,
            spell(json_object_get(facts, key)).text, ls_team_name(team, ls_team_rank(team)),
            spell(json_object_get(leaders, key)).text, ls_team_name(team, 0));
    json_decref(leaders);
    json_decref(facts);
    return status == LS_OK && team ? ls_team_barrier(team, err) : status;
}

ls_status ls_team_go_round(ls_team *team, ls_writer *own, size_t most, ls_round *round,
                           ls_error *err)
{
    const size_t count = team ? ls_team_size(team) : 1;
    *round = (ls_round){own->failed ? NULL : calloc(count, sizeof *round->parts), count};
    if (!round->parts) {
        ls_buffer_release(&own->bytes);
        return ls_fail_memory(err);
    }
    round->parts[team ? ls_team_rank(team) : 0] = own->bytes;
    *own = (ls_writer){0};
    return team ? ls_team_all_gather(team, most, round->parts, err) : LS_OK;
}

void ls_round_release(ls_round *round)
{
    for (size_t i = 0; round->parts && i < round->count; i++)
        ls_buffer_release(&round->parts[i]);
    free(round->parts);
    *round = (ls_round){0};
}
