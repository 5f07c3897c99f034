import math
import random

from browser import DESKTOP, PHONE, SUGGESTED, browser, screenshots
from support import DERIVED, ENTITIES, PRODUCT, SPEC, call, new_account, new_record, new_session

BRAND, EVAL = SPEC["brand"], SPEC["eval"]
LOOK = """selector => {
    const e = document.querySelector(selector), r = e.getBoundingClientRect(), style = getComputedStyle(e);
    const paint = new OffscreenCanvas(1, 1).getContext("2d"), layers = [];
    for (let p = e; p; p = p.parentElement) layers.unshift(getComputedStyle(p).backgroundColor);
    const over = colour => {
        paint.fillStyle = colour; paint.fillRect(0, 0, 1, 1); return [...paint.getImageData(0, 0, 1, 1).data] };
    return {text: e.textContent.trim(), font: style.fontFamily, back: ["#fff", ...layers].map(over).pop(),
        ink: over(style.color), shows: r.top >= 0 && r.bottom <= innerHeight && r.left >= 0 && r.right <= innerWidth
            && e.checkVisibility({opacityProperty: true}) && e.contains(
                document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2))} }"""
ROWS = "() => [...document.querySelectorAll('tbody tr')].map(row => row.textContent)"
START = 'main a[href="/signup"]'


def luminance(colour):
    linear = [v / 255 / 12.92 if v <= 10 else ((v / 255 + 0.055) / 1.055) ** 2.4 for v in colour[:3]]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_the_brand_is_on_the_screen():
    tab, colour = browser(), tuple(bytes.fromhex(BRAND["color"][1:]))
    for size in (DESKTOP, PHONE):
        tab.visit("/", size)
        assert BRAND["title"] in tab.js("() => document.title")
        heading = tab.js(LOOK, "h1")
        assert (heading["text"], heading["font"].split(",")[-1].strip()) == (BRAND["tagline"], BRAND["type"])
        cells = tab.pixels(tab.screenshot())
        assert sum(math.dist(cell, colour) < 4 for cell in cells) >= 0.02 * len(cells)


def test_the_first_screen_shows_the_promise_and_the_way_in():
    tab = browser()
    for size in (DESKTOP, PHONE):
        tab.visit("/", size)
        for selector in ("h1", START):
            look = tab.js(LOOK, selector)
            darker, lighter = sorted(map(luminance, (look["ink"], look["back"])))
            assert look["shows"] and (lighter + 0.05) / (darker + 0.05) >= 4.5, (size, look)
        assert tab.js("() => document.documentElement.scrollWidth") <= size[0]
        assert not tab.problems()


def test_a_visitor_signs_up_keeps_records_and_returns():
    tab, account, first = browser(), new_account(), f"/app/{ENTITIES[0]['name']}"
    tab.visit("/")
    tab.click(START)
    tab.submit("main form", account)
    assert tab.js("() => location.pathname") == first
    for entity in ENTITIES:
        record = new_record(entity)
        tab.open(f"/app/{entity['name']}")
        tab.submit("#new", record)
        (row,) = tab.js(ROWS)
        assert all(value in row for value in record.values() if isinstance(value, str) and not value[0].isdigit()), row
    tab.click("#signout")
    tab.open(first)
    assert tab.js("() => location.pathname") == "/signin"
    tab.submit("main form", account)
    assert len(tab.js(ROWS)) == 1
    tab.click("tbody tr button")
    assert tab.js(ROWS) == []
    assert not tab.problems()


def test_the_form_fills_in_the_suggestion():
    tab, token, examples = browser(), new_session(), DERIVED["examples"]
    tab.visit(f"/app/{SUGGESTED['name']}", token=token)
    for text in list({e["label"]: e["text"][:200] for e in random.sample(examples, len(examples))}.values())[:2]:
        record = new_record(SUGGESTED) | {EVAL["reads"]: text}
        tab.submit("#new", record | {EVAL["suggests"]: ""})
        record[EVAL["suggests"]] = call("POST", "/api/suggest", {"text": text}, token).data["label"]
        assert call("GET", f"/api/records/{SUGGESTED['name']}", token=token).data[0].items() >= record.items()


def test_the_screenshots_are_of_these_pages():
    """Fonts differ between machines, so a kept picture need only be far nearer to a new one than a blank one is."""
    tab, taken = browser(), dict(screenshots())
    kept = {path.name: path.read_bytes() for path in PRODUCT.glob("screenshots/*")}
    assert kept.keys() <= taken.keys() and len(set(taken.values())) == len(taken)
    for name, png in taken.items():
        cells = tab.pixels(png)
        assert len(set(cells)) > 20, f"{name} is all but blank"
        if name in kept:
            blank = [sum(channel) / len(cells) for channel in zip(*cells, strict=True)]
            distance = sum(map(math.dist, cells, tab.pixels(kept[name])))
            assert distance < sum(math.dist(cell, blank) for cell in cells) / 2, f"{name} shows something else"
