/* A directory of checkpoints named by step. It has no index to fall out of date: what is there is
 * what can be listed. Each checkpoint's description may point to earlier ones, by `model_step` (the
 * one to predict with) and `best_step`. */
#ifndef LS_STORE_MODEL_DIR_H
#define LS_STORE_MODEL_DIR_H

#include <limits.h>
#include <stdatomic.h>

#include "backend/weights.h"
#include "base/buffer.h"
#include "store/safetensors.h"

#define LS_JOB_FILE "job.json"
#define LS_REFIT_DIRECTORY "refit"

typedef struct ls_path {
    char text[PATH_MAX + 64]; /* one that was cut short is too long to open */
} ls_path;

/* An empty directory gives the bare name. */
ls_path ls_path_in(const char *directory, const char *name);
ls_path ls_checkpoint_path(const char *directory, uint64_t step);

/* Globs for the files that a run keeps in its directory, and then NULL. */
extern const char *const ls_model_dir_files[];

/* Here and below, a directory may be a prefix in a bucket. */
bool ls_has_checkpoint(const char *directory);

/* The right to write in a directory. Every change goes through the descriptor, and so never reaches
 * another directory that has taken the path. Starts as {0}. */
typedef struct ls_model_dir {
    const char *path; /* borrowed; NULL unless it is open */
    int descriptor;
    ls_access access; /* of new files */

    /* For a bucket, `path` is a local mirror, and `name` is the URL. Otherwise they are the same.
     */
    const char *name;
    struct ls_mirror *mirror;
    const atomic_bool *stopping; /* may be set; once true, a bucket that fails is not waited for */
} ls_model_dir;

/* Makes the directory, locks it and removes unfinished saves. Closing it, or dying, unlocks it. */
ls_status ls_model_dir_open(const char *path, ls_access access, ls_model_dir *out, ls_error *err);
void ls_model_dir_close(ls_model_dir *directory);

/* Makes a bucket hold what its mirror does. Saving and removing checkpoints do so themselves. */
ls_status ls_model_dir_publish(const ls_model_dir *directory, ls_error *err);

/* Fails if the path has stopped leading to it, as does each call below. */
ls_status ls_model_dir_check(const ls_model_dir *directory, ls_error *err);

/* Opens a subdirectory, or for "" the directory itself. The caller closes the descriptor. One that
 * is absent is made if `create`, and otherwise gives -1. */
ls_status ls_model_dir_enter(const ls_model_dir *directory, const char *name, bool create,
                             int *descriptor, ls_error *err);

/* A name may lie in a subdirectory, as export/best.json does. */
ls_status ls_model_dir_new_file(const ls_model_dir *directory, const char *name,
                                ls_atomic_file **out, ls_error *err);
ls_status ls_model_dir_write(const ls_model_dir *directory, const char *name, const void *bytes,
                             size_t size, ls_error *err);

/* Removes a file, if it is there, and then its subdirectory if that is empty. */
ls_status ls_model_dir_remove(const ls_model_dir *directory, const char *name, ls_error *err);

/* Values that are not finite give LS_DIVERGED and no file. */
ls_status ls_model_dir_save(const ls_model_dir *directory, uint64_t step, const json_t *description,
                            const ls_weights *weights, ls_error *err);

/* Opens the newest checkpoint that is whole, or gives NULL in an empty directory. Damaged ones that
 * are newer get another name, and a call to `warn`. If none is whole, all are left as they are.
 * If its best checkpoint is missing or damaged, `warn` hears of it, and the description that comes
 * back says that there is no best yet. */
typedef void ls_warner(void *context, const char *message);
ls_status ls_model_dir_resume(const ls_model_dir *directory, ls_warner *warn, void *context,
                              ls_tensor_file **out, ls_error *err);

/* Removes all but the newest `keep`, and those that they point to. */
ls_status ls_model_dir_prune(const ls_model_dir *directory, size_t keep, ls_error *err);

/* Removes every checkpoint, with those that were set aside as damaged. */
ls_status ls_model_dir_remove_checkpoints(const ls_model_dir *directory, ls_error *err);

/* Whether the directory's run trains the model with this digest again, or with NULL any model. */
bool ls_holds_refit(const char *directory, const char *digest);

/* Opens a checkpoint, or the one that a directory's newest says to predict with, or a finished
 * refit of that. */
ls_status ls_open_model_file(const char *path, ls_tensor_file **out, ls_error *err);

#endif
