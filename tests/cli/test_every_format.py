"""One random table, in every format and spelling, gives one model and the same predictions."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import lzma
import pickle
import random
import shutil
import unicodedata
from pathlib import Path
from urllib.parse import quote

import pypi
from formats import ReadingCase, as_records, require_duckdb, tarred, zstd
from harness import BUILD, SANITIZE, main
from workbook import styled, workbook, zipped

# In order of name, as TFRecords have them, and with the partition last.
NAMES = ["amount", "code", "day", "flag", "kind", "moment", "share", "tags", "wait", "y", "zone"]
JOB = {"label": "y", "categorical": "code", "list_separator": "|", "hidden_units": "5"}
JOB |= {"steps": "6", "batch_size": "32", "threads": "1"}
OPTIONS = [word for name, value in JOB.items() for word in (f"--{name.replace('_', '-')}", value)]
SEEDS = 1, 2
START = dt.datetime(2023, 1, 1)
EXCEL_START = dt.datetime(1899, 12, 30)
DAY = dt.timedelta(days=1)


def random_table(seed):
    """Its fractions have few digits, so a float32 gives them back, or holds them exactly."""
    draw = random.Random(seed)

    def perhaps(value):
        return None if draw.random() < 0.1 else value

    return [
        [
            perhaps(draw.randrange(-99999, 99999) / 100),
            perhaps(draw.choice([3, 7, 12, 40])),
            (START + draw.randrange(500) * DAY).date(),
            perhaps(draw.random() < 0.4),
            perhaps(draw.choice(["crème", "йод", "한국", 'say "a,b"', "plain"])),
            START + dt.timedelta(seconds=draw.randrange(10**7)),
            draw.randrange(1, 64) / 64,
            draw.sample(["new", "sale", "東京"], draw.randrange(4)),
            perhaps(dt.timedelta(milliseconds=draw.randrange(3 * 10**8))),
            draw.randrange(2),
            zone,
        ]
        for zone in ("east/1", "north", "wést")
        for _ in range(draw.randrange(40, 80))
    ]


def pandas_duration(wait):
    return f"{wait.days} days {(START + wait).time()}"


def iso_duration(wait):
    minutes, seconds = divmod(wait.seconds, 60)
    return f"P{wait.days}DT{minutes // 60}H{minutes % 60}M{seconds}.{wait.microseconds:06}S"


# Each says how a program writes the values of some columns, in place of PLAIN's way.
PLAIN = {
    "day": dt.date.isoformat,
    "moment": dt.datetime.isoformat,
    "wait": dt.timedelta.total_seconds,
}
TEXT = {"flag": lambda flag: str(flag).lower(), "tags": "|".join}
SPELLINGS = {
    "pandas": {"code": float, "flag": str, "moment": str, "tags": str, "wait": pandas_duration},
    "Python": {"wait": str},
    "ISO": {
        "day": lambda day: f"{day}T00:00:00.000",
        "moment": lambda moment: f"{moment.isoformat()}.000Z",
        "wait": iso_duration,
    },
    "mainframe": {
        "amount": "{:+.6E}".format,
        "code": "{:03}".format,
        "flag": lambda flag: str(flag).upper(),
        "kind": str.upper,
    },
    "decomposed": {"kind": lambda kind: unicodedata.normalize("NFD", kind)},
}


def spelt(rows, *spellings):
    ways = dict(PLAIN)
    for each in spellings:
        ways |= each
    return [
        [
            ways[name](cell) if name in ways and cell is not None else cell
            for name, cell in zip(NAMES, row, strict=True)
        ]
        for row in rows
    ]


def as_csv(rows, names=NAMES, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([names, *rows])
    return out.getvalue().encode()


def as_objects(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def as_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def as_workbook(rows, **options):
    serial = {
        "day": lambda day: styled((day - EXCEL_START.date()).days, 1),
        "moment": lambda moment: styled((moment - EXCEL_START) / DAY, 2),
        "wait": lambda wait: styled(wait / DAY, 3),
        "tags": "|".join,
    }
    rows = [["A title"], [], NAMES, *spelt(rows, serial)]
    return workbook(rows, formats=[14, 22, "[h]:mm:ss.000"], **options)


def as_partitions(rows):
    zones = sorted({row[-1] for row in rows}, reverse=True)
    return {
        f"zone={quote(zone, safe='')}/0": as_csv(
            [r[:-1] for r in rows if r[-1] == zone], NAMES[:-1]
        )
        for zone in zones
    }


def files_of(rows):
    """Each is a file's content, or a directory's by path."""
    text, typed = spelt(rows, TEXT), spelt(rows)
    plain, parts = as_csv(text), as_partitions(text)
    files = {
        "tabs": as_csv(text, delimiter="\t").decode().encode("utf-16"),
        "lines": as_lines(as_objects(typed)),
        "array": json.dumps(as_objects(typed), indent=1, ensure_ascii=False),
        "arrays": as_lines([NAMES, *typed]),
        "shared.xlsx": as_workbook(rows),
        "inline.xlsx": as_workbook(rows, shared=False),
        "records": b"".join(as_records(spelt(rows, {"flag": str, "wait": iso_duration}), NAMES)),
        "gzip": gzip.compress(plain),
        "zstd": zstd(plain),
        "bzip2": bz2.compress(plain),
        "xz": lzma.compress(plain),
        "hive": parts,
        "zip": zipped(parts),
        "tar": gzip.compress(tarred(parts)),
    }
    for name, spelling in SPELLINGS.items():
        files[f"{name}.csv"] = as_csv(spelt(rows, TEXT, spelling))
        files[f"{name}.jsonl"] = as_lines(as_objects(spelt(rows, spelling)))
    return files


# Two tables, whose types have different widths and units.
ARROW = """
    import pickle
    import pyarrow as pa, pyarrow.parquet as pq
    names, rows = pickle.load(open("rows.pickle", "rb"))
    first = pa.table(list(map(pa.array, zip(*rows))), names)
    types = {"amount": pa.decimal128(9, 2), "code": pa.float64(), "day": pa.timestamp("ms"),
             "kind": pa.dictionary(pa.int8(), pa.string()), "moment": pa.timestamp("ns", "UTC"),
             "share": pa.float32(), "wait": pa.duration("ns"), "y": pa.uint8()}
    other = pa.schema((field.name, types.get(field.name, field.type)) for field in first.schema)
    tables = [first, first.cast(other)]
