"""Comparing settings in a table of results, run against run on the same task."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, overload

import pandas as pd

from gengap.errors import InputError, check_choice, check_count, check_number, unknown_name
from gengap.evaluation import describe_measure
from gengap.statistics.estimates import bounds_of, difference_bounds
from gengap.statistics.names import rows_named
from gengap.statistics.power import detectable_effect, pairs_needed
from gengap.statistics.significance import TESTS, holm, paired_differences, paired_test
from gengap.text import number, p_value

Selector = Mapping[str, Any] | str

# Columns that may differ among the runs of one setting. Every other column ahead of `final` is a setting.
_PER_RUN = {"run_id", "block", "line", "seed", "fingerprint", "sound", "step", "updates", "diverged"}
_PER_RUN |= {"grading_notes", "weights_file"}
_SHOWN_VALUES = 8


@dataclass(frozen=True)
class Comparison:
    """The setting `a` minus the setting `b`, on one measure.

    Attributes:
        test: The name of the test.
        effect: The mean difference under the t test, or the Hodges-Lehmann estimate under the signed-rank test.
        low: The lower end of the effect's 95% interval, which Holm's correction does not widen.
        high: Its upper end.
        p_value: Two-sided, and uncorrected.
        adjusted_p_value: With Holm's correction, over the comparisons made in the same call.
        pairs: How many pairs of runs were compared.
        diverged: How many of the paired runs diverged, on each side.
        unpaired: How many runs on each side have no partner yet, and so are not in the effect.
        detectable_effect: The smallest effect that these pairs show with 80% power, before Holm's correction.
    """

    measure: str
    a: Selector
    b: Selector
    test: str
    effect: float
    low: float
    high: float
    p_value: float
    adjusted_p_value: float
    pairs: int
    diverged: tuple[int, int]
    unpaired: tuple[int, int]
    detectable_effect: float = math.nan

    def __str__(self) -> str:
        text = (
            f"{self.measure}: ({_spell(self.a)}) - ({_spell(self.b)}) = {number(self.effect, signed=True)}, "
            f"95% interval [{number(self.low)}, {number(self.high)}]; paired {self.test} test on {self.pairs} pairs, "
            f"{p_value(self.p_value)}"
        )
        if self.adjusted_p_value != self.p_value:
            text += f" ({p_value(self.adjusted_p_value)} after Holm's correction)"
        for counts, what in ((self.diverged, "diverged"), (self.unpaired, "left out for want of a partner")):
            if any(counts):
                text += f"; {what}: {counts[0]} of a, {counts[1]} of b"
        return text


@overload
def compare(  # type: ignore[overload-overlap]  # A str is also a Sequence[str].
    frame: pd.DataFrame,
    measure: str,
    a: Selector,
    b: Selector,
    *,
    step: int | None = None,
    test: str | None = None,
    pair_by: str = "fingerprint",
) -> Comparison: ...


@overload
def compare(
    frame: pd.DataFrame,
    measure: str | Sequence[str],
    a: Selector | Sequence[Selector],
    b: Selector,
    *,
    step: int | None = None,
    test: str | None = None,
    pair_by: str = "fingerprint",
) -> list[Comparison]: ...


def compare(
    frame: pd.DataFrame,
    measure: str | Sequence[str],
    a: Selector | Sequence[Selector],
    b: Selector,
    *,
    step: int | None = None,
    test: str | None = None,
    pair_by: str = "fingerprint",
) -> Comparison | list[Comparison]:
    """The paired effect of setting `a` against setting `b` on `measure`, with its interval and its test.

    `frame` comes from `load_results`. `a` and `b` map columns to values, and each must single out one setting, as in
    `{"agent": "qr-dqn", "l2": 0.0}`. Either may also be a line's name as it is printed, such as `"qr-dqn, l2=0"`. A
    list of measures, or of settings for `a`, gives a list of comparisons, measure by measure, with Holm's correction
    over all of them.

    Runs are read at their final checkpoint, or at `step`. Errors get the signed-rank test and all else the t test,
    unless `test` says otherwise. Settings that change the task itself, such as `images_per_class`, share no
    fingerprint: compare those with `pair_by="seed"`.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame is a {type(frame).__name__}, but it must be the table from gengap.load_results.")
    check_choice("pair_by", pair_by, ("fingerprint", "seed"))
    if test is not None:
        check_choice("test", test, TESTS)
    rows = _at_checkpoint(frame, step, pair_by)
    several = isinstance(measure, list | tuple) or isinstance(a, list | tuple)
    reference = _one_setting(rows, b, "b", pair_by)
    subjects = [(each, _one_setting(rows, each, "a", pair_by)) for each in _listed(a)]
    found = [
        _compare(name, (selector, b), (runs, reference), test)
        for name in _listed(measure)
        for selector, runs in subjects
    ]
    adjusted = holm([each.p_value for each in found])
    found = [replace(each, adjusted_p_value=float(p)) for each, p in zip(found, adjusted, strict=True)]
    return found if several else found[0]


