"""`isocortex spaun`"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from isocortex.cli.options import Threads
from isocortex.errors import OptionError

FIELDS = "answer", "answers", "neurons", "simulated_s", "build_s", "run_s"


def spaun(
    task: Annotated[str, typer.Argument(metavar="TASK", help="The symbols to show, in quotes.")],
    size: Annotated[str, typer.Option(metavar="small|full", help="0.4 or 2.6 million neurons.")] = "small",
    seed: Annotated[int, typer.Option(help="Picks the neurons, the concepts and the MNIST digits.")] = 0,
    instruction: Annotated[
        list[str] | None, typer.Option(help="A rule such as 'on 4 write 2' or 'step 1 is recall'. May be repeated.")
    ] = None,
    force_field: Annotated[float, typer.Option(help="Push the hand sideways, with a strength from -1 to 1.")] = 0.0,
    lesion: Annotated[
        list[str] | None,
        typer.Option(metavar="AREA[=SHARE]", help="Silence an area, or a share of it. May be repeated."),
    ] = None,
    replay: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page that replays the run.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer, the size and the times as JSON.")] = False,
    threads: Threads = None,
    device: Annotated[str, typer.Option(metavar="cpu|cuda", help="Where to simulate.")] = "cpu",
) -> None:
    """Show Spaun a task, and print what its arm writes.

    \b
    A0[#2]?         copy a handwritten digit in its style
    A1[#7]?         recognise it
    A2?1?0?         pull a bandit's arm; 1 rewards the pull and 0 does not
    A3[4275]?       recall a list; with R before the ?, backwards
    A4[5][3]?       count on from 5 by 3
    A5[938]P[2]?    the digit at position 2; K[8] gives the position of the 8
    A6[0014][14][0024][24][0094][94][0074]?    find the pattern
    A7[1][11][111][2][22][222][3][33]?         complete the matrix
    A8?1            a fixed response: 1 gives 3, and 2 gives 4
    A9?4            respond by --instruction 'on 4 write 2'
    MP1[427]?       follow --instruction 'step 1 is recall'; V moves to the next step
    AC[{a.jpg}][{b.jpg}]?    1 if the photographs show the same class of thing

    #7 is a handwritten 7 from MNIST's test set, and {FILE} is your own PNG or JPEG. A dash in the answer means that
    Spaun does not know.
    """
    from isocortex.models.spaun.grammar import parse
    from isocortex.models.spaun.tasks import read_instructions
    from isocortex.report.destination import checked_destination

    # A slip in the task is reported before the libraries have loaded.
    parse(task, read_instructions(instruction or []))
    page = replay and checked_destination(replay)

    from isocortex.models.spaun import Spaun

    with Spaun(size, seed, lesions=dict(map(_lesion, lesion or [])), threads=threads, device=device) as subject:
        result = subject.ask(task, instruction or [], force_field=force_field)
    print(json.dumps({name: getattr(result, name) for name in FIELDS}) if as_json else result.answer)
    if not as_json:
        if not all(result.answers):
            print("Spaun left a question unanswered.", file=sys.stderr)
        pace = f"{result.simulated_s:.1f} s simulated in {result.run_s:.1f} s"
        print(f"{result.neurons:,} neurons, ready in {result.build_s:.1f} s; {pace}.", file=sys.stderr)
    if page:
        from isocortex.models.spaun.replay import write_replay

        write_replay(page, result)


def _lesion(text: str) -> tuple[str, float]:
    area, has_share, share = text.partition("=")
    try:
        return area.strip(), float(share) if has_share else 1.0
    except ValueError:
        raise OptionError(f"A lesion is an area with an optional share, such as DLPFC=0.3, not {text!r}.") from None
