"""Archives and partitioned directories, and the formats that are refused by name."""

import bz2
import gzip
import lzma
import pickle
import random
import sqlite3
import tarfile
import zipfile

from formats import ReadingCase, tarred
from harness import main
from workbook import workbook, zipped

TEXT = b"k,x\na,1\nb,2\n"
CELLS = {"k": ["a", "b"], "x": ["1", "2"]}


def row(i):
    return f"k,x\nw,{i}\n".encode()


class Archives(ReadingCase):
    def test_each_packing_from_a_file_or_a_pipe(self):
        one = {"données/rows.csv": TEXT}
        for content in (
            bz2.compress(TEXT[:6]) + bz2.compress(TEXT[6:]),
            lzma.compress(TEXT[:6]) + lzma.compress(TEXT[6:]),
            zipped(one),
            zipped(one, zipfile.ZIP_STORED),
            zipped(one, zipfile.ZIP_BZIP2),
            tarred(one, format=tarfile.GNU_FORMAT),
            gzip.compress(tarred(one)),
            lzma.compress(tarred({"a.zip": zipped({"a.gz": gzip.compress(TEXT)})})),
            zipped({"a.xlsx": workbook([["k", "x"], ["a", 1], ["b", 2]])}),
        ):
            with self.subTest(content[:8]):
                self.assertEqual(self.cells(self.save(content)), CELLS)
                self.assertEqual(self.report("inspect - --memory 1M", stdin=content)["rows"], 2)

    def test_an_archive_reads_like_a_directory(self):
        order = random.Random(1).sample(range(10, 40), 30)
        members = {f"./d/part={i % 2}/{i}.csv": row(i) for i in order}
        members |= {"__MACOSX/d/._a": b"\0\5", "d/.DS_Store": b"\0", "d/_SUCCESS": b""}
        for name, content in members.items():
            self.save(content, f"tree/{name}")
        wanted = self.cells("tree")
        self.assertEqual(wanted["x"][:2] + wanted["part"][-1:], ["10", "12", "1"])
        for content in zipped(members), gzip.compress(tarred(members)):
            self.assertEqual(self.cells(self.save(content)), wanted)
        self.assertEqual(
            self.cells(self.save(tarred({"a": row(1)}) + tarred({"b": row(2)})))["x"], ["1", "2"]
        )

    def test_names_never_reach_the_disk(self):
        self.save(tarred({"../up.csv": TEXT, f"{self.dir}/root.csv": TEXT}), "in/a")
        self.assertEqual(self.report("inspect in/a --memory 1M")["rows"], 4)
        self.assertEqual(list(self.dir.rglob("*.csv")), [])

    def test_faults_name_the_member(self):
        self.unreadable(zipped({"a": TEXT, "é/b": TEXT + b"c\n"}), says=["in/é/b, line 4"])
        self.unreadable(zipped({".hidden": TEXT}), says=["in holds no data files"])
        self.unreadable(tarred({"a": TEXT, "b": "a"}), says=["in/b is a link"])
        self.unreadable(tarred({"a": TEXT}) * 2, says=["in/a is in its archive twice"])
        locked = bytearray(zipped({"a": TEXT}))
        locked[6] |= 1
        locked[locked.index(b"PK\1\2") + 8] |= 1
        self.unreadable(bytes(locked), says=["in/a is encrypted"])

    def test_damage_is_never_misread(self):
        members = {"a": row(1), "b": row(2)}
        for content in zipped(members), bz2.compress(TEXT), lzma.compress(TEXT):
            for size in 10, len(content) // 2, len(content) - 1:
                self.unreadable(content[:size], says=["in: the", "damaged or cut short"])
        for size in 520, 1024, 1100:
            self.unreadable(tarred(members)[:size], says=["damaged or cut short"])
        self.unreadable(tarred(members).replace(b"b\0", b"c\0"), says=["tar archive is damaged"])
        altered = zipped(members, zipfile.ZIP_STORED).replace(b"w,2", b"w,3")
        self.unreadable(altered, says=["in/b: the zip archive is damaged"])
        self.unreadable(bz2.compress(TEXT) + b"x" + bz2.compress(TEXT), says=["bzip2 data is"])

    def test_limits(self):
        nested = TEXT
        for _ in range(4):
            nested = gzip.compress(zipped({"a": nested}))
        self.assertEqual(self.cells(self.save(nested)), CELLS)
        self.over_a_limit(gzip.compress(nested), says=["more than 8 layers"])
        two = {"a": TEXT, "b": TEXT}
        for claims in {"a": 2000 << 20}, dict.fromkeys(two, 600 << 20):
            self.over_a_limit(zipped(two, claims=claims), says=["1 GiB", "500 times its size"])
        self.over_a_limit(zipped({"a": TEXT * 99999}, claims={"a": 20}), says=["in/a", "damaged"])

    def test_gzip_that_is_padded_or_has_a_header_across_two_reads(self):
        self.assertEqual(self.cells(self.save(gzip.compress(TEXT) + bytes(300000))), CELLS)
        first, second = gzip.compress(TEXT[:8]), gzip.compress(TEXT[8:])
        header = second[:3] + b"\2" + second[4:10]
        second = header + zipfile.crc32(header).to_bytes(4, "little")[:2] + second[10:]
        for before_the_end in range(1, 13):
            name = b"n" * ((256 << 10) - len(first) - 1 - before_the_end) + b"\0"
            self.save(first[:3] + b"\x08" + first[4:10] + name + first[10:] + second)
            self.assertEqual(self.report("inspect in")["rows"], 2)


