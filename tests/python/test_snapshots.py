"""The text of each diagnostic, as the example in its explanation brings it about.

A test is named after its code. `EXPECTTEST_ACCEPT=1 pytest` writes the present texts into this
file; after many changes it needs a second run.
Codes that no input is known to reach are in tests/cpp/snapshots_test.cpp, and those of the native
program in tests/native.
"""
# ruff: noqa: E501
# fmt: off

import re

import pytest
import torch
from expecttest import assert_expected_inline as expect

import onnxport
from scenes import explanations, failure_of
from support import Call

# Lists that grow, versions, and the words of other people's errors.
VARYING = [
    (r" +(?=\n)", ""),
    (r"(?<=its error is )\S+", "..."),
    (r"(?<=the targets are ).*(?=;)", "..."),
    (r"(?<=onnxruntime )[\d.]+\d", "VERSION"),
    (r"(?<=PyTorch )\S+(?= no longer)", "VERSION"),
    (r"((?<=[a-z]Error: )|(?<= Fail: )).*", "..."),
    (r"(?<=\[ONNXRuntimeError\]).*", " ..."),
]


def steady(text):
    for varying, fixed in VARYING:
        text = re.sub(varying, fixed, text)
    return text.rstrip()


@pytest.fixture
def shown(request, scene, monkeypatch):
    code = request.node.name.removeprefix("test_").replace("_", "-")
    text = failure_of(code, explanations()[code]["example"], monkeypatch).replace(f"{scene}/", "")
    assert text.startswith(f"error[{code}]"), text
    return steady(text)


def test_usage(shown):
    expect(shown, """\
error[usage]: out is required
  = help: see `onnxport convert --help`""")


def test_bad_argument(shown):
    expect(shown, """error[bad-argument]: `shapes` must be a dict keyed by name, not ['B,T,8']""")


def test_bad_example(shown):
    expect(shown, """\
error[bad-example]: `x` is float32 in one example and float64 in another
  = note: in examples[0]""")


def test_bad_factory(shown):
    expect(shown, """error[bad-factory]: cannot load `net.py:biuld`: AttributeError: ...""")


def test_bad_weights(shown):
    expect(shown, """error[bad-weights]: cannot load the weights in `other.pt`: RuntimeError: ...""")


def test_bad_shape(shown):
    expect(shown, """\
error[bad-shape]: cannot read the shape `-1,8`: a size cannot be negative; give a name, such as `B`, to an axis that varies
  = help: write a shape like `B,3,32*H,32*W`""")


def test_bad_range(shown):
    expect(shown, """\
error[bad-range]: the range 64..1 of `T` is empty
  = help: give the lowest size and then the highest; both are included""")


def test_unknown_input(shown):
    expect(shown, """\
error[unknown-input]: the model has no input `image`
  = note: the parameters of `forward` are `x`
  = help: give shapes only for the example's tensors: `x`""")


def test_unknown_size(shown):
    expect(shown, """\
error[unknown-size]: `S` has a range, but no shape names it
  = help: the shapes name `B`, `T`""")


def test_undetermined_size(shown):
    expect(shown, """\
error[undetermined-size]: no axis determines `H`, which `x` has in `H*W`
  = help: give that axis a name of its own, or write some axis like `H`, `32*H` or `H+1`""")


def test_shape_mismatch(shown):
    expect(shown, """\
error[shape-mismatch]: the shape [B, 5*T, 8] does not fit `x`, which is [2, 12, 8] in the example: no whole `T` makes `5*T` equal 12
  = help: correct the shape, or give an example that fits it""")


def test_outside_range(shown):
    expect(shown, """\
error[outside-range]: the example has T=12, outside its range 1..4
  = help: widen the range, or give an example inside it""")


def test_unknown_target(shown):
    expect(shown, """\
error[unknown-target]: there is no target `nowhere`
  = help: the targets are ...; or give the path of a profile""")


def test_unsupported_option(shown):
    expect(shown, """error[unsupported-option]: cannot skip `no_such_pass`: onnxport knows no such pass""")


