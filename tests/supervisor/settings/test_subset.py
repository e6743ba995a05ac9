"""Where `{tests}` may stand in `check_subset`."""

import pytest

from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.settings.subset import require_usable_subset


def problem(template):
    try:
        require_usable_subset(Settings(check_report="*.xml", check_subset=template))
    except BadInput as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "template",
    [
        "run {tests}",
        "cd é && run -- {tests} > log",
        "run -Dtest=\"$(printf '%s,' {tests})\"",
        "sh -c 'run \"$@\"' - {tests}",
        'for name in {tests}; do run "$name" || exit; done',
    ],
)
def test_names_may_be_arguments(template):
    assert problem(template) is None


@pytest.mark.parametrize(
    "template",
    [
        'run "{tests}"',
        "sh -c 'run {tests}'",
        "run --only={tests}",
        "run `echo {tests}`",
        "run <<END\n$(echo {tests})\nEND",
        "run # {tests}",
        "{tests}",
        "run ${tests}",
        'run {tests} "{tests}"',
    ],
)
def test_names_may_not_stand_where_their_quotes_would_fail(template):
    assert "must be an argument of its own" in problem(template)


def test_the_names_must_go_somewhere():
    assert "put {tests} where" in problem("run {test}")
