"""Times `lockstep serve` against its ONNX export behind FastAPI and ONNX Runtime.

Both score Adult with the default model, and must agree. Each server has one core, and wrk another.
They take turns for several rounds, and each keeps the round with its best rate.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import serve_load as load
from running import cpu_name, markdown, note, output_of

OURS, PEER = "lockstep serve", "FastAPI and ONNX Runtime"


def check_agreement(urls: list[str], body: Path) -> None:
    ours, theirs = (
        json.loads(load.fetch(url + load.ROUTE, body.read_bytes()))["predictions"] for url in urls
    )
    for a, b in zip(ours, theirs, strict=True):
        if a.keys() != b.keys() or abs(a["probabilities"][1] - b["probabilities"][1]) > 1e-5:
            sys.exit(f"the servers disagree: {a} and {b}")


def race(
    urls: dict[str, str], body: Path, connections: int, seconds: int, rounds: int
) -> dict[str, Any]:
    results: dict[str, list[dict[str, Any]]] = {name: [] for name in urls}
    for _ in range(rounds):
        for name, url in urls.items():
            result = load.run_wrk(url, body, connections, seconds)
            if result["lost"] or not result["requests"]:
                sys.exit(f"{name} lost {result['lost']} of {result['requests']} requests")
            results[name].append(result | {"rate": result["requests"] / result["seconds"]})
    return {name: max(each, key=lambda result: result["rate"]) for name, each in results.items()}


def main() -> None:
    parser = load.make_parser(__doc__, seconds=5)
    parser.add_argument("--python", required=True, help="one that has http-requirements.txt")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=16)
    parser.add_argument("--folds", help="of the model, if not the default")
    args = parser.parse_args()
    if load.SERVER_CORE == load.CLIENT_CORE:
        sys.exit("this needs two cores")
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        load.train(args, work / "model", *(["--folds", args.folds] if args.folds else []))
        output_of([args.lockstep, "export", f"{work}/model", "--output", f"{work}/model.onnx"])
        peer = [args.python, "-B", str(load.HERE / "serve_fastapi.py"), f"{work}/model.onnx"]
        with (
            load.started(load.lockstep_server(args, work / "model")) as (_, ours),
            load.started(peer) as (_, theirs),
        ):
            for size in load.SIZES:
                note(f"Timing {size}-row requests")
                body = load.write_body(args, size, work)
                check_agreement([ours, theirs], body)
                best = race(
                    {OURS: ours, PEER: theirs}, body, args.connections, args.seconds, args.rounds
                )
                for name, each in best.items():
                    table[f"{size}-row requests, {name}"] = [
                        f"{each['rate']:,.0f}",
                        f"{each['rate'] / best[PEER]['rate']:.1f}×",
                        f"{each['median']:.2f}",
                        f"{each['p99']:.2f}",
                    ]
    print(f"{cpu_name()}, {args.connections} connections\n")
    print(markdown(["requests a second", "ratio", "median, ms", "99th percentile, ms"], table))


if __name__ == "__main__":
    main()
