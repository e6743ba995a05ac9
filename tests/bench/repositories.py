"""Generated repositories, in the shape of a large web framework's: about 6 KB a file, and 8 files a folder."""

import random
import subprocess


def fill(project, files):
    chance = random.Random(files)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz_", k=chance.randint(2, 12))) for _ in range(3000)]
    lines = [f"    {' '.join(chance.choices(words, k=chance.randint(2, 9)))}\n" for _ in range(20_000)]
    project.git("init", "-q", "-b", "main")
    importing = subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=project.root, env=project.env, stdin=subprocess.PIPE
    )
    with importing.stdin as stream:
        stream.write(b"commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 6\nImport\n")
        for number in range(files):
            content = "".join(chance.choices(lines, k=min(int(chance.lognormvariate(4.2, 1.2)) + 1, 4000))).encode()
            path = f"p{number // 2048}/m{number // 128 % 16}/d{number // 8 % 16}/f{number % 8}.py"
            stream.write(b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(content), content))
    assert importing.wait() == 0
    project.git("reset", "-q", "--hard")
