"""`evaluate`, start-up included, against the bare emulator."""

import repro
from benchmarks.limits import bare_emulator
from benchmarks.timing import race, ratio, report


def run(seconds: float) -> None:
    agent = repro.load_agent("pong-dueling")
    contenders = {
        "bare emulator": bare_emulator("pong"),
        "evaluate, 30 episodes": lambda: repro.evaluate(agent).steps_played,
    }
    rates = race(contenders, seconds, turns=3)
    print("Evaluating pong-dueling")
    for name, measured in rates.items():
        report(name, measured, "steps/s", ratio(measured, rates["bare emulator"]))
