"""Drive the topic browser as its reader does. A test module imports the two fixtures."""

import re

import browsers
import pytest
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="module")
def window():
    with sync_playwright() as playwright:
        window = browsers.chromium(playwright).new_context(offline=True)
        window.set_default_timeout(20_000)
        window.faults = faults = []
        window.on("console", lambda said: said.type == "error" and faults.append(said.text))
        window.on("weberror", lambda fault: faults.append(fault.error))
        window.on("request", lambda ask: ask.is_navigation_request() or faults.append(ask.url))
        window.new_page()
        yield window


@pytest.fixture
def visit(window):
    """Opens a page, and afterwards checks that it logged no error and asked for nothing.

    The tests share one tab, since a new one costs more than most of them do.
    """
    tab = window.pages[0]

    def open_page(path, place="", new_tab=False):
        page = window.new_page() if new_tab else tab
        page.goto(path.as_uri() + place)
        return page

    yield open_page
    for other in window.pages[1:]:
        other.close()
    if tab.url != "about:blank":
        tab.evaluate("localStorage.clear()")
    tab.goto("about:blank")
    tab.set_viewport_size({"width": 1280, "height": 720})
    faults, window.faults[:] = window.faults[:], []
    assert faults == []


def wait_for_heading(page, text):
    expect(page.locator("h1")).to_have_text(text)


def section(page, heading):
    return page.locator("section", has=page.get_by_role("heading", name=heading))


def follow(page, heading):
    link = section(page, heading).locator("a").first
    text = link.text_content()
    link.click()
    wait_for_heading(page, text)
    return text


def listed(part):
    """The papers in a part of the page, by the number that ends each one's id."""
    addresses = part.locator("li a").evaluate_all("links => links.map((link) => link.hash)")
    return [int(re.search("[0-9]+$", address)[0]) for address in addresses]


def values(part):
    return [float(text.rstrip("%")) for text in part.locator(".value").all_text_contents()]


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
    wait_for_heading(page, f"Search: {query}")
    return listed(page.locator("section").first)


def unroll(part):
    while (more := part.get_by_role("button", name="Show more")).is_visible():
        more.press("Enter")
    return part


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path()
