"""JSON Lines and JSON arrays: their cells, their layouts and their faults."""

import gzip
import json
import random

from formats import ReadingCase
from harness import main

ROWS = [{"a": i, "b": f"w{i % 3}"} for i in range(5)]


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


class Cells(ReadingCase):
    def test_each_kind_of_value(self):
        values = {
            "12345678901234567890123": "12345678901234567890123",
            "-1.50E+3": "-1.50E+3",
            "true": "true",
            "null": "",
            "NaN": "",
            r'"a\"\\\/\n\u00e9\ud83d\ude00東"': 'a"\\/\né😀東',
            r'"\u0000\ud83d!"': r"\x00\xed\xa0\xbd!",
            '["x", 2, null, false]': "x|2||false",
            "[]": "",
        }
        text = "".join(f'{{"k": "x", "v": {value}}}\n' for value in values)
        self.assertEqual(self.cells(self.save(text))["v"], list(values.values()))

    def test_keys_come_late_in_any_order_and_nested(self):
        rows = [{"a": "x", "u": {"id": 1}}, {"u": {"at": {"é": 2}, "id": 3}, "a": "y"}, {"z": 4}]
        wanted = {"a": ["x", "y", ""], "u.id": ["1", "3", ""], "u.at.é": ["", "2", ""]}
        self.assertEqual(self.cells(self.save(lines(rows))), wanted | {"z": ["", "", "4"]})

    def test_files_join_by_key(self):
        files = [lines([{"k": "x", "Age": 1}]), "", lines([{"age": 2, "new": 3}])]
        names = [self.save(text, f"d/{i}") for i, text in enumerate(files)]
        wanted = {"k": ["x", ""], "Age": ["1", "2"], "new": ["", "3"]}
        self.assertEqual(self.cells(names), wanted)
        self.save('{"title": "Ages", "rows": 2}', "d/info.json")
        self.refused("inspect d", code=1, says=["d/info.json shares no key"])

    def test_lists_are_lists_unless_they_cannot_be(self):
        rows = [{"t": ["a", "b"], "o": [{"x": [i]}], "m": ["a|b"], "n": i % 2} for i in range(9)]
        rows.append({"t": ["c"]})
        wanted = {"t": "list", "o": "ignored", "m": "ignored", "n": "numeric"}
        self.assertEqual(self.columns(self.save(lines(rows))), wanted)
        self.refused("inspect in --categorical o", code=1, says=["'o'", "hold objects"])

    def test_every_layout_has_the_same_cells(self):
        wanted = self.cells(self.save(lines(ROWS)))
        arrays = [["a", "b"], *([*row.values()] for row in ROWS)]
        for text in (
            "\ufeff\n" + lines(ROWS).replace("\n", " \r\n\r\n").rstrip(),
            lines(ROWS).encode("utf-16"),
            lines(ROWS, indent=2),
            lines(ROWS).replace("\n", ""),
            json.dumps(ROWS),
            json.dumps(ROWS, indent="\t") + "\n",
            lines(arrays),
            json.dumps(arrays),
            json.dumps(arrays, indent=1),
        ):
            with self.subTest(text):
                self.assertEqual(self.cells(self.save(text)), wanted)

    def test_arrays_without_a_header(self):
        self.save(lines([[i / 7, i % 4, i % 2] for i in range(9)]))
        self.assertEqual(list(self.columns("in")), ["c0", "c1", "c2"])
        self.assertEqual(list(self.columns("in --names a,b,y")), ["a", "b", "y"])

    def test_text_that_only_starts_like_json(self):
        for first in "[id]", "{a}", "[1]":
            self.save(f"{first},y\n1,2\n3,4\n")
            self.assertEqual(list(self.columns("in")), [first, "y"])


class ManyPieces(ReadingCase):
    def test_threads_memory_and_layout_change_nothing(self):
        draw = random.Random(3)
        rows = [
            {"x": draw.random(), "w": draw.choice(["a", "},{", "é"]), "y": i % 2}
            | ({"late": draw.random()} if i > 20000 and i % 3 else {})
            | {"pad": [{"p": "},{" * 20}, {}]}
            for i in range(24000)
        ]
        rows[9000]["pad"] = [{}] * 600000  # a row longer than a batch
        job = "--label y --hidden-units 4 --steps 3"
        self.write(
            "in.csv", [[r["x"], r["w"], r["y"], r.get("late")] for r in rows], [*"xwy", "late"]
        )
        wanted = self.train("csv", "in.csv", job)["weights_digest"]
        for i, text in enumerate([lines(rows), json.dumps(rows, separators=",:")]):
            for n, options in enumerate(["--threads 1 --memory 1M", "--threads 3"]):
                report = self.train(f"m{i}{n}", self.save(text), job, options)
                self.assertEqual(report["weights_digest"], wanted)

    def test_a_late_fault_has_its_place_on_any_threads(self):
        good = lines([{"a": 1, "b": "some words to fill the line"}]) * 40000
        for threads in 1, 3:
            says = ["in, line 40001, byte 7: JSON needs a value"]
            self.unreadable(good + '{"a": x}\n' + good, f"--threads {threads}", says=says)
            report = self.report("inspect in --on-bad-row skip --threads", threads)
            self.assertEqual((report["rows"], report["skipped_rows"]), (80000, 1))


