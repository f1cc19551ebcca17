"""What a variable measures, where its name leaves no doubt. Only the physical checks may ask."""

import re
from functools import lru_cache
from typing import Literal

Quantity = Literal["ph", "oxygen", "temperature", "conductivity", "salinity", "turbidity"]

_UNIT_WORDS = (
    "mg|ug|µg|l|mgl|mg_?l|ppm|pct|percent|sat|saturation|umol|kg|conc|concentration|deg|c|degc|celsius|us|µs|μs|ms|cm"
    "|uscm|mscm|psu|ppt|ntu|fnu|units|adjusted|avg|mean"
)
_NAMES: dict[Quantity, str] = {
    "ph": "ph",
    "oxygen": "o?do|doxy|o2|(dissolved_?)?oxygen",
    "temperature": "w?temp|temperature",
    "conductivity": "(sp_?|specific_?)?(cond|conductivity|conductance)|ec|spc",
    "salinity": "(practical_?)?(p?sal|salinity)",
    "turbidity": "turb|turbidity",
}
_PATTERNS = {
    quantity: re.compile(rf"((sea_?)?water_?)?({name})(_?({_UNIT_WORDS}|[0-9]))*") for quantity, name in _NAMES.items()
}


@lru_cache(maxsize=4096)
def quantity_of(name: str) -> Quantity | None:
    """
    >>> [quantity_of(name) for name in ("pH", "sonde.do_mg/L", "SpCond µS/cm", "ph_mv", "temp_delta")]
    ['ph', 'oxygen', 'conductivity', None, None]
    """
    words = re.sub(r"[\W_]+", "_", name.rpartition(".")[2].casefold()).strip("_")[:40]
    return next((quantity for quantity, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)
