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
    # A random batch at one queue and a fixed one at the other.
    "batch_removal": (
        {
            "negative_arrival": [0.3, 0.2],
            "p_plus": [[0, 0.5], [0.3, 0]],
            "p_minus": [[0, 0.3], [0.4, 0]],
            "arrival": [1.6, 1],
            "service": [2, 1.5],
            "batch": [{"1": 0.2, "3": 0.5, "5": 0.3}, {"2": 1}],
        },
        {
            "load": [0.58017510487794, 0.65627059771198],
            "saturated": [False, False],
            "mean_length": [1.3819454530185724, 1.9092652340577678],
            "positive_rate_in": [1.89532176897039, 1.5801751048779358],
            "signal_rate_in": [0.6937623586271866, 0.5481050629267614],
            "prob_all_empty": 0.14430616026593884,
        },
        1e-09,
    ),
    # Catastrophes keep the first queue stable under any arrival rate.
    "catastrophe": (
        {
            "negative_arrival": [0.3, 0.2],
            "p_plus": [[0, 0.5], [0.3, 0]],
            "p_minus": [[0, 0.3], [0.4, 0]],
            "arrival": [3, 0.5],
            "service": [2, 1.5],
            "batch": ["all", {"1": 1}],
        },
        {
            "load": [0.73478915272372, 0.57676885511864],
            "saturated": [False, False],
            "mean_length": [2.7705848394589276, 1.362775074788784],
            "positive_rate_in": [3.2595459848033874, 1.2347891527237196],
            "signal_rate_in": [0.6460613130711835, 0.6408734916342318],
            "prob_all_empty": 0.11224549052769592,
        },
        1e-09,
    ),
    # Signals mostly move their victims on.
    "triggers": (
        {
            "negative_arrival": [0.2, 0.1, 0.3],
            "p_plus": [[0, 0.4, 0.2], [0.1, 0, 0.3], [0.2, 0.1, 0]],
            "p_minus": [[0, 0.1, 0.2], [0.3, 0, 0.1], [0.1, 0.4, 0]],
            "arrival": [0.6, 0.3, 0.1],
            "service": [2, 2.5, 1.5],
            "trigger_plus": [[0, 0.5, 0.3], [0, 0, 1], [0.4, 0, 0]],
        },
        {
            "load": [0.32698079266073, 0.23707182258808, 0.26450631722243],
            "saturated": [False, False, False],
            "mean_length": [0.4858416952963639, 0.3107393718138679, 0.3596309844885838],
            "positive_rate_in": [0.7904694659945045, 0.669514522048471, 0.5263835137855368],
            "signal_rate_in": [0.41747981452442395, 0.3240999488656039, 0.4900602727113106],
            "prob_all_empty": 0.3776504971396366,
        },
        1e-09,
    ),
    # Victims go on as signals, round cycles and self-loops.
    "signal_chains": (
        {
            "negative_arrival": [0.3, 0.2],
            "p_plus": [[0, 0.5], [0.3, 0]],
            "p_minus": [[0, 0.3], [0.4, 0]],
            "arrival": [1, 0.5],
            "service": [2, 1.5],
            "trigger_plus": [[0, 0.2], [0.1, 0.1]],
            "trigger_minus": [[0.2, 0.5], [0.7, 0]],
        },
        {
            "load": [0.43259731813916, 0.48379765160073],
            "saturated": [False, False],
            "mean_length": [0.7624167667315493, 0.9372248171690363],
            "positive_rate_in": [1.2492320911892454, 1.0409279570902583],
            "signal_rate_in": [0.8877481177250385, 0.6515771183389605],
            "prob_all_empty": 0.29289459686461106,
        },
        1e-09,
    ),
    # Resets from outside and from both queues.
    "resets": (
        {
            "negative_arrival": [0.3, 0.2],
            "p_plus": [[0, 0.3], [0.2, 0]],
            "p_minus": [[0, 0.2], [0.3, 0]],
            "arrival": [1, 0.5],
            "service": [2, 1.5],
            "p_reset": [[0, 0.3], [0.2, 0]],
            "reset_arrival": [0.1, 0],
        },
        {
            "load": [0.56997758315005, 0.61409678746176],
            "saturated": [False, False],
            "mean_length": [1.325460163973097, 1.5913233357727115],
            "positive_rate_in": [1.1842290362385275, 0.8419865498900279],
            "signal_rate_in": [0.5763435543577914, 0.42799103326001864],
            "prob_all_empty": 0.16594703212585557,
        },
        1e-09,
    ),
    # Three servers, each hit on its own.
    "multiserver_per_server": (
        {
            "negative_arrival": [0.8, 0.2],
            "p_plus": [[0, 0.5], [0.3, 0]],
            "p_minus": [[0, 0.3], [0.4, 0]],
            "arrival": [1.5, 0.5],
            "service": [0.8, 1.5],
            "servers": [3, 1],
            "signal_hit": ["per_server", "always"],
        },
        {
            "load": [0.4942469080973, 0.53169840036177],
            "saturated": [False, False],
            "mean_length": [1.7082034704510591, 1.1353760071981827],
            "positive_rate_in": [1.7392642801627975, 1.0930962897167549],
            "signal_rate_in": [1.1190190402170634, 0.555857773830053],
            "prob_all_empty": 0.1005747978551798,
        },
        1e-09,
    ),
    # Plain iteration would cycle for ever.
    "batch_oscillation": (
        {
            "arrival": [5],
            "negative_arrival": [1],
            "service": [1],
            "p_plus": [[0]],
            "p_minus": [[0]],
            "batch": [{"10": 1}],
        },
        {"load": [0.8321288549293003], "mean_length": [4.956949894985499]},
        1e-09,
    ),
}