"""

PARQUET = """
    for i, table in enumerate(tables):
        pq.write_table(table, f"{i}.parquet")
    pq.write_to_dataset(first, "dataset", partition_cols=["zone"], use_threads=False)
    print(0)
"""

# Trains from each source, and gives the bytes of what the model "clean" predicts for it.
LIBRARY = """
    import ctypes as c, csv
    library, error = c.CDLL(sys.argv[1]), c.create_string_buffer(1024)
    library.ls_data_create.restype = library.ls_settings_create.restype = c.c_void_p
    library.ls_predictions_values.restype = c.c_void_p

    def call(name, *arguments):
        assert getattr(library, name)(*arguments, error) == 0, error.raw[4:].split(b"\\0")[0]

    def add_table(data, table):
        stream = c.create_string_buffer(40)
        table.to_reader(50)._export_to_c(c.addressof(stream))
        library.ls_data_add_arrow(data, stream)

    def add_columns(data, path):
        kinds = {"amount": c.c_double, "code": c.c_double, "share": c.c_float, "wait": c.c_double}
        adders = {c.c_double: "doubles", c.c_float: "floats", c.c_char_p: "text"}
        for name, *cells in zip(*csv.reader(open(path, encoding="utf-8", newline=""))):
            kind = kinds.get(name, c.c_char_p)
            cells = [float(cell or "nan") if name in kinds else cell.encode() for cell in cells]
            values, shape = (kind * len(rows))(*cells), map(c.c_size_t, [len(rows), 1])
            getattr(library, f"ls_data_add_{adders[kind]}")(data, name.encode(), values, *shape)

    sources = {"file": (library.ls_data_add_files, b"clean.csv")}
    sources["columns"] = add_columns, "clean.csv"
    sources |= {f"arrow{i}": (add_table, table) for i, table in enumerate(tables)}
    model, results = c.c_void_p(), {}
    call("ls_model_load", sys.argv[3].encode(), None, c.byref(model))
    for name, (add, source) in sources.items():
        data = c.c_void_p(library.ls_data_create())
        settings = c.c_void_p(library.ls_settings_create())
        add(data, source)
        job = json.loads(sys.argv[2]) | {"model_dir": f"{sys.argv[3]}-{name}"}
        for key, value in job.items():
            library.ls_settings_set(settings, key.encode(), value.encode())
        estimator, predictions = c.c_void_p(), c.c_void_p()
        call("ls_estimator_create", settings, c.byref(estimator))
        call("ls_estimator_train", estimator, data, None, None)
        library.ls_estimator_destroy(estimator)
        call("ls_model_predict", model, data, c.byref(predictions))
        row_at = library.ls_predictions_values
        results[name] = [
            c.string_at(row_at(predictions, c.c_size_t(i)), 8).hex() for i in range(len(rows))]
    print(json.dumps(results))
