"""`kmwatch schema`."""

import json
from typing import Annotated, Literal

import typer

app = typer.Typer()


@app.command()
def schema(
    name: Annotated[
        Literal["config", "alert", "status", "reading"], typer.Argument(help="The configuration, or a kind of message.")
    ] = "config",
) -> None:
    """Print the JSON Schema of the configuration or of a published message."""
    from pydantic import TypeAdapter

    from kmwatch.config import Settings
    from kmwatch.events import LinkedAlert, Reading, Status

    kind: type = {"config": Settings, "alert": LinkedAlert, "status": Status, "reading": Reading}[name]
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", **TypeAdapter(kind).json_schema()}
    print(json.dumps(described | {"title": f"kmwatch {name}"}, indent=2))
