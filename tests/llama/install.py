"""Installs conda-forge's llama.cpp and a small model into build/llama. Delete that folder to start afresh."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

here = Path(__file__).resolve().parent
folder = here.parents[1] / "build" / "llama"
folder.mkdir(parents=True, exist_ok=True)

if not (folder / "server" / "bin" / "llama-server").exists():
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba, which fetches llama.cpp from conda-forge.")
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", folder / "server"]
    subprocess.run([*create, "--override-channels", "--channel", "conda-forge", "llama.cpp=*=cpu*"], check=True)

if not (folder / "model.gguf").exists():
    python = folder / "converter" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder / "converter"], check=True)
    packages = ["gguf", "huggingface_hub", "numpy", "safetensors"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *packages], check=True)
    env = os.environ | {"HF_HOME": str(folder / "downloads")}
    subprocess.run([python, here / "convert.py", folder / "model.partial"], env=env, check=True)
    (folder / "model.partial").rename(folder / "model.gguf")
