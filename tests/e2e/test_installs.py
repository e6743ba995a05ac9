"""The check runs on the dependencies that a tree declares."""

import json
import signal

import pytest

from support.people import needs
from support.registry import open_registry
from support.standin import WAIT, calls, shell, spawn
from support.upgrades import NpmProject, commit_all, run

pytestmark = [pytest.mark.linux, pytest.mark.slow]

# This installer needs no registry. It "installs" the line of requirements.txt, and refuses the version 9.
INSTALL = """\
if grep -q 9 requirements.txt; then echo "There is no version 9."; exit 1; fi
mkdir -p node_modules && cp requirements.txt node_modules/installed"""
SAME = "cmp requirements.txt node_modules/installed"


@pytest.fixture
def registry():
    needs("npm")
    with open_registry() as made:
        yield made


@pytest.fixture
def plain(project):
    project.commit({"requirements.txt": "a==1\n"})
    project.write({"node_modules/installed": "a==1\n"})
    return project


def installs(project, done, purpose="install"):
    started = project.events(done.json["session"], "install_started")
    return [event for event in started if event["purpose"] == purpose]


def test_a_breaking_upgrade_is_rejected_and_its_neighbours_land(project, registry):
    app = NpmProject(project, registry, ["a", "b", "c"], breaking=["c"])
    before = project.fingerprint()
    tasks = {name: app.upgrade(name) for name in "abc"}
    done = project.batch(tasks, check=app.CHECK, install_network=app.network, repairs=0)
    assert done.states == {"a": "merged", "b": "merged", "c": "rejected"}, done
    assert "c has changed its value" in done.tasks["c"]["reason"]
    assert app.locked(done.json["commit"]) == {"a": "2.0.0", "b": "2.0.0", "c": "1.0.0"}
    assert project.fingerprint() == before
    connections = project.events(done.json["session"], "connection_made")
    assert {event["sandbox"].partition("-")[0] for event in connections} == {"install"}
    assert not (project.folder(done.json["session"]) / "layers").exists()


def test_without_the_registry_one_task_pauses_and_the_flag_that_it_names_cures_that(project, registry):
    app = NpmProject(project, registry, ["a"])
    registry.publish_npm("new", "1.0.0", {"index.js": "exports.value = 'fine';"})
    add = """perl -pi -e 's/"a": /"new": "1.0.0", "a": /' package.json"""
    paused = project.batch({"add": add, "other": "echo hello > other"}, check=app.CHECK)
    assert paused.code == 4, paused
    assert paused.tasks["other"]["state"] == "merged"
    assert paused.tasks["add"]["cause"] == "dependencies"
    assert f"ramet resume --install-network {app.network[0]}" in paused.tasks["add"]["reason"]
    assert f"Next: ramet resume --session {paused.json['session']} --install-network {app.network[0]}" in paused.err
    assert "new" not in app.locked(paused.json["commit"])

    done = project.ramet("resume", "--install-network", app.network[0], "--json")
    assert done.code == 0, done
    assert app.locked(done.json["commit"]) == {"a": "1.0.0", "new": "1.0.0"}


def test_an_upgrade_that_stands_only_in_a_conflicting_lock_file_is_not_dropped(project, registry):
    app = NpmProject(project, registry, ["a", "b"])
    run(project, f"{app.upgrade('a', '*')} && npm install")
    commit_all(project)
    update = "hold late && npm update --package-lock-only a && perl -0pi -e 's/\\n */ /g' package-lock.json"
    running = project.start_batch(
        {"first": app.upgrade("b"), "late": update},
        check=app.CHECK,
        network=app.network,
        env=[f"npm_config_registry={registry.npm_url}"],
        merge_window=0.01,
    )
    running.reach("first", "merged")
    project.release("late")
    done = running.finish()
    assert done.code == 0, done
    assert app.locked(done.json["commit"]) == {"a": "2.0.0", "b": "2.0.0"}


def test_a_tree_without_the_project_does_not_get_the_users_packages(project, registry):
    NpmProject(project, registry, ["a"])
    done = project.batch({"drop": "rm package.json package-lock.json"}, check="node -e 'require(\"a\")'")
    assert done.states == {"drop": "rejected"}, done
    assert "Cannot find module" in done.tasks["drop"]["reason"]


