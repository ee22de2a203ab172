/* Reads Parquet through DuckDB, which hands over Arrow batches. We open the file ourselves and give
 * DuckDB only its descriptor, so no name is ever taken for SQL, a glob, an address or a partition.
 */
#include "data/formats/formats.h"

static bool is_parquet(ls_text start)
{
    return ls_starts_with(start, "PAR1\x15", 5);
}

#ifdef LS_HAVE_DUCKDB

#include <stdio.h>

#include "data/formats/arrow/arrow.h"
#include "data/formats/arrow/duckdb_library.h"
#include "data/formats/arrow/metadata.h"

/* DuckDB turns longer decimals into doubles, and some of its versions into the wrong ones. */
enum { MOST_DECIMAL_DIGITS = 38 };

typedef struct query {
    const ls_duckdb *api;
    const char *name;
    char path[32];
    duckdb_database database;
    duckdb_connection connection;
    duckdb_prepared_statement statement;
    duckdb_result result;
    struct ArrowSchema schema;
    ls_arrow_hint *hints;
    ls_arena arena;
} query;

/* Gives the first line of DuckDB's message, in which the file has its own name again. */
static ls_status refuse(const query *own, const char *message, ls_error *err)
{
    if (!message) message = "DuckDB gave no reason";
    const char *end = message + strcspn(message, "\n");
    const bool memory = strncmp(message, "Out of Memory", 13) == 0;
    const ls_status status = memory ? LS_OUT_OF_MEMORY : LS_BAD_DATA;
    const char *path = memmem(message, (size_t)(end - message), own->path, strlen(own->path));
    ls_error_set(err, status, "{file:%s} cannot be read as Parquet: %.*s", own->name,
                 (int)((path ? path : end) - message), message);
    if (path) path += strlen(own->path);
    if (path) ls_error_append(err, "{file:%s}%.*s", own->name, (int)(end - path), path);
    /* DuckDB lacks a few encodings. */
    if (!memory)
        ls_error_append(err,
                        "; if another program reads it, save it again there with its defaults");
    return status;
}

static ls_status open_database(query *own, ls_error *err)
{
    static const char *const options[][2] = {{"autoinstall_known_extensions", "false"},
                                             {"autoload_known_extensions", "false"},
                                             {"temp_directory", ""},
                                             {"preserve_insertion_order", "true"},
                                             {"arrow_large_buffer_size", "true"},
                                             {"threads", "1"}};
    const ls_duckdb *api = own->api;
    duckdb_config config = NULL;
    if (api->duckdb_create_config(&config) != DuckDBSuccess) return ls_fail_memory(err);
    char *message = NULL;
    bool opened = true;
    for (size_t i = 0; opened && i < LS_COUNT(options); i++)
        opened = api->duckdb_set_config(config, options[i][0], options[i][1]) == DuckDBSuccess;
    opened = opened &&
             api->duckdb_open_ext(NULL, &own->database, config, &message) == DuckDBSuccess &&
             api->duckdb_connect(own->database, &own->connection) == DuckDBSuccess;
    api->duckdb_destroy_config(&config);
    if (opened) return LS_OK;
    ls_error_set(err, LS_UNSUPPORTED, "cannot start DuckDB to read {file:%s}: %s", own->name,
                 message ? message : "it refuses an option");
    api->duckdb_free(message);
    return LS_UNSUPPORTED;
}

static ls_status run(const query *own, const char *sql, ls_error *err)
{
    duckdb_result result;
    const ls_status status = own->api->duckdb_query(own->connection, sql, &result) == DuckDBSuccess
                                 ? LS_OK
                                 : refuse(own, own->api->duckdb_result_error(&result), err);
    own->api->duckdb_destroy_result(&result);
    return status;
}

static ls_status read_schema(query *own, ls_error *err)
{
    const ls_duckdb *api = own->api;
    char sql[96];
    (void)snprintf(sql, sizeof sql, "SELECT * FROM read_parquet('%s') LIMIT 0", own->path);
    duckdb_arrow empty = NULL;
    duckdb_arrow_schema schema = (duckdb_arrow_schema)&own->schema;
    const bool found = api->duckdb_query_arrow(own->connection, sql, &empty) == DuckDBSuccess &&
                       api->duckdb_query_arrow_schema(empty, &schema) == DuckDBSuccess;
    const ls_status status =
        found ? LS_OK : refuse(own, empty ? api->duckdb_query_arrow_error(empty) : NULL, err);
    api->duckdb_destroy_arrow(&empty);
    return status;
}

