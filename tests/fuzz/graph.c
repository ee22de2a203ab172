/* A TensorFlow graph, as text or as a MetaGraphDef, beside a sound checkpoint. */
#include <stdio.h>

#include "fuzz/targets.h"
#include "support/cells.h"

#define ESTIMATOR GOLDEN_DIR "/estimators/v1_sgd"

/* The first byte chooses the form, and whether the job has columns. */
bool graph_accepts(ls_text input)
{
    static const char *index, *directory;
    if (!index) {
        directory = scratch_path("imported-with-graph");
        index = scratch_path("graph.ckpt.index");
        (void)write_input("graph.ckpt.index", read_whole(ESTIMATOR "/model.ckpt-5.index"));
        (void)write_input("graph.ckpt.data-00000-of-00001",
                          read_whole(ESTIMATOR "/model.ckpt-5.data-00000-of-00001"));
    }
    if (input.length == 0) return false;
    const unsigned choice = (unsigned char)*input.bytes;
    const char *graph = write_input(choice & 1 ? "graph.ckpt.meta" : "graph.pbtxt",
                                    (ls_text){input.bytes + 1, input.length - 1});
    ls_settings *settings = ls_settings_create();
    if (choice & 2) OK(ls_settings_load(settings, ESTIMATOR "/job.json", "import", NULL, &err));
    ls_settings_set(settings, "model_dir", directory);
    const ls_status status = ls_import(index, settings, NULL, &err);
    ls_settings_destroy(settings);
    remove_tree(directory);
    REQUIRE(remove(graph) == 0);
    return status == LS_OK;
}
