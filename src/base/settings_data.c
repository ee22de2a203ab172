#include "base/settings_groups.h"

// clang-format off
static const ls_setting list[] = {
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
    {"inputs", "data", "JSON", .type = LS_SETTING_JSON_OBJECT, .commands = "train inspect",
     .defines_job = true, .help = "each column's type: float, int64 or string, or one with _list"},
    {"list_separator", "data", "TEXT", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "what divides the items of a list in a cell; | if not given"},
    {"importance", "data", NULL, "false", .type = LS_SETTING_FLAG, SHARED, .commands = "evaluate",
     .help = "rank the columns by how much the loss grows when each is shuffled"},
    {"keep", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "predict",
     .help = "columns to copy beside the predictions"},
};
// clang-format on

const ls_setting_group ls_data_settings = {list, LS_COUNT(list)};
