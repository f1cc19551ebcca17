"""Answers of any size, sent as they are written."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Sized
from concurrent.futures import Future
from typing import IO

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

MOST_AT_ONCE = 4
_WAIT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "tar": "application/x-tar"}

Writer = Callable[[IO[bytes]], object]


class Download(Response):
    """Each takes a thread and some memory, so only a few run at once. One that fails midway is cut off, not ended."""

    def __init__(
        self, turns: asyncio.Semaphore, name: str, prepare: Callable[[], Writer], damaged: Callable[[], Sized] = tuple
    ) -> None:
        self._turns, self._name, self._prepare, self._damaged = turns, name, prepare, damaged

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await asyncio.wait_for(self._turns.acquire(), _WAIT_SECONDS)
        except TimeoutError:
            raise HTTPException(503, f"{MOST_AT_ONCE} downloads are under way; try again later") from None
        try:
            await self._send(await run_in_threadpool(self._prepare), scope, receive, send)
        finally:
            self._turns.release()

    async def _send(self, write: Writer, scope: Scope, receive: Receive, send: Send) -> None:
        (outlet, inlet), written = os.pipe(), Future[None]()
        threading.Thread(target=_pour, args=(write, inlet, written), name="download", daemon=True).start()

        async def next_chunk() -> bytes:
            if not (chunk := await run_in_threadpool(os.read, outlet, _CHUNK_BYTES)):
                await asyncio.wrap_future(written)
            return chunk

        async def chunks(chunk: bytes) -> AsyncIterator[bytes]:
            while chunk:
                yield chunk
                chunk = await next_chunk()

        try:
            headers = {"Content-Disposition": f'attachment; filename="{self._name}"'}
            if count := len(await run_in_threadpool(self._damaged)):
                headers["Kmwatch-Damaged-Files"] = str(count)
            media_type = _MEDIA_TYPES[self._name.rpartition(".")[2]]
            await StreamingResponse(chunks(await next_chunk()), 200, headers, media_type)(scope, receive, send)
        finally:
            os.close(outlet)  # which stops the writer, if the client has gone


def _pour(write: Writer, inlet: int, written: Future[None]) -> None:
    try:
        with os.fdopen(inlet, "wb") as stream:
            write(stream)
    except BaseException as error:
        written.set_exception(error)
    else:
        written.set_result(None)
