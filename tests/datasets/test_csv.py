import gzip

import numpy as np
import pandas as pd
import pytest

from gengap import InputError, load_dataset
from gengap.datasets.readers import streams

NAMES = ["length", "width", "mass", "species"]
ROWS = [
    [0.5, -1.25, 1234.5, "cat"],
    [1.5, 0.125, 20.0, "dog"],
    [2.25, 3.0, 25000.25, "cat"],
    [-0.75, 4.5, 7.0, "dog"],
    [3.5, -2.0, 8.5, "émeu"],
    [0.25, 6.0, 9.75, "émeu"],
    [4.0, 0.375, 1.5, "cat"],
    [5.5, 7.0, 2.5, "dog"],
    [6.5, 8.25, 3.5, "émeu"],
]
LINES = [",".join(map(str, row)) for row in [NAMES, *ROWS]]
CLEAN = "\n".join(LINES) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(change, header=None):
    """The clean file with each line of data changed."""
    changed = [change(index, line) for index, line in enumerate(LINES[1:])]
    return "\n".join(([header] if header else []) + changed)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset({"path": str(tmp_path / "table.csv"), **options})

    return read


MESSY = {
    "clean": CLEAN,
    "no header": lines(lambda i, line: line),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "quoted decimal commas": lines(lambda i, line: ",".join(f'"{c.replace(".", ",")}"' for c in line.split(","))),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "thousands": CLEAN.replace("25000.25", '"25,000.25"'),
    "german thousands": GERMAN.replace("25000,25", "25.000,25").replace("1234,5", "1\xa0234,5"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n,,,\n"),
    "title": "Animals, as weighed\nExported,2024\n\n" + CLEAN,
    "padded title": "Animals;;;\n" + GERMAN,
    "title and no header": "Animals\n" + lines(lambda i, line: line),
    "title with a year": "2024 survey\n"
    + lines(lambda i, line: f"img{i}.png,{line}", f"file,{LINES[0]}").replace(",", " "),
    "excel hint": "sep=;\n" + GERMAN,
    "comments": "# made by hand\n" + CLEAN + "# the end\n",
    "upper-case names": CLEAN.replace(LINES[0], "LENGTH,WIDTH,MASS,LABEL"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "empty first column": lines(lambda i, line: f",{line}", f",{LINES[0]}"),
    "pandas index": lines(lambda i, line: f"{i},{line}", f",{LINES[0]}"),
    "repeating index": lines(lambda i, line: f"{i % 3},{line}", f"Unnamed: 0,{LINES[0]}"),
    "index and no header": lines(lambda i, line: f"{i + 1},{line}"),
    "row names of R": lines(lambda i, line: f'"{i + 1}",{line}', LINES[0]),
    "file names": lines(lambda i, line: f"img{i}.png,{line}", f"image,{LINES[0]}"),
    "remarks": lines(lambda i, line: f"{line},{'checked' * (i == 1)}", f"{LINES[0]},Remarks"),
    "two files joined": "\n".join([*LINES[:5], LINES[0], *LINES[5:]]),
    "sorted by label": "\n".join([LINES[0], *sorted(LINES[1:], key=lambda line: line.split(",")[-1])]),
}


@pytest.mark.parametrize("form", MESSY)
def test_a_table_as_people_save_it_gives_the_clean_values(read, form):
    dataset = read(MESSY[form])
    images = np.r_[dataset.train_images, dataset.test_images].tolist()
    labels = [dataset.classes[label] for label in np.r_[dataset.train_labels, dataset.test_labels]]
    assert sorted([*image, label] for image, label in zip(images, labels, strict=True)) == sorted(ROWS)
    assert dataset.fingerprint == load_dataset(([row[:3] for row in ROWS], [row[3] for row in ROWS])).fingerprint


def frame(x, y, label_first):
    table = pd.DataFrame(x.reshape(len(x), -1))
    table.insert(0 if label_first else table.shape[1], "label", y)
    return table


@pytest.mark.parametrize("label_first", [True, False])
@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path),
        lambda table, path: table.to_csv(path, index=False),
        lambda table, path: table.to_csv(path, header=False),
        lambda table, path: table.to_csv(path, index=False, header=False),
        lambda table, path: table.sort_values("label").to_csv(path, sep=";"),
        lambda table, path: pd.DataFrame(table.to_numpy()).to_csv(path, index=False),
        lambda table, path: table.add_prefix("px").rename(columns={"pxlabel": "Ziffer"}).to_csv(path, index=False),
        lambda table, path: np.savetxt(path, table),
        lambda table, path: np.savetxt(path, table, "%d", ",", header=",".join(f"c{c}" for c in range(26))),
    ],
)
def test_pixels_that_pandas_and_numpy_write_come_back(tmp_path, sample, save, label_first):
    save(frame(sample.x, sample.y, label_first), tmp_path / "mnist_train.csv")
    save(frame(sample.x_test, sample.y_test, label_first), tmp_path / "mnist_test.csv")
    dataset = load_dataset(tmp_path)
    assert (dataset.fingerprint, dataset.image_shape) == (sample.fingerprint, (5, 5))