"""


class EveryFormat(ReadingCase):
    def each_table(self):
        """Trains on its clean form, and leaves the results that all the others must give."""
        for seed in SEEDS:
            rows, self.model = random_table(seed), f"clean{seed}"
            self.save(pickle.dumps((NAMES, rows)), "rows.pickle")
            self.save(as_csv(spelt(rows, TEXT)), "clean.csv")
            self.digest = self.train(self.model, "clean.csv", OPTIONS)["weights_digest"]
            self.predictions = self.predict(self.model, "clean.csv")
            self.assertNotIn("ignored", self.columns("clean.csv", OPTIONS[:6]).values())
            yield rows

    def assert_same(self, name):
        with self.subTest(self.model, data=name):
            self.assertTrue(
                self.predict(self.model, name) == self.predictions, "predictions differ"
            )
            report = self.train(f"{self.model}-{name}", name, OPTIONS)
            self.assertEqual(report["weights_digest"], self.digest)

    def test_files(self):
        for rows in self.each_table():
            for name, content in files_of(rows).items():
                for path, own in content.items() if isinstance(content, dict) else [("", content)]:
                    self.save(own, Path(name, path))
                self.assert_same(name)

    def test_an_instant_in_any_zone(self):
        rows, results = random_table(SEEDS[0]), []
        for hours in 0, 5.5:
            zone = dt.timezone(dt.timedelta(hours=hours))
            local = {"moment": lambda at, zone=zone: at.replace(tzinfo=dt.UTC).astimezone(zone)}
            self.save(as_csv(spelt(rows, TEXT, local)))
            digest = self.train(f"m{hours}", "in", OPTIONS)["weights_digest"]
            results.append((digest, self.predict("m0 in")))
        self.assertTrue(results[0] == results[1])

    def test_parquet(self):
        pypi.require(self)
        require_duckdb(self)
        for _ in self.each_table():
            pypi.run(self, ARROW + PARQUET)
            for name in "0.parquet", "1.parquet", "dataset":
                self.assert_same(name)
            shutil.rmtree(self.dir / "dataset")

    def check_arrow_and_columns_in_memory(self):
        pypi.require(self)
        for _ in self.each_table():
            arguments = BUILD / "liblockstep.so", json.dumps(JOB), self.model
            results = pypi.run(self, ARROW + LIBRARY, *arguments)
            self.assertEqual(len(results), 4)
            for name, predictions in results.items():
                with self.subTest(self.model, data=name):
                    self.assertTrue(predictions == results["file"], "predictions differ")
                    report = self.report("inspect", f"{self.model}-{name}")
                    self.assertEqual(report["weights_digest"], self.digest)

    # Python cannot load a library that was built with a sanitizer.
    if not SANITIZE:
        test_arrow_and_columns_in_memory = check_arrow_and_columns_in_memory


if __name__ == "__main__":
    main()
