"""Panels and figures as image files. Nothing here touches pyplot, so no window opens and no state is left behind."""

import io
import math

from matplotlib.figure import Figure as Canvas

from gengap.plot.style import add_legend, house_style, wrapped
from gengap.report.document.blocks import Figure, Panel

# With no date inside, the same results give the same file.
_METADATA: dict[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}
FORMATS = tuple(_METADATA)


def panel_svg(panel: Panel) -> bytes:
    """One panel, with no title: the page sets that as text."""
    with house_style():
        canvas = Canvas(figsize=(panel.width, panel.height), layout="constrained")
        axes = canvas.add_subplot()
        panel.draw(axes)
        if axes.child_axes:  # A colour bar moves with its map, so one pass of the layout can push labels off the edge.
            for _ in range(2):
                canvas.draw_without_rendering()
        return _saved(canvas, "svg")


def figure_files(figure: Figure, formats: tuple[str, ...]) -> dict[str, bytes]:
    """The whole figure, with its panels' titles and its legend, in each of `formats`."""
    columns = min(figure.columns, len(figure.panels))
    rows = [figure.panels[first : first + columns] for first in range(0, len(figure.panels), columns)]
    heights = [max(panel.height for panel in row) + 0.3 for row in rows]
    panel_width = max(panel.width for panel in figure.panels)
    labels = [wrapped(label, 44) for label, _ in figure.legend]
    longest = max((len(line) for label in labels for line in label.split("\n")), default=0)
    legend_columns = max(1, min(len(labels), int(columns * panel_width / (0.7 + 0.07 * longest))))
    legend_height = math.ceil(len(labels) / legend_columns) * (0.36 if "\n" in "".join(labels) else 0.22)
    with house_style():
        canvas = Canvas(figsize=(columns * panel_width, sum(heights) + legend_height), layout="constrained")
        grid = canvas.add_gridspec(len(rows), columns, height_ratios=heights)
        for index, panel in enumerate(figure.panels):
            axes = canvas.add_subplot(grid[divmod(index, columns)])
            panel.draw(axes)
            axes.set_title(wrapped(panel.title, int(11 * panel.width)))
        if labels:
            styles = {label: style for label, (_, style) in zip(labels, figure.legend, strict=True)}
            add_legend(canvas, styles, loc="outside lower center", ncols=legend_columns, handlelength=3, fontsize=9)
        return {format: _saved(canvas, format) for format in formats}


def _saved(canvas: Canvas, format: str) -> bytes:
    file = io.BytesIO()
    canvas.savefig(file, format=format, dpi=200, metadata=_METADATA[format])
    return file.getvalue()
