"""A strategy is a plugin's unit: a named, frozen set of options, with behaviour."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import PlainValidator, SerializeAsAny, model_serializer

from psokit.options.base import Model, normal_name
from psokit.options.schedule import Schedule


class Strategy(Model):
    """The base of every kind of plugin. Its fields are its options, and it keeps no state."""

    kind: ClassVar[str]
    name: ClassVar[str]
    """What configs call it. The default for a class `MyRule` is `my-rule`."""
    reference: ClassVar[str] = ""
    """The paper that it comes from."""
    recorded_packages: ClassVar[tuple[str, ...]] = ()
    """The installed packages whose versions a study records with its runs."""
    objectives_taken: ClassVar[str] = "any"
    """It is "one", "several" or "any". The kinds that compare costs have "one" by default."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        default = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__)
        cls.name = normal_name(vars(cls).get("name", default))

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for key in cls.model_fields.keys() & {"name", "kind", "reference", "vectorized"}:
            raise TypeError(f"write `{key} = ...` in {cls.__name__} with no type: it is no option")

    @model_serializer(mode="wrap")
    def _with_name(self, options: Any) -> Any:
        return {"name": self.name, **options(self)}

    def papers_to_cite(self) -> list[str]:
        """What to cite for it. Override this if that depends on its options."""
        return [self.reference] * bool(self.reference)

    @property
    def uses_progress(self) -> bool:
        """Whether it reads the run's `progress`, so that a run with no budget is refused."""
        return any(isinstance(value, Schedule) for value in vars(self).values())


def strategies_in(value: Any) -> Iterator[Strategy]:
    """Those in a resolved config, at any depth."""
    if isinstance(value, Strategy):
        yield value
    if isinstance(value, Model):
        value = [member for key, member in value if key not in ("args", "space", "x0")]
    for member in value if isinstance(value, list | tuple) else ():
        yield from strategies_in(member)


def _check_choice(value: Any) -> Any:
    if not isinstance(value, str | dict | Strategy):
        hint = f": write {value.__name__}()" if isinstance(value, type) else ""
        raise ValueError(f"expected a name, a table or a strategy instance (got {value!r}){hint}")
    return value


Chosen = SerializeAsAny[
    Annotated[Any, PlainValidator(_check_choice, json_schema_input_type=str | dict[str, Any])]
]
"""A strategy as the user chose it: a name, a dict or an instance."""
