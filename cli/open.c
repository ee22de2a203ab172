

#include "cli.h"

ls_status open_data(const arguments *args, word_list paths, word_list labels, ls_data **out,
                    ls_error *err)
{
    *out = ls_data_create();
    if (!*out) return fail(err, LS_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < paths.count; i++)
        ls_data_add_files(*out, paths.words[i]);
    for (size_t i = 0; i < labels.count; i++)
        ls_data_add_labels(*out, labels.words[i]);
    return is_in_cluster(args) ? LS_OK : ls_data_check(*out, err);
}

ls_status open_model_and_data(const arguments *args, ls_model **model, ls_data **data,
                              ls_error *err)
{
    *data = NULL;
    const word_list paths = {args->operands.words + 1, args->operands.count - 1};
    const ls_status status = ls_model_load(args->operands.words[0], args->settings, model, err);
    return status == LS_OK ? open_data(args, paths, args->own[OPTION_LABELS], data, err) : status;
}

void leave_tables_in_file(const arguments *args)
{
    ls_settings_set(args->settings, "memory", "1M");
}
