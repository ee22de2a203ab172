/* The part of libarchive that reads zip, tar, bzip2 and xz. Debian's brings libxml2, ICU and
 * libstdc++ with it, which would slow the start of every run, so it is loaded at its first use. */
#ifndef LS_DATA_IO_ARCHIVE_LIBRARY_H
#define LS_DATA_IO_ARCHIVE_LIBRARY_H

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "lockstep/status.h"

// clang-format off
#define LS_LIBARCHIVE_FUNCTIONS(each) \
    each(archive_read_new) each(archive_read_free) each(archive_errno) each(archive_error_string) \
    each(archive_read_support_filter_bzip2) each(archive_read_support_filter_xz) \
    each(archive_read_support_format_raw) each(archive_read_support_format_empty) \
    each(archive_read_support_format_tar) each(archive_read_support_format_zip_seekable) \
    each(archive_read_set_options) each(archive_read_open) each(archive_read_open_fd) \
    each(archive_read_next_header) each(archive_read_data) \
    each(archive_filter_count) each(archive_filter_bytes) \
    each(archive_entry_pathname) each(archive_entry_size) each(archive_entry_filetype) \
    each(archive_entry_hardlink) each(archive_entry_is_encrypted)
// clang-format on

typedef struct ls_libarchive {
#define MEMBER(name) __typeof__(name) *(name);
    LS_LIBARCHIVE_FUNCTIONS(MEMBER)
#undef MEMBER
} ls_libarchive;

/* `file` is the one that needs it, for the message. */
ls_status ls_libarchive_load(const char *file, const ls_libarchive **out, ls_error *err);

#endif
