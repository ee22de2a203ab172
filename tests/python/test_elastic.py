"""A worker of an elastic job is lost at a chosen moment, by a callback that kills it."""

import json
import signal
import sys

import support  # noqa: F401

from elastic import ElasticCase, group_sizes
from harness import main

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
                self.assertEqual(group_sizes(chief)[-1], 2)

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

    def test_a_newcomer_to_a_refit(self):
        self.replace(REFITTED, {"refit": True, "step": 2})

    def test_a_newcomer_to_folds_that_continue_a_model(self):
        self.write(
            "in.csv", [[*row[:4], f"shop{i % 90}", row[5]] for i, row in enumerate(self.rows)]
        )
        self.train("old", "in.csv", spell(JOB | {"folds": 3, "epochs": 1}))
        options = {"continue_from": "old", "epochs": 3, "threads": 1, "iterations_per_loop": "1"}
        self.replace(options, {"event": "validation"})


if __name__ == "__main__":
    main()
