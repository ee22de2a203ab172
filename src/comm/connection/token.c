#include "comm/connection/token.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/os/environment.h"
#include "base/os/file.h"

/* Whoever has seen a handshake can test guesses at the token. */
enum { FEWEST_CHARACTERS = 16 };

static const char variable[] = "LOCKSTEP_JOB_TOKEN";

bool ls_token_is_given(void)
{
    return ls_environment(variable);
}

static bool is_too_short(ls_text text)
{
    size_t characters = 0;
    for (size_t at = 0; at < text.length; at++)
        characters += (text.bytes[at] & 0xc0) != 0x80;
    return characters < FEWEST_CHARACTERS;
}

static ls_status find_file(char path[PATH_MAX], ls_error *err)
{
    const char *own = ls_environment("XDG_CONFIG_HOME");
    if (own && own[0] != '/') own = NULL; /* as the XDG specification says */
    const char *root = own ? own : ls_environment("HOME");
    if (!root) return ls_refuse(err, "HOME is not set");
    if (snprintf(path, PATH_MAX, "%s%s/lockstep/job-token", root, own ? "" : "/.config") < PATH_MAX)
        return LS_OK;
    return ls_refuse(err, "the path of the configuration directory is too long");
}

static ls_status write_new(int directory, const char *path, ls_error *err)
{
    uint64_t words[4];
    char text[2 * sizeof words + 2];
    if (getentropy(words, sizeof words) != 0) return ls_system_error(err, "make", path);
    (void)snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "\n",
                   words[0], words[1], words[2], words[3]);
    ls_atomic_file *file = NULL;
    ls_status status = ls_atomic_file_open_in(directory, path, LS_OWNER_ONLY, &file, err);
    if (status == LS_OK) status = ls_atomic_file_write_at(file, 0, text, strlen(text), err);
    if (status == LS_OK) status = ls_atomic_file_commit_if_absent(file, err);
    ls_atomic_file_destroy(file);
    explicit_bzero(words, sizeof words);
    explicit_bzero(text, sizeof text);
    return status;
}

/* Tasks that start together all try, and all then read the one that came first. */
static ls_status make_file(const char *path, ls_error *err)
{
    char parent[PATH_MAX];
    (void)snprintf(parent, sizeof parent, "%.*s", (int)(strrchr(path, '/') - path), path);
    LS_TRY(ls_create_directories(parent, LS_OWNER_ONLY, err));
    const int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return ls_system_error(err, "write", path);
    const ls_status status = write_new(directory, path, err);
    (void)close(directory);
    return status;
}

static ls_status read_private(int file, const char *path, ls_token *token, ls_error *err)
{
    struct stat facts;
    if (fstat(file, &facts) != 0) return ls_system_error(err, "read", path);
    if (!S_ISREG(facts.st_mode) || facts.st_uid != geteuid() || facts.st_mode & (S_IRWXG | S_IRWXO))
        return ls_refuse(err, "{file:%s} is not a file for this user alone; remove it", path);
    size_t size = 0;
    LS_TRY(ls_file_read(file, path, token->stored, sizeof token->stored, &size, err));
    const bool fits = size < sizeof token->stored;
    /* As the shell's $(cat FILE) reads it. */
    while (size > 0 && token->stored[size - 1] == '\n')
        size--;
    token->text = (ls_text){token->stored, size};
    if (fits && !is_too_short(token->text)) return LS_OK;
    return ls_refuse(err, "{file:%s} does not hold %d to %zu characters; remove it", path,
                     FEWEST_CHARACTERS, sizeof token->stored - 1);
}

static ls_status read_stored(ls_token *token, ls_error *err)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC;
    char path[PATH_MAX];
    LS_TRY(find_file(path, err));
    int file = open(path, flags);
    if (file < 0 && errno == ENOENT) {
        LS_TRY(make_file(path, err));
        file = open(path, flags);
    }
    if (file < 0) return ls_system_error(err, "read", path);
    const ls_status status = read_private(file, path, token, err);
    (void)close(file);
    return status;
}

ls_status ls_token_read(ls_token *token, ls_error *err)
{
    const char *given = ls_environment(variable);
    if (given) {
        token->text = ls_text_of(given);
        if (!is_too_short(token->text)) return LS_OK;
        return ls_refuse(err,
                         "%s has fewer than %d characters, so it could be guessed; make one with "
                         "'openssl rand -hex 32'",
                         variable, FEWEST_CHARACTERS);
    }
    ls_error why;
    if (read_stored(token, &why) == LS_OK) return LS_OK;
    const bool advised = ls_error_get(&why, LS_ERROR_ADVICE, NULL, 0);
    ls_error_prefix(&why, "the tasks need a secret");
    ls_error_append(&why, advised ? ", or set %s on every task" : "; set %s on every task",
                    variable);
    return ls_error_pass(err, &why);
}
