"""The shell commands of the README and the manual run as they are written, and their links hold."""

import gzip
import json
import os
import random
import re
import shutil

import pypi
from formats import as_records, require_duckdb
from harness import BUILD, ROOT, main
from plugin import PLUGIN

from cluster import ClusterCase

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# What needs a cluster or never ends. scripts/package.sh follows installing.md, with a real install.
ELSEWHERE = re.compile(r"kubectl|--host a,b|^tensorboard|pkg-config|--prefix ~|make deb")
# The build exists already, and the tests have no Slurm and no /scratch.
STAND_INS = """
make() { command make --directory "$SOURCE" --dry-run "$@" >/dev/null; }
srun() { while [[ $1 == -* ]]; do shift; done; "$@"; }
openssl() { echo token; }
"""
NUMBERS = ["age", "education_num", "capital_gain", "capital_loss", "hours_per_week"]
WORDS = ["education", "marital_status", "relationship", "workclass", "occupation"]
CENSUS, CLICKS = ["id", *NUMBERS, *WORDS, "income"], ["user", "price", "clicked"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


class Docs(ClusterCase):
    def write_files(self):
        """The files that the pages speak of."""
        draw = random.Random(1)
        people = [
            [i, *(draw.randrange(90) for _ in NUMBERS), *(draw.choice("abc") for _ in WORDS)]
            + [draw.choice(["<=50K", ">50K"])]
            for i in range(60)
        ]
        self.clicks = [[f"u{i % 7}", draw.randrange(99), draw.randrange(2)] for i in range(60)]
        for name in ["train", "test", "new", "rows", "sales"]:
            self.write(f"{name}.csv", people, CENSUS)
        for name in ["monday", "tuesday", "june", "clicks/part"]:
            self.write(f"{name}.csv", self.clicks, CLICKS)
        tabbed = "".join(f"{row[2]}\t{row[1]}\t{row[0]}\n" for row in self.clicks)
        (self.dir / "clicks.tsv").write_text(tabbed)
        (self.dir / "adult.data").write_text("".join(f"{p[1]},{p[6]},{p[-1]}\n" for p in people))
        for name, target in [("build", BUILD), *((n, ROOT / n) for n in ("examples", "include"))]:
            (self.dir / name).symlink_to(target)

    def follow(self, name, env=None):
        """Runs the blocks of a page, in order."""
        page = ROOT / name
        scripts = [block for block in blocks(page, "sh") if not ELSEWHERE.search(block)]
        settings = {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "SOURCE": str(ROOT),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
        }
        for script in scripts:
            local = STAND_INS + script.replace("/scratch/", "")
            self.lockstep(["-euxc", local], program=["bash"], env=settings | (env or {}))
        self.assertTrue(scripts)

    def setUp(self):
        super().setUp()
        self.write_files()

    def test_every_page_with_commands_is_followed(self):
        source = (ROOT / "tests/cli/test_docs.py").read_text()
        for page in PAGES:
            if any(not ELSEWHERE.search(block) for block in blocks(page, "sh")):
                self.assertIn(f'"{page.relative_to(ROOT)}"', source)

    def test_links(self):
        links = [(p, link) for p in PAGES for link in re.findall(r"\]\((\S+?)\)", p.read_text())]
        self.assertGreater(len(links), 100)
        for page, link in links:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            with self.subTest(page=page.name, link=link):
                self.assertTrue(link.startswith("https://") or target.exists())
                if anchor and target.suffix == ".md":
                    self.assertIn(anchor, anchors(target))

    def test_training_and_what_follows(self):
        self.follow("README.md")
        self.follow("docs/checkpoints.md")
        first, again = (self.report("inspect", m)["weights_digest"] for m in ("model", "again"))
        self.assertEqual(first, again)
        self.follow("docs/export.md")

    def test_groups(self):
        self.write("visits.csv", self.clicks, ["patient_id", "days", "readmitted"])
        self.follow("docs/training.md")

    def test_programs(self):
        (self.dir / "test.c").write_text(blocks(ROOT / "docs/testing.md", "c")[0])
        self.follow("docs/api.md")
        self.follow("docs/testing.md")
        self.assertIn("on=TPU batch=64", self.lockstep(program=["./a.out"]).stdout)

    def test_job_files(self):
        (self.dir / "job.yaml").write_text(blocks(ROOT / "docs/job-files.md", "yaml")[0])
        self.follow("docs/job-files.md")

    def test_data(self):
        self.follow("docs/text-files.md")
        for page in ["docs/large-data.md", "docs/large-models.md"]:
            self.follow(page)
            shutil.rmtree(self.dir / "m")

    def test_formats(self):
        require_duckdb(self)
        convert = """
            import pyarrow.csv, pyarrow.parquet
            pyarrow.parquet.write_table(pyarrow.csv.read_csv("june.csv"), "clicks/0.parquet")
            print(0)
        """
        pypi.run(self, convert)
        records = b"".join(as_records(self.clicks, CLICKS))
        (self.dir / "examples.tfrecord.gz").write_bytes(gzip.compress(records))
        self.follow("docs/formats.md")

    def test_retraining(self):
        self.train("models/may", "monday.csv --label clicked")
        self.follow("docs/retraining.md")

    def test_launching(self):
        self.follow("docs/launching.md")

    def test_several_machines(self):
        client, *served = self.cluster(worker=3)
        for task in served:
            self.task(task, "worker --threads 1")
        self.follow("docs/multi-worker.md", self.environment(client))

    def test_migration(self):
        graphs = ROOT / "tests/golden/graphs"
        shutil.unpack_archive(graphs / "v2_columns.tar.xz", self.dir / "tf_model")
        label = json.loads((self.dir / "tf_model/outputs.json").read_text())["label"]
        rows = (graphs / "rows.csv").read_text()
        (self.dir / "today.csv").write_text(rows.replace(f",{label}", ",income", 1))
        self.follow("docs/migration.md")

    def test_accelerators(self):
        if not PLUGIN:
            self.skipTest("there is no PJRT plugin; 'make pjrt' installs one from PyPI")
        self.follow("docs/accelerators.md")


if __name__ == "__main__":
    main()
