"""Files for the target `ncnn`, converted by pnnx and run by ncnn."""

import subprocess
import sysconfig

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

import onnxport
from files import floats, outputs, parsed, refusal, saved
from layer_programs import Program
from onnxport._arrays import from_array, to_array
from onnxport._runtimes.ncnn import adapter


@pytest.fixture(scope="module")
def ncnn():
    runtime = adapter()

    def run(file, *arrays):
        runtime.load(file)
        names = [port.name for port in onnx.load(file, load_external_data=False).graph.input]
        feed = {name: from_array(x) for name, x in zip(names, arrays, strict=True)}
        return [to_array(y) for (y,) in runtime.run(feed)]

    return run


def assert_same(got, wanted):
    for i, (a, b) in enumerate(zip(got, wanted, strict=True)):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4, err_msg=f"output {i}", strict=True)


class Each(torch.nn.Module):
    def __init__(self, *functions):
        super().__init__()
        self.functions = functions

    def forward(self, x):
        return tuple(function(x) for function in self.functions)


def check_export(ncnn, path, model, x):
    """Unverified, so that only the profile stands between the model and a wrong result."""
    onnxport.export(model, (x,), path, target="ncnn", verify=False)
    assert onnxport.check(path, target="ncnn").ok
    assert_same(ncnn(path, x.numpy()), [y.detach().numpy() for y in model(x)])


def ramp(*shape):
    return torch.from_numpy(floats(*shape))


FAMILIES = {
    "arithmetic": [
        lambda x: x**3,
        lambda x: (x.abs() + 1) ** -2,
        lambda x: x.relu() ** 2.2,
        lambda x: (x * 0.3).tan(),
        lambda x: (x.abs() + 1).reciprocal(),
        lambda x: F.softplus(x * 50),
        lambda x: F.log_softmax(x * 50, 1),
        lambda x: F.gelu(x) + F.gelu(x, approximate="tanh"),
        lambda x: F.hardswish(x) + F.hardsigmoid(x) + F.silu(x) + F.selu(x) + F.softsign(x),
        lambda x: F.prelu(x, ramp(4)),
    ],
    "layout": [
        lambda x: x[..., 1::3, ::2],
        lambda x: x.flip(0, 3),
        lambda x: x.roll((1, -2), (0, 2)),
        lambda x: x[:, [3, 0, 1, 1]],
        lambda x: x.repeat(2, 1, 1, 2),
        lambda x: F.pixel_shuffle(x, 2),
        lambda x: F.pixel_unshuffle(x, 2),
        lambda x: F.pad(x, (1, 2, 2, 0), "reflect"),
        lambda x: F.pad(x, (1, 2, 2, 0), "circular"),
        lambda x: F.pad(x, (1, -2, 0, 1), value=3),
        lambda x: x.reshape(-1, 2, 2, 3, 2, 4, 2).permute(3, 0, 5, 1, 6, 2, 4).flatten(2),
    ],
    "reductions": [
        lambda x: x.sum(1),
        lambda x: x.sum(-1, keepdim=True),
        lambda x: x.mean((0, 2)),
        lambda x: x - x.mean().exp(),
        lambda x: x.var(1),
        lambda x: x.mean((1, 2, 3)).softmax(0),
        lambda x: F.normalize(x),
        lambda x: F.layer_norm(x, x.shape[1:]),
        lambda x: F.group_norm(x, 2, ramp(4), ramp(4)),
    ],
    "layers": [
        lambda x: F.conv2d(x, ramp(6, 2, 2, 3), padding="same", groups=2),
        lambda x: F.conv1d(x.flatten(2), ramp(3, 4, 3), stride=2),
        lambda x: F.conv3d(x[:, None], ramp(2, 1, 2, 2, 2)).relu().flatten(1, 2),
        lambda x: F.conv_transpose2d(x, ramp(4, 3, 3, 3), None, 2, 1, 1),
        lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: F.linear(F.adaptive_avg_pool2d(x, 1).flatten(1), ramp(5, 4), ramp(5)),
        lambda x: F.scaled_dot_product_attention(x, x.cos(), x.sin(), ramp(6, 6)),
        lambda x: F.scaled_dot_product_attention(x, x, x, torch.ones(6, 1).bool().expand(6, 6)),
    ],
    "sampling": [
        lambda x: F.interpolate(x, scale_factor=2),
        lambda x: F.interpolate(x, (7, 11)),
        lambda x: F.interpolate(x, (7, 11), mode="nearest-exact"),
        lambda x: F.interpolate(x, (9, 5), mode="bilinear"),
        lambda x: F.interpolate(x, (9, 1), mode="bilinear"),
        lambda x: F.interpolate(x, scale_factor=1.7, mode="bilinear"),
        lambda x: F.interpolate(x, scale_factor=1.7, mode="bicubic", align_corners=True),
        lambda x: F.interpolate(x.flatten(2), 20, mode="linear"),
        lambda x: F.grid_sample(x, x[..., :2], align_corners=False),
    ],
}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("family", FAMILIES)
def test_operators(ncnn, path, family, batch):
    check_export(ncnn, path, Each(*FAMILIES[family]), torch.randn(batch, 4, 6, 8))


