"""Options that many functions share, stated once.

A frozen dataclass holds their defaults and checks. A `TypedDict` says which of them a function takes, as
`**options: Unpack[...]`.
"""

from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import wraps
from inspect import Parameter, signature
from typing import Any, ParamSpec, TypeVar, get_args

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def spelled_out(*settings: Any) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Give a function a parameter for each key of its `**options`, with the default in the dataclasses `settings`.

    `help()` then lists them, and any other keyword is a `TypeError`.
    """
    defaults = {field.name: field.default for each in settings for field in fields(each)}

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        *parameters, options = signature(function).parameters.values()
        (keywords,) = get_args(options.annotation)
        for name, kind in keywords.__annotations__.items():
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=defaults[name], annotation=kind))
        known = {parameter.name for parameter in parameters}

        @wraps(function)
        def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
            if unknown := named.keys() - known:
                raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {min(unknown)!r}")
            return function(*positional, **named)

        vars(call)["__signature__"] = signature(function).replace(parameters=parameters)
        return call

    return decorate


def keywords_for(settings: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `options` that are fields of the dataclass `settings`."""
    return {field.name: options[field.name] for field in fields(settings) if field.name in options}