def seeds_needed(frame: pd.DataFrame, measure: str, a: Selector, b: Selector, effect: float, **options: Any) -> int:
    """How many seeds in all give `compare` an 80% chance of showing a true difference of `effect`, in either direction.

    `frame` is a pilot, whose paired differences give the spread. `options` are those of `compare`.
    """
    size = abs(check_number("effect", effect, -math.inf))
    pilot = compare(frame, measure, a, b, **options)
    if not isinstance(pilot, Comparison):
        raise InputError("seeds_needed takes one measure, and one setting on each side. Call it once for each.")
    low, high = difference_bounds(bounds_of(frame[measure].dropna()))
    if not 0 < size <= high:
        raise InputError(f"effect is {effect!r}, but it must be a difference other than 0, from {low:g} to {high:g}.")
    if math.isnan(pilot.detectable_effect):
        raise InputError(
            f"The pilot's {pilot.pairs} paired differences in {measure} give no spread for the {pilot.test} test: they "
            "are too few, too much alike, or infinite. Run more seeds; 10 is a fair pilot."
        )
    return pairs_needed(size, pilot.detectable_effect, pilot.pairs, pilot.test)


def default_test(measure: str) -> str:
    """The signed-rank test for errors, which have heavy tails; the t test for all else, such as a user's column."""
    try:
        return "signed-rank" if describe_measure(measure).is_error else "t"
    except InputError:
        return "t"


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _at_checkpoint(frame: pd.DataFrame, step: int | None, pair_by: str) -> pd.DataFrame:
    if missing := [name for name in ("run_id", pair_by, "method_version", "final", "step") if name not in frame]:
        raise InputError(f"The table lacks the columns {', '.join(missing)}. Pass all that gengap.load_results gives.")
    rows = frame[frame["final"].astype(bool) if step is None else frame["step"] == check_count("step", step, 0)]
    if rows.empty:
        where = "a final checkpoint" if step is None else f"step {step}"
        raise InputError(f"No run in the table has {where}. Its steps are: {_values(frame['step'])}. Pass one as step.")
    return rows


