"""`make_task`: from a user's arguments to a checked task."""

import json
import os
from dataclasses import replace
from typing import Any

import numpy as np

from gengap.datasets.catalogue import EMBEDDED
from gengap.errors import InputError, check_count, check_number
from gengap.levels import Levels
from gengap.mdps import HoldOut, Truth, draw_hold_out, hold_out, solve
from gengap.mdps.arrays import frozen
from gengap.observations import (
    with_cue,
    with_distractors,
)
from gengap.streams import MAX_SEED, stream
from gengap.tasks.observing import choose_channels, choose_format, choose_model
from gengap.tasks.sources import TaskSource, load_source
from gengap.tasks.task import Task

_CORRUPTED_BUDGET = {"gradient_steps": 20_000, "online_episodes": 500}


def make_task(
    task: Any,
    dataset: Any = None,
    images_per_class: int | None = None,
    corruption: float = 0.0,
    seed: int = 0,
    held_out_states: Any = None,
    held_out_actions: Any = None,
    labels: Any = None,
    allow_unsound: bool = False,
    observation_format: str = "flat",
    observation_dtype: str = "float32",
    *,
    observations: Any = None,
    levels: Any = None,
    test_levels: Any = None,
    validation_levels: Any = None,
    view: str | None = None,
    cue: float | None = None,
    distractors: int = 0,
    channels: str | None = None,
    horizon: int | None = None,
    goal: Any = None,
    state: Any = None,
    action_words: Any = None,
    discount: float | None = None,
) -> Task:
    """Put an MDP, or a family of levels, behind observations.

    Args:
        task: a built-in name ("corridor", "corridor-actions", "four-rooms", "four-rooms-all"), a `TabularMDP`, the
            path of an .npz or a drawn map, or a description such as "gymnasium:FrozenLake-v1". Or a family of levels:
            "mazes", "mazes-all", "key-door", "t-maze", "sokoban", "frozen-lake" or "minigrid:ID"; a Gymnasium
            environment, its id, or a function that makes one; a `Simulator`; or a function from a seed to a `Level`.
        dataset: whatever `load_dataset` takes. None is "mnist-small" for one MDP, and a family's own observations.
            Given a dataset, a family's tiles are painted with it.
        images_per_class: the size of each class in the train split: by default 10, and 1 in "mazes-all". Validation
            gets the rest of the training part. For text it is the number of training wordings, by default 1.
        corruption: the share of each split's images whose labels are shuffled.
        seed: fixes the levels, the training images, the corruption, a hold-out given as a share, and the default log.
        held_out_states: a list of states, or a share of them. None keeps the task's own, and [] holds out none.
        held_out_actions: a list of (state, action) pairs, or a share of the seen pairs. None and [] are as above.
        labels: the classes of image that each state shows. "digits" writes the state's number in the base of the
            number of classes, "coordinates" writes its row and column so, and an [S, K] array lists them. None keeps
            the task's own. No two states may have the same labels.
        allow_unsound: accept a hold-out under which even a perfect learner would not find q*.
        observation_format: "flat", or "image" for [channels, height, width] with the images stacked as channels.
        observation_dtype: "float32", with a dataset's pixels in [0, 1], or "uint8". Arrays of your own keep their
            values in either. An environment's own observations take neither a format nor a dtype.
        observations: in place of a dataset, what each state shows, [S, ...]; or an `ObservationModel`.
        levels: the training levels: a count of new levels, or a list of the family's seeds. The default is 100. A
            family with too few levels for the default counts is shared out in their proportions. 0 is for an agent
            that was not trained here: it gets scores in the test levels, and no gaps.
        test_levels: the test levels, as a count or a list. The default is 200, and 0 means none.
        validation_levels: the validation levels, as a count or a list. The default is 50, and 0 means none.
        view: "centred", "map" or "text" for the built-in grids, and "partial" or "full" for MiniGrid. None is the
            family's own.
        cue: tint each observation with one action's colour, which is an optimal action's with this chance.
        distractors: how many further images, which say nothing about the state, follow a state's own.
        channels: for images of your own with three axes, "last" if they are [height, width, channels] and "first"
            if [channels, height, width]. Built-in shifts, augmentations and convolutions need to know.
        horizon: the step at which an episode is cut, and so how many rewards a return adds up. The default is the
            task's own time limit. If it has none, it is 100, or more where the optimal policy needs over half of that.
        goal: what counts as success. For an environment or a simulator it is a function of the last reward and `info`,
            and by default an ending with a positive reward. For one MDP it lists terminal states, and is by default a
            map's goals. Failing those, any ending is a success if all pay the same. Otherwise none is reported.
        state: for an environment whose observation hides part of its state, a function of the environment that gives
            all of the state. MiniGrid needs none.
        action_words: for levels whose observations are text, what a reply calls each action, in order. An environment
            whose action space is not `Discrete` is stepped with the words themselves.
        discount: for an environment or a simulator, the discount of the values that choices are graded against. The
            default is 0.99, or the simulator's own. Returns are never discounted.
    """
    corruption = check_number("corruption", corruption, 0.0, 1.0) + 0.0  # Adding zero turns -0.0 into 0.0.
    seed = check_count("seed", seed, 0, MAX_SEED)
    if not isinstance(allow_unsound, bool | np.bool_):
        raise InputError(f"allow_unsound is {allow_unsound!r}, but it must be true or false.")
    choice = {"levels": levels, "test_levels": test_levels, "validation_levels": validation_levels, "view": view}
    choice |= {"state": state, "action_words": action_words, "discount": discount}
    choice = {name: value for name, value in choice.items() if value is not None}
    source = load_source(task, choice, seed, horizon, goal)
    images_per_class = check_count(
        "images_per_class", source.images_per_class if images_per_class is None else images_per_class
    )
    union = source.levels
    mdp, truth = union.mdp, solve(union.mdp)
    model = choose_model(source, observations, dataset, labels, images_per_class, corruption)
    model = with_cue(with_distractors(model, distractors), cue)
    holdout = _hold_out(source, truth, held_out_states, held_out_actions, seed, bool(allow_unsound))
    graded = (holdout.seen_states | holdout.held_out_states) & ~mdp.terminal
    graded |= union.states("validation") | union.states("test")
    model = model.for_task(mdp, graded, seed, choose_channels(model, source.levels, channels))
    format = choose_format(model, source.levels, observation_format, observation_dtype)
    defaults = dict(source.training_defaults)
    if model.corruption:  # The paper's Table 1 trains for longer on shuffled labels.
        defaults |= {name: max(defaults[name], least) for name, least in _CORRUPTED_BUDGET.items()}
    arguments = _plain(
        task=task,
        dataset=EMBEDDED if dataset is None and not union.is_family else dataset,
        images_per_class=images_per_class,
        corruption=corruption,
        seed=seed,
        held_out_states=held_out_states,
        held_out_actions=held_out_actions,
        labels=labels,
        allow_unsound=bool(allow_unsound),
        observation_format=observation_format,
        observation_dtype=observation_dtype,
        **choice,
        **({} if cue is None else {"cue": float(cue)}),
        **({"distractors": int(distractors)} if distractors else {}),
        **({} if channels is None else {"channels": channels}),
        **({} if horizon is None else {"horizon": source.levels.horizon}),
        **({} if goal is None else {"goal": goal}),
    )
    plain = arguments if observations is None else None
    return Task(union.name, mdp, truth, holdout, model, format, seed, defaults, plain, source.levels)


