"""What a user does on the page."""

import json

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


class Workbench:
    def __init__(self, page, url):
        self.page = page
        self.expects_refusal = False
        self.answer = page.locator("#answer")
        self.lead = page.locator("#answer .lead").first
        page.goto(url)

    def enter_key(self, key):
        self.page.get_by_label("API key", exact=True).last.fill(key)
        self.page.keyboard.press("Enter")

    def settle(self):
        expect(self.page.locator("#result")).to_have_attribute("aria-busy", "false")

    def choose(self, procedure):
        self.page.get_by_label("Procedure").select_option(procedure)
        self.settle()

    def field(self, name):
        return self.page.locator(f'[data-field="{name}"]')

    def cell(self, name, row, column):
        return self.field(name).locator(f'[data-row="{row}"][data-column="{column}"]')

    def set(self, name, text):
        if not self.field(name).is_visible():
            self.page.get_by_text("Options", exact=True).click()
        control = self.field(name).locator("input, select, textarea")
        (control.select_option if self.field(name).locator("select").count() else control.fill)(text)

    def paste(self, name, text, row=0, column=0):
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.cell(name, row, column).press("ControlOrMeta+v")

    def press_run(self):
        self.page.locator("#form .primary").press("Enter")

    def run_for_text(self):
        with self.page.expect_request(lambda request: request.method == "POST") as sent:
            self.press_run()
        self.settle()
        return sent.value.post_data

    def run(self):
        """The body that was sent."""
        return json.loads(self.run_for_text())

    def await_plots(self):
        expect(self.page.locator(".chart:not(:has(.main-svg))")).to_have_count(0)

    def rows(self):
        return self.answer.locator(".results tbody tr")
