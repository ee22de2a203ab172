"""Python gives the command's report."""

import html
import os

import harness
import support
from support import QUICK, records, split

import lockstep


class Page(support.Case):
    def test_it_is_the_commands_page_and_is_saved_safely(self):
        self.write_records("rows.csv", records())
        model = lockstep.train(self.dir / "rows.csv", label="y", **QUICK)
        model.save(self.dir / "m.safetensors")
        self.lockstep("report m.safetensors rows.csv --output wanted.html")
        os.chmod(self.dir / "rows.csv", 0o600)
        page = lockstep.load(self.dir / "m.safetensors").report(self.dir / "rows.csv")
        page.save(self.dir / "got.html")
        self.assertEqual(page.html, (self.dir / "wanted.html").read_text())
        self.assertEqual(page.html, (self.dir / "got.html").read_text())
        self.assertEqual((self.dir / "got.html").stat().st_mode & 0o077, 0)
        self.assertIn(f'srcdoc="{html.escape(page.html)}"', page._repr_html_())
        with self.assertRaises(lockstep.Error):
            page.save(self.dir / "rows.csv")

    def test_an_estimator_takes_its_labels_apart(self):
        for kind, task, key in [
            (lockstep.Classifier, "multiclass", "accuracy"),
            (lockstep.Regressor, "regression", "r2"),
        ]:
            X, y = split(records(task=task))
            model = kind(**QUICK).fit(X, y)
            self.assertAlmostEqual(model.report(X, y).metrics[key], model.score(X, y), 5)


if __name__ == "__main__":
    harness.main()
