"""The Shiny layer, which sends HTML to the browser and receives actions and uploads."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import shiny
from anyio import to_thread
from htmltools import TagChild, TagList, tags
from shiny import reactive, ui
from shiny.render.renderer import Renderer
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse

import lymphofit.report
from lymphofit.app import layout, uploads
from lymphofit.app.jobs import format_error
from lymphofit.app.session import Session
from lymphofit.events.recording import MAX_FILE_BYTES
from lymphofit.project.file_store import FileStore
from lymphofit.report.scripts import load_vega_script

_ASSETS = {
    "/static": Path(__file__).parent / "static",
    "/report": Path(lymphofit.report.__file__).parent / "templates",
}
_STYLES = "report/report.css", "static/app.css"
_SCRIPTS = "report/report", "static/app", "static/uploads", "static/sliders", "static/gates"
_POLL_INTERVAL_SECONDS = 0.15
_NO_CACHE = {"Cache-Control": "no-store"}


def build_app() -> shiny.App:
    head = ui.head_content(
        tags.link(rel="icon", href="data:,"),
        *(tags.link(rel="stylesheet", href=path) for path in _STYLES),
        tags.script(ui.HTML(load_vega_script()), type="module"),
        *(tags.script(src=f"{path}.js", type="module") for path in _SCRIPTS),
    )
    progress_bar = tags.div(class_="progress-bar")
    upload = TagList(
        tags.input(id="files", type="file", multiple=True, hidden=True, data_limit=MAX_FILE_BYTES),
        tags.div(progress_bar, id="files_progress", class_="progress shiny-file-input-progress"),
    )
    bar, status, page = (tags.div(id=id, class_="view") for id in ("bar", "status", "page"))
    no_spinners = ui.busy_indicators.use(spinners=False, pulse=False, fade=False)
    body = no_spinners, bar, page, upload, status
    document = ui.page_bootstrap(head, *body, title="lymphofit", lang="en")
    return shiny.App(document, _start_session, static_assets=_ASSETS)


class _View(Renderer[dict[str, Any]]):
    """An output that `app.js` morphs into the page."""

    async def transform(self, value: dict[str, Any]) -> dict[str, Any]:
        return value


def _start_session(input: shiny.Inputs, output: shiny.Outputs, connection: shiny.Session) -> None:
    async def handle_request(request: Request) -> Response:
        return await _serve_resource(session, dict(request.query_params))

    directory = TemporaryDirectory(ignore_cleanup_errors=True)
    route = connection.dynamic_route("resource", handle_request)  # type: ignore[arg-type]  # async
    session = Session(FileStore(Path(directory.name)), route)
    acknowledged = reactive.Value(0)  # the sequence number of the last action handled
    # `changed` is set after an action, an upload or a finished job; `polled` while jobs run.
    changed, polled = reactive.Value(object()), reactive.Value(object())

    @connection.on_ended
    def close_session() -> None:
        for id in list(session.jobs):
            session.cancel_job(id)
        directory.cleanup()

    @reactive.effect
    @reactive.event(input.actions)
    def dispatch_actions() -> None:
        for action in input.actions()["pending"]:
            if action["number"] > acknowledged():
                session.dispatch_action(action["id"], action["value"])
                acknowledged.set(action["number"])
        changed.set(object())

    @reactive.effect
    @reactive.event(input.files)
    def receive_uploads() -> None:
        files = {file["name"]: Path(file["datapath"]) for file in input.files()}
        session.upload_count += 1
        uploads.start_import(session, lambda: files)
        changed.set(object())

    @reactive.effect
    def poll_jobs() -> None:
        changed()
        if session.collect_jobs():
            changed.set(object())
        if session.jobs:
            reactive.invalidate_later(_POLL_INTERVAL_SECONDS)
            polled.set(object())

    def add_view(id: str, render: Callable[[Session], TagChild], *triggers: reactive.Value) -> None:
        @output(id=id, suspend_when_hidden=False)
        @_View
        def render_view() -> dict[str, Any]:
            for trigger in triggers:
                trigger()
            return {"html": str(TagList(render(session))), "acknowledged": acknowledged()}

    add_view("bar", layout.render_toolbar, changed)
    add_view("status", layout.render_status, changed, polled)
    add_view("page", layout.render_page, changed)


async def _serve_resource(session: Session, query: dict[str, str]) -> Response:
    if (resource := session.resources.get(query.get("name", ""))) is None:
        return Response(status_code=404)
    if name := query.get("download"):

        def stream_file() -> Iterator[bytes]:  # runs in a thread, after the headers are sent
            yield resource(query)

        headers = _NO_CACHE | {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name)}"}
        return StreamingResponse(stream_file(), 200, headers, "application/octet-stream")
    try:
        content = await to_thread.run_sync(resource, query, abandon_on_cancel=True)
    except Exception as error:
        return PlainTextResponse(format_error(error), 400, _NO_CACHE)
    return PlainTextResponse(content, headers=_NO_CACHE)