class Faults(ReadingCase):
    def test_a_bad_line_is_refused_or_skipped(self):
        for line, says in (
            (b'{"new": 1, "a": ', "byte 17: the line ends where JSON needs a value"),
            (b'{"a": "open', "a closing quote"),
            (b'{"a": 01}', "',' or '}'"),
            (b'{"a": 1.}', "a digit"),
            (b'{"a": 1,}', "a key in double quotes"),
            (b"{'a': 1}", "a key in double quotes"),
            (b'{"a": "\\q"}', "an escape"),
            (b'{"a": [1 2]}', "',' or ']'"),
            (b'{"a": 1} 2', "the end of the line"),
            (b'{"a": 1, "a": 2}', "the key 'a' twice"),
            (b'{"a": "caf\xe9"}', "--encoding windows-1252"),
            (b'{"a": \0}', "NUL"),
            (b"[1, 2]", "an object"),
        ):
            with self.subTest(line):
                text = lines(ROWS).encode() + line + b"\n" + lines(ROWS).encode()
                self.unreadable(text, says=["in, line 6, byte", says])
                report = self.report("inspect in --on-bad-row skip")
                self.assertEqual((report["rows"], report["skipped_rows"]), (10, 1))
                self.assertEqual([each["name"] for each in report["columns"]], ["a", "b"])

    def test_a_bad_first_line_is_still_json(self):
        for line in '1, "b": "w"}', '{"a": 1,', '{"a": 1}x':
            self.unreadable(f"{line}\n{lines(ROWS)}", says=["in, line 1, byte", "JSON needs"])
            self.assertEqual(self.report("inspect in --on-bad-row skip")["rows"], len(ROWS))
        self.unreadable(f"// rows\n{json.dumps(ROWS)}", says=["line 1", "JSON needs", "// rows"])

    def test_a_cut_array_is_never_taken_for_a_whole_one(self):
        text = json.dumps(ROWS[:2], indent=1)
        for size in range(1, len(text)):
            self.unreadable(text[:size], "--on-bad-row skip", says=["in, line"])
        self.unreadable(text + text, says=["text follows the JSON array"])
        self.unreadable(text.replace('"w1"', "w1"), says=["line 8, in row 2"])
        self.unreadable("[]", says=["in has no rows"])

    def test_a_cell_has_its_line_or_row(self):
        rows = [*ROWS, {"a": "x"}]
        self.unreadable("\n" + lines(rows), "--numeric a", says=["in, line 7, column 'a'"])
        self.unreadable(json.dumps(rows), "--numeric a", says=["in, row 6, column 'a'"])
        self.unreadable("[1, 2]\n[3, 4]\n\n[5, 6, 7]\n[8, 9]\n", says=["in, line 4"])

    def test_one_object_around_a_table_is_named(self):
        for table in (
            {"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}},
            {"a": [1, 2], "b": [3, 4]},
            {"count": 5, "data": ROWS},
            {"columns": ["a"], "data": [[1], [2]]},
        ):
            for indent in None, 2:
                self.unreadable(json.dumps(table, indent=indent), says=["orient='records'"])
        self.assertEqual(self.report("inspect", self.save('{"a": 1, "t": [2, 3]}'))["rows"], 1)

    def test_limits(self):
        self.over_a_limit('{"a":' * 100000, says=["line 1", "nested more than 128 deep"])
        self.over_a_limit('{"a":' + "[" * 100000, says=["line 1", "nested more than 128 deep"])
        self.over_a_limit(lines([{"k" * 2000: 1}]), says=["line 1", "1024 bytes"])
        ids = lines({f"id{i}": 1} for i in range(50000))
        self.over_a_limit(ids, says=["row 10002", "more than 10000 keys"])
        endless = gzip.compress(b'{"a": "') + gzip.compress(b"x" * 2**20) * 1000
        self.over_a_limit(endless, "--on-bad-row skip", says=["line 1", "64 MiB"])


if __name__ == "__main__":
    main()
