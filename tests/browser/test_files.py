import csv

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
TERMS = [MARKUP, "=1+1", "<b>%{x}</b> &amp; $x$"]
ARMS = ["<i>Active</i>", "Placebo"]


def write_csv(path, *rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def test_adam_files_become_a_safety_table_whose_names_stay_text(bench, tmp_path):
    page = bench.page
    subjects = [[f"S{at}", ARMS[at // 20], "Y"] for at in range(40)]
    events = [[f"S{at}", term, "Skin", "Y"] for term, size in zip(TERMS, [16, 9, 2], strict=True) for at in range(size)]
    adsl = write_csv(tmp_path / "adsl.csv", ["USUBJID", "TRT01A", "SAFFL"], *subjects)
    adae = write_csv(tmp_path / "adae.csv", ["USUBJID", "AEDECOD", "AEBODSYS", "TRTEMFL"], *events)
    page.get_by_role("button", name="Safety table from ADaM").click()
    page.get_by_label("Control arm").fill("Placebo")
    page.get_by_label("ADSL", exact=True).set_input_files(adsl)
    page.get_by_label("ADAE", exact=True).set_input_files(adae)

    expect(bench.lead).to_contain_text(f"Of 3 terms compared between {ARMS[0]} and Placebo, 2 have")
    expect(bench.rows().locator("th")).to_have_text([f"{term}Skin" for term in TERMS])
    expect(bench.rows().first).to_contain_text("16 (80.0%)")
    bench.await_plots()
    forest, volcano = page.locator(".chart").all()
    for label, term in zip(forest.locator(".ytick").all_text_contents(), TERMS, strict=True):
        assert term.startswith(label.removesuffix("…"))
    volcano.locator(".point").first.hover(force=True)
    expect(volcano.locator(".hovertext")).to_contain_text(MARKUP)
    assert page.locator("main img, main i, main b").count() == 0

    bench.answer.get_by_role("button", name="Risk difference").click()
    expect(bench.rows().first).to_contain_text(TERMS[2])
    page.get_by_label("Search").fill("1+1")
    expect(bench.rows()).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        names = {row["term"] for row in csv.DictReader(file) if row["level"] == "term"}
    assert names == {MARKUP, "'=1+1", TERMS[2]}


def test_a_dropped_file_is_counted_into_the_table_after_choices_are_offered(bench):
    page, bench.expects_refusal = bench.page, True
    text = "ARM,RESPONSE\n" + "Drug,Y\n" * 4 + "Drug,N\n" + "Control,Y\n" * 2 + "Control,N\n" * 3
    page.get_by_text("Count from a file").click()
    page.get_by_label("Row variable").fill("TREATMENT")
    page.get_by_label("Column variable").fill("RESPONSE")
    page.get_by_label("Column order").fill("Y\nN")
    dropped = page.evaluate_handle(
        "text => { const drag = new DataTransfer(); drag.items.add(new File([text], 'trial.csv')); return drag; }", text
    )
    page.locator(".upload").dispatch_event("drop", {"dataTransfer": dropped})
    page.get_by_role("combobox", name="Row variable").select_option("ARM")
    for name in ["Count", "Drug", "Control", "Count"]:
        page.get_by_role("button", name=name, exact=True).click()
    expect(bench.cell("table", 0, -1)).to_have_value("Drug")
    assert bench.run()["table"] == [[4, 1], [2, 3]]
