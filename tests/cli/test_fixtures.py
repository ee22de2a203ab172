"""Files of every format version still open, whole. The fixtures are never made again."""

import csv
import json
import shutil

from harness import ROOT, Case, main, read_csv

VERSIONS = sorted((ROOT / "tests/fixtures").glob("format-*"))
MODELS = sorted(job.parent for version in VERSIONS for job in version.rglob("job.yaml"))
EXPORTS = [
    ROOT / "tests/fixtures/format-3" / name
    for name in ("custom", "shapes", "dcn", "dlrm", "two-tower", "item-tower")
]


class Fixtures(Case):
    def test_the_current_version_has_fixtures(self):
        header = (ROOT / "src/store/safetensors.h").read_text()
        self.assertRegex(header, rf"LS_FORMAT_VERSION = {len(VERSIONS)}\b")

    def test_they_predict_as_they_did(self):
        for folder in MODELS:
            with open(folder / "predictions.csv", encoding="utf-8") as file:
                wanted = list(csv.DictReader(file))
            digest = json.loads((folder / "report.json").read_text())["weights_digest"]
            for model in [folder / "model", folder / "export.safetensors"]:
                self.assertEqual(self.report("inspect", [model])["weights_digest"], digest)
                got = self.predict([model, folder / "rows.csv"], "--logits")
                for ours, theirs in zip(got, wanted, strict=True):
                    self.assertEqual(ours["prediction"], theirs["prediction"])
                    self.assertAlmostEqual(float(ours["logit"]), float(theirs["logit"]), 5)

    def test_stored_graphs_and_canned_models_compute_what_they_did(self):
        for folder in EXPORTS:
            got = self.predict([folder / "export.safetensors", folder / "rows.csv"], "--logits")
            wanted = read_csv((folder / "predictions.csv").read_text())
            for ours, theirs in zip(got, wanted, strict=True):
                self.assertEqual(list(ours), list(theirs))
                if "probability" in "".join(theirs):
                    self.assertEqual(ours.pop("prediction"), theirs.pop("prediction"))
                for name, value in theirs.items():
                    self.assertAlmostEqual(float(ours[name]), float(value), 5)

    def test_a_run_resumes_with_its_optimizer_and_its_place(self):
        for folder in MODELS:
            shutil.copytree(folder, self.dir / folder.name)
            report = self.report(
                f"train {folder.name}/rows.csv --config {folder.name}/job.yaml --epochs 4"
            )
            wanted = json.loads((folder / "resumed.json").read_text())
            self.assertEqual(
                (report["step"], report["examples"]), (wanted["step"], wanted["examples"])
            )
            self.assertAlmostEqual(report["validation"]["loss"], wanted["validation"]["loss"], 5)

    def test_a_setting_that_a_job_does_not_record_had_its_default(self):
        shutil.copytree(VERSIONS[0], self.dir / "old")
        job = "train old/rows.csv --config old/job.yaml --epochs 4"
        refusal = self.lockstep(job, "--precision bf16", code=1).stderr
        self.assertIn('was "f32" and is now "bf16"', refusal)
        self.assertGreater(self.report(job, "--precision f32")["step"], 6)


if __name__ == "__main__":
    main()
