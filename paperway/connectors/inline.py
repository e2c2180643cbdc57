"""Connections that a stage or a feeder spells out itself, as in Babeldoc's guide, or names as a resource."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from pydantic import ValidationError, model_validator

from paperway.core.context import Context
from paperway.core.options import Options, complaint
from paperway.core.resource import Resource

R = TypeVar("R", bound=Resource)


class Connected(Options, Generic[R]):
    """List it before Stage or Feeder among the bases."""

    kind: ClassVar[type[Resource]]

    inline: ClassVar[Mapping[str, str]] = {}
    """The fields that stand in for the resource, each with the resource's own name for it."""

    resource_name: str | None = None
    """The resource to use, instead of giving its options here."""

    @model_validator(mode="after")
    def _one_connection(self) -> Self:
        given = [type(self).model_fields[name].alias for name in self.inline if name in self.model_fields_set]
        if self.resource_name and given:
            raise ValueError(f"{given[0]} belongs in the resource, since resourceName is given")
        if not self.resource_name:
            try:
                self.spelled_out()
            except ValidationError as error:
                found = error.errors()[0]
                if found["type"] != "missing":
                    raise ValueError(complaint(found)) from None
                own = next(name for name, theirs in self.inline.items() if theirs == found["loc"][0])
                raise ValueError(f"give {type(self).model_fields[own].alias}, or a resourceName") from None
        return self

    def inline_options(self) -> dict[str, Any]:
        return {theirs: it for own, theirs in self.inline.items() if (it := getattr(self, own)) is not None}

    def spelled_out(self) -> R:
        return cast(R, self.kind.model_validate(self.inline_options()))

    def resources(self) -> Mapping[str, type[Resource]]:
        return {self.resource_name: self.kind} if self.resource_name else {}

    def connection(self, resources: Mapping[str, Resource] | Context) -> R:
        if not self.resource_name:
            return self.spelled_out()
        if isinstance(resources, Context):
            return cast(R, resources.resource(self.resource_name, self.kind))
        return cast(R, resources[self.resource_name])
