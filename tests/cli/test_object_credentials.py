"""Where credentials and trust come from, and that no secret comes out again."""

import base64
import json
import os
import ssl
import subprocess
import urllib.parse

from harness import main
from object_store import JOB, Store, StoreCase

KEYS = {"Version": 1, "AccessKeyId": "ISSUED", "SecretAccessKey": "hush", "SessionToken": "hush2"}


class CredentialsCase(StoreCase):
    def setUp(self):
        super().setUp()
        del os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]

    def create(self, name, text):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / name).write_text(text)

    def sent(self, scheme, **variables):
        """The headers of the last request of a run that makes several."""
        self.lockstep(f"inspect {scheme}://bucket/rows.csv", env=variables)
        return self.store.requests[-1][2]

    def assert_discreet(self, url, code, says, **variables):
        message = self.refused("train", [url], JOB, env=variables, code=code, says=[says])
        self.assertNotIn("hush", message)

    def openssl(self, arguments):
        subprocess.run(
            ["openssl", *arguments.split()], cwd=self.dir, check=True, capture_output=True
        )


class Amazon(CredentialsCase):
    def test_variables_go_before_profiles_and_nothing_is_anonymous(self):
        self.assertIsNone(self.sent("s3")["Authorization"])
        self.create(
            ".aws/credentials",
            "[default]\naws_access_key_id=USUAL\naws_secret_access_key = hush\n"
            "[work]\r\n# aws_access_key_id = OLD\r\n  AWS_ACCESS_KEY_ID = WORK\r\n"
            "  aws_secret_access_key = hush\r\n  aws_session_token = a=b\r\n",
        )
        self.create(
            ".aws/config",
            f"[profile work]\nregion = eu-west-3\nendpoint_url = {self.store.url}/\n"
            "s3 =\n  region = nested\n[profile other]\nregion = other\n",
        )
        self.assertRegex(self.sent("s3")["Authorization"], r"=USUAL/\d+/us-east-1/s3/")
        work = self.sent("s3", AWS_PROFILE="work")
        self.assertRegex(work["Authorization"], r"=WORK/\d+/eu-west-3/s3/.*x-amz-security-token")
        self.assertEqual(work["x-amz-security-token"], "a=b")
        given = self.sent("s3", AWS_ACCESS_KEY_ID="SET", AWS_SECRET_ACCESS_KEY="s", AWS_REGION="r")
        self.assertRegex(given["Authorization"], r"=SET/\d+/r/s3/")
        self.assert_discreet("s3://bucket/rows.csv", 2, "no profile 'typo'", AWS_PROFILE="typo")

    def test_the_endpoint_for_s3_goes_before_the_profiles_own(self):
        own, s3 = (
            f"endpoint_url = {self.store.url}/other\n",
            f"s3 =\n  endpoint_url = {self.store.url}\n",
        )
        unset = {"AWS_ENDPOINT_URL": "", "AWS_ENDPOINT_URL_S3": ""}
        for config in (s3, f"services = own\n[services own]\nsts =\n  {own}{s3}"):
            self.create(".aws/config", f"[default]\n{own}{config}")
            self.assertIsNone(self.sent("s3", **unset)["Authorization"])

    def test_a_command_runs_again_only_when_its_keys_expire(self):
        self.create(".aws/config", "[default]\ncredential_process = echo >>runs; cat keys\n")
        for expiry, once in [
            ("2999-01-01T00:00:00Z", True),
            ("2001-01-01T00:00:00.5+01:00", False),
        ]:
            self.create("keys", json.dumps(KEYS | {"Expiration": expiry}))
            self.create("runs", "")
            self.assertIn("=ISSUED/", self.sent("s3")["Authorization"])
            self.assertEqual((self.dir / "runs").read_text() == "\n", once)

    def test_a_web_identity_is_exchanged(self):
        forms, fields = [], "".join(f"<{name}>{value}</{name}>" for name, value in KEYS.items())

        def issue(request):
            if request.command == "POST":
                forms.append(dict(urllib.parse.parse_qsl(request.body.decode())))
                return request.reply(200, f"<Response>{fields}</Response>")

        self.store.fault = issue
        self.create("identity", "a.b+c\n")
        sent = self.sent("s3", AWS_ROLE_ARN="arn:role/x", AWS_WEB_IDENTITY_TOKEN_FILE="identity")
        self.assertIn("=ISSUED/", sent["Authorization"])
        asked = [(form["RoleArn"], form["WebIdentityToken"]) for form in forms]
        self.assertEqual(asked, [("arn:role/x", "a.b+c")])

    def test_a_buckets_region_is_learned_once(self):
        refusals = []

        def insist(request):
            if "/eu-north-1/" not in request.headers["Authorization"]:
                refusals.append(request.key)
                return request.refuse(301, "PermanentRedirect", x_amz_bucket_region="eu-north-1")

        self.store.fault = insist
        self.sent("s3", AWS_ACCESS_KEY_ID="SET", AWS_SECRET_ACCESS_KEY="s")
        self.assertEqual(refusals, ["rows.csv"])

    def test_errors_quote_no_secret(self):
        url = "s3://bucket/rows.csv"
        for setting, code, says in [
            ("credential_process = echo hush; echo hush >&2; false", 1, "failed; run it by hand"),
            ("credential_process = echo hush", 2, "lacks an access key"),
            ("credential_process = exec sleep 30 # hush", 1, "did not end in time"),
            ("sso_role_name = hush", 1, "export-credentials"),
        ]:
            self.create(".aws/config", f"[default]\n{setting}\n")
            patience = "0.2" if "sleep" in setting else "60"
            self.assert_discreet(url, code, says, LOCKSTEP_STORAGE_TIMEOUT=patience)
        self.store.fault = lambda request: request.refuse(403, "InvalidToken")
        keys = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "hush")
        self.assert_discreet(url, 1, "403 InvalidToken", **keys, AWS_SESSION_TOKEN="hush")
        self.assert_discreet(url, 2, "line break", **keys, AWS_SESSION_TOKEN="hush\nX: y")
        self.assert_discreet("s3://id:hush/hush@bucket/rows.csv", 2, "bucket's name")


