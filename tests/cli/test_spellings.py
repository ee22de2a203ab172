"""A value has one identity, however a file spells it."""

import json
import random
import unicodedata

from harness import SMALL, Case, main

JOB = f"--label y {SMALL} --epochs 3"
WORDS = ["ελληνικά", "йогурт", "한국어", "tiếng việt", "zürich"]


def decomposed(text):
    return unicodedata.normalize("NFD", text)


# Each column's values, and other ways to write them.
COLUMNS = {
    "store_id": (range(8), [lambda n: f"{n}.0", lambda n: f"{n:03}", lambda n: f"{n}e+00"]),
    "member": (["True", "False"], [str.lower, str.upper]),
    "plan": (
        ["basic", "pro", "team plus"],
        [str.upper, str.title, lambda s: s.replace(" ", "\xa0")],
    ),
    "word": (WORDS, [decomposed, lambda s: decomposed(s).title()]),
    "due": (
        ["2024-01-01", "2024-02-29"],
        [lambda s: f"{s} 00:00:00", lambda s: f"{s}T00:00:00.000"],
    ),
}
HEADER = [*COLUMNS, "y"]


def make_rows(count):
    draw = random.Random(1)
    return [
        [*(draw.choice(values) for values, _ in COLUMNS.values()), draw.randrange(2)]
        for _ in range(count)
    ]


def respell(rows, turn):
    ways = [others[turn % len(others)] for _, others in COLUMNS.values()]
    return [[*(way(cell) for way, cell in zip(ways, row, strict=False)), row[-1]] for row in rows]


