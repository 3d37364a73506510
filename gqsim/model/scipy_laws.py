"""What gqsim needs to know of SciPy's two kinds of distribution.

A frozen one, such as `gamma(2)`, draws with `rvs`. A random variable, such as `Uniform(a=0, b=1)`, with `sample`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from types import MethodType
from typing import Any, TypeAlias

import numpy as np

from gqsim import _engine

SciPyLaw: TypeAlias = Any
"""SciPy has no public class that they share."""

Parameters = dict[str, float]

LARGEST_EXACT_INTEGER = 2**53

SUMMED_SHAPES = (1, 2, 3, 4)
"""A sum of so few exponential times is drawn sooner than a gamma time."""


def is_distribution(value: object) -> bool:
    return hasattr(value, "rvs") or is_random_variable(value)


def is_random_variable(value: object) -> bool:
    # Asked of the type, since a data frame too has `sample`, and has each of its columns as an attribute.
    kind = value if isinstance(value, type) else type(value)
    return hasattr(kind, "sample") and hasattr(kind, "icdf")


def is_discrete(law: SciPyLaw) -> bool:
    """Every random variable has `pmf`, and a truncated one fails if it is called, so only its class can tell."""
    if is_random_variable(law):
        return any(kind.__name__ == "DiscreteDistribution" for kind in type(law).__mro__)
    return hasattr(law, "pmf")


@cache
def families() -> dict[str, SciPyLaw]:
    """The families that a file can name."""
    from scipy import stats

    return {key: law for key, law in vars(stats).items() if isinstance(law, stats.rv_continuous | stats.rv_discrete)}


def family_of(law: SciPyLaw) -> SciPyLaw:
    """A histogram or a table of values needs no parameters, and so may be its own family."""
    return getattr(law, "dist", law)


def shape_names(family: SciPyLaw) -> list[str]:
    return (getattr(family, "shapes", None) or "").replace(",", " ").split()


def parameters(law: SciPyLaw) -> Parameters:
    """Those that a frozen distribution was given, by name."""
    keys = [*shape_names(family_of(law)), "loc", "scale"]
    given = dict(zip(keys, getattr(law, "args", ()), strict=False)) | getattr(law, "kwds", {})
    return {key: np.asarray(given[key]).tolist() for key in keys if key in given}


def named_form(law: SciPyLaw) -> tuple[str, Parameters] | None:
    """The same law as one of `families()` and its parameters, if it is one."""
    from scipy import stats

    if type(law) is getattr(stats, "Uniform", None):
        return "uniform", {"loc": float(law.a), "scale": float(law.b - law.a)}
    if type(law) is getattr(stats, "Binomial", None):
        return "binom", {"n": int(law.n), "p": float(law.p)}
    family = family_of(law)
    name = getattr(family, "name", None)
    return (name, parameters(law)) if name in families() and type(family) is type(families()[name]) else None


def without_shift(law: SciPyLaw) -> tuple[float, SciPyLaw]:
    """A frozen distribution's `loc`, and the law without it."""
    given = {} if is_random_variable(law) else parameters(law)
    shift = given.pop("loc", 0)
    return (float(shift), family_of(law)(**given)) if shift else (0.0, law)


def components(law: SciPyLaw) -> list[tuple[float, SciPyLaw]]:
    """Of SciPy's own `Mixture`, each with its weight; none for any other law."""
    if not (is_random_variable(law) and hasattr(law, "components")):
        return []
    return [(float(weight), part) for weight, part in zip(law.weights, law.components, strict=True) if weight]


_GAMMA_SHAPES: dict[str, Callable[..., float | None]] = {
    "expon": lambda: 1,
    "gamma": lambda a: a,
    "erlang": lambda a: a,
    "chi2": lambda df: df / 2,
    "gengamma": lambda a, c: a if c == 1 else None,
    "weibull_min": lambda c: 1 if c == 1 else None,
    "exponweib": lambda a, c: 1 if a == c == 1 else None,
    "genpareto": lambda c: 1 if c == 0 else None,
    "halfgennorm": lambda beta: 1 if beta == 1 else None,
}
"""The families that hold gamma laws, and the shape for their parameters."""


def gamma_form(law: SciPyLaw) -> tuple[float, float] | None:
    """The shape and the scale, if the law is a gamma law from zero under any name."""
    if is_random_variable(law):
        return _erlang_form(law)
    name, given = named_form(law) or ("", {})
    if name not in _GAMMA_SHAPES or given.pop("loc", 0):
        return None
    scale = given.pop("scale", 1) * (2 if name == "chi2" else 1)
    shape = _GAMMA_SHAPES[name](**given)
    return None if shape is None else (shape, scale)


