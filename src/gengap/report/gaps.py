"""The gaps that a report leads with, and the scores that belong beside each."""

from dataclasses import dataclass

from gengap.report.blocks import Cell

TRAINING_ACCURACY = "accuracy_seen_train"
ALL_ACTIONS_ACCURACY = "accuracy_seen_all_actions_train"  # The same with a free choice, where actions are held out.
LEARNED = 0.9  # Below this training accuracy, a gap may be small only because there was little to lose.


@dataclass(frozen=True)
class Gap:
    """An axis graded by one criterion."""

    axis: str
    criterion: str
    criterion_label: str
    held_out: str  # The measure on the held-out side.
    side: str  # That side, in words.

    @property
    def measure(self) -> str:
        return f"{self.axis}_gap_{self.criterion}"

    @property
    def label(self) -> str:
        """`state gap`, or `action gap in q MSE`, since that axis has two."""
        return f"{self.axis} gap" + (f" in {self.criterion_label}" if self.axis == "action" else "")

    @property
    def heading(self) -> Cell:
        return Cell(f"{self.axis.capitalize()} gap", self.criterion_label)

    @property
    def held_out_heading(self) -> Cell:
        return Cell(self.side.capitalize(), self.criterion_label)


OBSERVATION = Gap("observation", "accuracy", "accuracy", "accuracy_seen_test", "test images")
STATE = Gap("state", "accuracy", "accuracy", "accuracy_held_out_states_train", "held-out states")
ACTION = Gap("action", "q_mse", "q MSE", "q_mse_held_out_actions_train", "held-out actions")
ACTION_CHOICE = Gap("action", "false_choice", "false choices", "false_choice_held_out_actions_train", ACTION.side)
GAPS = (OBSERVATION, STATE, ACTION, ACTION_CHOICE)

GLOSSARY = (
    "The agent sees only images. Each stands for a state of a small MDP whose exact solution is known, so every answer "
    "can be graded. A gap is how much worse the agent does on what was held out than on what it trained on. It moves "
    "one thing at a time, and a positive gap always means worse on the held-out side.",
    "The observation gap compares test images with training images, in the states that the agent saw. The state gap "
    "compares held-out states with seen ones, on training images. The action gap compares held-out actions with seen "
    "ones, on training images, in the states that have both.",
    "Accuracy is the share of observations on which the greedy action is optimal; in a seen state, an agent with "
    "values chooses among the actions seen in training. For a stochastic policy it is the probability of an optimal "
    "action. Regret is the value that the chosen action loses. Value MSE and q MSE are squared errors against the "
    "exact v* and q*. The false-choice rate is how often the agent picks a given non-optimal action, which needs no "
    "values. All states count equally.",
    "A gap is also small when nothing was learned, so read it with the held-out score. Two yardsticks show what no "
    "learning looks like: a policy that acts at random, and the best constant action or value. The method is from the "
    "paper “Disentangling Generalization in Reinforcement Learning”.",
)
YARDSTICK_NAMES = {"random": "random policy", "constant": "best constant"}
