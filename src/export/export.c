#include "export/export.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/math/float_mode.h"
#include "model/stored_graph.h"
#include "remote/files.h"
#include "remote/upload.h"
#include "score/model.h"
#include "store/checkpoint.h"

/* The length of the run is left out, as a loaded model does not keep it. Equal weights then give
 * equal files, whether they come from a run or from its checkpoint. */
static json_t *describe(const ls_spec *spec, const ls_weights *weights, uint64_t step, bool own,
                        const ls_digest *digest)
{
    json_t *description = ls_spec_describe(spec);
    for (const ls_setting *each = ls_all_settings; each->name; each++)
        if (each->gives_length)
            (void)json_object_del(json_object_get(description, "settings"), each->name);
    description = ls_json_put(description, "exported", json_true());
    description = ls_json_put(description, "step", ls_json_count(step));
    description = ls_json_put(description, "weights_digest", json_string(digest->hex));
    if (!own) return description;
    description = ls_json_put(description, "model", json_string("own"));
    return ls_json_put(description, "variables", ls_weights_describe(weights));
}

/* A custom model's spec does not say that it is one, if it has no function and no graph. */
static ls_status write_safetensors(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                                   bool own, ls_atomic_file *atomic_file, ls_error *err)
{
    ls_digest digest;
    LS_TRY(ls_weights_digest(weights, &digest, err));
    json_t *description = describe(spec, weights, step, own, &digest);
    const ls_status status =
        description ? ls_checkpoint_commit(atomic_file, description, weights, true, err)
                    : ls_fail_memory(err);
    json_decref(description);
    return status;
}

ls_status ls_export_safetensors(const ls_spec *spec, const ls_weights *weights, uint64_t step,
                                ls_atomic_file *atomic_file, ls_error *err)
{
    return write_safetensors(spec, weights, step, spec->custom.build != NULL, atomic_file, err);
}

ls_status ls_export_loaded(const ls_model *model, ls_atomic_file *atomic_file, ls_error *err)
{
    /* The function that it scores by need not be the one that its file was written with. */
    ls_spec spec = model->spec;
    json_t *graph = NULL;
    if (spec.custom.build && ls_stored_graph_make(&spec, &graph, NULL) == LS_OUT_OF_MEMORY)
        return ls_fail_memory(err);
    if (graph) spec.graph = graph;
    const ls_status status =
        write_safetensors(&spec, model->weights, ls_model_step(model),
                          ls_json_text_is(model->description, "model", "own"), atomic_file, err);
    json_decref(graph);
    return status;
}

static ls_status choose_format(const char *path, const char *format, bool *onnx, ls_error *err)
{
    static const char *const formats[] = {"safetensors", "onnx"};
    *onnx = format ? strcmp(format, "onnx") == 0 : fnmatch("*.onnx", path, FNM_CASEFOLD) == 0;
    if (!format || *onnx || strcmp(format, "safetensors") == 0) return LS_OK;
    ls_error_set(err, LS_INVALID_ARGUMENT, "unknown format '%s'", format);
    ls_error_suggest(err, format, formats, LS_COUNT(formats));
    return LS_INVALID_ARGUMENT;
}

/* It starts with the version, in two bytes, and then the producer's name. */
static bool is_our_onnx(const char *path)
{
    static const char producer[] = "\x12\x08lockstep";
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    char start[2 + sizeof producer - 1];
    const bool read = fread(start, 1, sizeof start, file) == sizeof start;
    (void)fclose(file);
    return read && start[0] == 0x08 && memcmp(start + 2, producer, sizeof producer - 1) == 0;
}

/* A checkpoint holds state that an export lacks, and lockstep cannot read ONNX. `old` is a local
 * path to what is at `path` now. */
static ls_status judge_old(const char *old, const char *path, bool onnx, ls_error *err)
{
    if (ls_is_vacant(old)) return LS_OK;
    if (!ls_is_plain_file(old))
        return ls_refuse(err, "cannot export to {file:%s}, which is not a plain file", path);
    if (is_our_onnx(old)) return LS_OK;
    ls_tensor_file *file = NULL;
    if (ls_tensor_file_open(old, false, &file, NULL) == LS_OUT_OF_MEMORY)
        return ls_fail_memory(err);
    const char *loss = !file                              ? "a file that is not an earlier export"
                       : !ls_is_export(file->description) ? "a checkpoint"
                       : onnx                             ? "a model that ONNX cannot stand in for"
                                                          : NULL;
    ls_tensor_file_close(file);
    if (!loss) return LS_OK;
    return ls_refuse(
        err, "exporting to {file:%s} would overwrite %s; remove it, or write somewhere else", path,
        loss);
}

