/* The catalogue of options, for people and for shells. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli.h"

void print_help(FILE *to);
ls_status print_command_help(const command *chosen, ls_error *err);
ls_status print_short_help(const command *chosen, ls_error *err);
ls_status print_man_page(ls_error *err);
ls_status print_completion(ls_error *err); /* for bash */

#endif
