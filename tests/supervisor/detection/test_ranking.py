"""Which commands are proposed for a project, and in which order."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.supervisor.detection.build_folders import possible_caches
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.ranking import rank_checks
from ramet.supervisor.git.repository import Repository

PYTEST = "python3 -m pytest -q"
CTEST = "cmake --build build -j 4 && ctest --test-dir build --output-on-failure --no-tests=error"
PYTHON = {"pyproject.toml": "[tool.pytest.ini_options]", "app.py": ""}
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def rank(empty):
    empty.git("init", "-q")

    def ranking_of(files):
        empty.write(files)
        return rank_checks(ProjectFiles.of(Repository(empty.root), []))

    return ranking_of


def checks(candidates):
    return [candidate.check for candidate in candidates]


def sources(pattern, number):
    return {pattern.format(index): "" for index in range(number)}


def package(**scripts):
    return json.dumps({"scripts": scripts})


def workflow(*scripts, on="push", **job):
    steps = [{"uses": "actions/checkout@v4"}, *({"run": script} for script in scripts)]
    return yaml.safe_dump({"on": on, "jobs": {"test": {"steps": steps, **job}}})


def test_a_python_project_with_a_few_scripts_for_browsers_is_tested_as_python(rank):
    files = {"package.json": package(test="grunt test"), "tests/runtests.py": "", "tests/test_sqlite.py": ""}
    ranking = rank(files | sources("web/{}.py", 9) | sources("js_tests/{}.js", 3) | sources("web/static/{}.js", 30))
    assert checks(ranking.main) == ["python3 tests/runtests.py"]
    assert checks(ranking.others) == ["npm test"]


def test_a_javascript_project_with_a_few_python_tools_is_tested_as_javascript(rank):
    ranking = rank(PYTHON | {"package.json": package(test="vitest")} | sources("src/{}.ts", 5))
    assert checks(ranking.main) == ["npm test"]
    assert checks(ranking.others) == [PYTEST]


def test_ruby_runs_through_bundler_only_if_there_is_a_gemfile(rank):
    assert checks(rank({"Rakefile": "", "lib/cart.rb": ""}).main) == ["rake test"]
    assert checks(rank({"Gemfile": "", ".rspec": ""}).main) == ["bundle exec rspec", "bundle exec rake test"]


@pytest.mark.parametrize("name", ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"])
def test_phpunit_is_found_by_each_name_of_its_settings(rank, name):
    assert checks(rank({name: "", "src/Cart.php": ""}).main) == ["vendor/bin/phpunit"]


def test_ci_decides_between_languages_of_about_one_size(rank):
    files = PYTHON | {"Cargo.toml": ""} | sources("src/{}.rs", 5) | sources("lib/{}.py", 3)
    assert checks(rank(files).main) == ["cargo test"]
    assert checks(rank({WORKFLOW: workflow("tox -e ${{ matrix.tox }}")}).main) == [PYTEST]


@pytest.mark.parametrize(
    ("makefile", "expected"),
    [("# CMAKE generated file: DO NOT EDIT!\ntest:\n\tctest", [CTEST]), ("test:\n\t./demo", [CTEST, "make test"])],
)
def test_cmake_comes_before_a_makefile(rank, makefile, expected):
    ranking = rank({"CMakeLists.txt": "", "Makefile": makefile, "a.c": ""})
    assert checks(ranking.main) == expected
    assert ranking.main[0].setup == "cmake -B build"


def test_cmake_gets_its_tests_turned_on_and_an_ignored_folder(rank):
    options = ["A_BUILD_TESTS", "A_WITHOUT_TESTS", "NO_TESTS", "A_BUILD_FUZZ_TESTS", "A_DOCS"]
    lists = "\n".join(f'option({name} "Words" OFF)' for name in options)
    ranking = rank({"CMakeLists.txt": lists, "build/make.sh": "", ".gitignore": "out/"})
    assert ranking.main[0].setup == "cmake -B out -DA_BUILD_TESTS=ON"


def test_ci_decides_between_build_systems(rank):
    ranking = rank({"CMakeLists.txt": "", "meson.build": "", WORKFLOW: workflow("meson setup b", "meson test -C b")})
    assert [candidate.setup for candidate in ranking.main] == ["meson setup build", "cmake -B build"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Cargo.toml": "[workspace]\n", "a/Cargo.toml": "", "a/a.rs": ""}, ["cargo test --workspace"]),
        ({"mvnw": "", "pom.xml": ""}, ["./mvnw -o test", "mvn -o test"]),
        ({"package.json": package(test="jest --watch", **{"test:ci": "jest"})}, ["npm run test:ci"]),
        ({"package.json": "{}", "pnpm-workspace.yaml": "", "p/a/package.json": package(test="t")}, ["pnpm -r test"]),
        ({"package.json": package(test="t", build="tsc")}, ["npm test", "npm run build && npm test"]),
        ({"package.json": '{"scripts": 3}'}, []),
        ({"test_a.py": "class A(TestCase): ...\ndef test_b(): ..."}, [PYTEST]),
        ({"poetry.lock": "", "pytest.ini": ""}, ["poetry run python -m pytest -q"]),
        ({"my api/go.mod": "", "my api/a.go": ""}, ["cd 'my api' && go test ./..."]),
        ({"tools/package.json": package(test="t"), "tools/a.js": ""} | sources("{}.py", 9), []),
    ],
)
def test_the_usual_commands(rank, files, expected):
    assert checks(rank(files).main) == expected


GITLAB = """
.base: &base
  before_script: [cd server]
