"""`check`: try a user's agent, loss, network, transform or optimizer on a task that any sound method solves."""

import traceback
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax

from gengap.errors import InputError
from gengap.mdps import TabularMDP
from gengap.references import resolve
from gengap.tasks import Task, make_task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Loss
from gengap.training.api import train
from gengap.training.networks import Network
from gengap.training.runs.run import Run
from gengap.training.settings import TrainSettings

_KINDS = {
    "agent": Agent,
    "loss": Loss,
    "network": Network,
    "optimizer": optax.GradientTransformation | optax.MultiSteps,
}
_SHORT: dict[str, Any] = {"gradient_steps": 1000, "online_episodes": 500, "env_steps": 16_384}
_SHORT |= {"target_update_steps": 25, "batch_size": 32, "epsilon": 0.5, "checkpoints": 2}
_SHORT |= {"random_episodes": 300}  # Enough to take every action on every image, which a method like IQL needs.
_CLOSE = 0.25  # To q*, whose best and second-best actions lie 1 or more apart.
_NOT_TRACEABLE = (
    "It is compiled, so its arrays have no values yet. Use jax.numpy in place of NumPy, float() and int(), and "
    "jnp.where in place of `if` and of boolean indexing."
)


def check(piece: Any = None, /, **settings: Any) -> str:
    """Train briefly with your own code, on a task of three states, and say how it went.

    Args:
        piece: An `Agent`, a `Loss`, a `Network` or an optimizer.
        **settings: Those of `gengap.train`. Give a plain function by its keyword: `loss=...` or `transform=...`.

    Raises:
        InputError: With what is wrong, if the code cannot be compiled, diverges, learns nothing or a wrong policy,
            does not repeat under one seed, or answers differently for an observation in other company.
    """
    if piece is not None:
        settings = {_kind_of(piece): piece} | settings
    task = _tiny_task()
    idle = TrainSettings(**settings).idle(task)
    defaults = {name: value for name, value in _SHORT.items() if name not in idle}
    checkpoints: list[Run] = []
    try:
        run = train(task, **defaults | settings, callback=checkpoints.append)
    except InputError:
        raise
    except Exception as error:
        raise InputError(_explained(error)) from error

    if run.evaluation is None:
        raise InputError(
            "Training diverged: a weight or a value is not finite, or far beyond any return. Look for a loss with the "
            "wrong sign, the log or square root of 0, a target that lacks the discount, or too high a learning rate."
        )
    observations = np.concatenate([task.observations(state, "train") for state in range(3)])
    values = run.q(observations)
    if not np.allclose(values[:1], run.q(observations[:1]), atol=1e-4):
        raise InputError(
            "An observation's values depend on the others in its batch, so its grades would be arbitrary. "
            "Look for a mean, a maximum or a softmax over axis 0, or over no named axis."
        )
    # Of the likeliest action: a sound policy may still sample others.
    picks = (run.q.choose_by or run.q)(observations).argmax(axis=1).reshape(3, -1)
    accuracy = np.take_along_axis(task.truth.optimal[:3], picks, axis=1).mean()
    if accuracy < 1 and np.array_equal(values, checkpoints[0].q(observations)):
        raise InputError(
            "Nothing is learned: the values never change. The gradient is 0 if the loss does not use the outputs that "
            "it is given, or uses them only through argmax or stop_gradient. An update must return the new state."
        )
    if accuracy < 1:
        raise InputError(
            f"It learns, but picks an optimal action on only {accuracy:.0%} of its training images, where DQN does on "
            "all. Look for shapes that broadcast ([B] against [B, 1]), a target without the next state's value, or a "
            "transform that destroys the image. If the method is just slow, give it more steps."
        )
    if not np.allclose(values, train(task, **defaults | settings).q(observations), atol=1e-3):
        raise InputError(
            "Two runs with one seed differ. NumPy's and Python's random numbers are drawn only once, while compiling. "
            "Draw from the key that you are given, with jax.random."
        )
    return f"No fault found: it learns the optimal action in every state.{_about_values(run, values)}"


def _kind_of(piece: Any) -> str:
    part = resolve(piece) if isinstance(piece, str) else piece
    for name, kind in _KINDS.items():
        if issubclass(part if isinstance(part, type) else type(part), kind):
            return name
    raise InputError(
        f"{piece!r} is not an Agent, a Loss, a network (with init and apply) or an Optax optimizer. "
        "If it is a plain function, say which: check(loss=...) or check(transform=...)."
    )


def _tiny_task() -> Task:
    """Each state has another best action, and state 0's pays only later. Its images have MNIST's shape."""
    successors = [[1, 3, 3], [3, 2, 3], [3, 3, 3], [3, 3, 3]]
    rewards = [[-1, -0.5, -1], [1, 2, 0], [0, 1, 2], [0, 0, 0]]
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    images = rng.integers(0, 40, (90, 28, 28), np.uint8)
    images += np.uint8(200) * (np.arange(28)[:, None] // 9 == labels[:, None, None])
    mdp = TabularMDP(successors, rewards, [1 / 3, 1 / 3, 1 / 3, 0], [3], discount=0.75)
    return make_task(mdp, (images, labels), images_per_class=2, labels=[[0], [1], [2], [0]])


def _about_values(run: Run, values: np.ndarray) -> str:
    if not run.q.has_values:
        return ""
    error = np.abs(values - np.repeat(run.task.truth.q_star[:3], len(values) // 3, axis=0)).max()
    if error <= _CLOSE:
        return f" Its values are within {error:.2f} of q*."
    return (
        f" Its values are up to {error:.2f} from q*, which runs from -1 to 3.5. Unless the method bends them, "
        "check the target and its discounts; if they only rank the actions, set has_values = False."
    )


def _explained(error: Exception) -> str:
    """The error's first line, with the last line of the user's own code that led to it."""
    ours = (str(Path(__file__).parents[1]), str(Path(jax.__file__).parents[1]), str(Path(traceback.__file__).parent))
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(ours)]
    place = f" in {frames[-1].name}, line {frames[-1].lineno} ({frames[-1].line})" if frames else ""
    if isinstance(error, jax.errors.JAXTypeError | jax.errors.NonConcreteBooleanIndexError):
        return f"Your code needs an array's value{place}. {_NOT_TRACEABLE}"
    first_line = str(error).partition("\n")[0]
    return f"Your code fails{place}: {type(error).__name__}: {first_line}"
