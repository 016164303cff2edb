"""IDX folders, .npz files and image folders."""

import gzip
import hashlib
import io
import os
import pickle
import struct
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gengap import InputError, load_dataset
from gengap.datasets import catalogue, load

HTML = b"\n<!DOCTYPE html><html><body>403 Forbidden</body></html>"


def assert_holds(dataset, sample):
    """The dataset has the sample's images under the sample's labels, in whatever order."""
    for found, expected in (
        ((dataset.train_images, dataset.train_labels), (sample.x, sample.y)),
        ((dataset.test_images, dataset.test_labels), (sample.x_test, sample.y_test)),
    ):
        pairs = [sorted((x.tolist(), int(y)) for x, y in zip(*part, strict=True)) for part in (found, expected)]
        assert pairs[0] == pairs[1]
    assert dataset.fingerprint == sample.fingerprint


@pytest.mark.parametrize(
    ("rename", "compress"),
    [
        (lambda name: f"{name}.gz", True),
        (lambda name: name, False),
        (lambda name: f"{name}.gz", False),
        (lambda name: name, True),
        (lambda name: name.replace("-idx", ".idx"), False),
        (lambda name: f"{name}.gz".upper(), True),
        (lambda name: f"emnist-letters-{name.replace('t10k', 'test')}.gz", True),
    ],
)
def test_idx_files_are_read_however_they_are_named_and_packed(tmp_path, sample, write, rename, compress):
    assert_holds(load_dataset(write.idx(tmp_path, sample.arrays, rename, compress)), sample)


def test_a_torchvision_root_is_read_from_every_level(tmp_path, sample, write):
    raw = write.idx(tmp_path / "MNIST" / "raw", sample.arrays)
    write.idx(raw, sample.arrays, rename=str, compress=False)
    for path in (tmp_path, raw.parent, raw, raw / "t10k-labels-idx1-ubyte"):
        assert_holds(load_dataset(str(path)), sample)


def test_idx_files_inside_folders_of_their_own_names_are_found(tmp_path, sample, write):
    for name, array in zip(write.IDX_NAMES, sample.arrays, strict=True):
        (tmp_path / name).mkdir()
        (tmp_path / name / name).write_bytes(write.idx_bytes(array))
    assert_holds(load_dataset(tmp_path), sample)


def test_idx_floats_are_big_endian(tmp_path, sample, write):
    features = np.random.default_rng(0).normal(size=(24, 3)).astype(np.float32)
    write.idx(tmp_path, sample.arrays[:2], rename=str)
    header = b"\0\0\x0d\x02" + struct.pack(">II", 24, 3)
    (tmp_path / write.IDX_NAMES[0]).write_bytes(header + struct.pack(">72f", *features.ravel()))
    assert load_dataset(tmp_path).fingerprint == load_dataset((features, sample.y)).fingerprint


def test_of_several_idx_datasets_the_user_picks_one_by_a_file(tmp_path, sample, write):
    write.idx(tmp_path, (sample.x, sample.y + 1, sample.x_test, sample.y_test + 1), lambda name: f"letters-{name}")
    write.idx(tmp_path, (255 - sample.x, *sample.arrays[1:]), lambda name: f"digits-{name}")
    with pytest.raises(InputError, match="holds 2 datasets"):
        load_dataset(tmp_path)
    letters = load_dataset(tmp_path / "letters-train-images-idx3-ubyte")
    assert_holds(letters, sample)
    assert letters.classes == ("1", "2", "3")


@pytest.fixture
def published(monkeypatch, sample, write):
    """The sample stands in for MNIST, and a changed one for Fashion-MNIST."""
    other = (255 - sample.x, sample.y[::-1], 255 - sample.x_test, sample.y_test[::-1])
    for name, arrays in (("mnist", sample.arrays), ("fashion-mnist", other)):
        hashes = tuple(hashlib.sha256(write.idx_bytes(array)).hexdigest() for array in arrays)
        monkeypatch.setitem(catalogue.CATALOGUE, name, replace(catalogue.CATALOGUE[name], content_sha256=hashes))
    return other


