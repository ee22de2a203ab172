"""Validation within an epoch, and the patience that grows with the run."""

import json
import random

from harness import Case, main, make_rows

SMALL = (
    "rows.csv --label y --hidden-units 8 --batch-size 1 --learning-rate 0.02 --no-average-weights"
)
OFTEN = f"{SMALL} --validations-per-epoch 3"


class Stopping(Case):
    def validations(self, *arguments):
        lines = self.lockstep("train --overwrite", *arguments).stderr.splitlines()
        return [line.split()[1].rstrip(":") for line in lines if ": validation loss" in line]

    def test_validations_divide_each_epoch(self):
        self.write("rows.csv", make_rows(111))
        shown = self.validations(OFTEN, "--validation 0.1 --epochs 2")
        self.assertEqual(shown, ["0.34", "0.67", "1", "1.34", "1.67", "2"])
        self.refused(
            "train --overwrite", OFTEN, "--epochs 2", code=2, says=["needs validation rows"]
        )

    def test_patience_grows_unless_it_is_given_and_survives_stops(self):
        self.write("rows.csv", make_rows(1000, noise=2))
        whole = self.train("whole", OFTEN)
        patient = self.train("patient", OFTEN, "--patience 10")
        self.assertTrue(whole["stopped_early"])
        self.assertLess(whole["step"], 9000)
        self.assertGreater(patient["step"], 9000)
        self.assertEqual(
            self.train("again", "rows.csv --config whole/job.json")["step"], whole["step"]
        )

        process = self.start(
            "train --model-dir cut --checkpoint-steps 50 --keep-checkpoints 999", OFTEN
        )
        self.assertEqual(process.wait(), 0)
        for step in self.steps("cut"):
            if step > 650:
                next((self.dir / "cut").glob(f"checkpoint-{step:09}.*")).unlink()
        self.train("cut", OFTEN, "--threads 1")
        self.assert_same_checkpoint("cut", "whole")

    def test_large_data_is_validated_four_times_and_seen_once_at_least(self):
        draw = random.Random(1)
        self.write(
            "rows.csv", [[draw.randrange(999), draw.randrange(2)] for _ in range(225000)], "xy"
        )
        model = "rows.csv --label y --hidden-units 2 --batch-size 64"
        self.assertEqual(self.validations(model), ["0.25", "0.5", "0.75", "1"])
        job = json.loads((self.dir / "model/job.json").read_text())
        self.assertEqual((job["validations_per_epoch"], job.get("patience")), (4, None))
        self.assertEqual(self.train("model", model)["examples_per_second"], 0)


if __name__ == "__main__":
    main()
