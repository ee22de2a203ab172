"""A model as a notebook shows it. It has no script, and takes the page's own colours."""

from collections.abc import Iterable, Sequence
from html import escape

from ._errors import respell
from ._options import Report

MOST_COLUMNS = 40
METRICS = "examples loss accuracy auc auc_precision_recall precision recall f1 rmse mae r2".split()  # noqa: SIM905
TRAINING, VALIDATION = "#4c78a8", "#f58518"
WIDTH, HEIGHT, LEFT, BOTTOM = 420, 220, 56, 24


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
    lines = {
        (title, colour): [
            (p["step"], p[key]) for p in report.get("curve", ()) if p.get(key) is not None
        ]
        for title, key, colour in (
            ("training", "loss", TRAINING),
            ("validation", "validation_loss", VALIDATION),
        )
    }
    points = [point for line in lines.values() for point in line]
    if len(points) < 2:
        return ""
    (first, last), (low, high) = ((min(axis), max(axis)) for axis in zip(*points, strict=True))

    def x_of(step: float) -> float:
        return float(LEFT + (WIDTH - LEFT - 4) * (step - first) / (last - first or 1))

    def y_of(loss: float) -> float:
        return float(24 + (HEIGHT - BOTTOM - 24) * (high - loss) / (high - low or 1))

    def label(x: float, y: float, text: str, anchor: str, colour: str = "currentColor") -> str:
        return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'

    floor = HEIGHT - BOTTOM
    parts = [
        f'<path d="M{LEFT} 24V{floor}H{WIDTH}" fill="none" stroke="currentColor" opacity=".4"/>',
        label(LEFT - 6, y_of(high) + 4, number(high), "end"),
        label(LEFT - 6, floor, number(low), "end"),
        label(LEFT, HEIGHT - 6, number(first), "start"),
        label((LEFT + WIDTH) / 2, HEIGHT - 6, "step", "middle"),
        label(WIDTH, HEIGHT - 6, number(last), "end"),
    ]
    for place, ((title, colour), line) in enumerate(item for item in lines.items() if item[1]):
        path = " ".join(f"{x_of(step):.1f},{y_of(loss):.1f}" for step, loss in line)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(label(LEFT + 110 * place, 12, f"{title} loss", "start", colour))
    if "validation" in report:
        kept = x_of(max(report["model_step"], first))
        parts.append(
            f'<path d="M{kept:.1f} 24V{floor}" stroke="currentColor" stroke-dasharray="3"/>'
        )
        parts.append(label(WIDTH, 12, f"kept step {report['model_step']:,}", "end"))
    return (
        f'<svg width="{WIDTH}" height="{HEIGHT}" font-size="12" role="img" '
        f'aria-label="learning curve">{"".join(parts)}</svg>'
    )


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
