import itertools
import shutil

import pytest

HOSTILE = "<script>alert(1)</script>"
HEBREW = "גיל"


@pytest.fixture(scope="module")
def opened(made_up, tmp_path_factory):
    """The report in Chromium with no network, and all that it logged, asked for or popped up."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    path = tmp_path_factory.mktemp("report") / "report.html"
    made_up(HOSTILE).save_report(path)
    made_up(f"{HEBREW}\u202e{'w' * 70}", families=6).save_report(path.with_name("crowded.html"))
    events = []

    def only_the_file(route):
        if route.request.url.startswith(path.parent.as_uri()):
            route.continue_()
        else:
            events.append(f"request {route.request.url}")
            route.abort()

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_context(offline=True).new_page()
        page.route("**/*", only_the_file)
        page.on("console", lambda message: events.append(f"console {message.text}"))
        page.on("pageerror", lambda error: events.append(f"error {error}"))
        page.on("dialog", lambda dialog: (events.append(f"dialog {dialog.message}"), dialog.dismiss()))
        page.goto(path.as_uri())
        yield page, events
        browser.close()


def test_the_charts_draw(opened):
    page, _ = opened
    for section in ("frontier", "settings", "attacks"):
        chart = page.locator(f"#{section} svg").first
        drawn = chart.evaluate("svg => { const box = svg.getBBox(); return [box.width, box.height]; }")
        assert min(drawn) > 150
        assert chart.bounding_box()["height"] > 150
        assert chart.locator("path").count() > 12


def test_the_table_sorts_with_unknown_figures_last(opened):
    page, _ = opened
    numbers = page.locator(".sortable tbody td:first-child")
    assert "".join(numbers.all_inner_texts()) == "32054167"
    page.get_by_role("button", name="Risk").click()
    assert "".join(numbers.all_inner_texts()) == "12345067"
    page.get_by_role("button", name="Risk").press("Enter")
    assert "".join(numbers.all_inner_texts()) == "05432167"
    page.get_by_role("button", name="Choice").click()
    assert "".join(numbers.all_inner_texts())[4:] == "0567"


def test_a_cells_number_opens_its_figures(opened):
    page, _ = opened
    assert not page.get_by_text("That disproves the claim").is_visible()
    page.locator('.sortable a[href="#cell-5"]').click()
    assert page.get_by_text("That disproves the claim").is_visible()


def test_names_show_as_text_and_the_console_is_clean(opened):
    page, events = opened
    record = page.locator("#record").inner_text()
    assert f"{HOSTILE} (300, positive)" in record
    assert f"Numeric features\n{HOSTILE}" in record
    assert HOSTILE in page.locator("#settings svg").first.text_content()
    assert page.locator("script").count() == 1
    assert events == []


@pytest.fixture(params=["report.html", "crowded.html"])
def page(opened, request):
    """A fresh tab with every folded part open."""
    tab = opened[0].context.new_page()
    tab.goto(opened[0].url.partition("#")[0].replace("report.html", request.param))
    tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    yield tab
    tab.close()


TEXTS = """
const texts = [...document.body.querySelectorAll('*')].filter(one => one.getClientRects().length && !one.matches('.unseen, title')
    && [...one.childNodes].some(node => node.nodeType == 3 && node.data.trim()));
"""
SMALLEST = f"""() => {{ {TEXTS}
    const scale = one => one.ownerSVGElement ? one.ownerSVGElement.getScreenCTM().a : 1;
    return Math.min(...texts.map(one => parseFloat(getComputedStyle(one).fontSize) * scale(one))); }}"""
CONTRAST = f"""() => {{ {TEXTS}
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => (v /= 255) <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
        .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
    const behind = one => getComputedStyle(one).backgroundColor.startsWith('rgba') ? behind(one.parentElement) : getComputedStyle(one).backgroundColor;
    return [light(behind(document.body)), Math.min(...texts.map(one => {{
        const [a, b] = [light(getComputedStyle(one)[one.ownerSVGElement ? 'fill' : 'color']), light(behind(one))];
        return Math.max(a / b, b / a); }}))]; }}"""


@pytest.mark.parametrize("width", [320, 390, 768])
def test_it_fits_a_narrow_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert width < 390 or page.evaluate(SMALLEST) >= 9


def test_print_can_be_read(page):
    page.set_viewport_size({"width": 688, "height": 1016})  # What A4's margins leave.
    page.emulate_media(media="print")
    assert page.evaluate(SMALLEST) * 0.75 >= 7.1
    assert (
        page.evaluate(SMALLEST.replace("...texts.map", "...texts.filter(one => !one.ownerSVGElement).map")) * 0.75 >= 9
    )
    assert (
        "crowded" in page.url
        or page.locator("#recommendation").evaluate("one => one.getBoundingClientRect().bottom") < 1016
    )


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_follows_the_colour_scheme_with_enough_contrast(page, scheme):
    page.emulate_media(color_scheme=scheme)
    paper, contrast = page.evaluate(CONTRAST)
    assert (paper > 0.5) == (scheme == "light")
    assert contrast >= 4.5


def test_no_two_labels_of_a_chart_overlap(page):
    for chart in page.locator("svg").all():
        boxes = chart.evaluate(
            "svg => [...svg.querySelectorAll('text')].map(one => [one.textContent, one.getBoundingClientRect().toJSON()])"
        )
        for (first, a), (second, b) in itertools.combinations(boxes, 2):
            shared = (
                min(a["right"], b["right"]) - max(a["left"], b["left"]),
                min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]),
            )
            assert min(shared) < 1, f"{first!r} overlaps {second!r}"


def test_a_point_leads_to_its_choice_and_the_keyboard_reaches_every_control(page):
    assert page.locator('#frontier svg a[href="#cell-3"] title').first.text_content().startswith("3: ")
    controls = page.locator("a:not(svg a), button, summary").count()
    reached = set()
    for _ in range(controls):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("[...document.querySelectorAll('*')].indexOf(document.activeElement)"))
    assert len(reached) == controls


def test_a_right_to_left_name_leaves_its_sentence_in_order(opened):
    tab = opened[0].context.new_page()
    tab.goto(opened[0].url.partition("#")[0].replace("report.html", "crowded.html"))
    loose = tab.evaluate(
        f"() => {{ {TEXTS} return texts.filter(one => !one.closest('bdi, svg')).flatMap(one => [...one.childNodes].filter(node => node.nodeType == 3).map(node => node.data)).join(''); }}"
    )
    assert HEBREW in tab.locator("#recommendation").inner_text()
    assert HEBREW not in loose
    assert "\u202e" not in loose
