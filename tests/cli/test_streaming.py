"""`predict` writes while it reads, and gives each row what it would with all the input at hand."""

import json
import subprocess

from harness import main

from cluster import ClusterCase

# Long notes make that many rows three chunks.
ROWS = 9000
NAMES = ["id", "x", "day", "tags", "shop", "note"]
JOB = "--label y --ignore id,note --list-separator | --hidden-units 8 --steps 20"


def row_at(i):
    """Its lists are longer in the middle, and far longer once."""
    tags = "|".join(
        f"t{(i + n) % 9}" for n in range(70 if i == 10 else 1 + i % (2 + i // 4000 % 2 * 5))
    )
    cells = [i, i * 37 % 101 / 10, f"2024-{1 + i % 12:02}-{1 + i % 11:02}", tags, f"s{i % 5}"]
    return dict(zip(NAMES, [*cells, f"n{i:02400}"], strict=True))


def csv_of(rows):
    return "".join(",".join(map(str, each)) + "\n" for each in [NAMES, *(r.values() for r in rows)])


def day_first(row):
    return row | {"day": "/".join(reversed(row["day"].split("-")))}


class Streaming(ClusterCase):
    def setUp(self):
        super().setUp()
        self.rows = [row_at(i) for i in range(ROWS)]
        labelled = [[*row.values(), int(row["x"] > 5)] for row in self.rows[11:400]]
        self.train("m", self.write("train.csv", labelled, [*NAMES, "y"]), JOB)

    def output(self, text, *options, code=0):
        done = self.lockstep("predict m - --keep id", *options, stdin=text.encode(), code=code)
        return done.stderr if code else done.stdout

    def in_one_chunk(self, rows):
        return self.output(csv_of(row | {"note": ""} for row in rows))

    def json_lines(self, rows):
        return "".join(json.dumps(row) + "\n" for row in rows)

    def test_output_starts_before_the_input_ends(self):
        pipes = {
            "stdin": subprocess.PIPE,
            "stdout": self.enterContext((self.dir / "out").open("w")),
        }
        process = self.start("predict m - --keep id --threads 2", **pipes)
        with process.stdin:
            process.stdin.write(csv_of(self.rows).encode())
            self.wait_until(lambda: (self.dir / "out").read_text().count("\n") > 1000, process)
        self.assertEqual(process.wait(), 0)
        self.assertTrue((self.dir / "out").read_text() == self.in_one_chunk(self.rows))
        self.assertFalse((self.dir / ".cache").exists())

    def test_the_same_bytes_and_report_however_it_runs(self):
        wanted = self.in_one_chunk(self.rows)
        (self.dir / "rows.csv").write_text(csv_of(self.rows))
        command, reports = "predict m rows.csv --keep id --output out.csv", []
        for options in ["--threads 1", "--threads 5", "--memory 1M", *["--cache-dir kept"] * 2]:
            reports.append(self.report(command, options))
            self.assertTrue((self.dir / "out.csv").read_text() == wanted, options)
            self.assertEqual(reports[-1], reports[0])
        self.assertEqual(reports[0]["examples"], ROWS)
        (self.dir / "out.csv").unlink()
        self.launch(2, "--", command)
        self.assertTrue((self.dir / "out.csv").read_text() == wanted)

    def test_dates_wait_for_the_row_that_shows_their_order(self):
        unsettled = csv_of(map(day_first, self.rows))
        self.refused("predict m -", stdin=unsettled.encode(), code=1, says=["--date-order"])
        self.rows[-5]["day"] = "2024-03-25"
        for options in ["", "--memory 1M"]:
            got = self.output(csv_of(map(day_first, self.rows)), options)
            self.assertTrue(got == self.in_one_chunk(self.rows))
        self.rows[5]["day"] = "2024-25-03"
        self.assertIn("another order", self.output(csv_of(map(day_first, self.rows)), code=1))

    def test_rows_wait_for_a_column_that_comes_late(self):
        early = [row | {"shop": "", "id": ""} for row in self.rows[:-9]]
        sparse = [{key: value for key, value in row.items() if value != ""} for row in early]
        got = self.output(self.json_lines(sparse + self.rows[-9:]))
        self.assertTrue(got == self.in_one_chunk(early + self.rows[-9:]))
        self.assertIn("no column 'shop'", self.output(self.json_lines(sparse), code=1))

    def test_a_late_row_that_changes_what_earlier_ones_meant_is_an_error(self):
        self.rows[3]["shop"] = "s1|s2"
        late = self.rows[0] | {"shop": ["s1", "s2"]}
        self.assertIn(
            "lists in later rows", self.output(self.json_lines([*self.rows, late]), code=1)
        )
        renamed = [{key.title(): value for key, value in row.items()} for row in self.rows]
        text = self.json_lines([*renamed, renamed[0] | {"x": 1}])
        failed = self.lockstep("predict m -", stdin=text.encode(), code=1)
        self.assertIn("a second column like 'X'", failed.stderr)

    def test_a_list_in_a_plain_column_changes_no_other_row(self):
        shops = [[shop, int(shop == "NA")] for shop in ["s1", "s2", "NA"] * 30]
        self.train("shops", self.write("shops.csv", shops, ["shop", "y"]), "--label y --steps 20")
        rows = [{"shop": "s1"}, {"shop": None}]
        alone, beside = (
            self.lockstep("predict shops -", stdin=self.json_lines(each).encode()).stdout
            for each in [rows, [*rows, {"shop": ["s1", "s2"]}]]
        )
        self.assertEqual(beside.splitlines()[:3], alone.splitlines())

    def test_a_row_of_totals_is_found_and_leaves_no_file(self):
        last = self.rows[0] | {"id": "Total", "x": round(sum(row["x"] for row in self.rows), 1)}
        error = self.output(csv_of([*self.rows, last]), "--output out.csv", code=1)
        self.assertIn(f"line {ROWS + 2}, column 'id': this is a row of totals", error)
        self.assertEqual([path.name for path in self.dir.glob("*out*")], [])
        got = self.output(csv_of([*self.rows, last | {"x": 1}]))
        self.assertEqual(got.count("\n"), ROWS + 2)

    def test_the_first_bad_cell_is_named_on_any_threads(self):
        self.rows[8000]["x"] = self.rows[8900]["x"] = "oops"
        for threads in [1, 4]:
            error = self.output(csv_of(self.rows), f"--threads {threads}", code=1)
            self.assertIn("line 8002, column 'x'", error)


if __name__ == "__main__":
    main()
