"""This script drives the real interface in tmux through a scripted session, and draws each screen.

The main screen goes to docs/terminal.svg. Given a folder, all screens go there, on a dark and a light terminal.
"""

import io
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import DEFAULT_TERMINAL_THEME, DIMMED_MONOKAI
from rich.text import Text

from support.project import Project
from support.standin import KEY, WAIT, Reply, StandIn, call, calls, shell, spawn, write
from support.tmux import Tmux

JOB = "Add retries, timeouts, tracing and a cache to the HTTP client, and document them"
CLIENT = "import urllib.request\n\n\ndef get(url):\n    return urllib.request.urlopen(url).read()\n"
RETRY = (
    "def get(url, tries=3):\n    for pause in backoff(tries):\n        with suppress(OSError):\n            return "
    "fetch(url)\n        time.sleep(pause)\n"
)
# The commands that open a page, each with a text that shows when it is open.
PAGES = {"git": "nothing uncommitted", "help": "Anywhere", "cost": "max_cost", "skills": "/plan", "quit": "Stop it"}
MANUAL_PICTURE = Path(__file__).parents[1] / "docs/terminal.svg"


def script(model):
    """Give the stand-in model the parts of the lead, its five children and a race."""

    def reply(text, *steps):
        return Reply(text, calls(*steps).calls, tokens=24_000)

    split = (
        "This splits into **five** tasks:\n\n- `retries` and `timeouts` both change `client.py`\n- `tracing`, "
        "`cache` and `docs` each get a file of their own"
    )
    children = (
        spawn(name, f"Add {name} to the HTTP client.") for name in ("retries", "timeouts", "tracing", "cache", "docs")
    )
    model.script(
        JOB, reply("", call("read_file", path="client.py")), reply(split, *children, WAIT), "All five have landed."
    )
    edit = call("edit_file", path="client.py", old=CLIENT[CLIENT.index("def") :], new=RETRY)
    model.script("Add retries", reply("I will wrap the call in a loop.", edit, shell("make test")), "Done.")
    model.script(
        "Add timeouts", reply("", shell("sed -i '1i TIMEOUT = 30' client.py"), shell("make test-slow")), "Done."
    )
    model.script(
        "Add cache",
        reply("", write("cache.py", "# cache\n" * 41), shell("make clean && git push origin HEAD")),
        "Done.",
    )
    model.script("Add tracing", reply("", write("tracing.py", "# trace\n" * 63)), "Added spans.")
    model.script("Add docs", reply("", write("USAGE.md", "Usage\n" * 28)), "Wrote USAGE.md.")
    names = iter(["fetch", "download", "load"] * 9)
    model.script("Rename", lambda _: reply("", shell(f"sed -i s/get/{next(names)}/ client.py")), "Renamed it.")


def tour(project, terminal, keep):
    """Go through every screen. `keep(name, *texts)` waits until the texts are shown, and then draws the screen."""
    model_name = project.env.pop("RAMET_MODEL")
    terminal.ramet()
    keep("welcome", "Welcome to Ramet")
    terminal.close_window()
    project.env["RAMET_MODEL"] = model_name
    terminal.ramet("--check", "echo 12 passed")
    keep("empty", "Say what you want done")
    terminal.enter(JOB)
    keep("terminal", "to answer", "2 merged", "may conflict", "+63", "+41", "+5", "+1 ")
    terminal.press("C-o")
    keep("approval", "In question")
    terminal.press("n")
    terminal.shows("3 merged")
    terminal.enter("/subagents retries")
    terminal.shows("/ filter")
    terminal.press("End", "o")
    keep("child", "Edited client.py")
    terminal.press("d")
    keep("diff", "+def get")
    terminal.press("/", "Escape")
    terminal.shows("tracing")
    terminal.press("Escape")
    terminal.shows("Enter send")
    terminal.enter("/race Rename get to something better")
    terminal.shows("your pick")
    terminal.enter("/race")
    keep("race", "Attempt 3", "+def fetch", "+def load")
    terminal.press("Enter")
    terminal.shows("attempt 1 won")
    for name, text in PAGES.items():
        terminal.enter(f"/{name}")
        keep(name, text, "Esc back")
        terminal.press("Escape")
        terminal.shows("Enter send")


def svg(screen, theme, width):
    """Return a picture of a screen that was captured with its colours."""
    console = Console(file=io.StringIO(), record=True, width=int(width))
    console.print(Text.from_ansi(screen.rstrip("\n"), no_wrap=True, overflow="crop"))
    drawn = console.export_svg(title="ramet", theme=theme, unique_id="t")
    drawn = drawn.replace("<text ", '<text xml:space="preserve" ')
    # No font is fetched from elsewhere.
    return re.sub(r"(?s)@font-face \{.*?\}\s*", "", drawn).replace("Fira Code", "DejaVu Sans Mono, Menlo")


def main(folder=None, width="100", height="28"):
    def keep(name, *texts):
        terminal.shows(*texts)
        screen = terminal.screen(colours=True)
        if folder:
            for label, theme in (("dark", DIMMED_MONOKAI), ("light", DEFAULT_TERMINAL_THEME)):
                Path(folder, f"{name}-{label}.svg").write_text(svg(screen, theme, width))
        elif name == "terminal":
            MANUAL_PICTURE.write_text(svg(screen, DIMMED_MONOKAI, width))

    with tempfile.TemporaryDirectory() as top:
        project = Project(Path(top))
        model = StandIn()
        project.init()
        settings = 'rules = { ask = ["git push"] }\n[models.stand-in]\ninput_price = 3\noutput_price = 15\n'
        project.commit({"client.py": CLIENT, ".ramet/config.toml": settings})
        project.program("make", "#!/bin/sh\nhold make\n")
        project.env |= {"RAMET_MODEL": "stand-in", "RAMET_BASE_URL": f"{model.url}/v1", "RAMET_API_KEY": KEY}
        project.ramet("trust", "--yes")
        script(model)
        try:
            with Tmux(project, width, height) as terminal:
                tour(project, terminal, keep)
        finally:
            project.close()
            model.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
