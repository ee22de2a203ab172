"""Any count of workers, however they are started, gives the bytes of one process."""

import json
import os
import shutil
import subprocess

from harness import BUILD, LOCKSTEP, main, make_rows

from cluster import TOKEN, ClusterCase, free_ports


class SameBytes(ClusterCase):
    def test_one_to_nine_workers(self):
        job = f"in.csv {self.job} --epochs 3 --validation 0.2 --eval in.csv"
        wanted = self.train("alone", job)
        for count, more in [
            (1, ""),
            (2, "--replicas 3 --no-packed-variables"),
            (3, "--threads 2 --cores-per-replica 2"),
            (9, ""),
        ]:
            with self.subTest(count):
                got = self.launched(count, f"train --model-dir m{count}", job, more)
                self.assert_same_checkpoint(f"m{count}", "alone")
                self.assertEqual(got["eval"], wanted["eval"])

    def test_resized(self):
        job = f"train in.csv {self.job} --model-dir"
        for count, steps in [(4, 7), (1, 11), (3, 20)]:
            self.launched(count, job, "m --steps", steps)
        self.report(job, "alone --steps 20")
        self.assert_same_checkpoint("m", "alone")

    def test_the_examples(self):
        for name in ["two_tower", "custom_loop"]:
            with self.subTest(name):
                program = str(BUILD / name)
                wanted = self.lockstep(f"{name}1 steps=20", program=(program,)).stdout
                got = self.launch(3, "--", [program], f"{name}3 steps=20 replicas=2").stdout
                self.assertEqual(got, wanted)
        self.assertEqual(
            (self.dir / "custom_loop1").read_bytes(), (self.dir / "custom_loop3").read_bytes()
        )

    def test_epochs_with_a_short_batch(self):
        self.write("odd.csv", make_rows(1003))
        report = self.launched(2, "train odd.csv --model-dir m --epochs 3", self.job)
        self.assertEqual((report["step"], report["examples"]), (48, 3009))

    def test_uneven_files(self):
        for name, count in [("a", 1000), ("b", 10), ("c", 0)]:
            self.write(f"parts/{name}.csv", make_rows(count, seed=count))
        report = self.launched(3, "train parts --model-dir m --epochs 2", self.job)
        self.assertEqual(report["examples"], 2020)

    def test_scoring(self):
        self.train("m", self.data, self.job, "--epochs 1")
        self.write("some.csv", self.rows[:101])
        wanted = self.report("evaluate m some.csv")
        self.assertEqual(wanted["examples"], 101)
        for count in [1, 2, 3, 7]:
            self.assertEqual(self.launched(count, "evaluate m some.csv"), wanted)
        job = f"predict m {self.write('few.csv', self.rows[:13])} --keep shop"
        self.assertEqual(self.launch(8, "--", job).stdout, self.lockstep(job).stdout)

    def test_only_the_chief_needs_the_directory_and_under_broadcast_the_data(self):
        job = f"in.csv {self.job} --validation in.csv --eval in.csv"
        wanted = self.train("alone", job, "--epochs 2")
        (self.dir / "empty").mkdir()
        for arguments in [
            f"train {job} --epochs 1",
            f"train {job} --epochs 2",
            "evaluate m in.csv",
        ]:
            chief, worker = self.cluster(chief=1, worker=1)
            arguments += " --input-mode broadcast --json"
            other = self.task(worker, arguments, cwd=self.dir / "empty")
            first = self.task(chief, arguments, "--model-dir m" if "train" in arguments else "")
            report = json.loads(self.finish(first))
            self.assertEqual(self.finish(other), "")
        self.assertEqual(report, wanted["eval"])
        self.assert_same_checkpoint("m", "alone")
        self.assertEqual(self.files("empty"), {})

    def test_each_form_of_tf_config_has_one_leader(self):
        self.train("alone", self.data, self.job, "--steps 6")
        for i, jobs in enumerate(
            [{"chief": 1, "worker": 2}, {"master": 1, "worker": 1}, {"worker": 3}]
        ):
            tasks = self.cluster(**jobs)
            job = f"train in.csv {self.job} --steps 6 --json --model-dir"
            started = [
                self.task(task, job, f"m{i}-{rank}")
                for rank, task in reversed(list(enumerate(tasks)))
            ]
            outputs = [self.finish(process) for process in reversed(started)]
            self.assertEqual(
                [bool(output) for output in outputs], [True] + [False] * (len(tasks) - 1)
            )
            self.assertEqual([path.name for path in self.dir.glob(f"m{i}-*")], [f"m{i}-0"])
            self.assert_same_checkpoint(f"m{i}-0", "alone")

    def test_rank_and_world_size(self):
        coordinator = f"127.0.0.1:{free_ports(1)[0]}"
        job = f"train in.csv --model-dir m {self.job} --steps 6 --coordinator {coordinator}"
        env = os.environ | TOKEN | {"WORLD_SIZE": "3"}
        for process in [
            self.start(job, env=env | {"RANK": str(rank)}, stdout=subprocess.PIPE)
            for rank in [2, 0, 1]
        ]:
            self.finish(process)
        self.assert_equals_one_process()

    def test_mpirun(self):
        if not shutil.which("mpirun.openmpi"):
            self.skipTest("needs Debian's openmpi-bin")
        mpirun = (
            "mpirun.openmpi",
            "--allow-run-as-root",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-n",
            "3",
        )
        done = self.lockstep(
            "train in.csv --model-dir m --steps 6", self.job, program=mpirun + LOCKSTEP
        )
        self.assertIn("on 3 workers", done.stderr)
        self.assert_equals_one_process()

    def test_other_all_reduces_say_that_they_differ(self):
        job = f"in.csv {self.job} --epochs 2 --eval in.csv"
        wanted = self.train("alone", job)["eval"]["loss"]
        specs = [
            "xring --num-packs 2",
            "rechd --agg-small-grads-max-bytes 100",
            "pscpu/pscpu:2:100,xring:2",
            "tree:3 --num-packs 1",
        ]
        for i, spec in enumerate(specs):
            done = self.launch(3, f"-- train --json --model-dir m{i}", job, "--all-reduce", spec)
            self.assertEqual("only tree keeps the same bits" in done.stderr, "tree" not in spec)
            self.assertAlmostEqual(json.loads(done.stdout)["eval"]["loss"], wanted, places=3)
        self.assert_same_checkpoint("m3", "alone")
        self.refused("train --model-dir m", job, "--all-reduce nccl", code=2, says=["nccl"])

    def test_bytes_follow_distinct_ids(self):
        def bytes_per_step(table_rows, batch, distinct):
            rows = [[i % distinct * 97, i % 2] for i in range(batch)]
            ids = {"type": "identity", "key": "id", "num_buckets": table_rows}
            columns = json.dumps([{"type": "embedding", "dimension": 2, "of": ids}])
            name = f"{table_rows}-{batch}-{distinct}"
            data = self.write(f"{name}.csv", rows, ["id", "y"])
            job = f"train {data} --label y --model-dir {name} --batch-size {batch}"
            more = "--steps 2 --no-shuffle --optimizer sgd --hidden-units 2"
            return self.launched(2, job, more, ["--dnn-columns", columns])["bytes_per_step"]

        base = bytes_per_step(10**4, 256, 10)
        self.assertEqual(bytes_per_step(10**7, 256, 10), base)
        self.assertEqual(bytes_per_step(10**4, 4096, 10), base)
        self.assertEqual(bytes_per_step(10**4, 256, 100), base + 90 * 12)

    def test_a_process_alone_loads_no_network_library(self):
        done = self.lockstep(
            "train in.csv --model-dir m --steps 1 --strategy multi-worker --replicas 2",
            self.job,
            env={"LD_DEBUG": "files"},
        )
        self.assertIn("libjansson", done.stderr)
        self.assertNotIn("libuc", done.stderr)
        self.assert_equals_one_process()


if __name__ == "__main__":
    main()
