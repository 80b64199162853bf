"""Rejection of requests from other web sites.

Any page in the user's browser can send requests to a local port. Its `Origin` header identifies
it, or its `Host` header does if it uses DNS rebinding.
"""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_LOCAL_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
# The browser then blocks the page's requests to other hosts. Vega needs `unsafe-eval`.
_POLICY = (
    "default-src 'self' ws://{host} data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'"
)


def require_same_origin(app: ASGIApp) -> ASGIApp:
    """Wrap `app` in middleware that checks the origin and sets a content security policy."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await app(scope, receive, send)
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        origin = f"http://{host}"
        if not _LOCAL_HOST.fullmatch(host) or headers.get("origin", origin) != origin:
            forbidden = PlainTextResponse("lymphofit answers its own pages only.", 403)
            reject = forbidden if scope["type"] == "http" else WebSocketClose()
            return await reject(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _POLICY.format(host=host)
            await send(message)

        return await app(scope, receive, send_with_policy)

    return handle_request
