"""Training and scoring through a PJRT plugin."""

import json
import os
import re
from pathlib import Path

import clicks
import matches
from harness import SANITIZE, main
from plugin import DEVICES, GPUS, PLUGIN, PluginCase, device, if_it_fits, shim
from sharding import BIG, JOBS, TABLES

from cluster import free_ports

TPU = "--strategy tpu"
EIGHT = "" if GPUS else "--pjrt-option cpu_device_count=8 --pjrt-option asynchronous=true"


class Accelerator(PluginCase):
    def test_predictions_after_30_steps_are_the_cpus(self):
        job = f"in.csv {self.job} --steps 30"
        self.train("cpu", job)
        wanted = self.logits("cpu")
        layouts = ["--single-core", "--iterations-per-loop 7", f"{EIGHT} --iterations-per-loop 1"]
        for i, layout in enumerate(layouts):
            report = self.train(f"m{i}", job, TPU, layout)
            self.assertEqual(report["step"], 30)
            self.assert_close(self.logits(f"m{i}"), wanted)

    def test_every_kind_of_table_and_of_split(self):
        splits = [
            if_it_fits(3, "--replicas 3"),
            if_it_fits(2, "--cores-per-replica 2 --spmd"),
            if_it_fits(4, "--cores-per-replica 4"),
            "",
        ]
        for i, job in enumerate(JOBS.values()):
            job = [*job, "--steps 9 --hidden-units 8,4"]
            data = job[0].split()[0]
            self.train(f"cpu{i}", *job)
            self.train(f"m{i}", *job, TPU, splits[i])
            self.assert_close(self.logits(f"m{i}", data=data), self.logits(f"cpu{i}", data=data))

    def test_two_towers(self):
        matches.write_matches(self)
        job = f"{matches.BRIEF} --weight w --eval matches.csv --optimizer sgd"
        cpu, plugin = self.train("cpu", job), self.train("plugin", job, TPU)
        self.assertAlmostEqual(cpu["eval"]["loss"], plugin["eval"]["loss"], 4)
        logits = [self.logits(model, data="matches.csv") for model in ("cpu", "plugin")]
        self.assert_close(*logits, 1e-4)

    def test_click_models(self):
        clicks.write_clicks(self)
        for i, job in enumerate(clicks.JOBS):
            job = f"clicks.csv {job} --steps 9 --save-summary-steps 0"
            self.train(f"cpu{i}", job)
            self.train(f"m{i}", job, TPU, if_it_fits(2, "--replicas 2"))
            got, wanted = (self.logits(m, data="clicks.csv") for m in (f"m{i}", f"cpu{i}"))
            self.assert_close(got, wanted, 1e-4)

    def test_a_run_moves_from_the_cpu_to_the_plugin_and_back(self):
        job = f"in.csv {self.job} --steps"
        self.train("cpu", job, 30)
        for steps, place in [(10, ""), (20, f"--device {device('gpu', 1, 0)}"), (30, "")]:
            self.train("m", job, steps, place)
        self.assert_close(self.logits("m"), self.logits("cpu"))

    def test_padding_moves_no_metric_and_no_row(self):
        self.train("m", self.data, self.job, "--steps 12")
        self.write("101.csv", self.rows[:101])
        self.write("13.csv", self.rows[:13])
        wanted, got = (
            self.report("evaluate m 101.csv"),
            self.report("evaluate m 101.csv", TPU, EIGHT),
        )
        self.assertEqual(got["examples"], 101)
        for key in ("drift", "warnings", "per_class", "confusion"):
            self.assertEqual(got.pop(key, None), wanted.pop(key, None))
        self.assert_close(
            *(each.pop("best_threshold")["f1"].values() for each in (got, wanted)), 1e-5
        )
        self.assert_close(got.values(), wanted.values(), 1e-5)
        self.assert_close(self.logits("m", TPU, EIGHT, data="13.csv"), self.logits("m")[:13], 1e-5)

    def test_one_connection_one_compilation_and_one_call_a_loop(self):
        job = f"train in.csv --model-dir m {self.job} {TPU} --iterations-per-loop 5 --dump-hlo hlo"
        job += " --save-summary-steps 0"
        log = self.lockstep(job, "--steps 23", env=shim()).stderr
        calls = [log.count(f"shim: {call}") for call in ["connecting", "compiling", "running"]]
        self.assertEqual(calls, [1, 1, 5])
        self.assertIn(f"with {GPUS} PJRT device" if GPUS else "with 4 PJRT devices (cpu)", log)
        self.assertIn("the weights differ from the CPU's", log)
        (program,) = (path.read_text() for path in (self.dir / "hlo").iterdir())
        loop = program[program.index("stablehlo.while") :]
        self.assertEqual("stablehlo.all_reduce" in loop, DEVICES > 1)
        self.assertIn("tf.aliasing_output", program)

        more = "--model-dir n --epochs 4 --validation 0.2 --eval in.csv"
        log = self.lockstep(job, more, env=shim()).stderr
        self.assertEqual([log.count("shim: connecting"), log.count("shim: compiling")], [1, 3])

    def test_scoring_on_another_device(self):
        job = f"in.csv {self.job} --epochs 2 --validation 0.2 --eval in.csv"
        wanted = self.train("cpu", job)["eval"]["loss"]
        places = [(TPU, "/cpu:0"), ("", device("gpu", 1)), (TPU, device("tpu", 3))]
        for i, (trains, scores) in enumerate(places):
            place = f"{trains} --eval-device {scores} --dump-hlo hlo{i}"
            self.assertAlmostEqual(self.train(f"m{i}", job, place)["eval"]["loss"], wanted, 3)
            kinds = {path.name[:5] for path in (self.dir / f"hlo{i}").iterdir()}
            self.assertEqual(kinds, [{"train"}, {"score"}, {"train", "score"}][i])

    def test_an_evaluator_scores_on_its_own_accelerator(self):
        job = f"train in.csv --model-dir m {self.job} --steps 6 --eval in.csv --json"
        chief, evaluator = self.cluster(chief=1, evaluator=1)
        first = self.task(chief, job)
        self.finish(
            self.task(evaluator, job, "--device /gpu:0", env=shim()), says=["shim: running"]
        )
        loss = json.loads(self.finish(first))["eval"]["loss"]
        self.assertAlmostEqual(loss, self.report("evaluate m in.csv")["loss"], 5)

    def test_another_tasks_gpu_and_cpu_share_a_batch(self):
        client, *others = self.cluster(worker=3)
        for task in others:
            self.task(task, "worker --threads 1")
        job = f"train in.csv {self.job} --steps 12 --model-dir"
        place = f"--device /job:worker/task:1{device('gpu', 2)},/job:worker/task:2/cpu:0"
        env = self.environment(client)
        self.assertIn(
            f"1 PJRT device ({'' if GPUS else 'cpu)'}",
            self.lockstep(job, "m", place, env=env).stderr,
        )
        self.lockstep(job, "cpu")
        self.assert_close(self.logits("m"), self.logits("cpu"))
        self.refused(job, "n", place, "--dump-hlo d", env=env, code=2, says=["lockstep worker"])

    def test_devices_and_their_assignment(self):
        if GPUS:
            self.skipTest("it needs the CPU plugin's eight devices")
        report = self.report("devices --pjrt-plugin", [PLUGIN], EIGHT, "--cores-per-replica 4")
        self.assertEqual(sum(device["type"] == "TPU" for device in report["devices"]), 8)
        self.assertEqual(report["accelerator"]["assignment"], [[0, 1, 2, 3], [4, 5, 6, 7]])
        self.assertIn("devices: [0]\n", self.lockstep("devices --tpu local --single-core").stdout)

    def test_the_hosts_of_a_name_that_gcloud_knows(self):
        hosts = [f"127.0.0.1:{port}" for port in free_ports(2)]
        answer = {"state": "READY", "networkEndpoints": [{"ipAddress": host} for host in hosts]}
        gcloud = self.dir / "gcloud"
        gcloud.write_text(f"#!/bin/sh\necho \"$@\" >>asked\necho '{json.dumps(answer)}'\n")
        gcloud.chmod(0o755)
        job = ["in.csv --label y --batch-size 50 --hidden-units 5 --steps 9 --batch-norm", BIG]
        place = f"--tpu pod --zone z --project p {if_it_fits(2, '--replicas 2')}"
        env = os.environ | {"PATH": f"{self.dir}:{os.environ['PATH']}"}
        tasks = [
            self.start("train --model-dir m", *job, place, env=env | {"TPU_WORKER_ID": str(i)})
            for i in range(2)
        ]
        for task in tasks:
            self.assertEqual(task.wait(), 0, task.log())
        self.assertIn("on 2 workers", tasks[0].log())
        asked = "compute tpus tpu-vm describe --format=json --zone=z --project=p pod\n"
        self.assertEqual((self.dir / "asked").read_text(), 2 * asked)
        self.train("cpu", *job)
        self.assert_close(self.logits("m"), self.logits("cpu"))

    def test_hosts_meet_through_the_key_value_callbacks(self):
        job = f"train in.csv --model-dir m {self.job} --steps 2 --device"
        shared = self.launch(2, "--", job, "/gpu:0 --model-dir n", env=shim()).stderr
        self.assertEqual(shared.count("shim: connecting, as one of 1"), 2)
        if DEVICES < 3:
            self.skipTest("two tasks shared a GPU, but the rest needs three")
        tasks = [
            self.task(task, job, f"/gpu:{task[1]}", env=shim("keys"))
            for task in self.cluster(worker=3)
        ]
        for task in tasks:
            self.finish(task)
        log = "".join(task.log() for task in tasks)
        self.assertEqual(sorted(re.findall(r"met host (\d)", log)), sorted("012" * 3))
        not_found, deadline_exceeded = "5", "4"
        errors = sorted(re.findall(r"shim: error (\d+)", log))
        self.assertEqual(errors, [deadline_exceeded] * 3 + [not_found] * 3)

    def test_with_servers_only_an_explicit_partitioner_cuts(self):
        job = ["--ps 2 -- train --json", TABLES, "--hidden-units 400,400 --steps 2 --model-dir"]

        def partitions(*more):
            counts = json.loads(self.launch(1, *job, *more).stdout)["partitions"]
            return [name for name, count in counts.items() if count > 1]

        self.assertTrue(partitions("cpu"))
        self.assertFalse(partitions("plain", TPU))
        cut = partitions("cut", TPU, "--input-layer-partitioner fixed:2")
        self.assertTrue(cut and all("input" in name for name in cut), cut)

    def test_adult(self):
        folder = Path(os.environ.get("LOCKSTEP_TEST_DATA", "")) / "adult"
        if not (folder / "train.csv.gz").exists():
            self.skipTest("set LOCKSTEP_TEST_DATA to a directory with adult/{train,test}.csv.gz")
        data = [str(folder / "train.csv.gz"), "--eval", str(folder / "test.csv.gz")]
        model = "--hidden-units 8 --ensemble 1" if SANITIZE else ""
        env = {"XLA_FLAGS": ""}  # as users compile it
        report = self.train("m", data, "--label income --epochs 2", model, TPU, env=env)
        self.assertGreaterEqual(report["eval"]["accuracy"], 0.82 if SANITIZE else 0.85)


if __name__ == "__main__":
    main()
