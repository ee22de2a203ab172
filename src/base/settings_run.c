#include "base/settings_groups.h"

// clang-format off
static const ls_setting list[] = {
    {"model_dir", "run", "DIR", .type = LS_SETTING_PATH, .commands = "train",
     .help = "where checkpoints go; a run that is already there is resumed"},
    {"continue_from", "run", "MODEL", .type = LS_SETTING_PATH, .commands = "train",
     .help = "go on training this model on new rows, with its optimizer state, columns and settings"},
    {"warm_start", "run", "MODEL", .type = LS_SETTING_PATH, .commands = "train",
     .help = "start from this model's weights, matching words and classes by name"},
    {"batch_size", "run", "ROWS", "256", INTEGER(1, 1 << 24), JOB, .help = "the global batch"},
    {"epochs", "run", "N", INTEGER(1, 1e9), SHARED, .commands = "train",
     .help = "passes over the data, in total"},
    {"steps", "run", "N", INTEGER(1, 1e15), SHARED, .commands = "train", .help = "batches, in total"},
    {"validation", "run", "FRACTION", FRACTION, JOB,
     .help = "the share of rows held out to stop early and pick the best weights"},
    {"patience", "run", "EPOCHS", INTEGER(1, 1e9), SHARED, .commands = "train",
     .help = "stop after so many epochs without gain on the validation rows; 10 if not given"},
    {"seed", "run", "N", "0", INTEGER(0, 0x1p53 - 1), JOB,
     .help = "decides initial weights, dropout, row order and the validation split"},
    {"shuffle", "run", NULL, "true", .type = LS_SETTING_FLAG, JOB,
     .help = "take the rows in a new order each epoch"},
    {"checkpoint_steps", "run", "N", INTEGER(1, 1e15), SHARED, .commands = "train",
     .help = "also save at every multiple of this step"},
    {"checkpoint_seconds", "run", "SECONDS", "60", "600", REAL(0, 1e9), .commands = "train",
     .help = "save at least this often"},
    {"keep_checkpoints", "run", "N", "3", "5", INTEGER(1, 1e9), .commands = "train",
     .help = "how many recent checkpoints to keep, beside the best"},
    {"eval_every", "run", "STEPS", INTEGER(1, 1e15), SHARED, .commands = "train",
     .help = "also score the --eval data at every multiple of this step"},
    {"eval_batch_size", "run", "ROWS", INTEGER(1, 1 << 24), SHARED, .commands = "",
     .help = "the global batch that an input_fn gives for scoring; batch_size if not given"},
    {"eval_steps", "run", "N", INTEGER(1, 1e15), SHARED, .commands = "",
     .help = "the most batches to take from an input_fn for scoring"},
    {"seconds", "run", "SECONDS", "3", REAL(0, 86400), .commands = "bench",
     .help = "how long to measure"},
};
// clang-format on

const ls_setting_group ls_run_settings = {list, LS_COUNT(list)};
