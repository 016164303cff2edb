import random

import numpy as np
import pandas as pd
import pytest

from gengap import InputError
from gengap.mdps import load_problem, solve
from gengap.mdps.sources.map_files import read_map

ROWS = ["#######", "#S.<.?#", "#.%.H.#", "#..v.G#", "#######"]
DRAWING = "\n".join(ROWS) + "\n"
CLEAN = "slip = 0.25\nstep_reward = -2\n" + DRAWING


def understood(content):
    problem = read_map("map", content.encode() if isinstance(content, str) else content)
    return problem.mdp.fingerprint, problem.mdp.grid.walls.tolist(), problem.held_out_states, problem.held_out_actions


def with_cells(separator, before="", after=""):
    return CLEAN.replace(DRAWING, "\n".join(before + separator.join(row) + after for row in ROWS))


def test_a_version_1_map_means_what_the_manual_says(samples):
    problem = load_problem(samples / "map-v1.txt")
    mdp = problem.mdp
    assert (problem.name, mdp.grid.shape, mdp.discount) == ("map-v1.txt", (3, 5), 0.9)
    assert np.flatnonzero(mdp.grid.walls).tolist() == [3, 7]
    assert np.flatnonzero(mdp.terminal).tolist() == [9, 14]
    assert {state: mdp.start[state] for state in np.flatnonzero(mdp.start)} == {0: 0.5, 10: 0.5}
    assert problem.held_out_states == (4, 7)
    assert problem.held_out_actions == ((2, 3), (5, 0), (6, 1), (11, 2))
    # Down from 8 reaches 13, or slips: right into the hazard, or left against a wall.
    np.testing.assert_allclose(mdp.transitions.toarray()[8 * 4 + 1, [13, 9, 8]], [0.8, 0.1, 0.1])
    assert mdp.rewards[8, 1] == pytest.approx(-2 + 0.1 * -50)
    assert mdp.rewards[13, 3] == pytest.approx(-2 + 0.8 * 10)


def test_frozen_lake_can_be_drawn():
    drawn = read_map("lake", b"slip=2/3\nstep_reward=0\ngoal_reward=1\nhazard_reward=0\nSFFF\nFHFH\nFFFH\nHFFG").mdp
    np.testing.assert_allclose(solve(drawn).v_star, solve(load_problem("gymnasium:FrozenLake-v1").mdp).v_star)


def test_sealed_walls_do_not_stand_in_the_way_of_discount_one():
    assert solve(read_map("map", f"discount = 1\n{DRAWING}".encode()).mdp).v_star[8] == -6


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("\n", "\n\t"),
        CLEAN.replace("\n", " // a note\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"Labyrinthe d'été\n{CLEAN}".encode("cp1252"),
        f"My maze, second try\n# drawn on Monday\n# slip = 0.9\n{CLEAN}The end",
        CLEAN.upper(),
        CLEAN.lower(),
        CLEAN.replace("<", "←").replace("H", "X").replace("-", "−").replace(" ", "\xa0"),
        f"{DRAWING}Slip: 25%\nstep reward -2",
        f'slip;0,25;;\n"step_reward","-2"\n{DRAWING}',
        f"slip = 1/4  # icy\nstep-reward = -2e0\n{DRAWING}",
        CLEAN.replace(DRAWING, DRAWING.replace(".", " ")),
        with_cells(" "),
        with_cells(","),
        "sep=;\n" + with_cells(";"),
        f"```text\n{CLEAN}```\n",
        with_cells("; ", after=";;"),
        with_cells("\t", before="\t"),
        with_cells('","', '"', '"'),
        f"Maze 2\n{CLEAN}",
        CLEAN.replace(DRAWING, pd.DataFrame(map(list, ROWS)).to_csv()),
        CLEAN.replace(DRAWING, pd.DataFrame(map(list, ROWS)).to_csv(sep=";", index=False)),
        CLEAN.replace(DRAWING, "\n".join(f"{number} {row}" for number, row in enumerate(ROWS, start=1))),
    ],
)
def test_a_map_reads_the_same_however_it_was_saved(content):
    assert understood(content) == understood(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no map"),
        ("S..\n..", "Line 2 has 2 cells, but line 1 has 3"),
        ("...\n..G", "no start"),
        ("S..\n...", "no goal"),
        (".o.\nS.G", "Line 1 has 'o' in cell 2"),
        ("#####ooo\n#S....G#", "Line 1 has 'o' in cell 6"),
        ("WWWW\nS..G", "Line 1 has 'W'"),
        ("S..G\nWWWW", "Line 2 has 'W'"),
        ("S..\nsecond floor\n..G", "Line 2 is text"),
        ("#..# the upper corridor\n#SG#", "Line 1 is text"),
        ("S. .G", "could be an open cell or a gap"),
        ("S   G", "could be an open cell or a gap"),
        ("S,,G", "Write . for an open cell"),
        ("slipp = 0.1\nS.G", "Did you mean 'slip'"),
        ("slipp 0.1\nS.G", "Did you mean 'slip'"),
        ("gamma: 0.9\nS.G", "Unknown setting 'gamma'"),
        ("gamma,1\nS,.,G", "Unknown setting 'gamma'"),
        ("wind 0.2\nS.G", "Unknown setting 'wind'"),
        ("living -1\nS.G", "Unknown setting 'living'"),
        ("0,S,.\n2,.,G", "Line 1 has '0'"),
        ("S.#\n.#G", "No goal can be reached"),
        ("S.G\n###\n%##", r"cell \(2, 0\) .* walled in"),
        ("S.G#S", r"cell \(0, 4\) .* walled in"),
        ("slip: high\nS.G", "looks like a setting"),
        ("slip = 0.1 or so\nS.G", "must be a number"),
        ("slip = 10\nS.G", "from 0 to 1"),
        ("slip = 0.1\nslip = 0.2\nS.G", "second time"),
        ("goal_reward = 1,000\nS.G", "thousands or decimals"),
        ("version = 2\nS.G", "Upgrade"),
        ("<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
        pytest.param("S" + "." * 1_000_000 + "G", "limit is 1,000,000", id="too many cells"),
    ],
)
def test_a_map_that_is_wrong_or_ambiguous_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        understood(content)


def test_an_edited_map_is_read_again_and_errors_name_the_file(tmp_path):
    path = tmp_path / "HALL.TXT"
    for drawing, value in [("S.G", -1.99), ("SG.", -1)]:
        path.write_text(drawing)
        assert solve(load_problem(str(path)).mdp).v_star[0] == pytest.approx(value)
    path.write_bytes(b"." * (4 * 2**20 + 1))
    with pytest.raises(InputError, match=r"HALL\.TXT: It has 4,194,305 bytes"):
        load_problem(path)
    with pytest.raises(InputError, match=r"gone\.txt: There is no such file"):
        load_problem(str(tmp_path / "gone.txt"))


def test_damaged_maps_are_read_or_refused_but_never_crash():
    rng = random.Random(0)
    pieces = [*(bytes([byte]) for byte in b'#.SGH?%^v<> \t\r\n,;|=:/"-e019\0\xff\xfe'), b"slip", b"1e999", b""]
    refused = 0
    for _ in range(500):
        content = bytearray(rng.choice([CLEAN, with_cells(","), with_cells(" ")]).encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 1, 1, 8])] = rng.choice(pieces)
        try:
            read_map("map", bytes(content))
        except InputError:
            refused += 1
    assert 0 < refused < 500
