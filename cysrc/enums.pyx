"""The names of the members of the enumerations in enums.pxd, in the order of their values."""


def _names(enumeration, prefix=""):
    return tuple([name.removeprefix(prefix).lower() for name in enumeration.__members__])


KINDS = _names(Kind)
CAUSES = _names(Cause, "CAUSE_")
DISCIPLINES = _names(Discipline, "DISCIPLINE_")
VICTIMS = _names(Victim, "VICTIM_")
HAPPENINGS = _names(Happening, "HAPPENING_")
FATES = _names(Fate, "FATE_")
SUMS = _names(Sum)
EXTRA_SUMS = _names(ExtraSum)
