#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "help.h"
#include "options.h"
#include "print.h"
#include "signals.h"

static const char train_examples[] =
    "  lockstep train rows.csv --label price\n"
    "  lockstep train rows.csv --label churned --ignore id --eval test.csv --model-dir churn\n"
    "  lockstep train 'logs/*.parquet' --label click --model wide-deep --epochs 1\n"
    "  lockstep train new.csv --continue-from churn --model-dir churn2\n";

static const char *const train_common[] = {
    "--label", "--model-dir",    "--eval",   "--ignore",        "--categorical",   "--task",
    "--model", "--hidden-units", "--epochs", "--learning-rate", "--continue-from", "--config",
    NULL};

static const command commands[] = {
    {"train", "DATA... --label COLUMN [--model-dir DIR] [--eval DATA]... [options]",
     "Trains a model, or resumes the run in DIR.", 1, SIZE_MAX, run_train, true, train_examples,
     train_common},
    {"evaluate", "MODEL DATA... [options]", "Measures a model on labelled rows.", 2, SIZE_MAX,
     run_evaluate, true},
    {"predict", "MODEL DATA... [--output FILE] [options]", "Writes a CSV row for each row of data.",
     2, SIZE_MAX, run_predict, true},
    {"recommend", "MODEL USERS... --items ITEMS [--top K] [--exclude DATA] [options]",
     "Writes each user's best items by a two-tower model, as CSV.", 2, SIZE_MAX, run_recommend},
    {"report", "MODEL DATA... [--output report.html] [options]",
     "Writes a page of a model's results on labelled rows.", 2, SIZE_MAX, run_report},
    {"export", "MODEL --output FILE [--format safetensors|onnx]",
     "Writes a model as one file that scores raw rows.", 1, 1, run_export},
    {"serve", "MODEL [--name model] [--host 127.0.0.1] [--port 8501] [options]",
     "Scores rows over HTTP, for clients of TensorFlow Serving, Triton or KServe.", 1, 1,
     run_serve},
    {"import", "TF_MODEL_DIR --model-dir DIR [--config JOB]",
     "Reads a TensorFlow canned estimator's checkpoint or SavedModel.", 1, 1, run_import},
    {"launch", "--workers N [options] -- train|evaluate|predict|bench|PROGRAM ...",
     "Runs a command on a cluster of local processes.", 1, SIZE_MAX, run_launch},
    {"worker", "[options]", "Serves this task's devices to clients, at its TF_CONFIG address.", 0,
     0, run_worker, true},
    {"inspect", "MODEL|DATA... [options]", "Describes a model, or how data would be read.", 1,
     SIZE_MAX, run_inspect},
    {"bench", "census|fashion|clicks|wide [options]",
     "Times training against the cores' peak speed.", 1, 1, run_bench, true},
    {"devices", "[options]", "Lists the devices and the machine's topology.", 0, 0, run_devices}};

static word_list own_starter;

word_list program_starter(void)
{
    return own_starter;
}

const command *command_at(size_t index)
{
    return index < COUNT(commands) ? &commands[index] : NULL;
}

const command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0) return &commands[i];
    return NULL;
}

ls_status fail(ls_error *err, ls_status status, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
    return err->status = status;
}

static ls_status print_version(void)
{
    (void)printf("lockstep %s\n", ls_version());
    return LS_OK;
}

static ls_status run(const command *chosen, arguments *args, ls_error *err)
{
    if (has(args, OPTION_HELP_ALL) || (has(args, OPTION_HELP) && !chosen->common))
        return print_command_help(chosen, err);
    if (has(args, OPTION_HELP)) return print_short_help(chosen, err);
    if (has(args, OPTION_VERSION)) return print_version();
    const size_t count = args->operands.count;
    if (count < chosen->least_operands || count > chosen->most_operands)
        return fail(err, LS_INVALID_ARGUMENT, "too %s arguments; usage: lockstep %s %s",
                    count < chosen->least_operands ? "few" : "many", chosen->name, chosen->usage);
    if (chosen->joins_cluster && find_task(chosen, args, err) != LS_OK) return err->status;
    if (chosen->run == run_predict || chosen->run == run_recommend || chosen->run == run_report ||
        chosen->run == run_export || chosen->run == run_import)
        clean_up_on_signals();
    return chosen->run(args, err);
}

static ls_status dispatch(const char *name, word_list rest, ls_error *err)
{
    const char *names[COUNT(commands)];
    for (size_t i = 0; i < COUNT(commands); i++) {
        names[i] = commands[i].name;
        if (strcmp(name, names[i]) != 0) continue;
        arguments args;
        ls_status status = parse_arguments(&commands[i], rest, &args, err);
        if (status == LS_OK) {
            status = run(&commands[i], &args, err);
            if (status != LS_OK) ls_settings_locate(args.settings, err);
        }
        release_arguments(&args);
        return status;
    }
    if (strcmp(name, "--version") == 0) return print_version();
    if (strcmp(name, "--man-page") == 0) return print_man_page(err);
    if (strcmp(name, "--bash-completion") == 0) return print_completion(err);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return LS_OK;
    }
    const char *nearest = ls_nearest_name(name, names, COUNT(names));
    if (nearest)
        return fail(err, LS_INVALID_ARGUMENT, "unknown command '%s'; did you mean '%s'?", name,
                    nearest);
    return fail(err, LS_INVALID_ARGUMENT, "unknown command '%s'; see 'lockstep --help'", name);
}

int run_program(word_list starter, word_list words)
{
    own_starter = starter;
    if (words.count == 0) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    /* A file size limit is then an error to report, like a full disk. */
    (void)signal(SIGXFSZ, SIG_IGN); // NOLINT(performance-no-int-to-ptr)
    ls_error err = {0};
    ls_status status =
        dispatch(words.words[0], (word_list){words.words + 1, words.count - 1}, &err);
    if (status == LS_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = fail(&err, LS_IO_ERROR, "cannot write standard output: %s", strerror(errno));
    if (status == LS_OK) return EXIT_SUCCESS;

    (void)fputs("lockstep: ", stderr);
    print_text(stderr, err.message, 0);
    (void)fputs("\n", stderr);
    if (launch_exit_code() != 0) return launch_exit_code();
    /* The signal may have gone to another task. */
    if (status == LS_INTERRUPTED) return EXIT_SIGNALLED + (stop_signal() ? stop_signal() : SIGTERM);
    return status == LS_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}
