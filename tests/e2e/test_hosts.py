"""Machines that are laid out in unusual ways: links, mount points, and no room for a sandbox."""

import os
import shlex
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from ramet.sandbox.bubblewrap import candidates
from support.bubblewraps import chosen_program
from support.people import needs_overlay

pytestmark = [pytest.mark.linux, pytest.mark.slow]


def after(preparation):
    """A command prefix that first changes the mounts, in namespaces of the test's own."""
    prefix = ["unshare", "-rm", "sh", "-ec", f'{preparation}\nexec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix[:2], "true"]).returncode:
        pytest.skip("only bubblewrap may make user namespaces here")
    return prefix


def stops_before_any_spend(project, model, prefix):
    refused = project.ramet("run", "Do it", through=prefix)
    assert refused.code == 3, refused
    assert refused.out == "", refused
    assert model.requests == [], refused
    assert not list(project.state.glob("sessions/*/*"))
    return refused.err


def test_a_container_that_masks_parts_of_proc_gets_the_narrow_fix(project, model):
    said = stops_before_any_spend(project, model, after("mount --bind /dev/null /proc/cmdline"))
    assert "Can't mount proc" in said
    assert "systempaths=unconfined" in said
    assert "seccomp=unconfined" not in said


@pytest.mark.parametrize(
    "complaint", ["setting up uid map: Permission denied", "loopback: Failed RTM_NEWADDR: Operation not permitted"]
)
def test_apparmors_refusal_gets_the_narrow_fix(project, model, complaint):
    """No test can load a profile, so each bubblewrap is covered by a program that fails as it does under one."""
    project.program("refused", f"#!/bin/sh\necho 'bwrap: {complaint}' >&2\nexit 1\n")
    programs = {chosen_program(), *(str(one.program) for one in candidates())}
    covers = (shlex.join(["mount", "--bind", f"{project.bin}/refused", program]) for program in programs)
    said = stops_before_any_spend(project, model, after("\n".join(covers)))
    assert complaint in said
    assert "apparmor_parser -r" in said
    assert "sysctl" not in said


def test_a_mount_point_in_the_home_folder_costs_only_the_cache_that_holds_it(project):
    needs_overlay()
    for name in ("share", ".cache/volume", ".npm"):
        (project.home / name).mkdir(parents=True)
    for name in (".cache", ".npm"):
        (project.home / name / "old").touch()
    mounts = after("mount -t tmpfs none ~/share; mount -t tmpfs none ~/.cache/volume")
    command = 'for cache in "$XDG_CACHE_HOME" "$npm_config_cache"; do mkdir -p "$cache/new"; echo $(ls "$cache"); done'
    done = project.ramet("batch", project.task_file({"a": command}), "--json", through=mounts)
    assert done.code == 0, done
    assert done.tasks["a"]["result"] == "new\nnew old\n", done
    assert not list(project.home.rglob("new"))


def test_a_repository_that_is_entered_through_a_link_shows_the_childs_files_by_both_names(anyone):
    link = anyone.top / "shortcut"
    link.symlink_to(anyone.root)
    anyone.env["PWD"] = str(link)
    file = anyone.task_file({"a": f"echo mine > {link}/README.md; cat {anyone.root}/README.md"})
    before = anyone.fingerprint()
    done = anyone.ramet("batch", file, "--json", cwd=link)
    assert done.states == {"a": "merged"}, done
    assert done.tasks["a"]["result"] == "mine\n", done
    assert anyone.fingerprint() == before


@pytest.mark.parametrize("target", ["../tools/hooks", "../../bin/hooks"], ids=["tracked", "elsewhere"])
def test_a_hooks_folder_that_is_a_link_is_no_obstacle_and_stays_as_it_was(project, target):
    project.commit({"tools/hooks/README": ""})
    hooks = project.root / ".git/hooks"
    shutil.rmtree(hooks, ignore_errors=True)
    hooks.symlink_to(target)
    hooks.resolve().mkdir(exist_ok=True)
    (hooks / "pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (hooks / "pre-commit").chmod(0o755)
    before = project.fingerprint(), sorted(os.listdir(hooks))
    command = """
        touch a && git add a && git commit -qm Mine && git config core.hooksPath .husky || exit
        mkdir -p "$(git rev-parse --git-dir)/hooks" && touch "$(git rev-parse --git-dir)/hooks/pre-push"
    """
    done = project.batch({"a": command})
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"a", "tools/hooks/README"}, done
    assert (project.fingerprint(), sorted(os.listdir(hooks))) == before


def test_a_home_folder_that_is_a_link_keeps_its_caches_and_hides_its_secrets(anyone):
    needs_overlay()
    for name, text in {".ssh/id": "SECRET\n", ".cache/old": "cached\n", "plain": "shown\n"}.items():
        (anyone.home / name).parent.mkdir(exist_ok=True)
        (anyone.home / name).write_text(text)
    (anyone.top / "linked").symlink_to(anyone.home)
    anyone.env["HOME"] = str(anyone.top / "linked")
    del anyone.env["RAMET_HOME"]
    command = f"""
        cat ~/plain ~/.cache/old ~/.ssh/id {anyone.home}/.ssh/id 2>/dev/null; ls ~/.local/state/ramet
        touch ~/.cache/new a
    """
    done = anyone.batch({"a": command})
    assert done.states == {"a": "merged"}, done
    assert done.tasks["a"]["result"] == "shown\ncached\n", done
    assert os.listdir(anyone.home / ".cache") == ["old"]


def test_hiding_what_is_not_there_leaves_no_placeholder(anyone):
    (anyone.home / ".cargo").mkdir()
    look = "ls -A . ~/.cargo; git status --short --ignored"
    done = anyone.batch({"idle": look}, hidden=["~/absent", "../absent"])
    assert done.states == {"idle": "unchanged"}, done
    seen = done.tasks["idle"]["result"].split()
    assert sorted(seen) == sorted([".:", ".git", ".gitignore", "README.md", f"{anyone.home}/.cargo:"])
    assert sorted(path.name for path in anyone.home.rglob("*")) == [".cargo", ".gitconfig"]
    assert not (anyone.top / "absent").exists()


@pytest.mark.parametrize("place", ["repo/tools", "tools"], ids=["in-the-repository", "in-temp"])
def test_ramet_runs_from_a_python_and_a_virtualenv_that_the_sandbox_covers(project, place):
    python, venv = project.top / place / "python", project.top / place / "env"
    (python / "bin").mkdir(parents=True)
    shutil.copy(Path(sys._base_executable).resolve(), python / "bin/python3")
    (python / sys.platlibdir).symlink_to(Path(sys.base_prefix, sys.platlibdir))
    subprocess.run([python / "bin/python3", "-m", "venv", "--without-pip", venv], env=project.env, check=True)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "ramet.pth").write_text(f"import site; site.addsitedir({site.getsitepackages()[0]!r})\n")
    asked = subprocess.check_output([venv / "bin/python", "-c", "import sys; print(sys.base_prefix)"], text=True)
    assert asked == f"{python}\n"
    file = project.task_file({"a": f"test ! -e {venv} && touch a"})
    done = project.ramet("batch", file, "--json", through=[venv / "bin/python"])
    assert done.code == 0, done
    assert project.files(done.json["commit"]) == {"a"}


