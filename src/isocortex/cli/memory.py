"""`isocortex memory`"""

import csv
import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isocortex.cli.options import Threads
from isocortex.errors import OptionError
from isocortex.settings import thread_count

if TYPE_CHECKING:
    from isocortex.models.binam import Pairs, SpikingMemory

GENERATING = "size", "ones", "pairs", "generator"
CHOOSING = "code", "analogue", "feedback"
DESIGNING = "neuron", "answer", "window", "timestep"
# Each option, and those that mean nothing beside it.
CLASHES = {
    "load": (*GENERATING, *CHOOSING, *DESIGNING, "keys", "values", "all", "save"),
    "keys": GENERATING,
    "all": (*CHOOSING, "save", "cues"),
    "cues": ("recalls", "robustness"),
}
HEADINGS = "Information, bits", "Of non-spiking", "False ones", "Lost ones", "Retrieval, ms", "Events", "Run, s"


def memory(
    context: typer.Context,
    backend: Annotated[str, typer.Option(help="A PyNN backend, such as nest or brian2, or its module.")] = "isocortex",
    python: Annotated[str | None, typer.Option(metavar="PATH", help="The Python that has the backend.")] = None,
    setup: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="An option for the backend's setup(). Repeatable.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="N|MxN", help="Bits in a key and in a value.")] = "112x128",
    ones: Annotated[str, typer.Option(metavar="N|MxN", help="Ones in a key and in a value.")] = "4",
    pairs: Annotated[int | None, typer.Option(help="Pairs to store. Default: for the most information.")] = None,
    generator: Annotated[str, typer.Option(metavar="random|balanced|skewed", help="The kind of pattern.")] = "random",
    keys: Annotated[Path | None, typer.Option(help="Your own keys: a table of 0 and 1, with a row for each.")] = None,
    values: Annotated[Path | None, typer.Option(help="The values for your keys. Default: the keys.")] = None,
    code: Annotated[str, typer.Option(help="single, burst, population or population-burst.")] = "single",
    analogue: Annotated[bool, typer.Option("--analogue", help="Weights grow with each pair that uses them.")] = False,
    feedback: Annotated[bool, typer.Option("--feedback", help="Add recurrent excitation and inhibition.")] = False,
    all: Annotated[bool, typer.Option("--all", help="Run all 16 variants.")] = False,
    neuron: Annotated[str, typer.Option(help="designed or published; or lif or adex, to search for one.")] = "designed",
    answer: Annotated[int, typer.Option(help="The least spikes that an output gives for a one.")] = 1,
    window: Annotated[float | None, typer.Option(help="The ms for one recall. Default: 100, or as needed.")] = None,
    timestep: Annotated[float, typer.Option(help="In ms.")] = 0.1,
    jitter: Annotated[float | None, typer.Option(help="The deviation of input spikes, in ms. Default: 2.")] = None,
    mismatch: Annotated[float, typer.Option(help="The relative deviation of weights and neuron parameters.")] = 0.0,
    lost: Annotated[float, typer.Option(help="The chance that an input spike is left out.")] = 0.0,
    stray: Annotated[float, typer.Option(help="The chance of each spike that a zero could send.")] = 0.0,
    recalls: Annotated[int | None, typer.Option(help="Stored keys to recall. Default: up to 1,000.")] = None,
    robustness: Annotated[bool, typer.Option("--robustness", help="Also sweep jitter and mismatch.")] = False,
    cues: Annotated[Path | None, typer.Option(help="Print what this table's rows recall, as CSV.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the memory and its neuron, as .npz.")] = None,
    load: Annotated[Path | None, typer.Option(help="Use a saved memory.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks other patterns and other noise.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list, with an entry for each variant.")] = False,
    threads: Threads = None,
) -> None:
    """Benchmark a spiking associative memory on any PyNN backend.

    Stores pairs of sparse patterns, recalls them with spiking neurons, and scores that against the non-spiking
    Willshaw memory. Errors and synaptic events are means for one recall.
    """
    _refuse_clashes(context)
    options = dict(map(_setting, setup or [])) | ({} if threads is None else {"threads": thread_count(threads)})
    shape = *_both("size", size), *_both("ones", ones)

    from isocortex.models import binam
    from isocortex.progress import Bar
    from isocortex.report.destination import checked_destination

    for source in (keys, values, cues) if save else ():
        checked_destination(save or Path(), source, (".npz",))
    where, variants = binam.Backend(backend, python, options), [binam.Variant(code, analogue, feedback)]
    if load:
        memories = [binam.SpikingMemory.open(load)]
    else:
        stored = binam.Pairs.read(keys, values) if keys else binam.Pairs.generate(*shape, pairs, generator, seed)
        task = {"answer": answer, "timestep": timestep, "window": window} | (
            {} if jitter is None else {"jitter": jitter}
        )
        memories = [binam.SpikingMemory(stored, each, neuron, **task) for each in (binam.VARIANTS if all else variants)]
    first = memories[0]
    noise = binam.Noise(first.task.jitter if jitter is None else jitter, mismatch, lost, stray)
    if save:
        first.save(save)
    if cues:
        _print_patterns(first.pairs, first.recall(first.pairs.read_cues(cues), noise, where, seed).bits, as_json)
        return
    results: list[dict[str, Any]] = []
    with Bar("Variants", len(memories)) as bar:
        for each in memories:
            results.append(binam.benchmark(each, recalls, noise, where, seed)._asdict())
            results[-1] |= {"backend": backend, "neuron": dataclasses.asdict(each.neuron)}
            if robustness:
                results[-1]["robustness"] = binam.robustness(each, recalls, noise, where, seed)
            bar.reach(len(results))
    print(json.dumps(results) if as_json else "\n".join(_report(first, results)))


