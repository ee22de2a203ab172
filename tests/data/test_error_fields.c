/* Typical mistakes, and the fields by which a program can tell where they are. */
#include "support/testing.h"

/* NULL is for a field that the error must not have. */
#define FIELD(name, wanted) check_field(LS_ERROR_##name, wanted, __LINE__)

static void check_field(ls_error_field field, const char *wanted, int line)
{
    char text[1024];
    const bool found = ls_error_get(&err, field, text, sizeof text);
    if (found != (wanted != NULL) || (wanted && strcmp(text, wanted) != 0))
        fail_at(__FILE__, line, "the field is '%s' in: %s", text, err.message);
}

/* Training must fail. It destroys both. */
static void refuse_data(ls_data *data, ls_settings *settings)
{
    ls_estimator *estimator = NULL;
    ls_settings_set(settings, "model_dir", scratch_path("model"));
    ls_status status = ls_estimator_create(settings, &estimator, &err);
    if (status == LS_OK) status = ls_estimator_train(estimator, data, NULL, NULL, &err);
    assert_int_not_equal(status, LS_OK);
    ls_settings_locate(settings, &err);
    ls_estimator_destroy(estimator);
    ls_settings_destroy(settings);
    ls_data_destroy(data);
}

static void refuse_file(const char *path, ls_settings *settings)
{
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    refuse_data(data, settings);
}

static void refuse_text(const char *text, ls_settings *settings)
{
    const char *path = scratch_text("rows", text);
    refuse_file(path, settings);
    FIELD(FILE, path);
}

TEST(a_bad_cell_has_its_line_or_row_and_its_column)
{
    refuse_text("x,y\n1,0\n2,1\nwet,0\n", SETTINGS("label=y", "numeric=x", "header=true"));
    FIELD(LINE, "4"), FIELD(COLUMN, "x"), FIELD(VALUE, "wet"), FIELD(ROW, NULL);
    refuse_text("{\"x\":1,\"y\":0}\n{\"x\":\"wet\",\"y\":1}\n", SETTINGS("label=y", "numeric=x"));
    FIELD(LINE, "2"), FIELD(COLUMN, "x"), FIELD(VALUE, "wet");
    refuse_text("[{\"x\":1,\"y\":0},{\"x\":\"wet\",\"y\":1}]", SETTINGS("label=y", "numeric=x"));
    FIELD(ROW, "2"), FIELD(COLUMN, "x"), FIELD(LINE, NULL);
    refuse_text("day,y\n01/02/2024,0\n03/04/2024,1\n", SETTINGS("label=y"));
    FIELD(LINE, "2"), FIELD(OPTION, "date_order"), FIELD(ADVICE, "give --date-order dmy or mdy");
}

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    (void)stream;
    static struct ArrowSchema y = {.format = "u", .name = "y"}, *fields[] = {&y};
    *out = (struct ArrowSchema){
        .format = "+s", .n_children = 1, .children = fields, .release = release_schema};
    return 0;
}

static int give_batch(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    static const int32_t offsets[] = {0, 1, 4};
    static const void *buffers[] = {NULL, offsets, "1wet"};
    static struct ArrowArray y = {.length = 2, .n_buffers = 3, .buffers = buffers},
                             *fields[] = {&y};
    *out = (struct ArrowArray){.length = 2,
                               .n_buffers = 1,
                               .buffers = buffers,
                               .n_children = 1,
                               .children = fields,
                               .release = stream->private_data ? NULL : release_array};
    stream->private_data = stream;
    return 0;
}

static void refuse_arrow(ls_settings *settings)
{
    ls_data *data = ls_data_create();
    ls_data_add_arrow(data, &(struct ArrowArrayStream){.get_schema = give_schema,
                                                       .get_next = give_batch,
                                                       .release = release_stream});
    refuse_data(data, settings);
}

TEST(rows_from_arrow_name_no_file)
{
    refuse_arrow(SETTINGS("label=y", "task=regression"));
    FIELD(ROW, "1"), FIELD(COLUMN, "y"), FIELD(VALUE, "wet"), FIELD(FILE, NULL);
    refuse_arrow(SETTINGS("label=z"));
    FIELD(COLUMN, "z"), FIELD(FILE, NULL);
}

TEST(a_missing_column_has_the_option_that_named_it)
{
    refuse_text("x,y\n1,0\n2,1\n", SETTINGS("label=y", "ignore=zone"));
    FIELD(COLUMN, "zone"), FIELD(OPTION, "ignore");
    refuse_file(scratch_text("rows", "x,y\n1,0\n2,1\n"), SETTINGS("label=y", "ignore=y"));
    FIELD(COLUMN, "y"), FIELD(OPTION, "label");
}

TEST(a_missing_or_damaged_file_is_named)
{
    refuse_file(scratch_path("absent.csv"), SETTINGS("label=y"));
    FIELD(FILE, scratch_path("absent.csv"));
    refuse_text("\x1f\x8b\x08", SETTINGS("label=y"));
    refuse_text("PAR1\x15 and no more", SETTINGS("label=y"));
    refuse_text("PK\3\4 and no more", SETTINGS("label=y"));
    refuse_text("<html>\n", SETTINGS("label=y"));
    ls_model *model = NULL;
    const char *path = scratch_text("model.safetensors", "not a checkpoint");
    assert_int_equal(ls_model_load(path, NULL, &model, &err), LS_DAMAGED);
    FIELD(FILE, path);
}

TEST(a_bad_value_has_its_option_and_not_another_programs)
{
    refuse_data(NULL, SETTINGS("batch_size=many"));
    FIELD(OPTION, "batch_size"), FIELD(VALUE, "many");
    refuse_text("x,y\n1,0\n", SETTINGS("label=y", "encoding=runes"));
    FIELD(OPTION, "encoding"), FIELD(VALUE, "runes");
}

TEST(a_job_files_mistake_has_its_line)
{
    const char *job = scratch_text("job.yaml", "label: y\n\nignore: [zone]\n");
    ls_settings *settings = ls_settings_create();
    OK(ls_settings_load(settings, job, "train", NULL, &err));
    refuse_file(scratch_text("rows", "x,y\n1,0\n2,1\n"), settings);
    FIELD(FILE, job), FIELD(LINE, "3"), FIELD(COLUMN, "zone");
}

RUN_TESTS(CASE(a_bad_cell_has_its_line_or_row_and_its_column), CASE(rows_from_arrow_name_no_file),
          CASE(a_missing_column_has_the_option_that_named_it),
          CASE(a_missing_or_damaged_file_is_named),
          CASE(a_bad_value_has_its_option_and_not_another_programs),
          CASE(a_job_files_mistake_has_its_line))
