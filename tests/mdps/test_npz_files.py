import io
import random
import zipfile

import numpy as np
import pytest

from gengap import InputError
from gengap.mdps import TabularMDP, load_problem, solve
from gengap.mdps.sources import npz_files

LEAST = {"transitions": [[1, 0], [1, 1]], "rewards": [[1, 0], [0, 0]]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "mine.npz"


def test_a_version_1_file_means_what_the_manual_says(samples):
    problem = load_problem(samples / "mdp-v1.npz")
    # From 0: to 1 (which pays 8) a quarter of the time, else to 2 (which pays 4), at discount 0.5.
    np.testing.assert_allclose(solve(problem.mdp).v_star, [0.5 * (0.25 * 8 + 0.75 * 4), 8, 4, 0])
    assert problem.mdp.action_names == ("on", "back")
    assert problem.labels[:3].tolist() == [[0, 1], [1, 0], [2, 2]]
    assert (problem.name, problem.held_out_states, problem.held_out_actions) == ("mdp-v1.npz", (), ((1, 1),))


def test_dense_and_sparse_files_give_the_mdp_that_was_saved(path):
    mdp = load_problem("random:states=6,actions=3,branching=2,discount=0.9").mdp
    rest = {"rewards": mdp.rewards, "start": mdp.start, "terminal": mdp.terminal, "discount": mdp.discount}
    following, probabilities = mdp.successors()
    for form in [
        {"Transitions": mdp.transitions.toarray().reshape(7, 3, 7)},
        {"transitions": following, "probabilities": probabilities},
    ]:
        np.savez(path, **form, **rest)
        assert load_problem(str(path)).mdp.fingerprint == mdp.fingerprint


def test_a_file_has_the_defaults_of_the_constructor(path):
    np.savez(path, **LEAST)
    assert load_problem(path).mdp.fingerprint == TabularMDP(**LEAST).fingerprint


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"transitions": [[0]]}, "no array 'rewards'"),
        ({**LEAST, "terminals": [1]}, "Did you mean 'terminal'"),
        ({**LEAST, "start": None}, "never loads a pickle"),
        ({**LEAST, "discount": [0.9, 0.8]}, "one number"),
        ({**LEAST, "version": 2}, "Upgrade"),
        ({**LEAST, "probabilities": [[1, 1], [1, 1]]}, r"\[S, A, B\]"),
        ({**LEAST, "transitions": np.full((2, 2, 1), 2), "probabilities": np.ones((2, 2, 1))}, "next state 2"),
        ({**LEAST, "held_out_states": [9]}, "names state 9"),
    ],
)
def test_wrong_arrays_are_refused(path, arrays, message):
    np.savez(path, **arrays)
    with pytest.raises(InputError, match=f"mine.npz.*{message}"):
        load_problem(path)


def test_a_header_that_claims_more_than_the_file_holds_is_refused(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 4, 10**6)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("transitions.npy", header.getvalue())
    with pytest.raises(InputError, match="holds less than that"):
        load_problem(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(npz_files, "MAX_NPZ_BYTES", 10_000)
    np.savez_compressed(path, transitions=np.zeros((100, 2, 100)))
    with pytest.raises(InputError, match="unpacks to 160,128 bytes"):
        load_problem(path)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", b"PK\x03\x04 cut off"])
def test_what_is_not_an_npz_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"not a whole \.npz"):
        load_problem(path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::SyntaxWarning")
def test_damaged_files_are_read_or_refused_but_never_crash(path, samples):
    rng = random.Random(0)
    whole = (samples / "mdp-v1.npz").read_bytes()
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def damaged(content):
        at = rng.choice([rng.randrange(len(content)), rng.randrange(70), len(content) - rng.randint(1, 8)])
        return content[:at] + bytes([rng.choice([rng.randrange(256), *b"0129,-fiUb"])]) + content[at + 1 :]

    refused = 0
    for trial in range(300):
        if trial % 3 == 0:
            path.write_bytes(damaged(whole))
        else:  # Damage inside an array, under a checksum that is right.
            victim = rng.choice(sorted(members))
            with zipfile.ZipFile(path, "w") as archive:
                for name, content in members.items():
                    archive.writestr(name, damaged(content) if name == victim else content)
        try:
            load_problem(path)
        except InputError:
            refused += 1
    assert 0 < refused < 300
