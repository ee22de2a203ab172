/* Amazon S3, and the stores that imitate it. */
#include "base/os/environment.h"
#include "remote/services/aws_keys.h"
#include "remote/services/aws_profile.h"
#include "remote/services/memo.h"
#include "remote/services/services.h"

enum { REGION_SECONDS = 24 * 3600 };

/* It becomes part of a host's name. */
static bool is_region(const char *text)
{
    return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

static const char *region_memo(const ls_request *request, ls_arena *arena)
{
    const ls_text bucket = ls_url_bucket(request->url);
    return ls_arena_format(arena, "aws region %.*s", (int)bucket.length, bucket.bytes);
}

/* S3 refuses a request that was meant for another region, and says which is right. */
static bool learn_region(const ls_request *request, const ls_http_reply *reply)
{
    if (!is_region(reply->bucket_region.text) ||
        (reply->code != 301 && reply->code != 307 && reply->code != 400))
        return false;
    ls_arena arena = {0};
    const char *memo = region_memo(request, &arena);
    json_t *region = json_string(reply->bucket_region.text);
    if (memo) ls_memo_keep(memo, region, REGION_SECONDS);
    json_decref(region);
    ls_arena_release(&arena);
    return true;
}

static const char *region_of(const ls_request *request, const json_t *profile, ls_arena *arena)
{
    const char *memo = region_memo(request, arena);
    json_t *learned = memo ? ls_memo_recall(memo) : NULL;
    const char *region = learned ? json_string_value(learned) : ls_environment("AWS_REGION");
    if (!region) region = ls_aws_setting(profile, "AWS_DEFAULT_REGION", "region");
    region = ls_arena_format(arena, "%s", region ? region : "us-east-1");
    json_decref(learned);
    return region;
}

static const char *root_of(ls_text bucket, const json_t *profile, const char *region,
                           ls_arena *arena)
{
    const char *endpoint = ls_environment_either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    if (!endpoint) endpoint = ls_json_text(profile, LS_AWS_S3_ENDPOINT);
    if (!endpoint) endpoint = ls_json_text(profile, "endpoint_url");
    if (endpoint) return ls_bucket_at(endpoint, "https://", bucket, arena);
    const char *domain = strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
    /* Amazon's certificate covers only one level of names. */
    if (strspn(bucket.bytes, "abcdefghijklmnopqrstuvwxyz0123456789-") < bucket.length)
        return ls_arena_format(arena, "https://s3.%s.%s/%.*s", region, domain, (int)bucket.length,
                               bucket.bytes);
    return ls_arena_format(arena, "https://%.*s.s3.%s.%s", (int)bucket.length, bucket.bytes, region,
                           domain);
}

static ls_status prepare_with(const json_t *profile, const ls_request *request, ls_arena *arena,
                              ls_http_request *http, ls_error *err)
{
    const char *region = region_of(request, profile, arena);
    LS_TRY(ls_arena_check(arena, err));
    const char *root = root_of(ls_url_bucket(request->url), profile, region, arena);
    LS_TRY(ls_arena_check(arena, err));
    http->url = ls_request_address(request, root, arena);
    const char *certificates = ls_aws_setting(profile, "AWS_CA_BUNDLE", "ca_bundle");
    if (certificates) http->certificates = ls_arena_format(arena, "%s", certificates);

    ls_aws_keys keys;
    LS_TRY(ls_aws_keys_find(profile, region, arena, &keys, err));
    if (!keys.id) return LS_OK;
    http->signature.scope = ls_arena_format(arena, "aws:amz:%s:s3", region);
    http->signature.key_id = keys.id;
    http->signature.secret = keys.secret;
    /* S3 wants this header, and older libcurls leave it out. TLS protects the body. */
    ls_http_add_header(http, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    if (keys.token)
        ls_http_add_header(http, ls_arena_format(arena, "x-amz-security-token: %s", keys.token));
    return LS_OK;
}

static ls_status prepare(const ls_request *request, ls_arena *arena, ls_http_request *http,
                         ls_error *err)
{
    json_t *profile = NULL;
    ls_status status = ls_aws_profile_read(&profile, err);
    if (status == LS_OK) status = prepare_with(profile, request, arena, http, err);
    json_decref(profile);
    return status;
}

const ls_service ls_aws_service = {
    .prepare = prepare,
    .learn = learn_region,
    .if_denied = "give keys that may do this, in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or "
                 "through a profile, which may have a credential_process",
    .if_unreachable = "check the network, AWS_REGION and any AWS_ENDPOINT_URL"};
