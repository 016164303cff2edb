"""How many digits an MDP's numbers really have. Ties between actions can be no finer than that."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

FLOAT16_ROUNDING = 2.0**-11  # Half of the last place. So few digits leave no room for more.
FLOAT32_ROUNDING = 2.0**-22  # Two last places, since a reward is often the result of a few operations.


def rounding_of(values: ArrayLike) -> float:
    """The share of its size by which each of `values` may be off, if they were once float16 or float32; else 0.

    The digits tell, where the dtype may not: `tolist` and `astype` keep 0.1 as 0.10000000149. Numbers that people
    write and those types hold exactly, such as 3, 12.25 and 1/1024, are taken as exact.
    """
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[np.isfinite(numbers)]
    with np.errstate(over="ignore"):
        written = (numbers * 16 % 1 == 0) | (np.frexp(numbers)[0] * 64 % 1 == 0)
        if written.all() or np.any(numbers.astype(np.float32) != numbers):
            return 0.0
        return FLOAT32_ROUNDING if np.any(numbers.astype(np.float16) != numbers) else FLOAT16_ROUNDING


def to_twelve_digits(values: ArrayLike) -> NDArray[np.float64]:
    """`values` rounded to 40 bits for hashing, so that 1/3 and (1 - 1/3) / 2 hash alike, as do 0.0 and -0.0."""
    mantissa, exponent = np.frexp(np.asarray(values, dtype=np.float64))
    return np.ldexp(np.rint(mantissa * 2.0**40), exponent - 40) + 0.0
