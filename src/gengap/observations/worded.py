"""Tiles as prompts for a language model. A *wording* gives each kind of tile a symbol, and splits share no symbol."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.levels import Levels
from gengap.observations.formats import ObservationFormat
from gengap.observations.model import SPLITS, ObservationModel, Tables
from gengap.streams import permutation, stream

TEXT_SHIFTS = ("coordinates", "action-names")
_HELD_OUT_WORDINGS, _MOST_WORDINGS = 20, 100
_SPARE_SYMBOLS = "ABCEFGJLMNQRSTUVWYZabcefgijmnqrstuvwyz23456789$&@~"  # None is like a usual symbol.
_OTHER_ACTION_WORDS = ("alpha", "bravo", "charlie", "delta")
_NOT_NUMBERS = 'This needs observations that are numbers, but view="text" gives prompts. Use another view.'


def how_to_answer(words: list[str]) -> str:
    """The last line of a prompt."""
    return f'Choose your next action from: {", ".join(words)}. End your reply with "Answer:" and that one word.'


@dataclass(eq=False)
class WordedTiles(ObservationModel):
    """A prompt gives the rules, the legend, the grid and how to answer.

    A level keeps to one of its split's wordings, which its seed picks. So each state has one prompt in each split, and
    a greedy model's grades are exact. A row is `frame * wordings + wording`.
    """

    tiles: NDArray[np.uint8]  # [N, H, W]: the distinct frames, as places in `tile_names`.
    frame_of: NDArray[np.integer]  # [S]
    seed_of: NDArray[np.integer]  # [S]: the seed of each state's level.
    rules: str
    tile_names: list[str]
    usual_symbols: list[str]  # The first training wording.
    training_wordings: int
    has_observation_gap: bool = True
    lists_coordinates: bool = False
    renames_actions: bool = False

    joins_frames = False

    @classmethod
    def of(cls, levels: Levels, training_wordings: int) -> Self:
        """With no training levels nothing is held out, so every split has the training wordings."""
        assert levels.legend is not None
        kinds = sorted(levels.legend.tiles)
        names, symbols = zip(*(levels.legend.tiles[kind] for kind in kinds), strict=True)
        return cls(
            np.searchsorted(kinds, np.arange(256)).astype(np.uint8)[levels.frames],
            levels.frame_of,
            levels.seeds[levels.level_of],
            levels.legend.rules,
            list(names),
            list(symbols),
            check_count("images_per_class", training_wordings, 1, _MOST_WORDINGS),
            has_observation_gap=levels.has_own("train"),
        )

    def for_levels(self, levels: Levels) -> Self:
        if levels.legend is None:
            raise InputError('The task shows prompts, so its test sets must too. Use a family with view="text".')
        model = replace(self.of(levels, self.training_wordings), has_observation_gap=self.has_observation_gap)
        return model.for_task(levels.mdp, levels.states("train"), self.seed)

    @property
    def name(self) -> str:
        return "text"

    @property
    def action_words(self) -> tuple[str, ...]:
        """What the prompts call the actions."""
        names = self._mdp.action_names
        return _OTHER_ACTION_WORDS[: len(names)] if self.renames_actions else names

    def wordings(self, split: str) -> list[list[str]]:
        """Each of the split's wordings, as a symbol for each of `tile_names`."""
        return self._once("wordings", split if self.has_observation_gap else "train", self._draw_wordings)  # type: ignore[no-any-return]

    def _draw_wordings(self, split: str) -> list[list[str]]:
        spare = np.array(list(_SPARE_SYMBOLS))[permutation(stream(self.seed, "symbols"), len(_SPARE_SYMBOLS))]
        own = spare[SPLITS.index(split) :: len(SPLITS)]
        count = self.training_wordings - 1 if split == "train" else _HELD_OUT_WORDINGS
        orders = permutation(stream(self.seed, f"wordings/{split}"), (count, len(own)))
        return [self.usual_symbols] * (split == "train") + own[orders[:, : len(self.tile_names)]].tolist()  # type: ignore[no-any-return]

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        count = len(self.wordings(split))
        return (self.frame_of * count + self.seed_of % count)[:, None], np.array(1)

    def _make_tables(self, split: str) -> Tables:
        return dict(zip(("first", "sizes"), self._ranges(split), strict=True))

    def frames(self, split: str) -> NDArray[Any]:
        raise InputError(_NOT_NUMBERS)

    def _unshifted_images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        raise InputError(_NOT_NUMBERS)

    @property
    def is_pixels(self) -> bool:
        return False

    @property
    def numeric_view(self) -> ObservationModel:
        raise InputError(_NOT_NUMBERS)

    def grid(self, row: int, split: str) -> str:
        """The grid of a row. Spaces keep a tokenizer from joining its cells."""
        tiles, symbols = self._tiles_and_symbols(row, split)
        return "\n".join(" ".join([symbols[tile] for tile in line]) for line in tiles.tolist())

    def prompt(self, row: int, split: str) -> str:
        """The whole prompt of a row."""
        tiles, symbols = self._tiles_and_symbols(row, split)
        if self.lists_coordinates:
            scene = self._coordinates(tiles)
        else:
            legend = ", ".join(f"{symbol} = {name}" for symbol, name in zip(symbols, self.tile_names, strict=True))
            scene = f"Legend: {legend}\n\n{self.grid(row, split)}"
        meanings = zip(self.action_words, self._mdp.action_names, strict=True)
        renaming = "".join(f"To go {name}, say {word}. " for word, name in meanings if word != name)
        return f"{self.rules}\n\n{scene}\n\n{renaming}{how_to_answer(list(self.action_words))}"

    def _tiles_and_symbols(self, row: int, split: str) -> tuple[NDArray[np.uint8], list[str]]:
        wordings = self.wordings(split)
        frame, wording = divmod(row, len(wordings))
        return self.tiles[frame], wordings[wording]

    def _coordinates(self, tiles: NDArray[np.uint8]) -> str:
        lines = [
            f"The grid has {tiles.shape[0]} rows and {tiles.shape[1]} columns. A cell is (row, column), and (0, 0) is "
            f"at the top left. Cells that are not listed are {self.tile_names[0]}."
        ]
        for tile, name in enumerate(self.tile_names):
            if tile and (cells := np.argwhere(tiles == tile).tolist()):
                lines.append(f"{name}: {', '.join(f'({row}, {column})' for row, column in cells)}")
        return "\n".join(lines)


