"""Bedrock's signature and its binary stream of events. Both come from botocore, which is an extra."""

import base64
import hashlib
import json
from collections.abc import AsyncGenerator
from typing import Any

import httpx2

from ramet.supervisor.models.json_text import decode
from ramet.supervisor.models.locations import Location
from ramet.supervisor.models.sign_in import Credentials


def sign(request: httpx2.Request, location: Location, credentials: Credentials) -> None:
    """Add AWS's signature to a request that is otherwise complete."""
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    request.headers.pop("authorization", None)
    request.headers["x-amz-content-sha256"] = hashlib.sha256(request.content).hexdigest()
    # A proxy may drop the header `connection`, which would break the signature.
    headers = {name: value for name, value in request.headers.items() if name != "connection"}
    signed = AWSRequest(method=request.method, url=str(request.url), headers=headers, data=request.content)
    service = "bedrock-mantle" if location.is_mantle else "bedrock"
    SigV4Auth(credentials, service, location.region).add_auth(signed)
    request.headers.update(dict(signed.headers))


async def events_of(response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
    """Decode the stream of InvokeModel into the events that Anthropic's own API would send."""
    from botocore.eventstream import EventStreamBuffer, ParserError

    buffer = EventStreamBuffer()
    async for piece in response.aiter_bytes():
        buffer.add_data(piece)
        try:
            frames = list(buffer)
        except ParserError as error:
            raise ValueError(f"the reply is not in the form of Bedrock's stream: {error}") from None
        for frame in frames:
            if frame.headers.get(":message-type") in ("exception", "error"):
                yield httpx2.ServerSentEvent(event="error", data=json.dumps({"error": _error_in(frame)}))
            elif frame.headers.get(":event-type") == "chunk":
                data = base64.b64decode(decode(frame.payload).get("bytes", ""))
                yield httpx2.ServerSentEvent(event="chunk", data=data.decode())


def _error_in(frame: Any) -> dict[str, object]:
    if frame.headers[":message-type"] == "error":
        return {"type": frame.headers.get(":error-code", ""), "message": frame.headers.get(":error-message", "")}
    fields = decode(frame.payload or b"{}")
    message = fields.get("message") or fields.get("Message") or ""
    return {"type": frame.headers.get(":exception-type", ""), "message": message}
