/* Columns that are borrowed from NumPy's arrays. */
#include "core.h"

#include <math.h>

/* What `__array_struct__` points to, as NumPy's array interface defines it. The stable ABI has the
 * buffer protocol only from Python 3.11 on. */
typedef struct array_interface {
    int two, dimensions;
    char kind;
    int item_size, flags;
    const Py_intptr_t *shape, *strides;
    const void *values;
} array_interface;

enum { CONTIGUOUS = 0x1, ALIGNED = 0x100, NOT_SWAPPED = 0x200 };

/* It lasts as long as the data. NULL sets an exception. */
static const array_interface *borrow(PyObject *data, PyObject *array, int flags)
{
    PyObject *capsule = PyObject_GetAttrString(array, "__array_struct__");
    const array_interface *view =
        capsule && keep_with_data(data, capsule) ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    flags |= NOT_SWAPPED;
    if (!view || (view->dimensions > 0 && view->dimensions <= 2 && (view->flags & flags) == flags))
        return view;
    PyErr_SetString(PyExc_TypeError, "the array does not have the layout that is needed");
    return NULL;
}

static bool find_type(const array_interface *view, ls_number_type *out)
{
    static const char kinds[] = "iiiiuuuuff";
    static const int sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8};
    for (*out = 0; kinds[*out]; ++*out)
        if (view->kind == kinds[*out] && view->item_size == sizes[*out]) return true;
    PyErr_SetString(PyExc_TypeError, "the array does not hold plain numbers");
    return false;
}

FUNCTION(add_numbers)
{
    PyObject *held = NULL, *array = NULL;
    const char *name = NULL;
    ls_data *data = NULL;
    ls_number_type type = 0;
    if (!PyArg_ParseTuple(args, "OsO", &held, &name, &array) || !to_data(held, &data)) return NULL;
    const array_interface *view = borrow(held, array, 0);
    if (!view || !find_type(view, &type)) return NULL;
    const size_t width = view->dimensions == 2 ? (size_t)view->shape[1] : 1;
    if (width > 1 && view->shape[0] > 0 && view->strides[1] != view->item_size)
        return PyErr_Format(PyExc_TypeError, "a row's values must lie side by side");
    ls_data_borrow_numbers(data, name, type, view->values, (size_t)view->shape[0], width,
                           view->strides[0]);
    Py_RETURN_NONE;
}

FUNCTION(add_sparse)
{
    PyObject *held = NULL, *numbers = NULL, *places = NULL;
    const char *name = NULL;
    Py_ssize_t rows = 0;
    ls_data *data = NULL;
    ls_number_type type = 0;
    if (!PyArg_ParseTuple(args, "OsOOn", &held, &name, &numbers, &places, &rows) ||
        !to_data(held, &data))
        return NULL;
    const array_interface *values = borrow(held, numbers, CONTIGUOUS),
                          *positions = values ? borrow(held, places, CONTIGUOUS | ALIGNED) : NULL;
    if (!positions || !find_type(values, &type)) return NULL;
    if (positions->item_size != sizeof(int32_t) || positions->shape[0] != values->shape[0])
        return PyErr_Format(PyExc_TypeError, "each value needs an int32 position");
    ls_data_borrow_sparse(data, name, type, values->values, positions->values,
                          (size_t)values->shape[0], (size_t)rows);
    Py_RETURN_NONE;
}

/* One Arrow array, of a Layout in _columns.py. The data keeps it, so releasing it frees nothing. */
typedef struct node {
    struct ArrowSchema schema, *child_schema;
    struct ArrowArray array, *child_array;
    const void *buffers[3];
} node;

static void release_schema(struct ArrowSchema *schema)
{
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    array->release = NULL;
}

static void free_node(PyObject *capsule)
{
    PyMem_Free(PyCapsule_GetPointer(capsule, NULL));
}

static node *new_node(PyObject *data)
{
    node *made = PyMem_Calloc(1, sizeof *made);
    PyObject *capsule = made ? PyCapsule_New(made, NULL, free_node) : PyErr_NoMemory();
    if (!capsule) PyMem_Free(made);
    const bool kept = capsule && keep_with_data(data, capsule);
    Py_XDECREF(capsule);
    return kept ? made : NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): a list holds no lists, so it goes three deep at most
