"""The setting `caches`, with a real make and a real compiler."""

import os
import shutil
import signal

import pytest

from support.c_project import RULES, check_runs, commit_c_project, compiled
from support.github import GitHub
from support.project import until

pytestmark = pytest.mark.skipif(not shutil.which("cc") or not shutil.which("make"), reason="needs cc and make")

WARM = {"check": "make", "caches": ["build"], "check_retries": 0}
EDIT = "echo '// edited' >> src/part1.c"


def outputs_of_checks(project, done):
    return [run["output"] for run in check_runs(project, done.json["session"])]


def notices(project, done):
    return "\n".join(record["text"] for record in project.events(done.json["session"], "noticed"))


@pytest.mark.slow
def test_editing_one_of_twenty_files_compiles_that_one(project):
    commit_c_project(project, 20)
    project.write({"build/app": "the user's own build, which no check may start from"})
    before = project.fingerprint()

    done = project.batch({"edit": f"{EDIT} && make"}, **WARM)

    assert done.states == {"edit": "merged"}, done
    on_base, on_work = outputs_of_checks(project, done)
    assert len(compiled(on_base)) == 20
    assert compiled(done.tasks["edit"]["result"]) == ["part1.c"]
    assert compiled(on_work) == ["part1.c"]
    assert project.fingerprint() == before


@pytest.mark.slow
def test_no_stale_product_passes_a_check(project):
    commit_c_project(project, 3, makefile=f"CFLAGS := -O0\n{RULES}")
    breaking = {
        "header": "sed -i.log 's/ONE 1/ONE 2/' src/one.h; rm src/one.h.log",
        "deleted": "rm src/part1.c",
        "renamed": "mv src/part2.c src/part2.txt",
        "flags": "sed -i.log 's/-O0/-DONE=2/' Makefile; rm Makefile.log",
        # What the child builds passes, and is newer than its source.
        "backdated": "echo 'int main(void) { return 1; }' > src/main.c; touch -t 200001010000 src/main.c; make",
    }

    done = project.batch(breaking, "--jobs=1", repairs=0, **WARM)

    assert done.states == dict.fromkeys(breaking, "rejected"), done
    assert "is built without the caches, since it" in notices(project, done)


@pytest.mark.slow
def test_a_used_tree_is_dated_afresh_when_work_is_reverted(project):
    commit_c_project(project, 3)
    tasks = {
        "edit": f"{EDIT} && echo '// edited' >> src/one.h && make",
        "revert": {"command": "git checkout -q HEAD~1 -- src && touch reverted && make", "needs": ["edit"]},
        "after": {"command": "make", "needs": ["revert"]},
    }

    done = project.batch(tasks, **WARM)

    assert done.states == {"edit": "merged", "revert": "merged", "after": "unchanged"}, done
    _, on_edit, on_revert = outputs_of_checks(project, done)
    assert compiled(on_edit) == ["part1.c", "part2.c"]
    assert compiled(on_revert) == []
    assert compiled(done.tasks["after"]["result"]) == []


@pytest.mark.slow
def test_copied_files_submodules_and_what_setup_writes_keep_their_times(project):
    library = project.top / "library"
    project.git("init", "-q", str(library))
    (library / "library.h").write_text("\n")
    project.git("-C", str(library), "add", ".")
    project.git("-C", str(library), "commit", "-qm", "Add a header")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "library")
    forced = "-MMD -include local.h -include made.h -include stamped.h -include library/library.h"
    commit_c_project(project, 3, makefile=f"CFLAGS := {forced}\n{RULES}-include $(OBJECTS:.o=.d)\n")
    project.commit({"stamped.h": "\n", "value.txt": "1"})
    project.write({"local.h": "\n"})
    setup = 'echo "#define ONE $(cat value.txt)" > made.h; echo "// stamped" > stamped.h'
    tasks = {"edit": f"{EDIT} && make", "breaks": {"command": "echo 2 > value.txt", "needs": ["edit"]}}

    done = project.batch(tasks, setup=setup, copy=["local.h"], repairs=0, **WARM)

    assert done.states == {"edit": "merged", "breaks": "rejected"}, done
    assert compiled(done.tasks["edit"]["result"]) == ["part1.c"]
    assert compiled(outputs_of_checks(project, done)[1]) == ["part1.c"]


@pytest.mark.slow
def test_half_a_product_of_a_failed_base_passes_no_check(project):
    makefile = "build/table: table.txt\n\tmkdir -p build; grep good table.txt > $@\n"
    project.commit({"Makefile": makefile, "table.txt": "bad\n", ".gitignore": "build/\n"})

    done = project.batch({"other": "ls build > listing"}, **WARM)

    assert [run["passed"] for run in check_runs(project, done.json["session"])] == [False, False]
    assert done.tasks["other"]["state"] == "merged"
    assert done.code != 0


