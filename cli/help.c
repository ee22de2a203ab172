#include "help.h"

#include <string.h>

#include "catalogue.h"

static const char *const groups[] = {"data",      "model",       "optimizer", "run",
                                     "placement", "accelerator", "serving",   "output"};

static const char operands[] =
    "DATA is a file in any supported format, a directory, a quoted glob, or - for standard "
    "input.\nMODEL is a model directory, a checkpoint or an export.\n"
    "Either may be an s3://, gs:// or https:// URL.\n";

void print_help(FILE *to)
{
    (void)fprintf(to, "usage: lockstep COMMAND [arguments]\n\n");
    for (size_t i = 0; command_at(i); i++)
        (void)fprintf(to, "  %-10s%s\n", command_at(i)->name, command_at(i)->summary);
    (void)fprintf(to, "\n%s'lockstep COMMAND --help' lists a command's options.\n", operands);
}

static bool is_on(const option *each)
{
    return !each->value && each->fallback && strcmp(each->fallback, "true") == 0;
}

typedef struct help_text {
    char text[400];
} help_text;

static help_text explain(const option *each)
{
    help_text help;
    const char *usual = is_on(each) ? "on" : each->value ? each->fallback : NULL;
    if (usual || each->rule)
        (void)snprintf(help.text, sizeof help.text, "%s (default%s%s%s%s)", each->help,
                       usual ? " " : ": ", usual ? usual : "", usual && each->rule ? "; " : "",
                       each->rule ? each->rule : "");
    else
        (void)snprintf(help.text, sizeof help.text, "%s", each->help);
    return help;
}

/* The command's options by group, with a heading before each group that has any. */
static ls_status walk_options(const command *chosen, void (*heading)(const char *),
                              void (*entry)(const option *), ls_error *err)
{
    catalogue all;
    const ls_status status = list_options(chosen, &all, err);
    for (size_t group = 0; group < COUNT(groups); group++) {
        bool headed = !heading;
        for (const option *each = all.list; each < all.list + all.count; each++) {
            if (!each->applies || strcmp(each->group, groups[group]) != 0) continue;
            if (!headed) heading(groups[group]);
            headed = true;
            entry(each);
        }
    }
    ls_report_destroy(all.settings);
    return status;
}

static void print_heading(const char *group)
{
    (void)printf("\n%s:\n", group);
}

static void print_option(const option *each)
{
    enum { HELP_COLUMN = 30, WIDTH = 100 };
    int column = printf("  --%s%s %s", is_on(each) ? "[no-]" : "", each->name + 2,
                        each->value ? each->value : "");
    help_text help = explain(each);
    bool first = true;
    for (char *rest = help.text; rest; first = false) {
        const char *word = strsep(&rest, " ");
        if (first ? column >= HELP_COLUMN : column + (int)strlen(word) >= WIDTH)
            column = printf("\n") - 1;
        column += printf("%*s%s", column < HELP_COLUMN ? HELP_COLUMN - column : 1, "", word);
    }
    (void)printf("\n");
}

ls_status print_command_help(const command *chosen, ls_error *err)
{
    (void)printf("usage: lockstep %s %s\n\n%s\n", chosen->name, chosen->usage, chosen->summary);
    return walk_options(chosen, print_heading, print_option, err);
}

ls_status print_short_help(const command *chosen, ls_error *err)
{
    (void)printf("usage: lockstep %s %s\n\n%s\n\nexamples:\n%s\ncommon options:\n", chosen->name,
                 chosen->usage, chosen->summary, chosen->examples);
    catalogue all;
    const ls_status status = list_options(chosen, &all, err);
    for (const char *const *name = chosen->common; *name; name++)
        for (const option *each = all.list; each < all.list + all.count; each++)
            if (strcmp(each->name, *name) == 0) print_option(each);
    (void)printf("\n'lockstep %s --help-all' lists every option.\n", chosen->name);
    ls_report_destroy(all.settings);
    return status;
}

/* A plain hyphen would not be the one that a shell takes. A line may break between choices. */
static void print_roff(const char *before, const char *text)
{
    (void)printf("%s\\&", before);
    for (; *text; text++)
        (void)printf("%s%c%s", *text == '-' || *text == '\\' ? "\\" : "", *text,
                     *text == '|' ? "\\:" : "");
}

static void print_roff_option(const option *each)
{
    print_roff(is_on(each) ? ".TP\n\\fB\\-\\-[no\\-]" : ".TP\n\\fB\\-\\-", each->name + 2);
    print_roff("\\fI ", each->value ? each->value : "");
    print_roff("\\fR\n", explain(each).text);
    (void)puts("");
}

static void print_roff_heading(const char *group)
{
    (void)printf(".SS %s\n", group);
}

