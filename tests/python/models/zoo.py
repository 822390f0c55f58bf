"""Real models, each as its users get it. A maker writes the model to a path, and gives inputs for it.

The makers import their libraries themselves, since that takes seconds and a model is made only once.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).parents[3]
PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def tokens(count, vocabulary):
    return np.random.default_rng(0).integers(1, vocabulary, (1, count))


def download(path, repository, file):
    from huggingface_hub import hf_hub_download

    path.unlink(missing_ok=True)
    path.symlink_to(hf_hub_download(repository, file))


def export(path, network, inputs, call=None, **options):
    """By `torch.onnx.export`. `call(network, *tensors)` picks the outputs, since a graph cannot give objects."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, *tensors):
            return call(self.network, *tensors) if call else self.network(*tensors)

    tensors = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(Wrapper().eval(), tensors, path, input_names=list(inputs), verbose=False, **options)
    used = {value.name for value in onnx.load(path, load_external_data=False).graph.input}
    return {name: array for name, array in inputs.items() if name in used}


def minilm(file):
    def make(path):
        download(path, "Xenova/all-MiniLM-L6-v2", file)
        ids = tokens(128, 30000)
        mask = (np.arange(128) < 100).astype(np.int64)[None]
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}

    return make


def calibrate_batch_norms(network, images):
    """Without this, what passes through a deep network of seeded weights fades, until only its last bias shows."""
    import torch

    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    network.eval()
    for norm in norms:
        norm.momentum = 1
        norm.train()
    if norms:
        with torch.no_grad():
            network(torch.from_numpy(images))
    network.eval()


def from_timm(name, pretrained=False):
    def make(path):
        import timm
        import torch

        torch.manual_seed(0)
        network = timm.create_model(name, pretrained=pretrained)
        if not pretrained:
            calibrate_batch_norms(network, noise(4, 3, 224, 224, seed=1))
        return export(path, network, {"image": noise(1, 3, 224, 224)})

    return make


def resnet18_int8(path):
    from onnxruntime import quantization

    source, inputs = made(path.parents[1], "resnet18")
    batches = iter([{"image": noise(1, 3, 224, 224, seed=seed)} for seed in range(4)])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self):
            return next(batches, None)

    quantization.quantize_static(source, path, Reader())
    return inputs


def whisper_encoder(path):
    import transformers

    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return export(path, encoder, {"features": noise(1, 80, 3000)}, lambda network, x: network(x).last_hidden_state)


def cache_of(tensors):
    import transformers

    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2])):
        cache.update(keys, values, layer)
    return cache


def tensors_of(cache):
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def named(prefix, cache):
    return {f"{prefix}_{k}": tensor.detach().contiguous().numpy() for k, tensor in enumerate(tensors_of(cache))}


def open_lengths(inputs):
    """Lets the caches of earlier tokens have any length."""
    import torch

    length = torch.export.Dim("past", max=400)
    return (tuple({2: length} if name.startswith("past") else None for name in inputs),)


def whisper_decoder(path):
    import torch
    import transformers

    whisper = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    ids = tokens(17, 50000)
    start = whisper(torch.from_numpy(noise(1, 80, 3000)), decoder_input_ids=torch.from_numpy(ids[:, :-1]))
    past = named("past", start.past_key_values.self_attention_cache)
    cross = named("cross", start.past_key_values.cross_attention_cache)
    inputs = {"token": ids[:, -1:], "encoded": start.encoder_last_hidden_state.detach().numpy(), **past, **cross}

    def step(network, token, encoded, *caches):
        cache = transformers.EncoderDecoderCache(cache_of(caches[: len(past)]), cache_of(caches[len(past) :]))
        logits = network(decoder_input_ids=token, encoder_outputs=(encoded,), past_key_values=cache).logits
        return logits, *tensors_of(cache.self_attention_cache)

    return export(path, whisper, inputs, step, dynamic_shapes=open_lengths(inputs))


def smollm2(path, dtype="float32"):
    import torch
    import transformers

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=getattr(torch, dtype))
    ids = tokens(129, 49000)
    inputs = {"token": ids[:, -1:], **named("past", network(torch.from_numpy(ids[:, :-1])).past_key_values)}

    def step(network, token, *past):
        cache = cache_of(past)
        return network(token, past_key_values=cache).logits, *tensors_of(cache)

    return export(path, network, inputs, step, dynamic_shapes=open_lengths(inputs))


def smollm2_4bit(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source, inputs = made(path.parents[1], "smollm2")
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return inputs


def detr(path):
    import transformers

    def detect(network, image):
        found = network(image)
        return found.logits, found.pred_boxes

    network = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return export(path, network, {"image": noise(1, 3, 320, 416)}, detect)


def piper(path):
    download(path, *PIPER_VOICE)
    download(path.with_suffix(".onnx.json"), PIPER_VOICE[0], PIPER_VOICE[1] + ".json")
    numbers = json.loads(path.with_suffix(".onnx.json").read_text())["phoneme_id_map"]
    ids = np.array([[numbers[sound][0] for sound in "_".join("^ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps.$")]])
    without_noise = np.array([0, 1, 0], np.float32)
    return {"input": ids, "input_lengths": np.array([ids.shape[1]]), "scales": without_noise}


def kokoro(path):
    download(path, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    ids = np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 4, 0]])  # "Hello world."
    return {"input_ids": ids, "style": noise(1, 256) * np.float32(0.1), "speed": np.ones(1, np.float32)}


def tensorflow_python(folder):
    """TensorFlow and tf2onnx pin their own versions of protobuf and onnx."""
    command = [ROOT / "scripts/venv", folder / "tensorflow-venv", "tensorflow-cpu", "tf2onnx"]
    return subprocess.check_output(command, text=True).strip()


def from_keras(name, sample):
    def make(path):
        command = [tensorflow_python(path.parents[1]), Path(__file__).with_name("keras_models.py"), name, path]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": ""})
        return {onnx.load(path).graph.input[0].name: sample}

    return make


MAKERS = {
    "minilm": minilm("onnx/model.onnx"),
    "minilm-int8": minilm("onnx/model_quantized.onnx"),
    "resnet18": from_timm("resnet18.a1_in1k", pretrained=True),
    "resnet50": from_timm("resnet50.a1_in1k", pretrained=True),
    "resnet18-int8": resnet18_int8,
    "mobilenetv3": from_timm("mobilenetv3_large_100"),
    "vit-small": from_timm("vit_small_patch16_224"),
    "whisper-encoder": whisper_encoder,
    "whisper-decoder": whisper_decoder,
    "smollm2": smollm2,
    "smollm2-f16": lambda path: smollm2(path, "float16"),
    "smollm2-4bit": smollm2_4bit,
    "detr": detr,
    "piper": piper,
    "kokoro": kokoro,
    "keras-cnn": from_keras("cnn", noise(2, 64, 64, 3)),
    "keras-lstm": from_keras("lstm", tokens(40, 1000).astype(np.int32).reshape(2, 20)),
}


def made(folder, name):
    """The path of a model and its inputs. It is made unless the folder has it already."""
    path, inputs = folder / name / "model.onnx", folder / name / "inputs.npz"
    if not inputs.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(inputs, **MAKERS[name](path))
    return path, dict(np.load(inputs))
