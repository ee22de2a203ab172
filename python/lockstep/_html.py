"""A model as a notebook shows it. It has no script, and takes the page's own colours."""

import math
from collections.abc import Iterable, Sequence
from html import escape

from . import _core
from ._errors import respell
from ._options import Report

MOST_COLUMNS = 40
METRICS = "examples loss accuracy auc auc_precision_recall precision recall f1 rmse mae r2".split()  # noqa: SIM905


def number(value: object) -> str:
    if isinstance(value, int) or (isinstance(value, float) and 1e4 <= abs(value) < 1e12):
        return f"{value:,.0f}"
    return f"{value:.4g}" if isinstance(value, float) else ""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        style = "text-align:left;padding:2px 10px 2px 0"
        return "".join(f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell in cells)

    body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
    return f"<table><thead><tr>{line('th', header)}</tr></thead><tbody>{body}</tbody></table>"


def metrics(report: Report) -> str:
    sets = [name for name in ("validation", "eval") if name in report]
    rows = [
        [metric, *(number(report[name].get(metric)) for name in sets)]
        for metric in METRICS
        if any(metric in report[name] for name in sets)
    ]
    return table(["metric", *sets], rows) if rows else ""


def columns(report: Report, inputs: Sequence[str]) -> str:
    rises = {each["column"]: each["loss_increase"] for each in report.get("importance", ())}
    listed = report.get("columns") or [{"name": name} for name in inputs]
    listed = sorted(listed, key=lambda each: -(rises.get(each["name"]) or float("-inf")))
    cells = {
        "column": [each["name"] for each in listed],
        "type": [each.get("role") or each.get("type", "") for each in listed],
        "missing": [number(each.get("missing") or None) for each in listed],
        "importance": [number(rises.get(each["name"])) for each in listed],
        "note": [respell(each.get("warning") or each.get("reason", "")) for each in listed],
    }
    shown = {title: each[:MOST_COLUMNS] for title, each in cells.items() if any(each)}
    more = f"<p>and {len(listed) - MOST_COLUMNS:,} more</p>" if len(listed) > MOST_COLUMNS else ""
    return table(list(shown), zip(*shown.values(), strict=True)) + more


def learning_curve(report: Report) -> str:
    def known(value: float | None) -> float:
        return math.nan if value is None else value

    points = tuple(
        (point["step"], known(point.get("loss")), known(point.get("validation_loss")))
        for point in report.get("curve", ())
    )
    kept = report["model_step"] if "validation" in report else math.nan
    return _core.draw_learning_curve(points, kept) if len(points) > 1 else ""


def render(description: Report, report: Report, inputs: Sequence[str]) -> str:
    tasks = " and ".join(
        f"{head['task']} on <code>{escape(head.get('label', ''))}</code>"
        for head in description["heads"]
    )
    panels = (metrics(report), learning_curve(report), columns(report, inputs))
    return (
        f"<div><p><b>lockstep {escape(description['model'])}</b>: {tasks}. "
        f"Weights digest <code>{escape(description['weights_digest'])}</code></p>"
        '<div style="display:flex;flex-wrap:wrap;gap:24px;align-items:flex-start">'
        + "".join(f"<div>{panel}</div>" for panel in panels if panel)
        + "</div></div>"
    )
