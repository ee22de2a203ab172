#include "model/head.h"
#include "support/testing.h"

static ls_status parse(const char *task, const char *change)
{
    json_t *head = json_pack("{ss ss sb s[ss]}", "task", task, "label", "y", "numeric_label", false,
                             "classes", "a", "b");
    REQUIRE(json_object_update_new(head, json_loads(change, 0, NULL)) == 0);
    json_t *list = json_pack("[o]", head);
    ls_heads heads;
    const ls_status status = ls_heads_parse(list, &heads, &err);
    ls_heads_release(&heads);
    json_decref(list);
    return status;
}

TEST(a_stored_head_must_be_one_that_training_could_make)
{
    static const char *const changes[] = {
        "{\"numeric_label\": true}", "{\"deviation\": 0.0}",
        "{\"thresholds\": [\"x\"]}", "{\"classes\": [\"a\", \"b\", \"a\"]}",
        "{\"label_dimension\": 2}",  "{\"separator\": \"\"}"};
    OK(parse("multilabel", "{}"));
    for (size_t i = 0; i < LS_COUNT(changes); i++)
        REFUSED(parse("multilabel", changes[i]), LS_DAMAGED, "not valid");
    REFUSED(parse("multiclass", "{}"), LS_DAMAGED, "not valid");
    REFUSED(parse("poisson", "{}"), LS_DAMAGED, "not valid");
}

RUN_TESTS(CASE(a_stored_head_must_be_one_that_training_could_make))
