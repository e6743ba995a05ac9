"""The rules for `check_report` and `check_subset`, which describe a runner that Ramet does not know."""

from ramet.supervisor import bash
from ramet.supervisor.errors import BadInput
from ramet.supervisor.settings.schema import Settings
from ramet.supervisor.text import one_line

TESTS = "{tests}"
_STAND_IN = b"_tests_"  # as long as TESTS, and a plain word to the parser


def require_usable_report(settings: Settings) -> None:
    """Raise BadInput if `check_report` leads out of the checkout."""
    pattern = settings.check_report
    if pattern and (pattern.startswith(("/", "~/")) or ".." in pattern.split("/")):
        raise BadInput(
            f'check_report: "{one_line(pattern)}" must be a path from the top of the repository, without "..". '
            "Elsewhere, checks that run at once could read each other's reports. "
            'Make the check write its report inside the repository, such as to "build/report.xml".'
        )


def require_usable_subset(settings: Settings) -> None:
    """Raise BadInput if `check_subset` cannot work."""
    template = settings.check_subset
    if template is None:
        return
    if TESTS not in template:
        raise BadInput(f'check_subset: put {TESTS} where the names of the tests go, as in "./run-tests {TESTS}".')
    if not settings.check_report:
        raise BadInput(
            "check_subset needs check_report, from which Ramet learns the names of the tests. "
            'Set it to the JUnit files that the check writes, such as "reports/*.xml".'
        )
    if not _stands_alone(template):
        raise BadInput(
            f"check_subset: {TESTS} must be an argument of its own, outside quotes and backticks, since Ramet quotes "
            f"each name itself. To join the names, write \"$(printf '%s,' {TESTS})\"."
        )


def _stands_alone(template: str) -> bool:
    """Return whether quoted names, put in each place of TESTS, would stay arguments of a command."""
    source = template.encode(errors="replace")
    root = bash.parse(source.replace(TESTS.encode(), _STAND_IN))
    start = source.find(TESTS.encode())
    while start >= 0:
        end = start + len(TESTS)
        node = root.descendant_for_byte_range(start, end)
        if not node or node.type != "word" or node.byte_range != (start, end):
            return False
        if not node.parent or node.parent.type not in ("command", "for_statement", "array"):
            return False
        while node := node.parent:
            if node.type == "heredoc_body" or source.startswith(b"`", node.start_byte):
                return False
        start = source.find(TESTS.encode(), end)
    return not root.has_error
