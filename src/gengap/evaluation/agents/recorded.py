"""Grading episodes that were played elsewhere, by following them step by step in the task's model."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gengap.errors import InputError
from gengap.evaluation.agents.playing import looks_vary
from gengap.evaluation.agents.records import RecordedEpisode, read_records
from gengap.evaluation.checks.provenance import check_fingerprint
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import PlayedEpisodes, has_random_outcomes, joined
from gengap.evaluation.returns.sampled import Sample, SampledPerformance, as_played, original_states
from gengap.tasks import Task
from gengap.text import counted

_REWARD_TOLERANCE = 1e-4  # Environments often pay in float32.
_SAME_ENVIRONMENT = (
    "Record the environment that the task was made from, on the level's own seed, and put any wrapper that changes "
    "actions or rewards around task.watch(env)."
)


class _Followed(NamedTuple):
    """One recorded episode, placed in the model."""

    record: RecordedEpisode
    steps: PlayedEpisodes
    is_whole: bool


def replay(task: Task, recorded: Any) -> tuple[SampledPerformance, list[str]]:
    """The performance in the `recorded` episodes, and notes on what they leave out."""
    follower, by_trial = _Follower(task), defaultdict(list)
    for record in read_records(recorded):
        check_fingerprint(task, record.fingerprint, f"The episode at {record.place}")
        trial, followed = follower.follow(record)
        by_trial[trial].append(followed)
    samples, notes = {}, []
    for trial, episodes in by_trial.items():
        where = f"in {trial.levels} levels" + f" with {trial.column} images" * task.has_observation_gap
        whole = [each.steps for each in episodes if each.is_whole]
        if len(whole) < len(episodes):
            notes.append(_unfinished(task, episodes, where))
        if whole:
            samples[trial] = _sample(task, trial, joined(whole))
            notes += _coverage(task, trial, samples[trial], where)
    if not samples:
        raise InputError(
            " ".join(["recorded holds no whole episode.", *notes, "Play each until it ends or is truncated."])
        )
    if as_played(task, Trial()) not in samples:
        notes.append("No episode of the train split was recorded, so there are no gaps and no diagnosis.")
    return SampledPerformance(task, samples), notes


class _Follower:
    """Finds the states of recorded episodes, and refuses a step that the model does not allow."""

    def __init__(self, task: Task) -> None:
        self._task, self._originals = task, original_states(task)
        self._levels: dict[int, list[int]] = defaultdict(list)  # The places in `task.levels` of each seed.
        for level, seed in enumerate(task.levels.seeds.tolist()):
            self._levels[seed].append(level)

    def follow(self, record: RecordedEpisode) -> tuple[Trial, _Followed]:
        task, levels, count = self._task, self._task.levels, len(record.actions)
        level = self._level(record)
        if record.split is None and task.has_observation_gap and len(levels.seeds) == 1:
            raise InputError(f'The episode at {record.place} must say which images it showed, as in "split": "test".')
        for name, given, extra in (("states", record.states, 1), ("rewards", record.rewards, 0)):
            if given is not None and not count <= len(given) <= count + extra:
                raise InputError(f"The episode at {record.place} has {count} actions, but {len(given)} {name}.")

        first, horizon = int(levels.offsets[level]), int(levels.horizons[level])
        starts = first + np.flatnonzero(levels.level_start[first : levels.offsets[level + 1]])
        states, rewards = [self._state_at(record, 0, starts.tolist())], []
        for time in range(count):
            if time == horizon or task.mdp.terminal[states[-1]]:
                raise InputError(
                    f"The episode at {record.place} has {count} steps, but in the task it is over after {time}. "
                    f"{'Give make_task the same horizon.' if time == horizon else _SAME_ENVIRONMENT}"
                )
            state, reward = self._step(record, time, states[-1])
            states.append(state)
            rewards.append(reward)
        has_ended = bool(task.mdp.terminal[states[-1]])
        if record.terminated not in (None, has_ended):
            raise InputError(
                f"The episode at {record.place} {'ends' if record.terminated else 'goes on'} after {count} steps, but "
                f"in the task it does not. {_SAME_ENVIRONMENT}"
            )
        visited, actions = np.array(states[:-1], np.int32), np.array(record.actions, np.int32)
        steps = PlayedEpisodes(np.array([count]), np.array(states[-1:]), visited, actions, np.array(rewards))
        split = str(levels.splits[level])
        trial = as_played(task, Trial(record.split or split, split))
        return trial, _Followed(record, steps, has_ended or count == horizon)

    def _level(self, record: RecordedEpisode) -> int:
        """The first place of the record's level. Validation and test may share a seed; then its split decides."""
        levels = self._task.levels
        if record.level is None and len(levels.seeds) == 1:
            return 0
        if record.level not in self._levels:
            found = (
                'no "level"' if record.level is None else f"the level {record.level}, but this task has no such level"
            )
            raise InputError(
                f'The episode at {record.place} has {found}. Give the seed of one, from task.level_seeds("train") '
                'or task.level_seeds("test").'
            )
        return min(self._levels[record.level], key=lambda level: levels.splits[level] != (record.split or "test"))

    def _step(self, record: RecordedEpisode, time: int, state: int) -> tuple[int, float]:
        """The state that follows the record's action at `time`, and the reward."""
        sampler, action, n_actions = self._task.sampler, record.actions[time], self._task.mdp.n_actions
        if not 0 <= action < n_actions:
            raise InputError(
                f"The episode at {record.place} has the action {action}, but actions run from 0 to {n_actions - 1}."
            )
        pair, successors = state * n_actions + action, sampler.successors
        possible = successors.outcomes[successors.bounds[pair] : successors.bounds[pair + 1]].tolist()
        following, expected = self._state_at(record, time + 1, possible), sampler.step_one(state, action, time, 0.0)[1]
        reward = expected if record.rewards is None else record.rewards[time]
        # Where a step has several outcomes, the model knows only their mean reward.
        is_known = len(possible) == 1 and not _pays_at_random(self._task, state, action)
        if is_known and not math.isclose(reward, expected, rel_tol=_REWARD_TOLERANCE, abs_tol=1e-6):
            raise InputError(
                f"Step {time} of the episode at {record.place} paid {reward:g}, but in the task it pays {expected:g}. "
                f"{_SAME_ENVIRONMENT}"
            )
        return following, reward

    def _state_at(self, record: RecordedEpisode, time: int, possible: list[int]) -> int:
        """Which of the `possible` states the episode was in after `time` steps."""
        if record.states is None or time == len(record.states):
            if len(possible) > 1:
                raise InputError(
                    f"After {time} steps, the episode at {record.place} may be in any of {len(possible)} states. Add "
                    '"states": the info["state"] of task.make_env() at the reset and after every step.'
                )
            return possible[0]
        state = record.states[time]
        if not 0 <= state < len(self._originals) or self._originals[state] not in possible:
            raise InputError(
                f"The episode at {record.place} is in state {state} after {time} steps, but that is impossible in the "
                f"task, where it would be in one of {possible[:5]}. {_SAME_ENVIRONMENT}"
            )
        return int(self._originals[state])


