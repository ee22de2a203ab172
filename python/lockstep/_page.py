"""The page of `lockstep report`."""

from collections.abc import Callable
from html import escape

from ._calls import run
from ._errors import public
from ._options import Path, Report, path_bytes


@public
class Page:
    """A model's results on some rows, as `Model.report` gives them. A notebook shows it.

    Attributes
    ----------
    html : str
        The whole page, which needs no script and no other file.
    metrics : dict
        What `evaluate` gives with `importance`.
    """

    def __init__(self, html: str, metrics: Report, write: Callable[[bytes, str], None]) -> None:
        self.html, self.metrics, self._write = html, metrics, write

    def save(self, path: Path) -> None:
        """Writes the page. It replaces no file but another page."""
        run(lambda: self._write(path_bytes(path, "path"), self.html))

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        return (
            '<iframe sandbox title="lockstep report" style="width:100%;height:80vh;border:0" '
            f'srcdoc="{escape(self.html)}"></iframe>'
        )
