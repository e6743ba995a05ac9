import subprocess
import sys

from ramet.supervisor.worktrees.worker_code import compile_worker


def test_the_worker_needs_only_light_parts_of_the_standard_library(tmp_path):
    compile_worker(tmp_path)
    started = ", ".join(f"ramet.worker.{name}" for name in ("loop", "renames", "tools", "commands"))
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import {started}; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-I", "-S", "-c", code], capture_output=True, text=True, check=True
    ).stdout
    tops = {name.partition(".")[0] for name in modules.split()}
    assert tops - sys.stdlib_module_names == {"ramet", "__main__"}
    assert not tops & {"dataclasses", "subprocess", "asyncio", "inspect", "typing", "json", "re", "enum"}


def test_a_starting_worker_opens_no_file_for_one_of_its_modules(tmp_path):
    compile_worker(tmp_path)
    for module in tmp_path.glob("ramet/*/*.pyc"):
        module.unlink()
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import ramet.worker.loop"
    subprocess.run([sys.executable, "-I", "-S", "-c", code], check=True)
