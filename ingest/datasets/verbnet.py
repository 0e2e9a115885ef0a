"""VerbNet's classes, members, roles and frames, and the 23 class tasks of Chersoni et al."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import pyarrow as pa

from ...store.errors import LexstoreError, listing
from ..readers.files import byte_blocks
from .dataset import Dataset, Download, Load

# Classes joined by + are one task.
TASKS = (
    "pour-9.5+spray-9.7", "fill-9.8", "butter-9.9", "pocket-9.10", "remove-10.1+clear-10.3+mine-10.9",
    "steal-10.5", "debone-10.8", "cut-21.1+carve-21.2", "amalgamate-22.2", "tape-22.4", "characterize-29.2",
    "amuse-31.1", "admire-31.2", "marvel-31.3", "judgment-33.1", "manner_speaking-37.3", "say-37.7",
    "animal_sounds-38", "sound_emission-43.2", "cooking-45.3", "other_cos-45.4", "contiguous_location-47.8",
    "run-51.3.2",
)  # fmt: skip

# Ordering by a hash draws non-members at random, and the same ones with any version of any library.
TASK_ROWS = """
    WITH labelled AS (
        SELECT number, task, word, bool_or(top_class IN string_split(task, '+'))::BIGINT AS label
        FROM "$tasks", verbnet GROUP BY ALL
    )
    SELECT task, word, label FROM labelled
    QUALIFY row_number() OVER (PARTITION BY task, label ORDER BY md5(task || ' ' || word))
         <= sum(label) OVER (PARTITION BY task)
    ORDER BY number, label DESC, word"""

Lineage = tuple[Element, ...]  # a class and its ancestors, from the top class down
Record = dict[str, object]


def _load(load: Load) -> None:
    tops = [root for name in sorted(load.found) if (root := _parse(load.found[name])).tag == "VNCLASS"]
    counts = Counter(top.get("ID") for top in tops)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise LexstoreError(f"several files define {listing(repeated)}. Give the folder of one version of VerbNet.")
    if lacking := [name for task in TASKS for name in task.split("+") if name not in counts]:
        raise LexstoreError(f"these files lack the classes {listing(lacking)}. Give the whole of VerbNet 3.3.")

    lineages = [lineage for top in tops for lineage in _lineages((top,))]
    tables = {
        "verbnet": _members,
        "verbnet_classes": _parent,
        "verbnet_roles": _roles,
        "verbnet_frames": _frames,
    }
    for name, records in tables.items():
        rows = [
            {**record, "class": lineage[-1].get("ID"), "top_class": lineage[0].get("ID")}
            for lineage in lineages
            for record in records(lineage)
        ]
        load.put(name, rows=pa.Table.from_pylist(rows))
    load.put("verbnet_tasks", TASK_ROWS, tasks=pa.table({"number": range(len(TASKS)), "task": TASKS}))


def _parse(path: Path) -> Element:
    try:
        return fromstring(b"".join(byte_blocks(path)))
    except ParseError as error:
        raise LexstoreError(f"{path.name} is not valid XML ({error}). Fetch VerbNet again.") from None


def _lineages(lineage: Lineage) -> Iterator[Lineage]:
    yield lineage
    for subclass in lineage[-1].iterfind("SUBCLASSES/VNSUBCLASS"):
        yield from _lineages((*lineage, subclass))


def _members(lineage: Lineage) -> Iterator[Record]:
    for member in lineage[-1].iterfind("MEMBERS/MEMBER"):
        yield {"word": member.get("name"), "wordnet": member.get("wn", "").split()}


def _parent(lineage: Lineage) -> Iterator[Record]:
    yield {"parent": lineage[-2].get("ID") if len(lineage) > 1 else None}


def _roles(lineage: Lineage) -> Iterator[Record]:
    """A subclass inherits its ancestors' roles, and may restate one."""
    roles = {role.get("type"): (role, owner) for owner in lineage for role in owner.iterfind("THEMROLES/THEMROLE")}
    for name, (role, owner) in roles.items():
        yield {"role": name, "restrictions": _restrictions(role) or None, "defined_in": owner.get("ID")}


def _restrictions(element: Element) -> str:
    """Such as `+animate or (+location and -region)`."""
    if element.tag == "SELRESTR":
        return element.get("Value", "") + element.get("type", "")
    parts = list(filter(None, map(_restrictions, element)))
    if len(parts) > 1:
        parts = [f"({part})" if " " in part else part for part in parts]
    return f" {element.get('logic', 'and')} ".join(parts)


def _frames(lineage: Lineage) -> Iterator[Record]:
    """A subclass has its ancestors' frames as well as its own."""
    for owner in lineage:
        for frame in owner.iterfind("FRAMES/FRAME"):
            description = next(frame.iter("DESCRIPTION"), frame)
            yield {
                "frame": description.get("primary"),
                "description": description.get("secondary") or None,
                "example": frame.findtext("EXAMPLES/EXAMPLE", "").strip(),
                "syntax": [
                    ".".join(filter(None, (slot.tag, slot.get("value")))) for slot in frame.iterfind("SYNTAX/*")
                ],
                "semantics": list(map(_predicate, frame.iterfind("SEMANTICS/PRED"))),
                "defined_in": owner.get("ID"),
            }


def _predicate(predicate: Element) -> str:
    """Such as `!alive(result(E), Patient)`."""
    arguments = ", ".join(argument.get("value", "") for argument in predicate.iter("ARG"))
    return f"{predicate.get('bool', '')}{predicate.get('value')}({arguments})"


DATASET = Dataset(
    name="verbnet",
    title="VerbNet 3.3",
    citation="Kipper, Korhonen, Ryant & Palmer (2008). A large-scale classification of English verbs. "
    "Language Resources and Evaluation 42(1), 21-40.",
    licence="none stated for version 3.3; see https://verbs.colorado.edu/verbnet/",
    downloads=[
        Download(
            "https://github.com/cu-clear/verbnet/archive/90f85a63c2c7a019a20aca5032c9672536fe78ce.tar.gz",
            "de367af097291f03dfa02ef628e56685e20b5f8d21ba176fbdf0ea497d841e00",
            members="*verbnet3.3/*.xml",
        )
    ],
    files=["*.xml"],
    folder="verbnet3.3",
    load=_load,
    tables=["verbnet", "verbnet_classes", "verbnet_roles", "verbnet_frames", "verbnet_tasks"],
)
