"""Generates 128 tokens with SmolLM2 from an empty cache, in a session with state and in llama.cpp's `llama-bench`."""

import json
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np

import taut

TOKENS, REPEATS = 128, 3
NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
#: The models, and the types of llama.cpp's matrices that are most like theirs.
PRECISIONS = {"smollm2-f16": "F16", "smollm2-4bit": "Q4_0"}


def write_gguf(path: Path, precision: str) -> None:
    """The same weights, for their speed alone: it has no vocabulary, and its rotary pairs are not put in order."""
    import gguf
    import transformers

    network: Any = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")
    settings, kind = network.config, gguf.GGMLQuantizationType[precision]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(settings.num_hidden_layers)
    writer.add_context_length(settings.max_position_embeddings)
    writer.add_embedding_length(settings.hidden_size)
    writer.add_feed_forward_length(settings.intermediate_size)
    writer.add_head_count(settings.num_attention_heads)
    writer.add_head_count_kv(settings.num_key_value_heads)
    writer.add_layer_norm_rms_eps(settings.rms_norm_eps)
    writer.add_vocab_size(settings.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    names: Any = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, settings.num_hidden_layers)
    for name, parameter in network.named_parameters():
        values, own_name = parameter.detach().numpy(), names.get_name(name, try_suffixes=[".weight"])
        # ONNX Runtime's quantizer leaves the embedding, which is the last layer's weights too, in f32.
        if values.ndim == 1 or (precision != "F16" and own_name == "token_embd.weight"):
            writer.add_tensor(own_name, values)
        else:
            writer.add_tensor(own_name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds_of_llama(model: Path, precision: str, threads: int) -> float:
    if shutil.which("llama-bench") is None:
        raise SystemExit(
            "llama-bench is not on the PATH. Build llama.cpp for this CPU: a portable build is far slower."
        )
    weights = model.with_suffix(".gguf")
    if not weights.exists():
        write_gguf(weights.with_suffix(".part"), precision)
        weights.with_suffix(".part").rename(weights)
    command = ["llama-bench", "-m", str(weights), *f"-p 0 -n {TOKENS} -t {threads} -r {REPEATS} -o json".split()]
    return float(min(json.loads(subprocess.check_output(command))[0]["samples_ns"])) / 1e9


def seconds_of_taut(model: Path, threads: int) -> float:
    caches = {
        name: array[:, :, :0] for name, array in np.load(model.with_name("inputs.npz")).items() if name != "token"
    }
    logits, *grown = (output.name for output in taut.onnx.Session(model).get_outputs())
    session = taut.onnx.Session(model, threads=threads, state=dict(zip(caches, grown, strict=True)))

    def generate() -> float:
        start, token = time.perf_counter(), 1
        for k in range(TOKENS):
            (scores,) = session.run([logits], {"token": np.array([[token]]), **(caches if k == 0 else {})})
            token = (token * 31 + k) % scores.size  # As in llama-bench, nothing is sampled.
        return time.perf_counter() - start

    return min(generate() for _ in range(REPEATS + 1))  # The first compiles.