class Spellings(Case):
    def distinct(self, *cells):
        self.write("cells.csv", [[cell, 1] for cell in cells], ["c", "d"])
        return self.report("inspect cells.csv --categorical c")["columns"][0]["distinct"]

    def test_every_spelling_trains_and_scores_alike(self):
        rows = make_rows(200)
        names = [self.write(f"{i}.csv", respell(rows, i), HEADER) for i in range(3)]
        self.write("plain.csv", rows, HEADER)
        for i, hashing in enumerate(["", "--hash-buckets 50"]):
            job = f"{JOB} --categorical due {hashing}"
            digest = self.train(f"m{i}", "plain.csv", job)["weights_digest"]
            wanted = self.lockstep(f"predict m{i} plain.csv").stdout
            for name in names:
                with self.subTest(name, hashing=hashing):
                    self.assertEqual(self.lockstep(f"predict m{i}", name).stdout, wanted)
                    self.assertEqual(self.train(f"m{i}{name}", name, job)["weights_digest"], digest)

    def test_joined_spellings_are_one_value(self):
        self.assertEqual(self.distinct(*["4", "4.0", "04", "5", "5.0"] * 20), 2)
        self.assertEqual(self.distinct(*["True", "TRUE", "false", "0"] * 20), 2)
        self.assertEqual(self.distinct(*[*WORDS, *map(decomposed, WORDS)] * 20), len(WORDS))

    def test_a_slip_joins_its_word_and_common_spellings_stay_apart(self):
        self.assertEqual(self.distinct(*["basic", "pro"] * 30, "Basic", "pro.", "ｐｒｏ"), 2)
        self.assertEqual(self.distinct(*["AA"] * 81, *["Aa"] * 18, "aa"), 3)
        self.assertEqual(self.distinct(*["1.1", "1.10"] * 9), 2)
        self.assertEqual(
            self.distinct(*["9007199254740993", "9007199254740992", "1e5", "100000"] * 3), 4
        )

    def test_spellings_that_stay_apart_are_learnt_apart(self):
        rows = [[("AA", "Aa", "aa")[i % 3], int(i % 3 == 1)] for i in range(300)]
        self.write("genes.csv", rows, ["gene", "y"])
        for i, hashing in enumerate(["", "--hash-buckets 1000"]):
            job = "genes.csv --label y --model linear --epochs 30 --eval genes.csv"
            self.assertEqual(self.train(f"m{i}", job, hashing)["eval"]["accuracy"], 1)

    def test_a_word_for_missing_and_an_empty_cell_stand_for_each_other(self):
        for trained, scored in [("NA", ""), ("", "NULL"), ("nan", "\\N")]:
            for name, blank in [("a.csv", trained), ("b.csv", scored)]:
                self.write(name, [[("u", "v", blank)[i % 3], i % 3] for i in range(90)], ["c", "y"])
            self.train("m", "a.csv --overwrite", JOB)
            self.assertEqual(self.report("evaluate m b.csv"), self.report("evaluate m a.csv"))

    def test_booleans_and_numbers_stand_for_each_other(self):
        for name, words in [("words.csv", ["False", "True"]), ("digits.csv", [0, 1])]:
            self.write(name, [[words[i % 2], words[i % 3 // 2]] for i in range(90)], ["b", "y"])
        for name in ["words.csv", "digits.csv"]:
            self.train("m", name, "--overwrite", JOB)
            self.assertEqual(
                self.report("evaluate m words.csv"), self.report("evaluate m digits.csv")
            )

    def test_a_labels_slip_joins_its_class(self):
        rows = [[i % 7, "Yes" if i == 1 else ("no", "yes")[i % 2]] for i in range(80)]
        self.train("m", self.write("in.csv", rows, ["x", "y"]), JOB)
        self.assertEqual(self.report("inspect m")["heads"][0]["classes"], ["no", "yes"])

    def test_given_columns_keep_tensorflows_bytes(self):
        words = ["3", "é", decomposed("é"), "a\xa0b"]
        columns = [{"type": "vocabulary", "key": "c", "vocabulary": words}]
        self.write("in.csv", [[words[i % 4], i % 4] for i in range(80)], ["c", "y"])
        job = ["--epochs", "30", "--linear-columns", json.dumps(columns)]
        self.assertEqual(
            self.train("m", "in.csv --label y --eval in.csv", job)["eval"]["accuracy"], 1
        )
        self.write("other.csv", [["3.0", 0], ["É", 1], ["a b", 3]], ["c", "y"])
        self.assertEqual(self.report("evaluate m other.csv")["unseen"], {"c": 3})

    def test_the_headers_case_changes_nothing(self):
        rows = [[i % 7, f"s{i % 90}", i * i % 11, i % 2] for i in range(400)]
        self.write("small.csv", rows, ["a", "größe", "x1", "y"])
        self.write("large.csv", rows, ["a", decomposed("Größe"), "X1", "y"])
        wanted = self.train("small", "small.csv", JOB)["weights_digest"]
        self.assertEqual(self.train("large", "large.csv", JOB)["weights_digest"], wanted)
        self.train("both", "small.csv", JOB, "--epochs 1")
        self.assertEqual(self.train("both", "large.csv", JOB)["weights_digest"], wanted)

    def test_a_moment_is_the_same_in_any_zone(self):
        days = [(1 + i * 11 % 28, i * 5 % 23, i % 2) for i in range(200)]
        utc = [[f"2024-03-{day:02}T{hour:02}:00:00Z", y] for day, hour, y in days]
        paris = [[f"2024-03-{day:02} {hour + 1:02}:00:00+01:00", y] for day, hour, y in days]
        digests = {
            self.train(name[0], self.write(name, rows, ["at", "y"]), JOB)["weights_digest"]
            for name, rows in [("utc.csv", utc), ("paris.csv", paris)]
        }
        self.assertEqual(len(digests), 1)

    def test_a_model_of_iso_dates_reads_other_orders(self):
        def write(name, form, days):
            rows = [[form.format(d=day, m=1 + day % 5), day] for day in days]
            return self.write(name, rows, ["day", "y"])

        iso, dmy, mdy = "2023-{m:02}-{d:02}", "{d}/{m}/2023", "{m}/{d}/2023"
        self.train("m", write("iso.csv", iso, range(1, 29)), JOB)
        wanted = self.predict("m iso.csv")
        for form in dmy, mdy:
            self.assertEqual(self.predict("m", write("new.csv", form, range(1, 29))), wanted)
        write("early.csv", dmy, range(1, 13))
        for files in ["early.csv", "early.csv new.csv"]:
            self.refused("predict m", files, code=1, says=["early.csv, line 2", "--date-order"])
        self.assertEqual(self.predict("m early.csv --date-order dmy"), wanted[:12])


if __name__ == "__main__":
    main()
