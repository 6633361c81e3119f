"""Synthetic weather: the same place and moment always give the same readings."""

import math
import random
from datetime import datetime
from typing import NamedTuple


class Weather(NamedTuple):
    celsius: float
    humidity: int
    precipitation_mm: float
    wind_kmh: float
    wind_direction: int
    wmo_code: int


def weather_at(latitude: float, longitude: float, moment: datetime) -> Weather:
    chance = random.Random(f"{latitude} {longitude} {moment.timestamp()}")
    solar_hour = moment.timestamp() / 3600 + longitude / 15
    warmth_of_day = 5 * math.cos((solar_hour - 15) * math.tau / 24)
    code = chance.choice([0, 0, 1, 2, 3, 3, 45, 61, 63, 80])
    return Weather(
        celsius=round(30 - abs(latitude) * 0.4 + warmth_of_day + chance.uniform(-1, 1), 1),
        humidity=chance.randint(30, 95),
        precipitation_mm=round(chance.uniform(0.1, 4), 1) if code > 60 else 0.0,
        wind_kmh=round(chance.uniform(0, 35), 1),
        wind_direction=chance.randint(1, 360),
        wmo_code=code,
    )
