"""Language models whose grades are known beforehand, and a server for them. They read nothing but the prompt."""

import json
import re
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
USUAL = {"_": "floor", "#": "wall", "O": "goal", "P": "you", "X": "box", "*": "box on a goal", "+": "you on a goal"}
FEW = {"levels": 4, "test_levels": 4, "validation_levels": 1, "horizon": 20}


def cells_of(prompt, legend=None):
    """The name of the tile in each cell, by the prompt's own legend or list unless another `legend` is given."""
    if "Legend:" not in prompt:
        lists = re.findall(r"^([a-z ]+): (\(.*)$", prompt, re.MULTILINE)
        return {(int(r), int(c)): name for name, text in lists for r, c in re.findall(r"(\d+), (\d+)", text)}
    _, stated, grid, _ = prompt.split("\n\n")
    legend = legend or dict(item.split(" = ") for item in stated.removeprefix("Legend: ").split(", "))
    rows = [line.split() for line in grid.splitlines()]
    return {(r, c): legend.get(symbol, "floor") for r, row in enumerate(rows) for c, symbol in enumerate(row)}


def solution(cells):
    """A shortest list of Sokoban moves, by breadth-first search. None if there is none."""
    you, boxes, goals, walls = (
        frozenset(cell for cell, name in cells.items() if word in name) for word in ("you", "box", "goal", "wall")
    )
    queue = deque((cell, boxes, []) for cell in you)
    seen = set()
    while queue:
        (row, column), boxes, moves = queue.popleft()
        if boxes == goals:
            return moves
        for move, (down, right) in STEPS.items():
            ahead, beyond = (row + down, column + right), (row + 2 * down, column + 2 * right)
            if ahead in walls or (ahead in boxes and (beyond in walls or beyond in boxes)):
                continue
            after = ahead, (boxes - {ahead} | {beyond} if ahead in boxes else boxes)
            if after not in seen:
                seen.add(after)
                queue.append((*after, [*moves, move]))
    return None


def solver(prompt, legend=None):
    move = (solution(cells_of(prompt, legend)) or ["up"])[0]
    renamed = dict(re.findall(r"To go (\w+), say (\w+)", prompt))
    return f"Left or right? Neither is obvious.\n**Answer:** {renamed.get(move, move).upper()}"


class Model:
    """A function from conversations to replies, which remembers what it was asked."""

    def __init__(self, reply=solver):
        self.reply, self.asked = reply, []

    def __call__(self, conversations):
        self.asked += [json.dumps(each) for each in conversations]
        return [self.reply(each[-1]["content"]) for each in conversations]


def completion(text, finish_reason="stop"):
    return {
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}]
    }


class Server(ThreadingHTTPServer):
    """An OpenAI-compatible server on loopback. `fault(number)` may give a status and a body for the n-th request."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.fault, self.lock = lambda number: None, threading.Lock()
        self.requests, self.answered = [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A client that has timed out is gone."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            self.server.requests.append((dict(self.headers), body))
            number = len(self.server.requests)
        if (answer := self.server.fault(number)) is None:
            self.server.answered.append(prompt := body["messages"][-1]["content"])
            answer = 200, completion(solver(prompt))
        content = json.dumps(answer[1]).encode()
        self.send_response(answer[0])
        for header in {"Content-Type": "application/json", "Content-Length": len(content), "Retry-After-Ms": 1}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
