"""`--junit`: a test case for each task."""

import re
from xml.etree import ElementTree

from ramet.supervisor.log.model import Session
from ramet.supervisor.log.redact import without_secrets
from ramet.supervisor.log.states import LANDED, NOT_LANDED, State
from ramet.supervisor.log.task import Task
from ramet.supervisor.text import one_line, plain
from ramet.supervisor.views import status


def junit(session: Session) -> bytes:
    top = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(top, "testsuite", name=_text(session.start.title), id=session.id)
    for task in session.tasks.values():
        seconds = f"{task.seconds(session.updated) or 0:.3f}"
        case = ElementTree.SubElement(suite, "testcase", name=_text(task.id), classname="ramet", time=seconds)
        if kind := _kind(task):
            _outcome(case, kind, status.shown_state(task, False), status.shown_reason(session, task, False) or "")
        if result := task.attempt and task.attempt.result:
            ElementTree.SubElement(case, "system-out").text = _text(result)
    # Or a job that did not succeed could look green.
    if session.exit and (problems := status.problems(session)):
        case = ElementTree.SubElement(suite, "testcase", name="the session", classname="ramet", time="0")
        _outcome(case, "error", status.status(session, False), problems[0])
    counts = {
        name: str(len(suite.findall(f"testcase/{kind}")))
        for name, kind in (("failures", "failure"), ("errors", "error"))
    }
    for element in (top, suite):
        element.attrib |= {"tests": str(len(suite)), **counts, "time": f"{session.updated - session.started:.3f}"}
    suite.set("skipped", str(len(suite.findall("testcase/skipped"))))
    ElementTree.indent(top)
    return bytes(ElementTree.tostring(top, "utf-8", xml_declaration=True)) + b"\n"


def _kind(task: Task) -> str | None:
    if task.state in LANDED:
        return None
    if task.ok or not task.ending or task.state is State.SKIPPED:
        return "skipped"
    return "failure" if task.state in NOT_LANDED else "error"


def _outcome(case: ElementTree.Element, kind: str, state: str, reason: str) -> None:
    element = ElementTree.SubElement(
        case, kind, message=_text(one_line(f"{state}: {reason}" if reason else state, 300))
    )
    element.text = _text(reason)
    if kind != "skipped":
        element.set("type", str(state))


def _text(text: str) -> str:
    """Jenkins and GitLab would attach the file that follows the second."""
    return re.sub("[\ufffe\uffff]", "\ufffd", plain(without_secrets(text))).replace("[[ATTACHMENT|", "[\\[ATTACHMENT|")
