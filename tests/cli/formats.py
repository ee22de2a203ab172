"""One table of typed rows, and the checks that any format of it must pass."""

import ctypes
import io
import json
import random
import resource
import struct
import tarfile
import tempfile

from harness import SANITIZE, SMALL, Case

from cluster import ClusterCase

NAMES = ["big", "colour", "count", "tags", "vector", "x", "y"]
# Enough distinct numbers in x that the readers stop keeping their text.
ROWS = 4600
JOB = f"--label y {SMALL} --threads 1 --steps 12 --list-separator | --numeric vector"
JOB += " --categorical big"


def typed_rows():
    """Its floats have six digits, so a float32 gives them back."""
    draw = random.Random(1)
    rows = []
    for _ in range(ROWS):
        x = float(f"{draw.gauss(0, 1):.6g}")
        rows.append(
            [
                2**62 + draw.randrange(5),
                draw.choice(["red", "été", 'say "a,b"', None]),
                draw.choice([None, -3, 0, 7, 1200]),
                draw.choices(["new", "sale", "東京"], k=draw.randrange(4)),
                [draw.randrange(-99, 99) / 10 for _ in range(3)],
                None if draw.random() < 0.02 else x,
                int(x > 0),
            ]
        )
    return rows


def as_text(rows, separator="|"):
    return [
        [separator.join(map(str, c)) if isinstance(c, list) else c for c in row] for row in rows
    ]


def varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(number, content):
    return bytes([number << 3 | 2]) + varint(len(content)) + content


def feature(values):
    if isinstance(values[0], str):
        return message(1, b"".join(message(1, value.encode()) for value in values))
    if isinstance(values[0], float):
        return message(2, message(1, struct.pack(f"<{len(values)}f", *values)))
    return message(3, message(1, b"".join(map(varint, values))))


def crc_step(value):
    for _ in range(8):
        value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return value


CRC_TABLE = [crc_step(byte) for byte in range(256)]


def sealed(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc = CRC_TABLE[(crc ^ byte) & 255] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def as_records(rows, names=NAMES):
    """A TFRecord for each row, with its features in any order, and without those it lacks."""
    draw = random.Random(2)
    records = []
    for row in rows:
        entries = [
            message(1, name.encode()) + message(2, feature(c if isinstance(c, list) else [c]))
            for name, c in zip(names, row, strict=True)
            if c not in (None, [])
        ]
        draw.shuffle(entries)
        example = message(1, b"".join(message(1, entry) for entry in entries))
        records.append(sealed(struct.pack("<Q", len(example))) + sealed(example))
    return records


def zstd(content):
    compress = ctypes.CDLL("libzstd.so.1").ZSTD_compress
    compress.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2 + [ctypes.c_int]
    packed = ctypes.create_string_buffer(len(content) + 1000)
    size = compress(packed, len(packed), content, len(content), 3)
    return packed.raw[:size]


def tarred(members, **options):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", **options) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname = tarfile.SYMTYPE, content
                content = b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return out.getvalue()


def require_duckdb(case):
    (case.dir / "cut").write_bytes(b"PAR1\x15")
    done = case.lockstep("inspect cut", code=1)
    if "cannot be read as Parquet" not in done.stderr:
        case.assertIn("install conda-forge's libduckdb", done.stderr)
        case.skipTest("DuckDB is absent; scripts/duckdb.sh installs it")


class FormatCase(ClusterCase):
    """The model "csv" is trained on rows.csv."""

    def setUp(self):
        super().setUp()
        self.rows = typed_rows()
        self.train("csv", self.write("rows.csv", as_text(self.rows), NAMES), JOB)

    def save(self, name, content):
        (self.dir / name).parent.mkdir(exist_ok=True)
        (self.dir / name).write_bytes(content)
        return name

    def assert_same_as_csv(self, name, **options):
        """Both the checkpoint, and the predictions with the cells that they copy."""
        model = f"model{len(list(self.dir.glob('model*')))}"
        self.train(model, [name], JOB, **options)
        self.assert_same_checkpoint(model, "csv")
        keep = "--keep big,colour,count,tags,x"
        wanted = self.lockstep("predict csv rows.csv", keep).stdout
        self.assertTrue(self.lockstep("predict csv", [name], keep, **options).stdout == wanted)

    def assert_same_on_several_workers(self, name):
        self.launch(2, "-- train --model-dir both", name, JOB)
        self.assert_same_checkpoint("both", "csv")
        # Here the worker has no file, so its rows can only be the chief's.
        (self.dir / "empty").mkdir()
        for arguments in [f"train {name} {JOB}", f"evaluate sent {name}"]:
            chief, worker = self.cluster(chief=1, worker=1)
            arguments += " --input-mode broadcast --json"
            other = self.task(worker, arguments, cwd=self.dir / "empty")
            directory = "--model-dir sent" if arguments.startswith("train") else ""
            report = json.loads(self.finish(self.task(chief, arguments, directory)))
            self.finish(other)
        self.assert_same_checkpoint("sent", "csv")
        self.assertEqual(report, self.report("evaluate csv rows.csv"))


class ReadingCase(Case):
    """Looks at how single files are read."""

    def save(self, content, name="in"):
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def columns(self, *arguments, **options):
        report = self.report("inspect", *arguments, **options)
        return {each["name"]: each["type"] for each in report["columns"]}

    def cells(self, *arguments, **options):
        """By column. A model that takes any value in the first one copies them all."""
        names = list(self.columns(*arguments, **options))
        model = tempfile.mkdtemp(dir=self.dir)
        self.write("seed.csv", [["a", 0], ["a", 1], ["b", 0], ["b", 1]], [names[0], "target"])
        self.train(model, "seed.csv --label target --steps 1 --validation 0")
        rows = self.predict(model, *arguments, "--raw --keep", [",".join(names)], **options)
        return {name: [row[name] for row in rows] for name in names}

    def unreadable(self, content, *arguments, says, code=1, **options):
        return self.refused(
            "inspect", self.save(content), *arguments, code=code, says=says, **options
        )

    def over_a_limit(self, content, *arguments, says):
        """The refusal must come before much memory is taken. Sanitizers need all the addresses."""

        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))

        options = {} if SANITIZE else {"preexec_fn": cap}
        self.unreadable(content, "--threads 1", *arguments, says=says, **options)
