"""The settings that shorten a stream of tasks."""

from typing import Any, Self

from pydantic import Field, model_validator

from clnlu_bench.settings import Settings


class TaskSettings(Settings):
    """A scenario of another length overrides the defaults in a subclass."""

    tasks: int = Field(90, ge=1)
    base_tasks: int = Field(30, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _shrink_base(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Scale the base down in proportion where its default would leave no later task."""
        usual_tasks, usual_base = (cls.model_fields[name].default for name in ("tasks", "base_tasks"))
        tasks = str(values.get("tasks"))
        if "base_tasks" not in values and tasks.isdecimal() and int(tasks) <= usual_base:
            return {**values, "base_tasks": max(1, round(int(tasks) * usual_base / usual_tasks))}
        return values

    @model_validator(mode="after")
    def _base_fits(self) -> Self:
        if self.base_tasks > self.tasks:
            raise ValueError(f"base_tasks ({self.base_tasks}) cannot exceed tasks ({self.tasks})")
        return self
