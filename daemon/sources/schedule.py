"""Five-field cron expressions as APScheduler triggers.

APScheduler's own `from_crontab` counts weekdays from Monday and wants both the day of the month
and the weekday to match. Cron counts from Sunday and takes either. So fields are expanded here.
"""

import calendar
import re
from typing import Any, NamedTuple

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LEAP_YEAR = 2000


class Cron(NamedTuple):
    minutes: list[int]
    hours: list[int]
    days: list[int]
    months: list[int]
    weekdays: list[int]
    either_day: bool

    @classmethod
    def parse(cls, expression: str) -> "Cron":
        fields = expression.lower().split()
        if len(fields) != 5:
            raise ValueError("cron needs five fields: minute, hour, day, month and weekday")
        minute, hour, day, month, weekday = fields
        cron = cls(
            _expand("minute", minute, 0, 59),
            _expand("hour", hour, 0, 23),
            _expand("day", day, 1, 31),
            _expand("month", month, 1, 12, _MONTHS),
            _expand("weekday", re.sub("(?<!sun)-sun", "-7", weekday), 0, 7, _WEEKDAYS),
            either_day=not day.startswith("*") and not weekday.startswith("*"),
        )
        if cron.days[0] > max(calendar.monthrange(_LEAP_YEAR, each)[1] for each in cron.months):
            raise ValueError(f"cron names day {day} of month {month}, which never comes")
        return cron

    def trigger(self) -> Any:
        from apscheduler.triggers.combining import OrTrigger
        from apscheduler.triggers.cron import CronTrigger

        minute, hour, day, month = (",".join(map(str, values)) for values in self[:4])
        weekday = ",".join(_WEEKDAYS[number % 7] for number in self.weekdays)
        rest = {"minute": minute, "hour": hour, "month": month, "timezone": "UTC"}
        if self.either_day:
            n_th, named = CronTrigger(day=day, **rest), CronTrigger(day_of_week=weekday, **rest)
            return OrTrigger([n_th, named])
        return CronTrigger(day=day, day_of_week=weekday, **rest)


def _expand(label: str, field: str, low: int, high: int, names: tuple[str, ...] = ()) -> list[int]:
    problem = ValueError(f"{field!r} is not a cron {label}; use *, lists or ranges in {low}-{high}")
    for number, name in enumerate(names, low):
        field = re.sub(rf"\b{name}\b", str(number), field)
    values: set[int] = set()
    for term in field.split(","):
        match = re.fullmatch(r"(?:\*|([0-9]{1,2})(?:-([0-9]{1,2}))?)(?:/([0-9]{1,2}))?", term)
        if not match:
            raise problem
        start, end, step = match.groups()
        first = int(start or low)
        last = int(end or (start if start and not step else high))
        if not low <= first <= last <= high or int(step or 1) == 0:
            raise problem
        values.update(range(first, last + 1, int(step or 1)))
    return sorted(values)
