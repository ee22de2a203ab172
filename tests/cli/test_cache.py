"""Parsed rows are kept and reused, and a cache that cannot be trusted is made again."""

import fcntl
import os
import resource
import time

from harness import SMALL, Case, main, make_rows

JOB = f"--label y {SMALL} --steps 20"


class Cache(Case):
    def setUp(self):
        super().setUp()
        self.rows = make_rows(1003)
        self.write("rows.csv", self.rows)

    def cache(self, *options):
        return self.report("inspect rows.csv --cache-dir kept", *options)["cache"]

    def kept(self):
        return sorted(path.name for path in (self.dir / "kept").iterdir())

    def test_it_is_reused_by_every_command_and_changes_nothing(self):
        self.assertNotIn("cache", self.train("plain", "rows.csv", JOB))
        self.assertFalse((self.dir / ".cache").exists())
        self.assertFalse(self.cache()["reused"])
        self.assertTrue(self.train("m", "rows.csv --cache-dir kept", JOB)["cache"]["reused"])
        self.assert_same_checkpoint("m", "plain")
        for command in ["evaluate m rows.csv", "predict m rows.csv --keep x1,shop"]:
            wanted = self.lockstep(command).stdout
            self.assertEqual(self.lockstep(command, "--cache-dir kept").stdout, wanted)
        self.assertTrue(self.cache("--categorical x1 --ignore shop")["reused"])
        self.assertEqual(len(self.kept()), 1)

    def test_numbers_keep_their_spelling(self):
        self.write("rows.csv", [[f"{i % 500:04}", i % 2] for i in range(2000)], ["code", "y"])
        self.cache()
        job = "rows.csv --label y --categorical code --steps 1"
        self.assertTrue(self.train("m", job, "--cache-dir kept")["cache"]["reused"])
        self.train("plain", job)
        self.assert_same_checkpoint("m", "plain")

    def test_a_changed_file_or_dialect_is_parsed_again(self):
        self.cache()
        before = (self.dir / "rows.csv").stat()
        self.rows[0][3], self.rows[1][3] = self.rows[1][3].upper(), self.rows[0][3]
        self.write("rows.csv", self.rows)
        os.utime(self.dir / "rows.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual((self.dir / "rows.csv").stat().st_size, before.st_size)
        self.assertFalse(self.cache()["reused"])
        self.assertTrue(self.cache()["reused"])
        for option in ["--missing red", "--decimal point", "--label Y"]:
            self.cache()
            self.assertFalse(self.cache(option, "--on-bad-row error")["reused"], option)
        self.assertFalse(self.cache()["reused"], "the label took another spelling")
        self.assertEqual(len(self.kept()), 1)

    def test_a_header_that_a_label_found_is_not_kept_for_other_commands(self):
        rows = "".join(f"n{i % 3},s{i % 5},{'ab'[i % 2]}\n" for i in range(50))
        (self.dir / "rows.csv").write_text("Report,Q1,final\nname,size,y\n" + rows)
        fresh = self.report("inspect rows.csv")["rows"]
        self.assertNotEqual(
            self.report("inspect rows.csv --cache-dir kept --label y")["rows"], fresh
        )
        self.assertEqual(self.report("inspect rows.csv --cache-dir kept")["rows"], fresh)

    def test_it_may_lie_among_the_data(self):
        self.write("data/rows.csv", self.rows)
        for reused in (False, True):
            self.assertEqual(
                self.report("inspect data --cache-dir data/c")["cache"]["reused"], reused
            )

    def test_a_resumed_run_without_a_header_reuses_it(self):
        self.write("rows.csv", self.rows[1:], self.rows[0])
        job = "rows.csv --label c5 --cache-dir kept --steps"
        self.train("m", job, 5)
        self.assertTrue(self.train("m", job, 9)["cache"]["reused"])

    def test_a_damaged_cache_is_made_again(self):
        wanted = self.report("inspect rows.csv --cache-dir kept")
        path = self.dir / wanted["cache"]["path"]
        sound = path.read_bytes()
        places = [0, len(sound) // 2, *range(len(sound) - 100, len(sound), 9)]
        damaged = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in places]
        for content in [b"", sound[:-1], sound[: len(sound) // 2], *damaged]:
            path.write_bytes(content)
            self.assertEqual(self.report("inspect rows.csv --cache-dir kept"), wanted)
            self.assertEqual(path.read_bytes(), sound)

    def test_only_its_own_litter_is_swept_away(self):
        (self.dir / "kept").mkdir()
        gone = ["dead.lockstep-rows.partial", "old.lockstep-rows"]
        stay = ["busy.lockstep-rows.partial", "fresh.lockstep-rows", "old.csv", "old.partial"]
        for name in gone + stay:
            (self.dir / "kept" / name).write_text("x")
            if name.startswith("old"):
                os.utime(self.dir / "kept" / name, (0, time.time() - 15 * 24 * 3600))
        with open(self.dir / "kept" / stay[0]) as busy:
            fcntl.flock(busy, fcntl.LOCK_EX)
            made = os.path.basename(self.cache()["path"])
        self.assertEqual(self.kept(), sorted([made, *stay]))

    def test_a_pipe_or_a_bad_file_leaves_nothing(self):
        content = (self.dir / "rows.csv").read_bytes()
        report = self.report("inspect - --cache-dir kept --memory 1M", stdin=content)
        self.assertEqual((report["rows"], "cache" in report), (1003, False))
        (self.dir / "rows.csv").write_bytes(content + b"1,2\n")
        self.refused("inspect rows.csv --cache-dir kept", code=1, says=["line 1005"])
        self.assertEqual(self.kept(), [])

    def test_mistakes_say_what_to_do(self):
        self.refused("inspect rows.csv --cache-dir rows.csv", code=1, says=["another --cache-dir"])
        for size in ["512", "lots", "-1G", "G", "4X"]:
            self.refused(f"inspect rows.csv --memory={size}", code=2, says=["such as 512M"])
        for size in ["512M", "1.5g", "4GiB", "4Gi", "2000000"]:
            self.lockstep(f"inspect rows.csv --memory {size} --cache-dir kept")

        def fill_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        says = ["cannot write", "make room there"]
        self.refused("inspect rows.csv --memory 1M", code=1, says=says, preexec_fn=fill_disk)
        self.assertEqual(list((self.dir / ".cache/lockstep/rows").iterdir()), [])


if __name__ == "__main__":
    main()
