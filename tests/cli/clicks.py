"""A small click log with histories, and jobs that use every part of the click models."""

import random

HEADER = ["age", "city", "item", "price", "searched", "seen", "y"]
ITEMS, TASTES = 24, 4
LAYERS = "--label y --hidden-units 9,5"
HISTORIES = "--history seen=item,searched --history-length 5"
JOBS = [
    f"{LAYERS} --model dcn --cross-rank 3 --ensemble 2 {HISTORIES}",
    f"{LAYERS} --model dcn --cross-rank 0 --cross-structure parallel --input-scale",
    f"{LAYERS} --model dlrm --bottom-units 7 --embedding-dim 6 --batch-norm {HISTORIES}",
]


def make_clicks(count, seed=1):
    """A user clicks if the history, which may be empty, has an item of the candidate's taste."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        item, seen = draw.randrange(ITEMS), draw.choices(range(ITEMS), k=draw.randrange(9))
        searched = draw.choices("abcdef", k=draw.randrange(8))
        clicked = any(each % TASTES == item % TASTES for each in seen[-5:])
        age, price = (round(draw.gauss(0, 1), 3) for _ in range(2))
        lists = ["|".join(searched), "|".join(map(str, seen))]
        rows.append([age, f"c{draw.randrange(5)}", item, price, *lists, int(clicked)])
    return rows


def write_clicks(case, count=120, name="clicks.csv", seed=1):
    rows = make_clicks(count, seed)
    case.write(name, rows, HEADER)
    return [dict(zip(HEADER, row, strict=True)) for row in rows]
