/* Predictions, in each form that the package gives them. */
#include "core.h"

#include <math.h>

static const char kind[] = "lockstep.predictions";

static int to_predictions(PyObject *capsule, ls_predictions **out)
{
    return (*out = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

static void destroy(PyObject *capsule)
{
    ls_predictions_destroy(PyCapsule_GetPointer(capsule, kind));
}

FUNCTION(predict)
{
    ls_model *model = NULL;
    ls_data *data = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", to_model, &model, to_data, &data)) return NULL;
    ls_predictions *predictions = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_model_predict(model, data, &predictions, &err));
    PyObject *capsule =
        status == LS_OK ? PyCapsule_New(predictions, kind, destroy) : raise_error(&err, NULL);
    if (!capsule) ls_predictions_destroy(predictions);
    return capsule;
}

/* The file is checked before any row is scored. A call that was cancelled while it waited for its
 * last rows has long been given up, and must not replace the file. */
static ls_status write_file(const ls_model *model, const ls_data *data, const char *path,
                            unsigned options, const atomic_bool *cancelled, ls_report **out,
                            ls_error *err)
{
    ls_output *output = NULL;
    ls_status status = ls_output_create(path, model, data, &output, err);
    if (status == LS_OK)
        status = ls_model_write_predictions(model, data, options, ls_output_stream(output), path,
                                            out, err);
    if (status == LS_OK && !*cancelled) status = ls_output_commit(output, err);
    if (status != LS_OK) {
        ls_report_destroy(*out);
        *out = NULL;
    }
    ls_output_destroy(output);
    return status;
}

FUNCTION(write_predictions)
{
    ls_model *model = NULL;
    PyObject *source = NULL;
    ls_data *data = NULL;
    const char *path = NULL;
    unsigned options = 0;
    if (!PyArg_ParseTuple(args, "O&OyI", to_model, &model, &source, &path, &options)) return NULL;
    const atomic_bool *cancelled = cancellation_of(source);
    if (!cancelled || !to_data(source, &data)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = write_file(model, data, path, options, cancelled, &report, &err));
    return give_report(status, report, &err, NULL);
}

FUNCTION(report_predictions)
{
    ls_predictions *predictions = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_predictions, &predictions)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    const ls_status status = ls_predictions_report(predictions, &report, &err);
    return give_report(status, report, &err, NULL);
}

/* Of a model with one head: float32 probabilities or float64 quantities, row by row. */
FUNCTION(predicted_values)
{
    ls_predictions *predictions = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_predictions, &predictions)) return NULL;
    const bool classes = ls_predictions_class_count(predictions) > 0;
    const size_t rows = ls_predictions_rows(predictions),
                 size = ls_predictions_value_count(predictions) *
                        (classes ? sizeof(float) : sizeof(double));
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(rows * size));
    char *to = bytes ? PyByteArray_AsString(bytes) : NULL;
    for (size_t row = 0; to && row < rows; row++)
        memcpy(to + row * size,
               classes ? (const void *)ls_predictions_values(predictions, row)
                       : ls_predictions_quantities(predictions, row),
               size);
    return bytes;
}

/* Likewise float64 quantiles. */
FUNCTION(predicted_quantiles)
{
    ls_predictions *predictions = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_predictions, &predictions)) return NULL;
    const size_t rows = ls_predictions_rows(predictions),
                 size = ls_predictions_quantile_count(predictions) * sizeof(double);
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(rows * size));
    char *to = bytes && size > 0 ? PyByteArray_AsString(bytes) : NULL;
    for (size_t row = 0; to && row < rows; row++)
        memcpy(to + row * size, ls_predictions_quantiles(predictions, row), size);
    return bytes;
}

typedef struct batch {
    struct ArrowSchema schema;
    struct ArrowArray array;
} batch;

static void release(batch *table)
{
    if (table->schema.release) table->schema.release(&table->schema);
    if (table->array.release) table->array.release(&table->array);
}

static bool export_batch(PyObject *args, batch *out)
{
    ls_predictions *predictions = NULL;
    unsigned options = 0;
    if (!PyArg_ParseTuple(args, "O&I", to_predictions, &predictions, &options)) return false;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status =
                    ls_predictions_to_arrow(predictions, options, &out->schema, &out->array, &err));
    if (status != LS_OK) (void)raise_error(&err, NULL);
    return status == LS_OK;
}

static void destroy_schema(PyObject *capsule)
{
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, "arrow_schema");
    if (schema->release) schema->release(schema);
    PyMem_Free(schema);
}

static void destroy_array(PyObject *capsule)
{
    struct ArrowArray *array = PyCapsule_GetPointer(capsule, "arrow_array");
    if (array->release) array->release(array);
    PyMem_Free(array);
}

/* Moves one of Arrow's structures into a capsule, which leaves zeros behind. */
static PyObject *move_to_capsule(void *from, size_t size, const char *name,
                                 PyCapsule_Destructor end)
{
    void *moved = PyMem_Malloc(size);
    PyObject *capsule =
        moved ? PyCapsule_New(memcpy(moved, from, size), name, end) : PyErr_NoMemory();
    if (capsule)
        memset(from, 0, size);
    else
        PyMem_Free(moved);
    return capsule;
}

FUNCTION(predicted_arrow)
{
    batch table;
    if (!export_batch(args, &table)) return NULL;
    PyObject *schema =
        move_to_capsule(&table.schema, sizeof table.schema, "arrow_schema", destroy_schema);
    PyObject *array =
        schema ? move_to_capsule(&table.array, sizeof table.array, "arrow_array", destroy_array)
               : NULL;
    release(&table);
    return Py_BuildValue("NN", schema, array);
}

