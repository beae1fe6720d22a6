"""HTTP errors, in the shape that OpenAI's clients read."""

from aiohttp import web


def refusal(status: int, message: str, param: str | None = None) -> web.Response:
    headers = {"Retry-After": "5"} if status == 503 else None
    return web.json_response({"error": fault(status, message, param)}, status=status, headers=headers)


def fault(status: int, message: str, param: str | None = None) -> dict[str, str | None]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"type": kind, "message": message, "param": param, "code": None}
