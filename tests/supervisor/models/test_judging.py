"""Which turns end well."""

from typing import get_args

import pytest
from anthropic.types import StopReason

from ramet.supervisor.agents.external.claude import ClaudeStream
from ramet.supervisor.agents.external.protocol import Opening
from ramet.supervisor.models.endings import judge

CALL = '{"name": "shell", "arguments": {"command": "ls"}}'


def test_each_stop_reason_of_the_messages_api():
    assert {reason: judge(reason, "Done.").stop for reason in get_args(StopReason)} == {
        "end_turn": "end",
        "stop_sequence": "end",
        "tool_use": "broken",
        "max_tokens": "cut_off",
        "pause_turn": "cut_off",
        "model_context_window_exceeded": "cut_off",
        "refusal": "refused",
        "schema_enforcement_failed": "broken",
    }


@pytest.mark.parametrize("finish", ["", "abort", "error", "incomplete", "steered", "cancelled", "max_turn_requests"])
def test_a_reason_that_is_not_known_to_be_good_is_bad(finish):
    assert judge(finish, "Done.", has_calls=True).stop == "broken"


@pytest.mark.parametrize(
    "text",
    [
        "<think>I should edit it.</think>\n",
        f"Now the second file:\n```json\n{CALL}\n```",
        f"Next, `b.py`. <tool_call>{CALL}</tool_call>",
        "Next. <tool_call>shell\n<arg_key>command</arg_key>",
        "Next. <tool_call>",
        f"```sh\nls\n```\n<tool_call>\n{CALL}",
        f"```xml\n<tool_call>\n{CALL}\n</tool_call>\n```",
        "Next.\n<function=shell>\n<parameter=command>ls</parameter>\n</function>",
        '<function_calls>\n<invoke name="shell">',
        '<minimax:tool_call>\n<invoke name="shell">',
        f"[TOOL_CALLS][{CALL}]",
        f"<|python_tag|>{CALL}",
        "Next.<\uff5ctool\u2581calls\u2581begin\uff5c><\uff5ctool\u2581call\u2581begin\uff5c>shell",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.shell:0",
        CALL,
        f"```json\n{CALL}\n```",
    ],
)
def test_text_that_is_no_answer(text):
    assert judge("stop", text, tools=["shell"]).stop == "broken"


@pytest.mark.parametrize(
    "text",
    [
        f"The parser now reads `<tool_call>{CALL}</tool_call>`.",
        "`<tool_call>` tags are now read.",
        "The parser now reads <tool_call> tags.",
        f"The parser now reads this:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```",
        '{"name": "parse", "arguments": 2, "reads": "<tool_call>{}"}',
        "<think>All is done.</think>Done.",
        "```\nfixed = True\n```",
    ],
)
def test_a_report_may_quote_a_call(text):
    assert judge("stop", text, tools=["shell"]).stop == "end"


@pytest.mark.parametrize(
    ("fields", "stop"),
    [
        ({"subtype": "success"}, "end"),
        ({"subtype": "success", "stop_reason": "max_tokens"}, "cut_off"),
        ({"subtype": "success", "stop_reason": "end_turn", "terminal_reason": "aborted_streaming"}, "broken"),
        ({"subtype": "error_max_turns", "is_error": False}, "broken"),
        ({}, "broken"),
    ],
)
def test_a_result_of_claude_code_that_is_no_error_need_not_be_good(fields, stop):
    (ended,) = ClaudeStream(Opening("/", None, None)).hear({"type": "result", "result": "Done.", **fields})
    assert judge(ended.finish, "Done.").stop == stop
