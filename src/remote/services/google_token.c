#include "remote/services/google_token.h"

#include <time.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/os/environment.h"
#include "remote/http/request.h"
#include "remote/services/command.h"
#include "remote/services/memo.h"
#include "remote/services/rsa.h"

#define COMMAND_VARIABLE "LOCKSTEP_GOOGLE_TOKEN_COMMAND"
#define LOGIN_FILE "application_default_credentials.json"

/* A command does not say how long its token lives, and gcloud gives out old ones. */
enum { COMMAND_TOKEN_SECONDS = 120, ASSERTION_SECONDS = 3600 };

static bool recall(const char *memo, ls_arena *arena, const char **out)
{
    json_t *kept = ls_memo_recall(memo);
    if (kept) *out = ls_arena_format(arena, "%s", json_string_value(kept));
    json_decref(kept);
    return *out != NULL;
}

static void keep(const char *memo, const char *token, double seconds)
{
    json_t *value = json_string(token);
    ls_memo_keep(memo, value, seconds);
    json_decref(value);
}

static ls_status from_command(const char *command, ls_arena *arena, const char **out, ls_error *err)
{
    const char *memo = ls_arena_format(arena, "google command %s", command);
    LS_TRY(ls_arena_check(arena, err));
    if (recall(memo, arena, out)) return LS_OK;
    char *token = NULL;
    LS_TRY(ls_run_credential_command(command, COMMAND_VARIABLE, arena, &token, err));
    const size_t length = strcspn(token, " \t\r\n");
    if (length == 0 || token[length + strspn(token + length, " \t\r\n")])
        return ls_refuse(err, "the command in " COMMAND_VARIABLE " printed something other than a "
                              "token; make it print one word");
    token[length] = '\0';
    keep(memo, token, COMMAND_TOKEN_SECONDS);
    *out = token;
    return LS_OK;
}

static const char *base64url(ls_text bytes, ls_arena *arena)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    char *text = LS_NEW(arena, char, bytes.length * 4 / 3 + 2);
    for (size_t bit = 0; text && bit < 8 * bytes.length; bit += 6) {
        const uint8_t *at = (const uint8_t *)bytes.bytes + bit / 8;
        const int pair = at[0] << 8 | (bit / 8 + 1 < bytes.length ? at[1] : 0);
        text[bit / 6] = digits[pair >> (10 - bit % 8) & 63];
    }
    return text ? text : ""; /* the arena keeps the failure */
}

/* RFC 7523: a claim that the account has signed. */
static ls_status service_account_form(const json_t *account, const char *issuer, ls_arena *arena,
                                      const char **out, ls_error *err)
{
    const char *key = ls_json_text(account, "private_key"),
               *email = ls_json_text(account, "client_email");
    if (!key || !email)
        return ls_refuse(err, "it lacks client_email or private_key; make a new key");
    const json_int_t now = time(NULL);
    json_t *claims = json_pack("{ss ss ss sI sI}", "iss", email, "scope",
                               "https://www.googleapis.com/auth/devstorage.read_write", "aud",
                               issuer, "iat", now, "exp", now + ASSERTION_SECONDS);
    char *spelled = json_dumps(claims, JSON_COMPACT);
    json_decref(claims);
    if (!spelled) return ls_fail_memory(err);
    const char *message = ls_arena_format(
        arena, "%s.%s", base64url(ls_text_of("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"), arena),
        base64url(ls_text_of(spelled), arena));
    free(spelled);
    LS_TRY(ls_arena_check(arena, err));
    ls_text signature;
    LS_TRY(ls_rsa_sign(key, ls_text_of(message), arena, &signature, err));
    *out = ls_arena_format(arena, "grant_type=%s&assertion=%s.%s",
                           ls_url_escape(arena, "urn:ietf:params:oauth:grant-type:jwt-bearer", ""),
                           message, base64url(signature, arena));
    return ls_arena_check(arena, err);
}