def test_unknown_code(shown):
    expect(shown, """\
error[unknown-code]: there is no code `frozen-sise`
  = help: did you mean `frozen-size`?""")


def test_cannot_read(shown):
    expect(shown, """error[cannot-read]: cannot read `missing.onnx`: No such file or directory""")


def test_cannot_write(shown):
    expect(shown, """\
error[cannot-write]: cannot write `missing/out.onnx`: No such file or directory
  = help: choose a file in a folder that exists, is writable and has room""")


def test_no_torch(shown):
    expect(shown, """\
error[no-torch]: exporting needs PyTorch: ModuleNotFoundError: ...
  = help: install it with `pip install 'torch>=2.13'`""")


def test_old_torch(shown):
    expect(shown, """\
error[old-torch]: onnxport needs PyTorch 2.13 or newer, and this is 1.13.1
  = help: install it with `pip install 'torch>=2.13'`""")


def test_no_runtime(shown):
    expect(shown, """\
error[no-runtime]: verifying needs ONNX Runtime: ModuleNotFoundError: ...
  = help: install it with `pip install onnxruntime`, or turn verification off""")


def test_interrupted(shown):
    expect(shown, """error[interrupted]: stopped by Ctrl-C""")


def test_frozen_size(shown):
    expect(shown, """\
error[frozen-size]: the size `T` varies, but is used as text
 --> example.py:3
3 | return x * len(str(x.shape[1]))
  = note: the file would be right only where it is 12, as in the example; lookups over more than 8 values of a size are not supported
  = help: write 12 for `T` in the shapes, and export one file for each size""")


def test_value_dependent(shown):
    expect(shown, """\
error[value-dependent]: a number that depends on tensor values or on the pass of a loop is used as text
 --> example.py:3
3 | return x * len(str(x.sum().item()))
  = help: keep the values in tensors, as with `torch.where` for a choice or a tensor for a table""")


def test_model_raised(shown):
    expect(shown, """\
error[model-raised]: the model raised: RuntimeError: ...
 --> example.py:3
3 | return x @ torch.ones(5, 5)""")


def test_no_outputs(shown):
    expect(shown, """error[no-outputs]: the model returns no tensor""")


def test_untraceable(shown):
    expect(shown, """\
error[untraceable]: the model raises only while it is recorded: TypeError: ...
 --> example.py:3
3 | return x * int.bit_length(x.shape[1])
  = help: give the sizes that it uses fixed values in the shapes""")


def test_unjoinable_branch(shown):
    expect(shown, """\
error[unjoinable-branch]: one file cannot hold both sides of `B != 1`
 --> example.py:3
3 | return x.mean(1).squeeze()
  = note: they give the output `output` different ranks or types
  = help: narrow the range of `B` to 2..""")


def test_untraced_side(shown):
    expect(shown, """\
error[untraced-side]: the model could not be followed where `T >= 21`
 --> example.py:4
4 | return x * int.bit_length(x.shape[1])
  = note: at B=2 T=21 it raised: TypeError: ...
  = help: narrow the range of `T` to 1..20""")


def test_too_many_paths(shown):
    expect(shown, """\
error[too-many-paths]: there are more than 64 ways through the model from here
 --> example.py:3
3 | return x * len(str([bool(x[0, 0, i] > 0) for i in range(8)]))
  = help: keep the values in tensors, as with `torch.where` for a choice or a tensor for a table""")


def test_caught_exception(shown):
    expect(shown, """\
error[caught-exception]: the model may catch an error that depends on this matrix
 --> example.py:4
4 | return torch.linalg.cholesky(x[0].T @ x[0])
  = help: use the function's `_ex` form, and test its `info` with `if`""")


def test_loop_state(shown):
    expect(shown, """\
error[loop-state]: what the passes of this loop hand on keeps changing its form
 --> example.py:3
3 | for _ in range(x.shape[1]):
  = help: hand on only tensors and numbers, or lists that grow by tensors of one shape""")


def test_recursion(shown):
    expect(shown, """\
error[recursion]: `forward` calls itself to a depth that the inputs decide
 --> example.py:3
3 | return x if x.abs().max() < 1 else self.forward(x / 2)
  = help: write it as a `while` loop, or keep the depth below 16""")


