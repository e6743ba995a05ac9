"""Logging what an external agent reports, in the same records as the built-in agent's steps."""

import json
import re

from ramet.supervisor.agents.external.protocol import Called, Opened, Report, Returned, Said
from ramet.supervisor.agents.external.tool_calls import ToolCallQueue
from ramet.supervisor.extensions import SERVER
from ramet.supervisor.log import transcript as t
from ramet.supervisor.log.events import Usage
from ramet.supervisor.scheduling.run import Run
from ramet.supervisor.text import clipped, one_line

# The id goes back to the agent on its command line, where it must not look like an option.
_THREAD_ID = re.compile(r"\w[^\0\n]{0,200}")


def reply_record(text: str = "", calls: tuple[t.ToolCall, ...] = ()) -> t.ModelReplied:
    """Return the record of an external agent's words or calls. It has no usage, since that is counted apart."""
    return t.ModelReplied(text=text, calls=calls, stop="end", usage=Usage())


class ReportLog:
    """Writes one agent's reports to its transcript, and shows the latest as its current step.

    The reports come out of the sandbox, so no field is trusted to have its type or a sane length.
    """

    def __init__(self, run: Run, agent_name: str, tool_calls: ToolCallQueue) -> None:
        self._run = run
        self._transcript = run.transcript
        self._agent_name = agent_name
        self._tool_calls = tool_calls
        # Calls of Ramet's own tools are logged as they are served, and not as the agent tells of them.
        self._calls_to_ramet: set[str] = set()

    def add(self, report: Report) -> None:
        self._run.activity.step = self._agent_name
        match report:
            case Opened():
                self._add_thread(str(report.thread))
            case Said():
                self._transcript.append(reply_record(clipped(str(report.text).strip())))
            case Called() if self._is_call_to_ramet(report):
                self._calls_to_ramet.add(report.id)
            case Called():
                self._add_call(report)
            case Returned() if report.id not in self._calls_to_ramet:
                self._add_result(report)

    def _add_thread(self, thread: str) -> None:
        if thread != self._transcript.conversation.thread.id and _THREAD_ID.fullmatch(thread):
            self._transcript.append(t.ThreadOpened(thread))

    def _add_call(self, report: Called) -> None:
        call = t.ToolCall(
            id=one_line(str(report.id)),
            name=one_line(str(report.name)),
            arguments=clipped(json.dumps(report.arguments)),
        )
        self._transcript.append(reply_record(calls=(call,)))
        self._transcript.append(t.ToolStarted(call.id))
        first_argument = ""
        if isinstance(report.arguments, dict):
            first_argument = next(iter(report.arguments.values()), "")
        self._run.activity.step = one_line(f"{call.name}: {first_argument}")

    def _add_result(self, report: Returned) -> None:
        output = clipped(str(report.output))
        self._transcript.append(t.ToolFinished(one_line(str(report.id)), output, report.failed))
        self._run.worktree.log_denials(output if report.failed else "")

    def _is_call_to_ramet(self, report: Called) -> bool:
        # Each agent has its own way of joining a server's name to a tool's.
        label = f"{report.name} {report.id}"
        return SERVER in label and any(schema.name in label for schema in self._tool_calls.schemas)
