"""Reading all the instructions of a session, with their imports, within bounds, and with no text twice."""

import posixpath
import threading
from collections.abc import Iterator
from functools import cache

from msgspec import Struct, field
from msgspec.structs import replace

from ramet.supervisor.extensions.instructions import layouts, markdown
from ramet.supervisor.extensions.instructions.documents import Document, Instructions
from ramet.supervisor.extensions.instructions.layouts import Entry, NativeReading
from ramet.supervisor.extensions.instructions.sources import File, Missing, ProjectFiles, Unreadable, UserFiles
from ramet.supervisor.extensions.instructions.uncommitted import Checkout, FolderCopy
from ramet.supervisor.git.plain import PlainFolder
from ramet.supervisor.git.repository import Repository
from ramet.supervisor.settings.userfiles import user_file
from ramet.supervisor.text import encodable, listing, one_line

MAX_FILE = 32_768  # characters
_MAX_STANDING = 3 * MAX_FILE
_MAX_FILES = 1000
_MAX_IMPORTS = 200  # that one file names
_MAX_DEPTH = 5
_MAX_NOTICES = 10
_COMPARED = 10  # the files before it, of which a file may be a near copy
_LEAST_COPY = 200  # characters that two files must share before one counts as a copy of the other

_LOCK = threading.Lock()  # siblings ask at the same time, each from a thread
_NOTHING = NativeReading()


def load(
    repo: Repository, commit: str, folder: str, native: NativeReading = _NOTHING, copy: bytes | None = None
) -> Instructions:
    """Return the instructions for a session that the user started in `folder`, apart from those read natively.

    With a `copy` from `copy_folder`, nothing is read from the project. The files are read once in a process. This
    blocks.
    """
    with _LOCK:
        return _load(_project_files(repo, commit, copy), folder, native)


def copy_folder(repo: Repository) -> bytes:
    """Return a copy of all that `load` reads of a plain folder."""
    checkout = _checkout(repo)
    _load(ProjectFiles(repo, "", checkout), "", _NOTHING)
    return checkout.copy.encode()


@cache
def _project_files(repo: Repository, commit: str, copy: bytes | None) -> ProjectFiles:
    return ProjectFiles(repo, commit, _checkout(repo) if copy is None else FolderCopy.decode(copy))


def _checkout(repo: Repository) -> Checkout:
    if isinstance(repo, PlainFolder):
        paths = repo.nearest_paths(skipped=layouts.DEPENDENCY_FOLDERS)
    else:
        # This lists what git does not track, be it ignored or not. A folder with nothing tracked is one entry.
        paths = repo.git("ls-files", "-z", "--others", "--directory", check=False).fields
    return Checkout(repo.root, [path for path in paths if layouts.is_in_a_layout(path)])


@cache
def _load(files: ProjectFiles, folder: str, native: NativeReading) -> Instructions:
    notices: list[str] = []
    personal = _Reader(UserFiles(), notices).personal(str(user_file("AGENTS.md")))
    above = layouts.from_root_to(folder)
    folders = dict.fromkeys([*above, *layouts.folders_with_instructions(files.paths)])
    entries = [entry for one in list(folders)[:_MAX_FILES] for entry in layouts.entries_of(files, one)]
    if len(entries) > _MAX_FILES or len(folders) > _MAX_FILES:
        notices.append(f"Only the {_MAX_FILES:,} files of instructions that are nearest to the root are read.")
        del entries[_MAX_FILES:]
    files.fetch(entry.path for entry in entries)

    reader = _Reader(files, notices)
    is_standing = {entry: entry.folder in above and not reader.patterns_of(entry) for entry in entries}
    own = _read_natively(
        native, [entry for entry in entries if is_standing[entry] and files.is_in_worktree(entry.path)]
    )
    known = _Seen()
    standing = []
    for entry in dict.fromkeys([*own, *filter(is_standing.get, entries)]):
        for document in reader.documents(entry, known):
            is_native = entry in own and document.in_worktree and (native.follows_imports or not document.importer)
            if not is_native:
                standing.append(document)

    scoped: list[Document] = []
    known_by_scope: dict[tuple[str, tuple[str, ...]], _Seen] = {}
    for entry in entries:
        if not is_standing[entry]:
            scope = (entry.folder, reader.patterns_of(entry))
            scoped += reader.documents(entry, known_by_scope.setdefault(scope, known.copy()))
    return Instructions(
        personal=_within_room(personal, notices),
        standing=_within_room(standing, notices),
        scoped=tuple(scoped),
        notices=_bounded(notices),
    )


