/* A directory of checkpoints named by step. It has no index to fall out of date: what is there is
 * what can be listed. Each checkpoint's description may point to earlier ones, by `model_step` (the
 * one to predict with) and `best_step`. */
#ifndef LS_STORE_MODEL_DIR_H
#define LS_STORE_MODEL_DIR_H

#include <limits.h>

#include "base/buffer.h"
#include "store/safetensors.h"

typedef struct ls_path {
    char text[PATH_MAX + 64]; /* one that was cut short is too long to open */
} ls_path;

ls_path ls_path_in(const char *directory, const char *name);
ls_path ls_checkpoint_path(const char *directory, uint64_t step);

/* Fills `steps` with a uint64_t for each checkpoint, newest first. */
ls_status ls_list_checkpoints(const char *directory, ls_buffer *steps, ls_error *err);

bool ls_has_checkpoint(const char *directory);

/* Makes the directory, takes the right to write there and removes unfinished saves. Closing the
 * descriptor, or dying, gives the right up. */
ls_status ls_model_dir_lock(const char *directory, int *descriptor, ls_error *err);

/* Opens the newest checkpoint that is whole, or gives NULL in an empty directory. Damaged ones that
 * are newer get another name, and a call to `warn`. If none is whole, all are left as they are.
 * If its best checkpoint is missing or damaged, `warn` hears of it, and the description that comes
 * back says that there is no best yet. */
typedef void ls_warner(void *context, const char *message);
ls_status ls_model_dir_resume(const char *directory, ls_warner *warn, void *context,
                              ls_tensor_file **out, ls_error *err);

/* Removes all but the newest `keep`, and those that they point to. */
ls_status ls_model_dir_prune(const char *directory, size_t keep, ls_error *err);

/* Writes a small file whole or not at all, in place of any that is there. */
ls_status ls_replace_file(const char *path, const void *bytes, size_t size, ls_error *err);

/* Adds a line to the directory's log of evaluations. NULL is out of memory. */
ls_status ls_model_dir_log_evaluation(const char *directory, const json_t *entry, ls_error *err);

/* Opens a checkpoint, or the one that a directory's newest says to predict with. */
ls_status ls_open_model_file(const char *path, ls_tensor_file **out, ls_error *err);

#endif
