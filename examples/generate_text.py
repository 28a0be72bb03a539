"""Exports distilgpt2 with its cache, and generates the same tokens in ONNX Runtime and PyTorch."""

import sys

import numpy as np
import onnxruntime
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import onnxport

NAME, COUNT = "distilbert/distilgpt2", 20
path = sys.argv[1] if len(sys.argv) > 1 else "distilgpt2.onnx"
model = AutoModelForCausalLM.from_pretrained(NAME).eval()
tokenizer = AutoTokenizer.from_pretrained(NAME)
prompt = tokenizer("The old lighthouse keeper opened the door and", return_tensors="pt").input_ids

# Any filled cache will do as the example. The range of P starts at 0, which is the prompt's step.
with torch.no_grad():
    cache = model(prompt[:, :4]).cache
report = onnxport.export(
    model,
    (prompt[:, 4:], cache),
    path,
    shapes={"input_ids": "B,T", "cache": "B,12,P,64"},
    ranges={"T": (1, 512), "P": (0, 512)},
)
print(report)

session = onnxruntime.InferenceSession(path)
names = [port.name for port in session.get_inputs()]
tokens, step = [], prompt.numpy()
past = [np.zeros((1, 12, 0, 64), np.float32)] * (len(names) - 1)
for _ in range(COUNT):
    logits, *past = session.run(None, dict(zip(names, [step, *past], strict=True)))
    step = logits[:, -1:].argmax(-1)
    tokens.append(step.item())

expected = model.generate(prompt, max_new_tokens=COUNT, do_sample=False)[0, -COUNT:].tolist()
print("ONNX Runtime:", repr(tokenizer.decode(tokens)))
print("PyTorch:     ", repr(tokenizer.decode(expected)))
sys.exit(tokens != expected)
