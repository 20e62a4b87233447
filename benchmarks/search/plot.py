"""The one plot of docs/design/search.md, as SVG."""

import math

WIDTH, HEIGHT = 720, 360
LEFT, RIGHT, TOP, BOTTOM = 70, 610, 20, 310
RATIOS = [1, 1.05, 1.2, 1.5, 2, 3]  # the marks of the logarithmic axis
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#777777"]


def label(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{text}</text>'


def best_so_far(lines: dict[str, list[float]]) -> str:
    """Each line has a ratio to the best time for each measurement. What is above the last mark is left out."""
    trials = max(map(len, lines.values()))

    def x_of(trial: int) -> float:
        return LEFT + (RIGHT - LEFT) * trial / trials

    def y_of(ratio: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(ratio, RATIOS[-1])

    middle = 'text-anchor="middle"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" '
        'font-size="13">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        label((LEFT + RIGHT) / 2, HEIGHT - 10, "measurements", middle),
        label(-(TOP + BOTTOM) / 2, 18, "best time so far / the space's best", f'{middle} transform="rotate(-90)"'),
    ]
    for ratio in RATIOS:
        parts.append(f'<path d="M{LEFT} {y_of(ratio):.0f}H{RIGHT}" stroke="#ddd"/>')
        parts.append(label(LEFT - 8, y_of(ratio) + 4, f"{ratio}", 'text-anchor="end"'))
    parts += [label(x_of(trial), BOTTOM + 18, f"{trial}", middle) for trial in range(0, trials + 1, 16)]
    for index, ((name, ratios), colour) in enumerate(zip(lines.items(), COLOURS, strict=True)):
        points = [f"{x_of(n):.0f},{y_of(ratio):.1f}" for n, ratio in enumerate(ratios, 1) if ratio <= RATIOS[-1]]
        parts.append(f'<polyline fill="none" stroke="{colour}" stroke-width="2" points="{" ".join(points)}"/>')
        parts.append(label(RIGHT + 16, BOTTOM - 20 * index, name, f'fill="{colour}" font-weight="bold"'))
    return "\n".join([*parts, "</svg>\n"])
