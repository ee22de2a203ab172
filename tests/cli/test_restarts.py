"""What becomes of a schedule, and of FTRL's state, when a run starts from another model."""

import json
import shutil

from harness import Case, main, make_rows
from variables import read_variables

# With no state and no dropout, only the schedule can tell the step.
PLAIN = "--optimizer sgd --no-average-weights --no-shuffle --hidden-units 4 --dropout 0"
PLAIN += " --batch-size 256"
BOTH = f"{PLAIN} --model wide-deep --linear-optimizer sgd"


def wide(**settings):
    return ["--linear-optimizer-settings", json.dumps(settings)]


class Restarts(Case):
    def setUp(self):
        super().setUp()
        self.write("in.csv", make_rows(256))
        self.count = 0

    def run_new(self, *options):
        self.count += 1
        self.train(f"m{self.count}", "in.csv", *options)
        return f"m{self.count}"

    def digest(self, model):
        return self.report("inspect", model)["weights_digest"]

    def assert_like_a_new_run(self, base, old_options, options, new_options):
        """Returns the continued model. The old one has steps behind it, and initial weights."""
        rates = ["--learning-rate", *(["--linear-learning-rate"] if base == BOTH else [])]
        still, moving = ([f"{name} {rate}" for name in rates] for rate in (0, 0.1))
        old = self.run_new("--label y --steps 30", base, *still, *old_options)
        continued = self.run_new("--steps 8 --continue-from", old, *moving, *options)
        fresh = self.run_new("--label y --steps 8", base, *moving, *new_options)
        self.assertEqual(self.digest(continued), self.digest(fresh), options)
        return continued

    def test_a_given_schedule_counts_from_the_first_new_step(self):
        for options in (
            "--schedule cosine",
            "--schedule exponential --decay-steps 3",
            "--warmup-steps 4",
        ):
            self.assert_like_a_new_run(PLAIN, [], [options], [options])
        old = ["--schedule cosine --warmup-steps 20 --alpha 0.5"]
        for options in ("--schedule cosine", "--schedule constant"):
            self.assert_like_a_new_run(PLAIN, old, [options], [options])

    def test_a_finished_cosine_starts_again(self):
        cosine = ["--schedule cosine --warmup-steps 2"]
        continued = self.assert_like_a_new_run(PLAIN, cosine, [], cosine)
        unbounded = self.run_new("--patience 1 --continue-from", continued)
        settings = self.report("inspect", unbounded)["settings"]
        self.assertEqual((settings["schedule_start"], settings["decay_steps"]), (38, 6))

    def test_an_inherited_schedule_goes_on(self):
        schedule = "--schedule exponential --decay-steps 7 --warmup-steps 3"
        old = self.run_new("--label y --steps 10", PLAIN, schedule)
        whole = self.digest(self.run_new("--label y --steps 15", PLAIN, schedule))
        for options in ("", f"{schedule} --schedule-start 0"):
            continued = self.run_new("--steps 5 --continue-from", old, options)
            self.assertEqual(self.digest(continued), whole)
        self.assertEqual(self.digest(self.run_new(f"--config {continued}/job.json")), whole)
        job = "train in.csv --label y --model-dir no --steps 5 --schedule-start 9"
        self.refused(job, code=2, says=["--schedule-start has no effect"])
        self.refused(job, "--schedule cosine", code=2, says=["--schedule-start leaves none"])

    def test_each_half_starts_on_its_own(self):
        cosine = wide(schedule="cosine")
        self.assert_like_a_new_run(BOTH, [], [cosine], [cosine])
        old = self.run_new(
            "--label y --steps 9 --schedule cosine", BOTH, wide(schedule="exponential")
        )
        settings = self.report("inspect", self.run_new("--steps 4 --continue-from", old))[
            "settings"
        ]
        for half, wanted in ((settings, (9, 4)), (settings["linear_optimizer_settings"], (0, 9))):
            self.assertEqual((half["schedule_start"], half["decay_steps"]), wanted)

    def test_it_resumes_and_repeats_with_the_same_bytes(self):
        old = self.run_new("--label y --steps 9 --model wide-deep --schedule cosine")
        job = [f"in.csv --continue-from {old} --steps 6 --checkpoint-steps 2"]
        job = [*job, wide(schedule="cosine", l2=1)]
        self.train("whole", *job)
        shutil.copytree(self.dir / "whole", self.dir / "cut")
        self.newest("cut").unlink()
        self.train("cut", *job)
        self.assert_same_checkpoint("cut", "whole")
        self.assertEqual(self.digest(self.run_new("--config whole/job.json")), self.digest("whole"))

    def largest_move(self, old, new):
        before, after = read_variables(self.newest(old)), read_variables(self.newest(new))
        names = [name for name in before if name.endswith("weights")]
        pairs = [
            pair
            for name in names
            for rows in zip(before[name], after[name], strict=True)
            for pair in zip(*rows, strict=True)
        ]
        self.assertGreater(max(abs(was) for was, _ in pairs), 0.2)
        return max(abs(was - now) for was, now in pairs)

    def test_ftrl_keeps_the_weights_under_other_terms(self):
        linear = "--label y --model linear --no-average-weights"
        old = self.run_new(linear, "--steps 100 --l1 0.01")
        for terms in (
            "--learning-rate 0.001",
            "--l2 100",
            "--beta 50",
            "--learning-rate 0.001 --l1 1 --learning-rate-power -0.8",
        ):
            for start in (f"--continue-from {old}", f"--warm-start {old} {linear}"):
                with self.subTest(terms=terms, start=start):
                    new = self.run_new("--steps 1", start, terms)
                    self.assertLess(self.largest_move(old, new), 0.005)

    def test_under_compat_a_warm_start_warns_of_ftrl(self):
        job = "--label y --model wide-deep --compat tensorflow --steps 2"
        old = self.run_new(job)
        for model, options, warns in (
            ("all", "", True),
            ("deep", "--warm-start-variables dnn", False),
            ("sgd", "--linear-optimizer sgd", False),
        ):
            done = self.lockstep(
                "train in.csv --model-dir", model, job, options, "--warm-start", old
            )
            self.assertEqual("FTRL replaces" in done.stderr, warns, model)


if __name__ == "__main__":
    main()
