"""HTTP errors, in the shape that OpenAI's clients read."""

from aiohttp import web


def refusal(status: int, message: str) -> web.Response:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    headers = {"Retry-After": "5"} if status == 503 else None
    return web.json_response({"error": {"type": kind, "message": message}}, status=status, headers=headers)
