"""Data of several chunks gives the same bytes however it is stored, and wherever it is kept."""

import functools
import gzip
import random
import struct

import pypi
from formats import as_records
from harness import SMALL, main, make_rows

from cluster import ClusterCase

# Enough for the order by blocks. A window is 16 steps here, and an epoch 66.
ROWS = 270_000
NAMES = ["row", "note", "x", "rare", "code", "user", "tags", "day", "w", "y"]
JOB = "--label y --weight w --list-separator | --hidden-units 4 --batch-size 4096 --validation 0.01"
ON_DISK = "--memory 1M"


@functools.cache
def long_lines():
    """The notes make it several parts, and its last rows have what a sample would miss."""
    draw = random.Random(1)
    lines = []
    for i in range(ROWS):
        x, user = draw.randrange(-999, 999) / 100, draw.randrange(30_000)
        rest = f"{i % 7:02},u{user},t{user % 5},2024-03-{1 + i % 28:02},{1 + i % 2}"
        lines.append(f"{i},{i:x} of a long note,{x},0,{rest},{'a' if x + user % 3 > 1 else 'b'}\n")
    lines[-3] = f"{ROWS - 3},,,1,X9,u1,t1|t2|t3,,1,c\n"
    return lines


def text_of(lines, names=NAMES):
    return (",".join(names) + "\n" + "".join(lines)).encode()


