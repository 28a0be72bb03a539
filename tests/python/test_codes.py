"""Each code in the source has an explanation and a snapshot, and the reverse."""

import re
from pathlib import Path

from scenes import explanations

ROOT = Path(__file__).parents[2]
# The calls that take a code first, with that argument.
RAISING = re.compile(
    r"""(?:\bErrors?(?:\ \w+)? | _native\.error | \breporting | \.refuse | \bfault
        | \bcannot_make_up) \(\s*([^,;()]+(?:\([^()]*\)[^,;()]*)*),""",
    re.VERBOSE,
)
SNAPSHOTS = {
    "tests/python/test_snapshots.py": r"^def test_(\w+)\(",
    "tests/cpp/snapshots_test.cpp": r"^TEST_F\(Snapshot, (\w+)\)",
    "tests/native/test_native.py": r"^def test_(no_python)\(",
}


def codes_in(source):
    constants = dict(re.findall(r'\b(k[A-Z]\w+) = ("[a-z-]+");', source))
    for argument in RAISING.findall(source):
        if re.fullmatch(r"[\w:<> ]+[&* ]+\w+", argument):
            continue  # the parameter of a function that makes an error
        spelled = re.sub(r"\w+", lambda word: constants.get(word[0], word[0]), argument)
        literals = re.findall(r'"([^"]*)"', spelled)
        assert literals or re.search(r"\bcode\b", argument), f"no code can be read from {argument}"
        yield from (text for text in literals if text not in ("", "code"))


def used_codes():
    files = [*ROOT.glob("src/**/*.cpp"), *ROOT.glob("src/**/*.h"), *ROOT.glob("python/**/*.py")]
    return set(codes_in("\n".join(file.read_text() for file in files)))


def test_codes_are_found_in_each_way_of_writing_them():
    source = """kOne = "one"; throw Error(kOne, "{}", x); Error error(
        is(x) ? "two" : "three", "text"); with reporting("four", "text"):"""
    assert list(codes_in(source)) == ["one", "two", "three", "four"]


def test_the_explained_codes_are_those_of_the_source():
    assert set(explanations()) == used_codes()


def test_the_codes_with_a_snapshot_are_those_of_the_source():
    tested = {
        name.replace("_", "-")
        for file, test in SNAPSHOTS.items()
        for name in re.findall(test, (ROOT / file).read_text(), re.M)
    }
    assert tested == used_codes()
