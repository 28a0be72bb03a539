"""Exports whisper-tiny with its caches, and decodes the same tokens with the files as with PyTorch.

python examples/transcribe.py FOLDER [SPEECH.wav]

The recording must be 16-bit mono at 16 kHz. Without one, the model hears a rising tone.
"""

import sys
import wave
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

import onnxport

NAME, COUNT, RATE = "openai/whisper-tiny", 20, 16_000
folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
if len(sys.argv) > 2:
    with wave.open(sys.argv[2]) as recording:
        audio = np.frombuffer(recording.readframes(30 * RATE), np.int16) / 2**15
else:
    audio = np.sin(600 * np.linspace(0, 4, 4 * RATE) ** 2)

model = WhisperForConditionalGeneration.from_pretrained(NAME).eval()
processor = WhisperProcessor.from_pretrained(NAME)
features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features
start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
prompt = torch.tensor([processor.tokenizer.convert_tokens_to_ids(start)])

# The first step gets empty caches and fills the one for cross-attention. Later steps reuse it.
with torch.no_grad():
    heard = (model.model.encoder(features).last_hidden_state,)
    cache = model(decoder_input_ids=prompt[:, :2], encoder_outputs=heard).cache
print(onnxport.export(model.model.encoder, features, folder / "encoder.onnx"))
report = onnxport.export(
    model,
    (),
    folder / "decoder.onnx",
    {"decoder_input_ids": prompt[:, 2:], "encoder_outputs": heard, "cache": cache},
    shapes={
        "decoder_input_ids": "1,T",
        "cache.self_attention_cache": "1,6,P,64",
        "cache.cross_attention_cache": "1,6,S,64",
    },
    ranges={"T": (1, 224), "P": (0, 224), "S": (0, 1500)},
)
print(report)

encoder = onnxruntime.InferenceSession(folder / "encoder.onnx")
decoder = onnxruntime.InferenceSession(folder / "decoder.onnx")
names = [port.name for port in decoder.get_inputs()]
(encoded,) = encoder.run(None, {"input_features": features.numpy()})
tokens, step = [], prompt.numpy()
past = [np.zeros((1, 6, 0, 64), np.float32)] * (len(names) - 2)
for _ in range(COUNT):
    logits, *past, _ = decoder.run(None, dict(zip(names, [step, encoded, *past], strict=True)))
    step = logits[:, -1:].argmax(-1)
    tokens.append(step.item())

expected, step, cache = [], prompt, None
with torch.no_grad():
    for _ in range(COUNT):
        result = model(decoder_input_ids=step, encoder_outputs=heard, cache=cache)
        step, cache = result.logits[:, -1:].argmax(-1), result.cache
        expected.append(step.item())

print("ONNX Runtime:", processor.tokenizer.convert_ids_to_tokens(tokens))
print("PyTorch:     ", processor.tokenizer.convert_ids_to_tokens(expected))
sys.exit(tokens != expected)
