"""Nested observations: keys, batches and what is refused."""

import numpy as np
import pytest

from gengap import nested
from gengap.errors import InputError


def observation(number, side=2):
    return {"image": np.full((side, 3), number, np.uint8), "more": (number, 0.5 * number), "mission": f"go {number}"}


@pytest.mark.parametrize("side", [2, 1000])
def test_keys_are_equal_just_when_observations_are(side):
    one, reordered = observation(1, side), dict(reversed(observation(1, side).items()))
    reordered["more"] = (np.int64(1), np.array(0.5))
    assert len({nested.key_of(one), nested.key_of(reordered), nested.key_of(nested.copy_of(one))}) == 1
    reordered["image"][-1, -1] = 2
    others = [reordered, one | {"mission": "stop"}, one | {"more": (0.5, 1)}, one | {"image": one["image"].T}]
    assert len({nested.key_of(each) for each in [one, *others]}) == 5


def test_a_batch_has_a_first_axis_on_each_leaf_and_strings_in_a_list():
    batch = nested.take(nested.stack([observation(number) for number in range(4)]), np.array([3, 1, 3]))
    assert nested.layout(batch) == {"image": "uint8[2, 3]", "more": ("int64[]", "float64[]"), "mission": "str"}
    assert batch["mission"] == ["go 3", "go 1", "go 3"]
    assert batch["more"][1].tolist() == [1.5, 0.5, 1.5]
    assert nested.key_of(nested.item(batch, 1)) == nested.key_of(observation(1))
    assert (nested.length(batch), len(set(nested.keys_of(batch))), nested.byte_count(batch)) == (3, 2, 3 * (6 + 16 + 4))
    twice = nested.concatenate([batch, batch])
    assert nested.equal(nested.take(twice, [3, 4, 5]), batch)
    assert not nested.equal(nested.take(twice, [1, 0, 2]), batch)


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        ([{"a": 1}, {"b": 1}], r"keys \['a'\] where another holds a dictionary with the keys \['b'\]"),
        ([np.zeros(2), np.zeros(3)], r"shape \(2,\) where another .* shape \(3,\)"),
        (["text", 1], "type str where another holds a value of the type int"),
        ([(1, 2), (1,)], "tuple of 2 where another holds a tuple of 1"),
        ([1, None], "holds a value of the type NoneType, but it can only hold"),
        ([[[1], [1, 2]]], "holds a value of the type list"),
    ],
)
def test_observations_that_make_no_batch_are_refused(observations, message):
    with pytest.raises(InputError, match=message):
        nested.stack(observations)
