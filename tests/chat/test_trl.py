"""Training with TRL, on a tiny model that needs no download."""

import numpy as np
import pytest
from chat.planted_models import STEPS

import gengap


@pytest.mark.peers
def test_two_steps_of_grpo_are_paid_minus_the_regret(tmp_path):
    import datasets
    import tokenizers
    import transformers
    import trl

    vocabulary = {word: number for number, word in enumerate(["<end>", "?", *STEPS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>", pad_token="<end>")
    transformers.set_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=6, eos_token_id=0, **sizes))
    before = model.lm_head.weight.detach().clone()
    task = gengap.make_task("sokoban", view="text", levels=2, test_levels=0, validation_levels=0)
    reward, calls = gengap.adapters.step_reward(task), []

    def paid(completions, **columns):
        calls.extend((text, {move: columns[f"q_{move}"][n] for move in STEPS}) for n, text in enumerate(completions))
        return [0.0] * len(completions)

    settings = {"max_steps": 2, "per_device_train_batch_size": 8, "num_generations": 8, "max_completion_length": 1}
    trainer = trl.GRPOTrainer(
        model,
        [reward, paid],
        trl.GRPOConfig(
            tmp_path, **settings, logging_steps=2, use_cpu=True, bf16=False, report_to=[], save_strategy="no"
        ),
        datasets.Dataset.from_pandas(task.prompts("train")),
        processing_class=tokenizer,
    )
    trainer.train()

    # With no answer it gets the worst action's value, less the cost of waiting a step: 1 + 0.01 v*.
    expected = [q.get(text, min(q.values()) - 1 - 0.01 * max(q.values())) - max(q.values()) for text, q in calls]
    assert len(calls) == 16
    assert trainer.state.log_history[0]["rewards/step_reward/mean"] == pytest.approx(np.mean(expected), rel=1e-4)
    assert (model.lm_head.weight != before).any()
