"""The `gqsim` command."""

from __future__ import annotations

import json
import math
import os
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import gqsim
from gqsim.errors import ModelError, quote, suggest
from gqsim.estimate import PlusMinus
from gqsim.model import EXAMPLES, CellKey, Given, Network, example_text, write_example
from gqsim.simulation import ENGINES
from gqsim.solver import METHODS
from gqsim.tables import ALL_CLASSES, Columns, Table

STATUS_OF_OUTCOME = {"agrees": 0, "disagrees": 1, "inconclusive": 3}
DEADLOCK = 4
BAD_INPUT, UNEXPECTED, INTERRUPTED = 2, 70, 130
"""Click's status for bad usage, EX_SOFTWARE of sysexits.h, and the shell's for Ctrl-C."""


class Commands(click.Group):
    """Gives each way of failing its status. Python's own would be 1, which here says that theory is wrong."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            discard_output()
            ctx.exit(0)
        except OSError as error:
            click.echo(f"Error: {error.filename or 'output'}: {error.strerror}.", err=True)
            ctx.exit(BAD_INPUT)
        except (ModelError, ArithmeticError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'out of memory.'}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except Exception:
            click.echo(f"{traceback.format_exc()}Error: this is a fault in gqsim. Please report it.", err=True)
            ctx.exit(UNEXPECTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(gqsim.__version__, message="gqsim %(version)s")
def main() -> None:
    """Solve and simulate G-networks.

    MODEL is a .toml or .json file, or the name of an example, which `gqsim example -h` lists.

    The exit status is 0, or 2 for bad input. validate gives 1 if simulation and theory disagree,
    and 3 if the run is inconclusive. A run that ends in a deadlock gives 4.
    """
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")


def load(model: str) -> Network:
    path = Path(model)
    if model in EXAMPLES:
        return gqsim.example(model)
    if not path.exists():
        nearby = [str(file) for suffix in ("toml", "json") for file in path.parent.glob(f"*.{suffix}")]
        remedy = suggest(model, [*EXAMPLES, *nearby]) if nearby or not path.suffix else ""
        raise ModelError(f"There is no file or example {model!r}. {remedy or f'The examples are {quote(EXAMPLES)}.'}")
    return Network.from_file(path)


def lengths(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float] | None:
    try:
        return {name: float(count) for name, count in (pair.rsplit("=", 1) for pair in pairs)} or None
    except ValueError:
        raise click.BadParameter("give a queue and a number, as in web=3, and repeat the option for more.") from None


def with_initial(net: Network, options: dict[str, Given]) -> dict[str, Given]:
    """The options of a run, with the names in --initial read against its network."""
    if not (net.classes and options["initial"]):
        return options
    return options | {"initial": {cell_named(net, name): count for name, count in options["initial"].items()}}


def cell_named(net: Network, name: str) -> CellKey:
    """From "queue/class". Either name may have slashes of its own."""
    splits = [(name[:i], name[i + 1 :]) for i, letter in enumerate(name) if letter == "/"]
    found = [(queue, k) for queue, k in splits if queue in net.names and k in net.classes]
    if name in net.names and len(net.classes) == 1:
        found.append((name, net.classes[0]))
    if len(found) > 1:
        raise ModelError(f"--initial {name!r} could be {found[0]} or {found[1]}. Rename one, or give a population.")
    if not found and (name in net.names or not splits):
        example = f"{name if name in net.names else net.names[0]}/{net.classes[0]}=3"
        raise ModelError(f"--initial {name!r} names no class. Give a queue and a class, as in {example}.")
    return (found or splits)[0]  # the run says which half is unknown


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")(command)
    return click.argument("model")(command)


def solve_options(command: Callable[..., None]) -> Callable[..., None]:
    methods = click.Choice(["auto", *METHODS])
    method = click.option("--method", type=methods, default="auto", help="By default the first that applies.")
    limit = click.option("--max-states", type=float, metavar="N", help="The most states of the Markov chain.")
    return method(limit(command))


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seed", type=int, help="Fixes the result. By default one is drawn, and printed."),
        click.option("--horizon", type=float, help="Time to simulate. By default, until the precision is reached."),
        click.option("--precision", type=float, help="An interval's reach, as a share of its estimate [0.02]."),
        click.option("--max-events", type=float, metavar="N", help="The budget with no horizon [2.5e8 to 2e9]."),
        click.option("--warmup", type=float, help="Time to leave out at the start. By default it is found."),
        click.option(
            "--initial", multiple=True, metavar="QUEUE[/CLASS]=N", callback=lengths, help="Those present at time 0."
        ),
        click.option("--replications", type=int, default=1, help="Independent runs [1]."),
        click.option("--workers", type=int, help="Threads for the replications; -1 for one a core [1]."),
        click.option("--sojourn", is_flag=True, help="Also the chance of being served, sojourns by fate, and waits."),
        click.option("--engine", type=click.Choice(ENGINES), default="auto", help="By default the fastest."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@main.command()
@model_options
@solve_options
def solve(model: str, as_json: bool, method: str, max_states: Given) -> None:
    """Print the exact steady state."""
    solution = gqsim.solve(load(model), method, max_states=max_states)
    headline = {key: getattr(solution, key) for key in ("method", "stable", "residual", "states")}
    totals = {"totals": totals_of(solution)} if as_json and solution.network.classes else {}
    show(solution, as_json, **headline, cut=dict(solution.cut), **totals)


@main.command()
@model_options
@run_options
@click.option("--window", type=float, help="Also each measure through time, in windows of this length.")
def simulate(model: str, as_json: bool, **options: Given) -> None:
    """Estimate the steady state by simulation."""
    net = load(model)
    run = gqsim.simulate(net, **with_initial(net, options))
    report(run, run, as_json, {}, with_windows=options["window"] is not None)
    sys.exit(DEADLOCK if run.deadlock else 0)


@main.command()
@model_options
@solve_options
@run_options
def validate(model: str, as_json: bool, **options: Given) -> None:
    """Print theory beside simulation, and a verdict."""
    net = load(model)
    comparison = gqsim.validate(net, **with_initial(net, options))
    verdict = {"outcome": comparison.outcome, "agrees": comparison.agrees, "conclusive": comparison.conclusive}
    report(comparison, comparison.run, as_json, verdict)
    sys.exit(DEADLOCK if comparison.run.deadlock else STATUS_OF_OUTCOME[comparison.outcome])


@main.command(epilog=f"NAME is one of: {', '.join(EXAMPLES)}.")
@click.argument("name")
@click.option("-o", "--output", metavar="FILE", help="Write this .toml or .json file instead of printing.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def example(name: str, output: str | None, force: bool) -> None:
    """Print or write a model file to start from."""
    if output is None:
        emit(example_text(name).rstrip("\n"))
        return
    try:
        write_example(name, output, overwrite=force)
    except FileExistsError:
        raise ModelError(f"{output} exists. Give another name, or --force to replace it.") from None


def report(result: Table, run: gqsim.Run, as_json: bool, headline: Columns, *, with_windows: bool = False) -> None:
    """A run or its comparison, and then the run's other tables."""
    tables: dict[str, Table] = {}
    if run.has_sojourns:
        tables |= {"sojourns": run.sojourns, "waits": run.waits, "end_to_end": run.end_to_end}
    if with_windows:
        tables |= {"windows": run.windows} | ({"window_waits": run.windows.waits} if run.has_sojourns else {})
    if not as_json:
        for table in (result, *([] if run.deadlock else tables.values())):
            show(table, False)
        return
    parts: dict[str, object] = {name: rows_of(table.columns()) for name, table in tables.items()}
    if run.network.classes:
        flags = {"growing": run.growing, "settled": run.settled}
        parts |= {"totals": totals_of(run, flags)} if result is run else {}
        parts |= {f"{name}_totals": totals_of(table) for name, table in tables.items() if name != "end_to_end"}
    if run.has_sojourns and run.network.classes:
        parts |= {"end_to_end": totals_of(run.end_to_end)[0], "end_to_end_by_class": parts["end_to_end"]}
    elif run.has_sojourns:
        parts["end_to_end"] = rows_of(run.end_to_end.columns())[0]
    if with_windows:
        parts["window_notes"] = run.windows.notes
    show(result, True, **headline, **facts(run), **parts)


