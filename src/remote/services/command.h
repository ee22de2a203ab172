/* Runs a command that prints credentials. */
#ifndef LS_REMOTE_SERVICES_COMMAND_H
#define LS_REMOTE_SERVICES_COMMAND_H

#include "base/arena.h"

/* Gives what it printed, as a string in the arena. Errors call it `setting`: the command's words
 * and its output may both hold secrets, so neither is shown. */
ls_status ls_run_credential_command(const char *command, const char *setting, ls_arena *arena,
                                    char **out, ls_error *err);

#endif