/* The elements of the schema come depth first, from its root. DuckDB's own names for the columns
 * will not do, as it changes those that differ only in case. */
static ls_status take_elements(query *own, duckdb_result *elements, ls_error *err)
{
    const ls_duckdb *api = own->api;
    const idx_t count = api->duckdb_row_count(elements);
    for (idx_t row = 1, column = 0; column < (idx_t)own->schema.n_children; column++) {
        ls_arrow_hint *hint = &own->hints[column];
        char *name = row < count ? api->duckdb_value_varchar(elements, 0, row) : NULL;
        hint->name =
            ls_arena_format(&own->arena, "%s", name ? name : own->schema.children[column]->name);
        api->duckdb_free(name);
        for (int64_t left = 1; left > 0 && row < count; row++) {
            left += api->duckdb_value_int64(elements, 1, row) - 1;
            if (api->duckdb_value_int64(elements, 2, row) > MOST_DECIMAL_DIGITS)
                hint->unreadable =
                    "its decimals have more than 38 digits; save it with fewer, or as double";
        }
    }
    return ls_arena_check(&own->arena, err);
}

static ls_status take_arrow_schema(query *own, duckdb_result *messages, ls_error *err)
{
    (void)err;
    if (own->api->duckdb_row_count(messages) == 0) return LS_OK;
    const duckdb_blob message = own->api->duckdb_value_blob(messages, 0, 0);
    for (size_t i = 0; message.data && i < (size_t)own->schema.n_children; i++)
        own->hints[i].duration = ls_arrow_duration_format((ls_text){message.data, message.size}, i);
    own->api->duckdb_free(message.data);
    return LS_OK;
}

/* fastparquet stores durations as times of day. pandas lists the columns in their order. */
static ls_status take_pandas_types(query *own, duckdb_result *texts, ls_error *err)
{
    if (own->api->duckdb_row_count(texts) == 0) return LS_OK;
    const duckdb_blob text = own->api->duckdb_value_blob(texts, 0, 0);
    json_error_t fault;
    json_t *metadata = json_loadb(text.data, text.size, 0, &fault);
    own->api->duckdb_free(text.data);
    if (!metadata && json_error_code(&fault) == json_error_out_of_memory)
        return ls_fail_memory(err);
    for (size_t i = 0; i < (size_t)own->schema.n_children; i++) {
        const json_t *column = json_array_get(json_object_get(metadata, "columns"), i);
        const char *type = ls_json_text(column, "numpy_type");
        own->hints[i].is_timedelta = type && strncmp(type, "timedelta64", 11) == 0 &&
                                     ls_json_text_is(column, "field_name", own->hints[i].name);
    }
    json_decref(metadata);
    return LS_OK;
}

static ls_status read_hints(query *own, ls_error *err)
{
    static const struct {
        const char *before_path, *after_path;
        ls_status (*take)(query *own, duckdb_result *result, ls_error *err);
    } questions[] = {
        {"SELECT name, num_children, precision FROM parquet_schema", "", take_elements},
        {"SELECT from_base64(decode(value)) FROM parquet_kv_metadata",
         "WHERE key = 'ARROW:schema'::BLOB", take_arrow_schema},
        {"SELECT value FROM parquet_kv_metadata", "WHERE key = 'pandas'::BLOB", take_pandas_types}};
    own->hints = LS_NEW(&own->arena, ls_arrow_hint, (size_t)own->schema.n_children);
    ls_status status = ls_arena_check(&own->arena, err);
    for (size_t i = 0; status == LS_OK && i < LS_COUNT(questions); i++) {
        char sql[192];
        (void)snprintf(sql, sizeof sql, "%s('%s') %s", questions[i].before_path, own->path,
                       questions[i].after_path);
        duckdb_result result;
        status = own->api->duckdb_query(own->connection, sql, &result) == DuckDBSuccess
                     ? questions[i].take(own, &result, err)
                     : refuse(own, own->api->duckdb_result_error(&result), err);
        own->api->duckdb_destroy_result(&result);
    }
    return status;
}

