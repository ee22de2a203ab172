/* Every option of a command: the library's settings, and the command's own. Parsing, help, the man
 * page and completion all read it. */
#ifndef CLI_CATALOGUE_H
#define CLI_CATALOGUE_H

#include "cli.h"

enum { MOST_OPTIONS = 256, NAME_SIZE = 48 };

typedef struct option {
    const char *setting; /* the library's name for it, or NULL */
    const char *group, *value, *help, *fallback, *rule;
    const char *commands;
    char name[NAME_SIZE];
    own_option own;
    bool applies;
} option;

typedef struct catalogue {
    option list[MOST_OPTIONS];
    size_t count;
    ls_report *settings; /* for the caller to destroy, after a failure too */
} catalogue;

/* Every command gets the same list, with its own marked as applying. */
ls_status list_options(const command *chosen, catalogue *all, ls_error *err);

/* The command's own option for a job file's key, or OWN_OPTION_COUNT. */
own_option own_option_for(const command *chosen, const char *key);

#endif
