#include "base/settings_groups.h"

// clang-format off
static const ls_setting list[] = {
    {"optimizer", "optimizer", "sgd|momentum|adagrad|adam|adamw", "adamw", "adagrad",
     .type = LS_SETTING_CHOICE, JOB, .help = "the update rule"},
    {"learning_rate", "optimizer", "RATE", REAL(0, 1e30), JOB,
     .help = "the step size; chosen for the optimizer if not given"},
    {"weight_decay", "optimizer", "RATE", REAL(0, 1e30), JOB,
     .help = "decoupled weight decay; 0.004 for adamw and otherwise 0 if not given"},
    {"momentum", "optimizer", "RATE", "0.9", FRACTION, JOB,
     .help = "the share of its velocity that the momentum optimizer keeps"},
    {"beta_1", "optimizer", "RATE", "0.9", FRACTION, JOB, .help = "decay of Adam's first moment"},
    {"beta_2", "optimizer", "RATE", "0.999", FRACTION, JOB,
     .help = "decay of Adam's second moment"},
    {"epsilon", "optimizer", "X", "1e-7", REAL(1e-30, 1e30), JOB,
     .help = "added to the divisor in Adagrad and Adam"},
    {"initial_accumulator_value", "optimizer", "X", "0.1", REAL(0, 1e30), JOB,
     .help = "where Adagrad's sums of squares start"},
    {"average_weights", "optimizer", NULL, "true", "false", .type = LS_SETTING_FLAG, JOB,
     .help = "predict with a moving average of the weights"},
};
// clang-format on

const ls_setting_group ls_optimizer_settings = {list, LS_COUNT(list)};
