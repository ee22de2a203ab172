#include "fuzz/targets.h"

#include <stdio.h>
#include <stdlib.h>

#include "data/formats/arrow/metadata.h"
#include "data/formats/json/file.h"
#include "data/io/spill_file.h"
#include "data/load/cache.h"
#include "data/table/pack.h"
#include "distribute/shards/service.h"
#include "fuzz/request.h"
#include "graph/describe.h"
#include "support/cells.h"
#include "support/minimize.h"

/* The first byte chooses among a target's ways. */
static size_t take_choice(ls_text *input, size_t count)
{
    if (input->length == 0) return 0;
    *input = (ls_text){input->bytes + 1, input->length - 1};
    return (unsigned char)input->bytes[-1] % count;
}

/* Destroys the settings. */
static bool inspects(const char *path, ls_settings *settings)
{
    ls_data *data = ls_data_create();
    ls_report *report = NULL;
    ls_data_add_files(data, path);
    ls_settings_set(settings, "threads", "1");
    const ls_status status = ls_data_inspect(data, settings, &report, &err);
    ls_report_destroy(report);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return status == LS_OK;
}

static bool text(ls_text input)
{
    static const char *const ways[][2] = {{"seed", "0"},        {"on_bad_row", "skip"},
                                          {"decimal", "comma"}, {"list_separator", "|"},
                                          {"skip_lines", "1"},  {"label", "y"}};
    const char *const *way = ways[take_choice(&input, LS_COUNT(ways))];
    ls_settings *settings = ls_settings_create();
    ls_settings_set(settings, way[0], way[1]);
    OK(ls_settings_check(settings, &err));
    return inspects(write_input("table", input), settings);
}

/* Whatever is sound as a whole must wait for more at any cut, and not fail there. */
static bool json(ls_text input)
{
    const size_t cut = take_choice(&input, 256);
    const ls_json_rules rules = {
        .layout = ls_json_layout_of(input), .separator = "|", .encoding = "UTF-8"};
    const char *bracket = memchr(input.bytes, '[', input.length);
    const size_t start =
        rules.layout.form == LS_JSON_ARRAY ? (size_t)(bracket + 1 - input.bytes) : 0;
    const ls_text rows = {input.bytes + start, input.length - start};
    ls_json_scanner scanner = {0};
    ls_json_scan(&scanner, &rules, rows, true);
    if (scanner.fatal.why.status == LS_OK) {
        ls_json_scan(&scanner, &rules, (ls_text){rows.bytes, ls_min(cut, rows.length)}, false);
        REQUIRE(scanner.fatal.why.status == LS_OK);
    }
    ls_json_scanner_release(&scanner);
    return inspects(write_input("rows.json", input),
                    SETTINGS(cut % 2 ? "on_bad_row=skip" : "seed=0"));
}

static bool xlsx(ls_text input)
{
    return inspects(seal_workbook(input), ls_settings_create());
}

static bool arrow_metadata(ls_text input)
{
    const size_t column = take_choice(&input, 4);
    return ls_arrow_duration_format(input, column) != NULL;
}

static bool any_file(ls_text input)
{
    return inspects(write_input("array", input), ls_settings_create());
}

static bool tfrecord(ls_text input)
{
    return inspects(seal_records(input), ls_settings_create());
}

static bool predicts(const char *path, const char *rows)
{
    ls_model *model = NULL;
    ls_data *data = ls_data_create();
    ls_predictions *predictions = NULL;
    ls_data_add_files(data, rows);
    ls_status status = ls_model_load(path, NULL, &model, &err);
    if (status == LS_OK) status = ls_model_predict(model, data, &predictions, &err);
    ls_predictions_destroy(predictions);
    ls_model_destroy(model);
    ls_data_destroy(data);
    return status == LS_OK;
}

#define FIXTURES GOLDEN_DIR "/../fixtures"

static bool checkpoint(ls_text input)
{
    return predicts(seal_checkpoint(input), FIXTURES "/format-1/rows.csv");
}

