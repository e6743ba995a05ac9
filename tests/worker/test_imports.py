import subprocess
import sys

from ramet.supervisor.worktrees.worker_code import compile_worker


def test_the_worker_needs_only_light_parts_of_the_standard_library(tmp_path):
    compile_worker(tmp_path)
    started = ", ".join(f"ramet.worker.{name}" for name in ("loop", "tools", "commands"))
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import {started}; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True, check=True
    ).stdout
    tops = {name.partition(".")[0] for name in modules.split()}
    assert tops - sys.stdlib_module_names == {"ramet", "__main__"}
    assert not tops & {"dataclasses", "subprocess", "asyncio", "inspect", "typing", "json", "re", "enum"}
