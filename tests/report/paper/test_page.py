from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas
from report.paper.planted import PAPER, line, study, wobble
from report.planted import notes

from gengap.report.claims.lines import ClaimLines
from gengap.report.document.blocks import Figure, Finding, Fold, Table
from gengap.report.document.html import render_page
from gengap.report.pages.study.page import study_page
from gengap.studies import Store, open_results, plan_study, read_study

PLACES = [(task, regime) for task in ("corridor", "four-rooms") for regime in ("offline", "online")]
MECHANISMS = [{"l2": 0.0001}, {"l2": 0.001}, {"l2": 0.1}, {"dropout": 0.02}, {"dropout": 0.1}]
AGENTS = [{"agent": "dqn"}, {"agent": "qr-dqn"}]


def two_agents(seeds=30):
    """Offline on the corridor, QR-DQN's gap is 0.05 below DQN's 0.29. Nothing else has run."""
    better = 0.24 + wobble(0.01, seeds)
    return line("corridor", "offline", seeds=seeds), line(
        "corridor", "offline", "qr-dqn", seeds=seeds, observation_gap_accuracy=better
    )


def planted_page(*lines):
    return study_page(study(*lines))


@pytest.fixture(scope="module")
def whole():
    lines = [line(*place, **given) for place in PLACES[1:] for given in AGENTS]
    lines += [line("corridor-actions", "offline", **given) for given in AGENTS]
    lines += [
        line(*place, **given) for place in [*PLACES, ("corridor-actions", "offline")] for given in MECHANISMS[:-1]
    ]
    lines += [line(*place, "qr-dqn", dropout=0.1, diverged=[3]) for place in [*PLACES, ("corridor-actions", "offline")]]
    fifty = {"agent": "qr-dqn", "quantiles": 50}
    lines += [line(*place, corruption=1.0, **given) for place in PLACES for given in [*AGENTS, fifty]]
    return planted_page(*two_agents(), *lines)


def blocks(report, kind):
    return {
        getattr(block, "name", index): block for index, block in enumerate(report.blocks()) if isinstance(block, kind)
    }


def plotted(figure, title):
    """The last point of each curve of a panel."""
    axes = Canvas().add_subplot()
    next(panel for panel in figure.panels if panel.title == title).draw(axes)
    return [curve.get_ydata()[-1] for curve in axes.lines if len(curve.get_xdata()) == 4]


def test_a_whole_study_has_all_15_figures_and_a_verdict_for_each_of_39_cases(whole):
    assert {f"figure-{number:02}" for number in range(1, 16)} <= blocks(whole, Figure).keys()
    assert whole.body[0].headline.startswith("The 14 claims of the paper make 39 cases: ")
    assert whole.body[1].name == "overview"
    assert len(blocks(whole, Table)["verdicts"].rows) == 39
    assert not notes(whole)


def test_every_curves_caption_gives_its_seeds_its_band_and_what_was_chosen(whole):
    for number in {*range(1, 16)} - {7, 8}:
        caption = blocks(whole, Figure)[f"figure-{number:02}"].caption
        split = "training" if number in (3, 15) else "validation"
        for words in (
            "30 seeds",
            "95% t intervals",
            f"{split} accuracy, on separate seeds",
            "learning_rate=0.001",
        ):
            assert words in caption
        assert ("1 of 30 for dropout 0.1 on QR-DQN" in caption) == (number not in (3, 15))


def test_panels_show_the_planted_values_and_a_mechanism_beside_the_plain_agents(whole):
    figures = blocks(whole, Figure)
    assert plotted(figures["figure-01"], "Observation gap: agents") == pytest.approx([0.29, 0.24])
    assert plotted(figures["figure-01"], "Observation gap: L2") == pytest.approx([0.29, 0.24, *[0.29] * 3])
    assert plotted(figures["figure-01"], "Training accuracy: dropout") == pytest.approx([0.99] * 3 + [0.99 * 29 / 30])
    assert plotted(figures["figure-04"], "Paper's action gap: agents") == pytest.approx([2, 2])
    assert plotted(figures["figure-06"], "Paper's state gap: agents") == pytest.approx([0.49] * 2)
    assert plotted(figures["figure-06"], "State gap: agents") == pytest.approx([0.39] * 2)
    assert plotted(figures["figure-13"], "Sampled test return: agents") == pytest.approx([-15] * 2)


def test_figures_use_the_papers_weights():
    report = planted_page(line("corridor", "offline", uniform={"observation_gap_accuracy": 0.5}))
    assert plotted(blocks(report, Figure)["figure-01"], "Observation gap: agents") == pytest.approx([0.29])


def test_one_run_that_blows_up_does_not_flatten_figure_4():
    blown = np.r_[1e8, np.full(29, 10.0)]
    report = planted_page(
        line("corridor-actions", "offline"),
        line("corridor-actions", "offline", dropout=0.1, q_mse_held_out_actions_train=blown),
    )
    axes = Canvas().add_subplot()
    blocks(report, Figure)["figure-04"].panels[2].draw(axes)
    assert axes.get_ylim()[1] < 20


def test_a_gap_stands_beside_its_held_out_score(whole):
    [row] = blocks(whole, Table)["claim-01"].rows
    assert [str(cell) for cell in row[2:]] == [
        "−0.050 [−0.052, −0.048]",
        "0.240 0.290",
        "0.700 0.700",
        "0.990 0.990",
        "30",
    ]


def finding(report, number):
    """A claim's title, and its table as text."""
    fold = next(each for each in blocks(report, Fold).values() if each.title.startswith(f"{number}. "))
    return Finding(fold.title, " | ".join(str(entry) for row in fold.blocks[0].rows for entry in row))


