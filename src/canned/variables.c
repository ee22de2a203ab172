/* What the names of a DNN's variables say about them. */
#include <fnmatch.h>
#include <string.h>

#include "canned/axes.h"

/* The name within its member, or "" for a variable of no DNN. */
static const char *part_of(const char *name)
{
    const char *member = "dnn/member_";
    if (strncmp(name, "dnn/", strlen("dnn/")) != 0) return "";
    const char *slash =
        strchr(strncmp(name, member, strlen(member)) == 0 ? name + strlen(member) : name, '/');
    return slash ? slash + 1 : "";
}

bool ls_is_in_dnn(const char *name, const char *part)
{
    return strcmp(part_of(name), part) == 0;
}

static ls_axes axes_in_tower(const char *name)
{
    const ls_axis_meaning inputs =
        fnmatch(LS_USER_SCOPE "/*", name, 0) == 0 ? LS_USER_INPUTS : LS_ITEM_INPUTS;
    if (fnmatch("*/" LS_INPUT_SCALE, name, FNM_PATHNAME) == 0) return (ls_axes){.columns = inputs};
    if (fnmatch("*/linear/kernel", name, FNM_PATHNAME) == 0 ||
        fnmatch("*/hiddenlayer_0/kernel", name, FNM_PATHNAME) == 0)
        return (ls_axes){.rows = inputs, .is_linear = true};
    return (ls_axes){0};
}

ls_axes ls_axes_of(const ls_canned_model *model, const ls_model_options *options, const char *name)
{
    if (model->parts & LS_SIDES) return axes_in_tower(name);
    const bool dlrm = model->parts & LS_BOTTOM_LAYERS;
    const struct {
        const char *pattern;
        ls_axes axes;
    } kinds[] = {
        {ls_report_count(options->hidden_units) > 0 ? "hiddenlayer_0/kernel" : "logits/kernel",
         {.rows = dlrm ? LS_DLRM_INTERACTIONS : LS_ALL_INPUTS, .is_linear = true}},
        {LS_INPUT_SCALE, {.columns = dlrm ? LS_BOTTOM_INPUTS : LS_ALL_INPUTS}},
        {"bottom_0/kernel", {.rows = LS_BOTTOM_INPUTS, .is_linear = true}},
        {"*/attention_by_inputs/kernel", {.rows = LS_ALL_INPUTS, .is_linear = true}},
        {"cross_logits/kernel", {.rows = LS_ALL_INPUTS}},
        {"cross_*/down", {.rows = LS_ALL_INPUTS}},
        {"cross_*/kernel",
         {.rows = options->cross_rank > 0 ? LS_OWN_AXIS : LS_ALL_INPUTS, .columns = LS_ALL_INPUTS}},
        {"cross_*/bias", {.columns = LS_ALL_INPUTS}}};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (fnmatch(kinds[i].pattern, part_of(name), 0) == 0) return kinds[i].axes;
    return (ls_axes){0};
}
