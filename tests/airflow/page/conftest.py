"""The Loads page in a real Airflow, which each file of tests that asks for it starts once."""

import json
import shutil

import loads_site
import pytest
import requests


@pytest.fixture(scope="module")
def site(live_airflow, new_database, tmp_path_factory):
    with loads_site.running(live_airflow, new_database, tmp_path_factory.mktemp("page")) as site:
        yield site


def client(site, username):
    password = json.loads((site.airflow.home / "passwords.json").read_text())[username]
    login = {"username": username, "password": password}
    token = requests.post(f"{site.airflow.url}/auth/token", json=login).json()["access_token"]
    headers = {"Authorization": f"Bearer {token}"}
    base = f"{site.airflow.url}/headrace"
    return lambda route, **query: requests.get(base + route, query, headers=headers)


@pytest.fixture(scope="module")
def admin(site):
    return client(site, "admin")


@pytest.fixture(scope="module")
def clerk(site):
    """May read the shop DAG, but neither the payroll DAG nor connections."""
    return client(site, "clerk")


@pytest.fixture(scope="module")
def browser(site):
    """A browser that is logged in to Airflow, and can reach nothing else."""
    sync_api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")
    arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_api.sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium, args=arguments).new_context(
            base_url=site.airflow.url, color_scheme="light", timezone_id="Asia/Tokyo"
        )
        context.set_default_timeout(60_000)
        tab = context.new_page()
        tab.goto("/")
        tab.fill("input[name=username]", site.airflow.username)
        tab.fill("input[name=password]", site.airflow.password)
        tab.click("button[type=submit]")
        tab.get_by_role("link", name="Loads").wait_for()
        tab.close()
        yield context


@pytest.fixture
def tab(browser):
    with browser.new_page() as tab:
        yield tab


@pytest.fixture
def page(tab):
    """The frame in which Airflow shows the page."""
    return tab.frame_locator("iframe")


@pytest.fixture
def look(tab, page, tmp_path):
    """Check in both themes that badges and results can be read, and take a screenshot of each."""

    def look(name):
        for theme in ("dark", "light"):
            tab.emulate_media(color_scheme=theme)
            page.locator(f"html[style*={theme}]").wait_for()
            assert page.locator("body").evaluate(LEAST_CONTRAST) >= 4.5
            tab.screenshot(path=tmp_path / f"{name}-{theme}.png")

    return look


# WCAG's contrast ratio, between the card and the faintest of the coloured texts.
LEAST_CONTRAST = """body => {
  const canvas = document.createElement("canvas").getContext("2d");
  const luminance = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v / 255) ** 2.2);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const card = luminance(getComputedStyle(body.querySelector(".card")).backgroundColor);
  const inks = [...body.querySelectorAll(".badge, .tint, .notice, h2")]
    .map((element) => luminance(getComputedStyle(element).color));
  return Math.min(...inks.map((ink) => Math.max(ink / card, card / ink)));
}"""
