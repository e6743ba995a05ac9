from contextlib import closing

from ramet.supervisor.extensions.hooks import Hooks
from ramet.supervisor.log.journal import Journal
from ramet.supervisor.log.store import SessionFolder
from ramet.supervisor.log.writer import Writer
from ramet.supervisor.settings.access import Hook
from ramet.supervisor.settings.schema import Settings
from support.records import first_record


async def test_a_hook_does_not_inherit_the_callers_git_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other.git"))
    monkeypatch.setenv("COLOUR", "green")
    hook = Hook(on="session_start", command='echo "${GIT_DIR-unset} $COLOUR"; false')
    start = first_record(
        session="s1", title="A job", repository=str(tmp_path), branch="ramet/s1", settings=Settings(hooks=(hook,))
    )
    with closing(Writer(SessionFolder(tmp_path).reader())) as writer:
        veto = await Hooks(Journal.start(writer, start), tmp_path).ask("session_start", 1, None)
    assert veto.endswith("said: unset green")
