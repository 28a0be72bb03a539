"""Seeded random graphs give the same values before and after, at sizes that include 0 and 1."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from simplifying import assert_same_values, simplified

POINTS = [{"N": n, "M": m} for n, m in ((2, 3), (1, 1), (3, 1), (1, 5), (6, 4), (0, 2), (2, 0))]
FAR = 2**63 - 1


class RandomGraph:
    """Every value is a float tensor. Its example, at the first point, says which nodes fit it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.nodes, self.constants = [], []
        self.values = {"x": (2, 3, 4), "z": (3, 4)}
        self.values[self.weight((3, 1, 4))] = (3, 1, 4)

    def constant(self, values, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, shape):
        rng = np.random.default_rng(self.random.randrange(3))
        return self.constant(rng.normal(size=shape), np.float32)

    def node(self, op, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def size(self, x, axis):
        return self.node("Unsqueeze", self.node("Gather", self.node("Shape", x), axis), [0])

    def transpose(self, x, example):
        order = self.random.sample(range(example.ndim), example.ndim)
        return self.node("Transpose", x, perm=order), example.transpose(order)

    def reshape(self, x, example):
        axes = self.random.sample(range(example.ndim), example.ndim)
        axes = self.random.choice([axes, sorted(axes)])
        sizes, shape = [self.size(x, axis) for axis in axes], [example.shape[axis] for axis in axes]
        if len(axes) > 1 and self.random.random() < 0.5:
            sizes[-2:], shape[-2:] = [self.node("Mul", *sizes[-2:])], [shape[-2] * shape[-1]]
        if self.random.random() < 0.4:
            sizes[self.random.randrange(len(sizes))] = [-1]
        return self.node("Reshape", x, self.node("Concat", *sizes, axis=0)), example.reshape(shape)

    def unsqueeze(self, x, example):
        axis = self.random.randint(-example.ndim - 1, example.ndim)
        return self.node("Unsqueeze", x, [axis]), np.expand_dims(example, axis)

    def squeeze(self, x, example):
        if 1 not in example.shape or example.ndim == 1:
            return self.node("Flatten", x), example.reshape(len(example), -1)
        axis = example.shape.index(1)
        return self.node("Squeeze", x, [axis]), example.squeeze(axis)

    def slice(self, x, example):
        axis, step = self.random.randrange(example.ndim), self.random.choice([1, 1, 1, 2, -1])
        begin, end = self.random.choice([0, 0, 1, -2]), self.random.choice([FAR, FAR, 2, 4, -1])
        begin, end = (begin, end) if step > 0 else (-1, -FAR)
        bound = self.size(x, axis) if end == FAR and self.random.random() < 0.5 else [end]
        cut = example[(slice(None),) * axis + (slice(begin, end, step),)]
        return self.node("Slice", x, [begin], bound, [axis], [step]), cut

    def concat(self, x, example):
        axis = self.random.randrange(example.ndim)
        return self.node("Concat", x, self.node("Neg", x), axis=axis), np.concatenate(
            [example] * 2, axis
        )

    def pad(self, x, example):
        pads = [[self.random.choice([0, 0, 0, 1]) for _ in "ab"] for _ in example.shape]
        return self.node("Pad", x, np.transpose(pads).ravel()), np.pad(example, pads)

    def cast(self, x, example):
        between = self.random.choice([TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.BOOL])
        back = self.node("Cast", self.node("Cast", x, to=between), to=TensorProto.FLOAT)
        # ONNX Runtime loses the result of such casts if a branch reads it directly.
        return self.node("Identity", back), example

    def unary(self, x, example):
        return self.node(self.random.choice(["Identity", "Neg", "Relu", "Abs", "Sin"]), x), example

    def binary(self, x, example):
        fitting = [name for name, shape in self.values.items() if broadcasts(shape, example.shape)]
        other = self.random.choice(fitting)
        result = example + np.empty(self.values[other], bool)
        if self.random.random() < 0.3:
            return self.node("Expand", x, self.node("Shape", other)), result
        return self.node(self.random.choice(["Add", "Sub", "Max"]), x, other), result

    def scale_by_size(self, x, example):
        size = self.size(x, self.random.randrange(example.ndim))
        size = self.node(self.random.choice(["Sub", "Div", "Mod", "Min"]), size, [2])
        return self.node("Mul", x, self.node("Cast", size, to=TensorProto.FLOAT)), example

    def branch(self, x, example):
        size = self.size(x, self.random.randrange(example.ndim))
        condition = self.node("Greater", size, [self.random.choice([-1, 1, 3])])
        bodies = {}
        for name, op in (("then_branch", "Neg"), ("else_branch", "Identity")):
            result = helper.make_tensor_value_info(
                f"{name}{len(self.nodes)}", TensorProto.FLOAT, None
            )
            bodies[name] = helper.make_graph(
                [helper.make_node(op, [x], [result.name])], name, [], [result]
            )
        return self.node("If", condition, **bodies), example

    def model(self, steps):
        kinds = [
            self.transpose,
            self.reshape,
            self.unsqueeze,
            self.squeeze,
            self.slice,
            self.concat,
            self.pad,
        ]
        kinds += [self.cast, self.unary, self.binary, self.scale_by_size, self.branch]
        for _ in range(steps):
            x = self.random.choice(list(self.values)[-3:])
            name, example = self.random.choice(kinds)(x, np.empty(self.values[x], bool))
            if 0 < example.size < 2000 and example.ndim < 6:
                self.values[name] = example.shape
        results = list(self.values)[-3:]
        outputs = [
            helper.make_tensor_value_info(self.node("Identity", x), TensorProto.FLOAT, None)
            for x in results
        ]
        outputs += [
            helper.make_tensor_value_info(self.node("Shape", x), TensorProto.INT64, [None])
            for x in results
        ]
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in (("x", ["N", "M", 4]), ("z", ["M", 4]))
        ]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        opset = helper.make_opsetid("", self.random.choice([13, 15, 20, 21]))
        return helper.make_model(graph, ir_version=10, opset_imports=[opset])


def broadcasts(a, b):
    return all(m == n or 1 in (m, n) for m, n in zip(a[::-1], b[::-1], strict=False))


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(seed, tmp_path):
    model = RandomGraph(seed).model(steps=16)
    result = simplified(model, tmp_path)
    assert len(result.graph.node) <= len(model.graph.node)
    assert_same_values(model, result, POINTS)
