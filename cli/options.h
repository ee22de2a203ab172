/* Reads the command line, and prints its help, both from the library's table of settings. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli.h"

/* `words` are those after the command's name. Release the arguments after a failure too. */
ls_status parse_arguments(const command *chosen, word_list words, arguments *args, ls_error *err);
void release_arguments(arguments *args);

/* The command's own option for a job file's key, or OWN_OPTION_COUNT. */
own_option own_option_for(const command *chosen, const char *key);

/* Fills in from --config what the command line did not give. */
ls_status read_config(const command *chosen, arguments *args, ls_error *err);

ls_status print_command_help(const command *chosen, ls_error *err);

#endif
