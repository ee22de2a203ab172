#include "settings/table/groups.h"

#define OPTIMIZERS "sgd|momentum|adagrad|adam|adamw|rmsprop|ftrl"

/* Most of these are read by only some optimizers or schedules, and a job may not hold them
 * otherwise. Their defaults are therefore in job/optimizer_tower.c. */
// clang-format off
static const ls_setting list[] = {
    {"optimizer", "optimizer", OPTIMIZERS, .type = LS_SETTING_CHOICE, JOB,
     .help = "the update rule; adamw for a DNN and ftrl for a linear model if not given"},
    {"learning_rate", "optimizer", "RATE", REAL(0, 1e30), JOB,
     .help = "the step size; chosen for the optimizer if not given"},
    {"weight_decay", "optimizer", "RATE", REAL(0, 1e30), JOB,
     .help = "decoupled weight decay; 0.004 for adamw and otherwise 0 if not given"},
    {"l1", "optimizer", "X", REAL(0, 1e30), JOB, .help = "the strength of L1 regularization"},
    {"l2", "optimizer", "X", REAL(0, 1e30), JOB, .help = "the strength of L2 regularization"},
    {"clip_norm", "optimizer", "X", REAL(1e-30, 1e30), JOB,
     .help = "scale each step's gradients down to this global norm"},
    {"average_weights", "optimizer", NULL, "true", "false", .type = LS_SETTING_FLAG, JOB,
     .help = "predict with a moving average of the weights"},

    {"momentum", "optimizer", "RATE", FRACTION, JOB,
     .help = "the share of its velocity that is kept; 0.9 for momentum and 0 for rmsprop if not "
             "given"},
    {"nesterov", "optimizer", .type = LS_SETTING_FLAG, JOB,
     .help = "use Nesterov's form of the momentum optimizer"},
    {"beta_1", "optimizer", "RATE", FRACTION, JOB,
     .help = "decay of Adam's first moment; 0.9 if not given"},
    {"beta_2", "optimizer", "RATE", FRACTION, JOB,
     .help = "decay of Adam's second moment; 0.999 if not given"},
    {"amsgrad", "optimizer", .type = LS_SETTING_FLAG, JOB,
     .help = "let Adam divide by the largest second moment so far"},
    {"rho", "optimizer", "RATE", FRACTION, JOB,
     .help = "decay of RMSprop's mean square; 0.9 if not given"},
    {"centered", "optimizer", .type = LS_SETTING_FLAG, JOB,
     .help = "let RMSprop use the gradient's variance"},
    {"epsilon", "optimizer", "X", REAL(0, 1e30), JOB,
     .help = "added to the divisor in Adagrad, Adam and RMSprop; 1e-7 if not given"},
    {"initial_accumulator_value", "optimizer", "X", REAL(0, 1e30), JOB,
     .help = "where the sums of squares of Adagrad and FTRL start; 0.1 if not given"},
    {"learning_rate_power", "optimizer", "X", REAL(-1, 0), JOB,
     .help = "how FTRL's rate follows its sum of squares; -0.5 if not given"},
    {"beta", "optimizer", "X", REAL(0, 1e30), JOB, .help = "added to the divisor of FTRL's rate"},
    {"l2_shrinkage_regularization_strength", "optimizer", "X", REAL(0, 1e30), JOB,
     .help = "an L2 penalty that FTRL adds to the gradient"},

    {"schedule", "optimizer", "constant|cosine|exponential", .type = LS_SETTING_CHOICE, JOB,
     .help = "how the learning rate falls; constant if not given"},
    {"warmup_steps", "optimizer", "N", INTEGER(0, 1e15), JOB,
     .help = "first raise the learning rate evenly over this many steps"},
    {"schedule_start", "optimizer", "STEP", INTEGER(0, 1e15), JOB,
     .help = "where the warm-up and schedule count from; the run's first step if not given"},
    {"decay_steps", "optimizer", "N", INTEGER(1, 1e15), JOB,
     .help = "the length of the schedule after its warm-up; the rest of the run if not given"},
    {"alpha", "optimizer", "RATE", REAL(0, 1), JOB,
     .help = "the share of the rate at which a cosine schedule ends; 0 if not given"},
    {"decay_rate", "optimizer", "RATE", REAL(1e-30, 1), JOB,
     .help = "what an exponential schedule multiplies by in each --decay-steps; 0.1 if not given"},
    {"staircase", "optimizer", .type = LS_SETTING_FLAG, JOB,
     .help = "let an exponential schedule fall only after each whole --decay-steps"},

    {"linear_optimizer", "optimizer", OPTIMIZERS, .type = LS_SETTING_CHOICE, JOB,
     .help = "the update rule of the linear model, or the wide tower; ftrl if not given"},
    {"linear_learning_rate", "optimizer", "RATE", REAL(0, 1e30), JOB,
     .help = "its step size; chosen for that optimizer if not given"},
    {"linear_optimizer_settings", "optimizer", "JSON", .type = LS_SETTING_JSON_OBJECT, JOB,
     .help = "its other settings, by their names here, such as {\"l1\": 0.5, \"l2\": 1}"},
};
// clang-format on

const ls_setting_group ls_optimizer_settings = {list, LS_COUNT(list)};
