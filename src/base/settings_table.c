#include "base/settings_table.h"

#include "base/numbers.h"

#define INTEGER(low, high) .type = LS_SETTING_INTEGER, .least = (low), .most = (high)
#define REAL(low, high) .type = LS_SETTING_REAL, .least = (low), .most = (high)
#define FRACTION REAL(0, 1), .below_most = true
#define JOB .commands = "train", .defines_job = true

// clang-format off
const ls_setting ls_settings_table[] = {
    {"label", "data", "COLUMN", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "the column to predict"},
    {"weight", "data", "COLUMN", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "a column of row weights, for the loss and the metrics"},
    {"ignore", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "train inspect",
     .defines_job = true, .help = "columns to leave out"},
    {"categorical", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "train inspect",
     .defines_job = true, .help = "columns to read as categories, even if they hold numbers"},
    {"numeric", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "train inspect",
     .defines_job = true, .help = "columns that must hold numbers"},
    {"missing", "data", "TEXT", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "one more way in which the data spells a missing value"},
    {"keep", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "predict",
     .help = "columns to copy beside the predictions"},

    {"task", "model", "binary|multiclass|regression", .type = LS_SETTING_CHOICE, JOB,
     .help = "what to learn; chosen from the label if not given"},
    {"positive_class", "model", "NAME", .type = LS_SETTING_TEXT, JOB,
     .help = "the positive one of two classes; the later in sorted order if not given"},
    {"hidden_units", "model", "N,N", "256,256", .type = LS_SETTING_INTEGER_LIST, .least = 1,
     .most = 1 << 20, JOB, .help = "the width of each hidden layer"},
    {"activation", "model", "relu|gelu|tanh|sigmoid", "relu", .type = LS_SETTING_CHOICE, JOB,
     .help = "the function after each hidden layer"},
    {"dropout", "model", "RATE", "0.1", "0", FRACTION, JOB,
     .help = "the share of hidden units dropped in training"},
    {"batch_norm", "model", NULL, "false", .type = LS_SETTING_FLAG, JOB,
     .help = "normalise each hidden layer over the global batch"},
    {"embedding_dim", "model", "N", INTEGER(1, 4096), JOB,
     .help = "the width of every embedding; chosen from each vocabulary if not given"},
    {"numeric_encoding", "model", "auto|standard|raw", "auto", "raw", .type = LS_SETTING_CHOICE,
     JOB, .help = "how numbers enter the model"},
    {"dnn_columns", "model", "JSON", .type = LS_SETTING_JSON, JOB,
     .help = "a list of feature columns, to use in place of the inferred ones"},
    {"compat", "model", "tensorflow", .type = LS_SETTING_CHOICE, JOB,
     .help = "take TensorFlow's defaults and formulas"},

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

    {"model_dir", "run", "DIR", .type = LS_SETTING_PATH, .commands = "train",
     .help = "where checkpoints go; a run that is already there is resumed"},
    {"batch_size", "run", "ROWS", "256", INTEGER(1, 1 << 24), JOB, .help = "the global batch"},
    {"epochs", "run", "N", INTEGER(1, 1e9), .commands = "train",
     .help = "passes over the data, in total"},
    {"steps", "run", "N", INTEGER(1, 1e15), .commands = "train", .help = "batches, in total"},
    {"validation", "run", "FRACTION", FRACTION, JOB,
     .help = "the share of rows held out to stop early and pick the best weights"},
    {"patience", "run", "EPOCHS", INTEGER(1, 1e9), .commands = "train",
     .help = "stop after so many epochs without gain on the validation rows; 10 if not given"},
    {"seed", "run", "N", "0", INTEGER(0, 0x1p53 - 1), JOB,
     .help = "decides initial weights, dropout, row order and the validation split"},
    {"shuffle", "run", NULL, "true", .type = LS_SETTING_FLAG, JOB,
     .help = "take the rows in a new order each epoch"},
    {"checkpoint_steps", "run", "N", INTEGER(1, 1e15), .commands = "train",
     .help = "also save at every multiple of this step"},
    {"checkpoint_seconds", "run", "SECONDS", "60", "600", REAL(0, 1e9), .commands = "train",
     .help = "save at least this often"},
    {"keep_checkpoints", "run", "N", "3", "5", INTEGER(1, 1e9), .commands = "train",
     .help = "how many recent checkpoints to keep, beside the best"},
    {"seconds", "run", "SECONDS", "3", REAL(0, 86400), .commands = "bench",
     .help = "how long to measure"},

    {"threads", "placement", "N", INTEGER(1, 4096), .commands = "train evaluate predict bench",
     .help = "cores to use; all that this process may use if not given"},
};
// clang-format on

const size_t ls_settings_count = LS_COUNT(ls_settings_table);
