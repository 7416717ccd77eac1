"""A plan: a goal, an approach and a checklist."""

from typing import Literal

from nlpilot_tui.core.messages import Frozen

TaskState = Literal["pending", "in_progress", "done", "failed", "skipped"]
PlanStatus = Literal["draft", "in_progress", "completed", "abandoned"]
TASK_MARKS: dict[TaskState, str] = {"pending": " ", "in_progress": ">", "done": "x", "failed": "!", "skipped": "-"}


class Task(Frozen, frozen=True):
    title: str
    state: TaskState = "pending"
    note: str = ""


class Plan(Frozen, frozen=True, tag="plan"):
    goal: str
    approach: str = ""
    tasks: tuple[Task, ...] = ()
    status: PlanStatus = "draft"

    def as_text(self) -> str:
        checklist = (
            f"{number}. [{TASK_MARKS[task.state]}] {task.title}" + (f" ({task.note})" if task.note else "")
            for number, task in enumerate(self.tasks, 1)
        )
        return "\n".join(filter(None, [f"Goal: {self.goal}", self.approach, *checklist]))
