"""Matches of users and items, for the tests of the two-tower model."""

import random

HEADER = ["user", "age", "item", "tags", "price", "w", "liked", "stars"]
SIDES = "--user-columns user,age --item-columns item,tags,price"
SMALL = f"{SIDES} --list-separator | --embedding-dim 5 --hidden-units 7 --vector-dim 19"
BRIEF = f"matches.csv {SMALL} --batch-size 50 --steps 7 --threads 1"


def describe_item(item):
    return [item, f"t{item % 3}|u{item % 2}|v", 1.5 + item % 7]


def make_matches(count, seed=1, users=30, items=24):
    """Nine in ten are within the user's taste, one of three. Lower items are more popular."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        user = draw.randrange(users)
        taste = user % 3 if draw.random() < 0.9 else draw.randrange(3)
        item = 3 * int(items // 3 * draw.random() ** 2) + taste
        liked = int(user % 2 == item % 2)
        rows.append([user, 20.5 + user, *describe_item(item), 1 + user % 2, liked, 1 + item % 4])
    return rows


def write_matches(case, count=203):
    rows = make_matches(count)
    case.write("matches.csv", rows, HEADER)
    case.write("users.csv", [[user, 20.5 + user] for user in range(30)], HEADER[:2])
    case.write("items.csv", [describe_item(item) for item in range(24)], HEADER[2:5])
    return rows
