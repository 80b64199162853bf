"""A file dropped on any page is imported, or produces an error. Each test runs in Chromium."""

import json

import lymphofit as lf


def test_each_file_kind_opens_its_page(user, counts, counts_file, events_directory, tmp_path):
    user.open_page("Fit")
    (numbered := tmp_path / "Data.003").write_bytes(next(events_directory.iterdir()).read_bytes())
    user.drop_files(numbered)
    user.wait_for_text("Took the events of Data.003")
    assert user.get_page_name() == "Gates"

    user.open_page("Peaks")
    counts.to_excel(workbook := tmp_path / "book.xlsx", index=False)
    user.drop_files(workbook)
    assert (user.get_page_name(), user.get_text("main h1")) == ("Counts", "book.xlsx")

    (design := tmp_path / "design.csv").write_text("condition;dose\nControl;0\nLonger life;1,5\n")
    user.drop_files(design)
    assert user.get_page_name() == "Groups"
    assert user.get_field("dose, row 3").input_value() == "1.5"
    user.wait_for_text("Without a row, these are left out: Later destiny")


def test_invalid_files_show_an_error_until_the_next_action(user, counts_file, tmp_path):
    user.drop_files(counts_file)
    invalid_files = {
        "negative.csv": (b"time,generation,count\n24,0,-5\n", "negative.csv, row 2"),
        "broken.xlsx": (b"PK\x03\x04 not a workbook", "broken.xlsx: "),
        "empty.csv": (b"", "empty.csv: The file is empty."),
        "other.json": (json.dumps({"a": 1}).encode(), "other.json: "),
        "typo.toml": (b"[lock]\ndie_medain = 50", "Did you mean 'die_median'?"),
        "tube.fcs": (b"FCS3.0", "tube.fcs: "),
        "paper.pdf": (b"%PDF-1.7", "paper.pdf: lymphofit has no use for this kind of file"),
        "cut.lymphofit": (b"PK", "cut.lymphofit: This saved work is damaged"),
    }
    for name, (content, message) in invalid_files.items():
        (tmp_path / name).write_bytes(content)
        user.drop_files(tmp_path / name)
        assert message in user.get_text("#status [role=alert]")
        assert "linked-inputs" not in user.get_text("#status")
    user.set_checked("Longer life", False)
    assert not user.page.locator("#status [role=alert]").count()
    assert user.get_text("main h1") == "my counts.csv"


def test_sheet_dropped_during_an_upload_is_queued(user, events_directory, tmp_path):
    blocked_routes = []
    user.page.route("**/upload/**", lambda route: blocked_routes.append(route), times=1)
    user.drop_files(events_directory, wait=False)
    while not blocked_routes:
        user.page.wait_for_timeout(50)
    user.drop_files(tmp_path / "samples.csv", wait=False)
    blocked_routes[0].continue_()
    user.wait_for_text("Took samples.csv as the sample sheet")
    user.wait_for_text("14 event files")


def test_unmatched_files_and_rows_are_listed(user, events_directory, tmp_path):
    first, *_, last = sorted(events_directory.iterdir())
    outside = last.rename(tmp_path / "elsewhere.fcs")
    (sheet := tmp_path / "sheet.csv").write_text(f"file,time\n{first.name},0\n{outside},24\n")
    user.open_page("Generations")
    user.drop_files(events_directory, sheet)
    user.wait_for_text("The sample sheet has no row for run 1/")
    user.wait_for_text("Not in the sample sheet, and so not counted: run 1/")
    user.click_button("Count the generations")
    user.wait_for_text("which is not among your files")
    user.click_button("Remove their rows")
    user.click_button("Add their rows")
    assert user.content.locator(".grid tbody tr").count() == 13
    assert user.is_text_absent("Not in the sample sheet")


def test_markup_in_names_is_escaped(user, tmp_path):
    names = {"Control": "<b>x</b>", "Later destiny": '"></script><img src=x onerror=alert(1)>'}
    counts = lf.example_counts().query("condition != 'Longer life'").replace({"condition": names})
    counts.to_csv(tmp_path / "a&amp;b.csv", index=False)

    def assert_no_markup():
        assert not user.page.locator("b:text-is('x'), img").count()

    user.drop_files(tmp_path / "a&amp;b.csv")
    user.set_checked("Use 40 h, replicate 2", False)
    user.wait_for_text("<b>x</b>, 40 h, replicate 2")
    user.wait_for_text("a&amp;b.csv")
    user.open_page("Groups")
    assert user.get_field("condition, row 3").input_value() == names["Later destiny"]
    assert_no_markup()
    user.open_page("Fit")
    user.select_option("Model", "cyton2")
    user.select_option("Control condition", "<b>x</b>")
    user.select_option("Rule for n0 here", "lock")
    user.wait_for_text("in <b>x</b>")
    user.click_button("Fit")
    user.content.locator("#report-fit svg.marks text", has_text="<img").first.wait_for()
    assert_no_markup()


def test_narrow_window_leaves_controls_unobstructed(user, counts_file, events_directory):
    user.page.set_viewport_size({"width": 720, "height": 768})
    user.drop_files(counts_file, events_directory)
    for page in ("Gates", "Generations", "Peaks", "Counts", "Fit", "Compare", "Groups", "Doses"):
        user.open_page(page)
        bar, controls = (
            user.page.locator(selector).bounding_box() for selector in ("#bar", "aside")
        )
        assert bar["y"] + bar["height"] <= controls["y"] + 0.5
        assert user.page.locator(f"#page-{page}").evaluate("page => page.scrollWidth") <= 720
        user.content.locator("aside select").first.click(trial=True)
