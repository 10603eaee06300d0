"""The two families of nested formulas with which Wolter and Kirsch time their model checker."""


def nested(family, depth, p="(z < 0.1)", until="until", eventually="eventually"):
    """The paper's H_i, which only nests, or B_i, which counts bounces."""
    if family == "H":
        text = f"((not {p}) {until} {p})"
        for _ in range(depth - 1):
            text = f"((not {p}) {until} ({p} {until} {text}))"
        return text
    text = f"{eventually}({p})"
    for _ in range(depth - 1):
        text = f"{eventually}({p} and ({p} {until} ((not {p}) and {text})))"
    return text