def _refuse_clashes(context: typer.Context) -> None:
    given = {
        name for name in context.params if getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"
    }
    for name, others in CLASHES.items():
        if name in given and (clash := [other for other in others if other in given]):
            raise OptionError(f"--{clash[0]} cannot be used with --{name}.")
    if "values" in given and "keys" not in given:
        raise OptionError("--values needs --keys.")


def _both(name: str, text: str) -> tuple[int, int]:
    if not (
        found := re.fullmatch(r"(\d{1,9})(?:[x\N{MULTIPLICATION SIGN}](\d{1,9}))?", re.sub("[ ,_]", "", text.lower()))
    ):
        raise OptionError(f"--{name} must be one whole number, or two as in 112x128, not {text!r}.")
    return int(found[1]), int(found[2] or found[1])


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise OptionError(f"--setup takes NAME=VALUE, not {text!r}.")
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value


def _print_patterns(pairs: "Pairs", bits: Any, as_json: bool) -> None:
    from isocortex.files.cells import as_text

    if as_json:
        print(json.dumps(bits.astype(int).tolist()))
        return
    header = [list(map(as_text, pairs.value_names))] if pairs.value_names else []
    csv.writer(sys.stdout, lineterminator="\n").writerows(header + bits.astype(int).tolist())


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _report(memory: "SpikingMemory", results: list[dict[str, Any]]) -> list[str]:
    first, pairs = results[0], memory.pairs
    styles = {
        **{"information": ",.0f", "relative_information": ".2%", "false_positives": ",.2f", "false_negatives": ".3f"},
        **{"retrieval_ms": ".1f", "synaptic_events": ",.0f", "run_seconds": ".2f"},
    }
    ideal = f"{first['reference_information']:,.0f}", "", f"{first['reference_false_positives']:,.2f}", "0.000"
    rows = [[each["variant"], *(_figure(each[name], style) for name, style in styles.items())] for each in results]
    lines = [
        f"{pairs.count:,} pairs of {pairs.inputs:,} and {pairs.outputs:,} bits; "
        f"{first['recalls']:,} recalled on {first['backend']}.",
        "",
        *_table([["", *HEADINGS], ["non-spiking", *ideal, "", "", ""], *rows]),
    ]
    for kind, levels in first.get("robustness", {}).items():
        heading = [
            f"Of non-spiking, at a {kind} of",
            *(f"{at:g} ms" if kind == "jitter" else f"{at:.0%}" for at in levels),
        ]
        rows = [
            [each["variant"], *(_figure(at, ".1%") for at in each["robustness"][kind].values())] for each in results
        ]
        lines += ["", *_table([heading, *rows])]
    if len(results) == 1:
        parameters = ", ".join(f"{name} {value:.4g}" for name, value in memory.neuron.parameters.items())
        lines += ["", f"{first['neurons']:,} neurons and {first['synapses']:,} synapses."]
        lines.append(f"Neuron: {memory.neuron.cell}, weight {memory.neuron.weight:.4g} uS, {parameters}")
    return [line.rstrip() for line in lines]
