"""Parquet files as Hugging Face's `datasets` writes image datasets."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from gengap import InputError, load_dataset

NAMES = ["T - shirt / top", "Trouser", "Ankle boot"]


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def save(path, images, labels, *, columns=("image", "label"), names=NAMES, **others):
    entries = [{"bytes": png(image), "path": None} for image in images]
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    table = pa.table({columns[0]: pa.array(entries, kind), columns[1]: list(labels), **others})
    features = {columns[0]: {"_type": "Image"}, columns[1]: {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if names else None
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table.replace_schema_metadata(metadata), path)
    return path


@pytest.mark.parametrize("layout", ["{}-0000{}-of-0000{}", "data/{}-0000{}-of-0000{}-3f2a", "mnist/{}/000{}"])
def test_a_repository_gives_its_parts_and_its_classes_in_their_own_order(tmp_path, sample, layout):
    save(tmp_path / f"{layout.format('train', 0, 2)}.parquet", sample.x[:10], sample.y[:10])
    save(tmp_path / f"{layout.format('train', 1, 2)}.parquet", sample.x[10:], sample.y[10:])
    save(tmp_path / f"{layout.format('test', 0, 1)}.parquet", sample.x_test, sample.y_test)
    dataset = load_dataset(tmp_path)
    assert (dataset.fingerprint, dataset.classes) == (sample.fingerprint, tuple(NAMES))
    assert (dataset.train_images == sample.x).all()


@pytest.mark.parametrize("options", [{}, {"names": None}, {"columns": ("img", "fine_label")}])
def test_one_file_is_read_alone_or_with_a_test_file(tmp_path, sample, options):
    train = save(tmp_path / "a.parquet", sample.x, sample.y, **options)
    test = save(tmp_path / "b.parquet", sample.x_test, sample.y_test, **options)
    assert load_dataset(train).fingerprint == load_dataset((sample.x, sample.y)).fingerprint
    assert load_dataset(train, test_path=test).fingerprint == sample.fingerprint


def test_label_column_picks_among_several(tmp_path, sample):
    path = save(tmp_path / "a.parquet", sample.x, sample.y, columns=("img", "fine"), names=None, coarse=sample.y % 2)
    with pytest.raises(InputError, match="label_column="):
        load_dataset(path)
    assert load_dataset(path, label_column="coarse").fingerprint == load_dataset((sample.x, sample.y % 2)).fingerprint


def test_what_is_missing_is_named(tmp_path, sample):
    with pytest.raises(InputError, match="published without labels"):
        load_dataset(save(tmp_path / "unlabelled.parquet", sample.x, [-1] * 24))
    shard = save(tmp_path / "some" / "train-00000-of-00002.parquet", sample.x, sample.y)
    with pytest.raises(InputError, match="one of 2 shards"):
        load_dataset(shard.parent)
    shard.write_bytes(shard.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        load_dataset(shard)
    pq.write_table(pa.table({"a": [1.0], "label": [0]}), shard)
    with pytest.raises(InputError, match="needs exactly one of images"):
        load_dataset(shard)
