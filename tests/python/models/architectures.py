"""Draws architectures from timm and transformers, exports each small and seeded, and checks it against ONNX Runtime.

One that cannot be made small, exported, or run by ONNX Runtime is counted apart, and another is drawn.
For timing they can keep their real widths and image sizes, and lose only layers.
"""

import argparse
import collections
import contextlib
import inspect
import io
import logging
import os
import random
import re
import sys
import warnings
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"  # Some configurations would download a backbone.

import numpy as np
import timm
import torch
import transformers
import zoo
from comparison import compare
from isolation import Outcome, in_short, outcomes
from onnx_models import onnxruntime_session
from onnx_suite import BUILD
from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

TOLERANCE = 1e-3
MOST_WEIGHTS = 60e6
SMALL, FULL_WIDTH = "architectures", "full-width"  # The folders of the two kinds of export.
# The most that a setting of a transformer may be, by a pattern of its name.
DEPTH_LIMITS = {r"(num|n)_(hidden_|encoder_|decoder_)?layers?|(encoder|decoder)_layers|depth|(layer|block)_types": 2}
LIMITS = DEPTH_LIMITS | {
    r"(num|n|encoder|decoder)_(attention_|key_value_|kv_)?heads?": 4,
    r"hidden_size|d_model|n_embd|dim|(embed|emb|hidden|projection)_dim|embedding_size": 64,
    r"head_dim|d_kv|d_head": 16,
    r".*intermediate_size|.*ffn_dim|d_ff|d_inner|ffn_hidden_size": 96,
    r"(num|n)_(local_|routed_)?experts": 8,
    r"num_experts_per_tok": 2,
}


def weight_count(make):
    with torch.device("meta"):
        return sum(weight.numel() for weight in make().parameters())


def from_timm(family, is_small):
    """The smallest of a few members of the family."""
    members = timm.list_models(module=family)
    members = random.sample(members, min(len(members), 6))
    count, name = min((weight_count(lambda name=name: timm.create_model(name)), name) for name in members)
    assert count <= MOST_WEIGHTS, "it is too large"
    network = timm.create_model(name)
    settings = network.pretrained_cfg
    shape = settings["input_size"]
    if is_small and not settings.get("fixed_input_size"):
        shape = settings.get("min_input_size") or (shape[0], 128, 128)
    vary_constant_weights(network)
    zoo.calibrate_batch_norms(network, zoo.noise(4, *shape, seed=1))
    return network, {"image": zoo.noise(1, *shape)}, None


def vary_constant_weights(network):
    """Biases and scales start as zeros and ones, which would hide a mistake in the layers that they belong to."""
    for weight in network.parameters():
        if weight.is_floating_point() and weight.numel() and weight.min() == weight.max():
            weight.data += 0.1 * torch.randn_like(weight)


def shrink(config, limits):
    for name, value in list(vars(config).items()):
        limit = next((most for pattern, most in limits.items() if re.fullmatch(pattern, name)), None)
        if isinstance(value, transformers.PreTrainedConfig):
            shrink(value, limits)
        elif limit and isinstance(value, int):
            setattr(config, name, min(value, limit))
        elif limit and name.endswith("types") and value:
            setattr(config, name, [value[0], value[-1]])
    return config


def tensors_in(result):
    leaves = torch.utils._pytree.tree_leaves(dict(result) if isinstance(result, dict) else result)
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]


