/* A temporary directory that stands for a prefix in a bucket: it starts with the bucket's files,
 * and publishes what has changed in it when asked.
 *
 * A bucket has no lock that a killed job would let go of. So the latest mirror to open a prefix
 * takes it over, and an earlier one fails when it next has something to publish. */
#ifndef LS_REMOTE_MIRROR_H
#define LS_REMOTE_MIRROR_H

#include "remote/http/patience.h"

typedef struct ls_mirror ls_mirror;

/* Only names that match one of `patterns` are copied or removed. The list ends with NULL, and is
 * borrowed; each is a glob for names, perhaps after one directory. */
ls_status ls_mirror_open(const char *url, const char *const *patterns, ls_mirror **out,
                         ls_error *err);
const char *ls_mirror_directory(const ls_mirror *mirror);

/* Uploads in the order of the patterns and then of names, and only then removes, last name first.
 */
ls_status ls_mirror_publish(ls_mirror *mirror, ls_haste haste, ls_error *err);

/* Says that the bucket has this file, so that publishing removes it unless the directory has it. */
ls_status ls_mirror_note_stray(ls_mirror *mirror, const char *name, ls_error *err);

/* Removes the directory, and publishes nothing. */
void ls_mirror_close(ls_mirror *mirror);

#endif
