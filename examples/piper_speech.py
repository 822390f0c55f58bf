"""Speaks a sentence with a voice from rhasspy/piper-voices. Needs the program espeak-ng, for the phonemes.

piper_speech.py en_US-ljspeech-medium.onnx "Hello world." hello.wav

The model decides how long each phoneme lasts, so the shape of its output comes from data.
"""

import json
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np

import taut

voice, sentence, output = sys.argv[1:]
settings = json.loads(Path(voice + ".json").read_text(encoding="utf-8"))

espeak = ["espeak-ng", "-q", "--ipa", "-v", settings["espeak"]["voice"]]
clauses = subprocess.check_output(espeak, input=sentence, encoding="utf-8").strip().splitlines()
numbers = settings["phoneme_id_map"]
phonemes = [phoneme for phoneme in "^" + ", ".join(clauses) + ".$" if phoneme in numbers]
ids = [number for phoneme in "_".join(phonemes) for number in numbers[phoneme]]

scales = [settings["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
feed = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array(scales, np.float32)}
(samples,) = taut.onnx.Session(voice).run(None, feed)

with wave.open(output, "wb") as file:
    file.setnchannels(1)
    file.setsampwidth(2)
    file.setframerate(settings["audio"]["sample_rate"])
    file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
