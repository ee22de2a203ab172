"""Text as people save it gives the model of the clean file, or a message that says what to do."""

import csv
import gzip
import io
import json
import os
from pathlib import Path

from harness import Case, main, make_rows

JOB = "--label y --hidden-units 4 --steps 3 --batch-size 64"
NAMES = ["price", "rate", "city", "y"]
CITIES = {"red": "Zürich", "green": "São Paulo", "blue": "Oslo, Norway", "grey": 'The "Hub"'}
ROWS = [
    [round(x1 * 4000, 2), "" if i % 9 == 4 else x2, CITIES[colour], y]
    for i, (x1, x2, _, colour, _, y) in enumerate(make_rows(60))
]


def text_of(rows=ROWS, header=NAMES, number=str, **dialect):
    out = io.StringIO()
    cells = [[number(cell) if isinstance(cell, float) else cell for cell in row] for row in rows]
    writer = csv.writer(out, **{"lineterminator": "\n"} | dialect)
    writer.writerows([header, *cells] if header else cells)
    return out.getvalue()


def grouped(thousands, decimal):
    return lambda value: f"{value:,}".translate({ord(","): thousands, ord("."): decimal})


def with_line(line, number=20):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[: number - 1], line, *lines[number - 1 :]])


def missing_as(word):
    return text_of([[word if cell == "" else cell for cell in row] for row in ROWS])


CLEAN = text_of()
HEADLESS = text_of(header=None)
FORMS = {
    "semicolons": text_of(delimiter=";"),
    "tabs": text_of(delimiter="\t"),
    "bars": text_of(delimiter="|"),
    "declared": "sep=^\r\n" + text_of(delimiter="^"),
    "all quoted": text_of(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "old Mac": text_of(lineterminator="\r"),
    "padded": text_of([[f"  {cell} " for cell in row] for row in ROWS], [f" {n} " for n in NAMES]),
    "decimal commas": text_of(number=grouped("", ","), delimiter=";"),
    "quoted decimal commas": text_of(number=grouped("", ",")),
    "English": text_of(number=grouped(",", ".")),
    "German": text_of(number=grouped(".", ","), delimiter=";"),
    "French": text_of(number=grouped("\u202f", ","), delimiter="\t"),
    "Swiss": text_of(number=grouped("'", "."), delimiter=";"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "title": 'Sales, by "city"\n"Draft" copy\n\n' + CLEAN,
    "padded title": "Sales;;;\nExported;2024-01-02;;\n;;;\n" + text_of(delimiter=";"),
    "comments": "# made by hand, with care, in 2024, alone\n#\n" + CLEAN,
    "names of groups": "Money,,Other,\n" + CLEAN,
    "blank rows": with_line("\n  \n,,,\n") + ",,,\n,,\n\n",
    "trailing separators": text_of(lineterminator=",,\n"),
    "trailing separators in rows": "price,rate,city,y\n" + HEADLESS.replace("\n", ",\n"),
    "trailing separator in header": "price,rate,city,y,\n" + HEADLESS,
    "header again": with_line("\ufeffprice,rate,city,y\n"),
    "capital label": text_of(header=[*NAMES[:3], "Y"]),
    **{word: missing_as(word) for word in ("NA", "null", "\\N", "-", ".", "#DIV/0!", "<NA>")},
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "utf-32")},
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "gzipped UTF-16": gzip.compress(text_of(delimiter="\t").encode("utf-16")),
}


