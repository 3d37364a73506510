"""Find a cut beyond which nothing changes, or the reason why there is none."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from gqsim import _engine
from gqsim.errors import NoProductFormError
from gqsim.model import Compiled, largest_batch
from gqsim.progress import Progress
from gqsim.solver.chain.cut import FURTHER, MOST_GROWTH, Cut
from gqsim.solver.chain.finite import FiniteChain, TooManyStates
from gqsim.solver.chain.layout import Layout
from gqsim.solver.chain.overload import overloaded_queues
from gqsim.solver.chain.phases import Phases
from gqsim.solver.chain.size import COUNTLESS, estimate_states
from gqsim.solver.chain.traffic import storm_lengths

SETTLED = 1e-10
"""The most that a further cut may change any measure, relative to its size."""

UNDERFLOW = 1e-260
"""Measures below this have lost digits."""

OVERESTIMATE = 1.5
"""A chain is tried even if the estimate of its states is this many times the limit."""

CHEAP = 20_000
"""States. A chain no larger is solved just to learn how long the cut must be."""

STALLED_GROWTH = 2.0
"""From one cut to the next, at a queue whose tail gives no sign of how far it goes."""

DRIFT_ACCURACY = 0.05
"""A drift's sign is trusted once a longer cut of the other queues changes it by less than this share."""

ENDLESS_STORM = 1e8
"""Customers. A retry storm that could hold more is taken to be one that nobody leaves."""

STORM_LEVEL = 100_000
"""So many who wait to try again keep the queues that they try as full as any number would."""

LONGEST = 2**30
"""Lengths are 32-bit integers."""


