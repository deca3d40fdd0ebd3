"""The engine over HTTP. A personal token travels only in a header, never in an address that could be logged."""

import base64
import contextlib
import hashlib
import mimetypes
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pixeldrift.errors import InputError
from pixeldrift.experiment.database.store import Row
from pixeldrift.experiment.running import shared_link
from pixeldrift.experiment.running.engine import Engine
from pixeldrift.experiment.running.messages import (
    BARRED,
    INVALID,
    Arriving,
    Asking,
    Joining,
    Refusal,
    Report,
    Setup,
    Viewing,
)
from pixeldrift.experiment.web.batching import Batcher, Result, commit_together, move_together
from pixeldrift.experiment.web.gate import Gate
from pixeldrift.stimuli.dots import DotField

LARGEST_REQUEST = 65_536  # bytes
COOKIE_LIFE_S = 365 * 86_400

_PAGE = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
_MENDABLE = {"external_id": "no_id", "time_zone": "time_zone"}
"""Fields that a participant can put right, and the words that say how."""

_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


def _token(request: Request) -> str:
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _cookie(engine: Engine, external_id: str) -> str:
    """The name under which a browser keeps one person's token for this study."""
    return "pixeldrift-" + hashlib.sha256(f"{engine.store.join_token()} {external_id}".encode()).hexdigest()[:16]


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


def _add_pages(app: FastAPI, engine: Engine) -> None:
    """The page, its files, and what is said when a request goes wrong."""
    settings = engine.settings

    @app.get("/")
    @app.get("/index.html")
    async def page() -> HTMLResponse:
        return HTMLResponse(_PAGE.render(settings=settings))

    @app.exception_handler(HTTPException)
    async def damaged(request: Request, error: HTTPException) -> Response:
        if request.method != "GET":
            return _refuse(error.status_code, error.detail)
        root = "../" * (request.scope["raw_path"].count(b"/") - 1)  # relative, since a proxy may add a prefix
        return HTMLResponse(_PAGE.render(settings=settings, damaged=True, root=root), error.status_code)

    @app.exception_handler(Refusal)
    async def refused(request: Request, error: Refusal) -> JSONResponse:
        return _refuse(error.status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        if word := _MENDABLE.get(problem["loc"][-1]):
            return _refuse(BARRED, settings.say(word))
        return _refuse(INVALID, f"The server cannot use {problem['loc'][-1]!a}: {problem['msg']}.")

    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which browsers will not run
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static")))


def create_app(engine: Engine) -> ASGIApp:
    app, gate = FastAPI(openapi_url=None), Gate(engine.settings, engine.clock)
    commit, move = Batcher(partial(commit_together, engine.store)), Batcher(move_together)

    async def durably(step: Callable[..., Result], *arguments: object) -> Result:
        reply: Result = await commit(partial(step, *arguments))
        return reply

    async def movie(field: DotField, row: Row) -> Row:
        positions = base64.b64encode((await move((field, row))).astype("<f4").tobytes()).decode()
        return {"frames": field.frames, "update_hz": field.update_hz, "positions": positions}

    @app.post("/api/arrive")
    async def arrive(request: Request, arriving: Arriving) -> Row:
        keys = arriving.key, request.cookies.get(_cookie(engine, arriving.external_id), "")
        return shared_link.arrive(engine, _token(request), arriving.external_id, keys)

    @app.post("/api/join")
    async def join(request: Request, joining: Joining) -> None:
        admit = partial(gate.admit, request.client.host if request.client else "", "x-forwarded-for" in request.headers)
        await durably(shared_link.join, engine, _token(request), joining, admit)

    @app.post("/api/state")
    async def state(request: Request, response: Response) -> Row:
        token = _token(request)
        if external_id := engine.person(token)["external_id"]:
            # Safari clears what scripts store after a week, but not a cookie that the server sets. It only spares the
            # return code at the shared link. Without a path, it goes to this study's /api alone, behind any prefix.
            name, secure = _cookie(engine, external_id), request.headers.get("origin", "").startswith("https:")
            response.set_cookie(name, token, COOKIE_LIFE_S, path=None, secure=secure, httponly=True, samesite="strict")
        return engine.state(token)

    @app.post("/api/consent")
    async def consent(request: Request) -> None:
        await durably(engine.consent, _token(request))

    @app.post("/api/examples")
    async def examples(request: Request, viewing: Viewing) -> list[Row]:
        return [await movie(*example) for example in engine.examples(_token(request), viewing.refresh_hz)]

    @app.post("/api/begin")
    async def begin(request: Request, setup: Setup) -> Row:
        return await durably(engine.begin, _token(request), setup)

    @app.post("/api/trial")
    async def trial(request: Request, asking: Asking) -> Row:
        row = await durably(engine.trial, _token(request), asking.visit)
        field = engine.settings.field(row["condition"], row["update_hz"])
        return {"attempt": row["attempt"]} | await movie(field, row)

    @app.post("/api/answer")
    async def answer(request: Request, report: Report) -> Row:
        return await durably(engine.answer, _token(request), report)

    _add_pages(app, engine)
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