def test_side_effect(shown):
    expect(shown, """\
error[side-effect]: this saves to a file, which the exported model cannot do
 --> example.py:4
4 | torch.save(x, "overflow.pt")
  = help: move it out of the exported call""")


def test_lost_tensor(shown):
    expect(shown, """\
error[lost-tensor]: this uses a tensor that was made out of onnxport's sight
 --> example.py:3
3 | return torch.from_dlpack(torch.to_dlpack(x + 1))
  = note: it may depend on the inputs, by way of another thread, DLPack, `vmap`, a tensor subclass or a C extension
  = help: compute it with PyTorch operators, in the thread that calls the model""")


def test_lost_size(shown):
    expect(shown, """\
error[lost-size]: this uses a number that left a loop or a branch out of sight
 --> example.py:6
6 | return x * counts.get()
  = help: hand it on in a local variable, or return it""")


def test_hidden_code(shown):
    expect(shown, """\
error[hidden-code]: the model turns inference mode off, which hides its sizes
 --> example.py:4
4 | return x.reshape(x.shape[0], -1)
  = help: leave out `torch.inference_mode(False)`""")


def test_state(shown):
    expect(shown, """\
error[state]: output `output` depends on earlier calls, through something that is no buffer
  = note: a call changes `total`
  = help: keep it in a tensor from `register_buffer`, or pass it in and return it""")


def test_random(shown):
    expect(shown, """\
error[random]: `aten::randn_like` draws random numbers, so no file can be shown to match
 --> example.py:3
3 | return x + torch.randn_like(x)
  = note: that tensor is read at example.py:3
  = help: draw them outside the model and pass them in""")


def test_uncertain_alias(shown):
    expect(shown, """\
error[uncertain-alias]: this writes to a view whose elements may overlap
 --> example.py:3
3 | return x.clone().unfold(2, 2, 1).add_(1)
  = help: write to a `clone()`""")


def test_resized_tensor(shown):
    expect(shown, """\
error[resized-tensor]: this resizes an `out` tensor that has elements, which PyTorch deprecates
 --> example.py:3
3 | return torch.neg(x, out=torch.empty(3))
  = help: give it the shape of the result""")


def test_size_overflow(shown):
    expect(shown, """\
error[size-overflow]: arithmetic on sizes does not fit in 64 bits
 --> example.py:3
3 | return x / (x.shape[1] * 2**62 * 4)
  = help: use smaller numbers, or make the axis a fixed size""")


def test_unsupported_operator(shown):
    expect(shown, """\
error[unsupported-operator]: the operator `aten::linalg_eigvals` is not supported
 --> example.py:3
3 | return torch.linalg.eigvals(x[0].T @ x[0])
  = help: say how to export it with `onnxport.substitute`""")


def test_unsupported_type(shown):
    expect(shown, """\
error[unsupported-type]: tensors of type float8_e8m0fnu are not supported
 --> example.py:3
3 | return x.to(torch.float8_e8m0fnu)
  = help: compute with unquantized tensors of the usual types""")


def test_unsupported_tensor(shown):
    expect(shown, """\
error[unsupported-tensor]: the model holds a tensor that is sparse or has no data
 --> example.py:2
2 | model.forward = lambda x: x[0] @ weight
  = help: load the weights of a model on the `meta` device, and use `.to_dense()` on sparse weights""")


def test_unsupported_input(shown):
    expect(shown, """\
error[unsupported-input]: input `x` is nested or sparse
  = help: pass a dense tensor""")


def test_bad_substitute(shown):
    expect(shown, """\
error[bad-substitute]: the substitute does not fit this call: missing a required argument: 'alpha'
 --> example.py:3
3 | return x * torch.sigmoid(alpha * x)
  = help: give it the parameters of the original""")


def test_no_model(shown):
    expect(shown, """\
error[no-model]: `other.pt` holds no model: it is from `torch.save`, which keeps weights but no code
  = note: if a whole module was pickled, save its `state_dict()`: onnxport runs no pickled code
  = help: write a function that builds the model, and run `onnxport export file.py:function OUT --weights other.pt --input ...`""")