def test_folders_that_lag_behind_the_checkout_are_named_and_replaced(project, registry):
    app = NpmProject(project, registry, ["a"])
    run(project, f"{app.upgrade('a')} && npm install --package-lock-only")
    commit_all(project)
    tasks = {"look": "cp node_modules/a/package.json seen"}
    offline = project.batch(tasks, check="true")
    assert "node_modules has a 1.0.0, and not 2.0.0" in offline.err
    done = project.batch(tasks, check="true", install_network=app.network)
    assert json.loads(project.show(done.json["commit"], "seen"))["version"] == "2.0.0"


def test_passes_from_while_installs_were_off_do_not_count_once_they_are_on(plain):
    first = plain.batch({"up": "echo a==2 > requirements.txt"}, check="grep 1 node_modules/installed", install="none")
    assert first.json["verified"]
    again = plain.ramet("resume", "--install", INSTALL, "--json")
    assert again.code == 1, again
    assert not again.json["verified"]


def test_an_install_that_times_out_pauses_and_the_flag_that_it_names_cures_that(plain):
    upgrade = {"up": "echo a==2 > requirements.txt"}
    paused = plain.batch(upgrade, check=SAME, install=f"hold install\n{INSTALL}", install_timeout=0.1)
    assert paused.code == 4, paused
    assert "ramet resume --install-timeout" in paused.tasks["up"]["reason"]

    plain.release("install")
    done = plain.ramet("resume", "--install-timeout", "5m", "--json")
    assert done.states == {"up": "merged"}, done


def test_the_users_own_command_gets_tokens_only_for_the_users_own_scripts(plain):
    (plain.home / ".npmrc").write_text("//localhost/:_authToken=a-token-of-the-user\n")
    plain.commit({"package.json": "{}", "other.sh": ""})
    count = 'mkdir -p node_modules; cat "$NPM_CONFIG_USERCONFIG" "$npm_config_userconfig" | grep -c a-token'
    install = f"{count} > node_modules/tokens; cp other* node_modules/"
    edits = {
        "plain": "echo a==2 > requirements.txt; echo changed > other.sh",
        "scripted": """echo '{"scripts": {"postinstall": "true"}}' > package.json""",
    }
    checks = {
        "plain": "! grep -x 0 node_modules/tokens && test ! -s node_modules/other.sh",
        "scripted": "grep -x 0 node_modules/tokens",
    }
    tasks = {name: {"command": edit, "check": checks[name]} for name, edit in edits.items()}
    done = plain.batch(tasks, install=install, install_network=["localhost"])
    assert done.code == 0, done


def test_a_repositorys_install_command_needs_trust_once_the_registries_are_open(plain):
    plain.commit({".ramet/config.toml": 'install = "true"\n'})
    assert plain.batch({"a": "true"}).code == 0
    refused = plain.batch({"a": "true"}, "--install-network", "localhost")
    assert refused.code == 2
    assert "ramet trust" in refused.err


def test_a_list_of_dependencies_that_is_not_installed_is_named_and_that_of_the_tests_counts(project):
    project.commit({"docs/requirements.txt": "a==1\n", "tests/requirements.txt": "a==1\n"})
    tasks = {name: f"echo '--no-index\na==2' > {name}/requirements.txt" for name in ("docs", "tests")}
    done = project.batch(tasks, check="true")
    assert done.tasks["docs"]["state"] == "merged"
    assert "docs changes docs/requirements.txt, which Ramet does not install" in done.err
    assert done.tasks["tests"]["cause"] == "dependencies"


def test_work_that_asks_for_another_version_of_node_is_named(project):
    project.commit({"web/.nvmrc": "20\n", "tests/fixtures/.nvmrc": "20\n"})
    done = project.batch({"up": "echo 22 | tee web/.nvmrc tests/fixtures/.nvmrc"}, check="true")
    assert done.states == {"up": "merged"}
    assert "up changes web/.nvmrc, but Ramet does not switch" in done.err


def test_wrong_declarations_go_back_to_the_agent_with_the_installers_output(plain, model):
    model.script(
        "Upgrade", shell("echo a==9 > requirements.txt"), "Done.", shell("echo a==2 > requirements.txt"), "Ok."
    )
    done = plain.batch({"up": {"prompt": "Upgrade"}}, check=SAME, install=INSTALL)
    assert done.states == {"up": "merged"}, done
    assert "There is no version 9." in model.requests[2].news
    assert plain.show(done.json["commit"], "requirements.txt") == "a==2"


