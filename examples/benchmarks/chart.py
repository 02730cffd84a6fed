"""Draws the training rates of Espalier and its peers as an SVG bar chart."""

from html import escape
from statistics import median

from report import Results
from sections import ESPALIER, HAND_TUNED, PYTORCH, Samples

COLOURS = {ESPALIER: "#1b7f4b", HAND_TUNED: "#5b7fa6", PYTORCH: "#c9803a"}
TITLES = {
    "batch 25, 1 thread": "Tree-LSTM",
    "batch 25, 2 threads": "Tree-LSTM, 2 threads",
    "childsum": "Child-sum Tree-LSTM",
    "rntn": "RNTN",
    "tagger": "Bidirectional tagger",
    "plans": "Query plans",
    "phylo": "Phylogeny (gradient)",
}
WIDTH, LEFT, LONGEST, BAR, GAP, TOP = 760, 180, 420, 18, 14, 62


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def group(title: str, samples: Samples, y: int) -> tuple[list[str], int]:
    """The bars of one model, scaled to its fastest contestant, and where the next may start."""
    rates = {name: median(samples[name]) for name in COLOURS if name in samples}
    shapes = [text(LEFT - 10, y + BAR * len(rates) / 2 + 3, title, 'text-anchor="end"')]
    for name, rate in rates.items():
        width = LONGEST * rate / max(rates.values())
        size = f'width="{width:.0f}" height="{BAR - 2}"'
        shapes.append(f'<rect x="{LEFT}" y="{y}" {size} rx="2" fill="{COLOURS[name]}"/>')
        shapes.append(text(LEFT + width + 6, y + BAR - 6, f"{rate:,.0f} {name}", 'font-size="12"'))
        y += BAR
    return shapes, y + GAP


def chart(results: Results) -> str | None:
    """None if the results hold no training rate."""
    cases = results["sections"].get("training", {}) | results["sections"].get("models", {})
    shapes, y = [], TOP
    for case, title in TITLES.items():
        if case in cases:
            bars, y = group(title, cases[case], y)
            shapes += bars
    if not shapes:
        return None
    method = f"Batch 25, one thread unless stated, PyTorch batched by hand. {results['machine']}."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}"'
            f' viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="13" fill="#222">',
            f'<rect width="{WIDTH}" height="{y}" rx="6" fill="#fff"/>',
            text(16, 26, "Training, in examples a second", 'font-size="16" font-weight="bold"'),
            text(16, 45, method, 'font-size="12" fill="#666"'),
            *shapes,
            "</svg>\n",
        ]
    )
