/* Optimizers, as writes in the graph. docs/training.md has their formulas. */
#ifndef LS_GRAPH_OPTIMIZER_H
#define LS_GRAPH_OPTIMIZER_H

#include "graph/graph.h"

/* AdamW is Adam with a weight decay. */
typedef enum ls_rule { LS_SGD, LS_MOMENTUM, LS_ADAGRAD, LS_ADAM } ls_rule;

typedef struct ls_optimizer {
    ls_rule rule;
    double learning_rate, weight_decay;
    double momentum, beta_1, beta_2, epsilon, initial_accumulator;
    bool every_row; /* Adam and weight decay also move table rows that the batch does not use */
    bool stores_gradients; /* each dense one gets a tensor of its own, which stays in memory */
    bool averages;         /* keep a moving average of every variable but the large tables */
} ls_optimizer;

/* How many parts of a variable, after its value, a rule keeps. */
size_t ls_rule_state_count(ls_rule rule);

/* Whether some optimizer ends the name of a part in this. */
bool ls_is_optimizer_part(const char *suffix);

/* Updates `variable` by `gradient` at the end of each step. The optimizer is copied. */
ls_tensor *ls_graph_apply(ls_graph *graph, const ls_optimizer *optimizer, ls_tensor *variable,
                          ls_tensor *gradient);

/* Applies the gradient of `loss` to every variable that has one. */
void ls_graph_minimize(ls_graph *graph, const ls_optimizer *optimizer, ls_tensor *loss);

#endif
