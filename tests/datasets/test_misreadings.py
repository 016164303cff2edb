"""Data that could pass for something else: the values come out right, or the message names the cause."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gengap import InputError, load_dataset


@pytest.fixture(scope="module")
def digits():
    mnist = load_dataset("mnist-small")
    return mnist.train_images[:200], mnist.train_labels[:200], mnist.test_images[:100], mnist.test_labels[:100]


SCALES = {
    "0 to 255": lambda x: x.astype(np.float32),
    "0 to 1": lambda x: x / 255,
    "-1 to 1": lambda x: x / 127.5 - 1,
    "centred": lambda x: x / 255 - 0.5,
    "standardized": lambda x: (x / 255 - 0.1307) / 0.3081,
    "16 bits": lambda x: x * 257.0,
}


@pytest.mark.parametrize("train", SCALES)
def test_parts_are_refused_just_when_their_scales_differ(digits, train):
    x, y, x_test, y_test = digits
    for test in SCALES:
        arrays = (SCALES[train](x), y, SCALES[test](x_test), y_test)
        if test == train:
            assert not load_dataset(arrays).doubts
        else:
            with pytest.raises(InputError, match=r"different scales.* train from .* test from "):
                load_dataset(arrays)


def test_an_inverted_part_is_noted(digits):
    x, y, x_test, y_test = digits
    assert "brighter or dimmer" in " ".join(load_dataset((x, y, 255 - x_test, y_test)).doubts)


def test_a_validation_part_on_another_scale_is_refused_too(digits):
    x, y, x_test, y_test = digits
    parts = {"x_train": x[:100], "y_train": y[:100], "x_val": x[100:] / 127.5 - 1, "y_val": y[100:]}
    with pytest.raises(InputError, match="validation from -1 to 1"):
        load_dataset(parts | {"x_test": x_test, "y_test": y_test})


def test_features_standardized_in_one_part_alone_are_refused_unless_meant():
    x, y = np.random.default_rng(0).normal(50, 10, (300, 8)), np.arange(300) % 2
    arrays = ((x[:200] - 50) / 10, y[:200], x[200:], y[200:])
    with pytest.raises(InputError, match="pixels=False"):
        load_dataset(arrays)
    assert "brighter or dimmer" in " ".join(load_dataset(arrays, pixels=False).doubts)


@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize(("count", "size"), [(6, 1), (6, 30), (20, 4), (400, 2), (400, 100)])
def test_parts_that_are_drawn_alike_get_no_warning(draw, count, size):
    for seed in range(10):
        x, y = getattr(np.random.default_rng(seed), draw)(size=(2 * count, size)), np.arange(count) % 2
        assert not load_dataset((x[:count], y, x[count:], y)).doubts


@pytest.fixture(scope="module")
def photos():
    return np.random.default_rng(0).integers(0, 256, (40, 12, 16, 3), dtype=np.uint8)


@pytest.mark.parametrize("flat", [True, False])
@pytest.mark.parametrize("stored", ["first", "last"])
@pytest.mark.parametrize("wanted", ["first", "last"])
def test_colour_channels_reach_the_place_that_image_shape_gives_them(photos, stored, wanted, flat):
    forms, y = {"first": np.moveaxis(photos, 3, 1), "last": photos}, np.arange(20) % 2
    x = forms[stored].reshape(40, -1) if flat else forms[stored]
    options = {"image_shape": forms[wanted].shape[1:], "stored_channels": stored if flat else None}
    dataset = load_dataset((x[:20], y, x[20:], y), **options)
    np.testing.assert_array_equal(np.r_[dataset.train_images, dataset.test_images], forms[wanted])
    assert any("channels" in note for note in dataset.notes) == (stored != wanted)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((-1,), {"image_shape": [12, 16, 3]}, 'Give stored_channels="first"'),
        ((-1,), {"image_shape": [3, 12, 16]}, 'Give stored_channels="first"'),
        ((192, 3), {"image_shape": [12, 16, 3]}, 'Give stored_channels="first"'),
        ((-1,), {"image_shape": [12, 16, 3], "stored_channels": "frist"}, "Did you mean 'first'"),
        ((-1,), {"stored_channels": "first"}, "Leave the option out"),
        ((12, 16, 3), {"image_shape": [12, 16, 3], "stored_channels": "first"}, "Leave the option out"),
    ],
)
def test_the_order_of_channels_is_never_guessed_or_ignored(photos, shape, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset((photos.reshape(40, *shape), np.arange(40) % 2), **options)


@pytest.mark.parametrize("suffix", [".tiff", ".gif", ".png", ".webp"])
def test_a_file_of_several_images_is_not_read_as_one(tmp_path, sample, write, suffix):
    first, *others = (Image.fromarray(image) for image in 255 - sample.x[:3])
    first.save(write.images(tmp_path, sample.x, sample.y) / "0" / f"stack{suffix}", save_all=True, append_images=others)
    with pytest.raises(InputError, match=f"stack{suffix} has several pages"):
        load_dataset(tmp_path)


def test_a_preview_inside_a_tiff_is_no_further_image(tmp_path, sample, write):
    path = write.images(tmp_path, sample.x, sample.y, ".tiff") / str(sample.y[0]) / "0.tiff"
    Image.fromarray(sample.x[0]).save(path, save_all=True, append_images=[Image.new("L", (2, 2))])
    assert load_dataset(tmp_path).fingerprint == load_dataset((sample.x, sample.y)).fingerprint


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("brightest", [20, 255, 1023, 4095])
def test_dim_16_bit_images_keep_every_level(tmp_path, sample, write, suffix, brightest):
    x = np.random.default_rng(0).integers(0, brightest + 1, (24, 5, 5), dtype=np.uint16)
    dataset = load_dataset(write.images(tmp_path, x, sample.y, suffix))
    values = dataset.features(np.r_[dataset.train_images, dataset.test_images])
    assert sorted(np.rint(values * 65535).tolist()) == sorted(x.reshape(24, -1).tolist())


def test_dim_16_bit_colour_is_refused(tmp_path, sample):
    for index, label in enumerate(sample.y):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        values = np.dstack([sample.x[index]] * 3).astype(">u2")
        (tmp_path / str(label) / f"{index}.ppm").write_bytes(b"P6 5 5 65535\n" + values.tobytes())
    with pytest.raises(InputError, match="16 bits for each of several channels"):
        load_dataset(tmp_path)


@pytest.mark.parametrize("form", ["idx", "csv"])
def test_emnist_is_turned_upright(tmp_path, digits, write, form):
    x, y, x_test, y_test = digits
    stored = (x.swapaxes(1, 2), y, x_test.swapaxes(1, 2), y_test)
    if form == "idx":
        write.idx(tmp_path, stored, lambda name: f"emnist-digits-{name.replace('t10k', 'test')}.gz")
    for part, images, labels in (("train", *stored[:2]), ("test", *stored[2:])) if form == "csv" else ():
        np.savetxt(tmp_path / f"emnist-digits-{part}.csv", np.c_[labels, images.reshape(-1, 784)], "%d", ",")
    dataset = load_dataset(tmp_path)
    np.testing.assert_array_equal(dataset.train_images, x)
    np.testing.assert_array_equal(dataset.test_images, x_test)


@pytest.mark.parametrize("header", [True, False])
def test_a_test_table_with_no_labels_is_called_so(tmp_path, sample, header):
    table = pd.DataFrame(sample.x.reshape(24, -1)).add_prefix("pixel")
    table.assign(label=sample.y).to_csv(tmp_path / "train.csv", index=False, header=header)
    table.to_csv(tmp_path / "test.csv", index=False, header=header)
    for source in ({"path": tmp_path}, {"path": tmp_path / "train.csv", "test_path": tmp_path / "test.csv"}):
        with pytest.raises(InputError, match=r"test\.csv has no label column.* training file alone"):
            load_dataset(source)


@pytest.mark.parametrize("n_test", [9, 12])
@pytest.mark.parametrize("labels", [lambda y: y, lambda y: np.eye(3)[y], lambda y: y.tolist()])
def test_arrays_in_the_order_of_train_test_split_are_called_so(sample, n_test, labels):
    x, y = sample.x, sample.y
    with pytest.raises(InputError, match=r"train_test_split's order.*\(x_train, y_train, x_test, y_test\)"):
        load_dataset((x[n_test:], x[:n_test], labels(y[n_test:]), labels(y[:n_test])))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_accent_stays_as_it_was_written(tmp_path, encoding):
    names = ["café", "thé"] * 4
    (tmp_path / "t.csv").write_bytes("".join(f"{i}.5,{name}\n" for i, name in enumerate(names)).encode(encoding))
    assert load_dataset(tmp_path / "t.csv").classes == ("café", "thé")