static ls_status user_form(const json_t *user, ls_arena *arena, const char **out, ls_error *err)
{
    const char *id = ls_json_text(user, "client_id"), *secret = ls_json_text(user, "client_secret"),
               *token = ls_json_text(user, "refresh_token");
    if (!id || !secret || !token)
        return ls_refuse(err, "it is incomplete; run gcloud auth application-default login");
    *out = ls_arena_format(
        arena, "grant_type=refresh_token&client_id=%s&client_secret=%s&refresh_token=%s",
        ls_url_escape(arena, id, ""), ls_url_escape(arena, secret, ""),
        ls_url_escape(arena, token, ""));
    return ls_arena_check(arena, err);
}

static ls_status exchange(const json_t *credentials, const char *memo, ls_arena *arena,
                          const char **out, ls_error *err)
{
    const char *issuer = ls_json_text(credentials, "token_uri"), *form = NULL;
    if (!issuer) issuer = "https://oauth2.googleapis.com/token";
    if (ls_json_text_is(credentials, "type", "service_account"))
        LS_TRY(service_account_form(credentials, issuer, arena, &form, err));
    else if (ls_json_text_is(credentials, "type", "authorized_user"))
        LS_TRY(user_form(credentials, arena, &form, err));
    else
        return ls_fail(
            err, LS_UNSUPPORTED,
            "it is neither a service account's key nor a user's login; set " COMMAND_VARIABLE
            " to gcloud auth application-default print-access-token");

    ls_http_reply reply = {0};
    const ls_status status = ls_request_post_form(issuer, form, &reply, err);
    json_t *answer = json_loadb(ls_http_body(&reply).bytes, reply.body.size, 0, NULL);
    const char *token = status == LS_OK ? ls_json_text(answer, "access_token") : NULL;
    if (token) {
        keep(memo, token,
             ls_token_lifetime(json_number_value(json_object_get(answer, "expires_in"))));
        *out = ls_arena_format(arena, "%s", token);
    }
    json_decref(answer);
    ls_buffer_release(&reply.body);
    if (status != LS_OK || token) return status;
    return ls_fail(err, LS_IO_ERROR, "the answer has no token; check the file's token_uri");
}

static ls_status from_file(const char *path, ls_arena *arena, const char **out, ls_error *err)
{
    /* Jansson's own message would quote the file. So might the variable, if it holds the key. */
    json_t *credentials = json_load_file(path, 0, NULL);
    char *content = json_dumps(credentials, JSON_COMPACT);
    if (!content) {
        json_decref(credentials);
        return ls_refuse(err, "Google's credentials cannot be read as JSON; make "
                              "GOOGLE_APPLICATION_CREDENTIALS the path of such a file");
    }
    const ls_digest memo = ls_digest_of(content, strlen(content));
    free(content);
    const ls_status status =
        recall(memo.hex, arena, out) ? LS_OK : exchange(credentials, memo.hex, arena, out, err);
    json_decref(credentials);
    if (status != LS_OK) ls_error_prefix(err, "{file:%s}", path);
    return status;
}

static const char *find_login(ls_arena *arena)
{
    const char *chosen = ls_environment("CLOUDSDK_CONFIG"), *home = ls_environment("HOME");
    const char *path = chosen ? ls_arena_format(arena, "%s/" LOGIN_FILE, chosen)
                       : home ? ls_arena_format(arena, "%s/.config/gcloud/" LOGIN_FILE, home)
                              : NULL;
    return path && access(path, F_OK) == 0 ? path : NULL;
}

ls_status ls_google_token_find(bool uses_login, ls_arena *arena, const char **out, ls_error *err)
{
    *out = ls_environment_either("GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN");
    if (*out) return LS_OK;
    const char *command = ls_environment(COMMAND_VARIABLE);
    if (command) return from_command(command, arena, out, err);
    const char *path = ls_environment("GOOGLE_APPLICATION_CREDENTIALS");
    if (!path && uses_login) path = find_login(arena);
    return path ? from_file(path, arena, out, err) : LS_OK;
}
