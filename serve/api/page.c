/* The page at /. Its files are the same for every model, and its script asks for the rest. */
#include <inttypes.h>

#include "api/exchange.h"

/* cmake/Server.cmake makes these of the files in serve/page. */
static const unsigned char html[] = {
#include "page.html.inc"
};
static const unsigned char style[] = {
#include "page.css.inc"
};
static const unsigned char script[] = {
#include "page.js.inc"
};

static bool give_file(const call *self, const char *type, const void *bytes, size_t size)
{
    self->exchange->reply_type = type;
    put_bytes(self->reply, bytes, size);
    return true;
}

bool page_html(const call *self)
{
    return give_file(self, "text/html; charset=utf-8", html, sizeof html);
}

bool page_style(const call *self)
{
    return give_file(self, "text/css; charset=utf-8", style, sizeof style);
}

bool page_script(const call *self)
{
    return give_file(self, "text/javascript; charset=utf-8", script, sizeof script);
}

bool page_models(const call *self)
{
    buffer *to = self->reply;
    lineup all;
    if (!registry_list(self->service->models, &all)) return REFUSE_MEMORY(self->why);
    put(to, "{\"models\":[");
    for (size_t i = 0; i < all.count; i++) {
        const servable *each = all.list[i];
        put_comma(to, i);
        put_format(to,
                   "{\"name\":\"%s\",\"version\":\"%" PRIu64 "\",\"step\":%" PRIu64
                   ",\"weights_digest\":",
                   each->name, each->version, each->step);
        put_string(to, each->digest);
        put(to, ",\"inputs\":");
        put_report(to, ls_report_get(each->takes.report, "inputs"));
        put(to, ",\"heads\":");
        put_report(to, ls_report_get(each->takes.report, "heads"));
        put(to, "}");
    }
    put(to, "]}\n");
    lineup_release(&all);
    return true;
}
