"""Case and validation reports, as files and in a real browser."""

import base64
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib.image import imread

import bayes_fvc as fvc
from bayes_fvc.report.html import number, span, write_page
from bayes_fvc.report.validation import save_validation_report
from tests.casework.corpora import counts, f0, said

# Markup, template syntax, broken mathematics and a script that the plots' font lacks.
AWKWARD = "<i>{{x}}$\\q$話&"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    @classmethod
    def of(cls, folder):
        return cls((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]
        self.pieces.append(" " if tag in ("td", "th") else "")

    def handle_data(self, data):
        self.pieces.append(data)

    def plot_texts(self):
        images = (base64.b64decode(address.partition(",")[2]) for address in self.addresses)
        return [" ".join(ElementTree.fromstring(image).itertext()) for image in images]

    def has_in_order(self, *phrases):
        return re.search(".*".join(map(re.escape, phrases)), self.text)


def awkward_counts():
    frame = counts(speakers=12).rename(columns={"um": "<i>um$"})
    return frame.replace({"speaker": {"sim01": AWKWARD, "sim02": "bell\x07"}})


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    system = fvc.fit(awkward_counts(), "poisson-gamma", features="<i>um$,uh")
    sides = said([4, 5], [3, 4]), said([3, 5], [5, 4])
    known, questioned = (each.rename(columns={"um": "<i>um$"}) for each in sides)
    known.assign(recording=f"id{AWKWARD}").to_csv(folder / "a&b{{x}}.csv", index=False)
    # A user's own Matplotlib settings must not reach a report.
    with matplotlib.rc_context({"text.usetex": True}):
        result = fvc.compare(
            system, folder / "a&b{{x}}.csv", questioned, population=f"Men{AWKWARD}", output=folder
        )
    return result, folder


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Nine cells, of which the three matched ones cannot be validated."""
    folder = tmp_path_factory.mktemp("grid")
    table = counts(speakers=12, recordings=1, conditions=("call", "fax", AWKWARD))
    table = table.drop(columns="occasion")
    return fvc.validate(table, "poisson-gamma", all_conditions=True, output=folder), folder


def test_a_case_report_begins_with_what_the_analyst_must_judge(case):
    result, folder = case
    page = Page.of(folder)
    assert page.has_in_order(
        *result.summary["propositions"].values(),
        "Reference population",
        "The case against the reference",
        "verbatim protocol, is the analyst's judgement",
        result.statement,
        "decibans",
        "bound was reached",
        "Reference corpus",
        "Calibration",
        "Monte Carlo error",
        "Influence of the priors",
        "Typicality",
        f"Cllr {result.summary['validation']['cllr']:.2f}",
        *("Tippett plot", "DET plot", "ECE plot", "PAV plot", "Results by speaker", "Diagnostics"),
        "Seed of the comparison",
        result.summary["inputs"][0]["sha256"],
        f"numpy {np.__version__}",
    )
    assert "posterior" not in page.text.lower()
    assert "this case" in page.plot_texts()[0]


def test_users_text_stays_text(case, grid):
    pages = [Page.of(folder) for _, folder in (case, grid)]
    for page in pages:
        assert not page.tags & {"i", "script", "link"}
        assert all(address.startswith("data:image/svg+xml") for address in page.addresses)
        assert any(AWKWARD in text for text in page.plot_texts())
    for text in (f"Men{AWKWARD}", f"id{AWKWARD}", "a&b{{x}}.csv", "<i>um$"):
        assert text in pages[0].text


def test_a_case_without_evidence_shows_no_other_lr(tmp_path):
    reference = counts(speakers=12)
    reference.loc[reference["occasion"] == 2, ["um", "uh"]] = [3, 6]
    sides = said([3, 3], [6, 5]), said([3, 3], [6, 7])
    fvc.compare(fvc.fit(reference, "poisson-gamma"), *sides, output=tmp_path)
    page = Page.of(tmp_path)
    assert page.has_in_order("Not described", "tells nothing", "(LR) is 1.", "Cllr is not below 1")
    assert "After calibration" not in page.text


def test_all_conditions_are_laid_out_as_matched_and_mismatched(grid):
    validation, folder = grid
    page = Page.of(folder)
    assert page.has_in_order("Matched conditions", *["Not validated"] * 3, "Mismatched conditions")
    for row in validation.filled:
        figures = row.summary
        cell = f"{figures['known_condition']} to {figures['questioned_condition']}"
        assert f"{cell} {figures['cllr']:.2f} {span(figures['intervals']['cllr'])}" in page.text
    assert imread(folder / "tippett.png").std() > 0.05


@pytest.mark.parametrize(
    ("tables", "model", "options", "phrase"),
    [
        (counts(), "poisson-gamma", {"protocol": "split", "repeats": 2}, "over 2 random splits"),
        ([counts(), f0()], "poisson-gamma+mvkd", {}, "What each part is worth"),
        (f0(), ["mvkd", "two-level-normal"], {}, "Of 2 validated systems"),
    ],
)
def test_a_validation_report_leads_with_the_answer(tables, model, options, phrase, tmp_path):
    validation = fvc.validate(tables, model, output=tmp_path, **options)
    page, best = Page.of(tmp_path), validation.summary["cllr"].min()
    assert page.has_in_order(f"{best:.2f} (95%", "Results", "Tippett", "by speaker", "reproduces")
    assert phrase in page.text
    fvc.load_validation(tmp_path).save(tmp_path / "again")
    assert Page.of(tmp_path / "again").text == page.text


def test_a_million_trials_make_a_small_report(grid, tmp_path):
    row, ids = grid[0].filled[0], np.arange(1000).astype(str)
    known, questioned = np.divmod(np.arange(1000**2), 1000)
    log10_lr = np.random.default_rng(0).normal(1.6 * (known == questioned) - 0.8, 0.8)
    columns = {"known_index": known, "questioned_index": questioned, "log10_lr": log10_lr}
    trials = xr.Dataset(
        {name: ("trial", values) for name, values in columns.items()},
        {f"{side}_speaker": (side, ids) for side in ("known", "questioned")},
    )
    save_validation_report([row.summary | {"label": "large"}], [trials], {}, tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 500_000


def test_reports_need_no_pyplot(tmp_path):
    code = (
        "import sys, bayes_fvc as fvc;"
        "fvc.validate(fvc.example('librispeech-30s'), 'mvkd', features='mean', output='.');"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


def test_a_failed_report_leaves_the_earlier_one(tmp_path):
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(Exception, match="undefined"):
        write_page("case.html", tmp_path / "report.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_numbers_have_no_negative_zero_and_no_nan():
    shown = [number(value) for value in (-0.001, -1.5, None, np.nan, -np.inf)]
    assert shown == ["0.00", "\u22121.50", "\u2013", "\u2013", "\u2212\u221e"]


def chromium(folder, *arguments):
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --allow-file-access-from-files"
    )
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags.split(), *as_root, f"--user-data-dir={folder}", *arguments]
    return subprocess.run(command, capture_output=True, check=True, text=True, timeout=120).stdout


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
def test_reports_open_and_print_in_a_browser(case, grid, tmp_path):
    # Reports allow no script, so another page frames them, as wide as the text of
    # an A4 page, turns their print styles on, and inspects them.
    reports = [(folder / "report.html").as_uri() for _, folder in (case, grid)]
    frames = "".join(f'<iframe width="673" src="{report}"></iframe>' for report in reports)
    (tmp_path / "frames.html").write_text(f"""<!DOCTYPE html>{frames}<script>
        onload = () => document.body.textContent = [...document.querySelectorAll("iframe")]
          .map(frame => frame.contentDocument).map(page => {{
            for (const rule of page.styleSheets[0].cssRules)
              if (rule.media) rule.media.mediaText = rule.media[0] == "print" ? "all" : "print";
            return page;
          }}).map(page => [
            "drawn", [...page.images].filter(image => image.naturalWidth > 0).length,
            "overflowing", [...page.querySelectorAll("html, .wide")]
              .filter(box => box.scrollWidth > box.clientWidth).length,
            "italic", page.querySelectorAll("i").length].join(" ")).join("; ");
        </script>""")
    seen = chromium(tmp_path / "profile", "--dump-dom", (tmp_path / "frames.html").as_uri())
    images = [len(Page.of(folder).addresses) for _, folder in (case, grid)]
    assert Page(seen).text == "; ".join(f"drawn {n} overflowing 0 italic 0" for n in images)
    chromium(tmp_path / "profile", f"--print-to-pdf={tmp_path / 'case.pdf'}", reports[0])
    assert 3 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "case.pdf").read_bytes())) <= 6
