/* The one table of settings, which serves the C setters, the command line and its help. */
#ifndef LS_SETTINGS_TABLE_TABLE_H
#define LS_SETTINGS_TABLE_TABLE_H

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

typedef struct ls_setting {
    const char *name, *group;
    const char *value;    /* the placeholder in help */
    const char *fallback; /* as text; NULL if there is none or it depends on the job */
    const char *compat;   /* replaces it under --compat tensorflow */
    const char *commands; /* those that read it, divided by spaces */
    const char *help;
    double least, most;
    ls_setting_type type;
    bool below_most;  /* `most` itself is out of range */
    bool defines_job; /* it shapes the weights, so a resumed run must agree on it */
    bool shared;      /* it does not, but the tasks of one run must agree on it too */
} ls_setting;

/* Both give NULL if there is none. */
const ls_setting *ls_setting_at(size_t index);
const ls_setting *ls_setting_named(const char *name);

size_t ls_setting_count(void);

/* Beside those that list it, `import` reads every setting that defines a job. */
bool ls_setting_serves(const ls_setting *setting, const char *command);

#endif
