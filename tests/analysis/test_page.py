"""The page of `project`, used in a real browser."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright

from lexstore.analysis import project
from lexstore.ingest import ingest_table, ingest_tokens

FLAGS = "--disable-quic --disable-background-networking --disable-component-update --enable-unsafe-swiftshader"
MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;{{ 7 * 7 }}<!--"
KNOWN = " ".join("a" * 30)  # so that the tiny tokenizer knows most words
PLACE_OF_ROW = """row => {
    const layer = data.layers[byId("layer").value], box = plot.getBoundingClientRect();
    const { xaxis, yaxis } = plot._fullLayout;
    return [box.left + xaxis._offset + xaxis.l2p(layer.x[row]), box.top + yaxis._offset + yaxis.l2p(layer.y[row])];
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS.split())


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's page. It must ask for no other file, and raise no error or dialog."""
    page, events = browser.new_page(offline=True), []
    for event in ("pageerror", "dialog", "request"):
        page.on(event, lambda what: events.append(what))

    def open_page(result):
        result.plot(tmp_path / "page.html")
        page.goto((tmp_path / "page.html").as_uri(), timeout=120_000)
        page.wait_for_function("() => plot._ev?._events.plotly_hover !== undefined")
        return page

    yield open_page
    page.close()
    assert [event.url for event in events] == [(tmp_path / "page.html").as_uri()]


def point_at(page, row):
    page.mouse.move(*page.evaluate(PLACE_OF_ROW, row))


def test_a_reader_can_point_colour_search_zoom_and_step(db, opened):
    result = project(db, "bert@all", "nouns", color="alive")
    page, rows = opened(result), db.rows("nouns").to_pylist()
    point_at(page, 5)
    expect(page.locator("#tip")).to_contain_text(rows[5]["sentence"])
    expect(page.locator("#tip mark")).to_have_text(rows[5]["noun"])

    page.select_option("#colour", label="noun")
    page.locator("#legend button", has_text="seal").click()
    seals = sum(row["noun"] == "seal" for row in rows)
    expect(page.locator("#count")).to_have_text(f"{seals} of {len(rows)} points")
    page.select_option("#colour", label="nothing")
    page.fill("#search", "CRAN")
    expect(page.locator("#hits mark")).to_have_text([row["noun"] for row in rows if row["noun"].startswith("cran")])

    page.fill("#search", "")
    page.fill("#layer", "1")
    expect(page.locator("#name")).to_have_text("bert@1")
    assert page.evaluate("Array.from(plot.data[0].x)") == pytest.approx(result["x"][result["layer"] == 1], abs=1e-5)
    width = "plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]"
    before = page.evaluate(width)
    point_at(page, 5)
    page.mouse.wheel(0, -500)
    page.wait_for_function(f"() => {width} < {before * 0.99}")


def test_a_users_text_stays_text(store, db, tiny_bert, opened):
    words = ["dog", "cat", "fox"]
    table = pa.table({"s": [f"{MARKUP} {KNOWN} {word} here" for word in words], "w": words, MARKUP: [MARKUP] * 3})
    ingest_table(store, "odd", table, sentence="s", target="w")
    ingest_tokens(store, "bert", model=tiny_bert, rows="odd")
    page = opened(project(db, "bert", "odd", color=MARKUP))
    point_at(page, 1)
    expect(page.locator("#tip")).to_contain_text(f"{MARKUP} {KNOWN} cat here")
    expect(page.locator("#legend span")).to_have_text(MARKUP)
    expect(page.locator("#colour option:checked")).to_have_text(MARKUP)
    assert page.locator("img, b").count() == 0


def test_the_labels_that_plotly_draws_stay_text(db, opened):
    words = pa.table({"word": [MARKUP[:30], "<a href='x'>y</a>", "z"], MARKUP: [0.5, 1.5, None]})
    page = opened(project(db, "random", words, color=MARKUP, axis=([MARKUP], ["z"])))
    assert sorted(page.locator(".textpoint text").all_text_contents()) == sorted(words["word"].to_pylist())
    expect(page.locator(".cbtitle")).to_have_text(MARKUP)
    expect(page.locator(".xtitle")).to_contain_text(MARKUP)


def test_many_points_are_drawn_by_webgl_and_can_be_read(db, opened):
    words = pa.table({"word": np.arange(50_000).astype(str), "kind": np.arange(50_000) % 3})
    result = project(db, "random:4", words, color="kind")
    page, farthest = opened(result), int(result["x"].argmax())
    assert page.locator(".scatterlayer .point").count() == 0 and page.locator(".no-webgl").count() == 0
    point_at(page, farthest)
    expect(page.locator("#tip mark")).to_have_text(str(farthest))
