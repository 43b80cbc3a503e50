"""The documents that cases are written from, and all that was left out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from ....proxy.config import CONFIG_FILE, Config
from ....store.documents import Documents
from ....store.snapshot import Snapshot
from ....traffic.content.exchange import urls_read
from ....traffic.content.main_text import NoText
from ....traffic.errors import InputError
from ....traffic.progress import Progress
from ....traffic.upstream import rules_for
from ...lightrag.files import TEXT_TYPES, File, read_tree
from ...matching.documents import distinct, exact_name, folded
from .casefile import MARK
from .formats import HTML_TYPES, READABLE_TYPES, text_of

# LightRAG accepts these, but then indexes their markup or fails.
_UNREADABLE_TYPES = frozenset({".epub", ".odt", ".rtf"})
_CONTROL = re.compile("[\0-\x08\x0e-\x1b\x7f\ud800-\udfff]")
# LightRAG deletes control codes, so it joins the words around a line break of PowerPoint's.
_UNINDEXED = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")


@dataclass(frozen=True)
class CorpusDocument:
    name: str  # a file's name in LightRAG, or a URL
    text: str
    path: str | None = None  # of a file, from the folder
    indexed: str | None = None  # what LightRAG holds, if that has tags or lacks line breaks

    @cached_property
    def flat(self) -> str:
        return flatten(self.text)


@dataclass(frozen=True, slots=True)
class LeftOut:
    path: str
    reason: str


@dataclass
class Corpus:
    documents: list[CorpusDocument] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    _by_text: dict[str, CorpusDocument] = field(default_factory=dict)

    def add(self, document: CorpusDocument) -> None:
        shown = document.path or document.name
        if not document.text:
            self.left_out.append(LeftOut(shown, "it has no text"))
        elif (twin := self._by_text.setdefault(document.flat, document)) is not document:
            self.left_out.append(LeftOut(shown, f"it has the text of {twin.path or twin.name}"))
        else:
            self.documents.append(document)

    def expected_name(self, document: CorpusDocument) -> str:
        """Return a name that matches no other document, as `1.md` would match `11.md`."""
        if document.path is None:
            return exact_name(document.name, "contains")
        others = (each.path or "" for each in self.documents if each is not document)
        is_part = any(folded(document.name) in folded(other) for other in others)
        return f"file:{document.name}" if is_part else document.name


def flatten(text: str) -> str:
    return " ".join(text.casefold().split())


def _tidy(text: str) -> str:
    """Even out what depends on the editor or the system that saved the text."""
    lines = normalize("NFC", _CONTROL.sub("", text)).splitlines()
    return "\n".join(filter(None, (re.sub(r"[^\S\t]+", " ", line).strip() for line in lines)))


def read_folder(folder: Path, own_files: Collection[Path], progress: Progress) -> Corpus:
    """Read what `ingest --sync` would load, except for ragsnap's own files."""
    if not folder.is_dir():
        raise InputError(
            f"There is no folder {folder}. Name a folder of documents, or use --snapshot S."
        )
    tree = read_tree(folder, TEXT_TYPES | READABLE_TYPES | _UNREADABLE_TYPES, sync=True)
    corpus = Corpus(left_out=[LeftOut(each.path, each.reason) for each in tree.others])
    own = {path.resolve() for path in own_files}
    named: dict[str, str] = {}
    for done, file in enumerate(tree.files):
        progress("Reading documents", done, len(tree.files))
        try:
            if (folder / file.path).resolve() in own or _is_ragsnaps(file):
                raise NoText("it is ragsnap's own")
            if file.content and (rival := named.setdefault(file.name, file.path)) != file.path:
                raise NoText(f"{rival} has this name too, and LightRAG keeps base names")
            corpus.add(_document(file))
        except NoText as error:
            corpus.left_out.append(LeftOut(file.path, str(error)))
    corpus.left_out.sort(key=lambda each: each.path)
    return corpus


def _is_ragsnaps(file: File) -> bool:
    """A config may hold keys, and cases are no documents."""
    is_config = file.name in (CONFIG_FILE.name, CONFIG_FILE.with_suffix(".yml").name)
    return is_config or file.content.startswith(MARK.encode())


def _document(file: File) -> CorpusDocument:
    suffix = PurePosixPath(file.path).suffix.lower()
    if suffix in _UNREADABLE_TYPES:
        raise NoText("its text cannot be read; save it as .docx or .pdf")
    text = text_of(suffix, file.content) if file.content else ""
    indexed = _UNINDEXED.sub("", text) if _UNINDEXED.search(text) else None
    if suffix in HTML_TYPES:
        indexed = file.content.decode()
    return CorpusDocument(file.name, _tidy(text), file.path, indexed)


def read_snapshot(name: str, config: Config, progress: Progress) -> Corpus:
    """Read each page whose whole text the snapshot has."""
    corpus = Corpus()
    with config.folder.open(name) as snapshot:
        pages = Documents(snapshot, config.match_rules)
        searches = filter(None, (pages.search(key) for _, key in pages.queries))
        listed = sorted(page.url for search in searches for page in search.results)
        # Of two addresses of one page, a pipeline most likely returns the one that was listed.
        urls = distinct([*listed, *sorted(_urls_read(snapshot, config))])
        for done, url in enumerate(urls):
            progress("Reading pages", done, len(urls))
            reading = pages.text_of(url)
            if reading.text:
                corpus.add(CorpusDocument(url, _tidy(reading.text)))
            else:
                lack = "it is dead" if reading.state == "dead" else "its text was not recorded"
                corpus.left_out.append(LeftOut(url, reading.lack or lack))
    return corpus


def _urls_read(snapshot: Snapshot, config: Config) -> Iterator[str]:
    local = config.match_rules
    rules = {name: rules_for(each, local) for name, each in snapshot.upstreams().items()}
    for entry in snapshot.requests():
        if entry.request.upstream in rules:
            yield from urls_read(entry.request, rules[entry.request.upstream])