/* The input takes the place of a custom model's graph. */
static bool stored_graph(ls_text input)
{
    static const char *const models[][2] = {
        {FIXTURES "/format-3/custom/export.safetensors", FIXTURES "/format-3/custom/rows.csv"},
        {FIXTURES "/format-3/shapes/export.safetensors", FIXTURES "/format-3/shapes/rows.csv"}};
    const char *const *model = models[take_choice(&input, LS_COUNT(models))];
    json_t *graph = json_loadb(input.bytes, input.length, 0, NULL);
    const bool accepted = graph && predicts(seal_with_graph(model[0], graph), model[1]);
    json_decref(graph);
    return accepted;
}

#define ESTIMATOR GOLDEN_DIR "/estimators/v1_sgd"

static bool bundle(ls_text input)
{
    static const char *directory;
    if (!directory) {
        directory = scratch_path("imported");
        (void)write_input("model.ckpt-5.data-00000-of-00001",
                          read_whole(ESTIMATOR "/model.ckpt-5.data-00000-of-00001"));
    }
    ls_settings *settings = ls_settings_create();
    OK(ls_settings_load(settings, ESTIMATOR "/job.json", "import", NULL, &err));
    ls_settings_set(settings, "model_dir", directory);
    const bool whole_file = take_choice(&input, 2);
    const ls_status status =
        ls_import(whole_file ? write_input("model.ckpt-5.index", input) : seal_bundle_index(input),
                  settings, NULL, &err);
    ls_settings_destroy(settings);
    remove_tree(directory);
    return status == LS_OK;
}

static bool job_file(ls_text input)
{
    ls_settings *settings = ls_settings_create();
    const ls_status status =
        ls_settings_load(settings, write_input("job.yaml", input), NULL, NULL, &err);
    if (status != LS_OK) ls_settings_locate(settings, &err);
    ls_settings_destroy(settings);
    return status == LS_OK;
}

static bool tf_config(ls_text input)
{
    const bool for_tpu = take_choice(&input, 2);
    char *value = strndup(input.bytes, input.length);
    REQUIRE(value && setenv("TF_CONFIG", value, 1) == 0);
    free(value);
    ls_cluster cluster;
    const ls_status status = for_tpu ? ls_cluster_resolve_for_tpu(NULL, NULL, &cluster, &err)
                                     : ls_cluster_resolve(NULL, &cluster, &err);
    ls_cluster_release(&cluster);
    REQUIRE(unsetenv("TF_CONFIG") == 0);
    return status == LS_OK;
}

/* The input is a cache without its two digests. The rows that it stands for have one column. */
static bool cache(ls_text input)
{
    static const char *rows, *directory;
    if (!rows) {
        rows = scratch_text("rows.csv", "parsed\n1\n");
        directory = scratch_path("");
    }
    ls_settings *settings = SETTINGS("threads=1");
    ls_settings_set(settings, "cache_dir", directory);
    ls_data *data = ls_data_create();
    ls_data_add_files(data, rows);
    const ls_job *job = NULL;
    OK(ls_job_resolve(&(ls_job_inputs){.settings = settings}, &job, &err));
    const ls_cache_key key = ls_cache_key_of(data, &job->data);
    ls_job_destroy(job);
    ls_writer file = {0};
    ls_write_bytes(&file, input.bytes, input.length);
    ls_write_bytes(&file, key.state.hex, LS_CHECKSUM_DIGITS);
    ls_write_bytes(&file, ls_digest_of(input.bytes, input.length - ls_min(input.length, 8)).hex,
                   LS_CHECKSUM_DIGITS);
    char name[64];
    (void)snprintf(name, sizeof name, "%s" LS_CACHE_SUFFIX, key.place.hex);
    (void)write_input(name, (ls_text){file.bytes.data, file.bytes.size});
    ls_buffer_release(&file.bytes);
    ls_report *report = NULL;
    const bool reused = ls_data_inspect(data, settings, &report, &err) == LS_OK &&
                        ls_report_number(report, "rows") > 1;
    ls_report_destroy(report);
    ls_data_destroy(data);
    ls_settings_destroy(settings);
    return reused;
}

