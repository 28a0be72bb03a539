"""The manual's examples run, its links lead somewhere, and it leaves out nothing public."""

import inspect
import itertools
import json
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import pytest

import onnxport
import onnxport.compat
from manual_scenes import anew, names_for
from onnxport import _cli, _libraries, _native
from onnxport._substitutes import SUBSTITUTES
from scenes import commands

ROOT = Path(__file__).parents[2]
README, REFERENCE = ROOT / "README.md", ROOT / "docs/reference.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.M | re.S)
# These build, install, measure for minutes or belong to a runtime, so they are only parsed.
NOT_RUN = {".", "cmake", "make", "pip", "python", "python3", "sudo"}
NOT_RUN |= {"MNNConvert", "pnnx", "trtexec"}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    """The file and the anchor of each relative link or image."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    found = map("".join, re.findall(r'\]\(([^)\s]+)\)|\bsrc="([^"]+)"', text))
    parts = [link.partition("#") for link in found if "://" not in link]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def downloads(arguments):
    is_by_name = any(word.partition(":")[0] in _libraries.LIBRARIES for word in arguments)
    return is_by_name and "--weights" not in arguments


def run_onnxport(line):
    """A command that is to fail says so in its comment: `# exits with 1`."""
    arguments = shlex.split(line, comments=True)[1:]
    if downloads(arguments):
        stop = _native.error("bad-factory", "the options are sound", "")
        with mock.patch.object(_cli.Host, "build_model", side_effect=stop):
            assert "the options are sound" in _cli.run(arguments)[2], line
        return
    if "--" in arguments and arguments[end := arguments.index("--") + 1] in NOT_RUN:
        assert "error[no-failure]" in _cli.run([*arguments[:end], "true"])[2], line
        return
    status, out, err = _cli.run(arguments)
    assert status == int("exits with 1" in line), f"{line}\n{out}{err}"


def parse(line):
    subprocess.run(["bash", "-n", "-c", line], check=True)
    for command in line.split("&&"):
        program, *arguments = shlex.split(command, comments=True)
        assert program.rpartition("/")[2] in NOT_RUN, line
        if program == "make":
            assert re.search(rf"^{arguments[0]}:", (ROOT / "Makefile").read_text(), re.M), line
        if program == "python":
            assert (ROOT / arguments[0]).is_file(), line


def run_shell(source):
    for line in source.replace("\\\n", "").splitlines():
        if words := shlex.split(line, comments=True):
            (run_onnxport if words[0] == "onnxport" else parse)(line)


def run_python(source, file, names):
    file.write_text(source)  # capture rewrites functions from their source
    with mock.patch.dict(SUBSTITUTES):
        exec(compile(source, file, "exec"), names | {"__name__": file.stem})


def rows_of_shapes(report):
    return re.findall(r"^  (?:inputs|outputs) .*", report, re.M)


@each([page for page in PAGES if re.search("```(python|sh)", page.read_text())])
def test_the_examples_run(page, scene, capsys):
    """Each block stands alone, but for the files that those before it wrote."""
    text = page.read_text()
    with names_for(page) as names:
        for block, following in itertools.pairwise([*BLOCK.finditer(text), None]):
            language, source = block[1], inspect.cleandoc("\n" + block[2]) + "\n"
            if language == "sh":
                run_shell(source)
            elif language == "json" and "name" in (fields := json.loads(source)):
                anew(f"{fields['name']}.json").write_text(source)
            elif language == "python":
                line = text.count("\n", 0, block.start(2))
                run_python("\n" * line + source, scene / f"block_{line}.py", names)
                printed = capsys.readouterr().out
                if following and following[1] == "text" and following.start() == block.end() + 1:
                    assert rows_of_shapes(following[2]) == rows_of_shapes(printed)


@each(PAGES)
def test_each_block_names_a_known_language(page):
    languages = {language for language, _ in BLOCK.findall(page.read_text())}
    assert languages <= {"cmake", "cpp", "json", "python", "sh", "text"}


@each(PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


def test_the_reference_names_every_command_and_function():
    header = (ROOT / "src/native/onnxport.h").read_text()
    public = [
        *(f"onnxport {command}" for command in commands()),
        *(f"onnxport.{name}" for name in onnxport.__all__),
        *(f"onnxport.compat.{name}" for name in onnxport.compat.__all__),
        *(f"api::{name}" for name in re.findall(r"^\w+ (\w+)\(", header, re.M)),
    ]
    assert [name for name in public if f"`{name}`" not in REFERENCE.read_text()] == []


def test_every_option_and_parameter_is_described():
    manual = "".join(page.read_text() for page in PAGES)
    helps = "".join(_cli.run([command, "--help"])[1] for command in commands())
    options = re.findall(r"^  (--[\w-]+)", helps, re.M)
    functions = filter(inspect.isfunction, (getattr(onnxport, name) for name in onnxport.__all__))
    keywords = [
        parameter.name
        for function in functions
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is not parameter.empty
    ]
    assert [
        name for name in options + keywords if not re.search(rf"[`( ]{name}[`= ]", manual)
    ] == []
