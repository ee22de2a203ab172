/* Where a run's weights come from: its own checkpoint, another model, or nowhere. */
#ifndef LS_TRAIN_INIT_SOURCE_H
#define LS_TRAIN_INIT_SOURCE_H

#include "job/resolve/resolve.h"
#include "store/model_dir.h"

/* Starts as {0}. At most one is open. */
typedef struct ls_init_source {
    ls_tensor_file *checkpoint; /* to resume, or to continue on new rows */
    ls_tensor_file *warm_model; /* to take only weights from */
    bool elsewhere;             /* it is not in the model directory; only the chief knows */
    json_t
        *record; /* what checkpoints keep of the model that the job began with, or NULL; likewise */
} ls_init_source;

/* Collective: the chief reads, and shares what it finds. Release `init` after a failure too. */
ls_status ls_init_source_open(const ls_job *given, const ls_model_dir *directory, ls_comm *comm,
                              ls_warner *warn, void *context, ls_init_source *init, ls_error *err);
void ls_init_source_release(ls_init_source *init);

#endif
