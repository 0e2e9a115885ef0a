import pyarrow as pa
import pytest

from lexstore.query import get, history
from lexstore.query.display import brief_text, table_text


def wide(rows):
    return pa.table({"word": [f"w{i}" for i in range(rows)]} | {f"feature{i}": [i + 0.5] * rows for i in range(30)})


def header(text):
    return text.splitlines()[0].split()


@pytest.mark.parametrize("width", [40, 60, 80])
def test_a_table_fits_its_width_and_loses_no_cell(width):
    columns = {"name": ["日本語", "b"], "text": ["word " * 30, "x"]} | {
        f"column{i}": [i + 0.5, None] for i in range(12)
    }
    text = table_text(pa.table(columns), width=width)
    assert max(len(line) + line.count("日本語") * 3 for line in text.splitlines()) <= width
    assert text.count("word") == 30
    assert all(f"{i}.500" in text for i in range(12))


def test_text_takes_the_room_that_its_block_has():
    table = wide(1).append_column("text", pa.array(["word " * 10]))
    assert ("word " * 10).strip() in table_text(table.select([*range(8), 31]), width=80)


def test_a_table_that_fits_is_shown_whole():
    table = wide(20).select(range(4))
    assert brief_text(table, ["feature1"], 500, 80) == table_text(table)


def test_a_wide_table_shows_its_brief_columns_in_their_order_and_names_the_rest():
    table = wide(3).append_column("empty", pa.nulls(3))
    text = brief_text(table, ["word", "feature9", None, "absent", "empty", "feature0", "word"], 500, 80)
    assert header(text) == ["word", "feature9", "feature0"]
    assert "Not shown: feature1, feature2," in text
    assert " ".join(text.split()).endswith("and 17 more. To see all, add --format table.")


def test_a_long_wide_table_shows_one_block_and_a_short_one_all():
    text = brief_text(wide(600), (), 500, 80)
    assert header(text) == ["word", *(f"feature{i}" for i in range(7))]
    assert text.count("w499") == 1
    assert "100 more rows\nNot shown: feature7," in text
    assert text.endswith("add -o FILE or --format csv.")
    assert brief_text(wide(3), (), 500, 80) == table_text(wide(3), width=80)


def test_get_and_history_show_their_answers_at_80_columns(db):
    for result, names in (
        (get(db, "bert@all", "tokens"), ["token_id", "form", "layer", "vector"]),
        (history(db), ["time", "name", "kind", "command"]),
    ):
        assert header(brief_text(result.table, result.brief, 20, 80)) == names
