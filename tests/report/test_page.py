"""The page and the journal behind it, with no front end."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest

from isocortex.errors import FileError, OptionError
from isocortex.report import journal as limits
from isocortex.report import plots
from isocortex.report.destination import checked_destination
from isocortex.report.journal import Journal, Outcome, Probe, Summary
from isocortex.report.page import write_page
from isocortex.report.pictures import VALUES, picture_of

OUTCOME = Outcome("script.py", [], 0, None, 1.0)
PICTURE = picture_of(np.arange(5.0)[:, None], VALUES, 0.1, 0.1)


class Page(HTMLParser):
    def __init__(self, path, journal, outcome=OUTCOME):
        super().__init__()
        self.tags, self.text = [], ""
        write_page(path / "out.html", outcome, journal)
        self.feed((path / "out.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def journal_of(simulators=1, probes=1, label="name"):
    journal, probe = Journal(), Probe(label, label, VALUES, (5, 1), 0.1, picture=PICTURE)
    for _ in range(simulators):
        facts = {"neurons": 5}, 0.1, "float32", 1, 0.5, 0.25, 0.125, {label: 1.0}
        journal.add(Summary(journal.begin(), label, *facts, probes, [probe] * probes))
    return journal


def test_labels_stay_text_and_the_page_stands_alone(tmp_path):
    label = '"><script>$\\frac{$ &amp; 脳'
    page = Page(tmp_path, journal_of(label=f"{label}\udc80"), Outcome(label, [label], 1, label, 1.0))
    assert f"Simulator 1: {label}" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link", "a", "iframe"}
    (image,) = (attributes for _, attributes in page.tags if "src" in attributes)
    assert image["src"].startswith("data:image/png") and label in image["alt"]


@pytest.mark.parametrize("probes", [1, limits.MOST_PROBES])
def test_thousands_of_simulators_are_counted_but_not_all_kept(probes):
    journal = journal_of(2000, probes)
    kept = journal.summaries()
    pictured = [one.number for one in kept if one.probes[0].picture]
    assert len(kept) == limits.MOST_SIMULATORS and (pictured[0], pictured[-1]) == (1, 2000)
    assert len(pictured) - 1 == min(limits.MOST_PICTURED, limits.MOST_PICTURES // probes)
    summary = json.loads(json.dumps(journal.as_json(OUTCOME)))
    assert (summary["simulator_count"], summary["build_seconds"]) == (2000, 500)


def test_the_page_says_what_it_leaves_out(tmp_path):
    text = Page(tmp_path, journal_of(2000, probes=0)).text
    assert "21 of 2,000 simulators are shown in full" in text and "1,000 of 2,000 simulators" in text


def test_a_plot_that_fails_leaves_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "figure_of", lambda picture: 1 / 0)
    assert "could not be drawn" in Page(tmp_path, journal_of()).text


def test_an_interrupted_page_leaves_the_old_one(tmp_path, monkeypatch):
    def interrupt(picture):
        raise KeyboardInterrupt

    monkeypatch.setattr(plots, "figure_of", interrupt)
    (tmp_path / "out.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        Page(tmp_path, journal_of())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_destinations_are_checked_and_left_untouched(tmp_path):
    script = tmp_path / "script.py"
    script.touch()
    assert checked_destination(tmp_path / "out.html", script) and list(tmp_path.iterdir()) == [script]
    (tmp_path / "link.html").symlink_to(script)
    with pytest.raises(OptionError, match="overwrite the input"):
        checked_destination(tmp_path / "link.html", script)
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(FileError, match="not a writable file"):
        checked_destination(tmp_path / "folder.html", script)
