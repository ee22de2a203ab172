"""The page of `lockstep report`: what it says, what it may replace, and how it is shown."""

import html
import json
import random
import re
import shutil
from html.parser import HTMLParser

from harness import HEADER, ROOT, Case, main, make_rows

QUICK = "--hidden-units 16 --ensemble 1 --steps 200 --batch-size 64"
MARKUP = ["<script>x()</script>", '"><img src=x onerror=x()>', "</svg></title>&amp;'%s"]

# Runs in the browser, after the page.
PROBE = """<script>
const outside = (text) => {
  const own = text.getBoundingClientRect(), all = text.closest("svg").getBoundingClientRect();
  return own.left < all.left - 1 || own.right > all.right + 1 || own.bottom > all.bottom + 1;
};
const all = (selector) => [...document.querySelectorAll(selector)];
document.body.textContent = JSON.stringify({
  text: document.querySelector("main").innerText,
  foreign: all("main :is(script, img), [onerror], [src], [href]").length,
  charts: all("figure > svg").map((svg) => svg.getBoundingClientRect().width),
  cut: all("svg text").filter(outside).map((text) => text.textContent),
  overflow: document.documentElement.scrollWidth > innerWidth,
});
</script>"""


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.charts, self.rows, self.words = source, set(), [], [], []
        self.feed(source.partition("</style>")[2])
        self.text = "".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if label := dict(attributes).get("aria-label"):
            self.charts.append(label)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, text):
        self.words.append(text)
        if self.lasttag in ("td", "th"):
            self.rows[-1].append(text)

    def effect(self, column):
        """The heights of the line's points, from left to right."""
        points = re.search(f'<h3>{column}</h3>.*?points="(.*?)"', self.source)[1]
        return [-float(point.split(",")[1]) for point in points.split()]


