"""Updated buffers become inputs and outputs, and decoders export with their own caches."""

import pytest
import torch
import transformers

import onnxport
from onnxport._tree import map_tensors, tensors
from support import run


class Stateful(torch.nn.Module):
    def __init__(self, step, persistent=True):
        super().__init__()
        self.register_buffer("level", torch.tensor([0.0, 2.0] * 4), persistent)
        self.register_buffer("scale", torch.tensor(3.0))
        self.step, self.calls, self.plain = step, 0, torch.ones(8)
        self.eval()

    def forward(self, x):
        self.step(self, x)
        return (x - self.level[:8]) * self.scale * self.plain + self.calls


def only_for_long_inputs(self, x):
    if len(x) > 3:
        self.level += x[3]


def assert_steps_agree(path, model):
    state = model.level.clone()
    for rows in (1, 5, 2, 4):
        x = torch.randn(rows, 8)
        y, state = map(torch.from_numpy, run(path, x, state))
        torch.testing.assert_close((y, state), (model(x), model.level))


@pytest.mark.parametrize(
    "step",
    [
        lambda self, x: self.level.lerp_(x.mean(0), 0.25),
        lambda self, x: self.level.add_(1),
        lambda self, x: self.level[1::2].view(2, 2).add_(len(x)),
        lambda self, x: torch.add(self.level, x[0], out=self.level),
        lambda self, x: setattr(self.level, "data", self.level + 1),
        lambda self, x: setattr(self, "level", self.level + x[0]),
        lambda self, x: setattr(self, "level", self.level + 1),
        lambda self, x: setattr(self, "level", self.level + len(x)),
        lambda self, x: setattr(self, "level", x[0] * 2),
        only_for_long_inputs,
    ],
)
def test_an_updated_buffer_is_state(step, path):
    model = Stateful(step)
    level = model.level
    report = onnxport.export(model, torch.zeros(2, 8), path, shapes={"x": "B,8"})
    assert [port.name for port in report.inputs] == ["x", "state.level"]
    assert [port.name for port in report.outputs] == ["output", "state.level.next"]
    assert report.verification.trials[-1].purpose == "call 3 in a row"
    assert model.level is level
    assert level.tolist() == [0, 2] * 4
    assert_steps_agree(path, model)


def test_a_file_with_state_can_be_verified_later(path):
    model = Stateful(lambda self, x: self.level.add_(x[0]), persistent=False)
    onnxport.export(model, torch.ones(2, 8), path)
    assert onnxport.verify(model, path).verification.largest_error < 1e-5


def test_state_that_grows_needs_a_shape(path):
    model = Stateful(lambda self, x: setattr(self, "level", torch.cat([x[0], self.level])))
    with pytest.raises(onnxport.Error, match=r"(?s)\[8\] before a call.*\[16\] after"):
        onnxport.export(model, torch.ones(2, 8), path, verify=False)
    onnxport.export(model, torch.ones(2, 8), path, shapes={"x": "B,8", "state.level": "N"})
    assert_steps_agree(path, model)


def counting(self, x):
    self.calls += 1


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, x: self.plain.add_(x[0]), "in place"),
        (lambda self, x: setattr(self, "plain", self.plain + x[0]), "replaces `plain`"),
        (counting, "a call changes `calls`"),
    ],
)
def test_state_outside_buffers_is_refused(step, message, path):
    model = Stateful(step)
    with pytest.raises(onnxport.Error, match=rf"(?s)error\[state\].*{message}"):
        onnxport.export(model, torch.ones(2, 8), path)
    assert (model.calls, model.plain.sum()) == (0, 8)


def test_an_older_view_of_state_is_refused(path):
    model = Stateful(lambda self, x: self.level.add_(x[0]))
    model.plain = model.level[:8]
    with pytest.raises(onnxport.Error, match="`level`, which is state, by another name"):
        onnxport.export(model, torch.ones(2, 8), path, verify=False)


def test_state_may_share_a_storage_but_no_element(path):
    def step(self, x):
        self.level += x[0]
        self.plain += 1

    model, both = Stateful(step), torch.ones(8, 2)
    del model.plain
    model.level = both[:, 0]
    model.register_buffer("plain", both[:, 1])
    assert len(onnxport.export(model, torch.ones(2, 8), path).inputs) == 3
    model.plain = both.flatten()[:8]
    with pytest.raises(onnxport.Error, match="`level` and `plain` are state, and share memory"):
        onnxport.export(model, torch.ones(2, 8), path, verify=False)


