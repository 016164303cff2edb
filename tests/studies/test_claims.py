"""Claims in a study file: how they are checked, judged, and recorded in the result folder."""

import re
import shutil
from pathlib import Path

import pytest
from scipy import stats
from studies.helpers import HEAD

from gengap import InputError, load_results
from gengap.report.document.blocks import Figure, Fold, Note, Table
from gengap.report.writing import report_page
from gengap.studies import open_results
from gengap.studies.store.packing import merge

HERE = Path(__file__).parent
BLOCKS = '[[block]]\nname = "poor"\nsettings.skill = 0.2\n[[block]]\nname = "good"\nsettings.skill = 1.0\n'
STUDY = f"{HEAD}seeds = 5\n{BLOCKS}"
CLAIM = """[[claim]]
says = "Skill helps"
line = "good"
against = "poor"
measure = "accuracy_seen_test"
expect = "higher"
"""
LATE = "Written or changed after runs existed"


def late(folder):
    return [entry.late for entry in open_results(folder).registrations]


def first_claim(page):
    return next(block for block in page.body if isinstance(block, Fold) and block.title.startswith("1. "))


def notes(page):
    return " ".join(block.text for block in page.blocks() if isinstance(block, Note))


def test_a_users_claim_is_judged_from_the_folder_alone(lab):
    lab.run(STUDY + CLAIM + 'caveat = "Only a toy."')
    lab.file.unlink()
    fold = first_claim(report_page(lab.out))
    assert (fold.title, fold.caveat) == ("1. Skill helps: holds", "Only a toy.")
    scores = load_results(lab.out).query("final").pivot(index="seed", columns="block", values="accuracy_seen_test")
    low, high = stats.ttest_rel(scores.good, scores.poor).confidence_interval()
    assert str(fold.blocks[0].rows[0][2]) == f"{(scores.good - scores.poor).mean():+.3f} [{low:.3f}, {high:.3f}]"


@pytest.mark.slow
def test_the_manuals_example_is_judged_and_drawn(lab):
    manual = (HERE.parents[1] / "docs" / "claims.md").read_text(encoding="utf-8")
    text = re.search(r"<!-- file: claims.toml -->\n```toml\n(.*?)```", manual, re.DOTALL)[1]
    lab.write("toy.py", (lab.folder / "toy.py").read_text().replace("flavour=0", "l2=0.0"))
    lab.run(text.replace('task = "corridor"\n', HEAD).replace("seeds = 10", "seeds = 5"))
    page = report_page(lab.out)
    assert page.body[0].headline.startswith("The 2 claims of this study make 4 cases")
    assert not re.search("not run yet|provisional", page.body[0].headline)
    assert isinstance(page.body[1], Figure)
    assert page.body[1].title == "Accuracy on test images"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "what"),
    [
        (lambda text: text + 'caveat = "A toy."\nsource = "a hunch"', ""),
        (lambda text: text.replace("says", "Says").replace('"higher"', '"Higher"'), ""),
        (lambda text: text.replace("skill = 0.2", "skill = 0.3"), "lines"),
        (lambda text: text.replace('"higher"', '"lower"'), "claim"),
        (lambda text: text.replace("Skill helps", "Skill is all"), "claim"),
        (lambda text: text + "threshold = 0.1", "claim"),
        (lambda text: text + '[verdicts]\nweights = "experience"', "claim"),
        (lambda text: text.replace("= 0.2", "= x").replace("= 1.0", "= 0.2").replace("= x", "= 1.0"), "lines"),
        (lambda text: "first_seed = 5\n" + text.replace('"higher"', '"lower"'), ""),
    ],
)
def test_a_claim_that_changes_after_its_runs_is_marked_for_good(lab, edit, what):
    lab.run(STUDY + CLAIM, seeds=1)
    for _ in range(2):
        said = " ".join(lab.run(edit(STUDY + CLAIM), seeds=1).notes)
        assert (late(lab.out), "raise first_seed" in said) == ([what], bool(what))
    lab.run(STUDY + CLAIM, seeds=1)
    assert late(lab.out) == [""]


