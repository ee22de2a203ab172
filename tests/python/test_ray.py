"""lockstep.ray, on one real cluster of several nodes, in a network namespace with only loopback."""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from unittest import mock

import harness
import support
from support import records

support.use_pypi()
if not importlib.util.find_spec("ray"):
    support.skip("Ray is absent; scripts/pypi.sh installs it")

import psutil

if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
    sys.exit("Ray must see no network; the system's Python starts this test without one")

HOME = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp")  # short, as it holds sockets
SCRATCH = Path(HOME.name, "scratch")
SCRATCH.mkdir()
os.environ |= {
    "HOME": HOME.name,
    "RAY_TMPDIR": HOME.name,
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # so that every address is loopback's
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
}

import numpy as np
import pyarrow
import ray
from ray.cluster_utils import Cluster

import lockstep
from lockstep import nn

OPTIONS = {"label": "y", "hidden_units": [8], "ensemble": 1, "folds": 1, "batch_size": 128}
OPTIONS |= {"steps": 60, "iterations_per_loop": 5, "validation": 0}
ON_HEAD, ON_SPOT = ({"resources": {name: 1}} for name in ("head", "spot"))
APART = {"workers": 2, "chief_remote_args": ON_HEAD, "remote_args": ON_SPOT}
# As where Slurm or Kubeflow started Ray. The workers must not take them for their own.
NODE_VARIABLES = {
    "TMPDIR": str(SCRATCH),
    "TF_CONFIG": '{"cluster": {"worker": ["localhost:1", "localhost:2"]}}',
    "OMPI_COMM_WORLD_SIZE": "7",
    "OMPI_COMM_WORLD_RANK": "5",
}
cluster = Cluster()
spot_nodes = []
seen = set()  # the processes that this one started, however deep


def add_node(kind, **more):
    return cluster.add_node(
        num_cpus=3,
        resources={kind: 3},
        include_dashboard=False,
        no_monitor=True,
        env_vars=NODE_VARIABLES,
        **more,
    )


def note_processes():
    seen.update(psutil.Process().children(recursive=True))


def start_cluster():
    # So that Ray soon knows a removed node for dead.
    add_node(
        "head", _system_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
    )
    spot_nodes.append(add_node("spot"))
    ray.init(cluster.address, log_to_driver=False)


def stop_cluster():
    note_processes()
    ray.shutdown()
    for node in reversed(cluster.list_all_nodes()):
        cluster.remove_node(node, allow_graceful=False)
    for process in seen:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    HOME.cleanup()


def workers():
    """The processes of lockstep's actors."""
    note_processes()
    found = []
    for process in seen:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and " ".join(process.cmdline()).startswith("ray::Worker"):
                found.append(process)
    return found


def at_step(step, act):
    """A callback that acts once."""
    pending = [act]

    def callback(event):
        if event["event"] == "progress" and event["step"] >= step and pending:
            pending.pop()()

    return callback