@pytest.mark.slow
def test_a_check_that_cannot_bear_the_folder_is_run_again_without_it(project):
    project.commit({"Makefile": "all:\n\tmkdir build\n\ttouch build/product\n", ".gitignore": "build/\n"})

    done = project.batch({"good": "touch new"}, **WARM)

    assert done.states == {"good": "merged"}, done
    assert "Builds start cold from here on" in notices(project, done)


@pytest.mark.slow
def test_a_path_takes_only_that_part_of_an_ignored_folder(project):
    project.commit({".gitignore": "out/\n"})
    check = "mkdir -p out/kept out/other; touch out/kept/file out/other/file"

    done = project.batch({"look": "find out -type f"}, check=check, caches=["out/kept"])

    assert done.tasks["look"]["result"].split() == ["out/kept/file"], done
    assert "git ignores" not in done.err


@pytest.mark.slow
def test_another_command_does_not_reuse_objects_that_had_other_flags(project):
    commit_c_project(project, 2)

    done = project.batch({"flags": {"command": "touch new", "check": "make CFLAGS=-DONE=2"}}, repairs=0, **WARM)

    assert done.states == {"flags": "rejected"}, done


@pytest.mark.slow
@pytest.mark.parametrize(("settings", "own"), [({"setup": "make"}, {}), ({}, {"check": "make"})])
def test_the_base_is_built_without_a_check_of_the_session(project, settings, own):
    commit_c_project(project, 3)

    done = project.batch({"edit": {"command": f"{EDIT} && make", **own}}, caches=["build"], **settings)

    assert done.states == {"edit": "merged"}, done
    assert check_runs(project, done.json["session"])[0]["purpose"] == "warm"
    assert compiled(done.tasks["edit"]["result"]) == ["part1.c"]


@pytest.mark.slow
def test_children_wait_for_the_build_and_a_resume_makes_it_again(project):
    commit_c_project(project, 3)
    tasks = {"first": "true", "second": "hold child", "third": {"command": f"{EDIT} && make", "needs": ["second"]}}
    running = project.start_batch(tasks, check="hold base; make", caches=["build"], check_jobs=1)
    session = running.session

    def steps():
        return [row["waiting_on"] for row in project.ramet("ps", "--json").json["tasks"]]

    until(lambda: steps()[:2] == ["the base's build"] * 2, "both children to wait")
    assert project.ramet("cancel", "first").code == 0
    running.reach("first", "cancelled")
    project.release("base")
    running.prints("holding child")
    os.kill(running.process.pid, signal.SIGTERM)
    running.finish()
    shutil.rmtree(project.folder(session) / "layers", ignore_errors=True)
    project.release("child")

    done = project.ramet("resume", "--json")

    assert done.tasks["third"]["state"] == "merged", done
    assert compiled(done.tasks["third"]["result"]) == ["part1.c"]
    assert [run.get("purpose", "merge") for run in check_runs(project, session)] == ["merge", "warm", "merge"]


@pytest.mark.slow
def test_with_a_pull_request_each_the_base_is_built_only_while_someone_waits(project):
    commit_c_project(project, 2)
    GitHub(project)
    running = project.start_batch({"edit": EDIT}, "--pr-each", check="hold never", caches=["build"])
    until(lambda: project.events(running.session, "check_started"), "the base's check")

    project.ramet("cancel", "edit")

    assert running.finish().states == {"edit": "cancelled"}
    assert len(project.events(running.session, "check_cancelled")) == 1


@pytest.mark.slow
def test_children_start_cold_if_the_base_is_cut_short(project):
    commit_c_project(project, 2)

    done = project.batch(
        {"look": "ls"}, check="mkdir -p build; hold never", check_timeout=0.2, check_retries=0, caches=["build"]
    )

    assert done.states == {"look": "unchanged"}, done
    assert "build" not in done.tasks["look"]["result"].split()


@pytest.mark.slow
@pytest.mark.parametrize(("note", "is_handed_on"), [("echo here", True), ("pwd", False)])
def test_without_mounts_a_folder_that_names_its_place_is_not_handed_on(project, note, is_handed_on):
    project.commit({".gitignore": "out/\n", "app/main.txt": "\n"})
    check = f"mkdir -p app/out && {note} > app/out/place"

    done = project.batch({"look": "ls app"}, "--no-sandbox", check=check, caches=["out"])

    assert ("out" in done.tasks["look"]["result"].split()) == is_handed_on, done
    assert ("app/out/place holds the path at which it was built" in notices(project, done)) != is_handed_on


@pytest.mark.slow
def test_work_in_a_cached_folder_is_committed_unless_git_ignores_it(project):
    project.commit({".gitignore": "*.o\ndist/\n"})
    tasks = {
        "notes": "echo notes > build/notes.txt; touch build/mine.o",
        "publish": "echo '*.o' > .gitignore; echo new > dist/new.js",
    }

    done = project.batch(tasks, check="mkdir -p build dist; touch build/x.o dist/x.js", caches=["build", "dist"])

    assert done.states == {"notes": "merged", "publish": "merged"}, done
    assert project.files(done.json["commit"]) == {"build/notes.txt", "dist/new.js"}