lint: {script: [go vet ./...]}
flaky: {allow_failure: true, script: [cd server && go test -count=1 ./...]}
unit:
  <<: *base
  script:
    - cd server
    - !reference [.setup, script]
    - go test -v -race -coverprofile cover.out ./...
"""
CIRCLECI = """
jobs:
  build:
    steps:
      - checkout
      - run: go test << parameters.flags >> ./...
      - run: {name: Test, working_directory: server, command: "go mod download\\ngo test -race ./..."}
"""
GITHUB = workflow("go test -race ./...", defaults={"run": {"working-directory": "./server"}})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (WORKFLOW, GITHUB),
        (".gitlab-ci.yml", GITLAB),
        (".circleci/config.yml", CIRCLECI),
        (".travis.yml", "script: cd server && go test -race ./..."),
    ],
)
def test_what_ci_runs_comes_first(rank, name, text):
    ranking = rank({"server/go.mod": "", "server/a.go": "", name: text})
    assert checks(ranking.main) == ["cd server && go test -race ./...", "cd server && go test ./..."]
    assert ranking.main[0].source == name


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (["uv run pytest -v --cov app --cov-report=xml tests"], [f"{PYTEST} tests", PYTEST]),
        (["pytest -m 'not network'"], [PYTEST, f"{PYTEST} -m 'not network'"]),
        (["DB=lite coverage run -m pytest"], [PYTEST, f"DB=lite {PYTEST}"]),
        (["pytest tests/a", "pytest tests/b"], [PYTEST]),
        (["bash scripts/test.sh"], ["bash ./scripts/test.sh", PYTEST]),
    ],
)
def test_commands_from_ci_are_spelled_for_the_checkout(rank, scripts, expected):
    assert checks(rank(PYTHON | {"scripts/test.sh": "pytest", WORKFLOW: workflow(*scripts)}).main) == expected


@pytest.mark.parametrize(
    "text",
    [
        workflow("pytest tests ${{ matrix.flags }}"),
        workflow("sudo pytest tests"),
        workflow("pytest tests\n./deploy.sh"),
        workflow("pytest tests && poetry publish"),
        workflow("./scripts/test.sh"),
        workflow("pytest $(cat list)"),
        workflow("pytest tests | tee log"),
        workflow("pytest tests || true"),
        workflow("pytest --collect-only"),
        workflow("pytest '\x1b[2J'"),
        workflow("cd .. && pytest tests"),
        workflow("./unknown-program"),
        workflow("pytest tests", on="schedule"),
        workflow("pytest tests", **{"runs-on": "windows-latest"}),
        workflow("pytest tests", defaults={"run": {"working-directory": "${{ matrix.folder }}"}}),
        "jobs: [",
        "on: push\njobs: !!python/object/apply:os.getcwd []",
        "on: push\njobs: &jobs {a: {steps: [*jobs]}}",
        pytest.param("[" * 5000, id="deep"),
    ],
)
def test_steps_that_are_never_proposed(rank, text):
    assert checks(rank(PYTHON | {"scripts/test.sh": "sudo pytest", WORKFLOW: text}).main) == [PYTEST]


_WORDS = st.sampled_from(["on", "push", "jobs", "steps", "run", "command", "script", "defaults", "working-directory"])
_SHAPES = st.recursive(_WORDS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(_WORDS, inner), max_leaves=9)


def test_ci_files_of_any_shape_are_passed_over(rank):
    @settings(max_examples=15, derandomize=True, database=None)
    @given(_SHAPES)
    def is_passed_over(shape):
        job = {"steps": shape, "script": shape, "defaults": shape}
        text = json.dumps({"on": "push", "jobs": {"a": shape, "b": job}, "c": job, "script": shape})
        names = (WORKFLOW, ".gitlab-ci.yml", ".circleci/config.yml", ".travis.yml")
        assert checks(rank(PYTHON | dict.fromkeys(names, text)).main) == [PYTEST]

    is_passed_over()


def test_a_link_is_not_followed_out_of_the_checkout(rank, empty):
    (empty.top / "outside").write_text("test:\n\ttrue\n")
    (empty.root / "Makefile").symlink_to(empty.top / "outside")
    assert rank({}).main == ()


def test_a_folder_with_sources_is_no_possible_cache(project):
    project.write({"build.gradle": "", "build/Logic.java": "", "a/Cargo.toml": "", "b*/Cargo.toml": "", "pom.xml": ""})
    assert possible_caches(ProjectFiles.of(Repository(project.root), [])) == [".gradle", "a/target"]


BACKEND = {"backend/setup.py": "", "backend/app.py": "", "backend/tests/test_app.py": "def test_it(): pass"}


@pytest.mark.parametrize(
    ("files", "environment", "expected"),
    [
        (BACKEND, "backend/.venv", "cd backend && .venv/bin/python -m pytest -q"),
        (BACKEND, ".venv", "cd backend && ../.venv/bin/python -m pytest -q"),
        (BACKEND, None, "cd backend && python3 -m pytest -q"),
        (BACKEND | {"test_tool.py": ""}, "backend/.venv", "cd backend && .venv/bin/python -m pytest -q"),
        (BACKEND | {"pytest.ini": ""}, ".venv", ".venv/bin/python -m pytest -q"),
        ({"app.py": "", "tests/requirements.txt": "", "tests/test_app.py": ""}, None, PYTEST),
        ({"services/api/go.mod": "", "services/api/a.go": ""}, None, "cd services/api && go test ./..."),
        ({"yarn.lock": "", "apps/ui/package.json": package(test="jest")}, None, "cd apps/ui && yarn test"),
    ],
)
def test_a_project_in_a_subfolder_is_tested_there_with_its_own_tools(empty, files, environment, expected):
    empty.git("init", "-q")
    empty.write(files)
    environments = [environment] if environment else []
    empty.write({f"{folder}/pyvenv.cfg": "" for folder in environments})
    ranking = rank_checks(ProjectFiles.of(Repository(empty.root), environments))
    assert checks(ranking.main)[:1] == [expected]


@pytest.mark.parametrize("ending", ["gradle", "gradle.kts"])
@pytest.mark.parametrize("folder", ["", "server/"])
def test_a_gradle_build_is_tested_whole_even_if_its_top_has_only_settings(rank, empty, folder, ending):
    files = {f"{folder}{name}.{ending}": "" for name in ("settings", "core/build", "app/build")}
    ranking = rank(files | sources(folder + "core/{}.java", 5) | sources(folder + "app/{}.java", 1))
    assert checks(ranking.main) == ["cd server && gradle --offline test" if folder else "gradle --offline test"]
    assert ranking.others == ()
    assert f"{folder}.gradle" in possible_caches(ProjectFiles.of(Repository(empty.root), []))