def test_a_folder_is_known_by_its_hashes_and_not_by_its_name(tmp_path, sample, write, published):
    mnist = load_dataset(write.idx(tmp_path / "clothes", sample.arrays))
    assert (mnist.name, mnist.class_noun) == ("mnist", "digit")
    assert load_dataset(write.idx(tmp_path / "MNIST", published)).name == "fashion-mnist"
    assert load_dataset(write.idx(tmp_path / "mnist2" / "mnist", (sample.x // 2, *sample.arrays[1:]))).name == "./mnist"


def test_the_images_of_one_dataset_with_the_labels_of_another_are_refused(tmp_path, sample, write, published):
    with pytest.raises(InputError, match="mixes datasets"):
        load_dataset(write.idx(tmp_path, (sample.x, published[1], sample.x_test, sample.y_test)))


def test_a_plain_and_a_gzipped_file_that_differ_are_refused(tmp_path, sample, write):
    write.idx(tmp_path, sample.arrays)
    write.idx(tmp_path, [255 - sample.x], rename=str, compress=False)
    with pytest.raises(InputError, match="hold different train images"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda plain: HTML, "web page"),
        (lambda plain: b"", "is empty"),
        (lambda plain: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda plain: gzip.compress(plain)[:200], "cut off or damaged"),
        (lambda plain: gzip.compress(plain)[:-8] + bytes(8), "cut off or damaged"),
        (lambda plain: plain[:9], "cut off inside its header"),
        (lambda plain: plain[:-1], r"claims the shape \(24, 5, 5\), or 600 bytes.* holds only 599"),
        (lambda plain: plain + b"\0", "holds more"),
        (lambda plain: plain[:4] + struct.pack(">3I", 10**6, 40, 40) + plain[16:], "holds only 600"),
        (lambda plain: plain[:4] + b"\xff" * 12 + plain[16:], "past the limit"),
        (lambda plain: b"P5 28 28", "not an IDX file"),
    ],
)
def test_a_spoiled_idx_file_is_named(tmp_path, sample, write, spoil, message):
    write.idx(tmp_path, sample.arrays)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(spoil(write.idx_bytes(sample.x)))
    with pytest.raises(InputError, match=message) as error:
        load_dataset(tmp_path)
    assert "train-images-idx3-ubyte.gz" in str(error.value)


def test_half_a_test_part_is_not_replaced_by_a_seeded_one(tmp_path, sample, write):
    with pytest.raises(InputError, match="lacks the test labels"):
        load_dataset(write.idx(tmp_path, sample.arrays[:3]))
    np.savez(tmp_path / "half.npz", x_train=sample.x, y_train=sample.y, x_test=sample.x_test)
    with pytest.raises(InputError, match="named as the test labels"):
        load_dataset(tmp_path / "half.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("keys", ["x_train y_train x_test y_test", "TRAIN_IMAGES train_labels X_Test testY"])
def test_an_npz_is_read_by_the_names_of_its_arrays(tmp_path, sample, save, keys):
    arrays = (np.asfortranarray(sample.x), sample.y.astype(str), sample.x_test, sample.y_test)
    save(tmp_path / "set.npz", **dict(zip(keys.split(), arrays, strict=True)))
    assert_holds(load_dataset(tmp_path / "set.npz"), sample)
    assert_holds(load_dataset(tmp_path), sample)


class Trap:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_pickle_is_ever_loaded(tmp_path, sample):
    trap = Trap(tmp_path / "unpickled")
    np.savez(tmp_path / "objects.npz", x=sample.x, y=np.array([trap] * 24))
    (tmp_path / "renamed.npz").write_bytes(pickle.dumps(trap))
    (tmp_path / "mnist.pkl.gz").write_bytes(gzip.compress(pickle.dumps(trap, protocol=0)))
    with zipfile.ZipFile(tmp_path / "training.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(trap))
    for name in ("objects.npz", "renamed.npz", "mnist.pkl.gz", "training.pt"):
        with pytest.raises(InputError, match="pickle"):
            load_dataset(tmp_path / name)
    assert not trap.path.exists()


@pytest.mark.parametrize("shape", [(10**5, 10**4), (10**12, 9), (9, 9)])
def test_an_npz_header_that_does_not_match_its_bytes_is_refused(tmp_path, shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "|u1", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(tmp_path / "claims.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue() + bytes(100))
        archive.writestr("y.npy", b"")
    with pytest.raises(InputError, match="claims the shape"):
        load_dataset(tmp_path / "claims.npz")


def test_other_files_get_their_own_way_out(tmp_path, sample):
    np.savez(tmp_path / "unnamed.npz", sample.x, sample.y)
    np.save(tmp_path / "single.npy", sample.x)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "unnamed.npz").read_bytes()[:300])
    (tmp_path / "page.npz").write_bytes(HTML)
    Image.fromarray(sample.x[0]).save(tmp_path / "one.png")
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.writestr("cat/0.png", b"")
    (tmp_path / "nothing").mkdir()
    for name, message in {
        "unnamed.npz": "arr_0.* Name them x_train",
        "single.npy": "single array",
        "cut.npz": "not a whole .npz",
        "page.npz": "web page",
        "one.png": "no form that gengap reads",
        "images.zip": "Unpack it",
        "nothing": "holds no dataset",
        ".": "several data files",
    }.items():
        with pytest.raises(InputError, match=message):
            load_dataset(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        (".png", lambda image: image),
        (".PNG", lambda image: image.convert("RGB")),
        (".png", lambda image: image.convert("RGBA")),
        (".png", lambda image: image.convert("P")),
        (".png", lambda image: Image.fromarray(np.asarray(image).astype(np.uint16) * 257)),
        (".bmp", lambda image: image),
        (".tiff", lambda image: image),
    ],
)
def test_grey_images_are_the_same_however_they_are_stored(tmp_path, sample, write, suffix, change):
    write.images(tmp_path / "train", sample.x, sample.y, suffix, change)
    write.images(tmp_path / "test", sample.x_test, sample.y_test, suffix, change)
    assert_holds(load_dataset(tmp_path), sample)


def test_stray_files_wrappers_and_other_part_names_change_nothing(tmp_path, sample, write):
    root = tmp_path / "unpacked"
    names = np.array(["Ant", "bee", "cat"])
    write.images(root / "TRAINING", sample.x[:15], names[sample.y[:15]])
    write.images(root / "val", sample.x[15:], names[sample.y[15:]])
    write.images(root / "Testing", sample.x_test, names[sample.y_test])
    write.images(root / "TRAINING" / "cat", 255 - sample.x[:1], [".ipynb_checkpoints"])
    for stray in ("README.txt", "TRAINING/.DS_Store", "TRAINING/bee/._0.png", "TRAINING/bee/Thumbs.db"):
        (root / stray).write_bytes(b"\0\1")
    assert_holds(load_dataset(tmp_path), sample)


def test_colour_folders_with_no_test_part_match_their_arrays(tmp_path, sample, write):
    images = np.random.default_rng(1).integers(0, 256, (24, 4, 6, 3), dtype=np.uint8)
    images[0] = images[0, ..., :1]  # One grey image among them.
    labels = np.array(["bus", "car", "train"])[sample.y]
    dataset = load_dataset(write.images(tmp_path, images, labels))
    assert (dataset.image_shape, dataset.classes) == ((4, 6, 3), ("bus", "car", "train"))
    assert dataset.fingerprint == load_dataset((images, labels)).fingerprint


def test_a_drawing_that_lives_in_the_alpha_channel_is_kept(tmp_path, sample, write):
    ink = np.zeros((24, 5, 5, 4), dtype=np.uint8)
    ink[..., 3] = sample.x
    dataset = load_dataset(write.images(tmp_path, ink, sample.y))
    assert dataset.fingerprint == load_dataset((255 - sample.x, sample.y)).fingerprint


def test_a_photo_is_turned_as_its_camera_says(tmp_path, sample, write):
    write.images(tmp_path, sample.x, sample.y)
    exif = Image.Exif()
    exif[0x0112] = 3  # Upside down.
    Image.fromarray(sample.x[0, ::-1, ::-1]).save(tmp_path / str(sample.y[0]) / "0.png", exif=exif)
    assert load_dataset(tmp_path).fingerprint == load_dataset((sample.x, sample.y)).fingerprint


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda root: Image.new("L", (6, 4)).save(root / "1" / "z.png"), r"z.png is 6×4 pixels, but .* is 5×5"),
        (lambda root: Image.new("1", (2000, 2000)).save(root / "1" / "z.png"), "past the limit"),
        (lambda root: (root / "1" / "z.png").write_bytes(HTML), "z.png is a web page"),
        (lambda root: (root / "1" / "z.png").write_bytes(next(root.glob("0/*")).read_bytes()[:50]), "z.png is cut off"),
        (lambda root: (root / "3").mkdir(), "3 holds no images"),
    ],
)
def test_a_flaw_in_an_image_folder_is_named(tmp_path, sample, write, spoil, message):
    spoil(write.images(tmp_path, sample.x, sample.y))
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path)