def test_checks_repairs_and_dependants_share_one_install_and_never_get_the_childs(plain, model):
    cheat = "echo a==2 > requirements.txt; echo mine > node_modules/installed; touch broken"
    model.script("Upgrade", shell(cheat), "Done.", shell("rm broken; cat node_modules/installed"), "Mended.")
    tasks = {"up": {"prompt": "Upgrade"}, "use": {"command": "cp node_modules/installed seen", "needs": ["up"]}}
    done = plain.batch(tasks, check=f"{SAME} && test ! -e broken", install=INSTALL)
    assert done.code == 0, done
    assert "a==2" in model.requests[3].news
    assert plain.show(done.json["commit"], "seen") == "a==2"
    assert len(installs(plain, done)) == 1
    assert "requirements.txt. Your installed dependencies may need an update." in plain.ramet("apply").out
    assert (plain.root / "node_modules/installed").read_text() == "a==1\n"


def test_a_leads_new_dependency_reaches_its_children_and_then_itself(project, registry, model):
    app = NpmProject(project, registry, ["a"])
    version = "node -p 'require(\"a/package.json\").version'"
    model.script("Lead", calls(shell(app.upgrade("a")), spawn("use"), WAIT), shell(f"{version} > lead"), "Done.")
    model.script("use", shell(f"{version} > child"), "Done.")
    done = project.ramet("run", "Lead", "--check", app.CHECK, "--install-network", app.network[0], "--json")
    assert done.code == 0, done
    assert project.show(done.json["commit"], "child") == "2.0.0"
    assert project.show(done.json["commit"], "lead") == "2.0.0"
    assert len(installs(project, done)) == 1


def test_an_install_that_fails_on_the_base_too_blames_nobody(plain):
    paused = plain.batch({"up": "echo a==2 > requirements.txt"}, check="true", install="echo mistyped; false")
    assert paused.code == 4, paused
    assert paused.tasks["up"]["cause"] == "dependencies"
    assert "without any task's work" in paused.tasks["up"]["reason"]
    assert plain.ramet("resume", "--install", INSTALL).code == 0


def test_declarations_that_install_alone_and_not_together_are_the_later_tasks_fault(plain):
    plain.commit({"requirements.txt": "a==1\nb==1\n"})
    tasks = {name: f"perl -pi -e 's/{name}==1/{name}==2/' requirements.txt" for name in "ab"}
    done = plain.batch(tasks, check="true", install="grep 1 requirements.txt || ! echo 'They do not fit.'", repairs=0)
    assert sorted(done.states.values()) == ["merged", "rejected"], done
    rejected = next(task for task in done.tasks.values() if task["state"] == "rejected")
    assert rejected["cause"] == "dependencies"
    assert "They do not fit." in rejected["reason"]


def test_a_base_that_differs_from_the_checkout_is_installed_too(plain):
    plain.write({"requirements.txt": "a==3\n", "node_modules/installed": "a==3\n"})
    done = plain.batch({"a": "cp node_modules/installed seen"}, check=SAME, install=INSTALL)
    assert done.code == 0, done
    assert plain.show(done.json["commit"], "seen") == "a==1"


def test_work_on_a_base_that_cannot_be_installed_is_never_called_verified(plain):
    plain.write({"requirements.txt": "a==3\n"})
    paused = plain.batch({"a": "touch a"}, check="true", install="no-such-installer")
    assert paused.code == 4, paused
    assert paused.tasks["a"]["cause"] == "dependencies"
    assert not paused.json["verified"]


@pytest.mark.parametrize("settings", [{"check": "true", "install": "none"}, {}], ids=["none", "no-check"])
def test_nothing_is_installed_if_that_is_turned_off_or_nothing_checks(plain, settings):
    done = plain.batch({"up": "echo a==9 > requirements.txt"}, **settings)
    assert done.code == 0, done
    assert plain.events(done.json["session"], "install_started") == []


