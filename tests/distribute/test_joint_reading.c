/* Workers that divide the parsing get the rows, lines and errors of a reader alone. */
#include <stdio.h>
#include <stdlib.h>

#include "data/load/loading.h"
#include "distribute/runtime/joint_reading.h"
#include "support/cells.h"

/* Each worker reads the first 8 MiB alone, and the other 5 to 8 are divided. */
enum { ROWS = 150000, LATE = 140000, MOST_WORKERS = 3 };
#define HEADER "id,price,note,code,a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q,r,s,t,u,v,w,x,y,z,place\n"
#define BLANKS ",,,,,,,,,,,,,,,,,,,,,,,,,,,"
#define PLACE "a place whose name takes up much of the line"

/* `odd` is the text of row LATE, and `note` that of every note; either may be NULL. */
static const char *write_rows(const char *name, ls_range rows, const char *note, const char *odd)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "w");
    REQUIRE(file && fputs(HEADER, file) >= 0);
    for (size_t row = rows.first; row < rows.first + rows.count; row++) {
        if (odd && row == LATE)
            (void)fputs(odd, file);
        else /* The codes look like numbers in all but one share. */
            (void)fprintf(file, "u%zu,%zu.50,%s,%s%zu" BLANKS PLACE "\n%s", row % 5003, row % 997,
                          note ? note : "\"two\n\"\"lines\"\"\"", row == LATE - 30000 ? "x" : "",
                          row % 89, row % 9000 == 8999 ? "\n" : "");
    }
    REQUIRE(fclose(file) == 0);
    return path;
}

static const char *write_all(const char *name, const char *note, const char *odd)
{
    return write_rows(name, (ls_range){0, ROWS}, note, odd);
}

typedef struct worker {
    const char *path;
    const ls_data_options *options;
    ls_comm *comm;
    ls_progress_fn *hear;
    double seconds_lost; /* as if in earlier rounds */

    ls_error outcome;
    ls_digest rows; /* their cells, files and lines, and what was skipped */
    uint64_t bytes_sent;
} worker;

static bool keeps_text(const void *context, const char *column)
{
    (void)context, (void)column;
    return true;
}

static void add_text(ls_checksum *sum, const char *text)
{
    ls_checksum_add(sum, text, strlen(text) + 1);
}

static ls_status add_rows(void *sum, ls_table *chunk, ls_error *why)
{
    (void)why;
    for (size_t row = 0; row < chunk->rows; row++) {
        const ls_row_origin origin = ls_table_origin(chunk, row);
        ls_checksum_add(sum, &origin.line, sizeof origin.line);
        add_text(sum, origin.file);
        for (size_t i = 0; i < 4; i++)
            add_text(sum, ls_text_at(ls_table_column_at(chunk, i), row).bytes);
    }
    return LS_OK;
}

static void *work(void *context)
{
    worker *self = context;
    ls_data *data = ls_data_create();
    ls_data_add_files(data, self->path);
    ls_data_set_progress_fn(data, self->hear, NULL);
    const ls_row_filter how = {.options = self->options, .features = &(ls_features){0}};
    ls_joint_reading reading;
    ls_chunks chunks = {0};
    ls_error *why = &self->outcome;
    ls_status status = ls_joint_reading_begin(self->comm, data, &reading, why);
    reading.group.seconds_saved = -self->seconds_lost;
    if (status == LS_OK) status = ls_load_chunks(reading.data, how, &chunks, why);
    status = ls_joint_reading_end(&reading, status, &chunks, why);
    if (self->comm) self->bytes_sent = ls_comm_bytes_sent(self->comm);
    ls_comm_leave(self->comm, status == LS_OK ? NULL : why);

    ls_checksum sum;
    ls_checksum_start(&sum);
    if (status == LS_OK) {
        (void)ls_chunks_visit(&chunks, NULL, (ls_text_filter){keeps_text}, add_rows, &sum, why);
        ls_checksum_add(&sum, &chunks.large, sizeof chunks.large);
        ls_checksum_add(&sum, &chunks.metadata.skipped_rows, sizeof(size_t));
        add_text(&sum, chunks.metadata.first_skipped ? chunks.metadata.first_skipped : "");
    }
    self->rows = ls_checksum_finish(&sum);
    ls_chunks_release(&chunks);
    ls_data_destroy(data);
    return NULL;
}

