"""Codes, money, lists and free text are found without being named."""

import json
import random

from harness import SMALL, Case, main

JOB = f"--label y {SMALL} --epochs 3"
LINEAR = "--label y --model linear --epochs 30 --validation 0.1"


def sentences(count, seed, good, bad, filler, gap=" "):
    draw = random.Random(seed)
    rows = []
    for i in range(count):
        words = [*draw.choices(filler, k=7), draw.choice(good if i % 2 else bad)]
        rows.append([gap.join(draw.sample(words, 8)), i % 2])
    return rows


class Kinds(Case):
    def kind(self, cells, *options):
        self.write("cells.csv", [[cell, i % 2] for i, cell in enumerate(cells)], ["c", "y"])
        return self.report("inspect cells.csv", *options)["columns"][0]["type"]

    def test_lists_of_fractions_are_numbers_however_they_are_written(self):
        draw = random.Random(1)
        vectors = [[round(draw.gauss(0, 1), 4) for _ in range(4)] for _ in range(400)]
        rows = [(vector, int(vector[2] > 0)) for vector in vectors]
        rows[5] = ([], 0)
        self.write("bars.csv", [["|".join(map(str, v)), y] for v, y in rows], ["v", "y"])
        self.write("brackets.csv", [[str(v), y] for v, y in rows], ["v", "y"])
        lines = (json.dumps({"v": v, "y": y}) for v, y in rows)
        (self.dir / "rows.jsonl").write_text("\n".join(lines))
        names = ["bars.csv", "brackets.csv", "rows.jsonl"]
        digests = {self.train(f"m-{name}", name, LINEAR)["weights_digest"] for name in names}
        self.assertEqual(len(digests), 1)
        for name in names:
            self.assertGreater(self.report("evaluate m-bars.csv", name)["auc"], 0.95)
        self.assertEqual(self.kind([f"{i % 7}|{i % 5}" for i in range(99)]), "list")

    def test_padded_codes_are_categories_with_or_without_their_zeros(self):
        draw = random.Random(1)
        codes = {code: draw.randrange(2) for code in draw.sample(range(20000), 100)}
        rows = draw.choices(list(codes.items()), k=1500)
        self.write("padded.csv", [[f"{code:05}", y] for code, y in rows], ["zip", "y"])
        self.write("stripped.csv", rows, ["zip", "y"])
        self.train("m", "padded.csv", LINEAR)
        for name in ["padded.csv", "stripped.csv"]:
            self.assertEqual(self.report("evaluate m", name)["accuracy"], 1)
        joined = self.report("inspect stripped.csv padded.csv")["columns"][0]
        self.assertEqual((joined["type"], joined["distinct"]), ("categorical", 100))

    def test_amounts_are_numbers_though_some_are_padded(self):
        self.assertEqual(self.kind([f"{i * 37 % 1009:06}" for i in range(500)]), "numeric")
        self.assertEqual(self.kind(["07", *[i % 90 for i in range(500)]]), "numeric")
        self.assertEqual(self.kind([f"0{i % 9}.5" for i in range(500)]), "numeric")
        self.assertEqual(self.kind([f"0{i % 9}" for i in range(500)], "--numeric c"), "numeric")

    def test_money_and_shares_are_their_numbers(self):
        draw = random.Random(2)
        rows = [(draw.randrange(-500000, 500000), draw.randrange(100), i % 2) for i in range(200)]

        def write(name, sign):
            cells = [
                [("({}{:,.2f})" if c < 0 else "{}{:,.2f}").format(sign, abs(c) / 100), f"{p}%", y]
                for c, p, y in rows
            ]
            return self.write(name, cells, ["price", "off", "y"])

        self.write("plain.csv", [[c / 100, p / 100, y] for c, p, y in rows], ["price", "off", "y"])
        wanted = self.train("plain", "plain.csv", JOB)["weights_digest"]
        self.assertEqual(self.train("m", write("usd.csv", "$"), JOB)["weights_digest"], wanted)
        self.assertEqual(self.predict("m plain.csv"), self.predict("m usd.csv"))
        says = ["eur.csv, line 2, column 'price'", "another currency"]
        self.refused("predict m", write("eur.csv", "€"), code=1, says=says)
        self.refused("train usd.csv eur.csv --model-dir n", JOB, code=1, says=says)

    def test_one_long_list_changes_nothing_for_the_rest(self):
        draw = random.Random(3)
        tags = [draw.sample("abcdefghijkl", draw.randint(1, 4)) for _ in range(600)]
        for length, cut in [(257, False), (70_000, True)]:
            tags[5] = [f"t{i}" for i in range(length)]
            self.write("in.csv", [["|".join(row), int("a" in row)] for row in tags], ["tags", "y"])
            done = self.lockstep("train in.csv --overwrite --quiet", LINEAR)
            self.assertEqual("keep their first 512 distinct items" in done.stderr, cut)
            self.assertEqual(self.report("evaluate model in.csv")["accuracy"], 1)

    def test_lists_as_python_writes_them(self):
        draw = random.Random(4)
        items = ["new", "on sale", "it's", "a,b"]
        lists = [draw.sample(items, draw.randrange(4)) for _ in range(200)]
        forms = ["|".join, str, lambda row: f"[{' '.join(map(repr, row))}]"]
        digests = set()
        for i, form in enumerate(forms):
            self.write("in.csv", [[form(row), len(row) % 2] for row in lists], ["tags", "y"])
            digests.add(self.train(f"m{i}", "in.csv", JOB)["weights_digest"])
        self.assertEqual(len(digests), 1)

    def test_free_text_is_learnt_by_its_words_in_any_script(self):
        english = (
            ["Great!", "GREAT", "love"],
            ["broken,", "won't"],
            ["it", "was", "the", "a", "box", "we", "my"],
        )
        for words, gap in [(english, " "), (("好赞", "坏差", "这个东西是我的了很"), "")]:
            rows = sentences(400, 1, *words, gap)
            self.write("in.csv", rows + rows[:6], ["review", "y"])
            self.write("new.csv", sentences(200, 2, *words, gap), ["review", "y"])
            self.assertEqual(self.report("inspect in.csv")["columns"][0]["type"], "text")
            report = self.train("m", "in.csv --overwrite --eval new.csv", LINEAR)
            self.assertEqual(report["eval"]["accuracy"], 1)

    def test_pairs_and_pieces_of_words_count(self):
        def write(name, rows):
            return self.write(name, rows, ["review", "y"])

        job = "--label y --text review --epochs 8 --overwrite --eval new.csv"
        orders = [["the dog bit the man", 0], ["the man bit the dog", 1]]
        write("new.csv", orders)
        self.assertEqual(self.train("m", write("in.csv", orders * 99), job)["eval"]["accuracy"], 1)
        write(
            "new.csv", [["so terribly", 0], ["so wonderfully", 1], ["terrrible", 0], ["wonder", 1]]
        )
        stems = [["so terrible", 0], ["so wonderful", 1]]
        self.assertEqual(self.train("m", write("in.csv", stems * 99), job)["eval"]["accuracy"], 1)

    def test_a_text_column_of_empty_cells_is_left_out(self):
        self.write("in.csv", [["", i % 7, i % 2] for i in range(40)], ["review", "x", "y"])
        done = self.lockstep("train in.csv --label y --text review --epochs 1")
        self.assertRegex(done.stderr, "review +ignored, 40 missing: it is empty")

    def test_phrases_and_codes_are_no_free_text_unless_named(self):
        phrases = [f"some college no degree {i % 30}" for i in range(300)]
        self.assertEqual(self.kind(phrases), "categorical")
        self.assertEqual(self.kind(phrases, "--text c"), "text")
        self.assertEqual(
            self.kind([f"http://a.b/c/d-e-{i % 150}" for i in range(300)]), "categorical"
        )
        self.refused("inspect cells.csv --text c --numeric c", code=2, says=["--text", "--numeric"])

    def test_a_trend_is_no_leak(self):
        rows = [
            [f"2022-{1 + i // 28:02}-{1 + i % 28:02}", 1700 + i, 5 * i + i % 3] for i in range(300)
        ]
        self.write("in.csv", [[*row, 2 * row[2]] for row in rows], ["date", "year", "y", "twice"])
        columns = self.report("inspect in.csv --label y")["columns"]
        self.assertEqual([each["name"] for each in columns if "warning" in each], ["twice"])


class Clocks(Case):
    def test_minutes_and_seconds_are_not_taken_for_hours(self):
        def job(*times):
            rows = [[times[i % len(times)], i % 2] for i in range(60)]
            return f"{self.write('in.csv', rows, ['t', 'y'])} --label y --steps 1 --overwrite"

        self.refused("train", job("59:30", "1:02:15", "41:07"), code=1, says=["'59:30'", "line 2"])
        self.train("m", job("08:30", "23:59:15", "24:00"))
        self.train("m", job("37:30", "8:00", "40:15"))


if __name__ == "__main__":
    main()
