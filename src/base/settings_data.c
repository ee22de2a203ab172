#include "base/settings_groups.h"

#define READING SHARED, .commands = "train evaluate predict inspect"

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
    {"text", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "train inspect",
     .defines_job = true, .help = "columns of free text, whose words are the inputs"},
    {"missing", "data", "TEXT", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "one more way in which the data spells a missing value"},
    {"inputs", "data", "JSON", .type = LS_SETTING_JSON_OBJECT, .commands = "train inspect",
     .defines_job = true, .help = "each column's type: float, int64 or string, or one with _list"},
    {"list_separator", "data", "TEXT", .type = LS_SETTING_TEXT, .commands = "train inspect",
     .defines_job = true, .help = "split text cells into lists at this; declared lists use | if it is not given"},
    {"on_bad_row", "data", "error|skip", "error", .type = LS_SETTING_CHOICE, SHARED,
     .commands = "train evaluate inspect",
     .help = "whether a row that cannot be read ends the run, or is counted and left out"},
    {"importance", "data", NULL, "false", .type = LS_SETTING_FLAG, SHARED, .commands = "evaluate",
     .help = "rank the columns by how much the loss grows when each is shuffled"},
    {"keep", "data", "A,B", .type = LS_SETTING_TEXT_LIST, .commands = "predict",
     .help = "columns to copy beside the predictions"},
    {"header", "data", NULL, .type = LS_SETTING_FLAG, READING,
     .help = "the first line names the columns; with --no-header they are c0, c1 and so on"},
    {"names", "data", "A,B", .type = LS_SETTING_TEXT_LIST, READING, .defines_job = true,
     .help = "the columns of files without a header; with --header, in place of its names"},
    {"delimiter", "data", "CHARACTER", .type = LS_SETTING_TEXT, READING,
     .help = "what divides the cells: one character, tab or space; found out if not given"},
    {"encoding", "data", "NAME", .type = LS_SETTING_TEXT, READING,
     .help = "such as utf-8, windows-1251 or shift_jis; found out if not given"},
    {"decimal", "data", "point|comma", .type = LS_SETTING_CHOICE, READING,
     .help = "the decimal mark where a column leaves it open, as 1,234 and 1.234 do"},
    {"skip_lines", "data", "N", INTEGER(0, 1e15), READING,
     .help = "lines above the header or first row of each file; found out if not given"},
    {"memory", "data", "SIZE", .type = LS_SETTING_SIZE, .commands = "train evaluate predict inspect",
     .help = "the most for rows and their statistics, such as 512M; half the machine's if not given"},
    {"cache_dir", "data", "DIR", .type = LS_SETTING_PATH, .commands = "train evaluate predict inspect",
     .help = "keep parsed rows here; without it, only those beyond --memory go to ~/.cache/lockstep/rows"},
};
// clang-format on

const ls_setting_group ls_data_settings = {list, LS_COUNT(list)};