def _hold_out(source: TaskSource, truth: Truth, states: Any, actions: Any, seed: int, allow_unsound: bool) -> HoldOut:
    mdp, union = source.levels.mdp, source.levels
    states, actions = draw_hold_out(
        mdp,
        truth,
        source.held_out_states if states is None else states,
        source.held_out_actions if actions is None else actions,
        stream(seed, "hold-out"),
        union.level_of,
    )
    holdout = hold_out(mdp, truth, states, actions, allow_unsound=allow_unsound)
    return _within_levels(union, holdout)


def _within_levels(union: Levels, holdout: HoldOut) -> HoldOut:
    """`holdout`, if it keeps to the training levels, with each of them as likely to be played as before."""
    training = union.splits == "train"
    if not training.any():
        if holdout.held_out_states.any() or holdout.held_out_actions.any():
            raise InputError("With levels=0 there is no training to hold anything out of. Leave out the hold-out.")
        seen = {name: frozen(np.zeros_like(getattr(holdout, name))) for name in ("seen_states", "seen_actions")}
        return replace(holdout, **seen)
    named = holdout.held_out_states | holdout.held_out_actions.any(axis=1)
    if (outside := np.flatnonzero(named & ~training[union.level_of])).size:
        raise InputError(
            f"The hold-out names state {outside[0]}, of a {union.splits[union.level_of[outside[0]]]} level, which is "
            f"unseen already. Name states of the training levels, 0 to {union.offsets[training.sum()] - 1}."
        )
    shares = np.bincount(union.level_of, holdout.start)
    if (closed := union.seeds[training & (shares == 0)]).size:
        raise InputError(f"Every start of the level of seed {closed[0]} is held out, so it is never played. Keep one.")
    start = holdout.start / np.where(training, shares * training.sum(), 1)[union.level_of]
    return replace(holdout, start=frozen(start))


def _plain(**arguments: Any) -> dict[str, Any] | None:
    """A copy of `arguments` as JSON data, or None if one of them is an object or an array."""
    if isinstance(arguments["dataset"], tuple | list):
        return None
    try:
        return json.loads(json.dumps(arguments, default=os.fspath))
    except TypeError:
        return None
