"""`ingest dataset`: a published set, found or fetched, and loaded in one commit."""

from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from ...query.results import Result
from ...store.actions import note_input, recorded
from ...store.catalog import Catalog, Store, identifier
from ...store.commit import check_new_name, committing
from ...store.errors import LexstoreError, nearest
from ...store.reporting import log
from ...store.snapshot import Snapshot
from ..readers.archives import find_members, fits, is_archive
from . import NAMES
from .dataset import Dataset, Load
from .downloads import fetch
from .study_views import add_study_views


def dataset_named(name: str) -> Dataset:
    if name not in NAMES:
        raise LexstoreError(f"there is no data set {name!r}. {nearest(name, NAMES)}")
    return import_module(f".{name.replace('-', '_')}", __package__).DATASET


@recorded
def ingest_dataset(
    store: Store,
    name: str,
    path: Path | str | None = None,
    *,
    encoding: str | None = None,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Load a published set from a file, folder or archive, or without `path` download it.

    The result lists the corpus and tables that it made. `drop_vectors` lets `replace` remove sentences
    that were encoded. `encoding` is for a copy that was saved again, and not as UTF-8.
    """
    dataset = dataset_named(name)
    _check_names(Snapshot.if_any(store), dataset, replace)  # fail before a download, where that can be known

    paths = fetch(dataset) if path is None else [Path(path)]
    with TemporaryDirectory() as scratch:
        found = _find_files(dataset, paths, Path(scratch))
        for file in [*paths, *found.values()]:
            if not file.is_relative_to(scratch):  # an archive stands for its members
                note_input(file)
        with committing(store) as commit:
            _check_names(commit, dataset, replace)
            for table in dataset.tables:
                commit.drop_relation(table)
            dataset.load(Load(dataset, commit, found, encoding, replace, drop_vectors))
            add_study_views(commit, dataset.tables)
            made = _summary(commit, dataset)
    tell = log.warning if path is None else log.info  # whoever downloads it has not seen its makers' page
    tell("Please cite: %s\nLicence: %s", dataset.citation, dataset.licence)
    return made


def _check_names(catalog: Catalog | None, dataset: Dataset, replace: bool) -> None:
    needed = dataset.annotates
    if needed and not (catalog and catalog.find(needed, "corpus")):
        raise LexstoreError(
            f"{dataset.name} annotates the corpus '{needed}', which the store lacks. "
            f"First run: lexstore ingest dataset {needed}"
        )
    if dataset.has_corpus:
        check_new_name(catalog, "corpus", dataset.name, replace)
    for table in dataset.tables:
        check_new_name(catalog, "table", table, replace)


def _find_files(dataset: Dataset, paths: list[Path], scratch: Path) -> dict[str, Path]:
    found = {}
    for path in paths:
        if path.is_file() and not is_archive(path):
            # A set of one file takes the file it is given, under whatever name that was saved.
            found[dataset.files[0] if len(dataset.files) == 1 else path.name] = path
        else:
            found |= find_members(path, dataset.files, scratch)
    found = {name: file for name, file in found.items() if Path(name).parent.name == dataset.folder} or found
    if lacking := [pattern for pattern in dataset.files if not any(fits(name, [pattern]) for name in found)]:
        raise LexstoreError(
            f"{paths[0]} lacks {', '.join(lacking)}. Give the folder or archive with {dataset.title}, "
            "or leave out PATH to download it."
        )
    return found


def _summary(catalog: Catalog, dataset: Dataset) -> Result:
    made = []
    if dataset.has_corpus:
        count = catalog.value("SELECT count(*) FROM tokens WHERE corpus = ?", dataset.name)
        made.append({"name": dataset.name, "kind": "corpus", "rows": count})
    for table in dataset.tables:
        count = catalog.value(f"SELECT count(*) FROM {identifier(table)}")
        made.append({"name": table, "kind": "table", "rows": count})
    return Result.of(made)