class Google(CredentialsCase):
    def token_from(self, credentials):
        """Gives the one form that was posted for it."""
        forms = []

        def issue(request):
            if request.path == "/token":
                forms.append(dict(urllib.parse.parse_qsl(request.body.decode())))
                return request.reply(200, json.dumps({"access_token": "new", "expires_in": 3599}))

        self.store.fault = issue
        self.create("key.json", json.dumps(credentials | {"token_uri": f"{self.store.url}/token"}))
        sent = self.sent("gs", GOOGLE_APPLICATION_CREDENTIALS="key.json")
        self.assertEqual(sent["Authorization"], "Bearer new")
        (form,) = forms
        return form

    def test_a_token_from_a_variable_or_a_command(self):
        self.create(".config/gcloud/application_default_credentials.json", "not for an emulator")
        self.assertIsNone(self.sent("gs")["Authorization"])
        self.assertEqual(
            self.sent("gs", GOOGLE_OAUTH_ACCESS_TOKEN="a")["Authorization"], "Bearer a"
        )
        sent = self.sent("gs", LOCKSTEP_GOOGLE_TOKEN_COMMAND="echo >>runs; echo b")
        self.assertEqual(sent["Authorization"], "Bearer b")
        self.assertEqual((self.dir / "runs").read_text(), "\n")

    def test_a_users_login_is_refreshed(self):
        login = {"client_id": "id", "client_secret": "a&b", "refresh_token": "1//r"}
        form = self.token_from(login | {"type": "authorized_user"})
        self.assertEqual(form, login | {"grant_type": "refresh_token"})

    def test_a_service_account_signs_a_claim_that_openssl_verifies(self):
        self.openssl("genrsa -out key.pem 2048")
        account = {"type": "service_account", "client_email": "job@example.invalid"}
        form = self.token_from(account | {"private_key": (self.dir / "key.pem").read_text()})
        self.assertEqual(form["grant_type"], "urn:ietf:params:oauth:grant-type:jwt-bearer")
        parts = [base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split(".")]
        self.assertEqual(json.loads(parts[0]), {"alg": "RS256", "typ": "JWT"})
        claims = json.loads(parts[1])
        self.assertEqual(claims["iss"], account["client_email"])
        self.assertEqual(claims["aud"], f"{self.store.url}/token")
        self.assertEqual(claims["exp"] - claims["iat"], 3600)
        self.create("claim", form["assertion"].rpartition(".")[0])
        (self.dir / "signature").write_bytes(parts[2])
        self.openssl("dgst -sha256 -prverify key.pem -signature signature claim")

    def test_errors_quote_no_secret(self):
        url, issuer = "gs://bucket/rows.csv", {"token_uri": f"{self.store.url}/token"}
        login = dict.fromkeys(["client_id", "client_secret", "refresh_token"], "hush")
        self.store.fault = lambda request: request.reply(400, request.body)
        for content, code, says in [
            ({"type": "external_account"}, 1, "LOCKSTEP_GOOGLE_TOKEN_COMMAND"),
            ({"type": "service_account", "client_email": "a", "private_key": "hush"}, 2, "sign"),
            ({"type": "authorized_user"} | login, 1, "400; renew"),
        ]:
            self.create("key.json", json.dumps(content | issuer))
            self.assert_discreet(url, code, says, GOOGLE_APPLICATION_CREDENTIALS="key.json")
        self.assert_discreet(url, 2, "the path", GOOGLE_APPLICATION_CREDENTIALS='{"key": "hush"}')
        self.assert_discreet(url, 2, "one word", LOCKSTEP_GOOGLE_TOKEN_COMMAND="echo hush hush")