@pytest.mark.parametrize(
    ("kind", "momentum"),
    [(torch.nn.BatchNorm1d, 0.3), (torch.nn.BatchNorm1d, None), (torch.nn.InstanceNorm1d, 0.3)],
)
def test_running_statistics_are_state(kind, momentum, path):
    class Adapting(kind):
        def train(self, mode=True):
            return super().train(True)

    model = Adapting(4, momentum=momentum, affine=True, track_running_stats=True)
    report = onnxport.export(
        model, torch.randn(2, 4, 6), path, shapes={"input": "B,4,T"}, ranges={"T": (2, 16)}
    )
    buffers = [model.get_buffer(port.name.removeprefix("state.")) for port in report.inputs[1:]]
    assert len(buffers) >= 2
    state = [buffer.clone() for buffer in buffers]
    for batch, length in ((1, 2), (3, 9), (2, 5)):
        x = torch.randn(batch, 4, length) + 2
        y, *state = map(torch.from_numpy, run(path, x, *state))
        torch.testing.assert_close((y, state), (model(x), buffers), rtol=1e-4, atol=1e-4)


def test_a_write_that_changes_nothing_is_no_state(path):
    model = Stateful(lambda self, x: self.level.clamp_(max=5))
    assert len(onnxport.export(model, torch.ones(2, 8), path).inputs) == 1


def assert_decodes_alike(path, model, arguments, name, lengths):
    """Starts from an empty cache, and feeds the file its own."""
    ours = [tensor[:, :, :0] for _, tensor in tensors(arguments["cache"])]
    arguments = arguments | {"cache": None}
    others = [tensor for _, tensor in tensors(arguments | {name: None})]
    for length in lengths:
        tokens = torch.randint(50, (1, length))
        got = list(map(torch.from_numpy, run(path, tokens, *others, *ours)))
        with torch.no_grad():
            wanted = model(**arguments | {name: tokens})
        arguments["cache"] = wanted.cache
        torch.testing.assert_close(got, [tensor for _, tensor in tensors(wanted)])
        ours = got[1 : 1 + len(ours)]


def small_decoder(kind, **settings):
    sizes = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 16, "head_dim": 8}
    counts = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **counts, **settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


@pytest.mark.parametrize(
    ("kind", "settings", "past"),
    [("gpt2", {}, 3), ("llama", {}, 0), ("mistral", {"sliding_window": 32}, 3)],
)
def test_a_decoder_exports_with_its_cache(kind, settings, past, path):
    model = small_decoder(kind, **settings)
    cache = model(torch.tensor([[1, 2, 3]])).cache
    arguments = {
        "input_ids": torch.tensor([[4, 5]]),
        "cache": map_tensors(cache, lambda tensor: tensor[:, :, :past]),
    }
    shapes = {"input_ids": "1,T", "cache": "1,2,P,8"}
    onnxport.export(model, (), path, arguments, shapes=shapes, ranges={"T": (1, 16), "P": (0, 48)})
    assert_decodes_alike(path, model, arguments, "input_ids", [5, 1, 1, 3])


def test_an_encoder_decoder_exports_with_its_cache(path):
    sizes = {"vocab_size": 50, "d_model": 16, "pad_token_id": 0, "max_source_positions": 6}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**sizes)).eval()
    arguments = {
        "decoder_input_ids": torch.tensor([[4, 5]]),
        "encoder_outputs": (torch.randn(1, 6, 16),),
    }
    arguments["cache"] = model(**arguments).cache
    shapes = {
        "decoder_input_ids": "1,T",
        "cache.self_attention_cache": "1,2,P,8",
        "cache.cross_attention_cache": "1,2,S,8",
    }
    ranges = {"T": (1, 16), "P": (0, 48), "S": (0, 6)}
    onnxport.export(model, (), path, arguments, shapes=shapes, ranges=ranges)
    assert_decodes_alike(path, model, arguments, "decoder_input_ids", [4, 1, 1])


def test_a_full_layer_tells_the_position_to_sliding_ones(path):
    kinds = ["sliding_attention", "full_attention"]
    model = small_decoder("qwen2", use_sliding_window=True, sliding_window=4, layer_types=kinds)
    arguments = {"input_ids": torch.tensor([[4, 5]]), "cache": model(torch.tensor([[1, 2]])).cache}
    shapes = {"input_ids": "1,T", "cache.layers.0": "1,2,W,8", "cache.layers.1": "1,2,P,8"}
    ranges = {"T": (1, 16), "P": (0, 48), "W": (0, 3)}
    onnxport.export(model, (), path, arguments, shapes=shapes, ranges=ranges)
    assert_decodes_alike(path, model, arguments, "input_ids", [2, 1, 1, 1, 3])


def test_a_static_cache(path):
    model = small_decoder("llama")
    cache = transformers.StaticCache(model.config, 12)
    with torch.no_grad():
        model(torch.tensor([[1, 2]]), cache=cache)
        arguments = {"input_ids": torch.tensor([[4, 5]]), "cache": cache}
        onnxport.export(model, (), path, arguments, shapes={"input_ids": "1,T"})
        ours = [tensor.clone() for _, tensor in tensors(cache)]
        for tokens in torch.randint(50, (3, 1, 1)):
            logits, *ours = map(torch.from_numpy, run(path, tokens, *ours))
            torch.testing.assert_close(logits, model(tokens, cache=cache).logits)
