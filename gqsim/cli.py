"""The `gqsim` command."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

import gqsim
from gqsim.errors import ModelError, quote, suggest
from gqsim.model import EXAMPLES, Network, example_text
from gqsim.simulation.engines.choice import ENGINES
from gqsim.tables import Table

DISAGREES, BAD_INPUT, INTERRUPTED = 1, 2, 130


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ModelError, ArithmeticError, MemoryError, OSError) as error:
            message = f"{error.filename or 'output'}: {error.strerror}." if isinstance(error, OSError) else str(error)
            click.echo(f"Error: {message or 'out of memory.'}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(gqsim.__version__, message="gqsim %(version)s")
def main() -> None:
    """Solve and simulate G-networks.

    MODEL is a .toml or .json file, or an example: queue, tandem or recurrent.

    The exit status is 0, or 1 if simulation and theory disagree, or 2 for bad input.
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


def lengths(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(count) for name, count in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise click.BadParameter("give a queue and a number, as in web=3, and repeat the option for more.") from None


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")(command)
    return click.argument("model")(command)


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--seed", type=int, help="Fixes the result. By default one is drawn, and printed."),
        click.option("--horizon", type=float, help="Time to simulate. By default, until the precision is reached."),
        click.option("--precision", type=float, help="An interval's reach, as a share of its estimate [0.02]."),
        click.option("--max-events", type=float, metavar="N", help="The budget when there is no horizon [2.5e8]."),
        click.option("--warmup", type=float, help="Time to leave out at the start. By default it is found."),
        click.option("--initial", multiple=True, metavar="QUEUE=N", callback=lengths, help="Customers at time 0."),
        click.option("--replications", type=int, default=1, help="Independent runs [1]."),
        click.option("--workers", type=int, help="Threads for the replications; -1 for one a core [1]."),
        click.option("--sojourn", is_flag=True, help="Also the chance of being served, and sojourns by fate."),
        click.option("--engine", type=click.Choice(ENGINES), default="auto", help="By default the fastest."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@main.command()
@model_options
@click.option("--seed", type=int, hidden=True)  # accepted, so that one set of flags serves all three commands
@click.option("--horizon", type=float, hidden=True)
def solve(model: str, as_json: bool, **_: Any) -> None:
    """Print the exact steady state."""
    solution = gqsim.solve(load(model))
    show(solution, as_json, stable=solution.stable, residual=solution.residual)


@main.command()
@model_options
@run_options
def simulate(model: str, as_json: bool, **options: Any) -> None:
    """Estimate the steady state by simulation."""
    run = gqsim.simulate(load(model), **options)
    if not options["sojourn"]:
        show(run, as_json, **facts(run))
    elif as_json:
        show(run, True, **facts(run), sojourns=rows_of(run.sojourns), end_to_end=rows_of(run.end_to_end)[0])
    else:
        for table in (run, run.sojourns, run.end_to_end):
            show(table, False)


@main.command()
@model_options
@run_options
def validate(model: str, as_json: bool, **options: Any) -> None:
    """Print theory beside simulation, and a verdict."""
    comparison = gqsim.validate(load(model), **options)
    show(comparison, as_json, agrees=comparison.agrees, conclusive=comparison.conclusive, **facts(comparison.run))
    if options["sojourn"] and not as_json:
        show(comparison.run.sojourns, False)
    if not comparison.agrees:
        sys.exit(DISAGREES)


@main.command()
@click.argument("name")
def example(name: str) -> None:
    """Print a model file to start from: queue, tandem or recurrent."""
    click.echo(example_text(name), nl=False)


def facts(run: gqsim.Run) -> dict[str, Any]:
    keys = ("seed", "engine", "horizon", "warmup", "replications", "events", "stable", "converged")
    return {key: getattr(run, key) for key in keys}


def show(result: Table, as_json: bool, **headline: Any) -> None:
    if not as_json:
        click.echo(result.to_text(all_rows=not sys.stdout.isatty()))
        return
    lines = ",\n".join(f"  {json.dumps(row)}" for row in rows_of(result))
    click.echo(f'{json.dumps({**headline, "notes": result.notes})[:-1]}, "rows": [\n{lines}\n]}}')


def rows_of(result: Table) -> list[dict[str, Any]]:
    """JSON has no infinity, so the length of a queue that grows without bound is null."""

    def finite(value: Any) -> Any:
        return None if isinstance(value, float) and not math.isfinite(value) else value

    columns = {name: np.asarray(column).tolist() for name, column in result.columns().items()}
    return [dict(zip(columns, map(finite, row), strict=True)) for row in zip(*columns.values(), strict=True)]
