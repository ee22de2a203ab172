/* Data from files and Arrow streams, and its progress. */
#include "core.h"

static const char kind[] = "lockstep.data";

/* The library's threads only store their progress here, so they never need the GIL. */
typedef struct held_data {
    ls_data *data;
    PyObject *owners; /* a list of all that it borrows from */
    atomic_int stage;
    _Atomic uint64_t rows, total;
    atomic_bool cancelled;
} held_data;

static int to_held(PyObject *capsule, held_data **out)
{
    return (*out = PyCapsule_GetPointer(capsule, kind)) != NULL;
}

int to_data(PyObject *capsule, ls_data **out)
{
    held_data *held = NULL;
    if (capsule != Py_None && !to_held(capsule, &held)) return 0;
    *out = held ? held->data : NULL;
    return 1;
}

const atomic_bool *cancellation_of(PyObject *capsule)
{
    held_data *held = NULL;
    return to_held(capsule, &held) ? &held->cancelled : NULL;
}

bool keep_with_data(PyObject *data, PyObject *owner)
{
    held_data *held = NULL;
    return to_held(data, &held) && PyList_Append(held->owners, owner) == 0;
}

static void release(held_data *held)
{
    /* A producer's release may run Python code, which must not find an exception pending. */
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    ls_data_destroy(held->data);
    Py_XDECREF(held->owners);
    PyMem_Free(held);
    PyErr_Restore(type, value, traceback);
}

static void destroy(PyObject *capsule)
{
    release(PyCapsule_GetPointer(capsule, kind));
}

static bool note_progress(void *context, ls_stage stage, uint64_t rows, uint64_t total)
{
    held_data *held = context;
    held->stage = (int)stage;
    held->rows = rows;
    held->total = total;
    return !held->cancelled;
}

FUNCTION(create_data)
{
    (void)args;
    held_data *held = PyMem_Malloc(sizeof *held);
    if (!held) return PyErr_NoMemory();
    *held = (held_data){.data = ls_data_create(), .owners = PyList_New(0)};
    ls_data_set_progress_fn(held->data, note_progress, held);
    PyObject *capsule =
        held->data && held->owners ? PyCapsule_New(held, kind, destroy) : PyErr_NoMemory();
    if (!capsule) release(held);
    return capsule;
}

FUNCTION(progress_of)
{
    held_data *held = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_held, &held)) return NULL;
    return Py_BuildValue("iKK", held->stage, (unsigned long long)held->rows,
                         (unsigned long long)held->total);
}

FUNCTION(cancel)
{
    held_data *held = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_held, &held)) return NULL;
    held->cancelled = true;
    Py_RETURN_NONE;
}

FUNCTION(add_files)
{
    ls_data *data = NULL;
    const char *path = NULL;
    int labels = 0;
    if (!PyArg_ParseTuple(args, "O&yp", to_data, &data, &path, &labels)) return NULL;
    WITHOUT_GIL((labels ? ls_data_add_labels : ls_data_add_files)(data, path));
    Py_RETURN_NONE;
}

static int to_stream(PyObject *capsule, struct ArrowArrayStream **out)
{
    *out = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    if (!*out || (*out)->release) return *out != NULL;
    PyErr_SetString(PyExc_ValueError, "the Arrow stream has been read already");
    return 0;
}

FUNCTION(add_stream)
{
    ls_data *data = NULL;
    const char *name = NULL;
    struct ArrowArrayStream *theirs = NULL;
    if (!PyArg_ParseTuple(args, "O&zO&", to_data, &data, &name, to_stream, &theirs)) return NULL;
    /* Moved out while the GIL is held, so that no other thread can take it too. */
    struct ArrowArrayStream stream = *theirs;
    theirs->release = NULL;
    WITHOUT_GIL(name ? ls_data_add_arrow_column(data, name, &stream)
                     : ls_data_add_arrow(data, &stream));
    Py_RETURN_NONE;
}

/* None if it gives no table's schema: reading the stream will then say what is wrong. */
FUNCTION(names_in_stream)
{
    struct ArrowArrayStream *stream = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_stream, &stream)) return NULL;
    struct ArrowSchema schema = {0};
    if (stream->get_schema(stream, &schema) != 0 || !schema.release) Py_RETURN_NONE;
    PyObject *names =
        strcmp(schema.format, "+s") == 0 ? PyList_New(schema.n_children) : Py_NewRef(Py_None);
    for (int64_t i = 0; names && names != Py_None && i < schema.n_children; i++) {
        const char *name = schema.children[i]->name;
        PyObject *text = PyUnicode_FromString(name ? name : "");
        if (!text || PyList_SetItem(names, i, text) < 0) Py_CLEAR(names);
    }
    schema.release(&schema);
    return names;
}

FUNCTION(inspect_data)
{
    ls_data *data = NULL;
    ls_settings *settings = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", to_data, &data, to_settings, &settings)) return NULL;
    ls_report *report = NULL;
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_data_inspect(data, settings, &report, &err));
    return give_report(status, report, &err, settings);
}

PyMethodDef data_functions[] = {
    METHOD(create_data), METHOD(progress_of),     METHOD(cancel),       METHOD(add_files),
    METHOD(add_stream),  METHOD(names_in_stream), METHOD(inspect_data), {0}};