def test_bad_archive(shown):
    expect(shown, """\
error[bad-archive]: the file is damaged: it starts as a ZIP archive, but has no list of entries, as if it were cut short
  = help: copy it or save it again""")


def test_unknown_version(shown):
    expect(shown, """\
error[unknown-version]: onnxport cannot read this saved program: its schema is version 99, not 8
  = help: save it again with the PyTorch that onnxport is installed with, or update onnxport""")


def test_pickled(shown):
    expect(shown, """\
error[pickled]: `weight` is pickled, and onnxport runs no pickled code
  = help: make it a plain tensor, and save the program again with a recent PyTorch""")


def test_outside_program(shown):
    expect(shown, """\
error[outside-program]: the saved program does not cover the sizes asked for: `x` is float32[s77, 8]
  = help: ask for fewer, or save it again with other `dynamic_shapes`""")


def test_unsupported_program(shown):
    expect(shown, """\
error[unsupported-program]: onnxport cannot read `is_fine(x.size())` in the saved program
  = help: save the program with fixed sizes, or export the model itself""")


def test_no_torchscript(shown):
    expect(shown, """\
error[no-torchscript]: PyTorch VERSION no longer loads TorchScript
  = help: convert the file with PyTorch 2.13 to 2.16""")


def test_bad_file(shown):
    expect(shown, """\
error[bad-file]: the file is an HTML page, not an ONNX model
  = note: while reading `page.onnx`
  = help: download the file itself, not the page that shows it""")


def test_bad_external_data(shown):
    expect(shown, """\
error[bad-external-data]: the external data `alone.onnx.data` is missing
  = note: in the tensor `w`
  = note: while reading `alone.onnx`
  = help: the model's weights are in that file; put it beside the model""")


def test_bad_tensor(shown):
    expect(shown, """\
error[bad-tensor]: a tensor has too few bytes: 8, where float32[3] needs 12
  = note: in the tensor `w`
Checked example.onnx: 1 problem in 1 node""")


def test_too_large(shown):
    expect(shown, """\
error[too-large]: the file has 3000000000 bytes, and an ONNX file less than 2 GB
  = note: while reading `huge.onnx`
  = help: save the model with its weights as external data""")


def test_too_deep(shown):
    expect(shown, """\
error[too-deep]: bodies are nested more than 64 deep
  = note: while reading `nested.onnx`""")


def test_unsupported_opset(shown):
    expect(shown, """\
error[unsupported-opset]: onnxport cannot write opset 5
  = help: ask for an opset from 7 to 29""")


def test_unknown_name(shown):
    expect(shown, """error[unknown-name]: the model's main graph has no tensor `hiden`""")


def test_unknown_type(shown):
    expect(shown, """\
error[unknown-type]: `hidden` cannot be an input: its element type is unknown
  = help: cut at another tensor, or declare this one in the file's `value_info`""")


def test_input_needed(shown):
    expect(shown, """\
error[input-needed]: cannot drop the input `x`: the Relu node that gives `hidden` reads it
  = help: drop the outputs that depend on it too""")


def test_cannot_edit(shown):
    expect(shown, """error[cannot-edit]: the model cannot be edited: its training information refers to it""")


def test_undefined_value(shown):
    expect(shown, """\
error[undefined-value]: the Add node that gives `y` reads `ghost`, which nothing defines
Checked example.onnx: 1 problem in 1 node""")


def test_defined_twice(shown):
    expect(shown, """\
error[defined-twice]: the value `y` is defined twice
Checked example.onnx: 1 problem in 2 nodes""")


def test_cycle(shown):
    expect(shown, """\
error[cycle]: the graph has a cycle: the Add node that gives `a` needs its own result
  = note: each of these reads the next: the Add node that gives `a`, the Neg node that gives `y`
Checked example.onnx: 1 problem in 2 nodes""")


