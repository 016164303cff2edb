"""Fetching a named dataset into the data folder."""

import os
import tempfile
from pathlib import Path

from gengap.datasets.catalogue import CATALOGUE
from gengap.datasets.readers.idx import IDX_NAMES
from gengap.datasets.readers.idx_folder import ROLES, IdxFile, file_sets
from gengap.errors import InputError
from gengap.files import refusing_bad_paths

FOLDER_VARIABLE = "GENGAP_DATA"
TIMEOUT_SECONDS = 20
BLOCK_BYTES = 2**16
MAX_DOWNLOAD_BYTES = 2**28  # The largest file in the catalogue has 26 MB.


class _TooLargeError(ValueError):
    """A mirror has sent more than `MAX_DOWNLOAD_BYTES`."""


def data_folder(name: str) -> Path:
    """Where the files of a named dataset are kept: under $GENGAP_DATA, or else in the user's cache."""
    if root := os.environ.get(FOLDER_VARIABLE):
        return Path(root).expanduser() / name
    import pooch

    return Path(pooch.os_cache("gengap")) / name


def fetch(name: str) -> list[IdxFile]:
    """The four files of a dataset in the catalogue, each checked by its hash. Only missing ones are downloaded."""
    folder = data_folder(name)
    files = [_find(name, folder, position) for position in range(len(IDX_NAMES))]
    if not all(files):
        from filelock import FileLock

        with refusing_bad_paths(folder, f"Set {FOLDER_VARIABLE} to a folder that you can write to"):
            folder.mkdir(parents=True, exist_ok=True)
            # A study's workers start together: one downloads, and the others then find the files.
            with FileLock(folder / ".lock"):
                for position in range(len(files)):
                    if not files[position]:
                        files[position] = _find(name, folder, position) or _download(name, folder, position)
    return [file for file in files if file]


def _candidates(folder: Path, position: int) -> list[Path]:
    return file_sets(folder).get("", {}).get(ROLES[position], []) if folder.is_dir() else []


def _find(name: str, folder: Path, position: int) -> IdxFile | None:
    """A true copy of one file, however it is compressed and spelled."""
    for path in _candidates(folder, position):
        try:
            file = IdxFile.read(path)
        except InputError:
            continue
        if file.published_in(position) == name:
            return file
    return None


def _download(name: str, folder: Path, position: int) -> IdxFile:
    """Try each mirror in turn. A file gets its place in `folder` only once its hash is right."""
    import pooch
    import requests

    published, file_name = CATALOGUE[name], f"{IDX_NAMES[position]}.gz"
    failures = []
    for mirror in published.mirrors:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".download-") as scratch:
            known_hash = f"sha256:{published.download_sha256[position]}"
            try:
                path = pooch.retrieve(mirror + file_name, known_hash, file_name, scratch, downloader=_transfer)
            except (requests.RequestException, ValueError) as error:  # Not a full disk, which no mirror can mend.
                failures.append(f"{mirror}: {_reason(error)}")
                continue
            return IdxFile.read(Path(path).replace(folder / file_name))
    raise InputError(_how_to_fetch_by_hand(name, folder, position, failures))


def _transfer(url: str, target: str, _: object) -> None:
    """A downloader for pooch, with a limit on size, and a bar on standard error if that is a terminal."""
    import requests
    from rich.console import Console
    from rich.progress import track

    console, name = Console(stderr=True), url.rpartition("/")[2]
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response, open(target, "wb") as file:
        response.raise_for_status()
        blocks, total = response.iter_content(BLOCK_BYTES), int(response.headers.get("Content-Length", 0)) / BLOCK_BYTES
        for block in track(blocks, name, total, console=console, transient=True) if console.is_terminal else blocks:
            file.write(block)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise _TooLargeError


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"answered {error.response.status_code}"
    if isinstance(error, requests.Timeout):
        return f"no answer in {TIMEOUT_SECONDS} s"
    if isinstance(error, requests.exceptions.SSLError):
        return "no secure connection"
    if isinstance(error, requests.ConnectionError):
        return "no connection"
    if isinstance(error, requests.RequestException):
        return "the transfer broke off"
    return (
        "sent far more than the file holds"
        if isinstance(error, _TooLargeError)
        else "sent another file (wrong SHA-256)"
    )


def _how_to_fetch_by_hand(name: str, folder: Path, position: int, failures: list[str]) -> str:
    missing = [later for later in range(position, len(IDX_NAMES)) if not _find(name, folder, later)]
    wrong = [path for later in missing for path in _candidates(folder, later)]
    lines = [
        f"{name} could not be downloaded:",
        *(f"  {failure}" for failure in failures),
        f"Get these files on a machine that is online, and put them in {folder}",
        *(f"  {CATALOGUE[name].mirrors[0]}{IDX_NAMES[later]}.gz" for later in missing),
        *(f"{path} is there, but it is damaged or belongs to another dataset." for path in wrong),
        f"If you have a copy already, give its path as the dataset. {FOLDER_VARIABLE} moves the folder.",
    ]
    return "\n".join(lines)
