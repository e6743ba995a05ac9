"""Commands for getting started."""

import dataclasses
from pathlib import Path

import click

from ramet.supervisor.cli.options import (
    agent_option,
    json_option,
    model_options,
    print_json,
    sandbox_option,
    trust_option,
)
from ramet.supervisor.text import plain


@click.command()
@agent_option
@model_options
@trust_option
@json_option
def doctor(as_json: bool, **flags: object) -> int:
    """Check git, the sandbox, the model and other agents, and print fixes.

    If a model is configured, this sends it one request of a few tokens.
    """
    from ramet.supervisor.session.doctor import examine

    findings = examine(flags)
    code = next((int(finding.exit) for finding in findings if finding.exit), 0)
    if as_json:
        print_json({"ok": not code, "checks": [dataclasses.asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{finding.status:<5} {finding.name:<11}" + plain(finding.detail).replace("\n", "\n" + " " * 17))
    return code


@click.command()
@click.argument("folder", type=click.Path(path_type=Path), required=False)
@agent_option
@model_options
@sandbox_option
@json_option
def demo(folder: Path | None, as_json: bool, **flags: object) -> int:
    """Build six features of a small game at once.

    FOLDER must be new or empty. Default: a new one in the temp folder.
    """
    from ramet.supervisor.demo.run import run_demo

    return run_demo(folder, flags, as_json)
