"""Writes noisy points on the line y = 3x."""

import json
import random

xs = [random.uniform(-1, 1) for _ in range(200)]
with open("data.json", "w") as data:
    json.dump([(x, 3 * x + random.gauss(0, 0.1)) for x in xs], data)