def test_unsorted(shown):
    expect(shown, """\
error[unsorted]: the Neg node that gives `y` comes before the Abs node that gives `a`, which it reads
  = help: `onnxport convert` sorts the nodes
Checked example.onnx: 1 problem in 2 nodes""")


def test_unnamed_value(shown):
    expect(shown, """\
error[unnamed-value]: an input or an initializer has no name
Checked example.onnx: 1 problem in 1 node""")


def test_unnamed_graph(shown):
    expect(shown, """\
error[unnamed-graph]: the graph has no name
Checked nameless.onnx: 1 problem in 2 nodes""")


def test_bad_version(shown):
    expect(shown, """\
error[bad-version]: the newest IR version that onnxport knows is 14, not 99
Checked example.onnx: 1 problem in 1 node""")


def test_bad_opset(shown):
    expect(shown, """\
error[bad-opset]: the newest opset of `ai.onnx` that onnxport knows is 29, not 99
  = note: its operators were not checked
Checked example.onnx: 1 problem in 1 node""")


def test_missing_opset(shown):
    expect(shown, """\
error[missing-opset]: the com.example::Scale node that gives `y` is of the domain `com.example`, which is not imported
Checked example.onnx: 1 problem in 1 node
  note: ONNX does not define these operators, so they were not checked: com.example::Scale""")


def test_unknown_operator(shown):
    expect(shown, """\
error[unknown-operator]: the Gelu node that gives `y` needs opset 20, but the file imports 17
Checked example.onnx: 1 problem in 1 node""")


def test_wrong_count(shown):
    expect(shown, """\
error[wrong-count]: the Add node that gives `y` has 1 input, and must have exactly 2
Checked example.onnx: 1 problem in 1 node""")


def test_bad_attribute(shown):
    expect(shown, """\
error[bad-attribute]: the Relu node that gives `y` has the attribute `alpha`, which opset 18 does not know
Checked example.onnx: 1 problem in 1 node""")


def test_missing_attribute(shown):
    expect(shown, """\
error[missing-attribute]: the Concat node that gives `y` lacks the attribute `axis`
Checked example.onnx: 1 problem in 1 node""")


def test_wrong_type(shown):
    expect(shown, """\
error[wrong-type]: the Add node that gives `y` needs one type for `x`, which is float32, and `n`, which is int64
Checked example.onnx: 1 problem in 1 node""")


def test_missing_type(shown):
    expect(shown, """\
error[missing-type]: the input `x` declares no shape
  = note: sizes may be left open, but ONNX asks for the number of axes
Checked example.onnx: 1 problem in 1 node""")


def test_wrong_shape(shown):
    expect(shown, """\
error[wrong-shape]: the Add node that gives `y` cannot run: the shapes do not broadcast
  = note: it reads `x`: float32[2, 3], `z`: float32[4]
Checked example.onnx: 1 problem in 1 node""")


def test_wrong_declaration(shown):
    expect(shown, """\
error[wrong-declaration]: `y` is declared as float32[2, 3], but the Transpose node that gives `y` gives float32[3, 2]
Checked example.onnx: 1 problem in 1 node""")


def test_verification_failed(shown):
    expect(shown, """\
error[verification-failed]: output `y` differs at B=2 (usual sizes): 8 of 16 elements differ, with an error of 2.3
  = note: the first node that differs is the Abs node that gives `hidden`
  = note: on the source's own inputs it has an error of 2.3, so this is no rounding
  = note: at [1, 6] the file gives -2.701643, the source -0""")


def test_runtime_failed(shown):
    expect(shown, """\
error[runtime-failed]: the source runs at B=2 (usual sizes), but onnxruntime VERSION cannot run the file
  = note: the first node that cannot run is the Reshape node that gives `fixed`
  = note: it raised: Fail: ...""")


def test_cannot_run_source(shown):
    expect(shown, """\
error[cannot-run-source]: onnxruntime VERSION cannot load the source
  = note: it raised: Fail: ...""")


def test_needs_example(shown):
    expect(shown, """\
error[needs-example]: the source rejects all the inputs that onnxport made up
  = note: at N=16 (usual sizes), it raised: Fail: ...
  = help: give real inputs with `--example FILE.npz`, or shapes with `--input`""")