/* Rows are read with all other access to files turned off. From 1.2 on, DuckDB can be told to allow
 * one path. Before that it refuses the setting, and checks access only as it prepares. */
static ls_status start(query *own, ls_error *err)
{
    const ls_duckdb *api = own->api;
    char sql[96];
    (void)snprintf(sql, sizeof sql, "SET allowed_paths = ['%s']", own->path);
    if (run(own, sql, NULL) == LS_OK) LS_TRY(run(own, "SET enable_external_access = false", err));
    LS_TRY(read_schema(own, err));
    LS_TRY(read_hints(own, err));
    (void)snprintf(sql, sizeof sql, "SELECT * FROM read_parquet('%s')", own->path);
    if (api->duckdb_prepare(own->connection, sql, &own->statement) != DuckDBSuccess)
        return refuse(own, api->duckdb_prepare_error(own->statement), err);
    LS_TRY(run(own, "SET enable_external_access = false", err));
    if (api->duckdb_execute_prepared_streaming(own->statement, &own->result) == DuckDBSuccess)
        return LS_OK;
    return refuse(own, api->duckdb_result_error(&own->result), err);
}

static ls_status read_batches(query *own, ls_arrow_reader *reader, ls_error *err)
{
    const ls_duckdb *api = own->api;
    for (duckdb_data_chunk chunk = NULL; (chunk = api->duckdb_stream_fetch_chunk(own->result));) {
        struct ArrowArray batch = {0};
        duckdb_arrow_array place = (duckdb_arrow_array)&batch;
        api->duckdb_result_arrow_array(own->result, chunk, &place);
        api->duckdb_destroy_data_chunk(&chunk);
        const ls_status status = ls_arrow_read(reader, &batch, err);
        if (batch.release) batch.release(&batch);
        LS_TRY(status);
    }
    const char *failure = api->duckdb_result_error(&own->result);
    return failure ? refuse(own, failure, err) : LS_OK;
}

static ls_status read_file(query *own, const ls_read_request *request, ls_arrow_reader *reader,
                           ls_error *err)
{
    ls_stream *stream = request->stream;
    LS_TRY(ls_stream_make_seekable(stream, &request->options->budget, err));
    (void)snprintf(own->path, sizeof own->path, "/proc/self/fd/%d", stream->descriptor);
    LS_TRY(open_database(own, err));
    LS_TRY(start(own, err));
    if (!ls_table_set_origin(reader->maker.table, stream->name, 0)) return ls_fail_memory(err);
    reader->hints = own->hints;
    LS_TRY(ls_arrow_open(reader, &own->schema, err));
    return read_batches(own, reader, err);
}

static ls_status read_parquet(const ls_read_request *request, ls_error *err)
{
    const ls_stream *stream = request->stream;
    query own = {.name = stream->name};
    LS_TRY(ls_duckdb_load(stream->name, &own.api, err));
    ls_arrow_reader reader = {
        .maker = ls_cell_maker_for(request->table, request->options, request->filter),
        .name = stream->name};
    const ls_status status = read_file(&own, request, &reader, err);
    ls_arrow_close(&reader);
    ls_arena_release(&own.arena);
    if (own.schema.release) own.schema.release(&own.schema);
    own.api->duckdb_destroy_result(&own.result);
    own.api->duckdb_destroy_prepare(&own.statement);
    own.api->duckdb_disconnect(&own.connection);
    own.api->duckdb_close(&own.database);
    return status;
}

#else

static ls_status read_parquet(const ls_read_request *request, ls_error *err)
{
    const ls_stream *stream = request->stream;
    return ls_fail(err, LS_UNSUPPORTED,
                   "{file:%s} is Parquet, and this lockstep was built without DuckDB; install "
                   "conda-forge's libduckdb, as `make parquet` does, and build again",
                   stream->name);
}

#endif

const ls_format ls_parquet_format = {.name = "Parquet", .sniff = is_parquet, .read = read_parquet};