def test_test_path_gives_the_test_part(tmp_path, sample):
    frame(sample.x / 255, sample.y, True).to_csv(tmp_path / "a.csv", sep=";", decimal=",", float_format="%.4f")
    frame(sample.x_test / 255, sample.y_test, False).to_csv(tmp_path / "b.csv", index=False)
    assert load_dataset(tmp_path / "a.csv", test_path=tmp_path / "b.csv").fingerprint == sample.fingerprint
    frame(sample.x_test / 255, sample.y_test, False).iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(InputError, match="same columns in the same order"):
        load_dataset(tmp_path / "a.csv", test_path=tmp_path / "b.csv")


BOTH_ENDS = "\n".join(f"{i % 2},{i}.5,{i % 3}" for i in range(12))
GAPPED_INDEX = lines(lambda i, line: f"{3 * i},{line}")
THOUSANDS = "\n".join(f"1#00{i};{i % 2}" for i in range(6))
COUNTING = "0,1,2\n" + "\n".join(f"{i}.5,{i}.25,{1 + i % 2}" for i in range(6))
CLASS_IDS = "\n".join(["a,b,species_id", *(f"{i % 3},{i}.5,{i % 2}" for i in range(12))])


@pytest.mark.parametrize(
    ("content", "options", "first_image"),
    [
        (BOTH_ENDS, {"label_column": "first"}, [0.5, 0]),
        (BOTH_ENDS, {"label_column": "last"}, [0, 0.5]),
        (BOTH_ENDS, {"label_column": -1}, [0, 0.5]),
        (GAPPED_INDEX, {"ignore_columns": [0]}, [-0.75, 4.5, 7]),
        (GAPPED_INDEX, {"ignore_columns": []}, [0, 0.5, -1.25, 1234.5]),
        (THOUSANDS.replace("#", ","), {"decimal": ","}, [1]),
        (THOUSANDS.replace("#", ","), {"decimal": "."}, [1000]),
        (THOUSANDS.replace("#", "."), {"decimal": ","}, [1000]),
        (GERMAN.replace("-0,75", "-1.125"), {"decimal": ","}, [-1125, 4.5, 7]),
        (COUNTING, {"header": True}, [0.5, 0.25]),
        (COUNTING, {"header": False}, [0, 1]),
        (CLASS_IDS, {"label_column": "SPECIES_ID"}, [0, 0.5]),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_option_that_settles_it(read, content, options, first_image):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        read(content)
    dataset = read(content, **options)
    assert min(np.r_[dataset.train_images, dataset.test_images].tolist()) == first_image


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN[:-12], "Line 10 .* has 2 cells, where the others have 4"),
        (CLEAN.replace("7.0,dog", "7.0,1,dog"), "Line 5 .* has 5 cells"),
        (CLEAN.replace("0.125", "n/a"), "line 3, column 'width' holds 'n/a'"),
        (CLEAN.replace("0.125", "1e99"), "line 3, column 'width' holds '1e99'"),
        (CLEAN.replace("0.125", "1_0"), "line 3, column 'width' holds '1_0'"),
        (CLEAN.replace("0.125", ""), "line 3, column 'width' is empty"),
        (CLEAN.replace("20.0,dog", "20.0,"), "line 3, column 'species' has no label"),
        (CLEAN.replace("20.0,dog", "20.0,DOG"), "class 'DOG'.* mistyped"),
        (CLEAN + "15.5,20.5,3.5,Total\n", "class 'Total'"),
        (GERMAN.replace("0,125", "0.125"), "holds '0.125' but .* State the decimal mark"),
        # A flawed first row is no title and no header.
        (CLEAN.replace("0.5,-1.25,1234.5", "NaN,NaN,NaN"), "line 2, .* holds 'NaN'"),
        (CLEAN.replace("0.5,-1.25,1234.5", "(0.5),(1.25),50%"), r"line 2, column 'length' holds '\(0.5\)'"),
        (lines(lambda i, line: line.replace("0.5,-1.25", "0.5,x")), "line 1, column 1 .* holds 'x'"),
        (lines(lambda i, line: line.removeprefix("0.5,-1.25,")), "Line 1 .* has 2 cells"),
        (lines(lambda i, line: f"{line},{'train' if i % 2 else 'test'}", f"{LINES[0]},split"), "ignore_columns"),
        (lines(lambda i, line: line.rpartition(",")[0]), "neither the first nor the last"),
        (LINES[0], "fewer than two rows"),
        ("Dear reader,\nthis is a letter,\nand no table.\n", "no form that gengap reads"),
        ("<html><body>Not Found</body></html>", "web page"),
    ],
)
def test_a_flaw_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("name", "value", "sign"),
    [
        ("category", lambda i: i % 2, "named like a second label"),
        ("code", lambda i: 10 * len(ROWS[i][3]) + (ROWS[i][3] == "dog"), "one value for each class"),
        ("sample", lambda i: 100 + i, "numbers the rows"),
    ],
)
def test_a_second_label_or_index_does_not_slip_into_the_image(read, name, value, sign):
    content = lines(lambda i, line: f"{line},{value(i)}", f"{LINES[0]},{name}")
    with pytest.raises(InputError, match=rf"'{name}' .*{sign}.*ignore_columns=\[4\]"):
        read(content, label_column="species")
    assert read(content, label_column="species", ignore_columns=[4]).fingerprint == read(CLEAN).fingerprint
    assert read(content, label_column="species", ignore_columns=[]).image_shape == (4,)


def test_naming_one_column_to_ignore_does_not_let_the_index_in(read):
    content = lines(lambda i, line: f"{i},{line},lab {i % 2}", f",{LINES[0]},site")
    assert read(content, label_column="species", ignore_columns=["site"]).fingerprint == read(CLEAN).fingerprint


def test_a_header_that_the_user_denies_is_read_as_data(read):
    with pytest.raises(InputError, match=r"line 1, column 0 .* holds 'length'"):
        read(CLEAN, header=False)


def test_a_flaw_far_down_a_long_file_is_found(read):
    rows = [f"{i % 2},{i}.5,{i}.25,{i}.75,0.5" for i in range(200)]
    rows[150] = "0,1.5,1.5,oops,0.5"
    with pytest.raises(InputError, match=r"line 151, column 3 .* holds 'oops'"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    "options", [{"label_column": "kind"}, {"label_column": 4}, {"delimiter": ";;"}, {"decimal": 1}, {"header": "yes"}]
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} "):
        read(CLEAN, **options)


def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(streams, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="past the limit"):
        read(gzip.compress(CLEAN.encode() * 100))
