"""Workers that each hold a share of the tables, and models whose tables stay in their files."""

import signal

from harness import main
from sharding import BIG, JOBS, ShardCase


class Sharded(ShardCase):
    def sharded(self, workers, model, *job):
        return self.launched(workers, "train --shard-tables --threads 1 --model-dir", model, *job)

    def test_any_count_and_any_resize_give_the_bytes_of_one_process(self):
        for i, (name, job) in enumerate(JOBS.items()):
            with self.subTest(name):
                workers, then = 2 + i % 3, 2 + (i + 1) % 3
                self.train(f"alone{i}", *job, "--steps 12")
                wanted = self.train(f"alone{i}", *job, "--steps 18")
                self.sharded(workers, f"m{i}", *job, "--steps 12")
                got = self.sharded(then, f"m{i}", *job, "--steps 18")
                self.assert_same_checkpoint(f"m{i}", f"alone{i}")
                self.assertEqual(got.get("validation"), wanted.get("validation"))
                self.assertEqual(set(got["partitions"].values()), {then})
        exports = [
            (self.dir / m / "export/best.safetensors").read_bytes() for m in ("m0", "alone0")
        ]
        self.assertTrue(exports[0] == exports[1])

    def test_starting_from_other_models(self):
        self.check_starts_from_other_models(lambda *job: self.sharded(3, *job))

    def test_bytes_follow_the_ids(self):
        self.check_bytes_follow_the_ids(lambda *job: self.sharded(2, *job))

    def test_scoring_needs_no_whole_table(self):
        wanted = self.train("m", "in.csv --label y --steps 5 --eval in.csv", BIG)["eval"]
        for command in ["evaluate m in.csv --importance", "predict m in.csv"]:
            whole = self.lockstep(command).stdout
            self.assertEqual(self.lockstep(command, "--memory 1M").stdout, whole)
            self.assertEqual(self.launch(3, "--", command, "--shard-tables").stdout, whole)
        self.lockstep("export m --output m.safetensors")
        self.assertEqual(self.report("evaluate m.safetensors in.csv --memory 1M"), wanted)
        job = "--evaluator -- train in.csv --label y --steps 5 --eval in.csv --model-dir n"
        self.launch(2, job, BIG, "--shard-tables --memory 1M --export-best")
        self.assertEqual(self.report("evaluate n/export/best.safetensors in.csv"), wanted)

    def test_a_lost_worker_is_named_and_the_checkpoint_resumes(self):
        tasks = self.cluster(chief=1, worker=2)
        job = f"{self.endless} --shard-tables"
        chief, first, second = (self.task(task, job) for task in tasks)
        self.wait_until(lambda: self.steps("m"), chief)
        second.send_signal(signal.SIGKILL)
        for process in (chief, first):
            self.finish(process, code=1, says=["/job:worker/task:1"])
        self.assert_no_stray_files("m")
        self.assert_equals_one_process()

    def test_tables_that_will_not_fit_say_how_much_they_need(self):
        job = "train in.csv --label y --folds 1 --hash-buckets 1000000000 --embedding-dim 4096"
        self.refused(job, code=1, says=["need 91552.8 GiB", "--shard-tables"])
        log = self.launch(2, "--", job, "--shard-tables", code=1).stderr
        self.assertIn("will not fit: the weights and their optimizer state need 45776.4 GiB", log)


if __name__ == "__main__":
    main()
