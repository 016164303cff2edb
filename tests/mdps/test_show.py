from typer.testing import CliRunner

from gengap.cli import app


def shown(*arguments):
    result = CliRunner().invoke(app, ["show", *arguments])
    assert result.exit_code == 0
    return " ".join(result.output.split())


def test_show_names_the_arrows_and_cells_that_will_not_be_graded(tmp_path):
    (tmp_path / "map.txt").write_text("S>?.\nv..G\n<###\n")
    text = shown(str(tmp_path / "map.txt"))
    assert "could enter a held-out state: pair (1, 3)." in text
    assert "no seen state: pair (8, 2)." in text
    assert "every way in: states 3, 8." in text


def test_all_that_four_rooms_all_holds_out_is_graded():
    assert "Note:" not in shown("four-rooms-all")


def test_seeds_can_be_listed_as_ranges():
    small = ("mazes:rows=3,columns=3", "--test-levels", "0", "--validation-levels", "0", "--levels")
    assert shown(*small, "0-2,7") == shown(*small, "[0,1,2,7]")