def test_cannot_verify(shown):
    expect(shown, """\
error[cannot-verify]: a check was asked for, but nothing could be run
  = note: onnxruntime VERSION cannot load the source: it raised: Fail: ...""")


def test_no_failure(shown):
    expect(shown, """\
error[no-failure]: the file does not fail on onnxruntime VERSION
  = note: it was tried at B=2; B=1; B=3
  = help: give the inputs that it fails on with `--example FILE.npz`, or their shapes with `--input`""")


def test_bad_command(shown):
    expect(shown, """\
error[bad-command]: the command fails in the same way on a file of one Abs node
  = note: it exits with status 1:
  = help: make it succeed on a sound file, or name its failure with `--match TEXT`""")


def test_bad_profile(shown):
    expect(shown, """\
error[bad-profile]: there is no field `limit`
  = note: in the profile `misspelt`
  = help: did you mean `limits`?""")


def test_refused_by_target(shown):
    expect(shown, """\
error[refused-by-target]: no-relu would refuse the Relu node that gives `hidden`: it has no Relu
  = help: `convert` with this target mends it
Checked model.onnx for no-relu: 1 problem in 2 nodes
  note: `convert` makes the file fit no-relu""")


def test_wrong_on_target(shown):
    expect(shown, """\
error[wrong-on-target]: leaky would silently get the Relu node that gives `hidden` wrong: it leaks
  = help: `convert` with this target mends it
Checked model.onnx for leaky: 1 problem in 2 nodes
  note: `convert` makes the file fit leaky""")


def test_unfit_for_target(shown):
    expect(shown, """\
error[unfit-for-target]: the model does not fit fixed
  = note: it needs fixed sizes, and `x` is float32[B, 8]
  = help: give the inputs fixed shapes, and the inputs and outputs types that it has""")


def test_target_fault(shown):
    expect(shown, """\
error[target-fault]: the file is right on onnxruntime VERSION, but not on openvino 2026.5.1
  = note: output `y` differs at B=2 (usual sizes): 8 of 16 elements differ, with an error of 2.3
  = note: the first node that differs is the Relu node that gives `hidden`
  = note: the file is right on onnxruntime VERSION; `onnxport reduce` makes a small file for a bug report
  = note: at [1, 6] the file gives -2.701643, the source -0
  = note: nothing was written; `--no-verify` writes the file without running it
  = help: nothing was written; a profile that extends `openvino` and rules out this form has it rebuilt from other operators""")


def test_unknown_precision(shown):
    expect(shown, """\
error[unknown-precision]: there is no precision `int8`
  = help: the precisions are `fp32` and `fp16`""")


def test_unsupported_precision(shown):
    expect(shown, """error[unsupported-precision]: the model's nodes cannot be changed: its training information refers to them""")


def test_cannot_measure(shown):
    expect(shown, """\
error[cannot-measure]: half precision needs the ranges of values, but onnxruntime VERSION cannot load the graph
  = note: it raised: Fail: ...""")


def test_half_ports(shown):
    expect(shown, """\
error[half-ports]: output `y` holds 6.87e+05, which float16 cannot
  = help: let the inputs and outputs keep their types""")


def test_inaccurate(shown):
    expect(shown, """\
error[inaccurate]: half precision cannot meet the tolerance of 1e-02
  = note: output `y` differs at B=2 (usual sizes): its error is ...
  = note: within it, only 0 of 3 products could be float16
  = help: nothing was written; stay with fp32, end the model before a step that selects or magnifies, or turn verification off to go by the ranges alone""")


def test_lacks_custom_node(path):
    """This one only ever becomes a line of the report."""
    gate = torch.library.custom_op("snapshots::gate", lambda x: x.sigmoid(), mutates_args=(), schema="(Tensor x) -> Tensor")
    onnxport.substitute(gate, node="com.example::Gate")(lambda x: x)
    expect(steady(onnxport.export(Call(gate), torch.ones(2), path).unverified), """onnxruntime VERSION cannot run the custom node `com.example::Gate`: it raised: Fail: ...""")