@pytest.mark.slow
def test_the_page_tells_of_claims_that_were_added_or_removed_and_of_added_seeds(lab):
    lab.run(STUDY + CLAIM)
    lab.run(STUDY + CLAIM, seeds=6)
    assert first_claim(report_page(lab.out)).caveat == "It was written for 5 seeds, and is judged on 6 seeds."
    lab.run(STUDY + CLAIM.replace("Skill helps", "Luck helps"))
    page = report_page(lab.out)
    assert "Claim 1 was written or changed after runs existed" in page.body[0].evidence
    assert LATE in first_claim(page).caveat
    assert LATE in str(next(x for x in page.blocks() if isinstance(x, Table) and x.name == "verdicts").rows[0][1])
    assert "reworded or removed: “Skill helps”" in notes(page)


@pytest.mark.slow
def test_merging_with_runs_that_came_before_a_claim_makes_it_late(lab):
    for name, text in {"with": STUDY + CLAIM, "also": STUDY + CLAIM, "without": STUDY}.items():
        lab.run(text, out=lab.root / name, seeds=1)
    merge([lab.root / "with", lab.root / "also"], lab.out)
    assert late(lab.out) == [""]
    for number, order in enumerate([("with", "without"), ("without", "with")]):
        merge([lab.root / name for name in order], out := lab.root / f"merged {number}")
        lab.run(STUDY + CLAIM, out=out, seeds=1)
        assert late(out) == ["claim"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('line = "good"', 'line = "god"', "In claim 1: Unknown block or name 'god'. Did you mean 'good'"),
        ('line = "good"', 'line = { task = "corridor" }', "fits 2 lines"),
        ('line = "good"', "line = { skill = 0.7 }", "No line has the settings"),
        ('line = "good"', "line = { skil = 0 }", "Did you mean 'skill'"),
        ('line = "good"', 'line = "poor"', "the very same runs"),
        ('line = "good"', 'best_of = ["good"]', "must be tuned"),
        ('line = "good"', "", "exactly one of line, best_of and trend"),
        ('against = "poor"', "", "compares its line with nothing"),
        ("against", "agains", "Did you mean 'against'"),
        ("accuracy_seen_test", "acuracy_seen_test", "Did you mean 'accuracy_seen_test'"),
        ("accuracy_seen_test", "level_gap_accuracy", "will have no level_gap_accuracy"),
        ("accuracy_seen_test", "accuracy_seen_shifted@noise:0.2", "Add 'noise:0.2' to its shifts"),
        ('"higher"', '"better"', "Choose from: lower, higher, similar, no-better"),
        ('"higher"', '"higher"\nmargin = 0.1', "has no margin"),
        ('"higher"', '"higher"\nthreshold = nan', "finite"),
        ('"higher"', '"higher"\nseeds = 9', "seeds is a key of the study"),
        ('"higher"', '"higher"\ncases = [{}, { expect = 3 }]', "In claim 1: In case 2: expect is 3"),
        ('accuracy_seen_test"\nexpect = "higher"', 'return_test"\nexpect = "similar"', "no default margin"),
        ('says = "Skill helps"', "", "says is missing"),
        ("[[claim]]", "[claim]", "double brackets"),
        ("[[claim]]", "[[claims]]", "Did you mean 'claim'"),
        ('"higher"', '"higher"\n[[figure]]\ntitle = "x"\ntasks = ["my:code"]', "In figure 1: Unknown"),
    ],
)
def test_a_bad_claim_is_refused_before_anything_runs(lab, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        lab.run(STUDY + CLAIM.replace(old, new))
    assert not lab.out.exists()


def test_too_few_seeds_for_any_verdict_get_a_note(lab):
    assert "A verdict needs 5 seeds" in lab.plan(STUDY.replace("seeds = 5", "seeds = 4") + CLAIM).notes[0]


def test_a_folder_of_format_1_is_judged_by_the_claims_that_its_report_names(tmp_path):
    page = report_page(shutil.copytree(HERE / "format-1-report", tmp_path / "old"))
    assert page.body[0].headline == "The 14 claims of the paper make 39 cases: 1 provisional and 38 not run yet."
    assert "do not test its claims: gradient_steps=20 and width=8" in notes(page)
    assert not first_claim(page).caveat


def test_a_folder_of_format_2_keeps_when_each_claim_was_written(tmp_path):
    assert late(shutil.copytree(HERE / "format-2", tmp_path / "new")) == ["", "claim"]


def test_too_many_cases_are_refused(lab):
    with pytest.raises(InputError, match="1,001 cases and panels"):
        lab.plan(STUDY + CLAIM + f"cases = [{'{},' * 1001}]")
