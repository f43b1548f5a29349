"""Runs statements on one of chDB's wheels, for `host.rs`.

The arguments are the unpacked wheel and chDB's connection string. Standard input is a listening
socket. The process lives as long as the first client; each later client is one connection.
"""

from __future__ import annotations

import importlib
import os
import socket
import struct
import sys
import threading
import types
from typing import Any

# An action, and the lengths of the format and the statement that follow.
REQUEST = struct.Struct("<cQQ")
# Whether it failed, nanoseconds, rows and bytes read or -1, and the length of what follows.
REPLY = struct.Struct("<5q")
# ClickHouse's parser and analyzer recurse deeply.
STACK_BYTES = 16 << 20


def load(wheel: str) -> types.ModuleType:
    """Imports the extension alone, because the package around it needs pandas."""
    folder, start = os.path.join(wheel, "chdb"), os.getcwd()
    package = sys.modules["chdb"] = types.ModuleType("chdb")
    package.__path__ = [folder]
    # The package's own `__init__` imports it from this folder too.
    os.chdir(folder)
    chdb = importlib.import_module("chdb._chdb")
    os.chdir(start)
    if hasattr(chdb, "set_signal_handlers_enabled"):
        chdb.set_signal_handlers_enabled(False)
    return chdb


def reply(data: bytes = b"", *, failed: bool = False, seconds: float = 0) -> bytes:
    return REPLY.pack(failed, int(seconds * 1e9), -1, -1, len(data)) + data


def failure(error: Exception) -> bytes:
    # A message that quotes bytes which are not UTF-8 arrives as the error of decoding it.
    is_undecoded = isinstance(error, UnicodeDecodeError)
    return reply(error.args[1] if is_undecoded else str(error).encode(), failed=True)


def answer(result: Any) -> bytes:
    data: bytes = result.bytes()
    if not hasattr(result, "storage_rows_read"):
        return reply(data, seconds=result.elapsed())
    read = result.storage_rows_read(), result.storage_bytes_read()
    return REPLY.pack(False, int(result.elapsed() * 1e9), *read, len(data)) + data


def converse(connection: Any, client: socket.socket) -> None:
    requests, held = client.makefile("rb"), None
    with requests:
        while head := requests.read(REQUEST.size):
            action, *lengths = REQUEST.unpack(head)
            result_format, sql = map(requests.read, lengths)
            response = reply()
            try:
                if action == b"Q":
                    response = answer(connection.query(sql, result_format))
                elif action == b"H":
                    held = connection.send_query(sql, result_format)
                else:
                    connection.streaming_cancel_query(held)
            except Exception as error:
                response = failure(error)
            client.sendall(response)


def serve(chdb: types.ModuleType, address: str, client: socket.socket) -> None:
    with client:
        try:
            connection = chdb.connect(address)
        except Exception as error:
            client.sendall(failure(error))
            return
        client.sendall(reply())
        converse(connection, client)
        connection.close()


def end_with(lifeline: socket.socket) -> None:
    try:
        lifeline.recv(1)
    finally:
        # The library's destructors crash or hang beside its threads.
        os._exit(1)


def main(wheel: str, address: str) -> None:
    listener = socket.socket(fileno=os.dup(0))
    # The library reads standard input as the data of any INSERT.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    chdb = load(wheel)
    threading.stack_size(STACK_BYTES)
    threading.Thread(target=end_with, args=(listener.accept()[0],), daemon=True).start()
    while True:
        client = listener.accept()[0]
        threading.Thread(target=serve, args=(chdb, address, client), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
