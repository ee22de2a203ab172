/* The lockstep command. It uses the library's public headers and nothing else of it. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <lockstep/lockstep.h>
#include <stdio.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_USAGE = 2, EXIT_SIGNALLED = 128 };

/* Borrowed from argv, or from the job file. */
typedef struct word_list {
    const char **words;
    size_t count;
} word_list;

/* The options that belong to the command and not to the library. */
typedef enum own_option {
    OPTION_LABELS,
    OPTION_EVAL,
    OPTION_EVAL_LABELS,
    OPTION_VALIDATION,
    OPTION_VALIDATION_LABELS,
    OPTION_ITEMS,
    OPTION_EXCLUDE,
    OPTION_OUTPUT,
    OPTION_FORMAT,
    OPTION_LOGITS,
    OPTION_RAW,
    OPTION_WORKERS,
    OPTION_PS,
    OPTION_EVALUATOR,
    OPTION_MAX_RESTARTS,
    OPTION_GRACE,
    OPTION_CONFIG,
    OPTION_JSON,
    OPTION_QUIET,
    OPTION_HELP,
    OPTION_HELP_ALL,
    OPTION_VERSION,
    OWN_OPTION_COUNT
} own_option;

typedef struct arguments {
    ls_settings *settings;
    word_list operands;
    word_list own[OWN_OPTION_COUNT]; /* each value given; a flag's is its name */
    const char *model_dir;
    bool overwrites;
    bool holds_out; /* the command line has --validation FRACTION */
    struct {
        ls_report *keys;
        const char **words;
        char spelled[OWN_OPTION_COUNT][32];
    } job;            /* what `own` borrows from the job file */
    ls_report *task;  /* of ls_task_describe, for the commands that can run in a cluster */
    bool has_results; /* this task is the one that prints them */
} arguments;

static inline bool has(const arguments *args, own_option option)
{
    return args->own[option].count > 0;
}

static inline const char *last_value(const arguments *args, own_option option, const char *fallback)
{
    return has(args, option) ? args->own[option].words[args->own[option].count - 1] : fallback;
}

static inline double now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Only the chief prints results. */
bool is_chief(const arguments *args);

/* Whether other tasks run this command too. */
bool is_in_cluster(const arguments *args);
bool is_server(const arguments *args);

typedef struct command {
    const char *name, *usage, *summary;
    size_t least_operands, most_operands;
    ls_status (*run)(const arguments *args, ls_error *err);
    bool joins_cluster;
    const char *examples;      /* if it has too many options for --help to show them all, */
    const char *const *common; /* and those that it shows, up to a NULL */
} command;

/* Fills in the task, and shows its warnings unless they will come as events. */
ls_status find_task(const command *chosen, arguments *args, ls_error *err);

ls_status run_train(const arguments *args, ls_error *err);
ls_status run_evaluate(const arguments *args, ls_error *err);
ls_status run_predict(const arguments *args, ls_error *err);
ls_status run_recommend(const arguments *args, ls_error *err);
ls_status run_report(const arguments *args, ls_error *err);
ls_status run_export(const arguments *args, ls_error *err);
ls_status run_serve(const arguments *args, ls_error *err);
ls_status run_import(const arguments *args, ls_error *err);
ls_status run_launch(const arguments *args, ls_error *err);
ls_status run_worker(const arguments *args, ls_error *err);
ls_status run_inspect(const arguments *args, ls_error *err);
ls_status run_bench(const arguments *args, ls_error *err);
ls_status run_devices(const arguments *args, ls_error *err);

/* A parameter server, which passes a signal to stop on to its chief. */
ls_status run_server(const arguments *args, ls_error *err);

/* The whole program, given the words after its name. It gives the exit code. Inside another
 * program, such as Python, `starter` has the words that start it again; otherwise it is empty. */
int run_program(word_list starter, word_list words);
word_list program_starter(void);

/* NULL if there is none. */
const command *command_at(size_t index);
const command *find_command(const char *name);

/* The exit code of a launched job that did not succeed, or 0. */
int launch_exit_code(void);

/* The signal that asked training to stop, or 0. */
int stop_signal(void);

ls_status fail(ls_error *err, ls_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Checks that the files exist, except in a cluster, where the library does once the other tasks can
 * hear of it. The caller destroys the data, after a failure too. */
ls_status open_data(const arguments *args, word_list paths, word_list labels, ls_data **out,
                    ls_error *err);

/* Loads the model that the first operand names, and the data that the others do. */
ls_status open_model_and_data(const arguments *args, ls_model **model, ls_data **data,
                              ls_error *err);

/* Where a command's CSV goes: NULL for standard output, which --json would need too. */
ls_status find_csv_path(const arguments *args, const char **path, ls_error *err);

/* Tells of guarded cells, new values and warnings, and prints the report under --json. */
ls_status print_csv_notes(const arguments *args, const ls_report *report, ls_error *err);

/* For a command that only passes through a model once. */
void leave_tables_in_file(const arguments *args);

#endif
