"""The defaults of every query."""

import os
import time
from pathlib import Path
from typing import Any, NoReturn

from ticklake.otp._checks import MissingFeatureError, near_miss
from ticklake.otp._times import Time, timestamp, zone_called


class Config:
    """Settings, as items or attributes. All but `databases` start from the vendor's `OTP_DEFAULT_` variables."""

    def __init__(self) -> None:
        self.tz: str | None = os.environ.get("OTP_DEFAULT_TZ") or _machine_zone()
        self.default_start_time: Time = os.environ.get("OTP_DEFAULT_START_TIME", "2003-12-01")
        self.default_end_time: Time = os.environ.get("OTP_DEFAULT_END_TIME", "2003-12-04")
        self.default_db: str | None = os.environ.get("OTP_DEFAULT_DB")
        self.default_symbol: str | None = os.environ.get("OTP_DEFAULT_SYMBOL")
        self.databases: dict[str, str | os.PathLike[str]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        # `databases` is set last, and from then on there are no new settings.
        if name not in vars(self) and "databases" in vars(self):
            self.__getattr__(name)
        if name.endswith("_time"):
            value = timestamp(name, value)
        super().__setattr__(name, value)

    def __getattr__(self, name: str) -> NoReturn:
        raise MissingFeatureError(f"the setting {name} is not implemented{near_miss(name, vars(self))}")

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return default if (value := vars(self).get(name)) is None else value

    def zone(self, given: object) -> str:
        """The name of the zone for a query."""
        zone = given or self.tz or _machine_zone()
        if zone is None:
            raise ValueError("this machine's time zone has no name; set otp.config.tz")
        return zone_called(str(zone)).key

    __setitem__ = __setattr__


def _machine_zone() -> str | None:
    name = os.environ.get("TZ", "").lstrip(":") or "/etc/localtime"
    if not name.startswith("/"):
        return name
    return str(Path(name).resolve()).partition("/zoneinfo/")[2] or ("UTC" if time.tzname[0] == "UTC" else None)


config = Config()
