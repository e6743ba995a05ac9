import pytest

from ramet.supervisor.cli.start import resume


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ([], None),
        (["--install-network", "a.test,b.test"], "a.test,b.test"),
        (["--install-network", "a.test", "--install-network", "b.test"], "a.test,b.test"),
    ],
)
def test_each_host_of_a_repeated_flag_counts(words, value):
    # Click remembers a command's help option, with the names that its first context gave it.
    context = resume.make_context("resume", words, help_option_names=["-h", "--help"])
    assert context.params["install_network"] == value
