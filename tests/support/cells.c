#include "support/cells.h"

#include <stdio.h>
#include <sys/stat.h>

ls_table loaded;
static ls_data *held_data;
static ls_settings *held_settings;

static bool keeps_text(const void *context, const char *column)
{
    (void)context;
    return strncmp(column, "number", 6) != 0;
}

void unload(void)
{
    ls_table_release(&loaded);
    ls_data_destroy(held_data);
    ls_settings_destroy(held_settings);
    held_data = NULL;
    held_settings = NULL;
}

ls_status load_data(ls_data *data, ls_settings *settings)
{
    unload();
    held_data = data;
    held_settings = settings;
    loaded.missing = job_of(settings)->data.missing;
    return ls_data_read(data, &job_of(settings)->data, (ls_text_filter){keeps_text, NULL}, &loaded,
                        &err);
}

ls_status load_file(const char *path, ls_settings *settings)
{
    ls_data *data = ls_data_create();
    ls_data_add_files(data, path);
    return load_data(data, settings);
}

const char *cell_at(const char *column, size_t row)
{
    const ls_column *cells = ls_table_find(&loaded, column);
    if (!cells) FAIL("there is no column '%s'", column);
    REQUIRE(cells->type == LS_CELL_WORD && row < loaded.rows);
    REQUIRE(cells->cells.size == loaded.rows * sizeof(int32_t));
    return ls_text_at(cells, row).bytes;
}

void check_cells(const char *column, const char *wanted, const char *file, int line)
{
    size_t size = 1;
    for (size_t row = 0; row < loaded.rows; row++)
        size += strlen(cell_at(column, row)) + 1;
    char *got = scratch_memory(size, 1), *end = got;
    for (size_t row = 0; row < loaded.rows; row++)
        end = stpcpy(stpcpy(end, row > 0 ? "," : ""), cell_at(column, row));
    if (strcmp(got, wanted) != 0)
        fail_at(file, line, "column '%s' is \"%s\", not \"%s\"", column, got, wanted);
}

ls_text read_whole(const char *path)
{
    struct stat facts;
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fstat(fileno(file), &facts) == 0);
    const size_t size = (size_t)facts.st_size;
    char *bytes = scratch_memory(size + 1, 1);
    REQUIRE(fread(bytes, 1, size, file) == size && fclose(file) == 0);
    return (ls_text){bytes, size};
}
