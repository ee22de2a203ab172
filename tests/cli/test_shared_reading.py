"""Workers that divide the parsing of a large file train as one process does."""

import gzip
import os
import signal

from elastic import ElasticCase
from harness import FOREVER, main

ROWS = 150000
# The blank cells fill a chunk within the first 4 MiB of text, so the last third is divided.
BLANKS = [f"blank{i}" for i in range(26)]
TAIL = "," * len(BLANKS) + "ok\n"
JOB = "--label y --hidden-units 4 --steps 3 --threads 1"


class SharedReading(ElasticCase):
    def setUp(self):
        super().setUp()
        lines = [
            f"{i % 997}.5,shop{i % 41},{int(i % 997 > i % 41 * 20)},{TAIL}" for i in range(ROWS)
        ]
        self.text = (f"x,shop,y,{','.join(BLANKS)},remark\n" + "".join(lines)).encode()
        (self.dir / "big.csv").write_bytes(self.text)

    def pair(self, *arguments):
        tasks = zip(self.cluster(worker=2), arguments, strict=True)
        return [
            self.task(task, "train", own, "--model-dir m --overwrite", JOB) for task, own in tasks
        ]

    def test_the_weights_are_those_of_one_process(self):
        wanted = self.train("alone", "big.csv", JOB)["weights_digest"]
        (self.dir / "big.csv.gz").write_bytes(gzip.compress(self.text, 1))
        # The second time, only the first worker finds its rows in a cache.
        for other in ["big.csv.gz --memory 128M", "big.csv"]:
            for process in self.pair("big.csv --cache-dir cache", other):
                self.finish(process)
            self.assertEqual(self.report("inspect m")["weights_digest"], wanted)

    def test_one_changed_cell_is_caught_whoever_parses_it(self):
        for at in [len(self.text) * 75 // 100, len(self.text) * 95 // 100]:
            changed = self.text[:at] + self.text[at:].replace(b",shop1,", b",shop2,", 1)
            (self.dir / "other.csv").write_bytes(changed)
            for process in self.pair("big.csv", "other.csv"):
                self.finish(process, 1, ["from column 'shop'", "the same job on the same data"])

    def test_the_first_fault_in_a_file_that_is_cut_short_is_the_one_named(self):
        at = self.text.index(b"\n", len(self.text) * 8 // 10)
        for text, fault in [
            (self.text, "the gzip data is cut short"),
            (self.text[:at] + b"\nshort,row" + self.text[at:], "the row ends after 2"),
        ]:
            (self.dir / "cut.gz").write_bytes(gzip.compress(text, 1)[:-100])
            alone = self.refused("train cut.gz", JOB, code=1, says=[fault])
            for process in self.pair("cut.gz", "cut.gz"):
                self.finish(process, 1, [alone.removeprefix("lockstep: ")])

    def test_a_worker_that_is_lost_while_it_reads_is_named(self):
        os.mkfifo(self.dir / "pipe")
        chief, lost = self.pair("big.csv", "pipe")
        with open(self.dir / "pipe", "wb"):
            lost.send_signal(signal.SIGKILL)
            self.finish(chief, 1, ["/job:worker/task:1"])

    def test_a_worker_that_returns_reads_the_same_rows_alone(self):
        self.data, self.job = "big.csv", JOB
        command = f"train big.csv --model-dir m {JOB} --steps {FOREVER} --min-workers 2"
        tasks = self.cluster(worker=2)
        chief, lost = (self.task(task, command, "--checkpoint-steps 20") for task in tasks)
        self.await_steps(chief)
        lost.kill()
        self.task(tasks[1], command, "--checkpoint-steps 20")
        self.wait_until(lambda: "Going on" in chief.log(), chief)
        self.await_steps(chief)
        self.stop(chief)
        self.assert_unbroken()


if __name__ == "__main__":
    main()