class Web(CredentialsCase):
    def test_https_checks_the_certificate_and_never_falls_back_to_http(self):
        self.openssl(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "
            "-out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.dir / "cert.pem", self.dir / "key.pem")
        safe = self.enterContext(Store(tls))
        safe.objects |= self.objects
        moves = {
            "moved": f"{safe.url}/bucket/rows.csv",
            "clear": f"{self.store.url}/bucket/rows.csv",
        }
        safe.fault = lambda r: r.key in moves and r.reply(302, "Moved", Location=moves[r.key])
        local, trusting = self.digest("rows.csv"), {"SSL_CERT_FILE": "cert.pem"}
        self.assert_discreet(f"{safe.url}/bucket/rows.csv", 1, "SSL_CERT_FILE")
        self.assertEqual(self.digest(f"{safe.url}/bucket/moved", env=trusting), local)
        self.assert_discreet(f"{safe.url}/bucket/clear", 1, "less safe", **trusting)
        amazon = {"AWS_ENDPOINT_URL_S3": safe.url, "AWS_CA_BUNDLE": "cert.pem"}
        self.assertEqual(self.digest("s3://bucket/rows.csv", env=amazon), local)
        self.assertEqual(self.store.requests, [])

    def test_a_urls_query_and_password_are_sent_and_never_shown_or_stored(self):
        def signed(key):
            return f"{self.store.url}/bucket/{key}?sig=a/hush{'h' * 2000}".replace(
                "//", "//u:hush@"
            )

        self.digest("rows.csv")
        self.lockstep("export m --output s3://bucket/start.safetensors")
        self.objects["bad.csv"] = self.objects["rows.csv"] + b"1,2\n"
        self.store.fault = lambda r: "hush" not in r.query["sig"] and r.refuse(403, "Denied")
        model, data, said = signed("start.safetensors"), signed("rows.csv"), ""
        for command in [
            f"train {data} --eval {data} --warm-start {model} --model-dir new --cache-dir c {JOB}",
            f"train {data} --warm-start {model} --model-dir new --json {JOB}",
            f"inspect {data} --json",
            f"inspect {model} --json",
            f"evaluate {model} {data} --json",
            f"report {model} {data} --output page.html",
        ]:
            done = self.lockstep(command)
            said += done.stdout + done.stderr
        said += self.refused("predict m rows.csv --output", data, code=2, says=["cannot write"])
        said += self.refused("export m --output", model, code=2, says=["cannot write"])
        said += self.refused("train rows.csv --model-dir", data, code=2, says=["cannot write"])
        said += self.refused("train --config", data, code=2, says=["local path"])
        self.assertNotIn("hush", said)
        self.assert_discreet(signed("bad.csv"), 1, "/bucket/bad.csv, line 302")
        self.assert_discreet(signed("absent.csv"), 1, "/bucket/absent.csv: there is no such")
        self.assertIn("/bucket/start.safetensors", (self.dir / "new/job.json").read_text())
        for path in self.dir.rglob("*"):
            self.assertFalse(path.is_file() and b"hush" in path.read_bytes(), path)


if __name__ == "__main__":
    main()
