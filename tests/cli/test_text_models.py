"""Skipped rows, and models of files without a header, alone and on several workers."""

from harness import main
from test_text import CLEAN, HEADLESS, JOB, NAMES, ROWS, TextCase, grouped, text_of, with_line

from cluster import ClusterCase

SKIP = "--on-bad-row skip"
BAD_ROWS = {
    "short": b"1,2\n",
    "long": b"1,2,Oslo,Norway,no\n",
    "stray text": b'1,2,"Oslo"x,no\n',
    "undecodable": b"1,2,Os\xfflo,no\n",
    "NUL": b"1,2,Os\0lo,no\n",
    "text in numbers": b"lots,2,Bern,no\n",
    "other decimal mark": b'1,"2,5",Bern,no\n',
    "infinite": b"1,inf,Bern,no\n",
    "no label": b"1,2,Bern,\n",
    "label spelled missing": b"1,2,Bern,NA\n",
}


def with_rows(rows):
    return with_line("@").encode().replace(b"@", rows)


class BadRows(TextCase):
    def test_each_is_an_error_or_is_skipped(self):
        wanted = self.clean_digest()
        scores = self.report("evaluate model1 clean.csv")
        for name, row in BAD_ROWS.items():
            with self.subTest(name):
                self.save(with_rows(row))
                says = ["in.csv, line 20, column "]
                self.refused("train in.csv --model-dir no", JOB, code=1, says=says)
                self.assertEqual(self.digest("in.csv", SKIP), wanted)
                got = self.report("evaluate model1 in.csv", SKIP)
                self.assertEqual((got["examples"], got["loss"]), (60, scores["loss"]))

    def test_later_errors_keep_their_lines(self):
        self.clean_digest()
        self.save(with_rows(b"".join(BAD_ROWS.values())) + b"1,2,Bern,maybe\n")
        self.assertIn(
            "line 72, column 'y': 'maybe'", self.lockstep("evaluate model1 in.csv", SKIP).stderr
        )

    def test_units_and_totals(self):
        total = f"{sum(row[0] for row in ROWS):.2f},,Total,\n"
        self.unreadable(CLEAN + total, says=["line 62", "totals", SKIP])
        self.assertEqual(self.report("inspect", self.save(CLEAN + "7,1,Total,no\n"))["rows"], 61)
        self.save(with_line("EUR,%,,\n", 2) + total)
        self.assertEqual(self.report("inspect in.csv", SKIP)["rows"], 60)

    def test_what_cannot_be_skipped(self):
        self.unreadable("a,b\n1\n2\n", SKIP, says=["every row", "line 2"])
        self.unreadable("a,y\n1,\n2,\n", SKIP, "--label y", says=["every row", "line 2"])
        self.unreadable(with_line('1,2,"Bern,no\n'), SKIP, says=["line 20, column 3", "quote"])
        self.clean_digest()
        self.refused("predict model1 clean.csv", SKIP, code=2, says=["not an option of predict"])


class WithoutHeader(TextCase):
    def test_a_model_reads_files_with_and_without(self):
        rows = [[row[3], *row[:3]] for row in ROWS]
        self.save(text_of(rows, None), "rows.csv")
        for names, options in (
            (["y", *NAMES[:3]], "--names y,price,rate,city"),
            (["c0", "c1", "c2", "c3"], "--no-header"),
            (["c0", "c1", "c2", "c3"], ""),
        ):
            model = f"model{len(options)}"
            self.train(model, "rows.csv --steps 3 --label", names[0], options)
            wanted = self.predict(model, "rows.csv")
            self.assertEqual(len(wanted), 60)
            self.assertEqual(self.report("evaluate", model, "rows.csv")["examples"], 60)
            for content, more in (
                (text_of(rows, names), ""),
                (text_of([row[:0:-1] for row in rows], names[:0:-1]), ""),
                (text_of([row[1:] for row in rows], None), ""),
                (text_of(rows, list("abcd")), "--header"),
                (text_of([row[::-1] for row in rows], None), "--names " + ",".join(names[::-1])),
            ):
                self.assertEqual(self.predict(model, self.save(content), more), wanted)
            self.assertEqual(
                self.predict(model, self.save(text_of([rows[0][1:]], None))), wanted[:1]
            )
            self.save(text_of(rows, list("abcd")))
            self.refused("predict", model, "in.csv", code=1, says=["line 1", "--header"])

    def test_resuming(self):
        job = "in.csv --label c3 --steps"
        self.save(HEADLESS)
        self.train("parts", job, 2)
        self.train("parts", job, 5)
        self.train("whole", job, 5)
        self.assert_same_checkpoint("parts", "whole")


class Workers(ClusterCase, TextCase):
    def test_every_input_mode_reads_alike(self):
        wanted = self.clean_digest()
        german = text_of(header=None, number=grouped(".", ","), delimiter=";")
        self.save(german + "1;2\nlots;2;Bern;no\n", "german.csv")
        job = f"german.csv {JOB} --names price,rate,city,y"
        for mode in ("per-host", "broadcast"):
            got = self.launched(2, f"train --model-dir {mode} --input-mode {mode}", job, SKIP)
            self.assertEqual(got["weights_digest"], wanted)


if __name__ == "__main__":
    main()
