"""The commands that a project's manifests suggest, whatever its CI runs."""

import re

from ramet.supervisor.detection import javascript, native, python
from ramet.supervisor.detection.candidate import Candidate
from ramet.supervisor.detection.files import ProjectFiles
from ramet.supervisor.detection.languages import Language

_BY_FILE = {
    "go.mod": (Language.GO, "go test ./..."),
    "mix.exs": (Language.ELIXIR, "mix test"),
    "mvnw": (Language.JAVA, "./mvnw -o test"),
    "pom.xml": (Language.JAVA, "mvn -o test"),
    "gradlew": (Language.JAVA, "./gradlew --offline test"),
    "build.gradle": (Language.JAVA, "gradle --offline test"),
    "build.gradle.kts": (Language.JAVA, "gradle --offline test"),
    "settings.gradle": (Language.JAVA, "gradle --offline test"),
    "settings.gradle.kts": (Language.JAVA, "gradle --offline test"),
    ".rspec": (Language.RUBY, "rspec"),
    "Rakefile": (Language.RUBY, "rake test"),
    "phpunit.xml": (Language.PHP, "vendor/bin/phpunit"),
    "phpunit.xml.dist": (Language.PHP, "vendor/bin/phpunit"),
    "phpunit.dist.xml": (Language.PHP, "vendor/bin/phpunit"),
    "Package.swift": (Language.SWIFT, "swift test"),
}


def candidates(files: ProjectFiles) -> list[Candidate]:
    """Return the usual commands for one folder. Of those for one language, the likeliest comes first."""
    found = [*javascript.candidates(files), *python.candidates(files), *_cargo(files), *native.candidates(files)]
    for name, (language, check) in _BY_FILE.items():
        if name in files:
            launcher = "bundle exec " if language is Language.RUBY and _uses_bundler(files) else ""
            found.append(Candidate(check=launcher + check, language=language, source=name))
    return found


def _uses_bundler(files: ProjectFiles) -> bool:
    """Return whether `bundle exec` would find a Gemfile, for which it also looks in the folders above."""
    if files.first("Gemfile", "gems.rb"):
        return True
    return files.outer is not None and _uses_bundler(files.outer)


def _cargo(files: ProjectFiles) -> list[Candidate]:
    if "Cargo.toml" not in files:
        return []
    # Where the root is a package too, Cargo would test only that one.
    is_workspace = re.search(r"(?m)^\[workspace[\].]", files.read("Cargo.toml"))
    check = "cargo test --workspace" if is_workspace else "cargo test"
    return [Candidate(check=check, language=Language.RUST, source="Cargo.toml")]