class Ray(support.Case):
    def setUp(self):
        super().setUp()
        self.rows = records()
        self.write_records("rows.csv", self.rows)

    def tearDown(self):
        self.await_no_workers()
        self.assertEqual(list(SCRATCH.glob("lockstep-*")), [])

    def await_no_workers(self):
        end = time.monotonic() + 60
        while workers():
            self.assertLess(time.monotonic(), end, "actors are left")
            time.sleep(0.05)

    def alone(self, data="rows.csv", **options):
        return lockstep.train(data, **OPTIONS | options)

    def test_a_dataset_and_a_model_fn_give_the_model_of_one_process(self):
        def model_fn(network):
            assert "LOCKSTEP_JOB_TOKEN" not in os.environ
            hidden = nn.relu(nn.dense(network.features(), 6, name="hidden"))
            return nn.dense(hidden, network.logit_count, name="logits")

        def first_ends_last(block):
            if block["x1"][0].as_py() != first:
                mark.touch()
                return block
            for _ in range(600):
                if mark.exists():
                    time.sleep(1)
                    return block
                time.sleep(0.1)
            raise TimeoutError("the blocks did not run side by side")

        table, first = pyarrow.Table.from_pylist(self.rows), self.rows[0]["x1"]
        mark = self.dir / "second"
        dataset = ray.data.from_arrow([table.slice(at, 200) for at in (0, 200)])
        slow = dataset.map_batches(first_ends_last, batch_format="pyarrow", batch_size=None)
        events, local_events = [], []

        def until_30(into):
            return lambda event: into.append(event["event"]) or event.get("step", 0) >= 30

        options = {"model_fn": model_fn, "validation": 0.25, "eval": self.rows[:50]}
        options["hidden_units"] = None
        model = lockstep.ray.train(slow, callbacks=[until_30(events)], **OPTIONS | APART | options)
        local = self.alone(table, callbacks=[until_30(local_events)], model_dir="m", **options)
        self.assertEqual(model.report_["step"], 30)
        self.assertEqual(model.weights_digest_, local.weights_digest_)
        self.assertEqual(events, local_events)
        self.assertEqual(model.history_, local.history_)
        for key in ("eval", "columns"):
            self.assertEqual(model.report_[key], local.report_[key])
        self.assertFalse(slow.context.execution_options.preserve_order)

        scores = dataset.map_batches(
            lockstep.ray.Predictor,
            fn_constructor_args=[model],
            fn_constructor_kwargs={"keep": ["x1"]},
            batch_size=64,
            compute=ray.data.ActorPoolStrategy(size=1),
        ).take_all()
        wanted = [
            {"x1": r["x1"]} | s for r, s in zip(self.rows, local.predict(self.rows), strict=True)
        ]
        self.assertCountEqual(scores, wanted)

    def test_the_predictor_answers_in_the_batchs_format(self):
        model = self.alone()
        model.save("m.safetensors")
        table = pyarrow.Table.from_pylist(self.rows[:3]).append_column("id", [[7, 8, 9]])
        wanted = {"id": [7, 8, 9]} | model.predict(table, logits=True).to_pydict()
        predictor = lockstep.ray.Predictor("m.safetensors", keep="id", logits=True)
        arrays = {name: np.asarray(table[name]) for name in table.column_names}
        for batch in (table, table.to_pandas(), arrays):
            scores = predictor(batch)
            self.assertIs(type(scores), type(batch))
            self.assertEqual(
                [(name, np.asarray(scores[name]).tolist()) for name in wanted], [*wanted.items()]
            )
        self.raises(lockstep.DataError, "no column 'id'", predictor, table.drop_columns("id"))

    def test_training_goes_on_while_a_node_is_removed_and_another_added(self):
        def remove_node():
            note_processes()
            cluster.remove_node(spot_nodes.pop(), allow_graceful=False)

        # Each is done once a group has taken 20 steps, and the last finishes the run.
        acts = [remove_node, lambda: spot_nodes.append(add_node("spot")), lambda: True]
        sizes, due, deadline = [], [], time.monotonic() + 300

        def change_nodes(event):
            self.assertLess(time.monotonic(), deadline, sizes)
            if event["event"] in ("start", "regrouped"):
                sizes.append(event["workers"])
                due.append(event["step"] + 20)
            elif event["event"] == "progress" and due and event["step"] >= due[0]:
                due.clear()
                return acts.pop(0)()
            return time.sleep(0.02)  # leaves the cores to the newcomer

        options = {"steps": harness.FOREVER, "callbacks": [change_nodes]}
        with self.assertWarnsRegex(lockstep.LockstepWarning, "task:1 was lost; Ray starts it"):
            model = lockstep.ray.train("rows.csv", min_workers=1, **OPTIONS | APART | options)
        self.assertEqual(sizes, [2, 1, 2])
        last = model.report_["step"]
        options |= {"listen_every": last, "callbacks": [lambda e: e.get("step", 0) >= last]}
        local = self.alone(**options)
        self.assertEqual(local.report_["step"], last)
        self.assertEqual(model.weights_digest_, local.weights_digest_)

    def test_without_min_workers_a_loss_starts_the_job_again(self):
        def kill_worker():
            raylet = spot_nodes[0].all_processes["raylet"][0].process.pid
            (worker,) = (each for each in workers() if each.ppid() == raylet)
            worker.kill()

        def make_secret(size):
            made.append(os.urandom(size).hex())
            return made[-1]

        events, made = [], []
        self.enterContext(mock.patch("secrets.token_hex", make_secret))
        with self.assertWarnsRegex(lockstep.LockstepWarning, "task:1 was lost"):
            model = lockstep.ray.train(
                "rows.csv",
                callbacks=[events.append, at_step(25, kill_worker)],
                model_dir="m",
                overwrite=True,
                checkpoint_steps=20,
                **OPTIONS | APART,
            )
        self.assertEqual(model.weights_digest_, self.alone().weights_digest_)
        first, second = (each["step"] for each in events if each["event"] == "start")
        self.assertTrue(first == 0 and 20 <= second <= 25, (first, second))
        self.assertIn("columns", model.report_)

        # Each start had a secret of its own, which is in none of Ray's logs or of our files.
        files = [*Path(HOME.name).glob("ray/session_latest/logs/**/*"), *self.dir.rglob("*")]
        written = b"".join(path.read_bytes() for path in files if path.is_file())
        self.assertIn(b"Worker.train", written)
        self.assertEqual([secret.encode() in written for secret in made], [False, False])

    def test_a_lost_chief_is_restarted_only_so_often(self):
        def kill(event):
            if event["event"] == "start":
                starts.append(event)
                for process in workers():
                    process.kill()

        starts, options = [], OPTIONS | {"workers": 1, "max_restarts": 1, "callbacks": [kill]}
        with self.assertWarnsRegex(lockstep.LockstepWarning, "task:0 was lost"):
            error = self.raises(
                lockstep.FileError, "max_restarts=1", lockstep.ray.train, "rows.csv", **options
            )
        self.assertEqual((error.peer, len(starts)), ("/job:worker/task:0", 2))

    def test_a_workers_error_comes_out_as_itself(self):
        options = OPTIONS | APART | {"label": "z"}
        with self.assertRaises(lockstep.Error) as local:
            self.alone(label="z")
        error = self.raises(
            type(local.exception), str(local.exception), lockstep.ray.train, "rows.csv", **options
        )
        self.assertEqual(error.column, local.exception.column)

        def model_fn(network):
            return {}["tower"]

        options = {"label": "y", "workers": 1, "model_fn": model_fn}
        error = self.raises(KeyError, "tower", lockstep.ray.train, "rows.csv", **options)
        self.assertIn('{}["tower"]', str(error.__cause__))

    def test_mistakes_are_refused_on_the_driver(self):
        for says, wrong in [
            ("did you mean 'workers'", {"wrokers": 2}),
            ("`workers` takes a whole number", {"workers": 0}),
            ("`min_workers` takes a whole number from 1 to 2", {"min_workers": 3}),
            ("batch_size", {"batch_size": -1}),
            ("leave out `coordinator`", {"coordinator": "localhost:1"}),
            ("would not train together", {"strategy": "mirrored"}),
            ("cannot have 'lifetime'", {"remote_args": {"lifetime": "detached"}}),
            ("num_cpu", {"remote_args": {"num_cpu": 2}}),
            ("`eval` cannot be pickled", {"eval": (row for row in self.rows)}),
        ]:
            with self.subTest(says):
                options = OPTIONS | {"workers": 2} | wrong
                self.raises(lockstep.OptionError, says, lockstep.ray.train, "rows.csv", **options)
        options = {"label": "y", "workers": 2, "threads": 64, "timeout": 0.2}
        says = "0 of 2 workers within 0.2 s, and /job:worker/task:0 waits for num_cpus=64"
        self.raises(lockstep.FileError, says, lockstep.ray.train, "rows.csv", **options)

    def test_ctrl_c_saves_and_a_dead_driver_leaves_no_actor(self):
        script = f"""
            import pathlib, signal, sys, lockstep
            assert "ray" not in sys.modules
            import ray
            ray.init({cluster.address!r}, log_to_driver=False)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            def train(mark, **more):
                def touch(event):
                    if event["event"] == "progress":
                        pathlib.Path(mark).touch()
                options = {OPTIONS} | dict(steps={harness.FOREVER}, model_dir="m") | more
                lockstep.ray.train("rows.csv", callbacks=[touch], **options)
            try:
                train("first", workers=2)
            except KeyboardInterrupt as interrupt:
                pathlib.Path("said").write_text(str(interrupt))
                sys.stdin.readline()
            train("second", workers=1)
        """
        driver = self.start(
            ["-c", textwrap.dedent(script)], program=[sys.executable], stdin=subprocess.PIPE
        )
        self.addCleanup(driver.stdin.close)
        self.wait_until(Path("first").exists, driver)
        self.assertEqual(len(workers()), 2)
        driver.send_signal(signal.SIGINT)
        self.wait_until(lambda: Path("said").exists() and Path("said").read_text(), driver)
        self.assertIn(f"stopped at step {self.last_step('m')} and saved", Path("said").read_text())
        self.await_no_workers()

        os.write(driver.stdin.fileno(), b"\n")
        self.wait_until(Path("second").exists, driver)
        self.assertEqual(len(workers()), 1)
        driver.kill()


if __name__ == "__main__":
    try:
        start_cluster()
        harness.main()
    finally:
        stop_cluster()
