/* What concerns the whole process: where DuckDB is, the library's variables, scratch directories,
 * and becoming the command. */
#include "core.h"

#include <locale.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/os/environment.h"
#include "base/os/scratch_directory.h"
#include "cli.h"
#include "data/formats/arrow/duckdb_library.h"

/* Borrows from a tuple of bytes, and ends with NULL. False sets an exception. */
static bool to_words(PyObject *tuple, word_list *out)
{
    out->count = (size_t)PyTuple_Size(tuple);
    out->words = calloc(out->count + 1, sizeof(char *));
    if (!out->words) return PyErr_NoMemory();
    for (size_t i = 0; i < out->count; i++) {
        out->words[i] = PyBytes_AsString(PyTuple_GetItem(tuple, (Py_ssize_t)i));
        if (out->words[i]) continue;
        free((void *)out->words);
        return false;
    }
    return true;
}

/* The library keeps the list for good. */
static PyObject *lend_words(PyObject *args, void (*borrow)(const char *const *))
{
    PyObject *tuple = NULL;
    word_list list;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &tuple) || !to_words(tuple, &list))
        return NULL;
    Py_INCREF(tuple);
    borrow((const char *const *)list.words);
    Py_RETURN_NONE;
}

FUNCTION(seek_duckdb_at)
{
    return lend_words(args, ls_duckdb_use_python_module);
}

FUNCTION(override_environment)
{
    return lend_words(args, ls_environment_override);
}

static const char scratch_kind[] = "lockstep.scratch";

static void remove_scratch(PyObject *capsule)
{
    ls_scratch_directory *scratch = PyCapsule_GetPointer(capsule, scratch_kind);
    ls_scratch_directory_close(scratch);
    free(scratch);
}

FUNCTION(create_scratch)
{
    (void)args;
    ls_scratch_directory *scratch = calloc(1, sizeof *scratch);
    PyObject *capsule =
        scratch ? PyCapsule_New(scratch, scratch_kind, remove_scratch) : PyErr_NoMemory();
    if (!capsule) {
        free(scratch);
        return NULL;
    }
    ls_error err;
    ls_status status = LS_OK;
    WITHOUT_GIL(status = ls_scratch_directory_open(scratch, &err));
    if (status == LS_OK) return Py_BuildValue("Ny", capsule, scratch->path);
    Py_DECREF(capsule);
    return raise_error(&err, NULL);
}

// NOLINTBEGIN(performance-no-int-to-ptr): SIG_IGN and SIG_DFL are casts
static void undo_python_setup(void)
{
    /* Python leaves SIGINT alone if it was ignored, as in a shell's background job. */
    struct sigaction interrupt;
    if (sigaction(SIGINT, NULL, &interrupt) == 0 && interrupt.sa_handler != SIG_IGN)
        (void)signal(SIGINT, SIG_DFL);
    (void)signal(SIGPIPE, SIG_DFL);
    (void)setlocale(LC_ALL, "C");
    (void)prctl(PR_SET_NAME, "lockstep");
}
// NOLINTEND(performance-no-int-to-ptr)

FUNCTION(become_command)
{
    PyObject *first = NULL, *second = NULL;
    word_list starter, words;
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &first, &PyTuple_Type, &second) ||
        !to_words(first, &starter))
        return NULL;
    if (to_words(second, &words)) {
        undo_python_setup();
        /* Ctrl-C may have come just before. */
        if (PyErr_CheckSignals() == 0) exit(run_program(starter, words));
        free((void *)words.words);
    }
    free((void *)starter.words);
    return NULL;
}

PyMethodDef process_functions[] = {METHOD(seek_duckdb_at),
                                   METHOD(override_environment),
                                   METHOD(create_scratch),
                                   METHOD(become_command),
                                   {0}};
