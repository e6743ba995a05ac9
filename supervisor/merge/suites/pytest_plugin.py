"""The plugin that Ramet gives to a project's pytest. It chooses tests by their exact ids, and reports the failed ones.

The supervisor never imports this file. It copies it into a scratch folder of the sandbox, beside `request.json`.
There it runs on the project's own Python and pytest. It must therefore work with old versions of both.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from typing import Any

import pytest

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_KEPT_OUTPUT = 4000
_ONLY_FAILED_TESTS = 1
_NO_TESTS = 5


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """Keep pytest-cov from judging a subset. It reads this copy of the options."""
    if _request()["only"] is not None:
        early_config.known_args_namespace.cov_fail_under = 0


def pytest_configure(config: Any) -> None:
    """Serve the first session that loads the plugin, and its xdist workers, but no other."""
    if not hasattr(config, "workerinput"):
        try:
            os.mkdir(os.path.join(_FOLDER, "taken"))
        except OSError:
            return
    request = _request()
    if request["only"] is not None:
        config.option.cov_fail_under = 0
        config.option.maxfail = 0
    config.pluginmanager.register(_Session(config, request), "ramet-session")


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    """Take Ramet's variables away before any test can start a program. An xdist controller needs them for workers."""
    if session.config.pluginmanager.hasplugin("dsession"):
        return
    _remove_from_variable("PYTHONPATH", os.pathsep, _FOLDER)
    _remove_from_variable("PYTEST_PLUGINS", ",", __name__)
    if _FOLDER in sys.path:
        sys.path.remove(_FOLDER)


def _remove_from_variable(name: str, separator: str, entry: str) -> None:
    others = [part for part in os.environ.pop(name, entry).split(separator) if part != entry]
    if others:
        os.environ[name] = separator.join(others)


def _request() -> Any:
    try:
        with open(os.path.join(_FOLDER, "request.json")) as file:
            return json.load(file)
    except OSError:
        return {"only": None, "skipped": []}


class _Session:
    """The hooks for one session."""

    def __init__(self, config: Any, request: Any) -> None:
        self._config = config
        self._root = str(getattr(config, "rootpath", None) or config.rootdir)
        self._started_in = os.getcwd()
        self._only = None if request["only"] is None else set(request["only"])
        self._files = {os.path.normpath(os.path.join(self._root, name.partition("::")[0])) for name in self._only or ()}
        self._skipped = set(request["skipped"])
        self._failed: dict[str, dict[str, str]] = {}
        self._broken = False

    def _name(self, node_id: str) -> str:
        """Return the id without what differs from one sandbox or one run to the next."""
        return self._without_group(node_id).replace(self._root + os.sep, "")

    def _without_group(self, node_id: str) -> str:
        option = self._config.option
        grouped = getattr(option, "dist", None) == "loadgroup" or getattr(option, "loadgroup", False)
        if grouped and node_id.rfind("@") > max(node_id.rfind("]"), node_id.find("::")):
            return node_id.rpartition("@")[0]
        return node_id

    def _ignores(self, path: str) -> bool | None:
        """Spare a subset the import of other files, which takes time and may fail."""
        if self._only is None or not os.path.isfile(path) or os.path.basename(path) == "__init__.py":
            return None
        # The id of a test outside the root folder does not say where its file is.
        if path in self._files or not path.startswith(self._root + os.sep):
            return None
        return True

    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
            return self._ignores(str(collection_path))

    else:

        def pytest_ignore_collect(self, path: Any) -> bool | None:  # type: ignore[misc]
            return self._ignores(str(path))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        left_out = [item for item in items if not self._wants(item)]
        if left_out:
            items[:] = [item for item in items if self._wants(item)]
            self._config.hook.pytest_deselected(items=left_out)
            # In an xdist worker, this is the way to tell the controller.
            with contextlib.suppress(OSError):
                os.mkdir(os.path.join(_FOLDER, "deselected"))

    def _wants(self, item: Any) -> bool:
        name = self._name(item.nodeid)
        return name not in self._skipped and (self._only is None or name in self._only)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._broken = True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.failed:
            return
        # This is how xdist reports a worker that crashed.
        if report.when not in ("setup", "call", "teardown"):
            self._broken = True
        path, separator, rest = self._without_group(report.nodeid).partition("::")
        address = os.path.relpath(os.path.join(self._root, path), self._started_in) + separator + rest
        test = self._failed.setdefault(self._name(report.nodeid), {"address": address, "output": ""})
        sections = [f"--- {title} ---\n{text}" for title, text in report.sections]
        output = "\n".join([test["output"], report.longreprtext, *sections])
        if len(output) > 2 * _KEPT_OUTPUT:
            output = output[:_KEPT_OUTPUT] + output[-_KEPT_OUTPUT:]
        test["output"] = output.encode(errors="replace").decode()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        if hasattr(self._config, "workerinput"):
            return
        chose_tests = self._only is not None or os.path.exists(os.path.join(_FOLDER, "deselected"))
        if session.exitstatus == _NO_TESTS and chose_tests:
            session.exitstatus = 0
        # With `-x`, xdist ends the session as if it had been interrupted.
        stopped_at_failure = bool(getattr(self._config.pluginmanager.getplugin("dsession"), "shouldstop", False))
        report = {
            "explained": not self._broken and (session.exitstatus == _ONLY_FAILED_TESTS or stopped_at_failure),
            "failed": self._failed,
            "paths": list(self._config.option.file_or_dir or ()),
            "measures_coverage": self._config.pluginmanager.hasplugin("_cov"),
        }
        with contextlib.suppress(OSError), open(os.path.join(_FOLDER, "report.json"), "w") as file:
            json.dump(report, file)