class Search:
    def __init__(
        self, model: Compiled, refill: np.ndarray, max_states: int, progress: bool, *, every_class: bool = False
    ) -> None:
        self.model, self.refill, self.max_states, self.progress = model, refill, max_states, progress
        self.phases, self.layout = Phases(model), Layout(model, every_class=every_class)
        self.storm = np.zeros(len(model))
        """The length that the cut must reach at each place, to take in a retry storm."""

    def first_cut(self) -> Cut:
        model, cut = self.model, Cut.first(self.layout)
        if not len(cut.places):
            return cut
        never_leave = (model.service == 0) & ~model.transitions.ever_signalled & ~model.can_abandon & (cut.span > 0)
        if never_leave.any():
            raise self._unstable(never_leave)
        self.storm = np.where(cut.span > 0, np.ceil(storm_lengths(self.layout)), 0.0)
        endless = self.storm > ENDLESS_STORM
        if endless.sum() == 1 and (endless & self.layout.grows_alike() & ~model.can_abandon).any():
            # Only the back-off can grow, so its drift when it is very long tells whether a storm would end.
            if self._growing(cut.holding(np.where(endless, STORM_LEVEL + cut.base, 0))).any():
                raise self._unstable(endless)
            self.storm[endless] = 0
        return replace(cut, base=np.maximum(cut.base, self.storm))

    def settled_chain(self, cut: Cut) -> FiniteChain:
        """From this cut on, the first chain whose measures are those of the one before."""
        if not len(cut.places):
            return self.solved(cut)
        self._refuse_if_too_large(cut.towards(cut.span))  # since it takes two to settle
        chain = self.solved(cut)
        piling_up = stalled = np.zeros(len(self.model), bool)
        errors: list[tuple[Cut, float]] = []
        while True:
            needed = chain.spans_needed()
            if (needed <= FURTHER * cut.span).all() and len(errors) > 1:  # the tails have promised too much
                needed = np.minimum(_spans_to_settle(*errors[-2:]), STALLED_GROWTH * cut.span)
            needed[stalled] = np.maximum(needed, STALLED_GROWTH * cut.span)[stalled]
            # One cut may be too short to show a queue's drift, so only a second finding is looked into.
            still_piling_up, piling_up = piling_up & np.isinf(needed), np.isinf(needed)
            if still_piling_up.any():
                self._refuse_if_overloaded()
                self._refuse_if_unstable(cut, [still_piling_up])
            before, cut = chain, cut.towards(needed)
            if self._estimate(cut) > CHEAP:  # so that a refusal does not wait for chains that lead nowhere
                final = np.maximum(np.where(piling_up, cut.span, FURTHER * needed), cut.span)
                final[still_piling_up] *= MOST_GROWTH
                self._refuse_if_too_large(replace(cut, span=np.ceil(final)), piling_up)
            chain = self.solved(cut)
            stalled = chain.far_tails() > before.far_tails() / 2
            change = _largest_change(before.measures, chain.measures)
            errors.append((before.cut, change))
            if change <= SETTLED:
                # A rare excursion beyond the cut might never come back: from one queue, or from several together.
                is_cut = cut.span > 0
                alone = [np.arange(len(is_cut)) == i for i in cut.places] if is_cut.sum() > 1 else []
                self._refuse_if_unstable(before.cut, [is_cut, *alone])
                # Or it might go so far that each further cut adds as little again, and all of them add much.
                # The changes shrink as the cut's drops do, so those to come are a geometric series.
                ratio = _largest_ratio(chain.sums["removed"], before.sums["removed"])
                if ratio < 1 and change * ratio / (1 - ratio) <= SETTLED:
                    return chain

    def solved(self, cut: Cut) -> FiniteChain:
        expected = self._refuse_if_too_large(cut)
        try:
            with Progress(f"solving for about {expected:,.0f} states", self.progress) as bar:
                return FiniteChain(self.layout, self.phases, self.refill, cut, self.max_states, expected, bar.update)
        except (TooManyStates, _engine.TooManyCustomers):
            raise self._too_large(expected, cut) from None
        except ArithmeticError as error:
            raise NoProductFormError(f"The Markov chain could not be solved to full accuracy. {error}") from None

    def _estimate(self, cut: Cut) -> float:
        return estimate_states(self.layout, self.phases, cut)

    def _refuse_if_too_large(self, cut: Cut, piling_up: np.ndarray | None = None) -> float:
        """Gives the estimate of the states otherwise."""
        expected = self._estimate(cut)
        longest = max((cut.base + cut.span).max(), self.layout.population.sum())
        if expected > OVERESTIMATE * self.max_states or longest > LONGEST:
            if len(cut.places):
                self._refuse_if_overloaded()
            raise self._too_large(expected, cut, piling_up)
        return expected

    def _too_large(self, expected: float, cut: Cut, piling_up: np.ndarray | None = None) -> NoProductFormError:
        names = self.model.names
        about = "at least" if len(cut.places) else "about"
        if expected >= COUNTLESS:
            size = f"over {COUNTLESS:.0e} states"
        elif expected >= 1e12:
            size = f"{about} {expected:.1e} states"
        elif expected > self.max_states:
            two_digits = float(f"{expected:.2g}")
            size = f"{about} {two_digits:,.0f} states"
        else:
            size = "more states, or more transitions, than that allows"
        reason = f"The Markov chain is too large: max_states is {self.max_states:,}, and it would have {size}."
        if self.storm.any():
            reason += f" It must reach as far as a retry storm could at {names.listing(self.storm > 0)}."
        elif piling_up is not None and piling_up.any():
            reason += f" The cut had not begun to settle at {names.listing(piling_up)}."
        elif len(cut.places):
            longest = int(cut.longest.argmax())
            reason += f" The longest cut is that of queue {names[longest]!r}, at {cut.longest[longest]:,} or more."
        return NoProductFormError(reason)

    def _refuse_if_unstable(self, cut: Cut, groups: list[np.ndarray]) -> None:
        """For each group of queues: hold them all long, and let go of those that would shrink, until none would."""
        model = self.model
        removal = np.where(model.transitions.ever_signalled, largest_batch(model.batch), 0)
        # Where customers give up, or servers are yet to start, the drift depends on the level.
        can_be_held = self.layout.grows_alike() & ~model.can_abandon & (removal <= cut.longest)
        can_be_held &= cut.by_waiting | (model.servers <= cut.longest)
        # No event, with the few signals of a chain that it takes in, may bring it down to where a server would idle.
        level = np.where(can_be_held, model.servers + 4 * removal + 1, 0)
        for group in groups:
            held = group & can_be_held
            while held.any():
                grows = self._growing(cut.holding(np.where(held, level, 0)))
                if (grows == held).all():
                    raise self._unstable(held)
                held = grows

    def _growing(self, cut: Cut) -> np.ndarray:
        """Which of the queues that are held would not shrink."""
        held, chain = cut.pinned > 0, self.solved(cut)
        competes = held & self.layout.is_shared
        drift_is_known = not len(cut.places) and not competes.any()
        while True:
            drift, rounding = chain.sums["removed"], SETTLED * (chain.sums["services"] + chain.sums["kills"])
            grows = held & (drift >= -rounding) & chain.takes_time
            if drift_is_known or (grows != held).any():
                return grows
            # The other queues' cut holds back some of their signals, which might be enough to turn the drift.
            # And a class may win more of the servers as it grows.
            longer = chain.cut.towards(np.minimum(chain.spans_needed(), STALLED_GROWTH * chain.cut.span))
            chain = self.solved(longer.holding(longer.pinned * np.where(competes, STALLED_GROWTH, 1)))
            change = np.abs(chain.sums["removed"] - drift)
            drift_is_known = (change <= DRIFT_ACCURACY * np.abs(drift) + rounding)[held].all()

    @cached_property
    def _overloaded(self) -> np.ndarray:
        return overloaded_queues(self.model)

    def _refuse_if_overloaded(self) -> None:
        """This needs no chain, so it also covers queues that cannot be held."""
        if self._overloaded.any():
            raise self._unstable(self._overloaded)

    def _unstable(self, places: np.ndarray) -> NoProductFormError:
        return NoProductFormError(
            f"The Markov chain has no steady state, because of {self.model.names.listing(places)}: once "
            "many wait there, customers come at least as fast as they leave."
        )


def _spans_to_settle(earlier: tuple[Cut, float], later: tuple[Cut, float]) -> np.ndarray:
    """If the error goes on falling as it has from one cut to the other."""
    (short, old_error), (cut, error) = earlier, later
    if not SETTLED < error < old_error:
        return cut.span
    gained = (1 - short.span[cut.places] / cut.span[cut.places]).min()
    return cut.span * (1 + gained * np.log(error / SETTLED) / np.log(old_error / error))


def _largest_change(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> float:
    """Of any measure, relative to its size."""
    old, new = np.array(list(before.values())), np.array(list(after.values()))
    return float((np.abs(new - old) / (new + UNDERFLOW)).max())


def _largest_ratio(after: np.ndarray, before: np.ndarray) -> float:
    has_digits = before > UNDERFLOW
    return float((after[has_digits] / before[has_digits]).max(initial=0))
