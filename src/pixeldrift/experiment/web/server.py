"""The engine over HTTP. A personal token travels only in a header, never in an address that could be logged."""

import base64
import contextlib
import mimetypes
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pixeldrift.errors import InputError
from pixeldrift.experiment.database.store import Row
from pixeldrift.experiment.running import enrolment
from pixeldrift.experiment.running.engine import Engine
from pixeldrift.experiment.running.messages import INVALID, Asking, Joining, Refusal, Report, Setup
from pixeldrift.experiment.web.batching import Batcher, Result, commit_together, move_together

LARGEST_REQUEST = 65_536  # bytes

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _refuse(status: int, message: str) -> JSONResponse:
    return JSONResponse({"message": message}, status)


def _guarded(app: ASGIApp) -> ASGIApp:
    """Refuses a body that is large or of unknown size before reading it, and adds the headers to every reply."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        too_large = "transfer-encoding" in headers or int(headers.get("content-length", 0)) > LARGEST_REQUEST
        reply = _refuse(413, f"A request needs a Content-Length of at most {LARGEST_REQUEST}.") if too_large else app
        await reply(scope, receive, with_headers)

    return guard


def create_app(engine: Engine) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    commit, movie = Batcher(partial(commit_together, engine.store)), Batcher(move_together)

    async def durably(step: Callable[..., Result], *arguments: object) -> Result:
        reply: Result = await commit(partial(step, *arguments))
        return reply

    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> JSONResponse:
        return _refuse(error.status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        return _refuse(INVALID, f"The server cannot use {problem['loc'][-1]!a}: {problem['msg']}.")

    @app.post("/api/join")
    async def join(request: Request, joining: Joining) -> None:
        await durably(enrolment.join, engine.store, engine.settings, _token(request), joining)

    @app.post("/api/state")
    async def state(request: Request) -> Row:
        return engine.state(_token(request))

    @app.post("/api/consent")
    async def consent(request: Request) -> None:
        await durably(engine.consent, _token(request))

    @app.post("/api/begin")
    async def begin(request: Request, setup: Setup) -> Row:
        return await durably(engine.begin, _token(request), setup)

    @app.post("/api/trial")
    async def trial(request: Request, asking: Asking) -> Row:
        row = await durably(engine.trial, _token(request), asking.visit)
        field = engine.settings.field(row["condition"], row["update_hz"])
        positions = await movie((field, row))
        return {
            "attempt": row["attempt"],
            "frames": field.frames,
            "update_hz": field.update_hz,
            "positions": base64.b64encode(positions.astype("<f4").tobytes()).decode(),
        }

    @app.post("/api/answer")
    async def answer(request: Request, report: Report) -> Row:
        return await durably(engine.answer, _token(request), report)

    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers will not run
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return _guarded(app)


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that links are printed only for a server that will run."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms behind its head
    return listener


def web_server(engine: Engine) -> uvicorn.Server:
    """It keeps no access log, which would hold people's addresses."""
    options = uvicorn.Config(
        create_app(engine),
        access_log=False,
        log_level="warning",
        lifespan="off",
        ws="none",
        timeout_keep_alive=60,
        timeout_graceful_shutdown=5,
    )
    options.load()  # now, and not while the first participants wait
    return uvicorn.Server(options)


def serve(web: uvicorn.Server, listener: socket.socket) -> None:
    """Until Ctrl+C."""
    with contextlib.suppress(KeyboardInterrupt):
        web.run([listener])
