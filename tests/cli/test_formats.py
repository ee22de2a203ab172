"""The same rows give the same bytes, however they are stored."""

import gzip
import json
import zlib

from formats import JOB, NAMES, ROWS, FormatCase, as_records, as_text, zstd
from harness import main


class Formats(FormatCase):
    def test_text_in_parts_or_compressed(self):
        text = as_text(self.rows)
        for i in range(10):
            part = self.write(f"parts/{i}", text[i * ROWS // 10 : (i + 1) * ROWS // 10], NAMES)
            self.save(part, gzip.compress((self.dir / part).read_bytes()))
        self.assert_same_as_csv("parts")
        whole = (self.dir / "rows.csv").read_bytes()
        self.assert_same_as_csv(self.save("packed", zstd(whole)))
        self.assert_same_as_csv("-", stdin=whole)
        self.assert_same_as_csv("-", stdin=zstd(whole))

    def test_records_in_parts_or_compressed(self):
        records = as_records(self.rows)
        self.assert_same_as_csv(self.save("rows.tfrecord", b"".join(records)))
        self.assert_same_as_csv("-", stdin=zlib.compress(b"".join(records)))
        for i, pack in enumerate([bytes, gzip.compress, zlib.compress, zstd]):
            self.save(f"parts/{i}a", pack(b""))
            self.save(f"parts/{i}b", pack(b"".join(records[i * ROWS // 4 : (i + 1) * ROWS // 4])))
        self.assert_same_as_csv("parts")

    def test_records_on_several_workers(self):
        self.assert_same_on_several_workers(self.save("records", b"".join(as_records(self.rows))))

    def test_a_bad_item_of_a_list_is_skipped_with_its_row(self):
        bad = [*self.rows[0][:4], "1|oops|3", *self.rows[0][5:]]
        self.write("bad.csv", [bad, *as_text(self.rows)], NAMES)
        self.assertEqual(self.train("m", "bad.csv --on-bad-row skip", JOB)["skipped_rows"], 1)
        self.assert_same_checkpoint("m", "csv")
        self.assertEqual(self.report("evaluate m bad.csv --on-bad-row skip")["examples"], ROWS)

    def test_lists_of_a_few_items_are_noticed(self):
        def types(*options):
            columns = self.report("inspect rows.csv", *options)["columns"]
            return [column["type"] for column in columns[3:5]]

        self.write(
            "rows.csv",
            [[*r[:4], f"a|{i % 900}", *r[5:]] for i, r in enumerate(as_text(self.rows))],
            NAMES,
        )
        self.assertEqual(types(), ["list", "categorical"])
        self.assertEqual(types("--categorical tags"), ["categorical", "categorical"])

    def test_the_lists_of_records_need_no_separator(self):
        self.save("records", b"".join(as_records(self.rows)))
        self.train("m", "records", JOB.replace("--list-separator |", ""))
        wanted = self.lockstep("predict csv rows.csv").stdout
        self.assertTrue(self.lockstep("predict m rows.csv").stdout == wanted)

        tags = {"type": "hash", "key": "tags", "num_buckets": 9, "separator": ";"}
        columns = [
            {"type": "indicator", "of": tags},
            {"type": "numeric", "key": "vector", "shape": [3]},
        ]
        job = ["--label", "y", "--steps", "9", "--dnn-columns", json.dumps(columns)]
        self.train("given", "records", job)
        columns[1]["separator"] = ";"
        text = self.write("text", as_text(self.rows, ";"), NAMES)
        self.train("text_model", text, [*job[:-1], json.dumps(columns)])
        wanted = self.lockstep("predict text_model text").stdout
        for model in ["given", "text_model"]:
            self.assertTrue(self.lockstep("predict", model, "records").stdout == wanted)

    def test_a_bad_record_is_refused_or_skipped(self):
        records = as_records(self.rows)
        records.insert(1, records[0][:-1] + bytes([records[0][-1] ^ 1]))
        self.save("bad", gzip.compress(b"".join(records)))
        place = f"bad, record 2 at byte {len(records[0])} of the unpacked data"
        self.refused("train bad --model-dir m", JOB, code=1, says=[place])
        self.train("m", "bad", JOB, "--on-bad-row skip")
        digests = [self.report("inspect", model)["weights_digest"] for model in ["m", "csv"]]
        self.assertEqual(*digests)

    def test_a_cut_last_record_is_refused_or_skipped(self):
        records = as_records(self.rows)
        self.save("cut", b"".join(records) + records[0][:-5])
        says = [f"cut, record {ROWS + 1}", "ends inside it", "--on-bad-row skip"]
        self.refused("inspect cut", code=1, says=says)
        self.assertEqual(self.train("m", "cut", JOB, "--on-bad-row skip")["skipped_rows"], 1)
        digests = [self.report("inspect", model)["weights_digest"] for model in ["m", "csv"]]
        self.assertEqual(*digests)

    def test_mixtures_are_named(self):
        self.save("records", as_records(self.rows[:1])[0])
        self.refused("inspect rows.csv records", code=1, says=["formats, text and TFRecord"])
        self.refused("inspect rows.csv", self.save("none", b""), code=1, says=["none is empty"])


if __name__ == "__main__":
    main()
