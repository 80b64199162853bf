from importlib.util import find_spec
from typing import Annotated

from typer import Option

from lymphofit.errors import InputError


def run_app(
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Do all of this in a browser, on this computer only."""
    if not find_spec("shiny"):
        raise InputError("The app needs Shiny.", "Install lymphofit's `app` extra.")
    from lymphofit.app.server import serve_app

    serve_app(port, browser)
