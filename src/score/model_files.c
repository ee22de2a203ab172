/* Which files of a model directory are its own, so that no other output replaces them. */
#include <fnmatch.h>

#include "lockstep/model.h"
#include "remote/files.h"
#include "store/model_dir.h"

bool ls_belongs_to_model(const char *path)
{
    ls_path file;
    if (!path || !ls_resolve_place(path, file.text)) return false;
    for (const char *slash = file.text; (slash = strchr(slash, '/')); slash++) {
        for (const char *const *own = ls_model_dir_files; *own; own++) {
            if (fnmatch(*own, slash + 1, FNM_PATHNAME) != 0) continue;
            ls_path directory = file;
            directory.text[slash + 1 - file.text] = '\0';
            if (ls_has_checkpoint(directory.text)) return true;
        }
    }
    return false;
}