def _erlang_form(law: SciPyLaw) -> tuple[float, float] | None:
    """A random variable does not say what family it is from, so its density is held against a whole shape's."""
    if is_discrete(law) or components(law) or tuple(law.support()) != (0, np.inf):
        return None
    with np.errstate(all="ignore"):
        mean = float(law.mean())
        shape = np.rint(np.divide(mean**2, law.variance()))
        if not 1 <= shape < np.inf:
            return None
        x = shape * np.geomspace(1e-6, 1e6, 49)
        expected = (shape - 1) * np.log(x) - x - math.lgamma(shape) - math.log(mean / shape)
        same = np.allclose(law.logpdf(x * mean / shape), expected, rtol=1e-12, atol=1e-12)
    return (float(shape), mean / float(shape)) if same else None


def draw(law: SciPyLaw, count: int, rng: np.random.Generator) -> np.ndarray:
    if is_random_variable(law):
        return law.sample(count, rng=rng)
    if not is_discrete(law):
        return law.rvs(size=count, random_state=rng)
    # SciPy would cut a discrete law's shifted values to integers, and cannot draw with n = 3.0 in place of 3.
    given = parameters(law)
    shift = given.pop("loc", 0)
    shapes = {key: _integer_if_whole(value) for key, value in given.items()}
    return family_of(law).rvs(**shapes, size=count, random_state=rng) + float(shift)


def draw_gamma(shape: float, scale: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Not through SciPy, whose checks cost a third as much as the draws."""
    if shape in SUMMED_SHAPES:
        return scale * _engine.exponentials(rng, count, int(shape))
    if shape > 1:
        return scale * _engine.gammas(rng, count, shape)
    # A time of the next shape up, times a uniform number to the power 1 / shape.
    return scale * _engine.gammas(rng, count, shape + 1) * np.exp(_engine.exponentials(rng, count) / -shape)


def draw_lognormal(s: float, loc: float = 0, scale: float = 1, *, count: int, rng: np.random.Generator) -> np.ndarray:
    return loc + scale * np.exp(s * _engine.normals(rng, count))


def draw_weibull(c: float, loc: float = 0, scale: float = 1, *, count: int, rng: np.random.Generator) -> np.ndarray:
    return loc + scale * _engine.exponentials(rng, count) ** (1 / c)


OWN_DRAWS: dict[str, Callable[..., np.ndarray]] = {"lognorm": draw_lognormal, "weibull_min": draw_weibull}
"""By the name of a family. They are several times quicker than SciPy's."""


def _integer_if_whole(value: float) -> float:
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_EXACT_INTEGER
    return int(value) if is_whole else value


def identity(law: SciPyLaw, mean: float) -> Hashable:
    """Equal for two laws that were made in the same way."""
    if named := named_form(law):
        name, given = named
        return name, _contents({"loc": 0, "scale": 1} | given)
    if is_random_variable(law):
        # Its text gives how it was made, but arrays in it are rounded, and a class of the user's has only a name.
        with np.errstate(all="ignore"):
            probe = law.cdf((mean if 0 < mean < np.inf else 1.0) * np.geomspace(1e-6, 1e6, 97))
        return repr(law), mean, probe.tobytes()
    family = family_of(law)
    state = {key: value for key, value in vars(family).items() if _defines_the_law(key, value)}
    return id(type(family)), _contents(state), _contents({"loc": 0, "scale": 1} | parameters(law))


def _defines_the_law(key: str, value: object) -> bool:
    """Not so of the methods and the generator that SciPy attaches to a family, nor of its labels and caches."""
    if isinstance(value, MethodType | np.vectorize | np.random.RandomState | np.random.Generator):
        return not (key.startswith("_") or key in ("vecentropy", "generic_moment"))
    return key not in ("name", "__doc__", "_ctor_param", "_histogram", "_density")


def _contents(value: object) -> Hashable:
    """Data by its value, and anything else by its identity."""
    if isinstance(value, Mapping):
        return frozenset((key, _contents(entry)) for key, entry in value.items())
    if isinstance(value, np.ndarray | np.generic):
        return _contents(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(_contents, value))
    if isinstance(value, float) and np.isnan(value):
        return "nan"
    return value if isinstance(value, str | int | float | None) else ("object", id(value))
