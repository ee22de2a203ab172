/* UCX, loaded when a communicator first needs it, and set up for one task. */
#ifndef LS_COMM_TRANSPORT_UCX_LIBRARY_H
#define LS_COMM_TRANSPORT_UCX_LIBRARY_H

#include <ucp/api/ucp.h>

#include "comm/connection/address.h"

/* The top of a tag is the sender's rank. */
enum { LS_UCX_RANK_SHIFT = 48 };

#define LS_UCX_FUNCTIONS(EACH)       \
    EACH(ucp_cleanup)                \
    EACH(ucp_config_modify)          \
    EACH(ucp_config_read)            \
    EACH(ucp_config_release)         \
    EACH(ucp_ep_close_nbx)           \
    EACH(ucp_ep_create)              \
    EACH(ucp_get_version_string)     \
    EACH(ucp_init_version)           \
    EACH(ucp_request_cancel)         \
    EACH(ucp_request_free)           \
    EACH(ucp_tag_recv_nbx)           \
    EACH(ucp_tag_send_nbx)           \
    EACH(ucp_tag_send_sync_nbx)      \
    EACH(ucp_worker_arm)             \
    EACH(ucp_worker_create)          \
    EACH(ucp_worker_destroy)         \
    EACH(ucp_worker_get_address)     \
    EACH(ucp_worker_get_efd)         \
    EACH(ucp_worker_progress)        \
    EACH(ucp_worker_release_address) \
    EACH(ucs_status_string)

typedef struct ls_ucx_library {
#define LS_UCX_POINTER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    LS_UCX_FUNCTIONS(LS_UCX_POINTER)
#undef LS_UCX_POINTER
} ls_ucx_library;

/* It stays loaded: UCX is not made to be unloaded. */
ls_status ls_ucx_load(const ls_ucx_library **out, ls_error *err);

/* `network` is as in ls_ucx_open. */
ucs_status_t ls_ucx_create_context(const ls_ucx_library *api, const ls_address *network,
                                   ucp_context_h *out);

#endif
