"""The commands of npm, pnpm and Yarn. Each first downloads with all scripts off, and then runs the scripts."""

from collections.abc import Collection

from ramet.supervisor.dependencies.tools.commands import Commands, build, fetch

_NPM_OPTIONS = "--ignore-scripts --no-audit --no-fund"
# `npm rebuild` runs the root's other install scripts. `npm run prepare` includes `preprepare` and `postprepare`.
_NPM_ROOT_SCRIPTS = ("prepublish", "prepare")


def npm(is_locked: bool, scripts: Collection[str]) -> Commands:
    install = "npm ci" if is_locked else "npm install --no-package-lock"
    steps = [fetch(f"{install} {_NPM_OPTIONS}"), build("npm rebuild")]
    for script in _NPM_ROOT_SCRIPTS:
        if script in scripts:
            steps.append(build(f'[ "$(npm config get ignore-scripts)" = true ] || npm run {script}'))
    return Commands(steps, fetch(f"npm install --package-lock-only {_NPM_OPTIONS}"))


def pnpm(is_locked: bool) -> Commands:
    lock = "--frozen-lockfile" if is_locked else "--no-frozen-lockfile"
    steps = [fetch(f"pnpm install {lock} --ignore-scripts"), build("pnpm rebuild --recursive --pending")]
    return Commands(steps, fetch("pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"))


def yarn(is_locked: bool) -> Commands:
    install = "yarn install --non-interactive " + ("--frozen-lockfile" if is_locked else "--pure-lockfile")
    steps = [fetch(f"{install} --ignore-scripts"), build(f"{install} --force --prefer-offline")]
    return Commands(steps, fetch("yarn install --non-interactive --ignore-scripts"))


def berry(is_locked: bool) -> Commands:
    install = "yarn install " + ("--immutable" if is_locked else "--no-immutable")
    steps = [fetch(f"{install} --mode=skip-build"), build(install)]
    return Commands(steps, fetch("yarn install --no-immutable --mode=update-lockfile"))