class Large(ClusterCase):
    def save(self, name, content):
        (self.dir / name).parent.mkdir(exist_ok=True)
        (self.dir / name).write_bytes(content)
        return name

    def test_rare_rows_count(self):
        self.save("rows.csv", text_of(long_lines()))
        report = self.report("inspect rows.csv --label y --list-separator |")
        found = {column.pop("name"): column for column in report["columns"]}
        self.assertIn("counts the rows", found["row"]["reason"])
        self.assertEqual((found["x"]["type"], found["x"]["missing"]), ("numeric", 1))
        self.assertEqual((found["rare"]["type"], found["rare"]["missing"]), ("numeric", 0))
        self.assertEqual(
            [found["code"][key] for key in ("type", "missing", "distinct")], ["categorical", 0, 8]
        )
        users = {line.split(",")[5] for line in long_lines()}
        self.assertEqual(found["user"]["distinct"], len(users))
        self.assertEqual((found["tags"]["type"], found["tags"]["width"]), ("list", 3))
        self.assertEqual((found["day"]["type"], found["day"]["missing"]), ("datetime", 1))
        self.assertEqual(found["y"]["distinct"], 3)

    def test_the_same_bytes_from_any_store(self):
        lines, job = long_lines(), f"{JOB} --steps 70"
        self.save("rows.csv", text_of(lines))
        self.assertNotIn("cache", self.train("memory", "rows.csv", job))
        self.train("disk", "rows.csv", job, ON_DISK, "--steps 21 --threads 1")
        self.assertTrue(self.train("disk", "rows.csv", job, ON_DISK)["cache"]["reused"])
        self.assertEqual(*(self.digest(model) for model in ["disk", "memory"]))
        for i in range(10):
            part = text_of(lines[i * ROWS // 10 : (i + 1) * ROWS // 10])
            self.save(f"parts/{i}.gz", gzip.compress(part, 1))
        self.launch(3, "-- train parts --model-dir three", job, ON_DISK, "--threads 1")
        self.assert_same_checkpoint("three", "memory")
        for command in ["evaluate memory rows.csv", "predict memory rows.csv --keep row,code"]:
            wanted = self.lockstep(command).stdout
            self.assertTrue(self.lockstep(command, ON_DISK).stdout == wanted)
        self.assertEqual(wanted.splitlines()[-3].split(",")[:2], [str(ROWS - 3), "X9"])

    def digest(self, model):
        """Of the tensors alone, as a run that stopped inside an epoch was validated there too."""
        content = self.newest(model).read_bytes()
        return hash(content[8 + struct.unpack("<Q", content[:8])[0] :])

    def test_parquet_gives_the_same_bytes(self):
        pypi.require(self)
        self.save("rows.csv", text_of(long_lines()))
        snippet = """
            import pyarrow.csv as csv, pyarrow.parquet as pq
            options = csv.ConvertOptions(column_types={"code": "string"})
            pq.write_table(csv.read_csv("rows.csv", convert_options=options), "rows.parquet")
            print(0)
        """
        pypi.run(self, snippet)
        self.train("text", "rows.csv", JOB, "--steps 3")
        self.train("typed", "rows.parquet", JOB, "--steps 3", ON_DISK)
        self.assert_same_checkpoint("typed", "text")

    def test_records_that_bring_columns_late_give_the_same_bytes(self):
        draw = random.Random(3)
        names = [f"f{i:03}" for i in range(700)] + ["y"]
        rows = [[None] * 700 + [i % 2] for i in range(9000)]
        for i, row in enumerate(rows):
            row[i % 690 if i < 8500 else 690 + i % 10] = draw.randrange(1, 99)
        job = "--label y --model linear --numeric-encoding standard --steps 3"
        self.train("text", self.write("rows.csv", rows, names), job)
        self.train("typed", self.save("records", b"".join(as_records(rows, names))), job, ON_DISK)
        self.assert_same_checkpoint("typed", "text")

    def test_a_late_bad_row_is_named_or_skipped(self):
        lines = long_lines()
        bad = [f"1,,{x},0,01,u1,t1,,1,{y}\n" for x, y in [("oops", "a"), ("1", "")]]
        total = f"{sum(range(ROWS))},,,,Total,,,,,a\n"
        self.save("rows.csv", text_of([*lines[:-9], *bad, *lines[-9:]]))
        says = [f"rows.csv, line {ROWS - 7}, column 'x'", "'oops'"]
        self.refused("inspect rows.csv", ON_DISK, code=1, says=says)
        self.save("rows.csv", text_of([*lines[:-9], *bad, *lines[-9:], total]))
        self.refused("inspect rows.csv", code=1, says=[f"line {ROWS + 4}", "row of totals"])
        report = self.train("m", "rows.csv --on-bad-row skip --steps 3", JOB, ON_DISK)
        self.assertEqual(report["skipped_rows"], 3)
        self.train("clean", self.save("clean.csv", text_of(lines)), JOB, "--steps 3")
        self.assert_same_checkpoint("m", "clean")

    def test_a_decimal_comma_that_comes_late_is_refused(self):
        lines = [f"{i};{i % 2}.5;{'x' * 40}{i}\n" for i in range(250_000)] + ["1,5;0;x\n"]
        self.save("rows.csv", text_of(lines, ["n;y;note"]))
        job = "rows.csv --label y --steps 1"
        self.refused("train --model-dir m", job, code=1, says=["line 250002", "'1,5'", "--decimal"])
        self.assertEqual(self.train("m", job, "--on-bad-row skip")["skipped_rows"], 1)
        self.save("rows.csv", text_of(lines, ["n;y;note"]).replace(b".", b""))
        self.refused("inspect rows.csv --on-bad-row skip", code=1, says=["give --decimal comma"])
        self.assertEqual(self.report("inspect rows.csv --decimal comma")["rows"], 250_001)

    def test_a_word_like_total_is_a_category_wherever_a_part_ends(self):
        lines = [f"sum,{1 + i % 89},{i:090}\n" for i in range(100_000)]
        self.save("rows.csv", text_of(lines, ["query", "n", "note"]))
        self.assertEqual(self.report("inspect rows.csv --ignore note")["rows"], 100_000)

    def test_a_rare_word_among_rare_dates_counts(self):
        cells = {5: "2024-01-02", 123_457: "hello"}
        lines = [f"{cells.get(i, '')}{',1' * 20}\n" for i in range(200_000)]
        self.save("rows.csv", text_of(lines, [f"c_{i}" for i in range(21)]))
        self.assertNotEqual(self.report("inspect rows.csv")["columns"][0]["type"], "datetime")

    def test_too_many_values_to_count_are_hashed_or_left_out(self):
        lines = [f"a{i},b{i if i % 100 else 0},{i % 2}\n" for i in range(800_000)]
        self.save("rows.csv", text_of(lines, ["name", "item", "y"]))
        name, item, _ = self.report("inspect rows.csv --label y")["columns"]
        self.assertIn("never repeat", name["reason"])
        self.assertEqual((item["distinct"], item["more_distinct"]), (750_000, True))

    def test_small_data_on_disk_under_each_placement(self):
        self.write("rows.csv", make_rows(3001))
        job = f"rows.csv --label y {SMALL} --epochs 3 --validation 0.2 --eval rows.csv"
        wanted = self.train("memory", job)["eval"]
        for i, placement in enumerate(["--threads 3", "--replicas 3", "--iterations-per-loop 1"]):
            self.assertEqual(self.train(f"m{i}", job, ON_DISK, placement)["eval"], wanted)
            self.assert_same_checkpoint(f"m{i}", "memory")
        command = "evaluate memory rows.csv --importance"
        self.assertEqual(self.report(command, ON_DISK), self.report(command))


if __name__ == "__main__":
    main()