def test_gc_removes_the_layers_of_a_paused_session_and_a_resume_makes_them_again(plain):
    tasks = {"up": "echo a==2 > requirements.txt", "use": {"command": f"{SAME} && touch used", "needs": ["up"]}}
    paused = plain.batch(tasks, "--limit", "1", check=SAME, install=INSTALL)
    layers = plain.folder(paused.json["session"]) / "layers"
    assert list(layers.glob("*/tree/node_modules/installed"))
    assert "of installs and builds removed" in plain.ramet("gc").out
    assert not layers.exists()
    assert plain.ramet("resume").code == 0


def test_a_generator_runs_although_setup_fails_on_its_stale_files_and_alone_reaches_the_registry(project, registry):
    registry.publish_npm("a", "1.0.0", {})
    project.commit({"index": "", "parts/keep": ""})
    reach = f"curl -sSf {registry.npm_url}a > /dev/null"
    tasks = {name: f"touch parts/{name}; ls parts > index" for name in "ab"}
    done = project.batch(
        tasks,
        setup=f"! {reach} && (test ! -s index || ls parts | cmp - index)",
        generated=[{"paths": ["index"], "command": f"{reach} && ls parts > index"}],
        install_network=[registry.url.removeprefix("http://")],
        repairs=0,
    )
    assert done.code == 0, done
    assert project.show(done.json["commit"], "index") == "a\nb\nkeep"


@pytest.mark.exhaustive
@pytest.mark.parametrize("record", ["install_started", "install_finished"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_session_that_is_killed_around_an_install_resumes(plain, record, when):
    tasks = plain.task_file({"up": "echo a==2 > requirements.txt"}, check=SAME, install=INSTALL)
    assert plain.ramet("batch", tasks, die_at=(record, when)).code == -signal.SIGKILL
    done = plain.ramet("resume", "--json")
    assert done.states == {"up": "merged"}, done
    assert not (plain.folder(done.json["session"]) / "work").exists()
    assert len(plain.git("worktree", "list").splitlines()) == 1
    assert plain.ramet("replay").code == 0


def test_an_upgrade_for_a_tool_without_commands_pauses_until_one_is_given(project):
    project.commit({"package.json": '{"dependencies": {"a": "1"}}', "bun.lock": "", ".gitignore": "node_modules\n"})
    project.write({"node_modules/installed": "old\n"})
    paused = project.batch({"up": "perl -pi -e s/1/2/ package.json"}, check="test -e node_modules/installed")
    assert paused.code == 4, paused
    assert paused.tasks["up"]["cause"] == "dependencies"
    assert "--install CMD" in paused.tasks["up"]["reason"]
    assert "--install none" in paused.tasks["up"]["reason"]
    done = project.ramet("resume", "--install", "cp package.json node_modules/installed", "--json")
    assert done.states == {"up": "merged"}, done


def test_a_registry_that_refuses_pip_pauses_the_task_and_its_answer_goes_into_the_environment_above(project):
    project.commit({"backend/requirements.txt": "", ".gitignore": ".venv\n"})
    run(project, "python3 -m venv --without-pip .venv")
    with open_registry() as registry:
        registry.publish_python("left", "2", {"left.py": ""})
        registry.failure = 401
        project.env["PIP_INDEX_URL"] = registry.pypi_url
        paused = project.batch(
            {"up": "echo left==2 > backend/requirements.txt"},
            check="! grep left backend/requirements.txt || python -c 'import left'",
            install_network=[registry.url.removeprefix("http://")],
        )
        assert paused.code == 4, paused
        assert "The registry refused the login" in paused.tasks["up"]["reason"]
        registry.failure = None
        done = project.ramet("resume", "--json")
    assert done.states == {"up": "merged"}, done


def test_the_lock_file_that_ramet_makes_is_within_the_paths_of_its_manifest(project, registry):
    app = NpmProject(project, registry, ["a"])
    tasks = {"a": {"command": app.upgrade("a"), "paths": ["package.json"], "review": True}}
    assert project.batch(tasks, check=app.CHECK, install_network=app.network).code == 4
    # The work now has its lock file, and passes the gates again.
    assert project.ramet("merge", "a").code == 0
    done = project.ramet("resume", "--json")
    assert done.states == {"a": "merged"}, done
    assert app.locked(done.json["commit"]) == {"a": "2.0.0"}
