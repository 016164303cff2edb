"""Replies as models write them. The expected readings are model-labelled."""

import pytest

from gengap.evaluation.chat.reading import ReplyReader

MOVES = ("up", "down", "left", "right")
READINGS = {
    "left": [
        *(
            "left",
            "LEFT.",
            " Left\r\n",
            "**Left**",
            "`left`",
            "_left_",
            "```\nleft\n```",
            '"left"',
            "### Left",
            "[left]",
        ),
        "Going up hits a wall, and down is useless.\n\nAnswer: left",
        "Up is blocked.\n**Answer:** *Left*",
        "**Answer**:\n\nleft",
        "Answer: left, because up is blocked and right is worse.",
        "Answer: left (not right)",
        "Answer: up\nWait, that is a wall.\nFinal answer: left",
        "Answer: left\nA worse move: down.",
        "<think>Answer: up? No.</think><answer>Left</answer>",
        "maybe down</think>\n\nleft",
        '{"reasoning": "up is bad", "action": "left"}',
        '{"action": "left", "reasoning": "up is bad"}',
        r"The final answer is $\boxed{\text{left}}$",
        "The answer is left.",
        "I will move left",
        "Moving up would trap the box, so I go left.",
        "Up is a wall. Down is a corner. I should push it to the left!",
        "Left. That lets me push the box down later.",
        "The right move is left.",
        "I go left instead of right.",
        "Move left. Then I can push the box down.",
        "Up is a wall, so left.",
        "The best action to take is left.",
        "1. Up: wall\n2. Down: wall\n\nAction: left",
        "Let me consider each move:\n- up: wall\n- down: floor\nI choose left.",
        "Consider the next move:\n1. **Up**: a wall.\n2. **Down**: a corner.\nSo I go left.",
        "Possible move: up. It is blocked. Therefore, the best move is left.",
        "Here is my answer:\nThe box is to the right of me.\nI go left.",
        "Answer: The box is on my right, so I go left.",
        "Answer: left\n\nReasoning for this answer: I need to push the box up later.",
        *("First move: left\nSecond move: up", "Suggested action: left", "Action: left\nPrevious action: up"),
        "Answer: left\nUp: a wall\nDown: a corner",
        *("Answer: Move left to push the box up.", "Answer: the best move is to the left", "Answer - left"),
        *('{"action":"left","reasoning":"up is bad"}', "Up is bad. My next move: left", "Left. Then I go up."),
    ],
    "right": ["That's right.\nAnswer: right", "Answer: Right", "Move right."],
    None: [
        *("", "  \n", "I don't know.", "upwards", "Answer:", "Answer: le", "Answer: north"),
        "If I go up, the box is stuck. Moving left would",
        "Let me think. If I move left",
        "I could go up, but then the",
        "<think>The answer: up seems good, but",
        "Answer: up\nNo, wait. Final answer:",
        "Do not go left.",
        "Answer: not left",
        "Answer: up or down",
        "Answer: up, up, left",
        "up\ndown\nleft\nright",
        "The actions are up, down, left, right.",
        "Should I go left?",
        "Up is blocked.",
        *("The box is to the left.", "I am in row 2. The box is on my right", "Moving up would hit a wall."),
        *("I give up.", "You're right.", "There are 3 steps left.", "Right. I go left."),
        "Right. Let me think about where the",
        "1. Move up\n2. Move left\n3. Move down.",
        "That's right.",
        "Let's analyze each action:\n\n**Up**: moves to (1, 2).\n**Down**: moves to",
        "Action: up -> wall\nAction: right -> wall\nSo I go down.",
        *("I move up. Then I move left.", "Step 1: move up\nStep 2: move left"),
        "Answer: The box is on the left.",
    ],
}


@pytest.mark.parametrize("meant", READINGS)
def test_a_reply_is_read_as_it_was_meant(meant):
    action = ReplyReader(MOVES).action
    assert [reply for reply in READINGS[meant] if action(reply) != (meant and MOVES.index(meant))] == []


def test_words_may_be_phrases_and_contain_each_other():
    action = ReplyReader(["up", "Pick up", "do_not_move", "no", "go (fast)"]).action
    replies = ["Answer: pick  up", "pick_up", "Up", "Answer: do not move", "No.", "Answer: go (fast)"]
    assert list(map(action, replies)) == [1, 1, 0, 2, 3, 4]