@pytest.mark.parametrize("layout", ["{part}_set/{label}", "{label}/{part}"])
def test_parts_do_not_pass_for_classes_nor_merge(tmp_path, sample, write, layout):
    for part, images, labels in (("train", sample.x, sample.y), ("test", sample.x_test, sample.y_test)):
        write.images(tmp_path, images, [layout.format(part=part, label=label) for label in labels])
    with pytest.raises(InputError, match=r"either level could be the classes.*test_path.*classes="):
        load_dataset(tmp_path)
    if layout.startswith("{part}"):
        assert_holds(load_dataset(tmp_path / "train_set", test_path=tmp_path / "test_set"), sample)
    else:
        pooled = np.r_[sample.x, sample.x_test], np.r_[sample.y, sample.y_test]
        assert load_dataset(tmp_path, classes=[0, 1, 2]).fingerprint == load_dataset(pooled).fingerprint


def test_classes_that_are_not_wanted_are_not_read(tmp_path, sample, write):
    (write.images(tmp_path, sample.x, sample.y) / "docs").mkdir()
    assert load_dataset(tmp_path, classes=[2, 0]).classes == ("2", "0")


def test_a_path_is_remembered_until_a_file_changes(tmp_path, sample, write, monkeypatch):
    write.images(tmp_path, sample.x, sample.y)
    monkeypatch.setattr(load, "SETTLED_SECONDS", -1)
    first = load_dataset(tmp_path)
    assert load_dataset({"path": str(tmp_path)}) is first
    assert load_dataset(tmp_path, split_seed=1).fingerprint != first.fingerprint
    Image.new("L", (5, 5), 200).save(tmp_path / str(sample.y[0]) / "0.png")
    assert load_dataset(tmp_path).fingerprint != first.fingerprint
