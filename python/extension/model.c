/* A trained model, but for its predictions. */
#include "core.h"

static const char kind[] = "lockstep.model";

int to_model(PyObject *capsule, ls_model **out)
{
    return (*out = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

static void destroy(PyObject *capsule)
{
    ls_model *model = PyCapsule_GetPointer(capsule, kind);
    WITHOUT_GIL(ls_model_destroy(model)); /* it may wait for other tasks */
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

PyObject *give_model(ls_status status, ls_model *model, PyObject *parent, ls_error *err,
                     const ls_settings *settings)
{
    if (status != LS_OK) return raise_error(err, settings);
    PyObject *capsule = PyCapsule_New(model, kind, destroy);
    if (capsule)
        (void)PyCapsule_SetContext(capsule, Py_XNewRef(parent));
    else
        ls_model_destroy(model);
    return capsule;
}

FUNCTION(load_model)
{
    const char *path = NULL;
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "yO&", &path, to_settings, &settings)) return NULL;
    ls_model *model = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_load(path, settings, &model, &err));
    return give_model(status, model, NULL, &err, settings);
}

FUNCTION(model_from_bytes)
{
    PyObject *object = NULL;
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "SO&", &object, to_settings, &settings)) return NULL;
    const char *bytes = PyBytes_AsString(object);
    const size_t size = (size_t)PyBytes_Size(object);
    ls_model *model = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_from_bytes(bytes, size, settings, NULL, NULL, &model, &err));
    return give_model(status, model, NULL, &err, settings);
}

FUNCTION(model_to_bytes)
{
    ls_model *model = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_model, &model)) return NULL;
    void *bytes = NULL;
    size_t size = 0;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_to_bytes(model, &bytes, &size, &err));
    PyObject *copy = status == LS_OK ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size)
                                     : raise_error(&err, NULL);
    free(bytes);
    return copy;
}

FUNCTION(configure_model)
{
    PyObject *parent = NULL;
    ls_model *model = NULL, *view = NULL;
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "OO&", &parent, to_settings, &settings) ||
        !to_model(parent, &model))
        return NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_configure(model, settings, &view, &err));
    return give_model(status, view, parent, &err, settings);
}

FUNCTION(is_model)
{
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "y", &path)) return NULL;
    bool found = false;
    WITHOUT_GIL(found = ls_is_model(path));
    return PyBool_FromLong(found);
}

FUNCTION(inspect_model)
{
    ls_model *model = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_model, &model)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_inspect(model, &report, &err));
    return give_report(status, report, &err, NULL);
}

FUNCTION(evaluate)
{
    ls_model *model = NULL;
    ls_data *data = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", to_model, &model, to_data, &data)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_evaluate(model, data, &report, &err));
    return give_report(status, report, &err, NULL);
}

/* Takes the text over. */
static PyObject *give_text(ls_status status, char *text, ls_error *err)
{
    PyObject *copy = status == LS_OK ? PyUnicode_FromString(text) : raise_error(err, NULL);
    free(text);
    return copy;
}

/* Gives the page and its metrics. */
FUNCTION(report)
{
    ls_model *model = NULL;
    ls_data *data = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", to_model, &model, to_data, &data)) return NULL;
    char *html = NULL;
    ls_report *metrics = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_report(model, data, &html, &metrics, &err));
    PyObject *page = give_text(status, html, &err), *json = page ? json_of(metrics) : NULL;
    ls_report_destroy(metrics);
    if (json) return Py_BuildValue("NN", page, json);
    Py_XDECREF(page);
    return NULL;
}

static ls_status save_html(const ls_model *model, const ls_data *data, const char *path,
                           const char *html, ls_error *err)
{
    ls_output *output = NULL;
    ls_status status = ls_output_create_html(path, model, data, &output, err);
    if (status == LS_OK) (void)fputs(html, ls_output_stream(output));
    if (status == LS_OK) status = ls_output_commit(output, err);
    ls_output_destroy(output);
    return status;
}

FUNCTION(save_page)
{
    ls_model *model = NULL;
    ls_data *data = NULL;
    const char *path = NULL, *html = NULL;
    if (!PyArg_ParseTuple(args, "O&O&ys", to_model, &model, to_data, &data, &path, &html))
        return NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = save_html(model, data, path, html, &err));
    return status == LS_OK ? Py_NewRef(Py_None) : raise_error(&err, NULL);
}

FUNCTION(draw_learning_curve)
{
    PyObject *list = NULL;
    double kept_step = 0;
    if (!PyArg_ParseTuple(args, "O!d", &PyTuple_Type, &list, &kept_step)) return NULL;
    const Py_ssize_t count = PyTuple_Size(list);
    ls_loss_point *points = calloc((size_t)count + 1, sizeof *points);
    if (!points) return PyErr_NoMemory();
    bool whole = true;
    for (Py_ssize_t i = 0; whole && i < count; i++)
        whole = PyArg_Parse(PyTuple_GetItem(list, i), "(ddd)", &points[i].step, &points[i].loss,
                            &points[i].validation_loss);
    char *svg = NULL;
    ls_error err;
    const ls_status status =
        whole ? ls_draw_learning_curve(points, (size_t)count, kept_step, &svg, &err) : LS_OK;
    free(points);
    return whole ? give_text(status, svg, &err) : NULL;
}

FUNCTION(export_model)
{
    ls_model *model = NULL;
    const char *path = NULL, *format = NULL;
    if (!PyArg_ParseTuple(args, "O&yz", to_model, &model, &path, &format)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_export(model, path, format, &report, &err));
    return give_report(status, report, &err, NULL);
}

FUNCTION(read_variable)
{
    ls_model *model = NULL;
    const char *name = NULL;
    unsigned long long count = 0;
    if (!PyArg_ParseTuple(args, "O&sK", to_model, &model, &name, &count)) return NULL;
    if (count > PY_SSIZE_T_MAX / sizeof(float)) return PyErr_NoMemory();
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(float)));
    if (!bytes) return NULL;
    void *values = PyByteArray_AsString(bytes);
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_read_variable(model, name, values, count, &err));
    if (status == LS_OK) return bytes;
    Py_DECREF(bytes);
    return raise_error(&err, NULL);
}

PyMethodDef model_functions[] = {METHOD(load_model),
                                 METHOD(model_from_bytes),
                                 METHOD(model_to_bytes),
                                 METHOD(configure_model),
                                 METHOD(is_model),
                                 METHOD(inspect_model),
                                 METHOD(evaluate),
                                 METHOD(export_model),
                                 METHOD(read_variable),
                                 METHOD(report),
                                 METHOD(save_page),
                                 METHOD(draw_learning_curve),
                                 {0}};
