"""Downloads, against a server on loopback that stands in for the mirrors."""

import gzip
import hashlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from typer.testing import CliRunner

from gengap import InputError, load_dataset
from gengap.cli.data import app
from gengap.datasets import catalogue, download


class Mirrors(BaseHTTPRequestHandler):
    """The first part of the path says how a mirror behaves."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name = self.path.split("/")
        content = self.server.files[name]
        if behaviour == "forbidden":
            return self.send_error(403)
        body = {"good": content, "page": b"<html>Log in first</html>", "half": content[: len(content) // 2]}[behaviour]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content if behaviour == "half" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve(monkeypatch, sample, write):
    """Publishes the sample as "mnist" on the given mirrors, and returns the list that collects their requests."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    plain = [write.idx_bytes(array) for array in sample.arrays]
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirrors)
    server.files = {f"{name}.gz": gzip.compress(data, 1) for name, data in zip(write.IDX_NAMES, plain, strict=True)}
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    closed = socket.socket()  # Bound but not listening, so a connection to it is refused.
    closed.bind(("127.0.0.1", 0))

    def serve(*behaviours, content_hashes=True):
        ports = [closed.getsockname()[1] if each == "offline" else server.server_port for each in behaviours]
        published = catalogue.Published(
            tuple(f"http://127.0.0.1:{port}/{each}/" for port, each in zip(ports, behaviours, strict=True)),
            tuple(hashlib.sha256(content).hexdigest() for content in server.files.values()),
            tuple(hashlib.sha256(content).hexdigest() for content in plain) if content_hashes else (),
        )
        monkeypatch.setitem(catalogue.CATALOGUE, "mnist", published)
        return server.requests

    yield serve
    server.shutdown()
    server.server_close()
    closed.close()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data-folder" / "mnist"


def kept(folder):
    return sorted(path.name for path in folder.rglob("*") if path.name != ".lock")


@pytest.mark.parametrize("content_hashes", [True, False])
def test_a_dataset_is_downloaded_once(serve, sample, content_hashes):
    requests = serve("good", content_hashes=content_hashes)
    dataset = load_dataset("mnist")
    np.testing.assert_array_equal(dataset.train_images, sample.x)
    assert (dataset.name, dataset.fingerprint) == ("mnist", sample.fingerprint)
    download.fetch("mnist")
    assert len(requests) == 4


def test_workers_that_start_together_download_once(serve):
    requests = serve("good")
    with ThreadPoolExecutor(3) as pool:
        assert [len(files) for files in pool.map(download.fetch, ["mnist"] * 3)] == [4, 4, 4]
    assert len(requests) == 4


def test_the_next_mirror_is_tried_after_each_kind_of_failure(serve, sample, folder, write):
    serve("offline", "forbidden", "page", "half", "good")
    assert load_dataset("mnist").fingerprint == sample.fingerprint
    assert kept(folder) == sorted(f"{name}.gz" for name in write.IDX_NAMES)


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [("offline", "no connection"), ("forbidden", "answered 403"), ("page", "wrong SHA-256"), ("half", "broke off")],
)
def test_a_bad_download_is_not_kept_and_the_message_says_what_to_put_where(serve, folder, write, behaviour, reason):
    serve(behaviour)
    with pytest.raises(InputError, match=reason) as error:
        load_dataset("mnist")
    assert kept(folder) == []
    for needed in (str(folder), *(f"{name}.gz" for name in write.IDX_NAMES)):
        assert needed in str(error.value)


def test_a_mirror_that_sends_too_much_is_given_up(serve, folder, monkeypatch):
    serve("good")
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 10)
    with pytest.raises(InputError, match="far more"):
        load_dataset("mnist")
    assert kept(folder) == []


@pytest.mark.parametrize("compress", [True, False])
def test_a_recompressed_or_unpacked_copy_needs_no_network(serve, sample, folder, write, compress):
    requests = serve("good")
    write.idx(folder, sample.arrays, compress=compress)
    assert load_dataset("mnist").fingerprint == sample.fingerprint
    assert requests == []


def test_another_dataset_under_the_right_name_is_never_used(serve, sample, folder, write):
    write.idx(folder, (255 - sample.x, *sample.arrays[1:]))
    serve("offline")
    with pytest.raises(InputError, match=r"train-images-idx3-ubyte\.gz is there, but") as error:
        load_dataset("mnist")
    assert "train-labels" not in str(error.value)
    requests = serve("good")
    assert load_dataset("mnist").fingerprint == sample.fingerprint
    assert requests == ["/good/train-images-idx3-ubyte.gz"]


def test_a_data_folder_that_cannot_be_made_is_named(serve, folder):
    serve("good")
    folder.parent.write_text("a file is in the way")
    with pytest.raises(InputError, match="Set GENGAP_DATA"):
        load_dataset("mnist")


def test_fetch_shows_a_bar_on_a_terminal_and_says_where_the_files_are(serve, folder, monkeypatch):
    serve("good")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")
    result = CliRunner().invoke(app, ["fetch", "mnist"])
    assert result.exit_code == 0
    assert str(folder) in result.stdout
    assert "train-images-idx3-ubyte.gz" in result.stderr