def test_what_is_hidden_is_hidden_at_every_path_to_it(project, tmp_path):
    home = Path(project.env["HOME"])
    (home / ".ssh/keys").mkdir(parents=True)
    (home / ".ssh/keys/key").write_text("secret")
    (home / ".netrc").write_text("secret")
    (home / "plain").write_text("plain")
    project.write({"untracked": "secret"})
    project.state.mkdir(parents=True, exist_ok=True)
    (project.state / "note").write_text("secret")
    view = tmp_path / "second view"
    binds = {"home": home, "part": home / ".ssh/keys", "checkout": project.root, "state": project.state}
    for name in binds:
        (view / name).mkdir(parents=True)
    mounts = "\n".join(shlex.join(["mount", "--bind", str(source), str(view / name)]) for name, source in binds.items())
    files = "home/plain home/.ssh/keys/key home/.netrc part/key checkout/untracked checkout/.git/HEAD state/note"
    tasks = project.task_file({"a": f"cd '{view}'; cat {files} 2>/dev/null; true"}, readable=[str(view)])
    done = project.ramet("batch", tasks, "--json", through=after(mounts))
    assert done.tasks["a"]["result"].strip() == "plain", done

    tasks = project.task_file({"a": "true"}, writable=[str(view / "checkout")])
    assert "lies in the repository" in project.ramet("batch", tasks, through=after(mounts)).err


PROBE_WITH_A_SECOND_VIEW = """
import dataclasses, pathlib, sys, trio
from ramet.sandbox.bubblewrap import Bubblewrap
from ramet.sandbox.probe import find_backend, trial
scratch, view = map(pathlib.Path, sys.argv[1:])

class ShowsTheView(Bubblewrap):
    def command(self, spec, info_fd):
        command = super().command(spec, info_fd)
        at = command.index("--chdir")
        return [*command[:at], "--ro-bind", str(view), str(view), *command[at:]]

backend = trio.run(find_backend, scratch)
print(trio.run(trial, ShowsTheView(*dataclasses.astuple(backend)), scratch))
"""


def test_the_probe_notices_a_second_path_that_is_left_open(tmp_path):
    scratch, view = tmp_path / "scratch", tmp_path / "view"
    scratch.mkdir()
    view.mkdir()
    command = [*after(f"mount --bind {scratch} {view}"), sys.executable, "-c", PROBE_WITH_A_SECOND_VIEW, scratch, view]
    assert "through a second mount" in subprocess.check_output(command, text=True)
