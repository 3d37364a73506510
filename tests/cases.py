"""Networks with exactly known answers, each with its relative tolerance."""

from math import inf

PRODUCT_FORM = {
    # A customer has left before its own signal comes back.
    "self_loops": (
        {
            "negative_arrival": [0.3, 0.2],
            "p_plus": [[0.2, 0.3], [0.3, 0.1]],
            "p_minus": [[0.3, 0.1], [0.1, 0.4]],
            "arrival": [1, 0.5],
            "service": [2, 1.5],
        },
        {
            "load": [0.52318867040515, 0.42607014587008],
            "saturated": [False, False],
            "mean_length": [1.0972656015739102, 0.7423732060706266],
            "positive_rate_in": [1.4010070338035945, 0.8778237241236011],
            "signal_rate_in": [0.677823724123601, 0.5602798216030761],
            "prob_all_empty": 0.27365625684186684,
        },
        1e-09,
    ),
    # Signals keep the second queue stable at twice its service rate.
    "tandem_stable_above_mu2": (
        {
            "negative_arrival": [0, 0],
            "p_plus": [[0, 0.5], [0, 0]],
            "p_minus": [[0, 0.5], [0, 0]],
            "arrival": [2, 0],
            "service": [4, 1],
        },
        {
            "load": [0.5, 0.5],
            "saturated": [False, False],
            "mean_length": [0.9999999999999999, 0.9999999999999999],
            "positive_rate_in": [2.0, 1.0],
            "signal_rate_in": [0.0, 1.0],
            "prob_all_empty": 0.25,
        },
        1e-09,
    ),
    # The overloaded first queue sends on at its service rate only.
    "saturated_node": (
        {
            "negative_arrival": [0, 0, 0],
            "p_plus": [[0, 0.6, 0], [0.2, 0, 0.3], [0, 0, 0]],
            "p_minus": [[0, 0, 0.4], [0.1, 0, 0], [0, 0, 0]],
            "arrival": [5, 0.2, 0],
            "service": [1, 2, 1],
        },
        {
            "load": [1.0, 0.4, 0.17142857142857],
            "saturated": [True, False, False],
            "mean_length": [inf, 0.6666666666666666, 0.20689655172413784],
            "positive_rate_in": [5.16, 0.8, 0.24],
            "signal_rate_in": [0.08000000000000002, 0.0, 0.4],
        },
        1e-09,
    ),
    # A plain tandem with signals from outside.
    "published_line": (
        {
            "negative_arrival": [0.3, 0],
            "p_plus": [[0, 1], [0, 0]],
            "p_minus": [[0.0, 0.0], [0.0, 0.0]],
            "arrival": [1, 0],
            "service": [2, 3],
        },
        {
            "load": [0.43478260869565, 0.28985507246377],
            "saturated": [False, False],
            "mean_length": [0.7692307692307695, 0.40816326530612235],
            "positive_rate_in": [1.0, 0.8695652173913044],
            "signal_rate_in": [0.3, 0.0],
            "prob_all_empty": 0.4013862633900442,
        },
        1e-09,
    ),
    # Plain iteration would need millions of sweeps.
    "slow_fixed_point": (
        {"arrival": [5e-07], "negative_arrival": [0], "service": [1], "p_plus": [[0.999999]], "p_minus": [[0]]},
        {"load": [0.5]},
        1e-08,
    ),
    # With no way out, the smallest inflow saturates a loop.
    "closed_loop_with_trickle": (
        {
            "arrival": [1e-09, 0],
            "negative_arrival": [0, 0],
            "service": [1, 1],
            "p_plus": [[0, 1], [1, 0]],
            "p_minus": [[0, 0], [0, 0]],
        },
        {"load": [1, 1], "stable": False},
        1e-09,
    ),
    # Loads of 1e-18 and 1 - 1e-9 side by side.
    "extreme_scales": (
        {
            "arrival": [1e-09, 0.999999999],
            "negative_arrival": [0, 0],
            "service": [1000000000.0, 1],
            "p_plus": [[0, 0], [0, 0]],
            "p_minus": [[1, 0], [0, 0]],
        },
        {"load": [1e-18, 0.999999999], "saturated": [False, False], "mean_length": [1e-18, 1000000027.2819322]},
        1e-06,
    ),
    # Clipping the first neuron changes the last.
    "rnn_three_layer_clip": (
        {
            "arrival": [3, 0, 0],
            "negative_arrival": [0, 0, 0],
            "service": [1, 2, 4],
            "p_plus": [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
            "p_minus": [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
        },
        {"load": [1, 0.5, 0.25]},
        1e-09,
    ),
}
