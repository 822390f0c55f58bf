"""Checks real models against ONNX Runtime. A ratio of times is Taut's over ONNX Runtime's."""

import argparse
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import onnx
import zoo
from comparison import compare, error_of
from isolation import Outcome, in_short, outcomes
from onnx_models import by_onnxruntime, by_taut, declared
from onnx_suite import BUILD

TOLERANCE = 1e-4
# Where activations are rounded to 8 bits, one last bit before the rounding is a whole step after it.
TOLERANCES = {"minilm-int8": 5e-2, "resnet18-int8": 5e-2, "smollm2-f16": 5e-2, "smollm2-4bit": 5e-2}


def size_gather(folder):
    subprocess.run([zoo.tensorflow_python(folder), zoo.ROOT / "examples/tensorflow_size_gather.py"], check=True)
    return Outcome("agrees", "with TensorFlow")


def speech(folder):
    voice, sound = zoo.made(folder, "piper")[0], folder / "speech.wav"
    sentence = "The quick brown fox jumps over the lazy dog."
    subprocess.run([sys.executable, zoo.ROOT / "examples/piper_speech.py", voice, sentence, sound], check=True)
    with wave.open(str(sound)) as file:
        seconds = file.getnframes() / file.getframerate()
    return Outcome("speaks" if 1.5 < seconds < 6 else "differs", f"{seconds:.1f} s in {sound}")


def chat(folder):
    talk = "What is the capital of France?\nAnd of Italy?\n"
    command = [sys.executable, zoo.ROOT / "examples/chat.py", folder / "chat"]
    answers = subprocess.run(command, input=talk, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Outcome("speaks" if "Paris" in answers and "Rome" in answers else "differs", in_short(answers))


def kokoro(folder):
    """Its vocoder takes the phases of a spectrum. Those of the silent bins are rounding noise, which must be fed alike."""
    path, feed = zoo.made(folder, "kokoro")
    model = onnx.load(path)
    unedited = by_taut(model, feed)[0]

    (transform,) = (node for node in model.graph.node if node.op_type == "STFT")
    name = transform.output[0]
    model.graph.output.append(onnx.ValueInfoProto(name=name))
    feed[name] = by_onnxruntime(model, feed)[-1]
    transform.output[0] = model.graph.output[-1].name = "spectrum"
    model.graph.input.append(declared(name, feed[name]))
    expected = by_onnxruntime(model, feed)
    sound, spectrum = map(error_of, by_taut(model, feed), expected)
    runs_unedited = unedited.shape == expected[0].shape and np.isfinite(unedited).all()
    report = f"error {sound:.1e} from the same spectrum, and {spectrum:.1e} in that"
    return Outcome("agrees" if runs_unedited and sound < TOLERANCE and spectrum < 1e-2 else "differs", report)


SPECIAL_CHECKS = {"kokoro": kokoro, "size-gather": size_gather, "speech": speech, "chat": chat}


def main():
    known = list(zoo.MAKERS | SPECIAL_CHECKS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of: {' '.join(known)}")
    parser.add_argument("--folder", type=Path, default=BUILD / "models", help="where the models are kept")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no model {min(unknown)}")

    def check(name):
        if name in SPECIAL_CHECKS:
            return SPECIAL_CHECKS[name](arguments.folder)
        return compare(*zoo.made(arguments.folder, name), TOLERANCES.get(name, TOLERANCE))

    good = True
    for name, outcome in outcomes(check, arguments.names or known, seconds=600, gigabytes=24):
        print(f"{name:16} {outcome.kind}: {outcome.detail}", flush=True)
        good &= outcome.kind in ("agrees", "speaks")
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
