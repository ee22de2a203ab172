#include "settings/table/groups.h"

#define DEVICES .commands = "train evaluate predict bench devices"
#define PLUGIN .commands = "train evaluate predict bench devices worker"

// clang-format off
static const ls_setting list[] = {
    {"pjrt_plugin", "accelerator", "FILE", .type = LS_SETTING_PATH, PLUGIN,
     .help = "the library that drives the TPU or the GPUs, such as libtpu.so; or set LOCKSTEP_PJRT_PLUGIN"},
    {"pjrt_option", "accelerator", "KEY=VALUE", .type = LS_SETTING_TEXT_LIST, PLUGIN,
     .help = "options for the plugin itself, such as cpu_device_count=8"},
    {"tpu", "accelerator", "local|HOSTS|NAME", .type = LS_SETTING_TEXT, DEVICES,
     .help = "the TPU: this machine's, a list of its hosts, or a name that gcloud knows"},
    {"zone", "accelerator", "ZONE", .type = LS_SETTING_TEXT, DEVICES, .help = "where gcloud finds that name"},
    {"project", "accelerator", "PROJECT", .type = LS_SETTING_TEXT, DEVICES, .help = "the project that has it"},
    {"tpu_job_name", "accelerator", "JOB", .type = LS_SETTING_TEXT, DEVICES,
     .help = "the job of the TPU's hosts in the cluster"},
    {"single_core", "accelerator", NULL, "false", .type = LS_SETTING_FLAG, DEVICES,
     .help = "use only the TPU's first core"},
    {"spmd", "accelerator", NULL, "false", .type = LS_SETTING_FLAG, SHARED, PLACEMENT,
     .help = "let XLA split a replica over its cores, from annotations on the weights"},
    {"eval_device", "accelerator", "DEVICE", .type = LS_SETTING_TEXT, .commands = "train evaluate predict",
     .help = "score on this device, such as /cpu:0 or /gpu:1, and not where training runs"},
    {"dump_hlo", "accelerator", "DIR", .type = LS_SETTING_PATH, NETWORK,
     .help = "write each program that the plugin compiles there, as StableHLO"},
};
// clang-format on

const ls_setting_group ls_accelerator_settings = {list, LS_COUNT(list)};
