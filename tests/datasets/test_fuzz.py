"""Seeded damage to valid files: a reader gives a sound dataset or an InputError, and nothing else."""

import contextlib
import gzip
import io
import os
import random
import zipfile

import numpy as np
import pytest
from PIL import Image

from gengap import InputError, load_dataset

ROUNDS = int(os.environ.get("GENGAP_FUZZ_ROUNDS", "150"))
TOKENS = [b",", b";", b'"', b"\n", b"\r", b"\t", b" ", b"#", b".", b"-", b"e9", b"\0", b"\xff", b"\xff\xfe", b"9" * 40]


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        # Half of the damage goes to the start, where headers are.
        at = rng.randrange(min(len(content), rng.choice([130, len(content)])) + 1)
        match rng.randrange(5):
            case 0:
                content[at : at + 1] = bytes([rng.randrange(256)])
            case 1:
                del content[at : at + rng.choice([1, 8, 60])]
            case 2:
                del content[at:]
            case 3:
                content[at:at] = rng.choice(TOKENS)
            case 4:
                content = content.replace(rng.choice(TOKENS), rng.choice(TOKENS))
    return bytes(content)


def survivors(path, content, root, wrap=lambda content: content):
    """The damaged copies of `content` that still give a dataset, each with that dataset."""
    rng, datasets = random.Random(0), []
    for _ in range(ROUNDS):
        path.write_bytes(wrap(damaged := damage(content, rng)))
        try:
            dataset = load_dataset(root)
        except InputError:
            continue
        assert np.isfinite(dataset.features(dataset.train_images)).all()
        assert set(dataset.train_labels) == set(dataset.test_labels) == set(range(dataset.n_classes))
        datasets.append((damaged, dataset))
    assert 0 < len(datasets) < ROUNDS
    return datasets


@pytest.mark.parametrize("position", [0, 1])
def test_damaged_idx_files(tmp_path, sample, write, position):
    write.idx(tmp_path, sample.arrays, rename=str, compress=False)
    survivors(tmp_path / write.IDX_NAMES[position], write.idx_bytes(sample.arrays[position]), tmp_path)


def test_damage_to_a_gzipped_file_never_changes_the_data(tmp_path, sample, write):
    write.idx(tmp_path, sample.arrays, rename=str)
    datasets = survivors(tmp_path / write.IDX_NAMES[0], gzip.compress(write.idx_bytes(sample.x), mtime=0), tmp_path)
    assert {dataset.fingerprint for _, dataset in datasets} == {sample.fingerprint}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_to_an_npz_never_changes_the_data(tmp_path, sample, save):
    file = io.BytesIO()
    save(file, x=sample.x, y=sample.y)
    datasets = survivors(tmp_path / "set.npz", file.getvalue(), tmp_path / "set.npz")
    assert {dataset.fingerprint for _, dataset in datasets} == {load_dataset((sample.x, sample.y)).fingerprint}


def test_damaged_arrays_inside_a_sound_npz(tmp_path, sample):
    images, labels = io.BytesIO(), io.BytesIO()
    np.save(images, sample.x)
    np.save(labels, sample.y)

    def pack(content):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("x.npy", content)
            archive.writestr("y.npy", labels.getvalue())
        return file.getvalue()

    survivors(tmp_path / "set.npz", images.getvalue(), tmp_path / "set.npz", pack)


@pytest.mark.parametrize("header", ["Title\n,label,a,b,c\n", ""])
@pytest.mark.parametrize("marks", [",.", ";,", " ."])
def test_damaged_tables(tmp_path, header, marks):
    text = header + "".join(f"{i},{i % 2},{i}.5,-{i}.25,0.{i}\n" for i in range(10))
    content = text.translate(str.maketrans(",.", marks)).encode()
    for damaged, dataset in survivors(tmp_path / "table.csv", content, tmp_path / "table.csv"):
        images = np.r_[dataset.train_images, dataset.test_images].tolist()
        labels = [dataset.classes[label] for label in np.r_[dataset.train_labels, dataset.test_labels]]
        found = dict(zip(map(tuple, images), labels, strict=True))
        for i, line in enumerate(content.splitlines()[-10:]):
            if line in damaged.splitlines():  # A row that was not touched is there, and right.
                assert found.get((i + 0.5, -i - 0.25, float(np.float32(i / 10)))) == str(i % 2), damaged


def test_tables_with_any_mix_of_options(tmp_path):
    choices = {
        "label_column": ["first", "last", "label", "b", 0, 1, -1, 9, [1]],
        "ignore_columns": [[], [0], ["label"], ["first", "last"], [0, 1, 2, 3, 4], "a", [None]],
        "header": [True, False],
        "delimiter": [",", ";", " ", "5"],
        "decimal": [".", ","],
        "classes": [[0, 1], [], "0", [[0]]],
        "pixels": [True, False],
        "image_shape": [[3], [0], 3],
    }
    rows = "".join(f"{i},{i % 2},{i}.5,{i}.25,0.{i}\n" for i in range(10))
    rng, loaded = random.Random(0), 0
    for _ in range(ROUNDS):
        (tmp_path / "table.csv").write_text(rng.choice(["", "Title\n", ",label,a,b,c\n"]) + rows)
        options = {key: rng.choice(choices[key]) for key in rng.sample(list(choices), rng.randint(1, 3))}
        with contextlib.suppress(InputError):
            dataset = load_dataset(tmp_path / "table.csv", **options)
            loaded += 1
            # No other column can be the labels. Whichever columns are kept, row i has i.5 or i.25, or else 0.i.
            assert dataset.classes == ("0", "1")
            if not dataset.is_pixels:
                first = dataset.train_images[:, 0]
                row = np.floor(first) if first.max() > 1 else np.rint(first * 10)
                np.testing.assert_array_equal(dataset.train_labels, row % 2)
    assert 0 < loaded < ROUNDS


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_damaged_images(tmp_path, sample, write, suffix):
    write.images(tmp_path, sample.x[:4], [0, 0, 1, 1], suffix)
    path = tmp_path / "0" / f"0{suffix}"
    untouched = {np.asarray(Image.open(other)).tobytes() for other in tmp_path.glob("*/[123].*")}
    for _, dataset in survivors(path, path.read_bytes(), tmp_path):
        images = np.r_[dataset.train_images, dataset.test_images]
        assert untouched < {image.tobytes() for image in (images[..., 0] if images.ndim == 4 else images)}
