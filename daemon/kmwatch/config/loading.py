"""Read the configuration, and say what is wrong with it in words that lead to the line."""

import os
import re
import tomllib
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from kmwatch.config.settings import Settings, merged
from kmwatch.errors import UserError

_PREFIX = "KMWATCH_"
_NOT_SETTINGS = {"KMWATCH_CONFIG"}
Place = tuple[str | int, ...]


def load(path: Path | None = None, **flags: dict[str, Any]) -> Settings:
    text = "" if path is None else _read(path)
    try:
        written = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not valid TOML: {error}{_odd_character(text, str(error))}") from None
    environment, flags = _environment(), merged({}, flags)

    def origin(place: Place) -> str:
        if _holds(flags, place):
            return "the command line"
        if _holds(environment, place):
            return _PREFIX + "__".join(map(str, place)).upper()
        line = _line_of(text, place)
        return f"{path}, line {line}" if line else str(path or "the configuration")

    given = merged(merged(written, environment), {name: section for name, section in flags.items() if section})
    try:
        settings = Settings.model_validate(given)
        settings.rules_with(settings.classes.unfitted() if settings.classes else None)
    except ValidationError as error:
        faults: dict[Place, list[str]] = {}
        for details in error.errors():
            if details["type"] == "too_short" and len(details["input"]) >= details["ctx"]["min_length"]:
                continue  # pydantic counts only the items that passed, and the others have their own faults
            place, fault = _explain(details, given)
            faults.setdefault(place, []).append(fault)
        lines = [f"{origin(place)}: {_dotted(place)}{', or '.join(found)}" for place, found in faults.items()]
        raise UserError("\n".join(lines)) from None
    return settings


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, which TOML must be; save it again as UTF-8") from None


def _odd_character(text: str, complaint: str) -> str:
    """Curly quotes and no-break spaces come with pasted text, and look like the right ones."""
    at = re.search(r"line (\d+), column (\d+)", complaint)
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1] if at else ""
    return "" if found.isascii() else f"; there is a {unicodedata.name(found, 'strange character').lower()} there"


def _environment() -> dict[str, Any]:
    for name in os.environ.keys() - _NOT_SETTINGS:
        section = name.removeprefix(_PREFIX).partition("__")[0].lower()
        # Kubernetes and Docker set variables such as KMWATCH_PORT, so only the nested form is taken for a slip.
        if name.startswith(_PREFIX) and "__" in name and section not in Settings.model_fields:
            raise UserError(f"{name}: there is no section {section!r}{_suggestion(section, Settings)}")
    try:
        source = EnvSettingsSource(Settings, env_prefix=_PREFIX, env_nested_delimiter="__", case_sensitive=False)  # type: ignore[arg-type]
        return source()
    except SettingsError as error:
        raise UserError(f"{error}: write {_PREFIX}SECTION__KEY=value, or give a whole section as JSON") from None


def _explain(details: ErrorDetails, given: dict[str, Any]) -> tuple[Place, str]:
    """The value is never repeated, since it may be a secret."""
    place = details["loc"]
    dotted = isinstance(details["input"], dict) and bool({"variables", "rename", "units"}.intersection(place))
    if dotted and details["type"] in ("extra_forbidden", "string_type"):
        return place, 'put a name that has dots in quotes, as in "sonde.ph"'
    if details["type"] == "extra_forbidden":
        return place, f"there is no such key{_suggestion(str(place[-1]), _section_at(place[:-1]))}"
    while place and details["type"] != "missing" and not _holds(given, place):
        place = place[:-1]  # pydantic adds the name of each alternative that it tried
    if details["type"] == "tuple_type" and len(place) == 1:
        return place, f"write [[{place[0]}]], with two brackets, above each one"
    if details["type"] == "too_short":
        return place, f"give at least {details['ctx']['min_length']}"
    message = details["msg"].removeprefix("Value error, ").replace("valid tuple", "list, in square brackets")
    message = re.sub(r"valid dictionary( or instance of \w+)?", "table", message)
    return place, message if message[:2].isupper() else message[0].lower() + message[1:]


def _section_at(place: Place) -> type[BaseModel]:
    section: type[BaseModel] = Settings
    for key in place:
        if (field := section.model_fields.get(str(key))) is not None:
            kinds = (field.annotation, *get_args(field.annotation))
            section = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), section)
    return section


def _suggestion(key: str, section: type[BaseModel]) -> str:
    near = get_close_matches(key.lower(), section.model_fields, n=1)
    return f"; did you mean {near[0]!r}?" if near else f"; choose from {', '.join(section.model_fields)}"


def _holds(table: Any, place: Place) -> bool:
    try:
        for key in place:
            table = table[key]
    except LookupError, TypeError:
        return False
    return bool(place) and table != {}


def _line_of(text: str, place: Place) -> int | None:
    """The first line by which the file has given this key."""
    lines = text.splitlines(keepends=True)
    key = next((key for key in reversed(place) if isinstance(key, str)), None)
    for number, line in enumerate(lines, 1):
        if key and key in line and (_defines(lines[:number], place) is not False):
            return number
    return None


def _defines(lines: list[str], place: Place) -> bool | None:
    """None if the lines end inside a value."""
    try:
        table: Any = tomllib.loads("".join(lines))
        for key in place:
            table = table[key]
    except tomllib.TOMLDecodeError:
        return None
    except LookupError, TypeError:
        return False
    return True


def _dotted(place: Place) -> str:
    keys = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in place)
    return f"{keys.lstrip('.')}: " if keys else ""