def _read_natively(native: NativeReading, entries: list[Entry]) -> list[Entry]:
    """Return those of the entries that another vendor's agent reads by itself. It may not find another spelling."""
    own = []
    for layout in native.layouts:
        own += [entry for entry in entries if entry.layout == layout and entry.path.startswith(layout)]
    return own[:1] if native.only_first else own


def _within_room(documents: list[Document], notices: list[str]) -> tuple[Document, ...]:
    """Return the documents, with only a pointer for each one that the system prompt has no more room for."""
    shown = []
    left_out = []
    room = _MAX_STANDING
    for document in documents:
        if len(document.text) <= room:
            room -= len(document.text)
            shown.append(document)
            continue
        left_out.append(document.path)
        if document.in_worktree:
            shown.append(replace(document, text="[There is no room to show it. Read it yourself.]"))
    if left_out:
        notices.append(
            f"The instructions are over {_MAX_STANDING:,} characters in all, so agents are not shown "
            f"{listing(left_out)}. Shorten them, or move parts into the folders that they are about."
        )
    return tuple(shown)


def _bounded(notices: list[str]) -> tuple[str, ...]:
    distinct = [one_line(encodable(notice), 600) for notice in dict.fromkeys(notices)]
    if len(distinct) <= _MAX_NOTICES:
        return tuple(distinct)
    return (*distinct[:_MAX_NOTICES], f"{len(distinct) - _MAX_NOTICES} more files of instructions are cut or skipped.")


