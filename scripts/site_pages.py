"""Hooks for MkDocs, which add the pages that do not lie in docs/.

The manual's links are written for the repository, where `../examples/sb3_dqn.py` is a file. In the site, each such file
gets a page that shows it, and the link leads there.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
MAIN_PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+(?=[)#])")


def place_in_site(path):
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return MAIN_PAGES.get(path, f"repository/{path.relative_to(ROOT).as_posix()}.md")


def linked_files(page):
    """The file that each link of a page leads to. A broken link is left out, for MkDocs to report."""
    targets = {link: (page.parent / link).resolve() for link in LINK.findall(page.read_text(encoding="utf-8"))}
    return {link: target for link, target in targets.items() if target.is_file()}


def with_site_links(page):
    folder = Path(place_in_site(page)).parent
    links = {link: os.path.relpath(place_in_site(target), folder) for link, target in linked_files(page).items()}
    return LINK.sub(lambda match: links.get(match[0], match[0]), page.read_text(encoding="utf-8"))


def listing(path):
    text = path.read_text(encoding="utf-8")
    return f"# `{path.relative_to(ROOT)}`\n\n````{path.suffix[1:]}\n{text}\n````\n"


def commands():
    """What `--help` says, for every command."""
    arguments = [sys.executable, "-m", "typer", "gengap.cli", "utils", "docs", "--name", "gengap"]
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def on_files(files, config):
    pages = [*MAIN_PAGES, *DOCS.rglob("*.md")]
    for page in DOCS.rglob("*.md"):
        files.remove(files.get_file_from_path(place_in_site(page)))
    contents = {place_in_site(page): with_site_links(page) for page in pages}
    for path in {target for page in pages for target in linked_files(page).values()}:
        if path not in MAIN_PAGES and not path.is_relative_to(DOCS):
            contents[place_in_site(path)] = listing(path)
    contents["commands.md"] = commands()
    for place, content in contents.items():
        files.append(File.generated(config, place, content=content))
    return files
