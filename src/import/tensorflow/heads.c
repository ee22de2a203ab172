/* Reads a canned estimator's heads, from the names and ops of their predictions and losses. */
#include "import/tensorflow/graph.h"

#define PREDICTIONS "/predictions/"

enum { MOST_HEADS = 256 };

typedef struct head {
    const ls_tf_node *slice; /* of the logits, if there are several heads */
    const char *scope;       /* with its last slash; NULL if the head predicts its logits */
    const char *task;
    json_t *classes;
} head;

typedef struct head_list {
    head list[MOST_HEADS];
    size_t count;
} head_list;

static const char *task_of(ls_tf_tensor prediction, const char *name)
{
    if (strcmp(name, "logistic") == 0) return "binary";
    if (ls_tf_is(prediction, "Softmax")) return "multiclass";
    if (ls_tf_is(prediction, "Exp")) return "poisson";
    if (!ls_tf_is(prediction, "Sigmoid")) return NULL;
    return strcmp(name, "probabilities") == 0 ? "multilabel" : "logistic";
}

static void add_prediction(ls_tf_reader *in, head_list *heads, ls_tf_tensor prediction)
{
    const char *name = prediction.node->name, *mark = strstr(name, PREDICTIONS);
    const ls_tf_tensor logits = ls_tf_before(ls_tf_input(prediction, 0), "Identity");
    if (!mark || !*logits.node->op || strstr(logits.node->name, PREDICTIONS) ||
        ls_tf_is(prediction, "Identity"))
        return;
    /* A feature of that name has a scope in the model, where early releases also put the head. */
    if (ls_tf_in_model(prediction) && !strstr(name, "/head/")) return;
    for (head *each = heads->list; each < heads->list + heads->count; each++) {
        if (each->task || (each->slice && each->slice != logits.node)) continue;
        each->scope = ls_tf_format(in, "%.*s/", (int)(mark - name), name);
        each->task = task_of(prediction, mark + strlen(PREDICTIONS));
    }
}

/* A head has no other constant of several strings. */
static void add_classes(head_list *heads, ls_tf_tensor constant)
{
    if (!ls_tf_is(constant, "Const") || ls_tf_attribute(constant.node, "dtype") != LS_TF_STRING)
        return;
    for (head *each = heads->list; each < heads->list + heads->count; each++) {
        if (each->classes || !each->scope ||
            strncmp(constant.node->name, each->scope, strlen(each->scope)) != 0)
            continue;
        json_t *words = ls_tf_constant(constant);
        if (json_array_size(words) > 1) each->classes = json_incref(words);
        json_decref(words);
    }
}

static json_t *describe(ls_tf_reader *in, const head *found)
{
    json_t *facts = json_object();
    if (found->task || !found->scope)
        ls_tf_put(in, facts, "task", json_string(found->task ? found->task : "regression"));
    if (found->classes) ls_tf_put(in, facts, "label_vocabulary", found->classes);
    if (!found->slice) return facts;
    const char *scope = found->scope ? ls_tf_cut(in, found->scope, "/") : "",
               *name = strrchr(scope, '/');
    if (name) ls_tf_put(in, facts, "name", json_string(name + 1));
    const size_t logits = ls_tf_row_width((ls_tf_tensor){.node = found->slice});
    if (logits > 0) ls_tf_put(in, facts, "logits", ls_json_count(logits));
    return facts;
}

static void read_loss(ls_tf_reader *in, const char *name, json_t *facts)
{
    if (ls_ends_with(name, "/weights/ExpandDims")) ls_tf_put(in, facts, "weighted", json_true());
    if (ls_ends_with(name, "/weighted_loss/Sum") && !json_object_get(facts, "loss_reduction"))
        ls_tf_put(in, facts, "loss_reduction", json_string("sum"));
    if (ls_ends_with(name, "/weighted_loss/value"))
        ls_tf_put(in, facts, "loss_reduction", json_string("sum_over_batch_size"));
}

void ls_tf_read_heads(ls_tf_reader *in, json_t *facts)
{
    const ls_tf_node *nodes = in->model->graph.nodes, *end = nodes + in->model->graph.count;
    head_list heads = {0};
    for (const ls_tf_node *node = nodes; node < end; node++) {
        /* Under a strategy, the other replicas repeat the first. */
        if (strncmp(node->name, "replica_", strlen("replica_")) == 0) continue;
        read_loss(in, node->name, facts);
        if (strcmp(node->op, "Slice") != 0 || !strstr(node->name, "/split_logits/Slice")) continue;
        if (heads.count == MOST_HEADS) return;
        heads.list[heads.count++].slice = node;
    }
    heads.count = ls_max(heads.count, 1);
    for (const ls_tf_node *node = nodes; node < end; node++)
        add_prediction(in, &heads, (ls_tf_tensor){.node = node});
    for (const ls_tf_node *node = nodes; node < end; node++)
        add_classes(&heads, (ls_tf_tensor){.node = node});
    json_t *list = json_array();
    for (size_t i = 0; i < heads.count; i++)
        ls_tf_push(in, list, describe(in, &heads.list[i]));
    ls_tf_put(in, facts, "heads", list);
}