def _one_setting(rows: pd.DataFrame, selector: Selector, side: str, pair_by: str) -> pd.DataFrame:
    """The runs that `selector` names, indexed by `pair_by`. Runs of two settings are never taken for one sample."""
    wanted = {"line": selector} if isinstance(selector, str) else selector
    if not isinstance(wanted, Mapping):
        raise InputError(
            f'{side} is {selector!r}, but it must map columns to values, such as {{"agent": "dqn"}}, or name a line.'
        )
    settings = [name for name in rows.columns[: list(rows.columns).index("final")] if name not in _PER_RUN]
    for name, value in sorted(wanted.items(), key=lambda item: item[0] == "line"):  # The rest may settle a name.
        if name not in rows and name != "line":
            raise unknown_name("setting", name, ["block", "line", *settings])
        if not pd.api.types.is_scalar(value):
            raise InputError(f"{side} has {name}={value!r}, but each setting takes one value, as the table spells it.")
        if name == "line":
            matching = rows_named(rows, str(value), settings)
        else:
            matching = rows[rows[name].isna() if value is None else rows[name] == value]
        if matching.empty:
            known = f" It is: {_values(rows[name])}." if name in rows else ""
            raise InputError(f"No run matches {side}: {name} is never {value!r} here.{known}")
        rows = matching
    rows = rows.drop_duplicates("run_id")  # A run that two blocks share is one run.
    _check_one_method(rows)
    if varying := [f"{name} ({_values(rows[name])})" for name in settings if rows[name].nunique(dropna=False) > 1]:
        raise InputError(
            f"{side} ({_spell(selector)}) matches more than one setting. The runs differ in {'; '.join(varying)}. "
            f"Add those to {side}, or name the `block` and `line`."
        )
    if rows[pair_by].duplicated().any():
        raise InputError(
            f"{side} ({_spell(selector)}) has several runs for one {pair_by}, so they cannot be paired. "
            "They may come from different versions of an agent's code: keep one."
        )
    if "seed" in rows and rows["seed"].duplicated().any():
        raise InputError(
            f"{side} ({_spell(selector)}) has runs of different tasks for one seed, which are not one sample. "
            "Two files may share a name, or one was edited between studies: name the `line`, or keep one study."
        )
    return rows.set_index(pair_by, drop=False)


def _check_one_method(rows: pd.DataFrame) -> None:
    if rows["method_version"].nunique(dropna=False) > 1:
        raise InputError(
            f"These runs are of different method versions ({_values(rows['method_version'])}), which are never pooled "
            "or compared. Keep one version, or run the older study again."
        )


def _compare(
    measure: str, selectors: tuple[Selector, Selector], runs: tuple[pd.DataFrame, pd.DataFrame], test: str | None
) -> Comparison:
    first, second = runs
    if not isinstance(measure, str) or measure not in first:
        describe_measure(measure)  # Gives a misspelt name its nearest match.
        raise InputError(f"{measure} is not measured in these runs. Their task or their agent cannot give it.")
    _check_one_method(pd.concat([first[["method_version"]], second[["method_version"]]]))
    if set(first["run_id"]) & set(second["run_id"]):
        raise InputError(f"a ({_spell(selectors[0])}) and b ({_spell(selectors[1])}) are the same runs. Change one.")
    shared = first.index.intersection(second.index).sort_values()
    if shared.empty:
        raise InputError(
            f"a ({_spell(selectors[0])}) and b ({_spell(selectors[1])}) have no {first.index.name} in common. "
            'Run both on the same seeds; if they differ in the task itself, pass pair_by="seed".'
        )
    paired = first.loc[shared], second.loc[shared]
    for selector, rows in zip(selectors, paired, strict=True):
        if rows[measure].isna().any():
            raise InputError(f"{measure} is not measured for {_spell(selector)}. Its task or agent cannot give it.")
    kind = test or default_test(measure)
    values = [rows[measure] for rows in paired]
    found = paired_test(values[0], values[1], kind, bounds=bounds_of(pd.concat(values)))
    diverged = [int(rows["diverged"].sum()) if "diverged" in rows else 0 for rows in paired]
    return Comparison(
        measure=measure,
        a=copy(selectors[0]),
        b=copy(selectors[1]),
        test=kind,
        effect=found.effect.value,
        low=found.effect.low,
        high=found.effect.high,
        p_value=found.p_value,
        adjusted_p_value=found.p_value,
        pairs=len(shared),
        diverged=(diverged[0], diverged[1]),
        unpaired=(len(first) - len(shared), len(second) - len(shared)),
        detectable_effect=detectable_effect(paired_differences(*values), kind),
    )


def _spell(selector: Selector) -> str:
    if isinstance(selector, str):
        return selector
    return ", ".join(f"{name}={value}" for name, value in selector.items()) or "every run"


def _values(column: pd.Series) -> str:
    values = column.drop_duplicates().tolist()
    return ", ".join(map(repr, values[:_SHOWN_VALUES])) + (", ..." if len(values) > _SHOWN_VALUES else "")