def test_a_claim_names_the_value_that_won_its_agent_and_the_held_out_score():
    losers = [line("corridor", "offline", l2=value, score=0.1) for value in (0.0001, 0.1)]
    winner = line("corridor", "offline", "qr-dqn", l2=0.001, accuracy_seen_test=0.8, observation_gap_accuracy=0.19)
    evidence = finding(planted_page(*two_agents(), winner, *losers), 4).evidence
    assert evidence.startswith("L2 0.001 on QR-DQN against QR-DQN corridor, offline: observation gap")
    assert "−0.050 [−0.052, −0.048] | 0.190 0.240 | 0.800 0.700" in evidence


def test_diverged_runs_count_against_their_lines_gap_and_the_verdict_says_so():
    # The survivors' gap is 0.01 under DQN's. Three gaps of 1 undo that, though 27 of 30 still counts as fitted.
    gaps = 0.28 + wobble(0.01)
    ours = line(
        "corridor", "offline", "qr-dqn", diverged=[0, 14, 29], accuracy_seen_train=1.0, observation_gap_accuracy=gaps
    )
    report = planted_page(line("corridor", "offline"), ours)
    assert ": inconclusive" in finding(report, 1).headline
    assert "3 runs of QR-DQN diverged; without the claim's diverged runs: holds" in finding(report, 1).evidence
    assert blocks(report, Table)["verdicts"].rows[0][1].text == "inconclusive‡"


def test_a_verdict_that_only_just_passes_says_so_and_shows_which_side_of_zero_it_ends_on():
    # The interval reaches 0.223 of the wobble each way, so it ends at −0.0002.
    ours = line("corridor", "offline", "qr-dqn", observation_gap_accuracy=0.29 - 0.0047 + wobble(0.02))
    evidence = finding(planted_page(line("corridor", "offline"), ours), 1).evidence
    assert "[−0.009, −0.0002]" in evidence
    assert "only just: p = 0.04" in evidence


def test_an_average_over_checkpoints_is_called_one(whole):
    assert "training accuracy averaged over checkpoints" in finding(whole, 7).evidence
    assert "averaged" not in finding(whole, 14).evidence


def test_a_line_that_learned_nothing_is_marked_where_its_gap_is_drawn():
    idle = line("corridor", "offline", l2=0.1, accuracy_seen_train=0.1, observation_gap_accuracy=0.0)
    figures = blocks(planted_page(*two_agents(), idle), Figure)
    assert [label for label, _ in figures["figure-01"].legend] == ["DQN", "QR-DQN", "L2 0.1 on DQN †"]
    assert "† Mean training accuracy is under 0.9" in figures["figure-01"].caption


def test_a_mean_return_is_drawn_though_most_seeds_are_at_the_optimum():
    stuck = line("corridor", "offline", corruption=1.0)
    stuck.frame.loc[stuck.frame["seed"] < 9, "mc_return_train"] = -100.0
    assert plotted(
        blocks(planted_page(stuck), Figure)["figure-15"], "Sampled training return: corridor, offline, corrupted labels"
    ) == pytest.approx([-37])


def test_corrupted_labels_are_read_against_each_tasks_own_constant():
    lines = [
        replace(line(task, "offline", corruption=1.0), yardsticks={"constant": {"accuracy_seen_train": level}})
        for task, level in (("corridor", 0.1), ("four-rooms", 0.487))
    ]
    rows = {str(row[0]): str(row[1]) for row in blocks(planted_page(*lines), Table)["figure-03-scores"].rows}
    assert (rows["best constant corridor"], rows["best constant four-rooms"]) == ("0.100", "0.487")


def test_a_partial_study_says_what_is_missing_and_gives_no_verdict_early():
    assert planted_page(*two_agents()).body[0].headline.endswith(": 1 holding and 38 not run yet.")
    report = planted_page(*two_agents(seeds=12))
    assert report.body[0].headline.endswith(": 1 provisional and 38 not run yet.")
    assert "A verdict needs 30 seeds" in notes(report)
    assert finding(report, 1).headline.endswith(": provisional")
    assert "Not run yet: L2 0.0001" in blocks(report, Figure)["figure-01"].caption
    assert "Figure 4. Untaken actions: corridor-actions, offline. Not run yet." in report.blocks()


def test_a_shrunken_study_cannot_pass_for_the_papers():
    text = notes(planted_page(line("corridor", "online", l2=0.1, width=16, gradient_steps=200)))
    assert all(words in text for words in ("gradient_steps=200", "width=16", "do not test its claims"))


@pytest.mark.slow
def test_the_built_in_study_has_every_line_that_a_claim_names_with_the_papers_settings(tmp_path):
    Store(tmp_path).write_manifest(plan_study(read_study("paper"), seeds=1).manifest)
    results = open_results(tmp_path)
    lines = ClaimLines(results, PAPER)
    assert lines.changed_settings() == []
    assert all(lines.sides(case) for claim in PAPER.claims for case in claim.cases if case.line and not case.against)
    html = render_page(study_page(replace(results, title="<b>Mine</b>")))
    assert "39 not run yet" in html
    assert "<b>Mine" not in html


def test_every_inconclusive_verdict_says_what_the_seeds_could_have_shown(whole):
    verdicts = [row[1] for row in blocks(whole, Table)["verdicts"].rows]
    assert all(("may miss" in each.detail) == each.text.startswith("inconclusive") for each in verdicts)
    # Thirty pairs have 80% power at 0.529 standard deviations, and this one is 0.0607.
    noisy = line("corridor", "offline", "qr-dqn", observation_gap_accuracy=0.29 + wobble(0.1))
    found = finding(planted_page(line("corridor", "offline"), noisy), 1)
    assert found.headline.endswith("inconclusive (these seeds may miss an effect under 0.032)")
