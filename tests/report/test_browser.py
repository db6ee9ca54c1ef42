import itertools
import re
import shutil

import numpy as np
import pytest

HOSTILE = "<script>alert(1)</script>"
HEBREW = "גיל"


@pytest.fixture(scope="module")
def opened(made_up, kinds, tmp_path_factory):
    """The report in Chromium with no network, and all that it logged, asked for or popped up."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    path = tmp_path_factory.mktemp("report") / "report.html"
    made_up(HOSTILE).save_report(path)
    made_up(f"{HEBREW}\u202e{'w' * 70}", families=6).save_report(path.with_name("crowded.html"))
    for name, results in kinds.items():
        results.save_report(path.with_name(f"{name}.html"))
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
    assert "".join(numbers.all_inner_texts()) == "01234567"


def test_a_cells_number_opens_its_figures(opened):
    page, _ = opened
    assert not page.get_by_text("That disproves the claim").is_visible()
    page.locator('.sortable a[href="#cell-5"]').first.click()
    assert page.get_by_text("That disproves the claim").is_visible()


def test_names_show_as_text_and_the_console_is_clean(opened):
    page, events = opened
    record = page.locator("#record").inner_text()
    assert f"{HOSTILE} (300, positive)" in record
    assert f"Numeric features\n{HOSTILE}" in record
    assert HOSTILE in page.locator("#settings svg").first.text_content()
    assert page.locator("script").count() == 1
    assert events == []


@pytest.fixture(scope="module")
def tab(opened):
    return opened[0].context.new_page()


@pytest.fixture
def visit(opened, tab):
    """visit(name) loads that page afresh, on a light screen of 1280 x 800."""

    def load(name, fragment=""):
        tab.goto("about:blank")
        tab.emulate_media(media="screen", color_scheme="light")
        tab.set_viewport_size({"width": 1280, "height": 800})
        tab.goto(opened[0].url.partition("#")[0].replace("report.html", f"{name}.html") + fragment)
        return tab

    return load


@pytest.fixture(params=["report", "crowded"])
def page(visit, request):
    """With every folded part open."""
    tab = visit(request.param)
    tab.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    return tab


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


def test_a_right_to_left_name_leaves_its_sentence_in_order(visit):
    tab = visit("crowded")
    loose = tab.evaluate(
        f"() => {{ {TEXTS} return texts.filter(one => !one.closest('bdi, svg')).flatMap(one => [...one.childNodes].filter(node => node.nodeType == 3).map(node => node.data)).join(''); }}"
    )
    assert HEBREW in tab.locator("#recommendation").inner_text()
    assert HEBREW not in loose
    assert "\u202e" not in loose


def test_a_right_to_left_name_with_brackets_and_numbers_is_isolated_whole(visit, kinds):
    name = kinds["refused"].data.target
    tab = visit("refused")
    parts = tab.evaluate("[...document.querySelectorAll('bdi')].map(one => one.textContent)")
    assert {part for part in parts if HEBREW in part} == {name, f"{name} id"}
    # Read from the right, the first word comes first and the number last.
    lefts = tab.locator("#recommendation bdi").first.evaluate(
        """one => [0, one.textContent.indexOf('(') + 1, one.textContent.length - 1].map(at => {
            const range = document.createRange();
            range.setStart(one.firstChild, at); range.setEnd(one.firstChild, at + 1);
            return range.getBoundingClientRect().left; })"""
    )
    assert lefts == sorted(lefts, reverse=True)


@pytest.mark.parametrize("name", ["report", "crowded", "panel", "refused"])
def test_the_next_command_is_on_the_first_screen_and_no_flag_is_broken(visit, name):
    tab = visit(name)
    command = tab.locator("#recommendation pre")
    assert command.evaluate("one => one.getBoundingClientRect().bottom") < 800
    assert re.search(r"(command|DataFrame):$", command.evaluate("one => one.previousSibling.data"))
    for width in (1280, 390):
        tab.set_viewport_size({"width": width, "height": 800})
        broken = command.evaluate(
            r"""pre => { const found = [], walk = document.createTreeWalker(pre, NodeFilter.SHOW_TEXT);
                while (walk.nextNode()) for (const word of walk.currentNode.data.matchAll(/--[a-z-]+/g)) {
                    const range = document.createRange();
                    range.setStart(walk.currentNode, word.index);
                    range.setEnd(walk.currentNode, word.index + word[0].length);
                    if (range.getClientRects().length > 1) found.push(word[0]); }
                return found; }"""
        )
        assert broken == []


def test_a_command_is_copied_as_it_is_stored(visit, kinds):
    copy = "pre => { getSelection().selectAllChildren(pre); return getSelection().toString(); }"
    assert visit("panel").locator("#recommendation pre").evaluate(copy) == kinds["panel"].recommendation.command


MARKS = """svg => { svg.scrollIntoView();
    const centre = one => { const box = one.getBoundingClientRect(); return [box.x + box.width / 2, box.y + box.height / 2]; };
    const all = what => [...svg.querySelectorAll(`a ${what}`)].map(one => [one.closest('a').getAttribute('href'), centre(one)]);
    const marks = all('use');
    return [marks, all('text'), marks.map(([, at]) => document.elementFromPoint(...at).closest('a')?.getAttribute('href'))]; }"""


@pytest.mark.parametrize("name", ["report", "crowded", "panel", "search"])
def test_every_mark_has_its_own_number_beside_it_and_takes_a_click(visit, kinds, name):
    tab = visit(name)
    chart = tab.locator("#frontier svg").first
    marks, numbers, clicked = chart.evaluate(MARKS)
    links, places = [link for link, _ in marks], np.array([place for _, place in marks])
    assert clicked == links
    assert sorted(links) == sorted(link for link, _ in numbers)
    assert [links[np.linalg.norm(places - at, axis=1).argmin()] for _, at in numbers] == [link for link, _ in numbers]
    assert tab.locator(".chosen a").first.get_attribute("href") in links
    assert sorted(links) == sorted(one.get_attribute("href") for one in tab.locator("#frontier .key a").all())
    box = chart.bounding_box()
    # A search's sweeps have every setting, so its main chart has only each PET's best.
    assert len(links) >= (4 if name == "search" else 5)
    assert (np.ptp(places, axis=0) > 0.55 * np.array([box["width"], box["height"]])).all()


def test_a_search_shows_its_goal_and_its_winner_in_both_charts(visit):
    tab = visit("search")
    for section in ("frontier", "settings"):
        chart = tab.locator(f"#{section} svg").first.text_content()
        assert "goal: 90% kept" in chart
        assert "recommended" in chart
    # Its ε=1 is for a row added or removed.
    assert "recommended: ε=2 " in chart


def test_epsilon_sorts_as_a_number_on_one_scale_and_a_screened_risk_never_as_low(visit, kinds):
    tab, cells = visit("panel"), kinds["panel"].cells

    def sorted_by(heading):
        tab.get_by_role("button", name=heading).click()
        return [cells[int(number)] for number in tab.locator(".sortable tbody td:first-child").all_inner_texts()]

    assert [cell.epsilon for cell in sorted_by("Guarantee")] == sorted(cell.epsilon for cell in cells)
    assert [cell.pet_params["epsilon"] for cell in sorted_by("Choice") if cell.pet == "dp:sgd"] == [0.25, 0.5, 10]
    assert [cell.screened for cell in sorted_by("Risk")] == sorted(cell.screened for cell in cells)


def test_a_link_lands_on_a_choice_unfolded_with_its_verdict(visit):
    tab = visit("panel", "#cell-3")
    assert tab.locator("#cell-3").get_by_text("Ruled out:").is_visible()
    assert 0 <= round(tab.locator("#cell-3").evaluate("one => one.getBoundingClientRect().top")) < 800
    tab.evaluate("location.hash = '#cell-4'")
    tab.locator("#cell-4").get_by_text("Verdict").wait_for(timeout=5000)


@pytest.mark.parametrize("name", ["panel", "search", "refused"])
def test_the_page_to_sign_is_one_sheet(visit, name):
    tab = visit(name)
    tab.set_viewport_size({"width": 688, "height": 1016})
    tab.emulate_media(media="print")
    assert tab.locator(".signature").evaluate("one => one.getBoundingClientRect().bottom") < 1016
