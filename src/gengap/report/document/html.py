"""A page as one HTML file, which loads nothing and runs no script."""

import base64
import os
import re
from functools import cache
from pathlib import Path

import jinja2

from gengap.errors import InputError
from gengap.files import write_file
from gengap.report.document.blocks import Page, Panel, Table
from gengap.report.document.latex import table_source
from gengap.report.document.pictures import panel_svg


def render_page(page: Page) -> str:
    """The page's HTML."""
    return _environment().get_template("page.html").render(page=page)


def check_page_path(path: str | os.PathLike[str]) -> Path:
    """`path`, if it names an HTML file. A slip of the hand must not put a page in place of results or code."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The page would be written to {path}, but its name must end in .html. Rename it.")
    return Path(path)


def write_page(page: Page, path: Path) -> Path:
    """Write the page to `path`, whole or not at all."""
    return write_file(render_page(page).encode(errors="replace"), path)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gengap.report.document"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["picture"] = _picture
    environment.filters["latex"] = _latex
    return environment


def _latex(table: Table) -> str:
    """An address that holds the table's LaTeX."""
    source = table_source(table, re.sub(r"\W+", "-", table.name))
    return "data:text/plain;charset=utf-8;base64," + base64.b64encode(source.encode(errors="replace")).decode()


def _picture(panel: Panel) -> tuple[str, bool]:
    """The panel's address, and whether it holds an image, whose colours a dark page must leave as they are."""
    svg = panel_svg(panel)
    # As an <img>, a picture can run nothing, and its ids cannot clash with another's.
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode(), b"<image" in svg
