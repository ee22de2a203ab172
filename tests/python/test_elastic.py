"""A worker of an elastic job is lost at a chosen moment, by a callback that kills it."""

import json
import os
import signal
import sys

import support  # noqa: F401
from elastic import ElasticCase, group_sizes
from harness import FOREVER, main, make_rows

# It dies at the first event that has these values.
WORKER = """
import json, os, signal, sys
import lockstep

moment, options = json.loads(sys.argv[1])

def strike(event):
    if moment.items() <= event.items():
        os.kill(os.getpid(), signal.SIGKILL)

lockstep.train("in.csv", callbacks=[strike], quiet=True, **options)
"""
CHIEF = """
import json, os, sys, time
import lockstep

def is_enough(event):
    time.sleep(0.01)
    return os.path.exists("enough")

lockstep.train("in.csv", callbacks=[is_enough], quiet=True, **json.loads(sys.argv[1]))
"""
JOB = {
    "label": "y",
    "hidden_units": "8",
    "batch_size": 64,
    "threads": 1,
    "iterations_per_loop": "1",
}
# An epoch has five steps.
VALIDATED = JOB | {"validation": 0.2, "epochs": 3, "eval": "in.csv", "importance": True}
REFITTED = JOB | {"time": "x3", "epochs": 3, "validation": 0.2}
KEPT = [
    "weights_digest",
    "step",
    "model_step",
    "validation",
    "eval",
    "importance",
    "refit",
    "curve",
]


def spell(options):
    return [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True)
        for name, value in options.items()
    ]


class Moments(ElasticCase):
    def begin(self, model, options, moment, workers=2):
        self.tasks = self.cluster(chief=1, worker=workers)
        self.command = ["train", "in.csv", "--json", "--model-dir", model, *spell(options)]
        program = (sys.executable, "-c", WORKER, json.dumps([moment, options]))
        others = [self.task(task, self.command) for task in self.tasks[:-1]]
        return *others, self.task(self.tasks[-1], program=program)

    def assert_same_report(self, chief, wanted):
        report = json.loads(self.finish(chief))
        self.assertEqual(*({key: each.get(key) for key in KEPT} for each in (report, wanted)))

    def lose(self, options, moments):
        wanted = self.train("alone", "in.csv", spell(options))
        for number, (moment, more) in enumerate(moments):
            with self.subTest(moment=moment, more=more):
                chief, other, victim = self.begin(
                    f"m{number}", options | {"min_workers": 2} | more, moment
                )
                self.assert_same_report(chief, wanted)
                self.finish(other)
                self.finish(victim, code=-signal.SIGKILL)
                self.assertLess(group_sizes(chief)[-1], 3)

    def test_validation_checkpoints_and_the_last_evaluation(self):
        sharded = {"shard_tables": True}
        self.lose(
            VALIDATED,
            [
                ({"event": "start"}, sharded),
                ({"event": "progress", "step": 5}, {}),
                ({"event": "validation", "step": 5}, sharded),
                ({"event": "validation", "step": 15}, {}),
            ],
        )

    def test_a_refit(self):
        self.lose(
            REFITTED,
            [({"event": "refit"}, {}), ({"refit": True, "step": 2}, {"shard_tables": True})],
        )

    def replace(self, options, moment):
        """The job cannot end without the newcomer."""
        wanted = self.train("alone", "in.csv", spell(options))
        chief, victim = self.begin("m", options | {"min_workers": 2}, moment, workers=1)
        self.finish(victim, code=-signal.SIGKILL)
        newcomer = self.task(self.tasks[1], self.command)
        self.assert_same_report(chief, wanted)
        self.finish(newcomer)
        return wanted

    def test_a_newcomer_to_a_refit(self):
        self.replace(REFITTED, {"refit": True, "step": 2})

    def test_a_newcomer_to_a_refit_with_label_means(self):
        rows = [[*row[:4], f"shop{i % 100}", row[5]] for i, row in enumerate(make_rows(1000))]
        self.write("in.csv", rows)
        self.replace(REFITTED, {"refit": True, "step": 2})
        self.assertIn("label_means", self.lockstep("inspect m --json").stdout)

    def test_a_newcomer_to_label_means_that_go_on_from_another_model(self):
        """Its rows' inputs then depend on the chief's weights."""
        rows = [[*row[:4], f"shop{i % 100}", row[5]] for i, row in enumerate(make_rows(1000))]
        self.write("in.csv", rows)
        self.train("old", "in.csv", spell(JOB | {"folds": 2, "epochs": 1}))
        self.write("in.csv", rows[300:])
        options = JOB | {"continue_from": "old", "folds": 2, "epochs": 2}
        self.assertIn("label_means", self.replace(options, {"event": "validation"})["retraining"])

    def test_a_worker_that_comes_as_the_job_succeeds(self):
        """It is still reading its rows when the chief has gone."""
        tasks = self.cluster(chief=1, worker=1)
        options = JOB | {"steps": FOREVER, "min_workers": 1, "model_dir": "m", "timeout": 2}
        chief = self.task(tasks[0], program=(sys.executable, "-c", CHIEF, json.dumps(options)))
        self.wait_until((self.dir / "m/job.json").exists, chief)
        os.mkfifo(self.dir / "pipe.csv")
        late = self.task(tasks[1], "train pipe.csv", spell(options))
        with open(self.dir / "pipe.csv", "wb") as pipe:
            (self.dir / "enough").touch()
            self.finish(chief)
            pipe.write((self.dir / "in.csv").read_bytes())
        self.finish(late)


if __name__ == "__main__":
    main()