@pytest.mark.parametrize("seed", range(6))
def test_random_programs(ncnn, path, seed):
    program = Program(seed)
    check_export(ncnn, path, program, *program.example())


def test_outputs_that_only_repeat_a_tensor(ncnn, path):
    check_export(ncnn, path, Each(torch.clone, torch.relu, torch.relu), torch.randn(2, 3))


# pnnx converts each of these without a complaint, and ncnn computes something else.
SILENT_FAULTS = {
    "power": "y = Pow(x, three)",
    "sum": "y = ReduceSum(x, two)",
    "gather": "y = Gather<axis = 2>(x, pair)",
    "maximum": "a = Sin(x) b = Cos(x) y = Max(a, b, x)",
    "blocks": "y = SpaceToDepth<blocksize = 2>(x)",
    "resize": 'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(x, , up)',
    "pool": "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [0, 0, 1, 0]>(x)",
}
CONSTANTS = {
    "three": np.array(3, np.float32),
    "two": np.array([2]),
    "pair": np.array([3, 0]),
    "up": np.array([1, 1, 2, 2], np.float32),
}


@pytest.mark.parametrize("fault", SILENT_FAULTS)
def test_silent_faults_are_real_and_are_reported_and_mended(ncnn, path, tmp_path, fault):
    text = f"g (float[2,3,4,6] x) => (float[a,b,c,d] y) {{ {SILENT_FAULTS[fault]} }}"
    source = saved(parsed(text, 17, 8, **CONSTANTS), tmp_path / "source.onnx")
    x = floats(2, 3, 4, 6)
    wanted = outputs(source, x=x)
    with pytest.raises(AssertionError):
        assert_same(ncnn(source, x), wanted)
    assert not onnxport.check(source, target="ncnn").ok
    onnxport.convert(source, path, target="ncnn", verify=False)
    assert_same(ncnn(path, x), wanted)


def test_verification_runs_on_ncnn_and_the_reported_command_works(path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU()).eval()
    report = onnxport.export(model, (torch.randn(1, 3, 8, 8),), path, target="ncnn")
    assert report.verification.runtime.startswith("ncnn ")
    assert [file.name for file in path.parent.iterdir()] == [path.name]
    assert "pnnx " in str(report)
    program = f"{sysconfig.get_path('platlib')}/pnnx/pnnx"
    subprocess.run([program, path, "fp16=0"], check=True, capture_output=True)
    layers = [line.split()[0] for line in (path.parent / "model.ncnn.param").open()][2:]
    assert layers == ["Input", "Convolution"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.topk(2).values,
        lambda x: x.argmax(1),
        lambda x: x.gather(1, x.argsort(1)),
        lambda x: x.reshape(2, 2, 2, 3, 2).sin(),
        lambda x: torch.ones(3),
        lambda x: x.mean(),
    ],
)
def test_what_has_no_exact_form_is_refused_without_verification(path, function):
    example = (torch.randn(6, 8),)
    error = refusal(onnxport.export, Each(function), example, path, target="ncnn", verify=False)
    assert error.code == "unfit-for-target"
    assert not path.exists()


def test_sizes_must_be_fixed(path):
    example = (torch.randn(2, 3),)
    error = refusal(
        onnxport.export, Each(torch.relu), example, path, shapes={"x": "B,3"}, target="ncnn"
    )
    assert "fixed sizes" in str(error)


@pytest.mark.parametrize(
    ("node", "said"),
    [("y = Softsign(x)", "no layer"), ("y = Hardmax<axis = 1>(x)", "did not convert")],
)
def test_a_node_that_pnnx_leaves_is_an_error(ncnn, path, node, said):
    saved(parsed(f"g (float[2,3] x) => (float[2,3] y) {{ {node} }}", 17, 8), path)
    assert said in refusal(ncnn, path, floats(2, 3)).message


def test_weights_in_a_file_of_their_own(ncnn, path):
    model = parsed(
        "g (float[2,30] x) => (float[2,40] y) { y = MatMul(x, w) }", 17, 8, w=floats(30, 40)
    )
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
    assert_same(ncnn(path, floats(2, 30)), [floats(2, 30) @ floats(30, 40)])
