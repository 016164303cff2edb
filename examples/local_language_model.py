"""Grade a Transformers chat model on Sokoban, with no server. It needs `pip install transformers torch`."""

import sys

from transformers import pipeline

import gengap

name = sys.argv[1] if sys.argv[1:] else "HuggingFaceTB/SmolLM2-135M-Instruct"  # Or the folder of a model of yours.
settings = {"max_new_tokens": 16, "do_sample": False}
generate = pipeline("text-generation", name, dtype="float32")


def reply(conversations):
    return [each[0]["generated_text"][-1]["content"] for each in generate(conversations, **settings)]


task = gengap.make_task("sokoban", view="text", levels=0, test_levels=10, horizon=20)
# The name is all that the cache knows of the model, so it must change when the weights do.
agent = gengap.adapters.chat_agent(reply, cache="replies", name=f"{name} {settings}", greedy=True)
result = gengap.evaluate(task, agent=agent, budget=20)
print(result)
print(gengap.scorecard(result, name=name))
