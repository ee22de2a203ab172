"""The server's page, in headless Chromium. $LOCKSTEP_SCREENSHOTS may say where to put pictures."""

import base64
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

from harness import main, make_rows
from serving import PREDICT, ServingCase

COLUMN, WORD, CLASS = "<img src=x onerror=alert(1)>", "</option><b>'", "<script>alert(1)</script>"


class Browser:
    """Drives one tab by the DevTools protocol, which Chromium speaks on descriptors 3 and 4."""

    def __init__(self, case):
        self.case, self.ids, self.unread, self.session = case, itertools.count(1), b"", {}
        self.process = case.start(
            ["-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", "chromium"],
            "--headless --no-sandbox --disable-gpu --disable-background-networking",
            "--remote-debugging-pipe --no-proxy-server",
            [
                f"--user-data-dir={case.dir}/browser",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
            program=["sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"HOME": str(case.dir)},
        )
        case.addCleanup(self.process.communicate)  # it ends with its pipe
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)

    def call(self, method, **params):
        number = next(self.ids)
        message = {"id": number, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                more = self.process.stdout.read1()
                self.case.assertTrue(more, self.process.log())
                self.unread += more
            text, self.unread = self.unread.split(b"\0", 1)
            if (reply := json.loads(text)).get("id") == number:
                return reply["result"]

    def run(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get(
            "value"
        )

    def wait_for(self, text):
        self.case.wait_until(
            lambda: text in (self.run("document.body.innerText") or ""), self.process
        )

    def submit(self, selector, text):
        """Types over a field, and presses its form's button."""
        field = f"document.querySelector({json.dumps(selector)})"
        self.run(f"{field}.focus(); {field}.select()")
        self.call("Input.insertText", text=text)
        self.run(f"{field}.form.querySelector('button').click()")


class Page(ServingCase):
    def test_it_scores_a_row_and_keeps_text_as_text(self):
        if not shutil.which("chromium"):
            self.skipTest("chromium is not installed")
        rows = [
            [x, WORD if c == "blue" else c, CLASS if y == "low" else y]
            for x, _, _, c, _, y in make_rows(200, "multiclass")
        ]
        self.export("all/a.safetensors", data=self.write("odd.csv", rows, ["x", COLUMN, "y"]))
        self.export(
            "all/price/7.safetensors", "--quantiles 0.1,0.9 --validation 0.2", task="regression"
        )
        (self.dir / "token").write_text("s3cret")
        server, browser = self.serve("all --token-file token"), Browser(self)
        self.assertIn("default-src 'none'", server.send("/").headers["Content-Security-Policy"])

        browser.call("Page.navigate", url=server.url)
        browser.wait_for("needs its token")
        browser.submit("#token", "wrong")
        browser.wait_for("not this server's token")
        browser.submit("#token", "s3cret")
        browser.wait_for(COLUMN)
        number, word = "#fields input:not([list])", "#fields input[list]"
        self.assertIn(
            WORD, browser.run("[...document.querySelectorAll('datalist option')].map(o => o.value)")
        )
        browser.submit(number, "<i>abc")
        browser.wait_for("column 'x': '<i>abc'")
        browser.submit(word, WORD)
        browser.submit(number, "-1.5")
        request, token = (
            {"instances": [{"x": -1.5, COLUMN: WORD}]},
            {"Authorization": "Bearer s3cret"},
        )
        (wanted,) = server.ask(PREDICT.replace("model:", "a:"), request, token)["predictions"]
        for text in [f"y: {wanted['classes'][0]}", CLASS, *map(str, wanted["probabilities"])]:
            browser.wait_for(text)
        self.assertEqual(
            browser.run("document.querySelectorAll('img, b, i, main script').length"), 0
        )
        command = browser.run("document.querySelector('#command').textContent")
        words = self.lockstep(
            ["-c", "curl() { printf '%s\\n' \"$@\"; }; " + command], program=["sh"]
        )
        self.assertEqual(json.loads(words.stdout.splitlines()[-1]), request)

        for width in (1100, 400):
            size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.call("Emulation.setDeviceMetricsOverride", **size)
            self.assertLessEqual(browser.run("document.documentElement.scrollWidth"), width)
            if folder := os.environ.get("LOCKSTEP_SCREENSHOTS"):
                picture = browser.call("Page.captureScreenshot")["data"]
                Path(folder, f"page-{width}.png").write_bytes(base64.b64decode(picture))

        browser.run(
            "const list = document.querySelector('select'); list.selectedIndex = 1;"
            "list.dispatchEvent(new Event('change'))"
        )
        browser.wait_for("y (regression)")
        browser.submit(number, "0.5")
        browser.wait_for("quantile 0.9")


if __name__ == "__main__":
    main()