static PyObject *cell_at(char format, const struct ArrowArray *array, int64_t row)
{
    const void *values = array->buffers[1];
    const int64_t *whole = values;
    switch (format) {
    case 'f': return PyFloat_FromDouble((double)((const float *)values)[row]);
    case 'g': return PyFloat_FromDouble(((const double *)values)[row]);
    case 'l': return PyLong_FromLongLong(whole[row]);
    case 'b': return PyBool_FromLong(((const uint8_t *)values)[row / 8] >> row % 8 & 1);
    default:
        return PyUnicode_FromStringAndSize((const char *)array->buffers[2] + whole[row],
                                           whole[row + 1] - whole[row]);
    }
}

/* NumPy's letter for the type, and the numbers as bytes or else the cells as a list. */
static PyObject *whole_column(char format, const struct ArrowArray *array)
{
    if (format != 'b' && format != 'U')
        return Py_BuildValue("CN", format == 'g' ? 'd' : format,
                             PyByteArray_FromStringAndSize(
                                 array->buffers[1], array->length * (format == 'f' ? 4 : 8)));
    PyObject *list = PyList_New(array->length);
    for (int64_t row = 0; list && row < array->length; row++) {
        PyObject *cell = cell_at(format, array, row);
        if (!cell || PyList_SetItem(list, row, cell) < 0) Py_CLEAR(list);
    }
    return Py_BuildValue("CN", format == 'b' ? '?' : 'O', list);
}

static PyObject *only_cell(char format, const struct ArrowArray *array)
{
    return cell_at(format, array, 0);
}

/* Releases the batch. */
static PyObject *by_name(batch *table, PyObject *(*convert)(char, const struct ArrowArray *))
{
    PyObject *columns = PyDict_New();
    for (int64_t i = 0; columns && i < table->schema.n_children; i++) {
        const struct ArrowSchema *field = table->schema.children[i];
        PyObject *value = convert(*field->format, table->array.children[i]);
        if (!value || PyDict_SetItemString(columns, field->name, value) < 0) Py_CLEAR(columns);
        Py_XDECREF(value);
    }
    release(table);
    return columns;
}

FUNCTION(predicted_columns)
{
    batch table;
    return export_batch(args, &table) ? by_name(&table, whole_column) : NULL;
}

/* NULL unless it is a str that C can hold. */
static const char *plain_text(PyObject *value)
{
    Py_ssize_t size = 0;
    const char *text = PyUnicode_Check(value) ? PyUnicode_AsUTF8AndSize(value, &size) : NULL;
    if (!text) PyErr_Clear();
    return text && strlen(text) == (size_t)size ? text : NULL;
}

/* False unless the value is None, a bool, a str, a float, or an int that a double holds. */
static bool add_cell(ls_data *data, PyObject *key, PyObject *value)
{
    const char *name = plain_text(key);
    const char *text =
        PyBool_Check(value) ? (value == Py_True ? "true" : "false") : plain_text(value);
    if (!name || !*name) return false;
    if (text || value == Py_None) {
        ls_data_add_text(data, name, &text, 1, 1);
        return true;
    }
    int overflow = 0;
    const bool whole = PyLong_CheckExact(value);
    if (!whole && !PyFloat_Check(value)) return false;
    const double number = whole ? (double)PyLong_AsLongLongAndOverflow(value, &overflow)
                                : PyFloat_AsDouble(value) + 0.0;
    ls_data_add_doubles(data, name, &number, 1, 1);
    return !whole || (!overflow && fabs(number) < 0x1p53);
}

static ls_status score_row(const ls_model *model, const ls_data *data, unsigned options, batch *out,
                           ls_error *err)
{
    ls_predictions *predictions = NULL;
    ls_status status = ls_model_predict(model, data, &predictions, err);
    if (status == LS_OK)
        status = ls_predictions_to_arrow(predictions, options, &out->schema, &out->array, err);
    ls_predictions_destroy(predictions);
    return status;
}

/* A server scores one row at a time, and making a frame of it would cost more than its score. This
 * gives None for a row that needs one. */
FUNCTION(predict_row)
{
    ls_model *model = NULL;
    PyObject *row = NULL, *key = NULL, *value = NULL;
    unsigned options = 0;
    if (!PyArg_ParseTuple(args, "O&O!I", to_model, &model, &PyDict_Type, &row, &options))
        return NULL;
    ls_data *data = ls_data_create();
    if (!data) return PyErr_NoMemory();
    bool plain = PyDict_Size(row) > 0;
    for (Py_ssize_t at = 0; plain && PyDict_Next(row, &at, &key, &value);)
        plain = add_cell(data, key, value);
    batch table = {0};
    ls_error err;
    ls_status status = LS_OK;
    if (plain) WITHOUT_GIL(status = score_row(model, data, options, &table, &err));
    ls_data_destroy(data);
    if (!plain) Py_RETURN_NONE;
    return status == LS_OK ? by_name(&table, only_cell) : raise_error(&err, NULL);
}

PyMethodDef prediction_functions[] = {
    METHOD(predict),           METHOD(write_predictions),   METHOD(report_predictions),
    METHOD(predicted_values),  METHOD(predicted_quantiles), METHOD(predicted_arrow),
    METHOD(predicted_columns), METHOD(predict_row),         {0}};
