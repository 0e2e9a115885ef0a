"""Find ELMo's two published files in a folder, without importing torch."""

from pathlib import Path

from ....store.errors import LexstoreError, listing

PATTERNS = ("*options.json", "*weights.hdf5")


def is_elmo(folder: str | Path) -> bool:
    """Whether `folder` holds either of ELMo's files. A model's name on a hub gives False."""
    return any(_matches(folder, pattern) for pattern in PATTERNS)


def elmo_files(folder: str | Path) -> tuple[Path, Path]:
    """The options and the weights of the one model in `folder`."""
    options, weights = found = [_matches(folder, pattern) for pattern in PATTERNS]
    for pattern, paths in zip(PATTERNS, found, strict=True):
        if len(paths) != 1:
            raise LexstoreError(
                f"ELMo needs one file named {pattern} in {folder}, which has "
                f"{listing([path.name for path in paths]) or 'none'}. "
                "Give each model a folder of its own, with its options and its weights."
            )
    return options[0], weights[0]


def _matches(folder: str | Path, pattern: str) -> list[Path]:
    # macOS leaves a hidden `._name` beside each file on other systems' disks.
    return sorted(path for path in Path(folder).glob(pattern) if not path.name.startswith("."))
