/* Which files of a model directory are its own, so that no other output replaces them. */
#include <fnmatch.h>

#include "base/numbers.h"
#include "lockstep/model.h"
#include "store/model_dir.h"

static const char *const own_files[] = {"checkpoint-[0-9]*.safetensors*",
                                        "job.json",
                                        "evaluations.jsonl",
                                        "events.out.tfevents.*",
                                        "eval/events.out.tfevents.*",
                                        "validation/events.out.tfevents.*",
                                        "export/best.safetensors",
                                        "export/best.json"};

bool ls_belongs_to_model(const char *path)
{
    ls_path file;
    if (!path || !ls_resolve_path(path, file.text)) return false;
    for (const char *slash = file.text; (slash = strchr(slash, '/')); slash++) {
        for (size_t i = 0; i < LS_COUNT(own_files); i++) {
            if (fnmatch(own_files[i], slash + 1, FNM_PATHNAME) != 0) continue;
            ls_path directory = file;
            directory.text[slash + 1 - file.text] = '\0';
            if (ls_has_checkpoint(directory.text)) return true;
        }
    }
    return false;
}
