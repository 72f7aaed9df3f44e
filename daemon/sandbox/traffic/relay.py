"""A TCP relay that can go silent, as a network partition does."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from daemon.sandbox.traffic import background


class Relay:
    def __init__(self, target_port: int, target_host: str = "127.0.0.1") -> None:
        self._target = target_host, target_port
        # Seconds by which every byte is late. Set it once: lowering it would reorder them.
        self.delay = 0.0
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._connections: dict[asyncio.StreamWriter, asyncio.Task[None] | None] = {}

    def __enter__(self) -> Self:
        self._server = background.run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    def __exit__(self, *_: object) -> None:
        background.run(self._close())

    def pause(self) -> None:
        """Hold back all bytes, both ways. Connections stay open and nothing is lost."""
        background.run(self._set_flowing(False))

    def resume(self) -> None:
        background.run(self._set_flowing(True))

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()

    def drop_connections(self) -> None:
        """Break the open connections. Whatever a pause held back is lost."""
        background.run(self._drop())

    async def _set_flowing(self, flowing: bool) -> None:
        if flowing:
            self._flowing.set()
        else:
            self._flowing.clear()

    async def _drop(self) -> None:
        for connection in self._connections:
            connection.transport.abort()

    async def _close(self) -> None:
        self._server.close()
        await self._drop()
        self._flowing.set()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The loop holds tasks only weakly.
        self._connections[writer] = asyncio.current_task()
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(*self._target)
            await asyncio.gather(
                self._copy(reader, writer, far_writer), self._copy(far_reader, far_writer, writer)
            )
        writer.close()
        del self._connections[writer]

    async def _copy(
        self, reader: asyncio.StreamReader, source: asyncio.StreamWriter, to: asyncio.StreamWriter
    ) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._flowing.wait()
                if source.is_closing():
                    break
                if self.delay:
                    asyncio.get_running_loop().call_later(self.delay, to.write, data)
                else:
                    to.write(data)
                await to.drain()
        await asyncio.sleep(self.delay)
        await self._flowing.wait()
        to.close()