/* The memory holds the rows, and makes a round of 10 MiB. */
static const ls_data_options *options_of(const char *threads, const char *on_bad_row)
{
    ls_settings *settings = SETTINGS("memory=256M", threads, on_bad_row);
    const ls_job *job = job_of(settings);
    ls_settings_destroy(settings);
    return &job->data;
}

static void run(worker *workers, size_t count)
{
    ls_comm *comms[MOST_WORKERS];
    pthread_t threads[MOST_WORKERS];
    OK(ls_comm_create_local(count, 600, comms, &err));
    for (size_t i = 0; i < count; i++) {
        workers[i].comm = comms[i];
        if (!workers[i].options) workers[i].options = options_of("threads=1", NULL);
        REQUIRE(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (size_t i = 0; i < count; i++)
        REQUIRE(pthread_join(threads[i], NULL) == 0);
}

static worker alone(const char *path, const char *on_bad_row)
{
    worker one = {.path = path, .options = options_of("threads=1", on_bad_row)};
    work(&one);
    return one;
}

static void expect_rows(const worker *got, const worker *wanted)
{
    assert_string_equal(got->outcome.message, "");
    assert_string_equal(got->rows.hex, wanted->rows.hex);
}

static bool sent_a_share(const worker *one)
{
    return one->bytes_sent > 1 << 20;
}

static void expect_shared(const char *path, size_t count, const char *on_bad_row)
{
    worker workers[MOST_WORKERS];
    for (size_t i = 0; i < count; i++)
        workers[i] = (worker){
            .path = path, .options = options_of(i == 1 ? "threads=2" : "threads=1", on_bad_row)};
    run(workers, count);
    const worker wanted = alone(path, on_bad_row);
    for (size_t i = 0; i < count; i++) {
        expect_rows(&workers[i], &wanted);
        REQUIRE(sent_a_share(&workers[i]));
    }
}

static void expect_refusal(const char *path, const char *text)
{
    worker workers[] = {{.path = path}, {.path = path}};
    run(workers, 2);
    const worker wanted = alone(path, NULL);
    REQUIRE(strstr(wanted.outcome.message, text) && sent_a_share(&workers[0]));
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(workers[i].outcome.status, LS_BAD_DATA);
        REQUIRE(strstr(workers[i].outcome.message, wanted.outcome.message));
    }
}

TEST(one_file_is_divided)
{
    expect_shared(write_all("one.csv", NULL, NULL), 3, NULL);
}

/* The quote inside a field turns the guess round, so that the cut falls inside a record. */
TEST(a_cut_inside_quotes_is_mended)
{
    const char *path = write_all("cut.csv", "\"two\nlines\"", NULL);
    const char *text = read_whole(path).bytes;
    FILE *file = fopen(path, "r+");
    REQUIRE(file && fseek(file, strstr(text + (9 << 20), "whose") - text, SEEK_SET) == 0);
    REQUIRE(fputc('"', file) != EOF && fclose(file) == 0);
    worker workers[] = {{.path = path}, {.path = path}};
    run(workers, 2);
    const worker wanted = alone(path, NULL);
    expect_rows(&workers[0], &wanted);
    expect_rows(&workers[1], &wanted);
    REQUIRE(sent_a_share(&workers[0]) && !sent_a_share(&workers[1]));
}

TEST(many_files_are_divided_unless_they_are_small)
{
    static const size_t ends[] = {0, 50000, 80000, 80010, 110000, 110010};
    for (size_t i = 1; i < LS_COUNT(ends); i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "part-%zu.csv", i);
        write_rows(name, (ls_range){ends[i - 1], ends[i] - ends[i - 1]}, NULL, NULL);
    }
    expect_shared(scratch_path("part-*.csv"), 2, NULL);
}

