"""Turns the results into Markdown tables, and marks each figure that misses its target."""

from collections.abc import Callable
from statistics import median
from typing import Any

from cliffs import CLIFFS
from sections import (
    AVX2,
    ESPALIER,
    GIGAFLOPS,
    HAND_TUNED,
    PYTORCH,
    RIVAL,
    SWITCHES,
    TWO_THREADS,
    Samples,
)

Results = dict[str, Any]  # "machine", "options", "failures", and "sections": name, case, Samples.
Row = dict[str, str]

PREDICTION_TARGETS = {"batch 25": 2, "batch 1": 4}
MODEL_TARGETS = {"childsum": 2, "rntn": 2, "plans": 2, "tagger": 5, "phylo": 6}


def at_least(value: float, target: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}" + (f" **(under {target})**" if value < target else "")


def at_most(value: float, target: float, digits: int = 2) -> str:
    return f"{value:.{digits}f}" + (f" **(over {target})**" if value > target else "")


def ratio(samples: Samples, a: str, b: str) -> float:
    """The median of the rounds' ratios, which cancels a drift in the machine's speed."""
    return median(x / y for x, y in zip(samples[a], samples[b], strict=True))


def rates(samples: Samples, targets: dict[str, float]) -> Row:
    row = {ESPALIER: f"{median(samples[ESPALIER]):,.0f}"}
    for peer, target in targets.items():
        if peer in samples:
            row[peer] = f"{median(samples[peer]):,.0f}"
            row[f"Ratio to {peer}"] = at_least(ratio(samples, ESPALIER, peer), target)
    return row


def peak_row(case: str, samples: Samples, results: Results) -> Row:
    return {GIGAFLOPS: f"{samples[GIGAFLOPS][0]:.1f}"}


def training_row(case: str, samples: Samples, results: Results) -> Row:
    return rates(samples, {HAND_TUNED: 1, PYTORCH: 0})


def prediction_row(case: str, samples: Samples, results: Results) -> Row:
    return rates(samples, {PYTORCH: PREDICTION_TARGETS[case]})


def models_row(case: str, samples: Samples, results: Results) -> Row:
    row = rates(samples, {PYTORCH: MODEL_TARGETS.get(case, 0)})
    row["Gain from 2 threads"] = at_least(ratio(samples, TWO_THREADS, ESPALIER), 1.5)
    if achieved := samples[GIGAFLOPS][0]:
        row[GIGAFLOPS] = f"{achieved:.1f}"
        if peak := results["sections"].get("peak"):
            lanes = 0.5 if case == "phylo" else 1  # It is in f64.
            row["Share of peak"] = f"{achieved / (lanes * peak['f32'][GIGAFLOPS][0]):.0%}"
    return row


def cliffs_row(case: str, samples: Samples, results: Results) -> Row:
    cliff = CLIFFS[case]
    return {
        ESPALIER: f"{median(samples[ESPALIER]):,.0f}",
        RIVAL: f"{median(samples[RIVAL]):,.0f}",
        "Written in": {".cpp": "C++", ".py": PYTORCH, ".esp": ESPALIER}[cliff.rival.suffix],
        "Ratio": at_least(ratio(samples, ESPALIER, RIVAL), cliff.target),
    }


def transformations_row(case: str, samples: Samples, results: Results) -> Row:
    row = {f"`{flag}`": f"{ratio(samples, ESPALIER, flag):.2f}" for flag in SWITCHES}
    if AVX2 in samples:
        row[f"`{AVX2}`"] = at_most(ratio(samples, ESPALIER, AVX2), 2.22)  # 0.45 of the speed.
    return row


def compiling_row(case: str, samples: Samples, results: Results) -> Row:
    if "twice" in samples:
        return {
            "Cold": f"{median(samples['cold']):.2f}",
            "Times the Tree-LSTM": at_most(ratio(samples, "cold", "treelstm"), 8, 1),
            "At twice the size, times": at_most(ratio(samples, "twice", "cold"), 2.3, 1),
        }
    row = {"Cold": at_most(median(samples["cold"]), 2)}
    if "cached" in samples:
        row["From the cache"] = at_most(median(samples["cached"]), 0.2, 3)
    return row


def reading_row(case: str, samples: Samples, results: Results) -> Row:
    return {"MB/s": at_least(median(samples["MB/s"]), 60, 0)}


def growth_row(case: str, samples: Samples, results: Results) -> Row:
    row = {}
    for what, unit, digits in ("Time", "seconds", 2), ("Memory", "MB", 0):
        base = median(samples[f"start-up {unit}"])
        small, large = (median(samples[f"{size} {unit}"]) - base for size in ("small", "large"))
        row[f"{what} ({unit})"] = f"{small:,.{digits}f} to {large:,.{digits}f}"
        row[f"{what} grows"] = at_most(large / small, 12, 1) if small > 0 else "too small to tell"
    return row


# Each section's caption, which may name options, and the function that makes a row of it.
TABLES: dict[str, tuple[str, Callable[[str, Samples, Results], Row]]] = {
    "peak": ("One core's peak rate of multiply-adds.", peak_row),
    "training": ("Training the Tree-LSTM on SST, in trees a second.", training_row),
    "prediction": ("Predicting with it on one thread, in trees a second.", prediction_row),
    "models": ("Training at batch 25 on one thread, in examples a second.", models_row),
    "cliffs": ("Training unusual models on one thread, in examples a second.", cliffs_row),
    "transformations": ("How many times as long training takes with a flag.", transformations_row),
    "compiling": ("Seconds to start, compile and take one training step.", compiling_row),
    "reading": ("Reading and binding a whole file on one thread.", reading_row),
    "growth": ("An epoch at size {nodes:,} against a tenth of it, less start-up.", growth_row),
}


def table(rows: dict[str, Row]) -> str:
    columns = list(dict.fromkeys(c for r in sorted(rows.values(), key=len)[::-1] for c in r))
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[case, *(row.get(c, "") for c in columns)] for case, row in rows.items()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def markdown(results: Results) -> str:
    options = results["options"]
    parts = [f"{results['machine']}; " + " ".join(f"--{k} {v}" for k, v in options.items())]
    for name, cases in results["sections"].items():
        caption, make_row = TABLES[name]
        rows = {case: make_row(case, samples, results) for case, samples in cases.items()}
        parts += [f"### {name.capitalize()}", caption.format(**options), table(rows)]
    parts += [f"Not measured: {failure}" for failure in results["failures"]]
    return "\n\n".join(parts) + "\n"