class _Seen(Struct):
    """What an agent has already been shown by the time that it is shown the next file."""

    paths: set[str] = field(default_factory=set)
    texts: dict[str, str] = field(default_factory=dict)  # by the path under which each was shown
    overridden: set[str] = field(default_factory=set)  # the folders whose AGENTS.md does not count

    def copy(self) -> "_Seen":
        return _Seen(set(self.paths), dict(self.texts), set(self.overridden))

    def what_is_new(self, path: str, text: str) -> str:
        """Note the text, and return it unless it is a copy. Of a near copy, return the paragraphs that differ."""
        if text in self.texts.values():
            return ""
        earlier = list(self.texts.items())[-_COMPARED:]
        self.texts[path] = text
        paragraphs = text.split("\n\n")
        for other, other_text in earlier:
            known = set(other_text.split("\n\n"))
            new = [paragraph for paragraph in paragraphs if paragraph not in known]
            shared = sum(map(len, paragraphs)) - sum(map(len, new))
            if shared >= max(_LEAST_COPY, len(text) * 2 // 3):
                return "\n\n".join([f"[It repeats {other}, apart from this.]", *new]) if new else ""
        return text


class _Reader:
    """Turns files into documents, and notes for the user what it cuts or skips."""

    def __init__(self, files: ProjectFiles | UserFiles, notices: list[str]) -> None:
        self._files = files
        self._notices = notices
        self._imports_left = _MAX_FILES

    def personal(self, path: str) -> list[Document]:
        if not posixpath.lexists(path):
            return []
        return self.documents(Entry(path, "", "AGENTS.md"), _Seen())

    def patterns_of(self, entry: Entry) -> tuple[str, ...]:
        """Return the patterns of the files that a rule is about. There are none if it is about all."""
        if entry.layout != layouts.RULES:
            return ()
        try:
            patterns, _ = markdown.split_rule(markdown.text_of(self._file_of(entry).data or b""))
        except Unreadable:
            return ()
        return () if {"**", "**/*"}.intersection(patterns) else patterns

    def documents(self, entry: Entry, seen: _Seen) -> list[Document]:
        """Return the entry's text and that of its imports, as far as they are new."""
        try:
            file = self._file_of(entry)
        except Unreadable as error:
            self._notices.append(f"The instructions in {entry.path} are skipped, since {error}.")
            return []
        if entry.layout == "AGENTS.md" and entry.folder in seen.overridden:
            seen.paths.add(file.path)  # so that a CLAUDE.md which points to it does not bring it back
        blank = Document(path=entry.path, text="", folder=entry.folder, patterns=self.patterns_of(entry))
        documents = list(self._with_imports(file, blank, seen, depth=0, is_rule=entry.layout == layouts.RULES))
        if entry.layout == layouts.OVERRIDE and markdown.text_of(file.data or b"").strip():
            seen.overridden.add(entry.folder)
        return documents

    def _file_of(self, entry: Entry) -> File:
        real = self._files.resolve(entry.path)
        return self._files.read(real, even_if_ignored=layouts.is_in_a_layout(real))

    def _with_imports(
        self, file: File, blank: Document, seen: _Seen, *, depth: int, is_rule: bool = False
    ) -> Iterator[Document]:
        """Yield `blank` with the file's text, and then the files that it imports."""
        if file.path in seen.paths:
            return
        seen.paths.add(file.path)
        parsed = self._parse(file, blank.path, is_rule=is_rule)
        if text := seen.what_is_new(blank.path, parsed.text):
            yield replace(blank, text=text, in_worktree=file.in_worktree)
        for name in parsed.imports[:_MAX_IMPORTS]:
            try:
                imported = self._import(file, blank.path, name)
                if imported.path not in seen.paths:
                    self._require_room_for_import(depth)
            except Unreadable as error:
                if markdown.looks_like_a_file(name) or not (isinstance(error, Missing) or name.startswith("/")):
                    self._notices.append(f"{blank.path} imports {name}, which is skipped, since {error}.")
                continue
            next_blank = replace(blank, path=imported.path, importer=blank.path)
            yield from self._with_imports(imported, next_blank, seen, depth=depth + 1)

    def _require_room_for_import(self, depth: int) -> None:
        if depth >= _MAX_DEPTH:
            raise Unreadable(f"imports go at most {_MAX_DEPTH} deep")
        if not self._imports_left:
            raise Unreadable(f"at most {_MAX_FILES:,} files are imported")
        self._imports_left -= 1

    def _import(self, importer: File, reached_as: str, name: str) -> File:
        """Return the file that `@name` means. Where the importer is a link, it may be beside either of its ends."""
        candidates = [name]
        if not name.startswith(("/", "~/")):
            candidates = [posixpath.join(posixpath.dirname(path), name) for path in (importer.path, reached_as)]
        for candidate in candidates:
            real = self._files.resolve(candidate)
            is_personal = layouts.is_in_a_layout(real) or real.endswith(".local.md") or not importer.in_worktree
            try:
                return self._files.read(real, even_if_ignored=is_personal)
            except Missing:
                continue
        raise Missing

    def _parse(self, file: File, path: str, *, is_rule: bool) -> markdown.Parsed:
        if file.data is None:
            self._notices.append(f"The instructions in {path} are too large to read, so agents are only told of them.")
            return markdown.Parsed(f"[It is too large to show. Read its start in {path}.]", [])
        text = markdown.text_of(file.data)
        if "\0" in text:
            self._notices.append(f"The instructions in {path} are skipped, since they are not text.")
            return markdown.Parsed("", [])
        if is_rule:
            _, text = markdown.split_rule(text)
        parsed = markdown.parse(text[: 2 * MAX_FILE])
        if len(parsed.text) <= MAX_FILE and len(text) <= 2 * MAX_FILE:
            return parsed
        self._notices.append(
            f"The instructions in {path} are over {MAX_FILE:,} characters, so agents are shown only their start."
        )
        rest = f" Read the rest in {path}." if file.in_worktree else ""
        return parsed._replace(text=f"{parsed.text[:MAX_FILE]}\n[It is cut here.{rest}]")
