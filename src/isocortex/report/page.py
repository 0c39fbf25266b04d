"""The report: one HTML file that needs no network and runs no code."""

import base64
import html
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from isocortex.files.atomic import replacing
from isocortex.report.journal import Journal, Outcome, Probe, Summary

if TYPE_CHECKING:
    from isocortex.report.pictures import Picture

LONGEST_TEXT = 500
HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1b2433; background: #fff; max-width: 60rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: .2rem } h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dbe5 }
h3 { margin: 1.4rem 0 .4rem; font-size: 1rem }
dl { display: flex; flex-wrap: wrap; gap: .6rem 2rem } dd { margin: 0; font-size: 1.15rem }
dt, .note { color: #58657a; font-size: .87rem }
.error { background: #fdeeee; border-left: 4px solid #b3261e; padding: .6rem 1rem; white-space: pre-wrap }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .12rem 1rem .12rem 0 }
.bars th { font-weight: normal; width: 25% } .bars td:nth-child(2) { width: 15%; text-align: right }
.bars div { height: .8rem; background: #3b6fb6 }
figure { margin: 1.4rem 0; break-inside: avoid } img { width: 100% }
</style>"""


def write_page(path: Path, outcome: Outcome, journal: Journal) -> None:
    with replacing(path) as file:
        for part in _page(outcome, journal):
            file.write(f"{part}\n".encode(errors="replace"))


def _page(outcome: Outcome, journal: Journal) -> Iterator[str]:
    name, totals = _text(Path(outcome.script).name), journal.totals
    yield f"{HEAD}\n<title>{name} - Isocortex</title><h1>{name}</h1>"
    yield f"<code>{_text(shlex.join([outcome.script, *outcome.arguments]))}</code>"
    if outcome.status:
        reason = f"\n{_text(outcome.error)}" if outcome.error else ""
        yield f'<p class="error">The script ended with status {outcome.status}.{reason}</p>'
    simulated = _seconds(totals["simulated_seconds"])
    yield _facts({"simulators": f"{journal.count:,}", "simulated": simulated, "elapsed": _seconds(outcome.seconds)})
    spent = {"building": totals["build_seconds"], "running": totals["run_seconds"]}
    spent["imports and other code"] = max(0.0, outcome.seconds - sum(spent.values()))
    yield "<h3>Where the time went</h3>"
    yield _bars((what, _seconds(seconds), seconds) for what, seconds in spent.items())
    if not journal.count:
        yield "<p>The script made no simulator.</p>"
    pictured, listed = journal.pictured(), journal.summaries()
    if len(pictured) < journal.count:
        yield f"<p>{len(pictured)} of {journal.count:,} simulators are shown in full: the first ones and the last.</p>"
    for summary in pictured:
        yield from _section(summary)
    if len(pictured) < len(listed):
        yield from _table(listed, journal.count)
    yield "</html>"


def _section(summary: Summary) -> Iterator[str]:
    yield f"<h2>Simulator {summary.number}{f': {_text(summary.label)}' if summary.label else ''}</h2>"
    yield _facts({name: f"{count:,}" for name, count in summary.size.items()} | {"probes": f"{summary.probe_count:,}"})
    settings = {"dt": _seconds(summary.dt), "dtype": summary.dtype, "thread limit": str(summary.threads)}
    yield _facts(_times(summary) | settings)
    if summary.simulated_seconds and summary.time_shares:
        shares = sorted(summary.time_shares.items(), key=lambda item: -item[1])
        yield "<h3>The work of one step</h3>"
        yield _bars((kind, f"{share:.1%}", share) for kind, share in shares)
    yield from map(_figure, summary.probes)
    if not summary.probe_count:
        yield "<p>The model has no probes, so there is nothing to plot.</p>"
    elif len(summary.probes) < summary.probe_count:
        yield f"<p>The first {len(summary.probes)} of {summary.probe_count:,} probes are shown.</p>"


def _table(summaries: list[Summary], count: int) -> Iterator[str]:
    yield f"<h2>{'All' if len(summaries) == count else f'{len(summaries):,} of {count:,}'} simulators</h2>"
    yield f"<table><tr><th>{'<th>'.join(['number', 'model', 'neurons', *_times(summaries[0])])}"
    for one in summaries:
        cells = [str(one.number), one.label or "", f"{one.size.get('neurons', 0):,}", *_times(one).values()]
        yield f"<tr><td>{'<td>'.join(map(_text, cells))}"
    yield "</table>"


def _figure(probe: Probe) -> str:
    title, body, notes = _text(probe.label or probe.target), "", [probe.target] if probe.label else []
    if probe.problem:
        notes.append(f"could not be read: {probe.problem}")
    elif not probe.picture:
        notes.append("no samples")
    else:
        size = " \N{MULTIPLICATION SIGN} ".join(f"{length:,}" for length in probe.shape[1:] or (1,))
        notes += [f"{probe.shape[0]:,} samples of size {size}, every {_seconds(probe.sample_every)}"]
        notes += _reductions(probe.picture)
        try:
            from isocortex.report.plots import png_of

            data = base64.b64encode(png_of(probe.picture)).decode()
            body = f'<img alt="Plot of {title}" src="data:image/png;base64,{data}">'
        except Exception as error:  # One bad plot must not cost a long run its whole report.
            notes.append(f"could not be drawn: {error}")
    caption = f'<b>{title}</b><br><span class="note">{" &middot; ".join(map(_text, notes))}</span>'
    return f"<figure><figcaption>{caption}</figcaption>{body}</figure>"


def _reductions(picture: "Picture") -> Iterator[str]:
    import numpy as np

    traces = picture.bounds or picture.lines
    if traces and picture.stride > 1:
        yield f"lines span the extremes of every {picture.stride:,} samples"
    if picture.grid and picture.grid.block != (1, 1):
        shown = "the most extreme value" if traces else "the density of spikes"
        yield "each cell shows {} in a block of {:,} \N{MULTIPLICATION SIGN} {:,}".format(shown, *picture.grid.block)
    if traces and not np.isfinite([traces.low, traces.high]).all():
        yield "gaps are NaN or infinite"


def _times(summary: Summary) -> dict[str, str]:
    times = {"simulated": summary.simulated_seconds, "building": summary.build_seconds, "running": summary.run_seconds}
    return {name: _seconds(seconds) for name, seconds in times.items()}


def _facts(facts: Mapping[str, str]) -> str:
    return f"<dl>{''.join(f'<div><dt>{_text(name)}<dd>{_text(value)}</div>' for name, value in facts.items())}</dl>"


def _bars(rows: Iterable[tuple[str, str, float]]) -> str:
    names, texts, amounts = zip(*rows, strict=True)
    cells = (
        f'<tr><th>{_text(name)}<td>{text}<td><div style="width: {amount / (sum(amounts) or 1):.1%}"></div>'
        for name, text, amount in zip(names, texts, amounts, strict=True)
    )
    return f'<table class="bars">{"".join(cells)}</table>'


def _seconds(seconds: float) -> str:
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:,.0f} s"


def _text(text: str) -> str:
    return html.escape(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\N{HORIZONTAL ELLIPSIS}")
