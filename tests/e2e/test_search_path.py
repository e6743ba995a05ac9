"""Commands find the project's own tools and the user's version managers, and the worker finds neither."""

import os
import tarfile

import pytest

from support.people import ROOT

pytestmark = pytest.mark.slow

BROKEN = "#!/bin/sh\necho not the real one >&2\nexit 1\n"


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def says(path, words):
    program(path, f"#!/bin/sh\necho {words}\n")


def result(project, command, *flags):
    done = project.batch({"a": command}, *flags)
    assert done.code == 0, done
    return done.tasks["a"]["result"]


@pytest.mark.parametrize(
    ("name", "variable", "flags"),
    [
        ("venv", None, []),
        ("env", None, []),
        ("env", "VIRTUAL_ENV", ["--no-sandbox"]),
        ("tools/py", "UV_PROJECT_ENVIRONMENT", []),
    ],
)
def test_the_projects_own_tools_come_before_the_machines(project, name, variable, flags):
    project.commit({".gitignore": f"/{name}/\nnode_modules/\n"})
    project.write({f"{name}/pyvenv.cfg": ""})
    says(project.root / name / "bin/pytest", "project")
    says(project.root / "node_modules/.bin/tsc", "project")
    for tool in ("pytest", "tsc"):
        says(project.bin / tool, "machine")
    project.env["VIRTUAL_ENV"] = str(project.top / "another-projects")
    if variable:
        project.env[variable] = str(project.root / name)
    command = f'pytest; tsc; test "$VIRTUAL_ENV" -ef {name} && test "$UV_PROJECT_ENVIRONMENT" -ef {name}'
    assert result(project, command, *flags) == "project\nproject\n"


def test_uv_run_leaves_a_virtualenv_in_a_subfolder_as_it_is(project):
    project.env.pop("VIRTUAL_ENV", None)
    project.write({"api/.venv/pyvenv.cfg": ""})
    assert result(project, 'echo "$UV_NO_SYNC"') == "1\n"


def test_a_folder_of_the_checkout_on_path_is_the_worktrees_even_without_mounts(project):
    says(project.root / "scripts/tool", "users")
    project.git("add", "scripts")
    project.git("commit", "-qm", "Add a tool")
    (project.top / "shortcut").symlink_to(project.root)
    project.env["PATH"] = f"{project.top}/shortcut/scripts{os.pathsep}{project.env['PATH']}"
    assert result(project, "echo 'echo childs' >> scripts/tool; tool", "--no-sandbox") == "users\nchilds\n"


@pytest.mark.linux
def test_work_is_saved_although_a_child_put_git_and_bash_first_on_path(project):
    project.write({".venv/bin/python": "", "node_modules/.bin/tsc": ""})
    (project.home / ".cargo/bin").mkdir(parents=True)
    project.program("broken", BROKEN)
    folders = [".venv/bin", "node_modules/.bin", f"{project.home}/.cargo/bin", f"{project.root}/bin", "/tmp/none/bin"]
    project.env["PATH"] = os.pathsep.join([*folders[2:], project.env["PATH"]])
    plant = f"""
        for folder in {" ".join(folders)}; do
            mkdir -p $folder && cp {project.bin}/broken $folder/git && cp $folder/git $folder/bash
        done
        true
    """
    done = project.batch({"a": "echo work > file"}, setup=plant)
    assert done.states == {"a": "merged"}, done
    assert project.files(done.json["commit"]) == {"file"}


def test_a_version_managers_link_in_a_hidden_folder_and_its_variables_reach_a_child(anyone):
    node = anyone.home / ".local/share/fnm/node-versions/v20/installation"
    says(node / "lib/node_modules/npm/cli", "npm $ASDF_NODEJS_VERSION $MISE_DATA_DIR ${MISE_GITHUB_TOKEN-no token}")
    (node / "bin").mkdir()
    (node / "bin/npm").symlink_to("../lib/node_modules/npm/cli")
    # The sandbox hides the temp folder, as it does /run/user, where fnm keeps a link for each shell.
    shell = anyone.top / "scratch/fnm_multishells/1_2"
    shell.parent.mkdir()
    shell.symlink_to(node)
    anyone.env["PATH"] = f"{shell}/bin{os.pathsep}{anyone.env['PATH']}"
    anyone.env |= {"ASDF_NODEJS_VERSION": "20", "XDG_DATA_HOME": "/data", "MISE_GITHUB_TOKEN": "secret"}
    assert result(anyone, "npm") == "npm 20 /data/mise no token\n"


@pytest.mark.linux
@pytest.mark.skipif(not ROOT, reason="needs root")
def test_root_unpacks_an_archive_of_another_owner(project):
    entry = tarfile.TarInfo("unpacked")
    entry.uid = entry.gid = 1234
    with tarfile.open(project.bin / "archive.tar", "w") as archive:
        archive.addfile(entry)
    assert result(project, f"tar xf {project.bin}/archive.tar && tar cf - unpacked | tar tf -") == "unpacked\n"