TEST(a_bad_row_is_refused_or_skipped_as_it_is_alone)
{
    const char *path = write_all("bad.csv", NULL, "short,row\n");
    expect_refusal(path, "bad.csv, line 280017, column 3 ('note'): the row ends after 2");
    FILE *file = fopen(path, "a");
    REQUIRE(file && fputs("and,another\n", file) >= 0 && fclose(file) == 0);
    write_rows("bad-1.csv", (ls_range){LATE - 10, 20}, NULL, "the,first\n");
    expect_shared(path, 2, "on_bad_row=skip");
    expect_shared(scratch_path("bad*.csv"), 2, "on_bad_row=skip");
}

TEST(a_row_of_totals_is_found_at_the_end_of_a_share)
{
    double sum = 0;
    for (size_t row = 0; row < LATE; row++)
        sum += (double)(row % 997) + 0.5;
    char totals[128];
    (void)snprintf(totals, sizeof totals, "Total,%.2f,," BLANKS "\n", sum);
    write_rows("totals-1.csv", (ls_range){0, LATE + 1}, "", totals);
    write_rows("totals-2.csv", (ls_range){0, 10}, "", NULL);
    expect_refusal(scratch_path("totals-*.csv"), "this is a row of totals");
}

TEST(workers_with_other_text_keep_their_own_rows)
{
    worker workers[] = {{.path = write_all("ours.csv", "", "u1,1.50,,1" BLANKS "\n")},
                        {.path = write_all("theirs.csv", "", "u1,2.50,,1" BLANKS "\n")}};
    run(workers, 2);
    for (size_t i = 0; i < 2; i++) {
        const worker wanted = alone(workers[i].path, NULL);
        REQUIRE(sent_a_share(&workers[i]));
        expect_rows(&workers[i], &wanted);
    }
    workers[1] = (worker){.path = write_rows("few.csv", (ls_range){0, 10}, "", NULL)};
    const worker before = workers[0];
    run(workers, 2);
    expect_rows(&workers[0], &before);
}

TEST(sharing_ends_only_once_every_worker_loses_time)
{
    const char *path = write_all("slow.csv", "", NULL);
    const worker wanted = alone(path, NULL);
    for (size_t all = 0; all < 2; all++) {
        worker workers[] = {{.path = path, .seconds_lost = 9},
                            {.path = path, .seconds_lost = all ? 9 : 0}};
        run(workers, 2);
        expect_rows(&workers[0], &wanted);
        assert_int_equal(sent_a_share(&workers[0]), !all);
    }
}

static bool give_up(void *context, ls_stage stage, uint64_t rows, uint64_t total)
{
    (void)context, (void)stage, (void)total;
    return rows < ROWS / 2;
}

TEST(a_worker_that_fails_ends_the_others)
{
    const char *path = write_all("left.csv", "", NULL);
    worker workers[] = {{.path = path}, {.path = path}, {.path = path, .hear = give_up}};
    run(workers, 3);
    for (size_t i = 0; i < 2; i++)
        assert_string_equal(workers[i].outcome.message, "rank 2: cancelled on request");
}

RUN_TESTS(CASE(one_file_is_divided), CASE(a_cut_inside_quotes_is_mended),
          CASE(many_files_are_divided_unless_they_are_small),
          CASE(a_bad_row_is_refused_or_skipped_as_it_is_alone),
          CASE(a_row_of_totals_is_found_at_the_end_of_a_share),
          CASE(workers_with_other_text_keep_their_own_rows),
          CASE(sharing_ends_only_once_every_worker_loses_time),
          CASE(a_worker_that_fails_ends_the_others))
