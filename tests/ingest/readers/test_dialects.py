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
COMMENTS = ["# made in R\n", "# made by me{s} today\n"]
TITLES = ["Norms\n", "Norms\n\n", "Norms, batch two\n\n", "Made{s}today\n", "Norms{pad}\n", "Norms{pad}\n{pad}\n"]
NUMERIC_NAMES = [["1990", "2000", "2010"], ["0", "1", "2"], ["3.5", "2.1"]]


def random_table(rng):
    """One column, or a first row with a number and some text."""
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
    if rng.random() < 0.15:
        names = [rng.choice(["word", "count", "rating"])]
    elif rng.random() < 0.15:
        names = ["word", *rng.choice(NUMERIC_NAMES)]
        makers |= dict.fromkeys(names[1:], makers["count"])
    table = {name: [makers[name]() for _ in range(rng.choice([2, 3, 8, 80]))] for name in names}
    rows = min(map(len, table.values()))
    for name in {"count", "rating", "time"} & set(names) if rows > 2 and len(names) > 1 and rng.random() < 0.3 else ():
        table[name][2] = None
    return {name: cells[:rows] for name, cells in table.items()}


@dataclass
class Dialect:
    separator: str
    quotes: str  # which cells get them
    decimal: str
    missing: str
    above: str
    has_header: bool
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
        # Among text alone, nothing shows that a header is absent.
        has_numbers = not isinstance(next(iter(table.values()))[0], str) or len(table) > 1
        has_header = not has_numbers or rng.random() < 0.85
        above = [""] * 12 + COMMENTS + TITLES
        return cls(
            separator,
            rng.choice(["needed", "text", "all"] + ([] if needs_quotes else ["none"] * 2)),
            rng.choice("." if separator == "," else ".,"),
            rng.choice(["", "NA", "n/a", "#DIV/0!"]),
            rng.choice(above if has_header else [""]).format(s=separator, pad=separator * (len(table) - 1)),
            has_header,
            has_header and has_numbers and rng.random() < 0.1,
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
        rows = rows if self.has_header else rows[1:]
        lines = [(self.separator + self.after_separator).join(map(self.cell, row)) + self.after_row for row in rows]
        text = self.above + "\n".join(lines[:-1]) + "\n" + self.between_rows + lines[-1] + "\n"
        return text.replace("\n", self.line_end).encode(self.encoding)

    def options(self, table):
        """All that a user could say about the file."""
        header = self.above.count("\n") + 1
        return {
            "encoding": self.encoding,
            "separator": self.separator,
            "quoting": self.quotes != "none",
            "decimal": self.decimal,
            "header_rows": (header,) if self.has_header else (),
            "columns": () if self.has_header else list(table),
            "skip_rows": frozenset({header + 1} if self.has_units else ()),
            "all_rows": True,
        }

    def is_common(self, table):
        """Whether it is as a program saves it, with nothing in it that only an option can settle."""
        texts = [cell for cells in table.values() for cell in cells if isinstance(cell, str)]
        has_odd_text = "Total" in (cells[-1] for cells in table.values()) or any("\n" in cell for cell in texts)
        has_odd_layout = self.above or self.has_units or not self.has_header or "3.5" in table
        has_odd_marks = self.quotes == "none" or self.decimal == "," or self.separator == ";"
        return not (has_odd_text or has_odd_layout or has_odd_marks or self.encoding == "cp1252" or len(table) == 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_table_loads_equal_to_its_source_or_is_refused_until_options_settle_it(tmp_path, seed):
    rng, path, common = Random(seed), tmp_path / "table", 0
    for _ in range(200):
        table = random_table(rng)
        dialect = Dialect.random(rng, table)
        path.write_bytes(rng.choice([bytes] * 9 + [gzip.compress, bz2.compress, lzma.compress])(dialect.save(table)))
        assert read_table(TableFile(path, **dialect.options(table))).to_pydict() == table, dialect
        try:
            assert read_table(TableFile(path)).to_pydict() == table, dialect
        except LexstoreError as error:
            assert "--" in str(error), dialect
            assert not dialect.is_common(table), error
        common += dialect.is_common(table)
    assert common > 10
