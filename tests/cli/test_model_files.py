"""Using a trained model: what may stand for it, what may not replace it, and what may differ."""

import json

from harness import Case, main, make_rows


class ModelFiles(Case):
    def setUp(self):
        super().setUp()
        self.write("in.csv", make_rows(200))
        self.train("m", "in.csv --label y --hidden-units 4 --epochs 2 --export-best --eval in.csv")

    def contents(self):
        return {path: path.read_bytes() for path in self.dir.rglob("*") if path.is_file()}

    def test_no_output_replaces_a_file_of_a_model_directory(self):
        own = [path.relative_to(self.dir) for path in self.contents() if path.name != "in.csv"]
        self.assertLessEqual({"job.json", "best.json", "best.safetensors"}, {p.name for p in own})
        self.lockstep("export m --output copy.safetensors")
        (self.dir / "link").symlink_to("m/job.json")
        before = self.contents()
        for target in (*own, "link", "m/export/../job.json"):
            for command in ("predict copy.safetensors in.csv", "export copy.safetensors"):
                self.refused(command, "--output", target, code=2, says=[])
        for target in ("copy.safetensors", "new.safetensors"):
            self.refused("predict m in.csv --output", target, code=2, says=["a model"])
        self.assertEqual(self.contents(), before)
        for target in ("m/predictions.csv", "job.json"):
            self.lockstep("predict m in.csv --output", target)
        self.lockstep("export m --output m/export/mine.safetensors")

    def test_an_onnx_file_is_called_that(self):
        (self.dir / "served").write_bytes(b"\x08\x08\x12\x08lockstep")
        for command in ("predict served in.csv", "inspect served"):
            self.refused(command, code=1, says=["is an ONNX file"])

    def test_a_kept_column_may_not_repeat_a_name(self):
        header = ["x1", "x2", "x3", "colour", "shop", "prediction", "probability_no", "logit"]
        self.write("scored.csv", [[*row, 0, 0] for row in make_rows(3)], header)
        for keep in ("prediction", "probability_no", "logit --logits", "x1,x1"):
            self.refused("predict m scored.csv --keep", keep, code=2, says=["two columns named"])
        self.assertIn("logit", self.predict("m scored.csv --keep logit")[0])

    def test_evaluate_takes_thresholds(self):
        job = "in.csv --hidden-units 4 --epochs 2"
        self.train("told", job, "--label y --thresholds 0.2,0.6")
        self.assertEqual(
            self.report("evaluate m in.csv --thresholds 0.2,0.6"),
            self.report("evaluate told in.csv"),
        )
        self.train("two", job, ["--heads", json.dumps([{"label": "colour"}, {"label": "y"}])])
        metrics = json.dumps(self.report("evaluate two in.csv --thresholds 0.2"))
        self.assertEqual(metrics.count("recall/positive_threshold_0.2"), 1)
        self.train("amount", job, "--label x1")
        self.refused("evaluate amount in.csv --thresholds 0.2", code=2, says=["binary"])


if __name__ == "__main__":
    main()
