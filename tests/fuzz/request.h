/* The target for the server's requests. It is apart from targets.h because the server sees none of
 * the library's inner headers. */
#ifndef TESTS_FUZZ_REQUEST_H
#define TESTS_FUZZ_REQUEST_H

#include <stdbool.h>
#include <stddef.h>

/* The input has four lines, and then the body: the method, the path, the Content-Type and any
 * Inference-Header-Content-Length. A real model scores the rows. */
bool request_accepts(const char *bytes, size_t size);

#endif