class TextCase(Case):
    def save(self, content, name="in.csv"):
        (self.dir / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def digest(self, *arguments):
        self.models = getattr(self, "models", 0) + 1
        return self.train(f"model{self.models}", *arguments, JOB)["weights_digest"]

    def clean_digest(self):
        return self.digest(self.save(CLEAN, "clean.csv"))

    def unreadable(self, content, *options, says, code=1):
        self.refused("inspect", self.save(content), *options, code=code, says=says)

    def types(self, *arguments):
        return {
            each["name"]: each["type"] for each in self.report("inspect", *arguments)["columns"]
        }


class Forms(TextCase):
    def test_each_form_gives_the_clean_model(self):
        wanted = self.clean_digest()
        for name, content in FORMS.items():
            with self.subTest(name):
                self.assertEqual(self.digest(self.save(content)), wanted)

    def test_options_settle_the_rest(self):
        wanted = self.clean_digest()
        for content, options in (
            (text_of(delimiter=":"), "--delimiter :"),
            (text_of(delimiter="\t"), "--delimiter tab"),
            (CLEAN.encode("mac-roman"), "--encoding macintosh"),
            (CLEAN.encode("latin-1"), "--encoding windows-1252"),
            (CLEAN.encode("latin-1"), "--encoding latin-1"),
            (CLEAN.encode("utf-16-le"), "--encoding utf-16le"),
            ("\ufeff" + CLEAN, "--encoding windows-1252"),
            (text_of(delimiter="\t", quoting=csv.QUOTE_NONE, quotechar=None), "--no-quoting"),
            ('"open\n1,2,3,4\n' + CLEAN, "--skip-lines 2"),
            (HEADLESS, "--names price,rate,city,y"),
            ("|a comment\n" + HEADLESS, "--no-header --names price,rate,city,y"),
            (CLEAN, "--no-header --names price,rate,city,y"),
            (text_of(header=list("abcd")), "--header --names price,rate,city,y"),
        ):
            with self.subTest(options):
                self.assertEqual(self.digest(self.save(content), options), wanted)
        spaced = self.save(' a   b  c\n 1  2.5 "x y"\n10 -3   "x y"\n')
        self.assertEqual(list(self.types(spaced, "--delimiter space")), ["a", "b", "c"])

    def test_files_of_different_dialects_join(self):
        german = text_of(
            [row[::-1] for row in ROWS[20:40]],
            ["Y", "City", "ra te", "PRICE"],
            grouped(".", ","),
            delimiter=";",
        )
        indexed = text_of([[i, *row] for i, row in enumerate(ROWS[40:])], ["", *NAMES])
        parts = [text_of(ROWS[:20]), german.encode("utf-8-sig"), indexed.encode("utf-16")]
        files = [self.save(part, f"{i}.csv") for i, part in enumerate(parts)]
        self.assertEqual(self.digest(files), self.clean_digest())

    def test_an_option_lends_a_column_its_spelling(self):
        self.save(CLEAN)
        for option, name in ("--group", "CITY"), ("--time", "Price"), ("--text", "City"):
            self.assertIn(name, self.types("in.csv", option, name))

    def test_a_model_finds_its_columns(self):
        self.clean_digest()
        wanted = self.predict("model1 clean.csv")
        other = text_of(header=["Price", "RATE", "ci ty", "y"], number=grouped(".", ","))
        self.assertEqual(self.predict("model1", self.save(other)), wanted)
        kept = self.predict("model1 in.csv --keep price --raw")
        self.assertEqual([row["price"] for row in kept], [grouped(".", ",")(r[0]) for r in ROWS])

        self.digest(self.save(text_of(header=["x", "X", "city", "y"])))
        self.save("x,city\n1,Oslo\n")
        self.refused("predict model2 in.csv", code=1, says=["one column 'x'"])


class Ambiguities(TextCase):
    def values(self, content, *options):
        """How the first column is read, from its classes as a label."""
        self.train("classes", self.save(content), "--label x --task multiclass --steps 1", *options)
        classes = self.report("inspect classes")["heads"][0]["classes"]
        for path in (self.dir / "classes").rglob("*"):
            if path.is_file():
                path.unlink()
        return [float(each) for each in classes]

    def test_thousands_or_decimals(self):
        for content, options, wanted in (
            ("x,z\n1.250,1\n2.500,2\n7,3\n", "", [1.25, 2.5, 7]),
            ("x;z\n1.250;1\n2.500;2\n7;3\n", "--decimal point", [1.25, 2.5, 7]),
            ("x;z\n1.250;1\n2.500;2\n7;3\n", "--decimal comma", [7, 1250, 2500]),
            ("x;z\n1.250;1,5\n2.500;2\n7;3\n", "", [7, 1250, 2500]),
            ("x;z\n1.250;1\n2.500;2\n7,5;3\n", "", [7.5, 1250, 2500]),
            ("x;z\n1,250;1\n0,500;2\n7;3\n", "", [0.5, 1.25, 7]),
            ('x,z\n"1,250",1.5\n"2,500",2\n7,3\n', "", [7, 1250, 2500]),
            ('x,z\n"1,250",1\n"12,34,567",2\n7,3\n', "", [7, 1250, 1234567]),
        ):
            with self.subTest(content=content, options=options):
                self.assertEqual(self.values(content, options), wanted)

    def test_ambiguous_numbers(self):
        says = ["in.csv, line 3, column 'x'", "1.25 with", "1250 with", "--decimal"]
        for content in ("x;z\n7;1\n1.250;2\n", "x\tz\n7\t1\n1.250\t2\n", 'x,z\n7,1\n"1,250",2\n'):
            self.unreadable(content, says=says)
        self.lockstep("inspect in.csv --categorical x")
        self.unreadable("x;z\n1.5;1\n2.5;2\n3,5;3\n", says=["line 4", "'3,5'", "decimal point"])
        self.unreadable("x;z\n" + "1.250;1\n" * 30 + "3,5;3\n", says=["line 2", "--decimal"])

    def test_one_column(self):
        self.assertEqual(self.types(self.save("x\n1,5\n2,25\n3\n")), {"x": "numeric"})
        self.assertEqual(list(self.types(self.save("x\na|b\nc\nc\na|b|d\nc\n"))), ["x"])

    def test_ambiguous_layouts(self):
        self.unreadable("a,b;c\nd,e;f\ng,h;i\n", says=["','", "';'", "--delimiter"])
        self.unreadable(with_line("EUR,%,,\n", 2), says=["line 2", "units", "--skip-lines 1"])
        self.unreadable("7,8\n" + HEADLESS, says=["line 1", "--skip-lines"])
        self.unreadable("a,b\n1,2\n3,4\n5,6,\n", says=["line 4, column 3"])
        self.unreadable(CLEAN, "--names a,b,c,d", says=["line 1", "--header", "--no-header"])
        self.unreadable(HEADLESS, "--names a,b", says=["4 columns", "--names"])
        self.unreadable(
            HEADLESS, "--label y", code=2, says=["no column 'y'", "--names", "--header"]
        )
        self.save(CLEAN, "clean.csv")
        self.refused("inspect clean.csv in.csv", code=1, says=["no header", "--names"])

    def test_encodings(self):
        russian = "x,city\n1,Москва\n2,Москва\n"
        self.unreadable(russian.encode("cp1251"), says=["line 2, column 2", "--encoding"])
        self.assertEqual(self.report("inspect in.csv --encoding windows-1251")["rows"], 2)
        self.unreadable(CLEAN.encode() + b"1,2,caf\xe9,no\n", says=["line 62, column 3", "UTF-8"])
        self.unreadable(CLEAN.encode("utf-16-le"), says=["line 1", "--encoding utf-16le"])
        self.unreadable(CLEAN.encode("utf-16") + b"1", says=["line 62"])

    def test_no_encoding_is_guessed(self):
        polish = "x,city,y\n1,Łódź,a\n2,Łódź,b\n3,Kraków,a\n4,Kraków,b\n"
        for content in polish.encode("cp1250"), polish.replace("Łódź", "Köln").encode("cp1252"):
            self.unreadable(content, says=["line 2, column 2", "--encoding windows-1252"])
        self.digest(self.save(polish.encode("cp1250")), "--encoding windows-1250")
        kept = self.predict("model1 in.csv --encoding windows-1250 --keep city")
        self.assertEqual(kept[0]["city"], "Łódź")

    def test_quotes_that_are_only_text(self):
        content = 'label\ttext\nham\t"Hi" she said\nspam\t"win now\n'
        self.unreadable(content, says=["line 2", "--no-quoting"])
        self.unreadable(content.replace('"Hi"', "Hi"), says=["line 3", "--no-quoting"])
        self.assertEqual(self.report("inspect", self.save(content), "--no-quoting")["rows"], 2)

    def test_numbers_divided_by_spaces(self):
        rows = [[x1, x2, int(y == "yes")] for x1, x2, *_, y in make_rows(60)]
        wanted = self.digest(self.save(text_of(rows, ["a", "b", "y"])))
        body = "".join(" ".join(f"{cell:.18e}" for cell in row) + "\n" for row in rows)
        self.assertEqual(self.digest(self.save("# a b y\n" + body), "--names a,b,y"), wanted)
        self.assertEqual(self.digest(self.save("a  b  y\n" + body)), wanted)
        self.assertEqual(list(self.types(self.save("1 234\n2 345\n3 456\n"))), ["c0"])

    def test_wrong_options(self):
        for option in ("--delimiter ab", "--encoding klingon", "--names a,a", "--decimal dot"):
            self.unreadable(CLEAN, option, code=2, says=[option.split()[0]])
        self.unreadable(CLEAN, "--skip-lines 99", says=["empty", "--skip-lines"])

    def test_limits_inside_a_compressed_stream(self):
        for start, filler, says in (
            (b"", b",", ["line 1", "1048576 columns"]),
            (b"a,b\n1,2\n", b",", ["line 3", "1048576 columns"]),
            (b'a,b\n1,"', b"x", ["line 2, column 2", "64 MiB"]),
        ):
            # A gigabyte, with damage at its end that is never reached.
            packed = gzip.compress(start) + gzip.compress(filler * 2**20) * 1000 + b"damage"
            self.unreadable(packed, "--on-bad-row skip", says=says)


class PublicData(TextCase):
    def public(self, name):
        path = Path(os.environ.get("LOCKSTEP_TEST_DATA", ""), name).resolve()
        if "LOCKSTEP_TEST_DATA" not in os.environ or not path.exists():
            self.skipTest(f"LOCKSTEP_TEST_DATA has no {name}")
        return path

    def test_csv_spectrum(self):
        paths = sorted(self.public("csv/csvs").glob("*.csv"))
        self.assertEqual(len(paths), 11)
        for path in paths:
            with self.subTest(path.stem):
                wanted = json.loads(self.public(f"csv/json/{path.stem}.json").read_text())
                first = next(iter(wanted[0]))
                self.save(f"{first},y\nu,0\nu,1\nv,0\nv,1\n")
                self.digest("in.csv")
                rows = self.predict(f"model{self.models} --raw --keep", ",".join(wanted[0]), [path])
                self.assertEqual([{name: row[name] for name in wanted[0]} for row in rows], wanted)

    def test_adult_in_its_original_form(self):
        tidy = self.public("adult/train.csv.gz")
        names = list(self.types([tidy]))
        job = "--label income --hidden-units 4 --steps 3"
        wanted = self.train("tidy", [tidy], job)["weights_digest"]
        original = self.public("adult/adult.data.gz")
        got = self.train("original", [original], job, "--names", ",".join(names))
        self.assertEqual(got["weights_digest"], wanted)
        self.assertEqual(list(self.types([original])), [f"c{i}" for i in range(15)])
        self.assertEqual(
            self.lockstep("predict original", [self.public("adult/adult.test.gz")]).stdout,
            self.lockstep("predict tidy", [self.public("adult/test.csv.gz")]).stdout,
        )

    def test_criteo_without_a_header(self):
        paths = sorted(self.public("criteo").glob("*.tsv*"))
        for path in paths:
            self.assertEqual(list(self.types([path])), [f"c{i}" for i in range(40)])
        report = self.report("inspect --label c0", paths)
        self.assertEqual(report["rows"], 7200 + 409 + 391)
        types = [each["type"] for each in report["columns"]]
        self.assertEqual(types, ["numeric"] * 14 + ["categorical"] * 26)

    def test_movielens(self):
        movies = self.public("movielens/movies.csv.gz")
        self.assertEqual(self.report("inspect", [movies])["rows"], 9742)
        joined = [self.public("movielens/ratings_genres.csv.gz")]
        report = self.report("inspect --list-separator |", joined)
        genres = report["columns"][3]
        self.assertEqual((report["rows"], genres["type"], genres["distinct"]), (100836, "list", 20))


if __name__ == "__main__":
    main()
