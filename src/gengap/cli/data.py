"""`gengap data`: download a named dataset, or see how one of your own is read."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from gengap.errors import InputError, check_choice

if TYPE_CHECKING:
    from gengap.datasets import Dataset

SHOWN_CLASSES = 30

app = typer.Typer(no_args_is_help=True, help="Download a named dataset, or check how your own data are read.")


@app.command()
def fetch(name: Annotated[str, typer.Argument(help="mnist, fashion-mnist or kmnist.")]) -> None:
    """Download a dataset now, so that later runs need no network.

    Each file is checked by its SHA-256. The files go to your cache folder, or under `GENGAP_DATA` if that is set.
    With no network, the message says which files to put where. `mnist-small` is embedded and needs no download.
    """
    from gengap.datasets import load_dataset
    from gengap.datasets.catalogue import NAMES

    _describe(load_dataset(check_choice("dataset", name, NAMES)))


@app.command()
def check(
    path: Annotated[str, typer.Argument(help="IDX, image or Parquet files, an .npz or CSV file, or a name.")],
    test_path: Annotated[str | None, typer.Option(help="A second file or folder that holds the test part.")] = None,
    classes: Annotated[str | None, typer.Option(help="The labels to keep, in order: `cat,dog,bird`.")] = None,
    pixels: Annotated[
        bool | None, typer.Option("--pixels/--no-pixels", help="Whether the values are pixels.", show_default=False)
    ] = None,
    image_shape: Annotated[str | None, typer.Option(help="The shape of one image: `32,32,3`.")] = None,
    stored_channels: Annotated[
        str | None, typer.Option(help="Whether flat rows hold their colour channels `first` or `last`.")
    ] = None,
    test_share: Annotated[float | None, typer.Option(help="The share to test on, if there is no test part.")] = None,
    split_seed: Annotated[int | None, typer.Option(help="The seed that picks that share.")] = None,
    label_column: Annotated[str | None, typer.Option(help="CSV: `first`, `last`, a name or a position from 0.")] = None,
    ignore_columns: Annotated[str | None, typer.Option(help="CSV: columns to leave out, or `''` for none.")] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="CSV: whether columns have names.", show_default=False)
    ] = None,
    delimiter: Annotated[str | None, typer.Option(help="CSV: the character between cells, or `tab`.")] = None,
    decimal: Annotated[str | None, typer.Option(help="CSV: the decimal mark, `.` or `,`.")] = None,
) -> None:
    """Read a dataset and show what was understood: its parts, classes, values, and everything that was inferred.

    Each option has the same name, with underscores, in `gengap.load_dataset` and in a study file:
    `dataset = { path = "scans.csv", label_column = "last" }`. Two datasets with one fingerprint give the same tasks.
    """
    from gengap.datasets import load_dataset

    shape = None if image_shape is None else _items(image_shape.lower().replace("x", ","))
    try:
        dataset = load_dataset(
            path,
            test_path=test_path,
            classes=None if classes is None else _items(classes),
            pixels=pixels,
            image_shape=shape,
            stored_channels=stored_channels,
            test_share=test_share,
            split_seed=split_seed,
            label_column=None if label_column is None else _item(label_column),
            ignore_columns=None if ignore_columns is None else _items(ignore_columns),
            header=header,
            delimiter="\t" if delimiter in ("tab", "\\t") else delimiter,
            decimal=decimal,
        )
    except InputError as error:
        if "=" not in str(error):
            raise
        raise InputError(f"{error}\nHere an option is a flag: see `gengap data check --help`.") from None
    _describe(dataset)


def _item(text: str) -> int | str:
    return int(text) if text.strip().removeprefix("-").isdecimal() else text.strip()


def _items(text: str) -> list[int | str]:
    return [_item(piece) for piece in text.split(",") if piece.strip()]


def _describe(dataset: "Dataset") -> None:
    values = "pixels, given to agents in [0, 1]" if dataset.is_pixels else "features, given to agents as they are"
    counts = [[len(rows) for rows in dataset.class_rows(part)] for part in ("train", "test")]
    lines = [
        f"dataset      {dataset.name}",
        f"fingerprint  {dataset.fingerprint}",
        f"images       {sum(counts[0]):,} for training, {sum(counts[1]):,} for testing",
        f"each         {'×'.join(map(str, dataset.image_shape))} {values}",
        f"classes      {dataset.n_classes:,}",
        "",
        "  index  training     test  label",
    ]
    for index, (label, train, test) in enumerate(zip(dataset.classes[:SHOWN_CLASSES], *counts, strict=False)):
        lines.append(f"{index:>7}  {train:>8,} {test:>8,}  {label}")
    if dataset.n_classes > SHOWN_CLASSES:
        lines.append(
            f"  and {dataset.n_classes - SHOWN_CLASSES:,} more; the smallest has {min(counts[0]):,} to train on"
        )
    lines += ["", *dataset.notes]
    for line in lines:
        print(_printable(line))


def _printable(line: str) -> str:
    """Labels come from the user's files: they must not steer the terminal, nor fail in its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    escaped = "".join(character if character.isprintable() else repr(character)[1:-1] for character in line)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
