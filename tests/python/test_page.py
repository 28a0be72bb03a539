"""The page of `inspect --html`, in Chromium."""

import shutil

import numpy as np
import pytest
import torch
import torchvision
from onnx import TensorProto, helper
from playwright.sync_api import sync_playwright

import onnxport
from files import floats, parsed, saved
from onnxport._cli import run
from support import exported


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need Chromium: sudo apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a page, which must raise no error, show no dialog and ask for no other file."""
    page, trouble, asked = browser.new_page(offline=True), [], []
    page.set_default_timeout(20_000)
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", asked.append)

    def open_page(file):
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert not trouble
    assert len(asked) == 1


def page_of(file):
    onnxport.inspect(file, html=file.with_suffix(".html"))
    return file.with_suffix(".html")


def titles(page, selector):
    return page.locator(f"{selector} > .face .title").all_text_contents()


def find(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")
    return page.inner_text("#panel")


def test_modules_fold_and_search_leads_to_a_node(opened, tmp_path):
    blocks = torchvision.models.resnet.BasicBlock
    model = torch.nn.Sequential(*(blocks(4, 4) for _ in range(16))).eval()
    file = exported(model, torch.randn(1, 4, 8, 8), tmp_path, shapes={"input": "B,4,H,W"})
    page = opened(page_of(file))
    assert titles(page, ".group.closed") == [str(block) for block in range(16)]

    page.locator(".group.closed > .face").nth(1).click()
    # The one ReLU module runs twice, and as one box would close a cycle.
    assert titles(page, ".open > .node") == ["Conv", "Relu", "Conv", "Add", "Relu"]
    page.locator(".group.open > .face").click()
    assert not titles(page, ".group.open")

    details = find(page, "conv 13.conv2")
    assert "13.conv2" in details and "float32[B, 4, H, W]" in details
    assert "torchvision/models/resnet.py:" in details
    assert titles(page, ".group.open") == ["13"]
    box = page.locator(".selected").bounding_box()
    assert 0 < box["y"] < page.viewport_size["height"]


def test_findings_are_marked_on_their_nodes_inside_bodies(opened, path):
    model = parsed(
        """g (float[2,3] x, bool c) => (float[2,3] y) {
           y = If(c) <then_branch = t () => (float[2,3] a) { s = Neg(x) a = MatMul(s, s) },
                      else_branch = e () => (float[2,3] b) { b = Relu(x) }> }"""
    )
    page = opened(page_of(saved(model, path)))
    page.click("#panel button:has-text('wrong-shape')")
    assert titles(page, ".selected") == ["MatMul"]
    assert page.locator(".body.open .selected > .badge.error").count() == 1
    page.locator(".control > .face").click()
    assert page.locator(".control.closed > .badge.error").count() == 1


def test_sizes_and_constants_are_hidden_until_they_are_asked_for(opened, path):
    model = parsed(
        """g (float[N,9] x) => (float[N,9] y)
           { s = Shape(x) t = Neg(w) h = MatMul(x, t) y = Expand(h, s) }""",
        w=floats(9, 9),
    )
    page = opened(page_of(saved(model, path)))
    assert titles(page, ".node") == ["x", "MatMul", "Expand", "y"]
    assert "[N, 9]" in find(page, "shape")
    assert titles(page, ".auxiliary") == ["Shape", "Neg"]


def chain(path, factor):
    """Sixty layers, of which the 41st multiplies by `factor`."""
    nodes = " ".join(f"h{i + 1} = Mul(h{i}, {'k' if i == 40 else 'one'})" for i in range(60))
    text = f"g (float[N,8] h0) => (float[N,8] h60) {{ {nodes} }}"
    return saved(parsed(text, one=1 + floats(8) / 100, k=np.float32([factor])), path)


def test_a_failed_verification_writes_the_error_along_the_graph(opened, tmp_path):
    right, wrong = chain(tmp_path / "a.onnx", 1), chain(tmp_path / "b.onnx", 1.5)
    out = tmp_path / "out.html"
    status, _, err = run(["verify", str(right), str(wrong), "--html", str(out)])
    assert status == 1 and str(out) in err
    assert str(tmp_path) not in out.read_text()
    page = opened(out)
    assert page.locator(".column.low").count() == 40
    assert page.locator(".column.high").count() == 20
    assert page.locator(".selected > .badge.high").count() == 1
    page.locator(".selected > .face").click()
    assert "h41" in page.inner_text("#panel dl") and "first difference" in page.inner_text("#panel")
    page.locator(".column").nth(3).click()
    assert "h4" in page.inner_text("#panel dl").split()


HOSTILE = [
    "</script><script>alert(1)</script>",
    "<!--<script>",
    '"><img src=x onerror=alert(2)>',
    "<svg/onload=alert(3)>${alert(4)}\\",
    "__proto__",
    "constructor",
    "@data@\u2028\x00",
    "a." * 5000,
]


def test_names_stay_text(opened, tmp_path):
    nodes, last = [], HOSTILE[0]
    for number, name in enumerate(HOSTILE * 2):
        node = helper.make_node(name, [last], [last := f"{name}{number}"], name=name, domain=name)
        node.attribute.append(helper.make_attribute(name, name))
        helper.set_metadata_props(node, {"module": HOSTILE[number // 2], "source": f"{name}:1"})
        nodes.append(node)
    ports = [[helper.make_tensor_value_info(n, 1, HOSTILE[:3])] for n in (HOSTILE[0], last)]
    model = helper.make_model(helper.make_graph(nodes, "g", *ports), producer_name=HOSTILE[2])
    file = tmp_path / "<img src=x onerror=alert(5)>.onnx"
    file.write_bytes(model.SerializeToString().replace(b"onload", b"on\xff\xfead"))
    page = opened(page_of(file))
    assert page.title() == file.name
    for name in (*HOSTILE[:3], *HOSTILE[4:6]):
        assert name in find(page, name)
    assert page.locator("img, #panel svg, #scene svg").count() == 0
    assert page.locator("script").count() == 3


def large_model(kind, count=10_000):
    """Each node reads the one before, and one that is near or, if `tangled`, anywhere."""
    random = np.random.default_rng(0)
    nodes = []
    for i in range(count):
        other = random.integers(0 if kind == "tangled" else max(i - 6, 0), i + 1)
        before = 0 if kind == "wide" else i
        name = f"/layers.{i // 100}/part.{i // 10 % 10}/Add_{i}" if kind == "modules" else ""
        nodes.append(helper.make_node("Add", [f"v{before}", f"v{other}"], [f"v{i + 1}"], name))
    ports = [[helper.make_tensor_value_info(f"v{i}", TensorProto.FLOAT, ["N"])] for i in (0, count)]
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(helper.make_graph(nodes, "g", *ports), opset_imports=opsets)


@pytest.mark.parametrize("kind", ["modules", "unnamed", "tangled", "wide"])
def test_of_ten_thousand_nodes_only_a_few_are_laid_out(opened, path, kind):
    file = page_of(saved(large_model(kind), path))
    page = opened(file)
    assert 2 < page.locator(".face").count() < 60
    assert "v7777" in find(page, "v7777")
    assert page.locator(".face").count() < 150


def test_an_empty_graph_has_a_page_with_the_licences(opened, path):
    file = page_of(saved(helper.make_model(helper.make_graph([], "g", [], [])), path))
    assert "0 nodes" in opened(file).inner_text("#panel")
    assert (
        "Chris Pettitt" in file.read_text() and "Permission is hereby granted" in file.read_text()
    )
