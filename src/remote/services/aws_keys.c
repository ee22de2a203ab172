#include "remote/services/aws_keys.h"

#include <stdio.h>
#include <time.h>

#include "base/os/environment.h"
#include "remote/http/request.h"
#include "remote/http/xml_texts.h"
#include "remote/services/aws_profile.h"
#include "remote/services/command.h"
#include "remote/services/memo.h"

enum { UNSTATED_LIFETIME = 3600, LONGEST_IDENTITY = 32 << 10 };

static const char *copy_of(const char *text, ls_arena *arena)
{
    return text ? ls_arena_format(arena, "%s", text) : NULL;
}

static ls_status take(ls_aws_keys found, const char *source, ls_arena *arena, ls_aws_keys *out,
                      ls_error *err)
{
    if (!found.id || !found.secret)
        return ls_refuse(err, "%s lacks an access key or its secret; give both", source);
    *out = (ls_aws_keys){copy_of(found.id, arena), copy_of(found.secret, arena),
                         copy_of(found.token, arena)};
    return ls_arena_check(arena, err);
}

/* Until a time such as 2030-01-02T03:04:05.678+01:00. */
static double seconds_until(const char *expiry)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = expiry ? strptime(expiry, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest) return UNSTATED_LIFETIME;
    (void)strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    return difftime(timegm(&parts) - zone.tm_gmtoff, time(NULL));
}

/* Takes over an object in the form that a credential_process prints, and keeps it unless `memo` is
 * NULL. */
static ls_status take_issued(json_t *issued, const char *memo, const char *source, ls_arena *arena,
                             ls_aws_keys *out, ls_error *err)
{
    const ls_aws_keys found = {ls_json_text(issued, "AccessKeyId"),
                               ls_json_text(issued, "SecretAccessKey"),
                               ls_json_text(issued, "SessionToken")};
    const ls_status status = take(found, source, arena, out, err);
    if (status == LS_OK && memo)
        ls_memo_keep(memo, issued,
                     ls_token_lifetime(seconds_until(ls_json_text(issued, "Expiration"))));
    json_decref(issued);
    return status;
}

static ls_status from_command(const char *command, ls_arena *arena, ls_aws_keys *out, ls_error *err)
{
    static const char source[] = "the output of credential_process";
    const char *memo = ls_arena_format(arena, "aws command %s", command);
    LS_TRY(ls_arena_check(arena, err));
    json_t *kept = ls_memo_recall(memo);
    if (kept) return take_issued(kept, NULL, source, arena, out, err);
    char *output = NULL;
    LS_TRY(ls_run_credential_command(command, "credential_process", arena, &output, err));
    return take_issued(json_loads(output, 0, NULL), memo, source, arena, out, err);
}

static ls_status read_identity(const char *path, ls_arena *arena, char **out, ls_error *err)
{
    *out = LS_NEW(arena, char, LONGEST_IDENTITY);
    LS_TRY(ls_arena_check(arena, err));
    FILE *file = fopen(path, "re");
    const bool read = file && fgets(*out, LONGEST_IDENTITY, file);
    if (file) (void)fclose(file);
    (*out)[strcspn(*out, "\r\n")] = '\0';
    if (read) return LS_OK;
    return ls_refuse(err, "{file:%s} gives no token; check AWS_WEB_IDENTITY_TOKEN_FILE", path);
}

/* How a pod in Kubernetes gets its role. */
static ls_status from_web_identity(const char *role, const char *path, const char *region,
                                   ls_arena *arena, ls_aws_keys *out, ls_error *err)
{
    static const char source[] = "the answer of AWS's token service";
    const char *memo = ls_arena_format(arena, "aws role %s %s", role, path);
    LS_TRY(ls_arena_check(arena, err));
    json_t *kept = ls_memo_recall(memo);
    if (kept) return take_issued(kept, NULL, source, arena, out, err);

    char *identity = NULL;
    LS_TRY(read_identity(path, arena, &identity, err));
    const char *session = ls_environment("AWS_ROLE_SESSION_NAME"),
               *url = ls_environment_either("AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL");
    if (!url) url = ls_arena_format(arena, "https://sts.%s.amazonaws.com/", region);
    const char *form = ls_arena_format(
        arena,
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s"
        "&WebIdentityToken=%s",
        ls_url_escape(arena, role, ""), ls_url_escape(arena, session ? session : "lockstep", ""),
        ls_url_escape(arena, identity, ""));
    LS_TRY(ls_arena_check(arena, err));
    ls_http_reply reply = {0};
    const ls_status status = ls_request_post_form(url, form, &reply, err);
    json_t *texts = ls_xml_texts(ls_http_body(&reply));
    json_t *issued = json_pack(
        "{ss* ss* ss* ss*}", "AccessKeyId", ls_xml_first(texts, "AccessKeyId"), "SecretAccessKey",
        ls_xml_first(texts, "SecretAccessKey"), "SessionToken", ls_xml_first(texts, "SessionToken"),
        "Expiration", ls_xml_first(texts, "Expiration"));
    json_decref(texts);
    ls_buffer_release(&reply.body);
    if (status == LS_OK) return take_issued(issued, memo, source, arena, out, err);
    json_decref(issued);
    return status;
}

ls_status ls_aws_keys_find(const json_t *profile, const char *region, ls_arena *arena,
                           ls_aws_keys *out, ls_error *err)
{
    *out = (ls_aws_keys){0};
    const ls_aws_keys set = {ls_environment("AWS_ACCESS_KEY_ID"),
                             ls_environment("AWS_SECRET_ACCESS_KEY"),
                             ls_environment("AWS_SESSION_TOKEN")};
    if (set.id || set.secret)
        return take(set, "the pair AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", arena, out, err);
    const char *role = ls_aws_setting(profile, "AWS_ROLE_ARN", "role_arn"),
               *identity = ls_aws_setting(profile, "AWS_WEB_IDENTITY_TOKEN_FILE",
                                          "web_identity_token_file");
    if (role && identity) return from_web_identity(role, identity, region, arena, out, err);
    if (json_object_get(profile, "role_arn") || json_object_get(profile, "sso_role_name"))
        return ls_fail(
            err, LS_UNSUPPORTED,
            "the AWS profile assumes a role or signs in by SSO; use another that has "
            "credential_process = aws configure export-credentials {text:--profile} NAME");
    const ls_aws_keys stored = {ls_json_text(profile, "aws_access_key_id"),
                                ls_json_text(profile, "aws_secret_access_key"),
                                ls_json_text(profile, "aws_session_token")};
    if (stored.id || stored.secret) return take(stored, "the AWS profile", arena, out, err);
    const char *command = ls_json_text(profile, "credential_process");
    return command ? from_command(command, arena, out, err) : LS_OK;
}
