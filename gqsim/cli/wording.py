"""The library's messages name Python's keywords. Here they come to name the options that stand for them.

The same message reaches the shell in errors, in notes and in reports, so it is reworded as text. A test checks that
each phrase below still occurs in a message.
"""

import re

OPTION_FOR = {
    "max_events": "--max-events",
    "max_states": "--max-states",
    'method="auto"': "--method auto",
    "records=True": "--records",
    "sojourn=True": "--sojourn",
    "window=": "--window",
    "columns=": "--column",
    "date_format=": "--date-format ",
    "date_format": "--date-format",
    "resolution=": "--resolution ",
    "transit=": "--transit",
    "Give replications to simulate": "Give --replications",
    "Give a horizon": "Give a --horizon",
    "give a horizon": "give a --horizon",
    "a longer horizon": "a longer --horizon",
    "Trace(..., repeat=True)": "repeat = true",
    "simulate(net, initial=...)": "simulate --initial",
    "simulate()": "simulate",
    "to_frame() or a pipe": "--csv or a pipe",
}

OPTION_FOR_PATTERN = {
    r"columns=\{'(\w+)': None\}": r"--column \1=none",
    r"columns=\{'(\w+)': \.\.\.\}": r"--column \1=HEADING",
    r"fates=\{'HANG': 'abandoned', \.\.\.\}": "--fate HANG=abandoned, and so on",
    r"Write it the other way round: \{'(\w+)': ('[^']*')\}": r"Write it the other way round, with \1= first",
    r"the data frame pandas\.read_csv\(path, sep=('[^']+')\), with decimal=','": r"--separator \1, with --decimal ,",
    r"with commas between them \(not semicolons\)[^.]*": "or say how it is written with --separator and --decimal",
    r"(servers|service)= states": r"--known QUEUE.\1=... states",
}

_QUOTED = r"""(?<!\w)'(?:\\.|[^'\\\n])*'|(?<![\w=])"(?:\\.|[^"\\\n])*\""""
_KEYWORD = "|".join([*OPTION_FOR_PATTERN, *map(re.escape, OPTION_FOR)])
_NAME_OR_KEYWORD = re.compile(rf"{_QUOTED}|(?<![\w./-])(?:{_KEYWORD})")


def for_the_shell(message: str) -> str:
    """Names stand in quotes, and stay as they are.

    >>> for_the_shell("Queue 'max_events' has not settled. Raise max_events.")
    "Queue 'max_events' has not settled. Raise --max-events."
    """
    return _NAME_OR_KEYWORD.sub(lambda found: _as_option(found[0]), message)


def _as_option(words: str) -> str:
    for pattern, option in OPTION_FOR_PATTERN.items():
        if found := re.fullmatch(pattern, words):
            return found.expand(option)
    return OPTION_FOR.get(words, words)
