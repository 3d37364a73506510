"""Show a result as a table: in a terminal, in Jupyter, and as a data frame."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Columns = Mapping[str, Any]
"""Columns by name. Each can be indexed by row, and the first has a length."""

MOST_ROWS = 40

ALL_CLASSES = "(all)"
"""In the column of classes, it marks a queue's totals."""


class Table:
    """A result made of a title, named columns of one length, and closing notes."""

    def title(self) -> str:
        raise NotImplementedError

    def columns(self) -> Columns:
        """All the data, one plain value a cell."""
        raise NotImplementedError

    def shown_columns(self) -> Columns:
        """The columns to print, where those differ from the data frame's."""
        return self.columns()

    def shown_rows(self, count: int) -> Sequence[int]:
        """The rows to print when there are too many for all."""
        return [*range(MOST_ROWS // 4), *range(count - MOST_ROWS // 4, count)]

    @property
    def notes(self) -> list[str]:
        """What a reader should know beyond the numbers."""
        return []

    def to_frame(self) -> pd.DataFrame:
        """Give the whole table as a data frame.

        Returns
        -------
        pandas.DataFrame
            It has every row, and one plain value in each cell. An estimate becomes four columns, such as `load`,
            `load_stderr`, `load_low` and `load_high`.
        """
        import pandas as pd

        return pd.DataFrame(dict(self.columns()))

    def text_cells(self, all_rows: bool = False) -> tuple[list[list[str]], list[bool], list[str]]:
        """The header and rows as text, which columns hold words, and the notes."""
        columns = self.shown_columns()
        count = len(next(iter(columns.values())))
        shown = range(count) if all_rows or count <= MOST_ROWS else self.shown_rows(count)
        rows = [list(columns)]
        rows += ([_cell(column[row]) for column in columns.values()] for row in shown)
        breaks = np.flatnonzero(np.diff(shown) > 1)
        if len(breaks) == 1:
            rows.insert(breaks[0] + 2, ["..."] * len(columns))
        wordy = [count > 0 and isinstance(column[0], str) for column in columns.values()]
        cut = [f"{len(shown)} of {count:,} rows shown; to_frame() or a pipe gets them all."] * (len(shown) < count)
        return rows, wordy, cut + self.notes

    def __repr__(self) -> str:
        return self.to_text(all_rows=False)

    def to_text(self, all_rows: bool = True) -> str:
        """Give the table as `print` shows it, but not cut short.

        Parameters
        ----------
        all_rows : bool, default True
            If false, a long table is cut short, as it is by `print`.

        Returns
        -------
        str
            The title, the rows and the notes.
        """
        rows, wordy, notes = self.text_cells(all_rows)
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row in rows:
            cells = []
            for text, width, left in zip(row, widths, wordy, strict=True):
                padding = " " * (width - _width(text))
                cells.append(text + padding if left else padding + text)
            lines.append("  ".join(cells).rstrip())
        return "\n".join([self.title(), *lines, *notes])

    def _repr_html_(self) -> str:
        (header, *rows), wordy, notes = self.text_cells()

        def line(cells: list[str], tag: str) -> str:
            styles = (' style="text-align:left"' * left for left in wordy)
            tagged = (f"<{tag}{style}>{_escape(c)}</{tag}>" for c, style in zip(cells, styles, strict=True))
            return f"<tr>{''.join(tagged)}</tr>"

        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_escape(self.title())}</b></p>'
            f"<table><thead>{line(header, 'th')}</thead>"
            f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
            f"{''.join(f'<p>{_escape(note)}</p>' for note in notes)}</div>"
        )


def class_rows(
    queues: Sequence[str], classes: Sequence[str], shown: np.ndarray | None = None, *, totals: bool = False
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns "queue" and "class" of a table by class, and for each row its position among the model's places.

    A data frame has a row for each class at each queue. A printed table has those that are `shown`, a mask of shape
    (queues, classes), and with `totals` a row before them for their queue as a whole.

    Examples
    --------
    >>> labels, places = class_rows(["cpu"], ["web", "batch"], np.array([[False, True]]), totals=True)
    >>> labels["class"].tolist(), places.tolist()
    (['(all)', 'batch'], [0, 2])
    """
    n = len(queues)
    cells = np.ones((n, len(classes)), bool) if shown is None else shown
    queue, column = np.nonzero(np.column_stack([np.full(n, totals), cells]))
    labels = {"queue": np.array(queues, object)[queue], "class": np.array([ALL_CLASSES, *classes], object)[column]}
    return labels, np.where(column == 0, queue, n + queue * len(classes) + column - 1)


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return "0" if value == 0 else f"{value:#.5g}".rstrip(".")
    return str(value)


def _width(text: str) -> int:
    """Terminal cells taken: none by an accent, two by a wide character."""
    if text.replace("±", " ").isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def _escape(text: str) -> str:
    """Keep text from being read as HTML, or as mathematics: a delimiter in its own element pairs with none."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
