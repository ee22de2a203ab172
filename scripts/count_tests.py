"""Reads ctest's JUnit file, says why each skipped test was skipped, and prints the totals."""

import os
import sys
from xml.etree import ElementTree


def main(results: str) -> int:
    passed = failed = skipped = 0
    for case in ElementTree.parse(results).iter("testcase"):
        skip = case.find("skipped")
        if case.get("status") == "run":
            passed += 1
        # ctest also files a test whose program is missing under "skipped".
        elif skip is not None and skip.get("message", "").startswith("SKIP_"):
            lines = case.findtext("system-out", "").strip().splitlines() or ["no reason given"]
            reasons = [line for line in lines if line.lower().startswith("skip")] or lines[-1:]
            print(f"Skipped {case.get('name')}:", *reasons, sep="\n    ")
            skipped += 1
        else:
            failed += 1
    if skipped and os.environ.get("LOCKSTEP_NO_SKIP") == "1":
        print("No test may be skipped in this run, so those count as failures.")
        failed, skipped = failed + skipped, 0
    if tally := os.environ.get("LOCKSTEP_TALLY"):
        with open(tally, "a", encoding="ascii") as file:
            print(passed, failed, skipped, file=file)
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
