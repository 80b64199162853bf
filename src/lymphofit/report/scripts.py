"""The JavaScript library that draws figures in a page."""

from contextlib import suppress
from functools import cache
from importlib.metadata import version
from uuid import uuid4

from platformdirs import user_cache_path


@cache
def load_vega_script() -> str:
    """Return Vega, Vega-Lite and vega-embed as one script, cached since bundling takes a second."""
    cache_file = user_cache_path("lymphofit") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return cache_file.read_text(encoding="utf-8")

    import vl_convert

    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # its stub lacks a default
    with suppress(OSError):  # without a writable cache, each process bundles it again
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        temporary_file = cache_file.with_name(uuid4().hex)
        try:
            temporary_file.write_text(script, encoding="utf-8")
            temporary_file.replace(cache_file)
        finally:
            temporary_file.unlink(missing_ok=True)
    return script