class Report(Case):
    def page(self, arguments="model rows.csv"):
        self.lockstep("report", arguments)
        page = Page((self.dir / "report.html").read_text())
        self.assertNotRegex(page.source, r"\b(nan|inf)\b|http:|https:|url\(")
        return page

    def fit(self, rows, *options, header=HEADER):
        self.write("rows.csv", rows, header)
        label = [] if "--heads" in options else ["--label", header[-1]]
        self.train("model", "rows.csv --overwrite", QUICK, label, *options)
        return self.page()

    def test_binary(self):
        page = self.fit(make_rows(2000))
        metrics = self.report("evaluate model rows.csv")
        self.assertIn(f"right for {metrics['accuracy']:.1%} of the rows", page.text)
        self.assertIn(f"would be right for {metrics['accuracy_baseline']:.1%}", page.text)
        for chart in ("ROC curve", "precision and recall", "calibration", "learning curve"):
            self.assertIn(chart, page.charts)
        cells = [f"{cell['count']:,.0f}" for cell in metrics["confusion"] if cell["actual"] == "no"]
        self.assertIn(["no", *cells], page.rows)
        rising = 1 if "A positive is a row with yes" in page.text else -1
        for column, sign in [("x1", rising), ("x2", -rising)]:
            self.assertEqual(page.effect(column), sorted(page.effect(column))[::sign])

        line = re.search(r'"ROC curve".*?points="(.*?)"', page.source)[1]
        roc = [tuple(map(float, point.split(","))) for point in line.split()]
        (left, low), (right, high) = roc[0], roc[-1]
        area = sum(
            (b[0] - a[0]) * (low - (a[1] + b[1]) / 2) for a, b in zip(roc, roc[1:], strict=False)
        )
        self.assertAlmostEqual(area / (right - left) / (low - high), metrics["auc"], 2)

        self.assertIn("the least cost", self.page("model rows.csv --false-negative-cost 9").text)
        self.assertEqual(self.report("report model rows.csv")["auc"], metrics["auc"])
        self.lockstep("export model --output m.safetensors")
        self.assertIn("no record of its training", self.page("m.safetensors rows.csv").text)

    def test_a_weak_slice_and_drift_are_found_in_a_sample_whatever_the_threads(self):
        self.fit(make_rows(2000, "regression"))
        rows = make_rows(60000, "regression", seed=2)
        for i, row in enumerate(rows):
            row[5] += 40 * (row[3] == "grey") * (i % 2 - 0.5)
            row[2] = "" if i % 3 == 0 else row[2]
        self.write("new.csv", rows)
        page = self.page("model new.csv --threads 1")
        self.assertEqual(
            page.rows[page.rows.index(["column", "value", "rows", "mean error"]) + 1][:2],
            ["colour", "grey"],
        )
        self.assertIn("'x3': 20000 of 60000 cells are missing", page.text)
        self.assertIn("a sample of 50,000 rows", page.text)
        self.assertIn("residuals", page.charts)
        self.assertEqual(self.page("model new.csv --threads 3 --memory 1M").source, page.source)

    def test_other_tasks(self):
        rows, draw = make_rows(600, "regression"), random.Random(1)
        for options, label, says in [
            ("", lambda y: "abc"[int(y) // 15 % 3], "Confusion matrix"),
            ("--task multiclass", lambda y: f"c{int(y) // 2}", "The commonest mistakes"),
            ("--task multilabel --list-separator |", lambda y: "a|b" if y > 99 else "c", "ROC"),
            ("--task poisson", lambda y: int(y) // 20, "Residuals"),
            ("--task logistic", lambda y: draw.random(), "Residuals"),
        ]:
            with self.subTest(options):
                page = self.fit([[*row[:5], label(row[5])] for row in rows], options)
                self.assertIn(says, page.text)
                self.assertIn("the effect of the column", page.charts)

    def test_heads_dates_and_weights(self):
        rows = [
            [f"2024-{int(6 + row[0]):02}-11", row[1], i % 3, row[5], 5 * row[0]]
            for i, row in enumerate(make_rows(600))
        ]
        heads = [{"name": "a", "label": "y", "weight": "w"}, {"name": "b", "label": "size"}]
        page = self.fit(rows, "--heads", [json.dumps(heads)], header=["day", "x", "w", "y", "size"])
        for text in ("The score: a", "The score: b", "counted by its weight", "2024-0"):
            self.assertIn(text, page.text)

    def test_rows_of_one_class_and_old_models(self):
        self.fit(make_rows(300))
        self.write("one.csv", make_rows(1))
        self.assertNotIn("ROC curve", self.page("model one.csv").charts)
        for folder in (ROOT / "tests/fixtures").glob("format-*"):
            self.assertIn(
                "learning curve", self.page([folder / "model", folder / "rows.csv"]).charts
            )

    def test_it_replaces_only_a_page(self):
        page = self.fit(make_rows(300))
        self.assertEqual(self.lockstep("report model rows.csv --output -").stdout, page.source)
        (self.dir / "other.dat").write_text("a,b\n1,2\n")
        for target, says in [
            ("rows.csv", "an input"),
            ("other.dat", "not an HTML page"),
            ("model/job.json", "model directory"),
            (self.newest("model"), "a model"),
            ("report.pdf", ".html"),
        ]:
            self.refused("report model rows.csv --output", target, code=2, says=[says])
        self.write("unlabelled.csv", [row[:5] for row in make_rows(9)], HEADER[:5])
        before = set(self.dir.iterdir())
        self.refused("report model unlabelled.csv", code=1, says=["label"])
        self.assertEqual((self.dir / "report.html").read_text(), page.source)
        self.assertEqual(set(self.dir.iterdir()), before)

    def hostile_page(self):
        words = dict(zip(["red", "green", "blue", "grey"], [*MARKUP, "長" * 99], strict=True))
        rows = [
            [*row[:3], words[row[3]], row[4], MARKUP[row[5] == "yes"]] for row in make_rows(900)
        ]
        return self.fit(rows, header=[*MARKUP, "colour\u202e", "shop", "</title><i>y"])

    def test_markup_stays_text(self):
        page = self.hostile_page()
        self.assertFalse(page.tags & {"script", "img", "i"})
        self.assertNotIn("\u202e", page.source)
        for text in [*MARKUP, "Predicting </title><i>y"]:
            self.assertIn(text, page.text)

    def test_in_a_browser(self):
        if not shutil.which("chromium"):
            self.skipTest("chromium is not installed")
        source = self.hostile_page().source
        # Without its policy, so that the probe runs, and so would any script that got through.
        (self.dir / "probe.html").write_text(re.sub("<meta http-equiv.*", "", source) + PROBE)
        for width in (1100, 500):
            shown = self.lockstep(
                "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom",
                [f"--user-data-dir={self.dir}/browser", "--host-resolver-rules=MAP * ~NOTFOUND"],
                [f"--window-size={width},900", (self.dir / "probe.html").as_uri()],
                program=["chromium"],
                env={"HOME": str(self.dir)},
            ).stdout
            seen = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.DOTALL)[1]))
            self.assertEqual((seen["foreign"], seen["cut"], seen["overflow"]), (0, [], False))
            self.assertGreaterEqual(len(seen["charts"]), 8)
            self.assertGreater(min(seen["charts"]), 280)
            for text in MARKUP:
                self.assertIn(text, seen["text"])


if __name__ == "__main__":
    main()