/* A server with one table of six rows, in two slices. */
static bool serves(const ls_buffer *request)
{
    ls_slices *slices = NULL;
    ls_graph *graph = ls_graph_create(true);
    ls_tensor *found = ls_graph_embedding(graph, ls_graph_ids(graph, 1), 6, 2, LS_COMBINE_SUM);
    ls_graph_minimize(graph, &(ls_optimizer){LS_ADAM, 1, .every_row = true},
                      ls_graph_batch_mean(graph, ls_graph_sum_columns(graph, found)));
    OK(ls_slices_create("the server", 0, 1, &slices, &err));
    ls_shard_service service = ls_shard_service_of(slices, LS_REQUEST_SETTLE);
    service.rpc.client = "a worker";
    OK(ls_slices_add(service.slices, graph, &(ls_slicing){"embedding_weights", {6, 2}}, 1, &err));
    ls_writer reply = {0};
    OK(ls_rpc_answer(&service.rpc, request, &reply, &err));
    ls_reader reader = ls_reader_of(&reply.bytes);
    const ls_status status = ls_read_outcome(&reader, &err);
    ls_buffer_release(&reply.bytes);
    ls_arena_release(&service.arena);
    ls_slices_destroy(service.slices);
    ls_graph_destroy(graph);
    return status == LS_OK;
}

static bool unpacks_table(const ls_buffer *bytes)
{
    ls_table table = {0};
    ls_reader reader = ls_reader_of(bytes);
    const bool sound = ls_table_unpack(&reader, &table) && !reader.failed;
    ls_table_release(&table);
    return sound;
}

static bool parses_graph(const ls_buffer *bytes)
{
    json_t *description = json_loadb(bytes->data, bytes->size, 0, NULL);
    ls_graph *graph = NULL;
    const ls_status status = ls_graph_parse(description, &graph, &err);
    ls_graph_destroy(graph);
    json_decref(description);
    return status == LS_OK;
}

static bool message(ls_text input)
{
    static bool (*const kinds[])(const ls_buffer *) = {serves, unpacks_table, parses_graph};
    const size_t kind = take_choice(&input, LS_COUNT(kinds));
    /* Aligned as a received one is, and of just its size. */
    const ls_buffer copy = {malloc(ls_max(input.length, 1)), input.length};
    REQUIRE(copy.data);
    memcpy(copy.data, input.bytes, input.length);
    const bool accepted = kinds[kind](&copy);
    free(copy.data);
    return accepted;
}

#ifdef LS_HAVE_TLS
static bool connection_stream(ls_text input)
{
    const connection_part part = (connection_part)take_choice(&input, CONNECTION_STRANGER + 1);
    return connection_accepts(input, part);
}
#endif

#ifdef LS_HAVE_SERVER
static bool request(ls_text input)
{
    return request_accepts(input.bytes, input.length);
}
#endif

const fuzz_target *fuzz_target_at(size_t index)
{
    static const fuzz_target targets[] = {
#ifdef LS_HAVE_SERVER
        {"request", request},
#endif
#ifdef LS_HAVE_TLS
        {"connection", connection_stream},
#endif
        {"text", text},
        {"idx", any_file},
        {"archive", any_file},
        {"json", json},
        {"xlsx", xlsx},
        {"arrow_metadata", arrow_metadata},
        {"tfrecord", tfrecord},
        {"checkpoint", checkpoint},
        {"bundle", bundle},
        {"job_file", job_file},
        {"tf_config", tf_config},
        {"cache", cache},
        {"message", message},
        {"graph", graph_accepts},
        {"stored_graph", stored_graph}};
    return index < LS_COUNT(targets) ? &targets[index] : NULL;
}
