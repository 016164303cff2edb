"""Cut the embedded mnist-small from the four official MNIST files.

python scripts/cut_mnist_small.py FOLDER [OUTPUT]
"""

import argparse
import zipfile
from pathlib import Path

import numpy as np

from gengap import load_dataset
from gengap.files import atomic_write

IMAGES_PER_DIGIT = 500
EMBEDDED = Path(__file__).resolve().parents[1] / "src/gengap/datasets/data/mnist-small.npz"


def main():
    parser = argparse.ArgumentParser(description="Cut the embedded mnist-small from the four official MNIST files.")
    parser.add_argument("folder", type=Path, help="a folder with MNIST's IDX files")
    parser.add_argument("output", type=Path, nargs="?", default=EMBEDDED)
    arguments = parser.parse_args()

    mnist = load_dataset(arguments.folder)
    if mnist.name != "mnist":
        parser.error(f"the files in {arguments.folder} do not have the SHA-256 of MNIST's")
    x_train, x_test = mnist.train_images, mnist.test_images
    y_train, y_test = mnist.train_labels.astype(np.uint8), mnist.test_labels.astype(np.uint8)
    rows = np.sort(np.concatenate([np.flatnonzero(y_train == digit)[:IMAGES_PER_DIGIT] for digit in range(10)]))
    arrays = {"x_train": x_train[rows], "y_train": y_train[rows], "x_test": x_test, "y_test": y_test}
    with atomic_write(arguments.output) as file, zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            entry = zipfile.ZipInfo(f"{key}.npy")  # Its date is fixed, so a second run gives the same bytes.
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                np.save(member, array)
    print(f"Wrote {arguments.output} ({arguments.output.stat().st_size:,} bytes).")


if __name__ == "__main__":
    main()
