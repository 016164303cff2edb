"""The environments' names in Gymnasium's registry. Registering them imports nothing but Gymnasium."""

import gymnasium

ENTRY_POINT = "gengap.tasks:TaskEnv"
VECTOR_ENTRY_POINT = "gengap.tasks:TaskVectorEnv"
ANY_TASK_ID = "gengap/Task-v0"

_ARGUMENTS: dict[str, dict[str, str]] = {
    "gengap/Corridor-v0": {"task": "corridor"},
    "gengap/FourRooms-v0": {"task": "four-rooms"},
    "gengap/Mazes-v0": {"task": "mazes"},
    ANY_TASK_ID: {},
}


def register() -> None:
    """Make the environments known to `gymnasium.make` and `gymnasium.make_vec`. Calling it again does nothing."""
    for env_id, arguments in _ARGUMENTS.items():
        if env_id not in gymnasium.registry:
            gymnasium.register(
                env_id,
                entry_point=ENTRY_POINT,
                vector_entry_point=VECTOR_ENTRY_POINT,
                kwargs=dict(arguments),
            )
