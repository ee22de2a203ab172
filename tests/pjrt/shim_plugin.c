/* Passes every call to the real plugin that SHIM_REAL names, but for the fault or the check that
 * SHIM_MODE asks for. */
#include <dlfcn.h>
#include <pjrt_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const PJRT_Api *real;

static bool is_mode(const char *mode)
{
    const char *given = getenv("SHIM_MODE");
    return given && strcmp(given, mode) == 0;
}

static int64_t option(const PJRT_Client_Create_Args *args, const char *name)
{
    for (const PJRT_NamedValue *each = args->create_options;
         each < args->create_options + args->num_options; each++)
        if (each->name_size == strlen(name) && memcmp(each->name, name, each->name_size) == 0)
            return each->int64_value;
    return -1;
}

static PJRT_Error *print_error(PJRT_Error_Code code, const char *message, size_t size)
{
    (void)fprintf(stderr, "shim: error %d: %.*s\n", (int)code, (int)size, message);
    return NULL;
}

/* As the CUDA plugin does: each host puts a key, and waits for the others'. */
static void meet(const PJRT_Client_Create_Args *args)
{
    PJRT_CallbackError make = print_error;
    char key[32];
    (void)snprintf(key, sizeof key, "host %d", (int)option(args, "node_id"));
    PJRT_KeyValuePutCallback_Args put = {.key = key,
                                         .key_size = strlen(key),
                                         .value = key,
                                         .value_size = strlen(key),
                                         .callback_error = &make};
    (void)args->kv_put_callback(&put);
    for (int host = 0; host < option(args, "num_nodes"); host++) {
        (void)snprintf(key, sizeof key, "host %d", host);
        PJRT_KeyValueGetCallback_Args get = {
            .key = key, .key_size = strlen(key), .timeout_in_ms = 600000, .callback_error = &make};
        (void)args->kv_get_callback(&get);
        (void)fprintf(stderr, "shim: met %.*s\n", (int)get.value_size, get.value);
        get.value_deleter_callback(get.value);
    }
    (void)args->kv_try_get_callback(
        &(PJRT_KeyValueTryGetCallback_Args){.key = "a", .key_size = 1, .callback_error = &make});
    (void)args->kv_get_callback(&(PJRT_KeyValueGetCallback_Args){
        .key = "b", .key_size = 1, .timeout_in_ms = 1, .callback_error = &make});
}

static PJRT_Error *create(PJRT_Client_Create_Args *args)
{
    (void)fprintf(stderr, "shim: connecting, as one of %d\n", (int)option(args, "num_nodes"));
    for (size_t i = 0; is_mode("tell") && i < args->num_options; i++)
        (void)fprintf(stderr, "shim: option %.*s has type %d\n",
                      (int)args->create_options[i].name_size, args->create_options[i].name,
                      (int)args->create_options[i].type);
    if (is_mode("keys")) meet(args);
    return real->PJRT_Client_Create(args);
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args)
{
    (void)fputs("shim: compiling\n", stderr);
    if (is_mode("tell")) {
        (void)fputs("shim: compile options ", stderr);
        for (size_t i = 0; i < args->compile_options_size; i++)
            (void)fprintf(stderr, "%02x", (unsigned char)args->compile_options[i]);
        (void)fputs("\n", stderr);
    }
    PJRT_Program program = *args->program;
    if (!is_mode("cut")) return real->PJRT_Client_Compile(args);
    /* MLIR's lexer stops at a NUL, and not at the size. */
    program.code_size /= 2;
    program.code = strndup(program.code, program.code_size);
    args->program = &program;
    PJRT_Error *error = real->PJRT_Client_Compile(args);
    free(program.code);
    return error;
}

static PJRT_Error *execute(PJRT_LoadedExecutable_Execute_Args *args)
{
    static long calls;
    const char *good = getenv("SHIM_GOOD_CALLS");
    (void)fputs("shim: running\n", stderr);
    if (is_mode("break") && good && ++calls > strtol(good, NULL, 10)) args->num_args--;
    return real->PJRT_LoadedExecutable_Execute(args);
}

__attribute__((visibility("default"))) const PJRT_Api *
GetPjrtApi(void); // NOLINT(readability-identifier-naming)

const PJRT_Api *GetPjrtApi(void) // NOLINT(readability-identifier-naming)
{
    static PJRT_Api api;
    const void *symbol = dlsym(dlopen(getenv("SHIM_REAL"), RTLD_NOW), "GetPjrtApi");
    const PJRT_Api *(*get)(void) = NULL;
    memcpy((void *)&get, (const void *)&symbol, sizeof get);
    api = *(real = get());
    if (is_mode("old")) api.pjrt_api_version.minor_version = 34;
    if (is_mode("new")) api.pjrt_api_version.major_version = 1;
    api.PJRT_Client_Create = create;
    api.PJRT_Client_Compile = compile;
    api.PJRT_LoadedExecutable_Execute = execute;
    return &api;
}
