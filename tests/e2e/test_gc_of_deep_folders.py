"""`gc` measures and removes whatever a child has left in a session's folder."""

import subprocess
import sys

# One level at a time, since macOS takes no path of over 1,024 bytes.
NEST = "import os\nfor name in ['homes', *'d' * 1100]: os.makedirs(name, exist_ok=True); os.chdir(name)"


def test_gc_removes_a_session_with_very_deep_folders(project):
    folder = project.folder(project.batch({"a": "touch a"}).json["session"])
    subprocess.run([sys.executable, "-c", NEST], cwd=folder, check=True)
    done = project.ramet("gc", "--session", folder.name, "--json")
    assert done.code == 0, done
    assert not folder.exists()
