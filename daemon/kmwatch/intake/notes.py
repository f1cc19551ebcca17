"""What a decoder remembers of senders."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Notes:
    """Reads and writes texts that outlast the process, and are committed with the readings."""

    recall: Callable[[str], str] = lambda key: ""
    keep: Callable[[str, str], None] = lambda key, text: None
