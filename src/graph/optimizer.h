/* Optimizers, as writes in the graph. docs/reference/optimizers.md has their formulas. */
#ifndef LS_GRAPH_OPTIMIZER_H
#define LS_GRAPH_OPTIMIZER_H

#include "graph/graph.h"

/* Each variant is a rule, with a loop of its own. AdamW is Adam with a weight decay. */
typedef enum ls_rule {
    LS_SGD,
    LS_MOMENTUM,
    LS_NESTEROV,
    LS_ADAGRAD,
    LS_ADAM,
    LS_AMSGRAD,
    LS_RMSPROP,
    LS_RMSPROP_MOMENTUM,
    LS_CENTERED_RMSPROP,
    LS_CENTERED_RMSPROP_MOMENTUM,
    LS_FTRL
} ls_rule;

enum { LS_RULE_COUNT = LS_FTRL + 1 };

typedef enum ls_decay { LS_NO_DECAY, LS_COSINE_DECAY, LS_EXPONENTIAL_DECAY } ls_decay;

/* How the learning rate follows the global step. The decay starts where the warm-up ends. */
typedef struct ls_schedule {
    ls_decay decay;
    uint64_t warmup_steps, decay_steps;
    double alpha, decay_rate;
    bool staircase;
    uint64_t start; /* the step from which it counts; until then the rate is whole */
} ls_schedule;

static inline bool ls_schedule_varies(ls_schedule schedule)
{
    return schedule.decay != LS_NO_DECAY || schedule.warmup_steps > 0;
}

/* The step from which the rate is 0, or UINT64_MAX. */
static inline uint64_t ls_schedule_end(ls_schedule schedule)
{
    if (schedule.decay != LS_COSINE_DECAY || schedule.alpha > 0) return UINT64_MAX;
    return schedule.start + schedule.warmup_steps + schedule.decay_steps;
}

typedef struct ls_optimizer {
    ls_rule rule;
    double learning_rate, weight_decay;
    double momentum, beta_1, beta_2, rho, epsilon, initial_accumulator;
    double learning_rate_power, beta, l2_shrinkage; /* FTRL's */
    double l1, l2;    /* FTRL's own terms, and for any other rule a penalty */
    double clip_norm; /* of all of a step's gradients together; 0 for none */
    ls_schedule schedule;
    bool every_row; /* as in TensorFlow, some rules move table rows that the batch does not use */
    bool stores_gradients; /* each dense one gets a tensor of its own, which stays in memory */
    bool averages;         /* keep a moving average of every variable but the large tables */
} ls_optimizer;

/* How many parts of a variable, after its value, a rule keeps. */
size_t ls_rule_state_count(ls_rule rule);

/* Whether some optimizer ends the name of a part in this. */
bool ls_is_optimizer_part(const char *suffix);

/* Updates `variable` by `gradient` at the end of each step. The optimizer is copied. If it clips,
 * `squared_norm` is that of all the gradients, and otherwise it is NULL. */
ls_tensor *ls_graph_apply(ls_graph *graph, const ls_optimizer *optimizer, ls_tensor *variable,
                          ls_tensor *gradient, ls_tensor *squared_norm);

/* The variables of a model's second fold lie in the scope "fold_2", and so on. */
#define LS_FOLD_SCOPE "fold_"

/* A variable's name without that scope. `fold` may be NULL, and counts from 0. */
const char *ls_name_within_fold(const char *name, size_t *fold);

/* Whether that starts with "linear/". */
bool ls_is_wide_variable(const char *name);

/* Applies the gradient of `loss` to every variable that has one, by `wide` for those. The two
 * optimizers must agree on clipping and on storing gradients. */
void ls_graph_minimize_towers(ls_graph *graph, const ls_optimizer *deep, const ls_optimizer *wide,
                              ls_tensor *loss);

#endif