def from_transformers(kind, is_small):
    config = shrink(transformers.AutoConfig.for_model(kind), LIMITS if is_small else DEPTH_LIMITS)
    config.use_cache = False
    config._experts_implementation = "batched_mm"  # The default has no translation to ONNX.
    assert weight_count(lambda: transformers.AutoModel.from_config(config)) <= MOST_WEIGHTS, "it is too large"
    network = transformers.AutoModel.from_config(config, dtype=torch.float32).eval()
    vary_constant_weights(network)

    vision = getattr(config, "vision_config", None) or config
    side = getattr(vision, "image_size", None) or 64
    length = 12 if is_small else 100
    samples = {
        "input_ids": zoo.tokens(length, 30),
        "decoder_input_ids": zoo.tokens(length // 2 - 1, 30),
        "pixel_values": zoo.noise(1, getattr(vision, "num_channels", 3), *np.broadcast_to(side, 2)),
        "input_values": zoo.noise(1, 4000 if is_small else 32000),
        "input_features": zoo.noise(1, getattr(config, "num_mel_bins", 80), 3000),
    }
    inputs = {name: x for name, x in samples.items() if name in inspect.signature(network.forward).parameters}
    if "input_ids" in inputs:
        inputs["attention_mask"] = (np.arange(length) < length - 2).astype(np.int64)[None]
    if hasattr(network, "language_model"):  # Pictures and sounds would need their own tokens in the text.
        inputs = {name: inputs[name] for name in ("input_ids", "attention_mask")}

    def call(network, *tensors):
        return tensors_in(network(**dict(zip(inputs, tensors))))

    call(network, *map(torch.from_numpy, inputs.values()))  # It fails far sooner than an export does.
    return network, inputs, call


def drawn(seed):
    """From the two libraries in turn."""
    generator = random.Random(seed)
    families, kinds = (
        generator.sample(names, len(names)) for names in (timm.list_modules(), sorted(MODEL_MAPPING_NAMES))
    )
    return [f"timm.{family}" for family in families], [f"transformers.{kind}" for kind in kinds]


def export(folder):
    library, name = folder.name.split(".", 1)
    random.seed(0)
    torch.manual_seed(0)
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            make = from_timm if library == "timm" else from_transformers
            network, inputs, call = make(name, is_small=folder.parent.name == SMALL)
            inputs = zoo.export(folder / "model.onnx", network, inputs, call)
        assert onnxruntime_session(folder / "model.onnx", optimized=True).run(None, inputs), "it has no output"
    except Exception as error:  # noqa: BLE001
        return Outcome("failed", in_short(error.__cause__ or error, 100))
    np.savez(folder / "inputs.npz", **inputs)
    return Outcome("exported")


def load_the_exporter():
    """Once, for all the processes that export. It takes longer than most exports do."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    network, _, _ = from_transformers("bert", is_small=True)
    torch.onnx.export(network.pooler, (torch.zeros(1, 1, 64),), verbose=False)


def is_exported(folder):
    """Exports it, unless an earlier run has tried."""
    if not folder.exists():
        folder.mkdir(parents=True)
        ((_, outcome),) = outcomes(export, [folder], seconds=90, gigabytes=16)
        (folder / "outcome.txt").write_text(f"{outcome.kind}: {outcome.detail}")
    return (folder / "inputs.npz").exists()


def tried(folder, seed, count):
    """The folders of all that are drawn, until that many are exported."""
    load_the_exporter()
    libraries, places = drawn(seed), []
    for k in range(count):
        places.append(folder / libraries[k % 2].pop())
        while not is_exported(places[-1]):
            places.append(folder / libraries[k % 2].pop())
    return places


def check(folder):
    return compare(folder / "model.onnx", dict(np.load(folder / "inputs.npz")), TOLERANCE, rounds=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--folder", type=Path, default=BUILD / "models", help="where the exports are kept")
    parser.add_argument("--full-width", action="store_true", help="only export them for timing, and print where")
    arguments = parser.parse_args()
    places = tried(arguments.folder / (FULL_WIDTH if arguments.full_width else SMALL), arguments.seed, arguments.count)
    if arguments.full_width:
        print(*filter(is_exported, places), sep="\n")
        return 0
    counts, left_out = collections.Counter(), len(places) - arguments.count
    for folder in filter(is_exported, places):
        ((_, outcome),) = outcomes(check, [folder], seconds=120, gigabytes=16)
        counts[outcome.kind] += 1
        print(f"{folder.name:40} {outcome.kind}: {outcome.detail}", flush=True)
    print(f"{counts['agrees']} of {arguments.count} agree; {left_out} more could not be exported")
    return 0 if counts["agrees"] == arguments.count else 1


if __name__ == "__main__":
    sys.exit(main())