static node *node_of(PyObject *data, PyObject *layout)
{
    const char *format = NULL;
    long long length = 0;
    int ordered = 0;
    PyObject *buffers = NULL, *inner = NULL;
    if (!PyArg_ParseTuple(layout, "sLO!Op", &format, &length, &PyTuple_Type, &buffers, &inner,
                          &ordered))
        return NULL;
    node *made = new_node(data);
    if (!made) return NULL;
    made->schema = (struct ArrowSchema){.format = format,
                                        .flags = ordered ? ARROW_FLAG_DICTIONARY_ORDERED : 0,
                                        .release = release_schema};
    made->array = (struct ArrowArray){
        .length = length, .null_count = -1, .buffers = made->buffers, .release = release_array};
    for (Py_ssize_t i = 0; i < PyTuple_Size(buffers) && i < 3; i++, made->array.n_buffers++) {
        if (PyTuple_GetItem(buffers, i) == Py_None) continue;
        const array_interface *view = borrow(data, PyTuple_GetItem(buffers, i), CONTIGUOUS);
        if (!view) return NULL;
        made->buffers[i] = view->values;
    }
    if (inner == Py_None) return made;
    node *child = node_of(data, inner);
    if (!child) return NULL;
    made->child_schema = &child->schema;
    made->child_array = &child->array;
    if (*format == '+') {
        made->schema.n_children = made->array.n_children = 1;
        made->schema.children = &made->child_schema;
        made->array.children = &made->child_array;
    } else {
        made->schema.dictionary = made->child_schema;
        made->array.dictionary = made->child_array;
    }
    return made;
}

/* A stream of that one array. */

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out)
{
    *out = ((const node *)stream->private_data)->schema;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out)
{
    node *only = stream->private_data;
    *out = only->array;
    only->array.release = NULL;
    return 0;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    stream->release = NULL;
}

FUNCTION(add_layout)
{
    PyObject *held = NULL, *layout = NULL;
    const char *name = NULL;
    ls_data *data = NULL;
    if (!PyArg_ParseTuple(args, "OsO!", &held, &name, &PyTuple_Type, &layout) ||
        !to_data(held, &data) || !keep_with_data(held, layout))
        return NULL;
    node *only = node_of(held, layout);
    if (!only) return NULL;
    ls_data_add_arrow_column(data, name,
                             &(struct ArrowArrayStream){.get_schema = get_schema,
                                                        .get_next = get_next,
                                                        .release = release_stream,
                                                        .private_data = only});
    Py_RETURN_NONE;
}

/* The bytes of a str or bytes, and none for None or NaN. NULL for anything else, and then an
 * exception may be set. */
static const char *text_of(PyObject *value, Py_ssize_t *size)
{
    if (PyUnicode_Check(value)) return PyUnicode_AsUTF8AndSize(value, size);
    *size = PyBytes_Check(value) ? PyBytes_Size(value) : 0;
    if (PyBytes_Check(value)) return PyBytes_AsString(value);
    return value == Py_None || (PyFloat_Check(value) && isnan(PyFloat_AsDouble(value))) ? "" : NULL;
}

/* Gives Arrow's offsets and bytes for a tuple of texts, or None if it holds anything else. */
FUNCTION(pack_text)
{
    PyObject *values = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &values)) return NULL;
    const Py_ssize_t count = PyTuple_Size(values);
    Py_ssize_t total = 0, size = 0;
    for (Py_ssize_t i = 0; i < count; i++, total += size) {
        if (!text_of(PyTuple_GetItem(values, i), &size))
            return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
        if (i % 65536 == 0 && PyErr_CheckSignals() < 0) return NULL;
    }
    PyObject *offsets = PyBytes_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)sizeof(int64_t)),
             *bytes = offsets ? PyBytes_FromStringAndSize(NULL, total) : NULL;
    if (!bytes) {
        Py_XDECREF(offsets);
        return NULL;
    }
    char *const ends = PyBytes_AsString(offsets), *const text = PyBytes_AsString(bytes);
    int64_t end = 0;
    memcpy(ends, &end, sizeof end);
    for (Py_ssize_t i = 0; i < count; i++) {
        const char *cell = text_of(PyTuple_GetItem(values, i), &size);
        if (cell) memcpy(text + end, cell, (size_t)size);
        end += size;
        memcpy(ends + (size_t)(i + 1) * sizeof end, &end, sizeof end);
    }
    return Py_BuildValue("NN", offsets, bytes);
}

PyMethodDef column_functions[] = {
    METHOD(add_numbers), METHOD(add_sparse), METHOD(add_layout), METHOD(pack_text), {0}};
