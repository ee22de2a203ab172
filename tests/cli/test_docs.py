"""The shell commands of the README and the manual run as they are written, and their links hold."""

import gzip
import json
import os
import random
import re
import shutil
from collections import Counter

import pypi
from formats import as_records, require_duckdb
from harness import BUILD, ROOT, main
from plugin import PLUGIN

from cluster import ClusterCase

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
# What needs a cluster or never ends. scripts/package*.sh really install, as installing.md says.
ELSEWHERE = re.compile(
    r"kubectl|--host a,b|^tensorboard|pkg-config|--prefix ~|make deb|pip install"
)
# The build exists already, and the tests have no Slurm and no /scratch.
STAND_INS = """
make() { command make --directory "$SOURCE" --dry-run "$@" >/dev/null; }
srun() { while [[ $1 == -* ]]; do shift; done; "$@"; }
openssl() { echo a-token-of-some-length; }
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
        for name in ["train", "test", "new", "sales"]:
            self.write(f"{name}.csv", people, CENSUS)
        for name in ["monday", "tuesday", "june", "clicks/part"]:
            self.write(f"{name}.csv", self.clicks, CLICKS)
        tabbed = "".join(f"{row[2]}\t{row[1]}\t{row[0]}\n" for row in self.clicks)
        (self.dir / "clicks.tsv").write_text(tabbed)
        (self.dir / "adult.data").write_text("".join(f"{p[1]},{p[6]},{p[-1]}\n" for p in people))
        for name, target in [("build", BUILD), *((n, ROOT / n) for n in ("examples", "include"))]:
            (self.dir / name).symlink_to(target)

    def follow(self, name, env=None):
        """Runs the blocks of a page in one shell, as a reader would, and returns the output."""
        scripts = [block for block in blocks(ROOT / name, "sh") if not ELSEWHERE.search(block)]
        self.assertTrue(scripts)
        settings = {
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "SOURCE": str(ROOT),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
        }
        script = STAND_INS + "".join(scripts).replace("/scratch/", "")
        arguments = ["-o", "pipefail", "-euxc", script]
        done = self.lockstep(arguments, program=["bash"], env=settings | (env or {}))
        return done.stdout + done.stderr

    def assert_same_weights(self, *models):
        self.assertEqual(len({self.report("inspect", m)["weights_digest"] for m in models}), 1)

    def setUp(self):
        super().setUp()
        self.write_files()

    def test_every_page_with_commands_is_followed(self):
        source = (ROOT / "tests/cli/test_docs.py").read_text()
        for page in PAGES:
            if any(not ELSEWHERE.search(block) for block in blocks(page, "sh")):
                self.assertIn(f'"{page.relative_to(ROOT)}"', source)

    def test_the_architecture_page_names_files_that_exist(self):
        text = (ROOT / "docs/architecture.md").read_text()
        paths = set(re.findall(r"`(?!build/)([a-z_]+/[a-z_0-9./]*)`", text))
        self.assertGreater(len(paths), 40)
        absent = [p for p in paths if not (ROOT / p).exists() and not (ROOT / "src" / p).exists()]
        self.assertEqual(absent, [])

    def test_links(self):
        links = [(p, link) for p in PAGES for link in re.findall(r"\]\((\S+?)\)", p.read_text())]
        self.assertGreater(len(links), 100)
        for page, link in links:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            with self.subTest(page=str(page.relative_to(ROOT)), link=link):
                self.assertTrue(link.startswith("https://") or target.exists())
                if anchor and target.suffix == ".md":
                    self.assertIn(anchor, anchors(target))

    def test_the_index_lists_every_page(self):
        index = (ROOT / "docs/README.md").read_text()
        for page in ROOT.glob("docs/**/*.md"):
            if page.name != "README.md":
                self.assertIn(f"]({page.relative_to(ROOT / 'docs')})", index)

    def test_the_tutorial_prints_what_it_shows(self):
        printed = self.follow("docs/tutorial.md", {"TMPDIR": str(self.dir)}).splitlines()
        shown = "".join(blocks(ROOT / "docs/tutorial.md", "text")).splitlines()
        self.assertTrue(shown)
        self.assertEqual(Counter(line for line in shown if line != "...") - Counter(printed), {})

    def test_readme_and_serving(self):
        self.follow("README.md")
        self.follow("docs/guides/serving.md")

    def test_training(self):
        self.write("visits.csv", self.clicks, ["patient_id", "days", "readmitted"])
        (self.dir / "job.yaml").write_text(blocks(ROOT / "docs/guides/training.md", "yaml")[0])
        self.follow("docs/guides/training.md")

    def test_programs(self):
        (self.dir / "test.c").write_text(blocks(ROOT / "docs/reference/testing.md", "c")[0])
        self.follow("docs/guides/c-programs.md")
        self.follow("docs/reference/testing.md")
        self.assertIn("on=TPU batch=64", self.lockstep(program=["./a.out"]).stdout)

    def test_recommenders(self):
        plays = [[i % 7, 20 + i % 7, i % 11, "ab"[i % 11 % 2], f"song {i % 11}"] for i in range(60)]
        for name in ["plays", "users", "songs"]:
            self.write(f"{name}.csv", plays, ["user_id", "age", "song_id", "genre", "title"])
        self.follow("docs/guides/recommenders.md")

    def test_data(self):
        self.follow("docs/guides/data.md")

    def test_folds(self):
        self.follow("docs/reference/folds.md")

    def test_losses(self):
        self.follow("docs/reference/losses.md")

    def test_ranking(self):
        self.follow("docs/reference/ranking.md")

    def test_click_models(self):
        page = "docs/guides/click-models.md"
        header, *rows = blocks(ROOT / page, "text")[0].splitlines(keepends=True)
        (self.dir / "sessions.csv").write_text(header + "".join(rows) * 30)
        (self.dir / "clicks.yaml").write_text(blocks(ROOT / page, "yaml")[0])
        self.follow(page)
        self.assert_same_weights("ctr", "big", "sharded")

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
        self.follow("docs/reference/formats.md")

    def test_retraining(self):
        self.follow("docs/guides/retraining.md")
        self.assert_same_weights("models/monday", "models/again")

    def test_clusters(self):
        self.follow("docs/guides/clusters.md")

    def test_remote_devices(self):
        client, *served = self.cluster(worker=3)
        for task in served:
            self.task(task, "worker --threads 1")
        self.follow("docs/reference/multi-worker.md", self.environment(client))

    def test_migration(self):
        graphs = ROOT / "tests/golden/graphs"
        shutil.unpack_archive(graphs / "v2_columns.tar.xz", self.dir / "tf_model")
        label = json.loads((self.dir / "tf_model/outputs.json").read_text())["label"]
        rows = (graphs / "rows.csv").read_text()
        (self.dir / "today.csv").write_text(rows.replace(f",{label}", ",income", 1))
        self.follow("docs/guides/migration.md")

    def test_accelerators(self):
        if not PLUGIN:
            self.skipTest("there is no PJRT plugin; 'make pjrt' installs one from PyPI")
        self.follow("docs/guides/accelerators.md")


if __name__ == "__main__":
    main()