class Partitions(ReadingCase):
    def test_directories_become_columns(self):
        for i, path in enumerate(["a%2Fb%20%C3%A9/n=1", "100%/n=2", "__HIVE_DEFAULT_PARTITION__"]):
            self.save(row(i), f"d/{i}/city={path}/rows")
        wanted = {"k": ["w"] * 3, "x": ["0", "1", "2"], "city": ["a/b é", "100%", ""]}
        self.assertEqual(self.cells("d"), wanted | {"n": ["1", "2", ""]})
        self.assertEqual(self.cells("d/*/*/*/rows")["city"], ["a/b é", "100%"])
        self.assertEqual(self.cells(self.save(TEXT, "x=9/rows")), CELLS)

    def test_large_data_gives_the_model_of_one_file(self):
        draw = random.Random(1)
        parts = {
            c: [f"{draw.random()},{'-' * 400}{i},{i % 2}" for i in range(12000)] for c in "abc"
        }
        for name, rows in parts.items():
            self.save("x,id,y\n" + "\n".join(rows), f"d/c={name}/rows")
        self.save("x,id,y,c\n" + "".join(f"{r},{c}\n" for c in parts for r in parts[c]))
        job = "--label y --ignore id --hidden-units 4 --steps 3"
        wanted = self.train("whole", "in", job)["weights_digest"]
        for i, options in enumerate(["", "--memory 1M --cache-dir c", "--memory 1M --cache-dir c"]):
            self.assertEqual(self.train(f"m{i}", "d", job, options)["weights_digest"], wanted)

    def test_a_model_of_files_without_a_header_scores_them(self):
        for name in "ab":
            self.save("".join(f"{i / 7},{i % 2}\n" for i in range(20)), f"d/c={name}/rows")
            self.save("".join(f"{i / 7}\n" for i in range(20)), f"new/c={name}/rows")
        self.train("m", "d --label c1 --steps 2")
        self.assertEqual(self.predict("m new --keep c"), self.predict("m d --keep c"))
        self.train("m", "d --label c1 --steps 4")
        self.assertEqual(self.last_step("m"), 4)


class Foreign(ReadingCase):
    def test_each_is_refused_by_its_name(self):
        database = sqlite3.connect(self.dir / "db")
        database.execute("CREATE TABLE t (x)")
        database.close()
        for content, name in (
            ("1 1:3.5 2:14\n0\n-1 qid:3 7:1 # note\n", "libsvm"),
            ("1 | amount:3.5 units:14\n-1 | amount:2 units:1\n", "Vowpal Wabbit"),
            ("1 'tag |words a b\n-1 2 |words c\n", "Vowpal Wabbit"),
            ("% made up\n@RELATION r\n@attribute x numeric\n@data\n1\n", "ARFF"),
            ("\n<!DOCTYPE html>\n<html>", "HTML"),
            ("<rows>\n<row x='1'/>\n</rows>\n".encode("utf-16"), "XML"),
            ((self.dir / "db").read_bytes(), "SQLite"),
            (pickle.dumps([1, 2]), "pickle"),
            (gzip.compress(b"X\n\0\0\0\3\0\4"), "RDS"),
            (b"\xff\xff\xff\xff\x78\0\0\0\x10\0\0\0\0\0\x0a\0", "Arrow IPC stream"),
            (b"ARROW1\0\0", "Feather"),
            (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", "xls"),
            (b"ORC\n\0", "ORC"),
            ("| x | y |\n|--:|:---|\n| 1 | a |\n", "Markdown"),
            (" x | y\n---+---\n 1 | a\n(1 row)\n", "psql"),
            ("+---+---+\n| x | y |\n+---+---+\n| 1 | a |\n", "drawn"),
            ("__label__a good day\n__label__b bad day\n", "fastText"),
            ('\x1e{"x": 1}\n', "JSON text sequence"),
            (b"%PDF-1.7\n", "PDF"),
            (zipped({"mimetype": "", "META-INF/manifest.xml": ""}), "ods"),
            (zipped({"x.npy": b"\x93NUMPY\1\0"}), "npz"),
        ):
            with self.subTest(name):
                self.unreadable(content, says=[name, "which lockstep does not read; "])

    def test_a_table_with_versions_is_not_read_as_its_files(self):
        self.save(TEXT, "t/part-0")
        self.save("{}", "t/_delta_log/0.json")
        self.refused("inspect t", code=1, says=["t is a Delta Lake table", "glob"])
        self.assertEqual(self.cells("t/part-*"), CELLS)
        for log, name in ("_delta_log/0.json", "Delta Lake"), (".hoodie/0.commit", "Hudi"):
            self.unreadable(zipped({"t/part-0": TEXT, f"t/{log}": "{}"}), says=[f"{name} table"])

    def test_tables_that_look_a_little_like_one_are_read(self):
        for content in (
            "ORC,PARENT\n1,2\n3,4\n",
            "<DATE>,<OPEN>\n1,2\n3,4\n",
            "1 | a b | 12:30\n2 | c | 13:30\n3 | c | 14:30\n",
            "x|y\n-|-\n1|2\n3|4\n",
            "1|http://a:80/|x\n2|b|y\n3|b|y\n",
            "1\t12:30\n2\t13:30\n3\t14:00\n",
        ):
            with self.subTest(content):
                self.assertGreater(len(self.columns(self.save(content))), 1)


if __name__ == "__main__":
    main()
