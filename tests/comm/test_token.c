#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm/connection/token.h"
#include "support/testing.h"

static void live_in(const char *home)
{
    REQUIRE(unsetenv("LOCKSTEP_JOB_TOKEN") == 0 && unsetenv("XDG_CONFIG_HOME") == 0);
    REQUIRE(setenv("HOME", scratch_path(home), 1) == 0);
}

static mode_t mode_of(const char *name)
{
    struct stat facts;
    REQUIRE(stat(scratch_path(name), &facts) == 0);
    return facts.st_mode & 0777;
}

static pthread_barrier_t start;

static void *read_with_the_others(void *token)
{
    (void)pthread_barrier_wait(&start);
    return ls_token_read(token, NULL) == LS_OK ? token : NULL;
}

TEST(tasks_that_start_together_make_one_private_secret)
{
    enum { TASKS = 8 };
    ls_token tokens[TASKS], other;
    pthread_t threads[TASKS];
    live_in("home");
    const mode_t mask = umask(0);
    REQUIRE(pthread_barrier_init(&start, NULL, TASKS) == 0);
    for (size_t i = 0; i < TASKS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, read_with_the_others, &tokens[i]) == 0);
    for (size_t i = 0; i < TASKS; i++) {
        void *read = NULL;
        REQUIRE(pthread_join(threads[i], &read) == 0 && read);
        assert_true(tokens[i].text.length == 64 && ls_text_equal(tokens[i].text, tokens[0].text));
    }
    (void)umask(mask);
    assert_int_equal(mode_of("home/.config/lockstep"), 0700);
    assert_int_equal(mode_of("home/.config/lockstep/job-token"), 0600);
    DIR *listing = opendir(scratch_path("home/.config/lockstep"));
    size_t names = 0;
    while (listing && readdir(listing))
        names++;
    REQUIRE(listing && closedir(listing) == 0 && names == 3);

    REQUIRE(setenv("XDG_CONFIG_HOME", scratch_path("elsewhere"), 1) == 0);
    OK(ls_token_read(&other, &err));
    assert_false(ls_text_equal(other.text, tokens[0].text));
    assert_int_equal(mode_of("elsewhere/lockstep/job-token"), 0600);
}

TEST(a_secret_that_is_weak_or_exposed_is_refused)
{
    ls_token token;
    live_in("weak");
    REQUIRE(setenv("LOCKSTEP_JOB_TOKEN", "15 characters: ", 1) == 0);
    REFUSED(ls_token_read(&token, &err), LS_INVALID_ARGUMENT, "fewer than 16 characters");
    REQUIRE(setenv("LOCKSTEP_JOB_TOKEN", "üüüüüüüü", 1) == 0);
    REFUSED(ls_token_read(&token, &err), LS_INVALID_ARGUMENT, "fewer than 16 characters");
    REQUIRE(setenv("LOCKSTEP_JOB_TOKEN", "16 characters: .", 1) == 0);
    OK(ls_token_read(&token, &err));
    assert_int_not_equal(access(scratch_path("weak"), F_OK), 0);

    live_in("weak");
    OK(ls_token_read(&token, &err));
    const char *path = scratch_path("weak/.config/lockstep/job-token");
    REQUIRE(chmod(path, 0640) == 0);
    REFUSED(ls_token_read(&token, &err), LS_INVALID_ARGUMENT,
            "alone; remove it, or set LOCKSTEP_JOB_TOKEN");
    REQUIRE(chmod(path, 0600) == 0 && truncate(path, 15) == 0);
    REFUSED(ls_token_read(&token, &err), LS_INVALID_ARGUMENT, "does not hold 16");
}

TEST(without_a_home_the_variable_is_needed)
{
    ls_token token;
    (void)scratch_text("file", "");
    live_in("file");
    REFUSED(ls_token_read(&token, &err), LS_IO_ERROR, "directory; set LOCKSTEP_JOB_TOKEN");
    REQUIRE(unsetenv("HOME") == 0);
    REFUSED(ls_token_read(&token, &err), LS_INVALID_ARGUMENT, "HOME is not set; set LOCKSTEP_JOB");
}

RUN_TESTS(CASE(tasks_that_start_together_make_one_private_secret),
          CASE(a_secret_that_is_weak_or_exposed_is_refused),
          CASE(without_a_home_the_variable_is_needed))
