"""The main path in Firefox. Playwright drives only its own build of it, so this goes through WebDriver."""

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.page.browsing import LISTENER, PLAY_AGAIN_AT_THE_END
from tests.support.processes import Process, clean_environment, program, wait_for
from tests.support.signals import EXAMPLES

pytestmark = pytest.mark.slow


@pytest.fixture
def speakers(tmp_path_factory):
    """With no device to play on, Firefox never starts its audio clock. Gives the address of a silent one."""
    folder = tmp_path_factory.mktemp("sound")
    command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"]
    command += ["-L", "module-null-sink", "-L", f"module-native-protocol-unix auth-anonymous=1 socket={folder}/s"]
    server = Process(command, folder / "log", env=clean_environment(HOME=str(folder), XDG_RUNTIME_DIR=str(folder)))
    try:
        wait_for((folder / "s").exists, what="PulseAudio")
        yield f"unix:{folder}/s"
    finally:
        server.kill()


@pytest.fixture
def firefox(speakers, tmp_path):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    driver = webdriver.FirefoxService(program("geckodriver"), env=clean_environment(PULSE_SERVER=speakers))
    with webdriver.Firefox(options, driver) as browser:
        browser.set_window_size(1280, 900)
        yield browser


def test_an_episode_is_previewed_cleaned_heard_and_downloaded(firefox, service, api, tmp_path):
    def until(condition):
        return WebDriverWait(firefox, 180, 0.1, [StaleElementReferenceException]).until(lambda _: condition())

    def shown(path):
        return until(lambda: next((each for each in firefox.find_elements("xpath", path) if each.is_displayed()), None))

    def click(text):
        shown(f"//main//*[self::button or self::a or self::summary or self::span][.='{text}'][not(@disabled)]").click()

    def play():
        shown("//*[@class='busy'][@hidden]/..")
        click("Play")
        until(lambda: firefox.execute_script(f"{PLAY_AGAIN_AT_THE_END}; return heard()") > -45)

    firefox.get(service.url)
    firefox.execute_script(LISTENER)
    shown("//input[@name='key']").send_keys(api.key)
    click("Sign in")
    click("Podcast")
    firefox.find_element("css selector", "input[multiple]").send_keys(str(EXAMPLES / "noisy.flac"))
    click("More options")
    Select(shown("//select[@name='model']")).select_by_value("wiener")
    click("Preview first")
    play()
    click("Clean")
    shown("//dd[.='Podcast']")
    play()
    click("Download")
    result = api.content(api.items(firefox.current_url.rpartition("/")[2])[0]["output"])
    until(lambda: (tmp_path / "noisy.flac").exists() and (tmp_path / "noisy.flac").read_bytes() == result)
    assert not firefox.find_elements("class name", "error")
