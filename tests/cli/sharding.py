"""Jobs that use every way in which a table can be read and written."""

import json

from cluster import ClusterCase

SHOP = {"type": "hash", "key": "shop", "num_buckets": 40_000}
BIG = ["--dnn-columns", json.dumps([{"type": "embedding", "of": SHOP, "dimension": 8}])]
TAGS = {"type": "hash", "key": "tags", "num_buckets": 23, "separator": "|"}
WEIGHTED = {"type": "weighted", "of": TAGS, "weight_feature_key": "weights"}
LISTS = [{"type": "embedding", "of": ids, "dimension": 17} for ids in (WEIGHTED, TAGS)]
TABLES = "in.csv --label y --batch-size 50 --hidden-units 5 --embedding-dim 3"
JOBS = {
    "clipped": [TABLES, "--clip-norm 0.1 --batch-norm --validation 0.2 --export-best"],
    "every row": [TABLES, "--compat tensorflow --optimizer adam --learning-rate 0.01"],
    "towers": [TABLES, "--model wide-deep --l2 0.01 --schedule cosine --decay-steps 50"],
    "lists": ["lists.csv --label y --optimizer adam --dnn-columns", [json.dumps(LISTS)]],
}


class ShardCase(ClusterCase):
    def setUp(self):
        super().setUp()
        rows = [[f"a{i % 9}|b{i % 31}", f"{i % 3 - 1}|2", i % 2] for i in range(150)]
        self.write("lists.csv", rows, ["tags", "weights", "y"])

    def check_starts_from_other_models(self, run):
        """`run` takes a model directory and options, and trains with the tables sharded."""
        job = [TABLES, "--model wide-deep --steps 6"]
        self.train("old", *job)
        starts = ["--warm-start old", "--continue-from old --linear-learning-rate 0.5"]
        for i, start in enumerate(starts):
            self.train(f"alone{i}", *job, start)
            run(f"spread{i}", *job, start)
            self.assert_same_checkpoint(f"spread{i}", f"alone{i}")

    def check_bytes_follow_the_ids(self, run):
        """The batches have 10 distinct ids."""
        self.write("ids.csv", [[i % 10 * 997, i % 2] for i in range(4096)], ["id", "y"])
        sent = []
        for rows, batch in [(10**4, 256), (10**7, 256), (10**4, 2048)]:
            ids = {"type": "identity", "key": "id", "num_buckets": rows}
            job = f"ids.csv --label y --optimizer sgd --steps 4 --batch-size {batch}"
            columns = ["--linear-columns", json.dumps([ids])]
            sent.append(run(f"m{len(sent)}", job, columns)["bytes_per_step"])
        self.assertLess(max(sent), 2000)
        self.assertLess(max(sent), 1.5 * min(sent))
