"""report.html, in a real browser. FAIRLAP_SCREENSHOTS names a folder for pictures of each page."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from orchestrator.app.results import compare, history, merge, reports
from orchestrator.domain.progress import Progress
from tests import results
from tests.helpers import ROOT, replace_in
from tests.servers.daemons import need

PHONE, DESK = 375, 1280
PAGES = (
    "example",
    "three",
    "sweep",
    "models",
    "failures",
    "hostile",
    "merge",
    "compare",
    "history",
)


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def _hostile(folder):
    """A result with the hostile text also as a contender's, a processor's and a model's name."""
    path = results.store(folder, results.troubled(results.HOSTILE))
    name = results.troubled(results.HOSTILE)[0].model_dump_json(include={"notes"})[10:-2]
    for plain in ('"pytorch"', '"Test CPU"', '"resnet50"'):
        replace_in(path / "manifest.json", plain, name)
    return path


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder, quiet = tmp_path_factory.mktemp("results"), Progress()
    sweep = {"batch": "1,16,128", "device": "cpu,cuda", "precision": "fp32"}
    several_models = {"model": "resnet50,bert-base,distilbert,resnext101", "price": "cpu=0.4"}
    made = {
        "example": shutil.copytree(ROOT / "results/example", folder / "elsewhere/example"),
        "models": results.store(
            folder, results.measured(frameworks="pytorch,tf", **several_models)
        ),
        "three": results.store(folder, results.measured(price="cpu=0.4")),
        "sweep": results.store(folder, results.measured(frameworks="pytorch,tf", **sweep)),
        "failures": results.store(folder, results.troubled()),
        "hostile": _hostile(folder),
    }
    flags = {"results_dir": str(folder)}
    for path in made.values():
        reports.refresh(str(path), flags, quiet)
    pair = [str(made["three"]), str(results.store(folder, results.measured("2.0", 0.8)))]
    compare.compare(*pair, flags | {"fail_slower": "5%"}, None, str(folder / "compare"), quiet)
    history.across_time(pair[0], flags, str(folder / "history"), quiet)
    made["merge"] = merge.merge(pair, flags, quiet).folder.path
    return made | {name: folder / name for name in ("compare", "history")}


@pytest.fixture
def visit(browser):
    """Fails a test whose page says anything on the console, or asks for anything."""
    context, troubles = browser.new_context(), []

    def visit(file, width=DESK, scheme="light"):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: troubles.append(str(what)))
        allowed = (file.as_uri(), "data:")
        page.on(
            "request", lambda asked: asked.url.startswith(allowed) or troubles.append(asked.url)
        )
        page.goto(file.as_uri())
        return page

    yield visit
    context.close()
    assert troubles == []


def kinds(folder):
    return {path.stem.partition("-")[2] for path in folder.glob("charts/*.svg")}


@pytest.mark.parametrize(("width", "scheme"), [(PHONE, "dark"), (DESK, "light")])
@pytest.mark.parametrize("name", PAGES)
def test_a_page_stands_alone_and_fits(pages, visit, tmp_path, name, width, scheme):
    page = visit(Path(shutil.copy(pages[name] / "report.html", tmp_path)), width, scheme)
    if folder := os.environ.get("FAIRLAP_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)
    assert page.locator("h1").bounding_box()["y"] < 400
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    shown = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth && i.alt)")
    assert len(shown) == len(list(pages[name].glob("charts/*.png"))) > 0
    assert all(shown)


@pytest.mark.parametrize("width", [PHONE, DESK])
@pytest.mark.parametrize("name", ["example", "three", "sweep", "models", "failures"])
def test_the_first_screen_says_who_is_fastest_how_sure_and_what_to_choose(
    pages, visit, name, width
):
    page = visit(pages[name] / "report.html", width)
    for part, words in (
        ("h1", "within 5% of each other" if name == "failures" else "is the fastest"),
        ("#qualifiers", "95% interval"),
        # A result with several models opens with their overview, and the advice follows that.
        ("#overview", "eometric mean") if name == "models" else ("#advice", "Fastest: "),
    ):
        box = page.locator(part).bounding_box()
        assert words in page.inner_text(part)
        assert box["y"] + box["height"] <= page.viewport_size["height"]


def test_the_page_opens_on_the_answer_and_tells_how_it_came_about(pages, visit):
    page = visit(pages["three"] / "report.html")
    assert page.inner_text("h1").startswith("pytorch is the fastest, at 8")
    links = page.locator("nav a").all_inner_texts()
    assert {"Figures", "Method", "Machine", "Pins", "Repeat"} <= set(links)
    for words in ("Test CPU", "--from FOLDER", "--price cpu=0.4", "throttled"):
        assert words in page.text_content("main")


def test_only_charts_that_the_data_supports_appear(pages):
    common = {"throughput", "ratios", "paths", "latency", "passes", "energy"}
    assert kinds(pages["three"]) == common | {"cost"}
    assert kinds(pages["sweep"]) == common | {"ranking", "sweep", "crossover"}
    assert "1.0 → 2.0" in min(pages["history"].glob("charts/*.svg")).read_text()
    for picture in pages["three"].glob("charts/*.png"):
        assert len(Image.open(picture).getcolors(1 << 24)) > 50


def test_cells_without_a_figure_are_named_at_the_top(pages, visit):
    page = visit(pages["failures"] / "report.html")
    assert "opennn (unavailable), tensorflow (wrong_output)" in page.inner_text("header")


def test_each_pass_is_reached_by_keyboard(pages, visit):
    page = visit(pages["three"] / "report.html")
    passes = page.locator(".series").first
    assert not passes.is_visible()
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").endswith("pass by pass"):
            break
    page.keyboard.press("Enter")
    assert passes.is_visible()
    assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"


@pytest.mark.parametrize(("scheme", "is_light"), [("light", True), ("dark", False)])
def test_the_page_and_its_charts_follow_the_colour_scheme(pages, visit, tmp_path, scheme, is_light):
    page = visit(pages["three"] / "report.html", PHONE, scheme)
    for part in ("header", "img"):
        page.locator(part).first.screenshot(path=tmp_path / "part.png")
        _, commonest = max(Image.open(tmp_path / "part.png").convert("L").getcolors())
        assert (commonest > 128) == is_light


def test_hostile_names_stay_text_on_the_page_and_in_each_chart(pages, visit):
    page = visit(pages["hostile"] / "report.html")
    assert '<script>document.title="taken"</script>' in page.inner_text("h1")
    assert "{{ 7*7 }}" in page.inner_text("main")
    assert not {"\x1b", "\u202e"} & set(page.content())
    assert page.locator("script, svg, [onerror], body style").count() == 0
    for chart in pages["hostile"].glob("charts/*.svg"):
        alone = visit(chart)
        assert alone.locator("script, img, parsererror").count() == 0
        assert "<script>" in alone.locator("svg").text_content()
