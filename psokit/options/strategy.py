"""A strategy is a plugin's unit: a named, frozen set of options, with behaviour."""

from __future__ import annotations

import re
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

    @property
    def uses_progress(self) -> bool:
        """Whether it reads the run's `progress`, so that a run with no budget is refused."""
        return any(isinstance(value, Schedule) for value in vars(self).values())


def _check_choice(value: Any) -> Any:
    if not isinstance(value, str | dict | Strategy):
        hint = f": write {value.__name__}()" if isinstance(value, type) else ""
        raise ValueError(f"expected a name, a table or a strategy instance (got {value!r}){hint}")
    return value


Chosen = SerializeAsAny[
    Annotated[Any, PlainValidator(_check_choice, json_schema_input_type=str | dict[str, Any])]
]
"""A strategy as the user chose it: a name, a dict or an instance."""
