"""Debian's Chromium, which reaches nothing but loopback."""
import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import wait_for

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--lang=en-US", "--hide-scrollbars"]
DESKTOP, PHONE = (1360, 900), (375, 800)


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = "/usr/bin/chromium"
        options.ignore_local_proxy_environment_variables()
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.run, self.open = self.driver.execute_script, self.driver.get
        self.emulate(DESKTOP)

    def close(self):
        self.driver.quit()

    def emulate(self, size, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def see(self, selector, words=""):
        return wait_for(lambda: [text for text in self.texts(selector) if words in text], 90, pause=0.05)

    def click(self, selector):
        self.see(selector)
        self.run("document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector)
        self.driver.find_element("css selector", selector).click()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, element_id):
        for _ in range(40):
            if self.run("return document.activeElement.id") == element_id:
                return
            self.press("\t")
        raise AssertionError(f"the keyboard does not reach {element_id}")

    def complaints(self):
        """Script errors, and whatever the content security policy has blocked."""
        return [one["message"] for one in self.driver.get_log("browser") if one["source"] != "network"]

    def look(self, name):
        """Checks that it fits each width, and leaves pictures in $SCREENSHOTS."""
        for size, scheme in ((PHONE, "light"), (PHONE, "dark"), (DESKTOP, "dark"), (DESKTOP, "light")):
            self.emulate(size, scheme)
            wait_for(lambda: self.run("const root = document.documentElement;"
                                      "return root.scrollWidth <= innerWidth && root.classList.contains('dark')"
                                      " === arguments[0]", scheme == "dark"))
            if folder := os.environ.get("SCREENSHOTS"):
                self.emulate((size[0], min(self.run("return document.body.scrollHeight"), 2400)), scheme)
                self.driver.save_screenshot(str(Path(folder, f"{name}-{size[0]}-{scheme}.png")))
