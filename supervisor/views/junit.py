"""The report that `--junit` writes, with a test case for each task."""

import re
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.states import LANDED, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import one_line, plain
from ramet.supervisor.views import status


def junit(session: Session) -> bytes:
    """Return a stopped session as JUnit XML."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=_safe_text(session.start.title), id=session.id)
    _add_properties(suite, {"known_failure": session.known_failures, "flaky": session.flaky})
    for task in session.tasks.values():
        _add_task(suite, session, task)

    # A problem of the whole session gets a case too, or a job that did not succeed could look green.
    problems = status.problems(session)
    if session.exit and problems:
        case = ElementTree.SubElement(suite, "testcase", name="the session", classname="ramet", time="0")
        _add_outcome(case, "error", status.status(session, live=False), problems[0])

    totals = {
        "tests": str(len(suite.findall("testcase"))),
        "failures": _count(suite, "failure"),
        "errors": _count(suite, "error"),
        "time": f"{session.updated - session.started:.3f}",
    }
    root.attrib.update(totals)
    suite.attrib.update(totals, skipped=_count(suite, "skipped"))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _add_properties(suite: ElementTree.Element, values_by_name: Mapping[str, Sequence[str]]) -> None:
    """Add a property for each value. Without any, the element that holds them is left out."""
    if not any(values_by_name.values()):
        return
    properties = ElementTree.SubElement(suite, "properties")
    for name, values in values_by_name.items():
        for value in values:
            ElementTree.SubElement(properties, "property", name=name, value=_safe_text(value))


def _add_task(suite: ElementTree.Element, session: Session, task: Task) -> None:
    seconds = task.seconds(session.updated) or 0
    case = ElementTree.SubElement(suite, "testcase", name=_safe_text(task.id), classname="ramet", time=f"{seconds:.3f}")
    if tag := _outcome_tag(task):
        reason = status.shown_reason(session, task, live=False) or ""
        if tests := status.failed_tests(task):
            reason += "\n\nFailed tests:\n" + "\n".join(tests)
        _add_outcome(case, tag, status.shown_state(task, live=False), reason)
    if task.report:
        ElementTree.SubElement(case, "system-out").text = _safe_text(task.report)


def _outcome_tag(task: Task) -> str | None:
    """Return the name of the element that says how the task ended. A task that passed has none."""
    if task.state in LANDED:
        return None
    if task.ok or not task.ending or task.state is State.SKIPPED:
        return "skipped"
    return "failure" if task.state in NOT_LANDED else "error"


def _add_outcome(case: ElementTree.Element, tag: str, state: str, reason: str) -> None:
    message = f"{state}: {reason}" if reason else state
    element = ElementTree.SubElement(case, tag, message=_safe_text(one_line(message, 300)))
    element.text = _safe_text(reason)
    if tag != "skipped":
        element.set("type", str(state))


def _count(suite: ElementTree.Element, tag: str) -> str:
    return str(len(suite.findall(f"testcase/{tag}")))


def _safe_text(text: str) -> str:
    """Return `text` with no secret, no character that XML forbids, and no marker that a CI server would act on."""
    text = plain(without_secrets(text))
    text = re.sub("[\ufffe\uffff]", "\ufffd", text)
    # Jenkins and GitLab would attach the file whose name follows this marker.
    return text.replace("[[ATTACHMENT|", "[\\[ATTACHMENT|")
