"""Parquet files and Arrow streams, with pyarrow as their writer and as the judge of their cells."""

import json
import os
import random
import subprocess
from pathlib import Path

import pypi
from formats import JOB, NAMES, FormatCase, ReadingCase, require_duckdb
from harness import BUILD, DEADLINE, LOCKSTEP, SANITIZE, main

TABLE = """
    import pyarrow as pa, pyarrow.parquet as pq
    names, rows = json.load(open("rows.json"))
    words = pa.dictionary(pa.int8(), pa.string())
    types = [pa.int64(), words, pa.int16(), pa.list_(pa.string()), pa.list_(pa.float32(), 3)]
    types += [pa.float32(), pa.uint8()]
    table = pa.table([pa.array(c, t) for c, t in zip(zip(*rows), types)], names)
"""

# What each cell of a file should be, by the rules in docs/reference/formats.md.
CELLS = """
    import datetime, decimal, re
    import numpy, pyarrow as pa, pyarrow.parquet as pq

    def spell(value, kind):
        if value is None:
            return ""
        if isinstance(value, list):
            return "|".join(spell(item, kind.value_type) for item in value)
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float):
            value = value if kind == pa.float64() else float(str(numpy.float32(value)))
            return str(int(value)) if value.is_integer() else repr(value)
        if isinstance(value, datetime.timedelta):
            return spell(value.total_seconds(), pa.float64())
        if isinstance(value, bytes):
            return value.decode(errors="backslashreplace").replace("\\0", "\\\\x00")
        if isinstance(value, (datetime.date, datetime.time)):
            text = value.isoformat().replace("+00:00", "Z")
            return re.sub(r"([.]\\d*?)0+(Z?)$", r"\\1\\2", text)
        return format(value, "f") if isinstance(value, decimal.Decimal) else str(value)

    def cells(table):
        return {field.name.strip(): [spell(value, field.type) for value in column.to_pylist()]
                for field, column in zip(table.schema, table.columns)}

    print(json.dumps({path: cells(pq.read_table(path)) for path in sys.argv[1:]}))
"""