# Three servers and signals that always hit: from the Markov chain, as there is no product form.
ALWAYS_HIT = (
    {
        "negative_arrival": [0.8, 0.2],
        "p_plus": [[0, 0.5], [0.3, 0]],
        "p_minus": [[0, 0.3], [0.4, 0]],
        "arrival": [1.5, 0.5],
        "service": [0.8, 1.5],
        "servers": [3, 1],
    },
    {
        "prob_busy": [0.6711897622979089, 0.49531565006727907],
        "mean_length": [1.4085513770986995, 0.9947325992740352],
        "prob_all_empty": 0.17122629666764155,
        "tv_distance_from_independence": 0.011367794431366575,
    },
)

# One queue, by fate, from closed forms.
BY_FATE = {
    "mm1_fcfs_oldest": (
        {"arrival": [1.0], "negative_arrival": [0.5], "service": [1.0], "discipline": "fcfs", "victim": "oldest"},
        {
            "prob_served": 0.6666666666666666,
            "sojourn_served": 2.0,
            "second_moment_sojourn_served": 8.0,
            "sojourn_killed": 2.0,
            "mean_length": 2.0,
            "prob_busy": 0.6666666666666666,
        },
    ),
    "mm1_fcfs_newest": (
        {"arrival": [1.0], "negative_arrival": [0.5], "service": [1.0], "discipline": "fcfs", "victim": "newest"},
        {
            "prob_served": 0.6666666666666666,
            "sojourn_served": 2.5714285714285716,
            "second_moment_sojourn_served": 14.48396501457726,
            "sojourn_killed": 0.8571428571428571,
            "mean_length": 2.0,
            "prob_busy": 0.6666666666666666,
        },
    ),
    "mm1_lcfs_oldest": (
        {
            "arrival": [1.0],
            "negative_arrival": [0.5],
            "service": [1.0],
            "discipline": "lcfs_preemptive",
            "victim": "oldest",
        },
        {
            "prob_served": 0.6666666666666666,
            "sojourn_served": 1.2,
            "second_moment_sojourn_served": 5.184,
            "sojourn_killed": 3.6,
            "mean_length": 2.0,
            "prob_busy": 0.6666666666666666,
        },
    ),
    "mm1_ps_random": (
        {"arrival": [1.0], "negative_arrival": [0.5], "service": [1.0], "discipline": "ps", "victim": "random"},
        {
            "prob_served": 0.6666666666666666,
            "sojourn_served": 2.0,
            "second_moment_sojourn_served": 12.0,
            "sojourn_killed": 2.0,
            "mean_length": 2.0,
        },
    ),
    "md1_kill_in_service": (
        {
            "arrival": [1.0],
            "negative_arrival": [0.5],
            "service": [{"distribution": "deterministic", "value": 1.0}],
            "discipline": "fcfs",
            "victim": "oldest",
        },
        {
            "prob_served": 0.6065306597126334,
            "prob_busy": 0.7869386805747332,
            "sojourn_served": 2.69348449872319,
            "mean_length": 2.480423179297923,
        },
    ),
}

# Killing the customer in service wastes so much work that this queue grows.
WASTEFUL = (
    {
        "arrival": [1.4],
        "negative_arrival": [0.5],
        "service": [{"distribution": "deterministic", "value": 1.0}],
        "discipline": "fcfs",
        "victim": "oldest",
    },
    {"growth_rate": 0.12925295873160086},
)
