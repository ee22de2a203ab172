"""The example notebook, and the Python of the README and the manual, run as they are written."""

import support

support.use_pypi()

import contextlib
import gzip
import io
import os
import unittest.mock
import warnings
from pathlib import Path

import harness
import nbclient
import nbformat
import pandas as pd
import test_docs

import lockstep


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(support.Case):
    def test_the_example(self):
        adult = Path(os.environ.get("LOCKSTEP_TEST_DATA", "/absent")) / "adult"
        if not adult.exists():
            self.skipTest("LOCKSTEP_TEST_DATA does not name a directory with adult/")
        for name in ("adult.data", "adult.test"):
            Path(name).write_bytes(gzip.decompress((adult / f"{name}.gz").read_bytes()))
        notebook = nbformat.read(harness.ROOT / "examples/income.ipynb", 4)
        notebook.cells.append(
            nbformat.v4.new_code_cell("assert model.score(X_test, y_test) > 0.87")
        )
        own = {"ADULT": str(self.dir), "HOME": str(self.dir)}
        with unittest.mock.patch.dict(os.environ, own):
            nbclient.execute(notebook, cwd=self.dir, timeout=harness.DEADLINE)
        shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
        self.assertTrue(any("learning curve" in each.get("text/html", "") for each in shown))
        self.assertIn("'prediction': False", shown[-1]["text/plain"])

    def test_the_manual(self):
        rows = pd.DataFrame(support.records()).rename(columns={"y": "income", "x1": "age"})
        rows = rows.assign(id=range(400))
        for name in ("train", "test", "new"):
            rows.to_csv(f"{name}.csv", index=False)
        Path("clicks").mkdir()
        rows.rename(columns={"income": "clicked", "shop": "user", "age": "price"}).to_csv(
            "clicks/0.csv.gz", index=False
        )
        warnings.simplefilter("ignore")
        for page in ("README.md", "docs/guides/python.md"):
            blocks = test_docs.blocks(harness.ROOT / page, "python")
            self.assertTrue(blocks)
            exec("".join(blocks), {})

    def test_the_bar_shows_on_a_terminal_unless_it_is_quiet(self):
        rows = support.records()
        for quiet in (False, True):
            screen, events = Terminal(), []

            def until_shown(event, screen=screen, events=events, quiet=quiet):
                events.append(event)
                return len(events) > 40 if quiet else "Training" in screen.getvalue()

            with contextlib.redirect_stderr(screen):
                lockstep.train(rows, label="y", epochs=10**6, callbacks=[until_shown], quiet=quiet)
            self.assertEqual("epoch" in screen.getvalue(), not quiet)


if __name__ == "__main__":
    harness.main()
