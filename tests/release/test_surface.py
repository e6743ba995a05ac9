"""All that a release offered is still there, and means the same."""

import subprocess
import sys

import pytest

from release.comparing import RECORDED, RELEASES, assert_nothing_is_lost
from release.probes import commands, control, log_records, outputs, python_api, settings


def test_every_command_keeps_its_options_and_arguments():
    assert_nothing_is_lost("commands", commands.describe())


def test_the_python_api_keeps_its_exports_and_signatures():
    assert_nothing_is_lost("python_api", python_api.describe())


def test_every_log_record_keeps_its_fields_and_defaults(empty):
    assert_nothing_is_lost("log_records", log_records.describe(empty))


def test_every_setting_and_task_key_keeps_its_meaning(project):
    assert_nothing_is_lost("settings", settings.describe(project))


def test_every_control_message_gets_the_same_answer(project, model):
    assert_nothing_is_lost("control", control.describe(project, model))


@pytest.mark.slow
def test_a_steered_batch_keeps_its_states_fields_and_exit_codes(project, model):
    assert_nothing_is_lost("outputs_of_steering", outputs.describe_steering(project, model))


@pytest.mark.slow
def test_the_commands_that_deliver_work_keep_their_fields_and_exit_codes(project, model):
    assert_nothing_is_lost("outputs_of_delivery", outputs.describe_delivery(project, model))


@pytest.mark.slow
def test_a_session_that_stops_early_keeps_its_status_fields_and_exit_code(project):
    assert_nothing_is_lost("outputs_of_stops", outputs.describe_stops(project))


def test_the_commands_that_need_no_session_keep_their_fields_and_exit_codes(project):
    assert_nothing_is_lost("outputs_of_setup", outputs.describe_setup(project))


@pytest.mark.parametrize("release", RELEASES)
def test_the_script_of_an_existing_install_starts_and_passes_on_the_exit_code(project, release):
    script = project.top / "ramet"
    script.write_text((RECORDED / release / "script.txt").read_text())
    options = {"cwd": project.root, "env": project.env, "capture_output": True, "text": True}

    started = subprocess.run([sys.executable, script, "--version"], **options)
    assert started.returncode == 0, started.stderr
    assert started.stdout.startswith("ramet ")

    refused = subprocess.run([sys.executable, script, "batch", "missing.toml"], **options)
    assert refused.returncode == 2, refused.stderr
    assert refused.stderr.startswith("ramet: missing.toml")
