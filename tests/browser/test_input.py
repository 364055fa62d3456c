import ast
import json
import re
import shlex

from playwright.sync_api import expect

TABLE = [[1026, 178], [11, 12194]]
CLEAN = [
    "1026\t178\r\n11\t12194\r\n",
    "\n1,026\t178\n\t\n\n11\t12,194\n\n",
    "Table 14.2\t\t\n\tYes\tNo\nActive\t1\u00a0026\t178\nPlacebo\t11\t12 194",
    "Arm\tResponse\t\n\tYes\tNo\nActive\t1026\t178\nPlacebo\t11\t12194",
    "\t1\t0\n10\t1026\t178\n0\t11\t12194",
    "Arm\tYes\tNo\tTotal\nActive\t1026\t178\t1204\nPlacebo\t11\t12194\t12205\nTotal\t1037\t12372\t13409",
    'arm,yes,no\n"High, 10 mg","1,026",178\nPlacebo,11,"12,194"',
    "     yes    no\nA   1026   178\nB     11 12194",
    "1026;178\n11;12194",
]
REFUSED = {
    "26,178\n11,194": "could be one number or several",
    "1\t2\t3\n4\t5\t6": "3 columns of data, and the table takes 2",
    "1\t2\n3\t4\n5\t6": "3 rows of data, and the table takes 2",
}
UNREADABLE = {
    "1.000": "may mark thousands",
    "2,5": "comma in “2,5” is ambiguous",
    "26 (12.7%)": "is not a number",
    "": "This is empty",
}


def test_a_pasted_table_is_read_cleanly_or_refused_with_the_cause(bench):
    for text in CLEAN:
        bench.cell("table", 0, 0).fill("0")
        bench.paste("table", text)
        assert bench.run()["table"] == TABLE, text
    for text, cause in REFUSED.items():
        bench.paste("table", text)
        expect(bench.field("table").get_by_role("alert")).to_contain_text(cause)
        expect(bench.cell("table", 0, 0)).to_have_value("1026")


def test_margins_that_could_be_counts_are_pointed_out_and_can_be_changed(bench):
    bench.choose("contingency")
    bench.paste("table", "Dose\tMild\tSevere\n0\t9\t2\n10\t6\t4\n20\t3\t7")
    expect(bench.field("table")).to_contain_text("Check the first column")
    bench.page.get_by_label("First column is labels").check()
    assert bench.run()["table"] == [[9, 2], [6, 4], [3, 7]]
    bench.paste("table", "Grade\t1\t2\t3\nA\t9\t4\t2\nB\t3\t5\t7")
    expect(bench.field("table")).to_contain_text("Check the first row")
    bench.paste("table", "9\t2\t11\n6\t4\t10")
    expect(bench.field("table")).to_contain_text("Check the last column")


def test_other_shapes_of_data_are_pasted(bench):
    bench.choose("stratified")
    bench.paste("tables", "1\t2\n3\t4\n\n5\t6\n7\t8")
    assert bench.run()["tables"] == [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]

    bench.choose("safety-table")
    bench.paste("terms", "Term\tActive\tPlacebo\nRash\t9\t1")
    assert bench.run()["terms"] == [{"name": "Rash", "events": [1, 9]}]

    bench.choose("rank-sum")
    bench.paste("groups", "Drug\tPlacebo\n1.5\t−2\n3\t.5\n4\t")
    bench.paste("groups", "7\n8", column=0)
    assert bench.run()["groups"] == [[7, 8], [-2, 0.5]]
    bench.paste("groups", "1,5\n2,5")
    expect(bench.field("groups").get_by_role("alert")).to_contain_text("could be one number or several")
    bench.page.get_by_label("Use table", exact=True).click()
    bench.paste("table", "1\t2\t3\n3\t2\t1")
    assert bench.run() == {"table": [[1, 2, 3], [3, 2, 1]], "include_distribution": True}