class SameRows(FormatCase):
    def setUp(self):
        pypi.require(self)
        super().setUp()
        (self.dir / "rows.json").write_text(json.dumps([NAMES, self.rows]))

    def write_parquet(self, statements):
        require_duckdb(self)
        pypi.run(self, f"{TABLE}\n    {statements}\n    print(0)")

    def test_a_file_a_pipe_or_parts(self):
        self.write_parquet("""
    pq.write_table(table, "rows.parquet", row_group_size=100, compression="zstd")
    import os; os.mkdir("parts")
    pq.write_table(table[:3000], "parts/0", compression="gzip", data_page_version="2.0")
    pq.write_table(table[:0], "parts/1")
    pq.write_table(table[3000:].select(names[::-1]), "parts/2")
    pq.write_table(table.drop_columns("x"), "narrow")""")
        self.assert_same_as_csv("rows.parquet")
        self.assert_same_as_csv("-", stdin=(self.dir / "rows.parquet").read_bytes())
        self.assert_same_as_csv("parts")
        self.assert_same_on_several_workers("rows.parquet")
        self.refused("inspect parts narrow", code=1, says=["narrow has no column 'x'"])
        self.refused("inspect narrow parts", code=1, says=["parts/0 has a column 'x'"])

    def test_a_nested_column_is_an_error_only_if_it_is_used(self):
        self.write_parquet("""
    nested = pa.array([{"a": [1]}] * len(table))
    pq.write_table(table.append_column("z", nested), "nested")""")
        self.assertRegex(self.lockstep("inspect nested").stdout, "z +ignored: its type is not")
        self.train("m", "nested", JOB)
        wanted = self.lockstep("predict csv rows.csv").stdout
        self.assertTrue(self.lockstep("predict m nested").stdout == wanted)
        self.refused("predict m nested --keep z", code=1, says=["column 'z' cannot be used"])

    def test_a_name_is_only_a_name(self):
        self.write_parquet("pq.write_table(table, 'a1'); pq.write_table(table[:9], 'a2')")
        for name in ["a*", "a[2]", "it's; --", "day=1"]:
            self.save(name, (self.dir / "a1").read_bytes())
            self.assertEqual(self.report("inspect", [name]), self.report("inspect a1"))

    def test_cut_or_altered_files_are_read_or_refused(self):
        self.write_parquet("pq.write_table(table[:60], 'whole', store_schema=False)")
        whole, draw = (self.dir / "whole").read_bytes(), random.Random(1)
        for size in [5, len(whole) // 2, len(whole) - 1]:
            says = ["cut cannot be read as Parquet"]
            message = self.refused("inspect", self.save("cut", whole[:size]), code=1, says=says)
            self.assertNotIn("/proc", message)
        codes = set()
        for _ in range(40):
            altered = bytearray(whole)
            altered[draw.randrange(len(whole))] ^= 1 << draw.randrange(8)
            command = [*LOCKSTEP, "inspect", self.dir / self.save("altered", altered)]
            done = subprocess.run(command, capture_output=True, timeout=DEADLINE)
            self.assert_no_sanitizer_report(done.stderr.decode())
            codes.add(done.returncode)
        self.assertEqual(codes, {0, 1})

    def train_on_a_stream_from_pyarrow(self):
        program = """
    import ctypes
    library = ctypes.CDLL(sys.argv[1])
    pointer = ctypes.c_void_p
    library.ls_data_create.restype = library.ls_settings_create.restype = pointer
    data, settings = pointer(library.ls_data_create()), pointer(library.ls_settings_create())
    for name, value in json.loads(sys.argv[2]).items():
        library.ls_settings_set(settings, name.encode(), value.encode())
    views = table.set_column(1, "colour", table[1].cast(pa.string()).cast(pa.string_view()))
    for part in table[:1001], views[1001:]:
        stream = ctypes.create_string_buffer(40)
        part.to_reader(333)._export_to_c(ctypes.addressof(stream))
        library.ls_data_add_arrow(data, stream)
    estimator, error = pointer(), ctypes.create_string_buffer(1024)
    library.ls_estimator_create(settings, ctypes.byref(estimator), error) or (
        library.ls_estimator_train(estimator, data, None, None, error))
    library.ls_estimator_destroy(estimator)
    library.ls_data_destroy(data)
    print(json.dumps(error.raw[4:].split(b"\\0")[0].decode()))"""
        options = [option.split() for option in JOB.split("--")[1:]]
        settings = {name.replace("-", "_"): "".join(rest) or "true" for name, *rest in options}
        settings = json.dumps(settings | {"model_dir": "arrow"})
        self.assertEqual(pypi.run(self, TABLE + program, BUILD / "liblockstep.so", settings), "")
        self.assert_same_checkpoint("arrow", "csv")

    # Python cannot load a library that was built with a sanitizer.
    if not SANITIZE:
        test_a_stream_from_pyarrow = train_on_a_stream_from_pyarrow


class Cells(ReadingCase):
    def assert_cells(self, paths):
        """A model that takes any value in the first column can copy them all."""
        for i, (path, wanted) in enumerate(pypi.run(self, CELLS, *paths).items()):
            key = next(iter(wanted))
            self.write("seed.csv", [["a", 0], ["a", 1], ["b", 0], ["b", 1]], [key, "target"])
            self.train(f"m{i}", "seed.csv --label target --steps 1 --validation 0")
            rows = self.predict(f"m{i}", [path], "--keep", [",".join(wanted)])
            for name, cells in wanted.items():
                # A cell that a spreadsheet would run as a formula is given a quote.
                got = [row[name].removeprefix("'") for row in rows]
                self.assertEqual(got, [cell.removeprefix("'") for cell in cells], (path, name))

    def test_every_type(self):
        require_duckdb(self)
        program = """
            import datetime as dt, decimal, uuid
            import pyarrow as pa, pyarrow.parquet as pq
            moment = dt.datetime(1969, 12, 31, 23, 59, 58, 250000)
            values = [(kind, 127) for kind in ["int8", "uint8", "int16", "uint16", "int32"]] + [
                ("uint32", 2**32 - 1), ("int64", -2**63), ("uint64", 2**64 - 1), ("float", 0.1),
                ("double", 0.1 + 0.2), ("bool", True), ("string", "été"), ("binary", b"\\xff\\0a"),
                ("date32", moment.date()), ("time64[us]", moment.time()), ("timestamp[ms]", moment),
                ("timestamp[ns]", moment), (pa.timestamp("us", "UTC"), moment),
                (pa.decimal128(5, 2), decimal.Decimal("-1.50")),
                (pa.decimal128(38, 1), decimal.Decimal("1234567890123456789012345.6")),
                (pa.list_(pa.float32()), [0.3, None, 2]), (pa.list_(pa.date32()), [moment.date()])]
            wait = dt.timedelta(days=2, seconds=3)
            values += [(f"duration[{unit}]", wait) for unit in ["s", "ms", "us", "ns"]]
            values += [(pa.large_list(pa.duration("ms")), [wait / 2, -wait])]
            columns = {f"v{i}": pa.array([v, None], kind) for i, (kind, v) in enumerate(values)}
            pq.write_table(pa.table(columns | {"nothing": [None, None]}), "types")
            print(0)
        """
        pypi.run(self, program)
        self.assert_cells(["types"])

    def test_columns_that_need_care(self):
        require_duckdb(self)
        program = """
            import decimal
            import pyarrow as pa, pyarrow.parquet as pq
            x = pa.array([0.5, 2.5, 1.5])
            wide = pa.array(map(decimal.Decimal, ["12.50", "-1.50", "3"]), pa.decimal256(39, 2))
            pq.write_table(pa.table({"s": [{"a": [1], "b": 2}] * 3, "wide": wide, "x": x}), "wide")
            levels = {f"__index_level_{i}__": [7, 3, 9] for i in range(2)}
            pq.write_table(pa.table({"x": x, "X": x} | levels), "indexed")
            pq.write_table(pa.table({"x": x, "X": x}), "plain")
            types = {"columns": [{"field_name": "t", "numpy_type": "timedelta64[ns]"}]}
            times = pa.table({"t": pa.array([90000 * 10**6, 1500000]).view(pa.time64("us"))})
            pq.write_table(times.replace_schema_metadata({"pandas": json.dumps(types)}), "times")
            pq.write_table(pa.table({"n": [4, 1, 2]}), "split", use_dictionary=False,
                           column_encoding="BYTE_STREAM_SPLIT")
            print(0)
        """
        pypi.run(self, program)
        self.assertEqual(self.columns("wide"), {"s": "ignored", "wide": "ignored", "x": "numeric"})
        self.refused("inspect wide --numeric wide", code=1, says=["'wide'", "38 digits"])
        for files in "indexed plain indexed", "plain indexed":
            used = [name for name, kind in self.columns(files).items() if kind != "ignored"]
            self.assertEqual(used, ["x", "X"])
        self.assertEqual(self.cells("times"), {"t": ["90000", "1.5"]})
        # Whether this encoding is read depends on DuckDB's version.
        command = [*LOCKSTEP, "inspect", self.dir / "split"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)
        self.assertRegex(done.stdout + done.stderr, "n +numeric|BYTE_STREAM_SPLIT.*save it again")

    def test_the_samples_of_the_parquet_project(self):
        require_duckdb(self)
        root = os.environ.get("LOCKSTEP_TEST_DATA")
        if not root:
            self.skipTest("LOCKSTEP_TEST_DATA is not set")
        paths = sorted(Path(root, "parquet").absolute().glob("*.parquet"))
        self.assertEqual(len(paths), 12)
        self.assert_cells(paths)


if __name__ == "__main__":
    main()
