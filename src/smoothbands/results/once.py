"""One run of the command may want the same band for its text, its picture, its tables and its page."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from smoothbands.base import on_command_line


def once_in_a_command[Method: Callable[..., Any]](method: Method) -> Method:
    """Keep the method's results on the default grid. A program is given new ones, as it may change their arrays."""
    signature = inspect.signature(method)

    @wraps(method)
    def kept(self: Any, *arguments: Any, **options: Any) -> Any:
        if not on_command_line.get() or options.get("at") is not None:
            return method(self, *arguments, **options)
        call = signature.bind(self, *arguments, **options)
        call.apply_defaults()
        results = vars(self).setdefault("_kept", {})
        key = (method.__name__, *list(call.arguments.values())[1:])
        if key not in results:
            results[key] = method(self, *arguments, **options)
        return results[key]

    return cast(Method, kept)
