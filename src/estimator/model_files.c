/* Which files of a model directory are its own, so that no other output replaces them. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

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

/* With links followed. The file itself need not exist. */
static bool resolve(const char *path, ls_path *out)
{
    if (realpath(path, out->text)) return true;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    char directory[PATH_MAX];
    (void)snprintf(out->text, sizeof out->text, "%.*s.", (int)(name - path), path);
    if (!realpath(out->text, directory)) return false;
    *out = ls_path_in(directory, name);
    return true;
}

bool ls_belongs_to_model(const char *path)
{
    ls_path file;
    if (!path || !resolve(path, &file)) return false;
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
