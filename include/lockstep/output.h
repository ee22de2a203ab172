/* A file of results, such as predictions, that appears whole or not at all. */
#ifndef LOCKSTEP_OUTPUT_H
#define LOCKSTEP_OUTPUT_H

#include <stdio.h>

#include "lockstep/model.h"

typedef struct ls_output ls_output;

/* Call it before scoring, to hear of a bad path at once. It refuses to replace a model, a model
 * directory's own file, a file of `data`, a table of `model`'s inputs that holds neither
 * predictions nor recommendations, or a file that is not UTF-8 text. A new file is no more
 * readable than the model and the data, and one that is replaced keeps its permissions. A device or
 * a pipe is written directly. */
LS_API ls_status ls_output_create(const char *path, const ls_model *model, const ls_data *data,
                                  ls_output **out, ls_error *err);

/* The same for a page of lockstep/html.h, which replaces nothing but another HTML file. */
LS_API ls_status ls_output_create_html(const char *path, const ls_model *model, const ls_data *data,
                                       ls_output **out, ls_error *err);

/* Borrowed. Its errors are reported by the commit. */
LS_API FILE *ls_output_stream(const ls_output *output);

/* Puts the file in place. Without this, destroying the output leaves any old file as it was. */
LS_API ls_status ls_output_commit(ls_output *output, ls_error *err);
LS_API void ls_output_destroy(ls_output *output);

/* Removes the temporary file of each output, export and checkpoint that is being written. It is for
 * a program's exit, or a signal handler that then ends it; the library installs no handlers of its
 * own. */
LS_API void ls_remove_unfinished_files(void);

#endif