static const char man_page_end[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nSuccess, or a run that was already finished.\n"
    ".TP\n1\nThe run failed.\n"
    ".TP\n2\nWrong usage.\n"
    ".TP\n128 + n\nSignal n stopped training, which saved first.\n"
    ".SH ENVIRONMENT\n"
    ".TP\nLOCKSTEP_ISA\nThe kernels to use: scalar, avx2, avx512 or neon.\n"
    ".TP\nLOCKSTEP_JOB_TOKEN\nThe secret that the tasks of a job share, of 16 characters or more. "
    "Without it they use ~/.config/lockstep/job-token, which is made once.\n"
    ".TP\nLOCKSTEP_PJRT_PLUGIN\nThe plugin for a TPU or GPU.\n"
    ".TP\nLOCKSTEP_SITE_PACKAGES\nWhere pip has installed such plugins, for when none is named.\n"
    ".TP\nLOCKSTEP_TRANSPORT\nWhat carries gradients: auto, tls, or ucx, which is not encrypted.\n"
    ".TP\nTF_CONFIG\nThe cluster, and this task's place in it.\n"
    ".SH SEE ALSO\nThe manual, in share/doc/lockstep under the prefix of the installation.\n";

ls_status print_man_page(ls_error *err)
{
    (void)printf(
        ".TH LOCKSTEP 1 \"\" \"lockstep %s\"\n.ad l\n.nh\n.SH NAME\n"
        "lockstep \\- train neural models on tables, click logs and arrays\n.SH SYNOPSIS\n",
        ls_version());
    for (size_t i = 0; command_at(i); i++) {
        (void)printf(".B lockstep %s\n", command_at(i)->name);
        print_roff("", command_at(i)->usage);
        (void)puts("\n.br");
    }
    print_roff(".SH DESCRIPTION\n", operands);
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && command_at(i); i++) {
        (void)printf(".SH lockstep %s\n%s\n", command_at(i)->name, command_at(i)->summary);
        status = walk_options(command_at(i), print_roff_heading, print_roff_option, err);
    }
    (void)fputs(man_page_end, stdout);
    return status;
}

static void print_name(const option *each)
{
    (void)printf(" %s", each->name);
    /* A flag with no default is guessed, so either form may be wanted. */
    if (is_on(each) || (each->setting && !each->value && !each->fallback))
        (void)printf(" --no-%s", each->name + 2);
}

/* The length of a leading "a|b|c" in which every choice is a word to type, or 0. */
static size_t choices_length(const char *text)
{
    const size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_|");
    return text[0] != '-' && (text[length] == '\0' || text[length] == ' ') ? length : 0;
}

/* After any other word, the shell offers files. */
static void print_choices_after(const char *word, const char *choices)
{
    const size_t length = choices ? choices_length(choices) : 0;
    if (length == 0) return;
    (void)printf("    %s) words='", word);
    for (size_t i = 0; i < length; i++)
        (void)putchar(choices[i] == '|' ? ' ' : choices[i]);
    (void)puts("' ;;");
}

static void print_choices(const option *each)
{
    print_choices_after(each->name, each->value);
}

static ls_status print_command_completion(const command *chosen, ls_error *err)
{
    (void)printf("  %s)\n    [[ $2 != -* ]] || words='", chosen->name);
    const ls_status status = walk_options(chosen, NULL, print_name, err);
    if (status != LS_OK) return status;
    (void)puts("'\n    case $before in");
    print_choices_after(chosen->name, chosen->usage);
    return walk_options(chosen, NULL, print_choices, err);
}

/* `launch` has another command after its "--", and the shell makes "=" a word of its own. */
static const char completion_start[] =
    "_lockstep() {\n"
    "  local words= before=$3 command=1 i\n"
    "  for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "    [[ ${COMP_WORDS[command]} != launch || ${COMP_WORDS[i]} != -- ]] || command=$((i + 1))\n"
    "  done\n"
    "  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "  case ${COMP_WORDS[command]} in\n"
    "  -*) words='--help --version --man-page --bash-completion' ;;";

ls_status print_completion(ls_error *err)
{
    (void)puts(completion_start);
    ls_status status = LS_OK;
    for (size_t i = 0; status == LS_OK && command_at(i); i++) {
        status = print_command_completion(command_at(i), err);
        (void)puts("    esac ;;");
    }
    (void)printf("  esac\n  ((COMP_CWORD > command)) || [[ $2 == -* ]] || words='");
    for (size_t i = 0; command_at(i); i++)
        (void)printf(" %s", command_at(i)->name);
    (void)puts("'\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
               "complete -o default -F _lockstep lockstep");
    return status;
}
