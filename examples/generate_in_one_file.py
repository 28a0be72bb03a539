"""Exports a greedy loop over distilgpt2 as one file, which keeps its cache and stops by itself."""

import sys

import onnxruntime
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import onnxport

NAME, MOST_TOKENS = "distilbert/distilgpt2", 30


class Greedy(torch.nn.Module):
    def __init__(self, decoder):
        super().__init__()
        self.decoder = decoder

    def forward(self, prompt, end):
        tokens, step, cache = prompt, prompt, None
        for _ in range(MOST_TOKENS):
            output = self.decoder(step, cache)
            step, cache = output.logits[:, -1:].argmax(-1), output.cache
            tokens = torch.cat([tokens, step], 1)
            if step == end:
                break
        return tokens


path = sys.argv[1] if len(sys.argv) > 1 else "greedy.onnx"
model = Greedy(AutoModelForCausalLM.from_pretrained(NAME)).eval()
tokenizer = AutoTokenizer.from_pretrained(NAME)


def inputs(text, end):
    prompt = tokenizer(text, return_tensors="pt").input_ids
    return prompt, torch.tensor(tokenizer.convert_tokens_to_ids(end))


example = inputs("The old lighthouse keeper opened the door and", ".")
print(onnxport.export(model, example, path, shapes={"prompt": "1,T"}, ranges={"T": (1, 256)}))

session, differs = onnxruntime.InferenceSession(path), False
for text, end in [
    ("Yesterday", "."),
    ("The capital of France is a city where", "."),
    ("Thanks for reading! Follow me on Twitter", tokenizer.eos_token),
]:
    prompt, end = inputs(text, end)
    (tokens,) = session.run(None, {"prompt": prompt.numpy(), "end": end.numpy()})
    with torch.no_grad():
        expected = model(prompt, end)
    print("ONNX Runtime:", repr(tokenizer.decode(tokens[0])))
    print("PyTorch:     ", repr(tokenizer.decode(expected[0])))
    differs |= tokens.tolist() != expected.tolist()
sys.exit(differs)