def by_text(model: ObservationModel, name: str) -> ObservationModel:
    """The model under one of `TEXT_SHIFTS`."""
    if not isinstance(model, WordedTiles):
        raise InputError(f'The shift {name!r} rewrites a built-in prompt, but the task has none. Use view="text".')
    return model.with_shift(**{"lists_coordinates" if name == "coordinates" else "renames_actions": True})


class PromptFormat(ObservationFormat):
    """Each observation is a string, and a batch is a list. A terminal state shows the empty string."""

    is_raw, is_text = True, True
    name, dtype, shape, size = "raw", np.dtype(object), (), 1

    def __init__(self, model: WordedTiles) -> None:
        self._model = model

    def of(self, model: ObservationModel) -> "PromptFormat":
        assert isinstance(model, WordedTiles)
        return PromptFormat(model)

    @cached_property
    def space(self) -> spaces.Text:
        most = len(self._model.rules) + 1_000 + len("(99, 99), ") * self._model.tiles[0].size
        return spaces.Text(most, min_length=0, charset="\n" + "".join(map(chr, range(32, 127))))

    def observe(self, rows: NDArray[np.integer], split: str) -> list[str]:
        return ["" if row < 0 else self._model.prompt(row, split) for row in rows[:, 0].tolist()]

    def frames(self, split: str) -> None:
        return None

    def tables(self, split: str) -> Tables:
        raise InputError(_NOT_NUMBERS)

    def render(self, tables: Tables, rows: Any, xp: Any = np, *, all_live: bool = False) -> Any:
        raise InputError(_NOT_NUMBERS)

    def encode(self, observations: Any) -> NDArray[np.float32]:
        raise InputError(_NOT_NUMBERS)