def test_an_error_is_shown_at_its_cell(bench):
    bench.expects_refusal = True

    def check(name, row, column, words):
        bench.press_run()
        cell = bench.cell(name, row, column)
        expect(bench.field(name).get_by_role("alert")).to_contain_text(words)
        expect(cell).to_be_focused()
        expect(cell).to_have_attribute("aria-invalid", "true")
        expect(bench.page.locator("[aria-invalid]")).to_have_count(1)
        expect(bench.lead).to_have_count(0)

    for text, cause in (UNREADABLE | {"-1": "Reference, Event: Input should be", "2.5": "whole number"}).items():
        bench.cell("table", 1, 0).fill(text)
        check("table", 1, 0, cause)

    bench.choose("screen")
    bench.paste("tables", "1\t2\t3\t4\n" * 30 + "1\t2\t-3\t4")
    check("tables", 30, 2, "Table 31, Reference, event")

    bench.choose("safety-table")
    bench.cell("terms", 1, 4).fill("85")
    check("terms", 1, 4, "Row 2, Active")

    bench.choose("logistic")
    bench.cell("data", 2, 1).fill("NA")
    check("data", 2, 1, "text among numbers")
    bench.cell("data", 2, 1).fill("")
    check("data", 2, 1, "Row 3, nodes")


def test_decimals_are_sent_as_typed(bench):
    bench.choose("signed-rank")
    bench.set("differences", "0.10, 0.30000000000000000001\n1e-3 -2.50")
    assert "[0.10, 0.30000000000000000001, 1e-3, -2.50]" in bench.run_for_text()
    for text, cause in {"1,234\n5": "ambiguous", "1 234\n5": "one number or several", "1\n\n2": "Value 2"}.items():
        bench.set("differences", text)
        bench.press_run()
        expect(bench.field("differences").get_by_role("alert")).to_contain_text(cause)


def test_each_snippet_holds_the_body_that_was_sent(bench, server):
    bench.choose("safety-table")
    name = "Crohn's \"$(x)\" `y` \\n %s é 😀 '''"
    bench.cell("terms", 0, 0).fill(name)
    body = bench.run()
    assert body["terms"][0]["name"] == name

    def snippet(language):
        bench.page.get_by_role("button", name=language, exact=True).click()
        bench.page.get_by_role("button", name="Copy").click()
        expect(bench.page.get_by_role("button", name="Copied")).to_be_visible()
        return bench.page.evaluate("navigator.clipboard.readText()")

    arguments = shlex.split(snippet("curl"))
    assert (arguments[2], json.loads(arguments[-1])) == (f"{server.url}/v1/safety-table", body)
    assert ast.literal_eval(ast.parse(snippet("Python")).body[1].value) == body
    in_r = re.search(r"body <- '((?:[^'\\]|\\['\\])*)'\nresult", snippet("R"))[1]
    assert json.loads(re.sub(r"\\(.)", r"\1", in_r)) == body


def test_the_page_works_by_keyboard(bench):
    page, keys = bench.page, bench.page.keyboard

    def tab_to(target):
        for _ in range(60):
            keys.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError(f"Tab does not reach {target}")

    tab_to(bench.cell("table", 0, 0))
    for key in ["4", "Tab", "1", "Tab", "4", "Tab", "ArrowUp"]:
        keys.press(key)
    expect(bench.cell("table", 0, 1)).to_be_focused()
    keys.press("ArrowDown")
    keys.type("3\n")
    expect(bench.lead).to_contain_text("p = 0.576")

    keys.press("Shift+Tab")
    tab_to(page.get_by_text("Statistic, tails and other tests"))
    keys.press("Enter")
    expect(bench.answer).to_contain_text("Yates")

    page.reload()
    bench.settle()
    tab_to(page.get_by_label("Procedure"))
    keys.type("saf")
    expect(bench.rows().first).to_contain_text("Pruritus")
    tab_to(bench.answer.get_by_role("button", name="Adverse event"))
    keys.press("Enter")
    expect(bench.rows().first).to_contain_text("Dizziness")
