from pathlib import Path

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.tomlfile import parse_toml

# These lines are valid, although each looks like one of the slips.
VALID = """a = 'C:\\dir'
b = "x\xa0y, z = \\"w\\" \\\\d"
c = [true, -1, inf, { d = 1, e = false }]
f = \"\"\"
[task]
say \\"hello\\"
\"\"\"
"""


def complaint(text):
    with pytest.raises(BadInput) as refusal:
        parse_toml(text, Path("t.toml"))
    return str(refusal.value)


@pytest.mark.parametrize("before", ["", VALID])
@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ("check =\xa0'x'", "Type it again as a plain one."),
        ('check = "C:\\dir"', "in 'single quotes'."),
        ('check = "C:\\Users"', "in 'single quotes'."),
        ('check = "C:\\temp\\"\n', "in 'single quotes'."),
        ("[task]\nid = 'a'\n[task]\nid = 'b'", "in double brackets."),
        ("check = pytest -q", "Text needs quotes around it."),
        ("check = ./test.sh", "Text needs quotes around it."),
        ("prompt = #12 is wrong\n", "Text needs quotes around it."),
        ("prompt =\nFix it.", "Text needs quotes around it."),
        ("needs = ['a', b]", "Text needs quotes around it."),
    ],
)
def test_a_slip_gets_its_hint(before, slip, hint):
    assert complaint(before + slip).endswith(hint)


@pytest.mark.parametrize("mistake", ["check = 'x'\ncheck = 'y'\n", 'check = "never closed\n', "check 'x'\n"])
def test_another_mistake_gets_no_misleading_hint(mistake):
    later_slips = 'g = bare\nh = "C:\\dir"\n'
    assert complaint(VALID + mistake + later_slips).endswith(").")
