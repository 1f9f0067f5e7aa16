"""The main paths of both pages in the system's Firefox, through its own protocol, Marionette."""

import shutil
import socket
import subprocess

import pytest

driver = pytest.importorskip("marionette_driver")  # it needs telnetlib, which Python 3.13 lacks
pytestmark = [pytest.mark.browser, pytest.mark.slow]

ANSWER = "three hundred forty two"


class Tab:
    def __init__(self, client):
        self.client = client

    def find(self, selector):
        return self.client.find_element(driver.By.CSS_SELECTOR, selector)

    def wait_for(self, selector, text):
        passing = (driver.errors.NoSuchElementException, driver.errors.StaleElementException)
        wait = driver.Wait(self.client, timeout=60, ignored_exceptions=passing)
        wait.until(lambda _: text in self.find(selector).text, message=f"No {text} in {selector}")

    def typed(self):
        return self.find("#text").get_property("value")


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("no Firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    profile = tmp_path_factory.mktemp("firefox")
    # With no names resolved, Firefox reaches only the test's own server.
    preferences = {"marionette.port": port, "network.dns.disabled": "true", "network.proxy.type": 0}
    lines = (f'user_pref("{name}", {value});\n' for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            client = driver.marionette.Marionette(port=port)
            client.start_session()
            yield Tab(client)
        finally:
            process.kill()


def test_a_text_is_translated_swapped_and_restored_and_a_file_is_translated(server, tab, saved):
    tab.client.navigate(f"{server.url}/?source=zh&target=en")
    tab.find("#text").send_keys("三百四十二")
    tab.wait_for("#result", ANSWER)
    tab.find("#swap").click()
    assert tab.typed() == ANSWER
    tab.find("#text").send_keys(driver.Keys.CONTROL, "z")
    tab.wait_for("#result", ANSWER)
    assert tab.typed() == "三百四十二"
    tab.client.execute_script("document.querySelector('#file').hidden = false")  # for the driver
    tab.find("#file").send_keys(str(saved("七", "a.txt")))
    tab.wait_for("#files li", "a.en.txt")
    tab.find("#files .remove").click()


def test_the_explainer_opens_from_its_address_and_every_view_is_drawn(server, tab):
    tab.client.navigate(f"{server.url}/explain#typed=三百四十二&pair=zh+en")
    tab.wait_for("#sentence-0", ANSWER)
    tab.find("#why-positions").click()
    tab.find("#part-scaling").click()  # a mix, which the server runs
    tab.wait_for("#outcome", "Geometric mean")
    for view, text in (
        ("model", "Two stacks"),
        ("positions", "Text becomes tokens"),
        ("heads", "All heads"),
        ("prediction", "best guess"),
        ("decoding", "The encoder runs once"),
        ("attention", "5. The weighted values"),
    ):
        tab.find(f"#view-{view}").click()
        tab.wait_for("main", text)
    tab.find("#step-1 .cells").send_keys(driver.Keys.ARROW_DOWN)
    tab.wait_for("#readout", "dimension 0")
    tab.find("#own-text").send_keys("七", driver.Keys.ENTER)
    tab.wait_for("#sentence-0", "七 → seven")
    tab.client.go_back()
    tab.wait_for("#sentence-0", ANSWER)
