import subprocess
import sys

import pytest

from ramet.supervisor.cli.demo.features import FEATURES
from support.standin import write


def test_the_demo_builds_a_game_that_can_be_won(empty):
    empty.real = True
    done = empty.ramet("demo", str(empty.root))
    assert done.code == 0, done
    assert "no agent runs" in done.out
    assert f"cd {empty.root}" in done.out
    assert "merged" in next(line for line in done.out.splitlines() if "repaired after a conflict in README.md" in line)
    assert "6 merged, 1 rejected" in done.out
    verdict, history = done.out.partition("\nVerdict")[2].split("\nHistory")
    assert "test_game.GameTest.test_walls_stop_the_worm" in verdict
    assert "went back" in verdict
    assert empty.git("log", "--format=%s") == "Add Glowworm"
    assert empty.ramet("apply").code == 0
    subjects = empty.git("log", "--reverse", "--format=%s").splitlines()[1:]
    assert len(subjects) == len(FEATURES)
    assert "Add a second cave" in subjects
    assert [line.strip() for line in history.split("\n\n")[0].splitlines()[1:]] == subjects
    assert {f"test_{name}.py" for name in FEATURES} <= empty.files("HEAD")
    moves = "ss ww ddd d ss dd ww ddd ss\njwllds w wddd a a s ddd d w d s\n"
    game = subprocess.run([sys.executable, "glowworm.py"], cwd=empty.root, input=moves, capture_output=True, text=True)
    assert "dewdrops left 3" in game.stdout
    assert "Out in" in game.stdout
    assert empty.ramet("demo", str(empty.root)).code == 2


@pytest.mark.slow
def test_with_a_model_agents_do_the_work(empty, model):
    for name, text in FEATURES.items():
        model.script(text, write(f"test_{name}.py", "import rules\n"), "Done.")
    done = empty.ramet("demo", str(empty.root), "--json")
    assert done.code == 0, done
    assert {done.states[name] for name in FEATURES} == {"merged"}
    assert all(model.seen(text) for text in FEATURES.values())