def _pays_at_random(task: Task, states: Any, actions: Any) -> bool:
    """Whether any of these steps does."""
    return task.levels.random_rewards is not None and bool(task.levels.random_rewards[states, actions].any())


def _sample(task: Task, trial: Trial, episodes: PlayedEpisodes) -> Sample:
    """The episodes are the whole truth if chance had no part in them, and the agent repeats itself from every start."""
    if not (vary := looks_vary(task, trial.column, episodes)):
        draws = np.zeros((len(episodes.states), task.observation_model.row_size))
        episodes = replace(episodes, rows=task.draw_rows(episodes.states, trial.column, draws))
    is_slippery = bool(has_random_outcomes(task, episodes.states, episodes.actions).any())
    is_gamble = _pays_at_random(task, episodes.states, episodes.actions)
    episodes = replace(episodes, by_chance=vary or is_slippery or is_gamble)
    counts = np.bincount(episodes.starts, minlength=task.mdp.n_states)
    is_twice_from_each = bool((counts[original_states(task)[task.start(trial.levels) > 0]] >= 2).all())
    return Sample.of(task, trial.levels, episodes, is_twice_from_each and episodes.repeat_themselves())


def _coverage(task: Task, trial: Trial, sample: Sample, where: str) -> list[str]:
    levels = task.levels
    played = len(set(levels.seeds[levels.level_of[sample.episodes.starts]].tolist()))
    total = len(set(levels.seeds[levels.splits == trial.levels].tolist()))
    if played == total:
        return []
    return [
        f"The episodes {where} cover {played:,} of the {total:,} levels. They are taken as a random sample of those, "
        "so play every level if they were picked by their outcome."
    ]


def _unfinished(task: Task, episodes: list[_Followed], where: str) -> str:
    """A note on episodes that stop early. If a time limit cut them, the rest would flatter the agent, so it refuses."""
    stopped = [each for each in episodes if not each.is_whole]
    longest = max(len(each.record.actions) for each in episodes)
    at_limit = [each for each in stopped if len(each.record.actions) == longest and not each.record.running]
    if longest and len(at_limit) > 1:
        raise InputError(
            f"{len(at_limit):,} episodes {where} are unfinished after {longest} steps, as under a time limit, but the "
            f"task allows up to {task.horizon}. Remove that limit, or use make_task(..., horizon={longest})."
        )
    note = f"Unfinished and left out: {len(stopped):,} of the {counted(len(episodes), 'episode')} {where}."
    if task.goal is None:
        return note
    wins = sum(bool(task.goal[each.steps.ends[0]]) for each in episodes)
    return f"{note} If they would all have failed, {wins / len(episodes):.1%} of the episodes succeed."
