/* Describes what lies at a URL, for a program that watches it. */
#include "base/json.h"
#include "base/text/url.h"
#include "lockstep/model.h"
#include "remote/fetch.h"
#include "remote/listing.h"

static json_t *add_object(json_t *list, const char *url, const char *version)
{
    return ls_json_push(list, json_pack("{ss ss}", "url", url, "version", version));
}

static ls_status list_bucket(const char *url, json_t **list, ls_error *err)
{
    ls_arena arena = {0};
    ls_buffer urls = {0}, etags = {0};
    const ls_status status = ls_list_versions(url, &arena, &urls, &etags, err);
    for (size_t i = 0; status == LS_OK && i < urls.size / sizeof(const char *); i++)
        *list = add_object(*list, ((const char **)urls.data)[i], ((const char **)etags.data)[i]);
    ls_buffer_release(&urls);
    ls_buffer_release(&etags);
    ls_arena_release(&arena);
    return status;
}

static ls_status look_up(const char *url, json_t **list, ls_error *err)
{
    ls_object_facts facts = {0};
    LS_TRY(ls_object_look_up(url, &facts, err));
    *list = add_object(*list, ls_public_name_of(url).text, facts.version.text);
    return LS_OK;
}

ls_status ls_list_url(const char *url, ls_report **out, ls_error *err)
{
    if (!url || !out) return ls_fail_null(err, "an argument");
    *out = NULL;
    if (!ls_is_url(url)) return LS_OK;
    json_t *list = json_array();
    const ls_status status = (ls_is_in_bucket(url) ? list_bucket : look_up)(url, &list, err);
    if (status == LS_OK) return ls_report_give(list, out, err);
    json_decref(list);
    return status;
}
