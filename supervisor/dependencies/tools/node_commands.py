"""The commands of npm, pnpm and Yarn. Each first downloads with all scripts off, and then runs the scripts."""

from ramet.supervisor.dependencies.tools.commands import Commands, build, fetch

_NPM_OPTIONS = "--ignore-scripts --no-audit --no-fund"


def npm(is_locked: bool, *, has_scripts: bool, prepares_links: bool) -> Commands:
    """`has_scripts` is about the tree's own packages, and `prepares_links` about those that npm links to."""
    install = "npm ci" if is_locked else "npm install --no-package-lock"
    # Before version 11, npm runs a linked package's `prepare` in spite of `--ignore-scripts`.
    no_shell = " --script-shell=true" if prepares_links else ""
    finish = "npm rebuild"
    if has_scripts:
        # `npm rebuild` would run the tree's scripts before those of its dependencies, and leave some out.
        finish = f"rm -rf node_modules && {install} --prefer-offline --no-audit --no-fund"
    steps = [fetch(f"{install} {_NPM_OPTIONS}{no_shell}"), build(finish)]
    return Commands(steps, fetch(f"npm install --package-lock-only {_NPM_OPTIONS}{no_shell}"))


def pnpm(is_locked: bool) -> Commands:
    lock = "--frozen-lockfile" if is_locked else "--no-frozen-lockfile"
    steps = [fetch(f"pnpm install {lock} --ignore-scripts"), build("pnpm rebuild --recursive --pending")]
    return Commands(steps, fetch("pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts"))


def yarn(is_locked: bool) -> Commands:
    install = "yarn install --non-interactive " + ("--frozen-lockfile" if is_locked else "--pure-lockfile")
    steps = [fetch(f"{install} --ignore-scripts"), build(f"{install} --force --prefer-offline")]
    return Commands(steps, fetch("yarn install --non-interactive --ignore-scripts"))


def berry(is_locked: bool) -> Commands:
    # Plug'n'Play refers to the archives where they lie, so they must be in the project.
    install = "YARN_ENABLE_GLOBAL_CACHE=false yarn install " + ("--immutable" if is_locked else "--no-immutable")
    steps = [fetch(f"{install} --mode=skip-build"), build(install)]
    return Commands(steps, fetch("yarn install --no-immutable --mode=update-lockfile"))
