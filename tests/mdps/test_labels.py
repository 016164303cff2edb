import pytest

from gengap import InputError
from gengap.mdps import builtin_problem, load_problem, state_labels

SHORT = load_problem("corridor:length=3").mdp


@pytest.mark.parametrize(("length", "classes", "width", "spec"), [(10, 10, 1, "d"), (11, 10, 2, "d"), (9, 2, 4, "b")])
def test_digits_spell_the_state_with_no_digit_spent_on_the_terminal(length, classes, width, spec):
    labels = state_labels(load_problem(f"corridor:length={length}").mdp, None, classes)
    assert ["".join(map(str, row)) for row in labels[:-1]] == [f"{state:0{width}{spec}}" for state in range(length)]
    assert labels.max() < classes


def test_coordinates_spell_the_row_and_then_the_column():
    labels = state_labels(load_problem("maze:rows=5,columns=13").mdp, "coordinates", 10)
    assert labels[3 * 13 + 11].tolist() == [3, 1, 1]


def test_a_terminal_state_may_have_any_label():
    assert state_labels(SHORT, [2, 0, 1, 1], 3).tolist() == [[2], [0], [1], [1]]
    assert state_labels(SHORT, [2, 0, 1, -1], 3).tolist() == [[2], [0], [1], [0]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[0, 1], [1, 0], [0, 1], [2, 2]], r"States 0 and 2 both have the labels \[0, 1\]"),
        ([0, 1, 5, 0], "State 2 shows class 5"),
        ([0, -1, 2, 0], "State 1 shows class -1"),
        ([0, 1, 2], "each of the 4 states"),
        ([0, 1.5, 2, 0], "whole numbers"),
        ("coordinates", "not a grid"),
        ("digit", "Did you mean 'digits'"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        state_labels(SHORT, labels, 3)


def test_the_corridor_needs_ten_classes_unless_it_is_spelt_in_digits():
    problem = builtin_problem("corridor")
    with pytest.raises(InputError, match='labels="digits"'):
        state_labels(problem.mdp, problem.labels, 3)
    assert state_labels(problem.mdp, "digits", 3).shape == (11, 3)