def facts(run: gqsim.Run) -> dict[str, object]:
    keys = ("seed", "engine", "horizon", "warmup", "replications", "events", "stable", "converged")
    found = {key: getattr(run, key) for key in keys}
    if run.deadlock:
        found["deadlock"] = {"time": run.deadlock.time, "queues": run.deadlock.queues, "count": run.deadlock.count}
    return found


def show(result: Table, as_json: bool, **headline: object) -> None:
    if not as_json:
        emit(result.to_text(all_rows=not sys.stdout.isatty()))
        return
    lines = ",\n".join(f"  {to_json(row)}" for row in rows_of(result.columns()))
    emit(f'{to_json({**headline, "notes": result.notes})[:-1]}, "rows": [\n{lines}\n]}}')


def rows_of(columns: Columns) -> list[dict[str, object]]:
    lists = {name: np.asarray(column).tolist() for name, column in columns.items()}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def totals_of(table: Table, more: Columns | None = None) -> list[dict[str, object]]:
    """The rows for whole queues, which a table by class prints but leaves out of its data frame."""
    printed = dict(table.shown_columns())
    is_total = np.asarray(printed.pop("class"), object) == ALL_CLASSES
    columns: dict[str, object] = {}
    for name, column in printed.items():
        if isinstance(column, PlusMinus):
            columns |= column.estimate[is_total].named_columns(name)
        else:
            columns[name] = np.asarray(column, float if name == "start" else object)[is_total]
    return rows_of({**columns, **(more or {})})


def to_json(data: object) -> str:
    return json.dumps(finite(data), allow_nan=False)


def finite(data: object) -> object:
    """JSON has neither infinity nor NaN, so the length of a queue that grows without bound is null."""
    if isinstance(data, np.generic | np.ndarray):
        data = data.tolist()
    if isinstance(data, dict):
        return {key: finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def emit(text: str) -> None:
    """Print. A reader that has seen enough, as `head` does, is no error, and leaves the exit status as it is."""
    try:
        click.echo(text)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Python flushes once more as it exits, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
