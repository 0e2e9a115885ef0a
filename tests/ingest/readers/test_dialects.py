"""Random tables in random dialects: each loads equal to its source or is refused, and never differs in silence."""

import bz2
import gzip
import lzma
from dataclasses import dataclass
from random import Random

import pytest

from lexstore.ingest.readers.table_file import TableFile
from lexstore.ingest.readers.tables import read_table
from lexstore.store.errors import LexstoreError

WORDS = ["owl", "café", "null", "NA", "ice cream", "TRUE", "-", "#tag", "=1+1", "it's", "Total", "a|b", "x;y", '"']
SENTENCES = ["It ran.", "Well, no.", "Oh, a; b.", '"Stop," I said.', 'A 5" nail.', '"Why', 'not?"', "A\nB, c.", "A\tB"]
ABOVE = ["", "", "", "Norms\n", "Norms\n\n", "Norms, batch two\n\n", "# made in R\n", "Made{s}today\n", "Norms{pad}\n"]


def random_table(rng):
    """Its first row has a number and some text, without which no header could be told from data."""
    makers = {
        "word": lambda: rng.choice(WORDS),
        "sentence": lambda: rng.choice(SENTENCES),
        "count": lambda: rng.randint(-5, 2000),
        "rating": lambda: round(rng.uniform(-2, 9), rng.choice([1, 2, 3])),
        "time": lambda: round(rng.uniform(1, 9), 3),
        "code": lambda: f"0{rng.randint(10, 99)}",
    }
    names = [rng.choice(["word", "sentence"]), rng.choice(["count", "rating", "time"])]
    names += rng.sample([name for name in makers if name not in names], rng.randint(0, 3))
    rng.shuffle(names)
    table = {name: [makers[name]() for _ in range(rng.choice([2, 3, 8, 80]))] for name in names}
    rows = min(map(len, table.values()))
    for name in {"count", "rating", "time"} & set(names) if rows > 2 and rng.random() < 0.3 else ():
        table[name][2] = None
    return {name: cells[:rows] for name, cells in table.items()}


@dataclass
class Dialect:
    separator: str
    quotes: str  # which cells get them
    decimal: str
    missing: str
    above: str
    has_units: bool
    after_separator: str
    after_row: str
    between_rows: str
    line_end: str
    encoding: str

    @classmethod
    def random(cls, rng, table):
        separator = rng.choice(",;\t|")
        texts = [cell for cells in table.values() for cell in cells if isinstance(cell, str)]
        needs_quotes = any(separator in cell or "\n" in cell for cell in texts)
        return cls(
            separator,
            rng.choice(["needed", "text", "all"] + ([] if needs_quotes else ["none"] * 2)),
            rng.choice("." if separator == "," else ".,"),
            rng.choice(["", "NA", "n/a", "#DIV/0!"]),
            rng.choice(ABOVE).format(s=separator, pad=separator * (len(table) - 1)),
            rng.random() < 0.1,
            rng.choice(["", "", "", " "]),
            rng.choice(["", "", "", separator]),
            rng.choice(["", "", "", "\n", separator * (len(table) - 1) + "\n"]),
            rng.choice(["\n", "\r\n", "\r"]),
            rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        )

    def cell(self, value):
        if not isinstance(value, str):
            text = self.missing if value is None else str(value).replace(".", self.decimal)
            return f'"{text}"' if self.quotes == "all" else text
        is_special = any(mark in value for mark in f'"\n{self.separator}')
        is_quoted = is_special if self.quotes == "needed" else self.quotes != "none"
        return '"' + value.replace('"', '""') + '"' if is_quoted else value

    def save(self, table):
        rows = [list(table), *([["unit"] * len(table)] if self.has_units else []), *zip(*table.values(), strict=True)]
        lines = [(self.separator + self.after_separator).join(map(self.cell, row)) + self.after_row for row in rows]
        text = self.above + "\n".join(lines[:-1]) + "\n" + self.between_rows + lines[-1] + "\n"
        return text.replace("\n", self.line_end).encode(self.encoding)

    def options(self):
        """All that a user could say about the file."""
        header = self.above.count("\n") + 1
        return {
            "encoding": self.encoding,
            "separator": self.separator,
            "quoting": self.quotes != "none",
            "decimal": self.decimal,
            "header_rows": (header,),
            "skip_rows": frozenset({0, header + 1} if self.has_units else {0}),
        }


@pytest.mark.parametrize("seed", range(3))
def test_a_table_loads_equal_to_its_source_or_is_refused_until_options_settle_it(tmp_path, seed):
    rng, path, refused = Random(seed), tmp_path / "table", 0
    for _ in range(150):
        table = random_table(rng)
        dialect = Dialect.random(rng, table)
        path.write_bytes(rng.choice([bytes] * 9 + [gzip.compress, bz2.compress, lzma.compress])(dialect.save(table)))
        assert read_table(TableFile(path, **dialect.options())).to_pydict() == table, dialect
        try:
            assert read_table(TableFile(path)).to_pydict() == table, dialect
        except LexstoreError as error:
            assert "--" in str(error), dialect
            refused += 1
    assert refused < 100
