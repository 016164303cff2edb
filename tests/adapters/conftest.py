import pytest


@pytest.fixture
def make():
    libraries = [pytest.importorskip(name) for name in ("stable_baselines3", "sb3_contrib")]

    def make(name, env, policy="MlpPolicy", **options):
        algorithm = next(getattr(library, name) for library in libraries if hasattr(library, name))
        small = {"buffer_size": 500, "learning_starts": 10} if "DQN" in name else {"n_steps": 32, "batch_size": 32}
        return algorithm(policy, env, seed=0, device="cpu", **small | options)

    return make
