"""What the rare, long durations of a law would add to a run that has not drawn them.

A run of N draws says little about durations that fewer than a handful in N exceed, nor about those that are
longer than the run. The law is known, so their effect can be worked out. A long service occupies a server, and
if the other servers cannot keep up, customers pile up behind it for as long as it lasts (this is the
Pollaczek-Khinchine formula). They then flood the queues downstream. A repair, or blocking by a queue that has
stalled, stops all the servers at once. `upsets` has what goes unseen of repairs, batches and patience.
"""

from __future__ import annotations

import numpy as np

from gqsim.simulation.statistics.averages import quotient
from gqsim.simulation.statistics.doubts import MARGIN, Doubt, Stretch
from gqsim.simulation.statistics.stalls import NEGLIGIBLE, Stalls, product
from gqsim.simulation.statistics.traffic import Traffic

REASON = (
    "Rare, long durations weigh on {queues}, and the run has drawn too few of them. "
    "The intervals allow for the rest of the law."
)
REASON_WITH_UPSETS = (
    "Rare breakdowns, large batches or long durations weigh on {queues}, and the run has seen too few of them. "
    "The intervals allow for more."
)


def long_durations(traffic: Traffic, growing: np.ndarray, stretch: Stretch, power: int = 1) -> Doubt | None:
    """With `power=2`, `mean_length` stands for the rate of arrivals times the mean square of the sojourn."""
    model, outlook = traffic.model, traffic.outlook
    if not (model.laws or outlook.has_upsets):
        return None
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        queues = Stalls(traffic, growing, stretch)
        own = queues.effects(power)
        stalled = np.minimum(outlook.largest_upstream(np.maximum(own.stalled, own.unfinished), NEGLIGIBLE), 1)
        flood = queues.backlog_from_upstream(queues.within_room(own.pile, stalled))
        silence = outlook.largest_upstream(product(own.stalled, own.duration), NEGLIGIBLE / queues.inflow.max())

        pile = np.where(queues.can_be_flooded(stalled > 0), product(flood, queues.stretching), 0.0)
        pile = np.maximum(own.pile, pile)
        starved = (queues.inflow >= traffic.service_capacity) & queues.signals_can_pause(stalled > 0)
        pile += np.where(starved, product(silence, queues.inflow * queues.stretching / 2), 0.0)
        in_service = product(own.busy, 1 + traffic.congestion * queues.stretching)
        diverted, diverted_pile = queues.diverted(stalled, silence)
        more_present = queues.within_room(in_service + pile + diverted_pile, stalled)
        # A run that fell into a long repair has missed customers too.
        undone = stalled * np.maximum(queues.inflow - traffic.departures - traffic.lost, 0) * outlook.has_upsets
        surge = own.surge + diverted
        if (surge + undone).any() or model.can_abandon.any():
            lingering = product(diverted + undone, traffic.stay_unserved) + queues.upsets.long_patience()
            more_present = np.minimum(more_present + lingering, outlook.longest)

        below = {
            "load": traffic.load,
            "mean_length": traffic.length,
            "throughput": queues.inflow,
            "kill_rate": np.minimum(queues.inflow, queues.removal),
            "loss_rate": queues.inflow,
            "abandon_rate": queues.inflow,
            "miss_rate": queues.signals,
            "blocked": traffic.blocked,
            "downtime": traffic.downtime,
        }
        below = {name: MARGIN * stalled * value for name, value in below.items()}
        busy = own.busy + quotient(surge + undone, model.service)
        more = {"load": np.nan_to_num(busy / model.servers, posinf=1), "mean_length": more_present}
        more |= {"blocked": stalled, "downtime": own.down}
        more |= dict.fromkeys(("throughput", "kill_rate", "loss_rate", "abandon_rate"), surge)
        above = {name: value + MARGIN * more.get(name, 0.0) for name, value in below.items()}
    reason = REASON_WITH_UPSETS if outlook.has_upsets else REASON
    return Doubt(reason, below, above, np.minimum(MARGIN * stalled, 1), infinite=own.infinite)
