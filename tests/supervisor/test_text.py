import json

import pytest

from ramet.supervisor import text


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("\x1b[31mred\x1b[0m\r\n\tnext", "red\n\tnext"),
        ("\x1b]0;title\x07", "\\x1b]0;title\\x07"),
        ("a\u202eb caf\udce9", "a\\u202eb caf\\udce9"),
        ("ok\n  ::error::x", "ok\n  :\\:error::x"),
        ("see ##[group] and ##vso[task]", "see ##\\[group] and ##\\vso[task]"),
        ("## Heading about std::vector, é", "## Heading about std::vector, é"),
    ],
)
def test_plain_text_holds_nothing_that_a_terminal_or_a_runner_acts_on(given, expected):
    assert text.plain(given) == expected


def test_the_margin_marks_empty_lines_too():
    assert text.in_margin("a\n\nb") == "  | a\n  | \n  | b"


def test_json_hides_a_runners_command_without_changing_the_value():
    encoded = text.json_text({"a": "##[error]x"})
    assert "##[" not in encoded
    assert json.loads(encoded) == {"a": "##[error]x"}


def test_one_line_joins_lines_and_keeps_to_its_width():
    assert text.one_line(" a\n  b ") == "a b"
    assert text.one_line("abcdefgh", width=8) == "abcdefgh"
    assert text.one_line("abcdefghi", width=8) == "abcde..."


def test_a_tail_is_bounded_in_lines_and_in_characters():
    assert text.tail("a\nb\nc\n\n", lines=2) == "b\nc"
    assert text.tail("x" * 1000, lines=2) == "x" * 400


def test_both_ends_of_a_failed_tests_output_are_kept():
    assert text.both_ends("a\nb\nc\n", 3) == "a\nb\nc"
    assert text.both_ends("\n".join("abcdefgh"), 6) == "a\nb\n[...]\nf\ng\nh"
    long_line = text.both_ends(f"got {'x' * 5000} want y", 3)
    assert long_line.startswith("got ")
    assert long_line.endswith(" want y")
    assert len(long_line) < 700


def test_clipping_keeps_both_ends_and_counts_the_rest():
    assert text.clipped("abcd", keep=2) == "abcd"
    assert text.clipped("abcdefg", keep=2) == "ab\n[... 3 characters omitted ...]\nfg"


def test_only_surrogates_are_replaced_to_make_a_text_encodable():
    assert text.encodable("é\udce9") == "é?"


def test_listings_and_counts():
    assert text.listing(["a", "b"], most=2) == "a, b"
    assert text.listing(["a", "b", "c"], most=2) == "a, b and 1 more"
    assert [text.count(number, "task") for number in (0, 1, 2)] == ["0 tasks", "1 task", "2 tasks"]


def test_a_suggestion_ignores_case_and_must_be_close():
    assert text.did_you_mean("JOB", ["Jobs", "check"]) == ' Did you mean "Jobs"?'
    assert text.did_you_mean("model", ["Jobs", "check"]) == ""


def test_an_argument_is_quoted_and_never_read_as_a_flag():
    assert text.argument("a b") == "'a b'"
    assert text.argument("-x") == "-- -x"


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(0, "0s"), (1.54, "1.5s"), (59.4, "59s"), (59.6, "1m00s"), (125, "2m05s"), (5400, "1h30m")],
)
def test_spans(seconds, expected):
    assert text.span(seconds) == expected


@pytest.mark.parametrize(
    ("number", "expected"), [(1023, "1023 B"), (1024, "1 KiB"), (5 << 20, "5 MiB"), (3 << 29, "1.5 GiB")]
)
def test_sizes(number, expected):
    assert text.size(number) == expected


@pytest.mark.parametrize(
    ("amount", "expected"),
    [(0, "$0.00"), (1234.5, "$1,234.50"), (0.1, "$0.10"), (0.01234, "$0.012"), (0.00001, "<$0.0001")],
)
def test_dollars(amount, expected):
    assert text.dollars(amount) == expected


@pytest.mark.parametrize(("amount", "expected"), [(0.00001, "less than $0.0001"), (1.5, "about $1.50")])
def test_an_estimate_of_dollars_fits_a_sentence(amount, expected):
    assert text.about_dollars(amount) == expected
