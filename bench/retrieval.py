"""The two-tower model beside implicit's ALS on MovieLens, and `recommend` beside Faiss.

usage: retrieval.py LOCKSTEP speed
       retrieval.py LOCKSTEP quality RATINGS

Everything runs on one thread. bench/retrieval.sh installs the peers, and runs this.
"""

import os

for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[name] = "1"

import argparse  # noqa: E402
import itertools  # noqa: E402
import resource  # noqa: E402
import subprocess  # noqa: E402
import tempfile  # noqa: E402
import time  # noqa: E402
from collections.abc import Callable, Iterable  # noqa: E402
from pathlib import Path  # noqa: E402
from typing import Any  # noqa: E402

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

Halves = tuple[pd.DataFrame, pd.DataFrame]
Found = dict[int, Any]  # each user's items

TOP = 10
USER, ITEM, TIME = "userId", "movieId", "timestamp"
ALS_GRID = [
    {"factors": factors, "regularization": regularization, "alpha": alpha}
    for factors, regularization, alpha in itertools.product((16, 64), (1, 10, 50), (1, 5))
]


class Lockstep:
    def __init__(self, program: str, directory: str) -> None:
        self.program, self.directory = Path(program).resolve(), Path(directory)

    def run(self, command: str, *words: str) -> float:
        """Gives the CPU seconds of the whole process."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = [str(self.program), command, *words, "--threads", "1", "--quiet"]
        done = subprocess.run(line, cwd=self.directory, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def write(self, name: str, frame: pd.DataFrame) -> str:
        frame.to_csv(self.directory / name, index=False)
        return name

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.directory / name)

    def train(self, rows: pd.DataFrame, user: str, item: str, *options: str) -> float:
        sides = ("--user-columns", user, "--item-columns", item)
        return self.run("train", self.write("train.csv", rows), *sides, "--overwrite", *options)

    def recommend(self, *options: str) -> float:
        """From users.csv and items.csv to top.csv."""
        files = ("users.csv", "--items", "items.csv", "--output", "top.csv")
        return self.run("recommend", "model", *files, "--top", str(TOP), *options)


def split_at_one_time(rows: pd.DataFrame) -> Halves:
    later = rows[TIME] > rows[TIME].quantile(0.8)
    return rows[~later], rows[later]


def split_each_user(rows: pd.DataFrame) -> Halves:
    later = rows.groupby(USER)[TIME].rank(method="first", pct=True) > 0.8
    return rows[~later], rows[later]


def by_popularity(train: pd.DataFrame, users: Iterable[int]) -> Found:
    order, seen = train[ITEM].value_counts().index, train.groupby(USER)[ITEM].agg(set)
    return {
        user: list(itertools.islice((i for i in order if i not in seen.get(user, ())), TOP))
        for user in users
    }


def by_als(train: pd.DataFrame, users: Iterable[int], options: dict[str, int]) -> Found:
    """It has nothing for a new user, who gets the popular items."""
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    (rows, known), (columns, items) = pd.factorize(train[USER]), pd.factorize(train[ITEM])
    matrix = csr_matrix((np.ones(len(train), np.float32), (rows, columns)))
    model = AlternatingLeastSquares(**options, random_state=0, num_threads=1)
    model.fit(matrix, show_progress=False)
    best, _ = model.recommend(np.arange(len(known)), matrix, N=TOP)
    found = dict(zip(known, items.to_numpy()[best], strict=True))
    return by_popularity(train, set(users) - set(known)) | found


def by_two_towers(lockstep: Lockstep, train: pd.DataFrame, users: Iterable[int]) -> Found:
    lockstep.train(train[[USER, ITEM, TIME]], USER, ITEM)
    lockstep.write("users.csv", pd.DataFrame({USER: users}))
    lockstep.write("items.csv", train[[ITEM]].drop_duplicates())
    lockstep.recommend("--exclude", "train.csv")
    return dict(lockstep.read("top.csv").groupby(USER)[ITEM].agg(list))


def recalls(found: Found, test: pd.DataFrame) -> Any:
    """By user: the share of their later items that are among their top 10."""
    wanted = test.groupby(USER)[ITEM].agg(set)
    return pd.Series({user: len(own & set(found[user])) / len(own) for user, own in wanted.items()})


def tune_als(train: pd.DataFrame, split: Callable[[pd.DataFrame], Halves]) -> dict[str, int]:
    """On the training rows alone, split again in the same way."""
    early, late = split(train)
    late = late[late[USER].isin(early[USER])]
    return max(ALS_GRID, key=lambda each: recalls(by_als(early, [], each), late).mean())


def quality(lockstep: Lockstep, path: str) -> None:
    # The file is in the order of the ids, which must not settle ties in time.
    rows = pd.read_csv(path).sample(frac=1, random_state=0).sort_values(TIME, kind="stable")
    print("| split | users | popularity | ALS | two-tower | less ALS |\n|---|---|---|---|---|---|")
    for title, split in (("each user's latest", split_each_user), ("one time", split_at_one_time)):
        train, test = split(rows)
        users, options = test[USER].unique(), tune_als(train, split)
        table = pd.DataFrame(
            {
                "popularity": recalls(by_popularity(train, users), test),
                "als": recalls(by_als(train, users, options), test),
                "ours": recalls(by_two_towers(lockstep, train, users), test),
            }
        )
        known = table.index.isin(train[USER])
        for kind, part in (("known", table[known]), ("new", table[~known])):
            if len(part):
                means, gain = " | ".join(f"{x:.4f}" for x in part.mean()), part.ours - part.als
                spread = f"{gain.mean():+.4f} ± {gain.sem():.4f}"
                print(f"| {title} | {len(part)} {kind} | {means} | {spread} |")
        print(f"ALS took {options}", flush=True)


def speed(lockstep: Lockstep, users: int, items: int, rounds: int) -> None:
    """Each item has a vector of its own, from its brand and its price."""
    import faiss

    random = np.random.default_rng(0)

    def draw(count: int) -> pd.DataFrame:
        names = ("user_id", "brand", "price")
        cells = (*random.integers(1000, size=(2, count)), random.lognormal(size=count).round(4))
        frame = pd.DataFrame(dict(zip(names, cells, strict=True)))
        return frame.assign(age=random.uniform(18, 80, count).round(3), sku=np.arange(count))

    lockstep.train(draw(20000), "user_id,age", "brand,price", "--item-key", "sku", "--epochs", "1")
    lockstep.write("users.csv", draw(users)[["user_id", "age"]])
    lockstep.write("items.csv", draw(items)[["sku", "brand", "price"]])
    vectors = {}
    for side in ("user", "item"):
        lockstep.run("predict", "model", f"{side}s.csv", "--tower", side, "--output", f"{side}.csv")
        vectors[side] = np.ascontiguousarray(lockstep.read(f"{side}.csv"), np.float32)
    index = faiss.IndexFlatIP(vectors["item"].shape[1])
    index.add(vectors["item"])

    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(lockstep.recommend())
        start = time.process_time()
        scores, _ = index.search(vectors["user"], TOP)
        theirs.append(time.process_time() - start)
    found = lockstep.read("top.csv")
    distinct = ~lockstep.read("users.csv").duplicated()
    np.testing.assert_allclose(found.score, scores[distinct].ravel(), rtol=1e-4, atol=1e-5)
    print(f"The top {TOP} of {items:,} items for {users:,} users, in CPU seconds:")
    print(f"  lockstep recommend, from CSV files to a CSV file  {min(ours):.2f}")
    print(f"  Faiss {faiss.__version__} IndexFlatIP.search alone  {min(theirs):.2f}")
    print(f"  {min(theirs) / min(ours):.2f} times as fast, with the same scores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lockstep")
    parser.add_argument("what", choices=("speed", "quality"))
    parser.add_argument("ratings", nargs="?", help="MovieLens's ratings.csv")
    parser.add_argument("--users", type=int, default=10000)
    parser.add_argument("--items", type=int, default=100000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.what == "quality" and not args.ratings:
        parser.error("quality needs RATINGS")
    with tempfile.TemporaryDirectory() as directory:
        lockstep = Lockstep(args.lockstep, directory)
        if args.what == "speed":
            speed(lockstep, args.users, args.items, args.rounds)
        else:
            quality(lockstep, args.ratings)


if __name__ == "__main__":
    main()
