"""Chats with SmolLM2, whose KV cache stays in the session and grows in place. Needs torch, transformers and onnxscript.

chat.py FOLDER    reads one message from each line of its input; the first run exports the model into the folder
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import transformers

import taut

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONGEST_ANSWER = 128

settings = transformers.AutoConfig.from_pretrained(NAME)
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
state = {f"past_{k}": f"present_{k}" for k in range(2 * settings.num_hidden_layers)}
no_cache = np.zeros((1, settings.num_key_value_heads, 0, settings.hidden_size // settings.num_attention_heads), "f")


def export(path: Path) -> None:
    """One step, from a token and the keys and values of those before it."""
    import torch

    network = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)

    def step(token: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(settings.num_hidden_layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(token, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    module = torch.nn.Module()
    module.network, module.forward = network, step
    sample = (
        torch.zeros(1, 1, dtype=torch.int64),
        *(torch.zeros(1, no_cache.shape[1], 5, no_cache.shape[3]) for _ in state),
    )
    lengths = tuple({2: length} for length in [torch.export.Dim("past", max=8000)] * len(state))
    names = {"input_names": ["token", *state], "output_names": ["logits", *state.values()]}
    torch.onnx.export(module.eval(), sample, path, dynamic_shapes=(None, lengths), verbose=False, **names)


model = Path(sys.argv[1]) / "smollm2.onnx"
if not model.exists():
    model.parent.mkdir(parents=True, exist_ok=True)
    export(model)
session = taut.onnx.Session(model, state=state)
fresh = dict.fromkeys(state, no_cache)


def tell(tokens: list[int]) -> int:
    """Gives the likeliest token to follow. Only the first run is given a cache."""
    for token in tokens:
        (logits,) = session.run(["logits"], {"token": np.array([[token]]), **fresh})
        fresh.clear()
    return int(logits.argmax())


for line in sys.stdin:
    token = tell(tokenizer.encode(f"<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"))
    for _ in range(LONGEST_ANSWER):
        if token == tokenizer.eos_token_id:
            break
        print(tokenizer.decode(token), end="", flush=True)
        token = tell([token])
    tell(tokenizer.encode("<|im_end|>\n"))
    print()