ls_status ls_export_check_replaceable(const char *path, bool onnx, ls_error *err)
{
    ls_stand_in old;
    ls_status status = ls_stand_in_open(&old, path, LS_LONGEST_HEADER + sizeof(uint64_t), err);
    if (status == LS_OK) status = judge_old(old.path, path, onnx, err);
    ls_stand_in_close(&old);
    return status;
}

static ls_status check_target(const char *path, bool onnx, ls_error *err)
{
    char target[PATH_MAX];
    if (ls_is_url(path)) LS_TRY(ls_require_bucket(path, err));
    if (ls_resolve_place(path, target) &&
        fnmatch("checkpoint-[0-9]*.safetensors", strrchr(target, '/') + 1, 0) == 0)
        return ls_refuse(err, "{file:%s} is the name of a checkpoint; export to another name",
                         path);
    if (ls_belongs_to_model(path))
        return ls_refuse(
            err,
            "exporting to {file:%s} would overwrite a file of a model directory; write "
            "somewhere else",
            path);
    return ls_export_check_replaceable(path, onnx, err);
}

static ls_status write_onnx(const ls_model *model, ls_atomic_file *atomic_file, json_t *report,
                            ls_error *err)
{
#ifdef LS_HAVE_ONNX
    LS_TRY(ls_model_require_model_fn(model, err));
    return ls_export_onnx(&model->spec, model->weights, ls_model_step(model), atomic_file, report,
                          err);
#else
    (void)model, (void)atomic_file, (void)report;
    return ls_fail(err, LS_UNSUPPORTED,
                   "this build cannot write ONNX; install libonnx-dev, libprotobuf-c-dev and "
                   "protobuf-c-compiler, and build again");
#endif
}

static ls_status write_model(const ls_model *model, const char *path, bool onnx, json_t *report,
                             ls_error *err)
{
    LS_TRY(check_target(path, onnx, err));
    ls_atomic_file *atomic_file = NULL;
    LS_TRY(ls_open_for_writing(path, ls_model_access(model, path), &atomic_file, err));
    const ls_status status = onnx ? write_onnx(model, atomic_file, report, err)
                                  : ls_export_loaded(model, atomic_file, err);
    ls_atomic_file_destroy(atomic_file);
    return status;
}

ls_status ls_model_export(const ls_model *model, const char *path, const char *format,
                          ls_report **out, ls_error *err)
{
    if (out) *out = NULL;
    if (!model || !path) return ls_fail_null(err, "an argument");
    if (!*path) return ls_refuse(err, "the name of the file to write is empty");
    LS_TRY(ls_model_check_process(model, err));
    bool onnx = false;
    LS_TRY(choose_format(path, format, &onnx, err));
    json_t *report = json_pack("{ss sI s[]}", "format", onnx ? "onnx" : "safetensors", "step",
                               (json_int_t)ls_model_step(model), "warnings");
    if (!report) return ls_fail_memory(err);
    const ls_float_mode callers = ls_float_mode_enter();
    const ls_status status =
        model->placement.worker == 0 ? write_model(model, path, onnx, report, err) : LS_OK;
    ls_float_mode_leave(&callers);
    if (status == LS_OK) return ls_report_give(report, out, err);
    json_decref(report);
    return status;
}

static ls_status read_all(int descriptor, void **bytes, size_t *size, ls_error *err)
{
    const off_t end = lseek(descriptor, 0, SEEK_END);
    if (end <= 0) return ls_system_error(err, "read", LS_IN_MEMORY);
    void *copy = malloc((size_t)end);
    const ls_status status =
        copy ? ls_file_read_at(descriptor, LS_IN_MEMORY, 0, copy, (size_t)end, err)
             : ls_fail_memory(err);
    if (status != LS_OK) {
        free(copy);
        return status;
    }
    *bytes = copy;
    *size = (size_t)end;
    return LS_OK;
}

ls_status ls_model_to_bytes(const ls_model *model, void **bytes, size_t *size, ls_error *err)
{
    if (bytes) *bytes = NULL;
    if (!model || !bytes || !size) return ls_fail_null(err, "an argument");
    LS_TRY(ls_model_check_process(model, err));
    ls_atomic_file *memory = NULL;
    LS_TRY(ls_atomic_file_open_in_memory(LS_IN_MEMORY, &memory, err));
    const ls_float_mode callers = ls_float_mode_enter();
    ls_status status = ls_export_loaded(model, memory, err);
    ls_float_mode_leave(&callers);
    if (status == LS_OK) status = read_all(ls_atomic_file_descriptor(memory), bytes, size, err);
    ls_atomic_file_destroy(memory);
    return status;
}
