/* The one table of settings. Setters, job files, help, the job's fields, checkpoints and the check
 * on resuming all walk it. */
#ifndef LS_JOB_TABLE_H
#define LS_JOB_TABLE_H

#include <stdbool.h>
#include <stddef.h>

typedef enum ls_setting_type {
    LS_SETTING_FLAG,
    LS_SETTING_INTEGER,
    LS_SETTING_REAL,
    LS_SETTING_SIZE, /* bytes, as a whole number, which text may give in K, M, G or T */
    LS_SETTING_TEXT,
    LS_SETTING_PATH,   /* any bytes, as file names need not be UTF-8 */
    LS_SETTING_CHOICE, /* one of the words in `value`, which bars divide */
    LS_SETTING_INTEGER_LIST,
    LS_SETTING_REAL_LIST,
    LS_SETTING_TEXT_LIST,
    LS_SETTING_JSON, /* a list */
    LS_SETTING_JSON_OBJECT
} ls_setting_type;

/* The C type of a setting's field. Without a value, the field is 0 or NULL. */
typedef enum ls_storage {
    LS_AS_BOOL, /* for a choice, whether it is the last */
    LS_AS_ENUM, /* the choice's place: from 0, or from 1 if it has no default */
    LS_AS_COUNT,
    LS_AS_OPTIONAL,
    LS_AS_REAL,
    LS_AS_TEXT,
    LS_AS_JSON
} ls_storage;

typedef struct ls_setting {
    const char *name, *group;
    const char *value;    /* the placeholder in help */
    const char *fallback; /* as text; NULL if there is none, or job/resolve/defaults.c has a rule */
    const char *compat;   /* replaces it under --compat tensorflow */
    const char *commands; /* those that read it, divided by spaces */
    const char *help;
    const char *optimizers, *schedules; /* likewise those that read it; NULL for all */
    double least, most;
    size_t offset; /* of its field in ls_job */
    ls_storage storage;
    ls_setting_type type;
    unsigned part;       /* the ls_model_part without which it has no effect, or 0 */
    bool below_most;     /* `most` itself is out of range */
    bool defines_job;    /* it shapes the weights, so a resumed run must agree on it */
    bool may_change;     /* but it shapes no variable or column, so a continued run need not */
    bool shared;         /* it does not, but the tasks of one run must agree on it too */
    bool gives_length;   /* checkpoints keep it too, for a run that resumes without one */
    bool of_tower;       /* each tower's optimizer has a value of its own */
    bool infers_columns; /* it has no effect where feature columns are given */
    bool column_set;     /* it lists columns in no order */
    bool only_once; /* whoever repeats it means both values, so the last alone would be wrong */
} ls_setting;

enum { LS_MOST_SETTINGS = 192 };

/* It ends in a row with no name. */
extern const ls_setting ls_all_settings[];

/* Both give NULL if there is none. */
const ls_setting *ls_setting_named(const char *name);
const ls_setting *ls_setting_at(size_t offset);

/* Among words that spaces or bars divide, from 0; or -1. */
int ls_place_of_word(const char *words, const char *word);

/* Beside those that list it, `import` reads every setting that defines a job. */
bool ls_setting_serves(const ls_setting *setting, const char *command);

#endif
